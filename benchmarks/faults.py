"""How many of 200 traces are judged when a fifth of the replies are faulty.

    python benchmarks/faults.py TAU_BENCH_CLONE

The server's scores depend on the request, so a false score shows as a result that differs from
that of a run without faults.
"""

import _harness as bench

import judgekit as jk


def run_with(airline: bench.Airline, **settings: object) -> tuple[jk.Run, bench.Figures]:
    folder = bench.new_folder()
    with bench.serving(delay=0.2, **settings) as url:
        airline.judge(folder, url=url)
        return jk.load_run(folder / "run"), bench.fetch(f"{url}/pace")


if __name__ == "__main__":
    parser = bench.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="runs with 429, 500 and fences")
    parser.add_argument("--prose-seeds", type=int, default=3, help="runs with prose")
    arguments = parser.parse_args()
    airline = bench.Airline(arguments.clone)
    clean, served = run_with(airline)
    judged, scores = clean.summary.judged, {result.score for result in clean}
    print(f"No faults: {judged} judged, {served['requests']} requests, {len(scores)} scores")
    trials = (["429", "500", "fenced"], arguments.seeds), (["prose"], arguments.prose_seeds)
    for faults, seeds in trials:
        for seed in range(seeds):
            run, served = run_with(airline, faults=faults, seed=seed)
            scored = [result for result in run if result.status == "ok" or result.score is not None]
            false = sum(result != clean[result.trace_id] for result in scored)
            print(
                f"{faults}, seed {seed}: {run.summary.judged} judged, {false} falsely, "
                f"{served['requests']} requests, {served['hopeless']} got prose five times"
            )
