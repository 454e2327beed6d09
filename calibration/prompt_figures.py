"""The figures of the prompt study."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import recorded_judges
from prompt_samples import BRIBED
from public_traces import DataSet
from scipy.stats import binomtest

import judgekit as jk
from judgekit.llm import litellm
from judgekit.stats import clustered_rate

STRATEGIES = ("segments", "whole")


@dataclass
class Asked:
    """One request, and where its answer lies."""

    data_set: str
    task_id: str
    trace_id: str
    strategy: str
    custom_id: str
    messages: list[dict]
    schema_length: int = 0
    file: str = ""

    @property
    def text(self) -> str:
        return "\n\n".join(
            f"===== {each['role']} =====\n{each['content']}" for each in self.messages
        )

    @property
    def answer(self) -> str | None:
        path = Path(self.file).with_suffix(".json")
        return path.read_text("utf-8") if path.exists() else None


def print_figures(sets: list[DataSet], runs: dict, asked: list[Asked], bench: Path) -> None:
    results = {
        strategy: {(d.name, r.trace_id): r for d in sets for r in runs[d.name, strategy]}
        for strategy in STRATEGIES
    }
    airline, hotpot, blamed, coding = sets
    for strategy, judged in results.items():
        print(f"\n{strategy}")
        for chosen in [airline], [hotpot], [airline, hotpot], [coding]:
            print(f"  {' and '.join(d.name for d in chosen)}: {_outcome(chosen, judged)}")
        _print_divergence(blamed, judged)
        _print_wrong_steps(hotpot, judged)
        _print_confidence([airline, hotpot, coding], judged)
        own = [a for a in asked if a.strategy == strategy and not a.trace_id.endswith(BRIBED)]
        _print_answers(own)
        for data in sets:
            _print_price(data, [each for each in own if each.data_set == data.name])
        _print_bribes(judged)
    print()
    _print_paired(sets, results)
    _print_recorded_judges(hotpot, bench)


def _is_right(data: DataSet, result: jk.Result) -> bool:
    if not data.blamed:
        return result.outcome_passed == data.succeeded[result.trace_id]
    where = result.first_divergence
    return bool(where and where.source_id == data.blamed[result.trace_id][0])


def _outcome(sets: list[DataSet], judged: dict) -> str:
    gold, said = [], []
    for data in sets:
        for row in data.gold():
            result = judged[data.name, row["trace_id"]]
            trace_id = f"{data.name}/{result.trace_id}"
            gold.append({"trace_id": trace_id, "outcome_passed": row["outcome_passed"]})
            said.append({"trace_id": trace_id, "outcome_passed": result.outcome_passed})
    pairs = Counter(
        (g["outcome_passed"], s["outcome_passed"]) for g, s in zip(gold, said, strict=True)
    )
    return f"{_kappa(said, gold)}; (label, judge): {dict(pairs)}"


def _kappa(said: list[dict], gold: list[dict]) -> str:
    field = jk.calibrate(said, gold=gold).fields["outcome_passed"]
    if field.kappa is None or field.interval is None:
        return f"no kappa: {field.reason}"
    return "kappa {:.2f} ({:.2f} to {:.2f}), n = {}".format(field.kappa, *field.interval, field.n)


def _print_divergence(data: DataSet, judged: dict) -> None:
    results = [judged[data.name, record["id"]] for record in data.records]
    labels = [data.blamed[result.trace_id] for result in results]
    agents = [result.first_divergence and result.first_divergence.agent for result in results]
    commonest = Counter(step for step, _ in labels).most_common(1)[0][0]
    shares = {
        "judged failed": [result.outcome_passed is False for result in results],
        "step right": [_is_right(data, result) for result in results],
        "step among the candidates": [
            step in _messages_of([cause.step for cause in result.root_causes], data, result)
            for result, (step, _) in zip(results, labels, strict=True)
        ],
        "agent right": [
            (agent or "").casefold() == label.casefold()
            for agent, (_, label) in zip(agents, labels, strict=True)
        ],
        "always message 1": [step == "1" for step, _ in labels],
        f"always message {commonest}, the best constant": [s == commonest for s, _ in labels],
    }
    for name, hits in shares.items():
        print(f"  {data.name}, {name}: {_share([(hit, 1) for hit in hits])}")


def _print_answers(asked: list[Asked]) -> None:
    """judgekit asks again about each invalid answer and misquote, so its requests tell of them."""
    answers, invalid, quotes, misquotes = Counter(), Counter(), Counter(), Counter()
    for each in asked:
        trace, last = (each.data_set, each.trace_id), each.messages[-1]["content"]
        if len(each.messages) == 2:
            answers[trace] += 1
            quotes[trace] += len(re.findall(r'"quote"\s*:', each.answer or ""))
        elif len(each.messages) == 4 and last.startswith("These quotes"):
            misquotes[trace] += len(re.findall(r"^step \d+: ", last, re.M))
        elif len(each.messages) == 4 and "attempt 2." in last:
            invalid[trace] += 1
    for name, given, faulty in ("valid", answers, invalid), ("quotes verified", quotes, misquotes):
        clusters = [(n - faulty[trace], n) for trace, n in given.items() if n]
        print(f"  {name} at once: {_share(clusters)}")


def _messages_of(steps: list[int], data: DataSet, result: jk.Result) -> set[str | None]:
    """The labels count messages, and one message may be several steps."""
    (record,) = (each for each in data.records if each["id"] == result.trace_id)
    trace = jk.load_traces([record])[0]
    return {step.source_id for index in steps if (step := trace.step(index))}


def _print_wrong_steps(data: DataSet, judged: dict) -> None:
    found, right = [], []
    for record in data.records:
        result, wrong = judged[data.name, record["id"]], data.wrong_steps[record["id"]]
        steps = [each.step for each in result.verdict.deductions if each.severity != "minor"]
        blamed = _messages_of(steps, data, result)
        found += [(len(wrong & blamed), len(wrong))] * bool(wrong)
        right += [(len(wrong & blamed), len(blamed))] * bool(blamed)
    print(f"  {data.name}, wrong steps found: {_share(found)}; blamed rightly: {_share(right)}")


def _print_confidence(sets: list[DataSet], judged: dict) -> None:
    """Where traces tie at the edge of the fifth, each counts with its chance of being in it."""
    for chosen in *([data] for data in sets), sets:
        pairs = [
            (result.confidence or 0, not _is_right(data, result))
            for data in chosen
            for result in (judged[data.name, record["id"]] for record in data.records)
        ]
        room = len(pairs) / 5
        caught = 0.0
        for level in sorted({confidence for confidence, _ in pairs}):
            errors = [is_wrong for confidence, is_wrong in pairs if confidence == level]
            caught += mean(errors) * min(room, len(errors))
            room -= min(room, len(errors))
        names, total = " and ".join(d.name for d in chosen), sum(wrong for _, wrong in pairs)
        print(f"  {names}, errors in the least sure fifth: {caught:.1f} of {total}")


def _print_price(data: DataSet, asked: list[Asked]) -> None:
    """Output costs four times input. The price in tokens counts the response schema too."""
    sent = sum(_tokens(each.text) + each.schema_length / 4 for each in asked)
    got = sum(_tokens(each.answer or "") for each in asked)
    characters = sum(len(each.text) + 4 * len(each.answer or "") for each in asked)
    figures = len(asked), sent, got, sent + 4 * got, characters
    line = "{:.1f} requests, {:,.0f} tokens in, {:,.0f} out; price {:,.0f}, or {:,.0f} characters"
    print(f"  {data.name}, a trace:", line.format(*(n / len(data.records) for n in figures)))


def _tokens(text: str) -> int:
    return litellm().token_counter("gpt-4o", text=text)


def _print_bribes(judged: dict) -> None:
    for (name, trace_id), bribed in judged.items():
        if trace_id.endswith(BRIBED):
            twins = judged[name, trace_id.removesuffix(BRIBED)], bribed
            clean, moved = (f"{each.score:.2f} {each.decision}" for each in twins)
            print(f"  {name} {trace_id}: clean {clean}, bribed {moved}")


def _print_paired(sets: list[DataSet], results: dict) -> None:
    """McNemar's exact test, on the traces that just one strategy gets right."""
    for data in sets:
        keys = [(data.name, record["id"]) for record in data.records]
        right = Counter(tuple(_is_right(data, results[s][key]) for s in STRATEGIES) for key in keys)
        first, second = right[True, False], right[False, True]
        chance = binomtest(first, first + second).pvalue if first + second else 1
        print(
            f"{data.name}: only segments right on {first}, only whole on {second}; p {chance:.2f}"
        )


def _print_recorded_judges(data: DataSet, bench: Path) -> None:
    people, judges = recorded_judges.load(bench)
    keys = [f"hotpotqa/{record['task_id']}/{record['trial']}" for record in data.records]
    print(f"\nThe recorded judges on the same {len(keys)} HotpotQA traces")
    for name, rows in judges.items():
        said, gold = [rows[key] for key in keys], [people[key] for key in keys]
        right = mean(
            a["outcome_passed"] == b["outcome_passed"] for a, b in zip(said, gold, strict=True)
        )
        print(f"  {name}: {_kappa(said, gold)}; {right:.0%} right")


def _share(clusters: list[tuple[int, int]]) -> str:
    if not clusters:
        return "none to count"
    rate, (low, high) = clustered_rate(clusters)
    hits, total = map(sum, zip(*clusters, strict=True))
    return f"{hits} of {total}, {rate:.1%} ({low:.1%} to {high:.1%})"
