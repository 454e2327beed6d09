"""Have a model find the causes of runs' failures, and a fresh reader assign them again.

    python calibration/causes_study.py WORK RUN [RUN ...]

The runs hold a model's verdicts, and their failures are pooled. It is run and answered like
prompt_study.py: first the naming, then the assigning, and last the reader, who gets the
definitions alone and the same failures, both in another order.
"""

import argparse
import asyncio
import json
from contextlib import suppress
from pathlib import Path

from prompt_figures import Asked
from prompt_study import _answer_line, deal

import judgekit as jk
from judgekit.analysis import CauseFinder
from judgekit.analysis._cause_questions import assign_causes
from judgekit.analysis._causes import failure_text
from judgekit.judges import count_tokens
from judgekit.llm import Batch, RunContext
from judgekit.schema import PendingError, fingerprint
from judgekit.stats import clustered_rate


async def study(runs: list[Path], judge: jk.LLMJudge, asked: list[Asked]) -> None:
    """Raises `PendingError` while an answer is missing."""
    finder, results = CauseFinder(judge, []), {}
    for number, run in enumerate(map(jk.load_run, runs), 1):
        for result in run:
            key = f"{number}/{result.trace_id}"
            results[key] = result.model_copy(update={"trace_id": key})
            finder.add(run.traces[result.trace_id], results[key])
    causes, assigned, _ = await finder.find(results)
    keys = sorted(assigned, key=fingerprint)
    read = await assign_causes(judge, [failure_text(results[key]) for key in keys], causes[::-1])

    by_task: dict[str, list[bool]] = {}
    for key, cause in zip(keys, read, strict=True):
        by_task.setdefault(results[key].task_id or key, []).append(cause == assigned[key])
        if cause != assigned[key]:
            print(f"{key}: {assigned[key].name}; the reader: {cause.name}")
    for cause in sorted(set(assigned.values()), key=lambda each: each.name):
        print(f"{[*assigned.values()].count(cause):3} {cause.name}: {cause.definition}")
    rate, (low, high) = clustered_rate([(sum(same), len(same)) for same in by_task.values()])
    print(f"Under the same cause: {rate:.0%} ({low:.0%} to {high:.0%}) of {len(keys)} failures.")
    # The reader's request is the last, and is no part of a run.
    price = sum(
        count_tokens(each.text) + each.schema_length // 3 + 5 * count_tokens(each.answer)
        for each in asked[:-1]
    )
    print(f"Price, with an output token at five: at most {price / finder.price:.1%} of the runs'.")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("runs", type=Path, nargs="+")
    options = parser.parse_args(arguments)
    work, index = options.work, options.work / "asked.json"
    work.mkdir(parents=True, exist_ok=True)
    asked = [Asked(**each) for each in json.loads(index.read_bytes())] if index.exists() else []
    (work / "answers.jsonl").write_text("".join(map(_answer_line, asked)), "utf-8")
    requests: list[dict] = []
    batch = Batch(requests.append)
    batch.read_answers(work / "answers.jsonl")
    judge = jk.LLMJudge("openai/by-batch", cache_dir=work / "cache")
    with RunContext(batch=batch).active(), suppress(PendingError):
        asyncio.run(study(options.runs, judge, asked))
        return
    new = [
        Asked("causes", "all", "", "", each["custom_id"], body["messages"], len(schema))
        for each in requests
        for body in [each["body"]]
        for schema in [json.dumps(body["response_format"]["json_schema"]["schema"])]
        if each["custom_id"] not in {dealt.custom_id for dealt in asked}
    ]
    deal(new, work / "ask")
    asked += new
    index.write_text(json.dumps([vars(each) for each in asked]), "utf-8")
    print("Waiting for:", *sorted({Path(a.file).parent for a in asked if not a.answer}))


if __name__ == "__main__":
    main()
