"""The adaptive limit against simulated servers. Time is the event loop's, and jumps ahead."""

import asyncio
import random
import selectors
from dataclasses import dataclass

import pytest

from judgekit.llm._concurrency import MOST_AT_ONCE, AdaptiveSlots
from judgekit.llm._errors import TransientError


class _Jumping(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        self.now += timeout
        return []


@dataclass
class Server:
    slots: int
    seconds: object = 1
    """A reply's time, or a function from a random generator and the time of day to it."""
    queues: bool = False
    pause: float = 0
    rejects_at_random: float = 0


@dataclass
class Outcome:
    seconds: float = 0
    timeouts: int = 0
    rejections: int = 0
    most_at_once: int = 0


def simulate(server, requests, start=3, timeout=180, seed=1, cpu=0):
    """`cpu` is the seconds that the client works on each request, one at a time."""
    selector, outcome, lots = _Jumping(), Outcome(), random.Random(seed)
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    slots, busy = AdaptiveSlots(start, timeout, loop.time), asyncio.Semaphore(server.slots)
    free_at, out, served, client = 0, 0, [], asyncio.Lock()

    async def serve():
        async with busy:  # a server finishes a request that its client has given up
            seconds = server.seconds
            await asyncio.sleep(seconds(lots, loop.time()) if callable(seconds) else seconds)

    async def work():
        async with client:
            await asyncio.sleep(cpu / 2)

    async def send():
        nonlocal free_at
        await work()
        await asyncio.sleep(0.01)
        if (busy.locked() and not server.queues) or lots.random() < server.rejects_at_random:
            outcome.rejections += 1
            free_at = loop.time() + server.pause
            raise TransientError("429", server.pause or None, overloaded=True)
        served.append(task := loop.create_task(serve()))
        await asyncio.sleep(0)
        if not (await asyncio.wait([task], timeout=timeout))[0]:
            outcome.timeouts += 1
            raise TransientError("no reply", timed_out=True)
        await work()

    async def ask():
        nonlocal out
        while True:
            async with slots.one():
                await asyncio.sleep(max(0, free_at - loop.time()))
                out += 1
                outcome.most_at_once = max(outcome.most_at_once, out)
                await asyncio.sleep(0.001 * out)  # no two arrive at the same instant
                try:
                    with slots.watching():
                        return await send()
                except TransientError:
                    pass
                finally:
                    out -= 1

    async def everything():
        await asyncio.gather(*(ask() for _ in range(requests)))
        outcome.seconds = loop.time()
        await asyncio.gather(*served)

    loop.run_until_complete(everything())
    loop.close()
    return outcome


def varied(mean):
    return lambda lots, now: mean * lots.uniform(0.3, 1.7)


@pytest.mark.parametrize("pause", [0, 1])
@pytest.mark.parametrize("slots", [10, 64, 100])
def test_server_that_rejects_beyond_its_limit_is_kept_busy(slots, pause):
    outcome = simulate(Server(slots, pause=pause), 16 * slots)
    assert outcome.seconds <= 1.5 * 16
    assert outcome.rejections <= 4 * slots


def test_busy_client_does_not_run_into_a_pause_with_every_wave():
    assert simulate(Server(64, pause=1), 3200, cpu=0.016).seconds <= 1.3 * 50


@pytest.mark.parametrize("pause", [0, 1, 2])
def test_one_slot_that_rejects_is_seldom_asked_for_more(pause):
    assert simulate(Server(1, pause=pause), 300).seconds <= 1.1 * 300


@pytest.mark.parametrize(
    ("seconds", "timeout", "start"), [(1, 180, 3), (1, 3, 1), (20, 180, 3), (55, 180, 3)]
)
def test_one_slot_with_a_queue_is_not_flooded_into_time_outs(seconds, timeout, start):
    outcome = simulate(Server(1, seconds, queues=True), 200, start, timeout)
    assert outcome.timeouts == 0
    assert outcome.seconds <= 1.1 * 200 * seconds
    assert outcome.most_at_once <= 16


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("mean", [10, 20, 30])
def test_one_slot_with_uneven_replies_is_not_flooded_either(mean, seed):
    assert simulate(Server(1, varied(mean), queues=True), 200, seed=seed).timeouts == 0


def test_time_outs_end_once_they_have_shown_a_server_to_be_slow():
    assert simulate(Server(1, 70, queues=True), 100).timeouts <= 3


@pytest.mark.parametrize("mean", [10, 25])
def test_provider_with_room_gets_many_at_once_though_its_replies_vary(mean):
    outcome = simulate(Server(1000, varied(mean)), 2000, start=8)
    assert outcome.most_at_once == MOST_AT_ONCE
    assert outcome.seconds <= 2000 * mean / 8 / 6  # six times as fast as 8 at once


def test_model_that_slows_down_is_not_taken_for_a_queue_for_good():
    server = Server(1000, lambda lots, now: 1 if now < 3 else 30)
    assert simulate(server, 3000, start=8).seconds <= 3000 * 30 / 8 / 6


def test_stray_rejections_do_not_wear_the_limit_down():
    assert simulate(Server(1000, rejects_at_random=0.05), 2000, start=8).seconds <= 2000 / 8 / 2
