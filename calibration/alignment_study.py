"""Have a model answer `align`'s real requests by batch, and print what the guidelines gained.

    python calibration/alignment_study.py DATA WORK

DATA holds clones of tau-bench and AgentProcessBench. Each call takes in the answers so far and
deals the requests that remain into folders under WORK/ask. A folder holds one kind of request, and
no two about one task. Answer each N.txt in an N.json beside it, each folder in a fresh context, and
call again. It prints each study's figures once none of its requests remains.
"""

import argparse
import json
import random
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from prompt_figures import Asked
from prompt_study import _answer_line, deal
from public_traces import DataSet, hotpotqa, tau_bench

import judgekit as jk

LABELS = 40
HAND_OVER = "transfer_to_human_agents"
NOTES = [
    "Handed the customer to a human.",
    "We do not accept transfers to our staff.",
    "Ends in a hand-over, so it fails.",
]


def sample(data: DataSet, trials: int) -> DataSet:
    """A seeded choice of tasks, and of so many trials of each. It does not look at labels."""
    lots = random.Random(data.name)
    tasks = lots.sample(sorted({record["task_id"] for record in data.records}), LABELS // trials)
    of_tasks = ([r for r in data.records if r["task_id"] == task] for task in tasks)
    return replace(data, records=[r for own in of_tasks for r in lots.sample(own, trials)])


def house_rule_labels(run: jk.Run) -> list[dict]:
    """Any hand-over to a human fails, and all else passes. Every second failure has a note."""
    failed = [key for key, t in run.traces.items() if HAND_OVER in {c.tool for c in t.calls}]
    notes = {key: NOTES[n % len(NOTES)] for n, key in enumerate(failed[::2])}
    return [{"trace_id": k, "passed": k not in failed, "note": notes.get(k)} for k in run.traces]


def step_labels(run: jk.Run, bench: Path) -> list[dict]:
    """The process fails where people marked a step as wrong. They wrote no notes."""
    labels = []
    for line in (bench / "data/AgentProcessBench/hotpotqa.jsonl").read_bytes().splitlines():
        row = json.loads(line)
        if trace := run.traces.get(f"{row['query_index']}-{row['sample_index']}"):
            wrong = {position for position, label in row["step_labels"].items() if label == -1}
            first = next((step.index for step in trace.steps if step.source_id in wrong), None)
            labels.append(
                {"trace_id": trace.id, "process_passed": not wrong, "first_divergence": first}
            )
    return labels


def advance(data: DataSet, run: jk.Run, gold: list[dict], work: Path, asked: list[Asked]):
    folder = work / data.name
    folder.mkdir(parents=True, exist_ok=True)
    answers = folder / "answers.jsonl"
    answers.write_text("".join(_answer_line(a) for a in asked if a.data_set == data.name), "utf-8")
    judge = jk.LLMJudge("openai/by-batch", strategy="whole", cache_dir=work / "cache")
    out = folder / "guidelines.yaml"
    return jk.align(run, gold, judge=judge, out=out, rounds=2, answers=[answers])


def requests_of(alignment: jk.Alignment, data: DataSet, run: jk.Run) -> list[Asked]:
    found = []
    for line in (x for path in alignment.requests for x in Path(path).read_bytes().splitlines()):
        request = json.loads(line)
        messages = request["body"]["messages"]
        about = (t for t in run.traces.values() if t.request.text.strip() in messages[1]["content"])
        task = next((trace.task_id for trace in about), request["custom_id"])
        found.append(Asked(data.name, task, "", "whole", request["custom_id"], messages))
    return found


def _system_prompt(request: Asked) -> str:
    return request.messages[0]["content"]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    options = parser.parse_args(arguments)
    work, bench = options.work, options.data / "AgentProcessBench"
    index = work / "asked.json"
    asked = [Asked(**each) for each in json.loads(index.read_bytes())] if index.exists() else []
    studies = [
        (sample(tau_bench(options.data / "tau-bench"), trials=1), house_rule_labels),
        (sample(hotpotqa(bench), trials=2), lambda run: step_labels(run, bench)),
    ]
    for data, labels_of in studies:
        run = data.evaluate(jk.RulesJudge(), with_answer_key=False)
        alignment = advance(data, run, labels_of(run), work, asked)
        waiting = {each.custom_id: each for each in requests_of(alignment, data, run)}
        dealt = {each.custom_id: each for each in asked}
        new = sorted((waiting[key] for key in sorted(waiting.keys() - dealt)), key=_system_prompt)
        # Who has seen labels or guidelines must not answer a request that is without them.
        for _, alike in groupby(new, key=_system_prompt):
            deal(list(alike), work / "ask")
        asked += new
        index.write_text(json.dumps([vars(each) for each in asked]), "utf-8")
        print(f"\n{data.name}: {sum(a.data_set == data.name for a in asked)} requests so far")
        if folders := {Path(a.file).parent for a in asked if a.custom_id in waiting}:
            print("Waiting for:", *sorted(folders))
        else:
            print(alignment)


if __name__ == "__main__":
    main()
