"""judgekit beside agentevals and pydantic-evals, and its cached rerun beside deepeval's.

    python benchmarks/peers.py TAU_BENCH_CLONE PYTHON_OF_THE_PEERS

docs/measurements.md says how to install the peers, in an environment of their own.
"""

import sys
from functools import partial
from itertools import product
from pathlib import Path

import _harness as bench

WITHOUT_LITELLM = "import sys; sys.modules['litellm'] = None; import judgekit.cli as c; c.main()"


def first_runs(airline: bench.Airline, peer, rounds: int) -> None:
    def served(client) -> bench.Figures:
        with bench.serving(delay=0.2) as url:
            return client(url=url) | bench.fetch(f"{url}/pace")

    def command(url: str) -> bench.Figures:
        """With default settings. It fails unless every trace is judged."""
        run = ["run", airline.traces, "--suite", airline.suite, "--out", "run"]
        judge = ["--judge", "openai/judge", "--api-base", url, "--cache-dir", "cache"]
        return bench.process(
            sys.executable, "-m", "judgekit", *run, *judge, folder=bench.new_folder()
        )

    clients = {
        "agentevals": partial(peer, "agentevals"),
        "pydantic-evals": partial(peer, "pydantic_evals"),
        "whole": partial(airline.judge, strategy="whole"),
        "segments": airline.judge,
        "judgekit run": command,
    }
    sides = {name: partial(served, client) for name, client in clients.items()}
    runs = bench.by_turns(rounds, **sides)
    figures = ("judged", "requests", "seconds", "cpu", "process_seconds", "megabytes")
    for name, own in runs.items():
        shown = (f"{bench.middle(own, each):.4g} {each}" for each in figures if each in own[0])
        print(f"{name}:", ", ".join(shown))
    for name in ("judgekit run", "segments"):
        title = f"Whole process, {name} over agentevals"
        bench.show_ratio(title, runs[name], runs["agentevals"], "process_seconds")


def cached_reruns(airline: bench.Airline, peer, rounds: int) -> None:
    with bench.serving() as url:
        theirs = {
            "deepeval": partial(peer, "deepeval", bench.new_folder(), url=url),
            "deepeval on the full text": partial(
                peer, "deepeval", bench.new_folder(), url=url, full_text=True
            ),
        }

        def ours(strategy: str, start: tuple[str, str] = ("-c", WITHOUT_LITELLM)) -> bench.Figures:
            """By default, a run that fails if it imports litellm."""
            run = ["run", airline.traces, "--suite", airline.suite, "--out", bench.new_folder()]
            judge = ["--judge", "openai/judge", "--api-base", url, "--strategy", strategy]
            return bench.process(sys.executable, *start, *run, *judge, "--cache-dir", cache)

        cache = bench.new_folder()
        strategies = {name: partial(ours, name) for name in ("segments", "whole")}
        bench.by_turns(1, **theirs)
        for fill_cache in strategies.values():
            fill_cache(start=("-m", "judgekit"))
        paid = bench.fetch(f"{url}/pace")["requests"]
        runs = bench.by_turns(rounds, **theirs, **strategies)
        print("Requests in the reruns:", bench.fetch(f"{url}/pace")["requests"] - paid)
    for other, name in product(theirs, strategies):
        title = f"Cached rerun, {other} over {name}"
        bench.show_ratio(title, runs[other], runs[name], "process_seconds")


if __name__ == "__main__":
    parser = bench.parser(__doc__)
    parser.add_argument("python", type=Path, help="of the environment that has the peers")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--first-runs-only", action="store_true", help="leave out the reruns")
    arguments = parser.parse_args()
    airline = bench.Airline(arguments.clone)
    peer = partial(bench.client, python=arguments.python.absolute(), traces=airline.traces)
    first_runs(airline, peer, arguments.rounds)
    if not arguments.first_runs_only:
        cached_reruns(airline, peer, arguments.rounds)
