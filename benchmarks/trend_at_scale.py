"""The time and memory of a trend over 5 and over 50 runs of 2,000 traces.

    python benchmarks/trend_at_scale.py TAU_BENCH_CLONE

One run holds copies of tau-bench's airline runs, judged by rules. The others are that run with
other ids and times.
"""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import _harness as bench
from growth import copies

import judgekit as jk


def daily_runs(airline: bench.Airline, days: int) -> list[Path]:
    folder = bench.new_folder()
    first = jk.evaluate(copies(airline, 2000), suite=airline.suite, out=folder / "first").path
    results = [json.loads(line) for line in (first / "results.jsonl").read_bytes().splitlines()]
    for day in range(days):
        run = folder / f"day-{day:02}"
        shutil.copytree(first, run, copy_function=lambda old, new: Path(new).hardlink_to(old))
        (run / "results.jsonl").unlink()
        start = datetime(2026, 1, 5, tzinfo=UTC) + timedelta(days=day)
        with (run / "results.jsonl").open("w") as file:
            for number, result in enumerate(results):
                own = {"started_at": str(start + timedelta(seconds=number))}
                print(json.dumps(result | own | {"task_id": f"{day}-{number}"}), file=file)
    return sorted(folder.glob("day-*"))


if __name__ == "__main__":
    runs = daily_runs(bench.Airline(bench.parser(__doc__).parse_args().clone), 50)
    for some in runs[:5], runs:
        figures = bench.client("trend", runs=some)
        print(f"{len(some)} runs:", {name: round(value, 1) for name, value in figures.items()})
