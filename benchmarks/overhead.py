"""What judgekit adds to litellm: to start, in CPU a request, and in keeping a provider busy.

    python benchmarks/overhead.py TAU_BENCH_CLONE

The bare loop sends the very requests that judgekit sent, and does nothing with the replies.
"""

import json
import sys
from functools import partial
from math import ceil
from pathlib import Path

import _harness as bench
from _clients import AT_ONCE


def start_up(rounds: int) -> None:
    sides = {
        "import judgekit": partial(bench.process, sys.executable, "-c", "import judgekit"),
        "judgekit --help": partial(bench.process, sys.executable, "-m", "judgekit", "--help"),
        "import litellm": partial(bench.process, sys.executable, "-c", "import litellm"),
    }
    bench.by_turns(1, **sides)  # writes the bytecode
    runs = bench.by_turns(rounds, **sides)
    for name in ("import judgekit", "judgekit --help"):
        bench.show_ratio(name, runs[name], runs["import litellm"], "process_seconds")


def recorded_requests(airline: bench.Airline) -> Path:
    path = bench.new_folder() / "requests.json"
    with bench.serving() as url:
        airline.judge(url=url)
        path.write_text(json.dumps(bench.fetch(f"{url}/requests")))
    return path


def beside_bare_loop(airline: bench.Airline, requests: Path, delay: float, rounds: int):
    def served(client) -> bench.Figures:
        with bench.serving(delay=delay) as url:
            figures = client(url=url) | bench.fetch(f"{url}/pace")
        return figures | {"cpu_ms_a_request": 1000 * figures["cpu"] / figures["requests"]}

    bare = partial(bench.client, "bare_litellm", requests=requests)
    runs = bench.by_turns(rounds, ours=partial(served, airline.judge), bare=partial(served, bare))
    ours, bare = runs.values()
    (count,) = {run["requests"] for run in ours + bare}
    print(f"{count} requests at {delay} s a reply, at best {ceil(count / AT_ONCE) * delay:.1f} s")
    bench.show_ratio("  First request to last reply", ours, bare, "span")
    bench.show_ratio("  CPU a request, after imports", ours, bare, "cpu_ms_a_request")
    bench.show_ratio("  CPU of the whole process", ours, bare, "process_cpu")


if __name__ == "__main__":
    parser = bench.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--delay", type=float, default=1, help="seconds a reply")
    arguments = parser.parse_args()
    start_up(arguments.rounds)
    airline = bench.Airline(arguments.clone)
    beside_bare_loop(airline, recorded_requests(airline), arguments.delay, arguments.rounds)
