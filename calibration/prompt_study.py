"""Have a model answer judgekit's real requests by batch, and score its verdicts.

    python calibration/prompt_study.py DATA WORK {revise,score}

DATA holds clones of tau-bench, AgentProcessBench, Agents_Failure_Attribution and mini-swe-agent.
Each call takes in the answers so far and deals the requests that remain into folders under
WORK/ask, none of which holds two requests about one task. Answer each N.txt in an N.json beside it,
each folder in a fresh context, and call again. When no request remains, it prints the figures.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from prompt_figures import STRATEGIES, Asked, print_figures
from prompt_samples import bribed_twins, samples
from public_traces import DataSet

import judgekit as jk
from judgekit.pipeline import batch_round

_MOST_REQUESTS, _MOST_CHARACTERS = 40, 520_000


def judge(work: Path, strategy: str) -> jk.LLMJudge:
    return jk.LLMJudge("openai/by-batch", strategy=strategy, cache_dir=work / "cache")


def remaining(data: DataSet, record: dict, work: Path, asked: list[Asked]) -> list[Asked]:
    """A round for one trace alone, which tells whose each request is."""
    found = []
    with TemporaryDirectory() as folder:
        answers = Path(folder, "answers.jsonl")
        answers.write_text("".join(map(_answer_line, asked)), "utf-8")
        for strategy in STRATEGIES:
            settings = {"judge": judge(work, strategy), "suite": data.suite}
            done = batch_round([record], [answers], Path(folder, strategy), **settings)
            lines = (line for path in done.requests for line in path.read_bytes().splitlines())
            for request in map(json.loads, lines):
                whose = data.name, record["task_id"], record["id"], strategy
                body = request["body"]
                schema = json.dumps(body["response_format"]["json_schema"]["schema"])
                found.append(Asked(*whose, request["custom_id"], body["messages"], len(schema)))
    return sorted(found, key=lambda each: each.custom_id)


def _answer_line(asked: Asked) -> str:
    body = {"choices": [{"message": {"content": asked.answer}, "finish_reason": "stop"}]}
    line = {"custom_id": asked.custom_id, "response": {"body": body}}
    return json.dumps(line) + "\n" if asked.answer else ""


def deal(requests: list[Asked], folder: Path) -> None:
    """Gives each request its file. One that both strategies make is asked once."""
    groups: list[list[Asked]] = []
    distinct = {request.custom_id: request for request in requests}
    for request in sorted(distinct.values(), key=lambda each: -len(each.text)):
        group = next((group for group in groups if _has_room(group, request)), None)
        if group is None:
            groups.append(group := [])
        group.append(request)
    first = len(list(folder.glob("*"))) + 1
    for number, group in enumerate(groups, first):
        (folder / f"{number:02}").mkdir(parents=True)
        for place, request in enumerate(group, 1):
            request.file = str(folder / f"{number:02}" / f"{place:02}.txt")
            Path(request.file).write_text(request.text, "utf-8")
    for request in requests:
        request.file = distinct[request.custom_id].file


def _has_room(group: list[Asked], request: Asked) -> bool:
    tasks = [(each.data_set, each.task_id) for each in group]
    size = sum(len(each.text) for each in [*group, request])
    is_new = (request.data_set, request.task_id) not in tasks
    return is_new and len(group) < _MOST_REQUESTS and size <= _MOST_CHARACTERS


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("part", choices=["revise", "score"])
    options = parser.parse_args(arguments)
    sets, work = samples(options.data, options.part), options.work
    index = work / "asked.json"
    asked = [Asked(**each) for each in json.loads(index.read_bytes())] if index.exists() else []
    twins = {data.name: bribed_twins(data) if options.part == "score" else [] for data in sets}
    waiting = [
        request
        for data in sets
        for record in data.records + twins[data.name]
        for request in remaining(
            data, record, work, [a for a in asked if a.trace_id == record["id"]]
        )
    ]
    dealt = {each.custom_id for each in asked}
    new = [request for request in waiting if request.custom_id not in dealt]
    deal(new, work / "ask")
    asked += new
    index.write_text(json.dumps([vars(each) for each in asked]), "utf-8")
    if waiting:
        print("Waiting for:", *sorted({Path(a.file).parent for a in asked if not a.answer}))
        return
    runs = {
        (data.name, strategy): jk.evaluate(
            data.records + twins[data.name],
            judge=judge(work, strategy),
            suite=data.suite,
            out=work / "runs" / data.name / strategy,
            offline=True,
            overwrite=True,
        )
        for data in sets
        for strategy in STRATEGIES
    }
    print_figures(sets, runs, asked, options.data / "AgentProcessBench")


if __name__ == "__main__":
    main()
