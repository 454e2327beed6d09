"""How many of 200 traces are judged when a fifth of the replies are faulty.

    python benchmarks/faults.py TAU_BENCH_CLONE

The server's scores depend on the request, so a false score shows as a result that differs from
that of a run without faults.
"""

import _harness as bench

import judgekit as jk


def run_with(airline: bench.Airline, **settings: object) -> tuple[jk.Run, int]:
    folder = bench.new_folder()
    with bench.serving(delay=0.2, **settings) as url:
        airline.judge(folder, url=url)
        return jk.load_run(folder / "run"), bench.fetch(f"{url}/pace")["requests"]


if __name__ == "__main__":
    parser = bench.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    airline = bench.Airline(arguments.clone)
    clean, requests = run_with(airline)
    scores = {result.score for result in clean}
    print(f"No faults: {clean.summary.judged} judged, {requests} requests, {len(scores)} scores")
    for faults in (["429", "500", "fenced"], ["prose"]):
        for seed in range(arguments.seeds):
            run, requests = run_with(airline, faults=faults, seed=seed)
            scored = [result for result in run if result.status == "ok" or result.score is not None]
            false = sum(result != clean[result.trace_id] for result in scored)
            print(f"{faults}: {run.summary.judged} judged, {false} falsely, {requests} requests")
