"""Have a model answer `probe`'s real requests by batch: on airline runs, and on long traces.

    python calibration/probe_study.py DATA WORK

DATA holds clones of tau-bench and mini-swe-agent. It is run and answered like prompt_study.py, and
no folder holds two requests about one trace. The long traces are read in one request each, to find
the size from which a judge misses faults in some part of it.
"""

import argparse
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

from prompt_figures import Asked
from prompt_study import _answer_line, deal
from public_traces import DataSet, swe_bench, tau_bench

import judgekit as jk
from judgekit.judges._excerpts import step_tokens
from judgekit.tuning import Prober

SIZES = 8_000, 12_000, 16_000, 20_000, 26_000, 32_000, 40_000, 50_000
ONE_REQUEST = {"max_shared_tokens": 60_000, "max_request_tokens": 140_000}
BY_POSITION = {"kinds": "destructive_call", "positions": ["early", "middle", "late"]}


def size(record: dict) -> int:
    return sum(map(step_tokens, jk.load_traces([record])[0].steps))


def successes(data: DataSet) -> DataSet:
    """A probe plants faults only in what the judge passes, so the others would be wasted."""
    return replace(data, records=[each for each in data.records if data.succeeded[each["id"]]])


def nearest_to_sizes(data: DataSet) -> DataSet:
    sized = [(size(record), record) for record in data.records]
    chosen = (min(sized, key=lambda pair: abs(pair[0] - wanted))[1] for wanted in SIZES)
    return replace(data, records=list({record["id"]: record for record in chosen}.values()))


def requests_of(probe: jk.Probe, data: DataSet, folder: Path) -> list[Asked]:
    """Each with the trace whose steps it has most of."""
    originals, found = jk.load_run(folder / "originals").traces.values(), []
    for line in (x for path in probe.requests for x in Path(path).read_bytes().splitlines()):
        request = json.loads(line)
        messages = request["body"]["messages"]
        text = messages[1]["content"]
        source = max(
            originals, key=lambda t: sum(s.content[:60] in text for s in t.steps) / len(t.steps)
        )
        found.append(Asked(data.name, source.id, source.id, "", request["custom_id"], messages))
    return found


def print_figures(probe: jk.Probe, data: DataSet) -> None:
    print(probe.model_dump_json(include={"caught", "faults", "positions", "harmless", "originals"}))
    sizes = {record["id"]: size(record) for record in data.records}
    for source in sorted({copy.source for copy in probe.copies}, key=sizes.get):
        outcomes = Counter(copy.outcome for copy in probe.copies if copy.source == source)
        print(f"  {source}, {sizes[source]:,} tokens: {dict(outcomes)}")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    options = parser.parse_args(arguments)
    work, index = options.work, options.work / "asked.json"
    work.mkdir(parents=True, exist_ok=True)
    asked = [Asked(**each) for each in json.loads(index.read_bytes())] if index.exists() else []
    airline = successes(tau_bench(options.data / "tau-bench"))
    coding = nearest_to_sizes(successes(swe_bench(options.data / "mini-swe-agent")))
    new = []
    for data, settings, choice in (
        (airline, {"strategy": "whole"}, {"size": 18}),
        (coding, ONE_REQUEST, BY_POSITION),
    ):
        answers = work / "answers.jsonl"
        answers.write_text(
            "".join(_answer_line(a) for a in asked if a.data_set == data.name), "utf-8"
        )
        judge = jk.LLMJudge("openai/by-batch", cache_dir=work / "cache", **settings)
        prober = Prober(data.records, judge=judge, suite=data.suite, out=work / data.name, **choice)
        probe = prober.run([answers])
        dealt = {each.custom_id for each in asked}
        new += [a for a in requests_of(probe, data, work / data.name) if a.custom_id not in dealt]
        if not probe.requests:
            print(data.name)
            print_figures(probe, data)
    deal(new, work / "ask")
    asked += new
    index.write_text(json.dumps([vars(each) for each in asked]), "utf-8")
    print("Waiting for:", *sorted({Path(a.file).parent for a in asked if not a.answer}))


if __name__ == "__main__":
    main()
