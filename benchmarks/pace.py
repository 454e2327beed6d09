"""How close the default, adaptive concurrency comes to a server's limit, at 1 s a reply.

    python benchmarks/pace.py TAU_BENCH_CLONE

A ratio is the time from the first request to the last reply, over the least that the server allows.
"""

import os

import _harness as bench

TIMEOUT = 180


def measure(
    title: str, airline: bench.Airline, records: list[dict], slots: int, queues: bool = False
) -> None:
    traces, runs = airline.write("pace", records), len(records)
    with bench.serving(delay=1, slots=slots, queues=queues) as url:
        client = airline.judge(traces=traces, url=url, concurrency=None)
        served = bench.fetch(f"{url}/pace")
    print(
        f"{title}: {served['span'] / (served['requests'] / slots):.2f}; "
        f"{client['judged']} of {runs} judged, {served['requests']} requests in "
        f"{served['span']:.1f} s, {served['rejected']} rejected, slowest reply "
        f"{served['longest']:.1f} s of {TIMEOUT}; {client['cpu']:.1f} s of CPU; "
        f"load {os.getloadavg()[0]:.1f}",
        flush=True,
    )


def short(runs: int) -> list[dict]:
    """One request each, and little work for judgekit beside it."""
    return [
        {
            "id": f"run-{number}",
            "task_id": "0",
            "messages": [
                {"role": "user", "content": f"Where is order {number}?"},
                {"role": "assistant", "content": "It arrives tomorrow."},
            ],
        }
        for number in range(runs)
    ]


def copies(records: list[dict], runs: int) -> list[dict]:
    """Each copy has instructions of its own, or its answers would come from the cache."""
    made = []
    for number in range(runs):
        record = records[number % len(records)]
        system, *rest = record["messages"]
        messages = [system | {"content": f"{system['content']}\nRun {number}."}, *rest]
        made.append(record | {"id": f"run-{number}", "messages": messages})
    return made


if __name__ == "__main__":
    parser = bench.parser(__doc__)
    parser.add_argument("--requests", type=int, default=1040, help="to the server with 64 slots")
    parser.add_argument("--one-slot-requests", type=int, default=1000)
    arguments = parser.parse_args()
    airline = bench.Airline(arguments.clone)
    if requests := arguments.requests:
        measure("64 slots, short traces", airline, short(requests), 64)
        measure("64 slots, airline runs", airline, copies(airline.records, requests // 2), 64)
    if requests := arguments.one_slot_requests:
        measure("One slot, 429 beyond", airline, short(requests), 1)
        measure("One slot and a queue", airline, short(requests), 1, queues=True)
