import asyncio
import os
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from types import SimpleNamespace

import pytest
from recorded import echo, loaded, wait

from judgekit.recording import Recorder, tool


def test_threads_write_to_the_only_open_recorder(tmp_path):
    together = Barrier(8, timeout=20)

    @tool
    def meet(value):
        together.wait()
        return value * 10_000

    with Recorder(tmp_path), ThreadPoolExecutor(8) as pool:
        list(pool.map(meet, "abcdefgh" * 5))
    (trace,) = loaded(tmp_path)
    assert len(trace.steps) == 40
    assert all(step.result == step.arguments["value"] * 10_000 for step in trace.steps)


def test_runs_in_threads_share_one_file(tmp_path):
    together = Barrier(4, timeout=20)

    def agent(name):
        with Recorder(tmp_path / "all.jsonl", id=name):
            together.wait()
            for _ in range(20):
                echo(name * 20_000)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(agent, "abcd"))
    results = {it.id: [step.result for step in it.steps] for it in loaded(tmp_path)}
    assert results == {name: [name * 20_000] * 20 for name in "abcd"}


def test_runs_share_one_file_where_an_append_is_a_seek_and_a_write(tmp_path, monkeypatch):
    def write_as_windows(descriptor, data):
        os.lseek(descriptor, 0, os.SEEK_END)
        time.sleep(0.002)
        return os.write(descriptor, data)

    def open_without_append(path, mode):
        return os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT), "r+b")

    windows = SimpleNamespace(**vars(os) | {"write": write_as_windows})
    monkeypatch.setattr("judgekit.recording._log.os", windows)
    monkeypatch.setattr("judgekit.recording._log.open_private", open_without_append)
    monkeypatch.setattr("judgekit.recording._log._APPENDS_ARE_ATOMIC", False)
    test_runs_in_threads_share_one_file(tmp_path)


def test_runs_in_tasks_do_not_mix(tmp_path):
    async def agent(name):
        async with Recorder(tmp_path, id=name) as run:
            await asyncio.gather(wait(name), wait(name), asyncio.to_thread(echo, name))
            assert Recorder.current() is run

    async def main():
        await asyncio.gather(*map(agent, "abc"))

    asyncio.run(main())
    results = {it.id: [step.result for step in it.steps] for it in loaded(tmp_path)}
    assert results == {name: [name] * 3 for name in "abc"}
    assert Recorder.current() is None


def test_thread_of_no_run_is_refused_while_several_are_open(tmp_path):
    async def agent(pool):
        with Recorder(tmp_path):
            await asyncio.sleep(0)
            return pool.submit(echo, 1).exception()

    async def main():
        with ThreadPoolExecutor(1) as pool:
            return await asyncio.gather(agent(pool), agent(pool))

    assert "copy_context" in str(asyncio.run(main())[0])


def test_cancelled_call_is_a_failure(tmp_path):
    sleep = tool(asyncio.sleep)
    with Recorder(tmp_path) as run, pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(sleep(60), 0.01))
    assert run.trace.steps[0].error == "CancelledError"
