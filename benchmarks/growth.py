"""How time, memory and tokens grow with ten times the traces, and ten times the steps in one.

    python benchmarks/growth.py TAU_BENCH_CLONE

Times leave out start-up and a first small run, which would make the ratios look better.
"""

from functools import partial
from itertools import cycle
from pathlib import Path

import _harness as bench

import judgekit as jk


def copies(airline: bench.Airline, traces: int) -> Path:
    rows = (
        record | {"id": f"{copy}-{record['id']}", "trial": 4 * copy + record["trial"]}
        for copy in range(traces // len(airline.records))
        for record in airline.records
    )
    return airline.write(f"{traces}-traces", rows)


def long_trace(airline: bench.Airline, steps: int) -> Path:
    """The runs end to end, as one conversation."""
    traces = list(jk.load_traces(airline.traces))
    chain = zip(range(1, steps + 1), cycle(step for trace in traces for step in trace.steps))
    numbered = [step.model_copy(update={"index": n, "source_id": str(n)}) for n, step in chain]
    trace = traces[0].model_copy(update={"steps": numbered})
    return airline.write(f"{steps}-steps", [trace.model_dump(mode="json")])


def by_rules(airline: bench.Airline, traces: Path) -> bench.Figures:
    return airline.judge(traces=traces, warm_up=True)


def by_model(airline: bench.Airline, traces: Path) -> bench.Figures:
    with bench.serving() as url:
        figures = airline.judge(traces=traces, url=url, warm_up=True)
        sizes = [len(bench.tokens_of(body)) for body in bench.fetch(f"{url}/requests")]
    return figures | {"requests": len(sizes), "tokens": sum(sizes), "largest_request": max(sizes)}


def compare(title: str, judge, small: Path, large: Path, rounds: int) -> None:
    runs = bench.by_turns(rounds, large=partial(judge, large), small=partial(judge, small))
    print(title)
    for figure in runs["large"][0]:
        if not figure.startswith("process"):
            bench.show_ratio(f"  {figure}", runs["large"], runs["small"], figure)


if __name__ == "__main__":
    parser = bench.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    airline, rounds = bench.Airline(arguments.clone), arguments.rounds
    rules, model = partial(by_rules, airline), partial(by_model, airline)
    lengths = long_trace(airline, 500), long_trace(airline, 5000)
    compare("5,000 steps over 500, by rules", rules, *lengths, rounds)
    compare("5,000 steps over 500, by a model", model, *lengths, rounds)
    sizes = copies(airline, 400), copies(airline, 4000)
    compare("4,000 traces over 400, by rules", rules, *sizes, rounds)
