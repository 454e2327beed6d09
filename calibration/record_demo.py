"""Record a model's answers to the demo's requests, in calibration/demo/answers.json.

    python calibration/record_demo.py --judge MODEL [--api-base URL]
    python calibration/record_demo.py --files WORK --name NAME

The first form asks a live model. The second works in rounds: each call takes in the answers so far
and writes the requests that remain into new folders of WORK. Have the model answer each NN.txt in
an NN.json beside it, each folder in a fresh context that holds nothing else, and call again.

Answers that still match their prompts are kept, unless the model is another. Never edit one.
"""

import argparse
import asyncio
import json
from dataclasses import replace
from pathlib import Path

import judgekit as jk
from judgekit.judges import RecordedAnswers
from judgekit.llm import InvalidAnswerError, gather

DEMO = Path(__file__).parent / "demo"
_MOST_IN_A_FOLDER = 18


def replay(model: str, answers: dict) -> tuple[dict, list[list[str]]]:
    """All requests by their hash, and the unanswered ones in groups that one reader may see.

    A group is of one judge and one trial, so that no reader can compare two trials of a task.
    """
    traces, suite = list(jk.load_traces(DEMO / "traces.jsonl")), DEMO / "suite.yaml"
    recording, groups = RecordedAnswers(model, answers), []

    def run(chosen: list[jk.Trace], strategy: str, **settings) -> None:
        before = set(recording.asked)
        judge = jk.DemoJudge(strategy, recorded=recording)
        jk.evaluate(chosen, suite=suite, judge=judge, **settings)
        groups.append(sorted(recording.asked.keys() - before - answers.keys()))

    for strategy in ("segments", "whole"):
        for trial in sorted({trace.trial for trace in traces}):
            run([trace for trace in traces if trace.trial == trial], strategy, causes=False)
    run(traces, "segments")  # for the causes
    return recording.asked, [group for group in groups if group]


async def ask(judge: jk.LLMJudge, requests: dict) -> dict:
    async def one(messages, format):
        def as_given(answer: dict) -> dict:
            format.read(answer)
            return answer

        return await judge._client.ask(messages, replace(format, read=as_given))

    answers = await gather(one(*request) for request in requests.values())
    return dict(zip(requests, answers, strict=True))


def read_answers(work: Path, asked: dict, keys: list[str]) -> dict:
    """The valid answers in the files. An invalid one is reported, and stays unanswered."""
    answers, index = {}, _index(work)
    for key in keys:
        if key in index and (path := (work / index[key]).with_suffix(".json")).exists():
            try:
                asked[key][1].read(answer := json.loads(path.read_bytes()))
            except (InvalidAnswerError, ValueError) as error:
                print(f"{path} is not valid, so have it answered again: {error}")
            else:
                answers[key] = answer
    return answers


def write_requests(work: Path, asked: dict, groups: list[list[str]]) -> set[Path]:
    """Writes those that have no file yet, and gives the folders that lack an answer."""
    index, size = _index(work), _MOST_IN_A_FOLDER
    round_ = 1 + max((int(name.partition("-")[0]) for name in index.values()), default=0)
    new = [[key for key in group if key not in index] for group in groups]
    folders = [keys[start : start + size] for keys in new for start in range(0, len(keys), size)]
    for number, keys in enumerate(folders, 1):
        (work / f"{round_}-{number}").mkdir(parents=True)
        for place, key in enumerate(keys, 1):
            messages, format = asked[key]
            parts = [(each["role"], each["content"]) for each in messages]
            parts.append(("JSON Schema of the answer", json.dumps(format.schema)))
            index[key] = f"{round_}-{number}/{place:02}.txt"
            text = "\n\n".join(f"===== {title} =====\n{part}" for title, part in parts)
            (work / index[key]).write_text(text, "utf-8")
    (work / "asked.json").write_text(json.dumps(index), "utf-8")
    return {(work / index[key]).parent for group in groups for key in group}


def _index(work: Path) -> dict[str, str]:
    path = work / "asked.json"
    return json.loads(path.read_bytes()) if path.exists() else {}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--judge", metavar="MODEL", help="a live model, as litellm names it")
    source.add_argument("--files", metavar="WORK", type=Path, help="a folder for the requests")
    parser.add_argument("--api-base", metavar="URL", help="the live model's server")
    parser.add_argument("--name", help="the model that answers the files")
    parser.add_argument("--out", type=Path, default=DEMO / "answers.json")
    options = parser.parse_args(arguments)
    if not (model := options.judge or options.name):
        parser.error("--files needs --name, which the demo shows as the judge's.")

    old = json.loads(options.out.read_bytes()) if options.out.exists() else {}
    answers = old["answers"] if old.get("model") == model else {}
    while True:
        asked, groups = replay(model, answers)
        if not (keys := [key for group in groups for key in group]):
            break
        if options.judge:
            judge = jk.LLMJudge(model, api_base=options.api_base, cache_dir=False)
            answers |= asyncio.run(ask(judge, {key: asked[key] for key in keys}))
        elif new := read_answers(options.files, asked, keys):
            answers |= new
        else:
            print("Waiting for:", *sorted(write_requests(options.files, asked, groups)))
            return
    recording = {"model": model, "answers": {key: answers[key] for key in sorted(asked)}}
    options.out.write_text(json.dumps(recording, ensure_ascii=False, indent=1) + "\n", "utf-8")
    print(f"Wrote {len(asked)} answers to {options.out}.")


if __name__ == "__main__":
    main()
