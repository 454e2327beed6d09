"""Judge tau-bench's airline runs and AgentProcessBench's HotpotQA traces, and print kappa.

    python calibration/judge_public_traces.py DATA [--judge MODEL] [--api-base URL]

DATA holds clones of tau-bench and AgentProcessBench. A model judges blind, without the cases.
Without a model the rules judge, and they are given the expected actions or answer.
"""

import argparse
from pathlib import Path

from public_traces import DataSet, hotpotqa, tau_bench

import judgekit as jk
from judgekit.stats import pass_hat_k


def study(data: DataSet, judge: jk.Judge, out: Path | None) -> None:
    by_rules = isinstance(judge, jk.RulesJudge)
    run = data.evaluate(judge, with_answer_key=by_rules, out=out and out / data.name)
    summary = run.summary
    print(f"\n{data.name}: {summary.judged} of {summary.traces} traces judged by {judge.name}")
    print(f"  {summary.spend.requests} requests, {summary.spend.cached_answers} cached answers")
    agreement = jk.calibrate(run, gold=data.gold()).fields["outcome_passed"]
    given = "given the expected actions or answer" if by_rules else "blind"
    if agreement.kappa is None or agreement.interval is None:
        print(f"  kappa is undefined: {agreement.reason}")
    else:
        low, high = agreement.interval
        print(
            f"  kappa {agreement.kappa:.3f} ({low:.2f} to {high:.2f}), n = {agreement.n}, {given}"
        )
    if by_rules:
        decided, passes, right = decisions(run, data)
        print(f"  {decided} decided, {summary.traces - decided} undecided and left out of kappa")
        print(f"  {right} of {passes} passes are right by the labels")
    print(f"  labels by {data.labelled_by}")
    print(f"  pass^k from the labels: {_listed(labelled_pass_hat_k(data))}")
    if summary.trials:
        judged = [each.estimate for each in summary.trials.pass_hat_k.values()]
        print(f"  pass^k as judged:       {_listed(judged)}")


def decisions(run: jk.Run, data: DataSet) -> tuple[int, int, int]:
    """How many outcomes were decided, how many of them passed, and how many of those rightly."""
    passes = [data.succeeded[result.trace_id] for result in run if result.outcome_passed]
    return sum(result.outcome_passed is not None for result in run), len(passes), sum(passes)


def labelled_pass_hat_k(data: DataSet) -> list[float]:
    tasks: dict[str, list[bool]] = {}
    for record in data.records:
        tasks.setdefault(record["task_id"], []).append(data.succeeded[record["id"]])
    return [
        sum(pass_hat_k(len(trials), sum(trials), k) for trials in tasks.values()) / len(tasks)
        for k in range(1, min(map(len, tasks.values())) + 1)
    ]


def _listed(chances) -> str:
    return ", ".join(f"{chance:.3f}" for chance in chances)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--judge", metavar="MODEL")
    parser.add_argument("--api-base", metavar="URL")
    parser.add_argument("--strategy", choices=["segments", "whole"], default="segments")
    parser.add_argument("--concurrency", type=int, default=8)
    parser.add_argument("--out", type=Path, help="keep the run folders here")
    options = parser.parse_args(arguments)
    judge: jk.Judge = jk.RulesJudge()
    if options.judge:
        settings = {
            name: getattr(options, name) for name in ("api_base", "strategy", "concurrency")
        }
        judge = jk.LLMJudge(options.judge, **settings)
    study(tau_bench(options.data / "tau-bench"), judge, options.out)
    study(hotpotqa(options.data / "AgentProcessBench"), judge, options.out)


if __name__ == "__main__":
    main()
