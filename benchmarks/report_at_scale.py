"""What the report of a large run takes to write, and to open and search in Chromium.

    python benchmarks/report_at_scale.py TAU_BENCH_CLONE runs/scale

It judges copies of tau-bench's 200 airline runs by rules, unless the folder already holds them.
"""

import argparse
import shutil
import sys
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from playwright.sync_api import sync_playwright

import judgekit as jk

sys.path.append(str(Path(__file__).parents[1] / "calibration"))
from public_traces import tau_bench

PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def judge_copies(clone: Path, folder: Path, copies: int) -> None:
    data = tau_bench(clone)
    records = [
        record | {"id": f"{copy}-{record['id']}", "task_id": f"{copy}-{record['task_id']}"}
        for copy in range(copies)
        for record in data.records
    ]
    cases = {f"{copy}-{task}": case for copy in range(copies) for task, case in data.cases.items()}
    replace(data, records=records, cases=cases).evaluate(jk.RulesJudge(), True, folder)


def timed(title: str, work: Callable[[], object]) -> None:
    start = time.perf_counter()
    work()
    print(f"{title}: {time.perf_counter() - start:.2f} s")


def measure_writing(folder: Path, report: Path) -> None:
    start = time.process_time()
    timed("Writing", lambda: jk.load_run(folder).write_report(report))
    print(f"Writing, CPU: {time.process_time() - start:.2f} s")
    tracemalloc.start()  # it slows Python down, so it gets a pass of its own
    jk.load_run(folder).write_report(report)
    print(
        f"Writing, peak of Python's allocations: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
    )
    tracemalloc.stop()
    print(f"Size: {report.stat().st_size / 1e6:.1f} MB")


def measure_reading(report: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        browser = page.context.new_cdp_session(page)
        browser.send("Performance.enable", {"timeDomain": "threadTicks"})

        def cpu() -> float:
            """Of the page's main thread. Unlike the clock, it does not count other programs."""
            metrics = browser.send("Performance.getMetrics")["metrics"]
            return next(each["value"] for each in metrics if each["name"] == "TaskDuration")

        timed("Opening", lambda: (page.goto(report.resolve().as_uri()), page.evaluate(PAINTED)))
        print(f"Opening, CPU: {cpu():.2f} s")
        row, step = page.locator(".trace > summary").first, page.locator(".step").first
        timed("Opening a trace", lambda: (row.click(), step.wait_for()))

        def search(words: str) -> None:
            page.get_by_role("searchbox").fill(words)
            page.locator("output", has_text="shown").wait_for()
            page.evaluate(PAINTED)

        before = cpu()
        timed("First search", lambda: search("baggage"))
        print(f"First search, CPU: {cpu() - before:.2f} s")
        timed("Next search", lambda: search("insurance"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--copies", type=int, default=10)
    arguments = parser.parse_args()
    if not (arguments.folder / "summary.json").exists():
        timed(
            "Judging, with the report",
            lambda: judge_copies(arguments.clone, arguments.folder, arguments.copies),
        )
    print(jk.load_run(arguments.folder))
    measure_writing(arguments.folder, arguments.folder / "report.html")
    measure_reading(arguments.folder / "report.html")
