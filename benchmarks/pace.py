"""How close the default, adaptive concurrency comes to a server's limit, at 1 s a reply.

    python benchmarks/pace.py TAU_BENCH_CLONE

A ratio is the time from the first request to the last reply, over the least that the server allows.
"""

import os

import _harness as bench

TIMEOUT = 180


def measure(
    title: str, airline: bench.Airline, runs: int, slots: int, queues: bool, concurrency: int | None
) -> None:
    traces = airline.write(f"pace-{runs}", copies(airline.records, runs))
    with bench.serving(delay=1, slots=slots, queues=queues) as url:
        client = airline.judge(traces=traces, url=url, concurrency=concurrency)
        served = bench.fetch(f"{url}/pace")
    print(
        f"{title}: {served['span'] / (served['requests'] / slots):.2f}; "
        f"{client['judged']} of {runs} judged, {served['requests']} requests in "
        f"{served['span']:.1f} s, {served['rejected']} rejected, slowest reply "
        f"{served['longest']:.1f} s of {TIMEOUT}; {client['cpu']:.1f} s of CPU; "
        f"load {os.getloadavg()[0]:.1f}",
        flush=True,
    )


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
    parser.add_argument("--runs", type=int, default=520, help="traces for the server with 64 slots")
    parser.add_argument("--one-slot-runs", type=int, default=520, help="traces for one slot")
    arguments = parser.parse_args()
    airline = bench.Airline(arguments.clone)
    for title, runs, *settings in (
        ("64 slots, 429 beyond", arguments.runs, 64, False, None),
        ("The same with --concurrency 64", arguments.runs, 64, False, 64),
        ("One slot, 429 beyond", arguments.one_slot_runs, 1, False, None),
        ("One slot and a queue", arguments.one_slot_runs, 1, True, None),
    ):
        if runs:
            measure(title, airline, runs, *settings)
