"""Twenty recorded LLM judges against the human labels of AgentProcessBench.

    python calibration/recorded_judges.py PATH/TO/AgentProcessBench [--plot FILE]

The labels and the verdicts are the work of that benchmark's authors and annotators
(github.com/RUCBM/AgentProcessBench). The plot needs matplotlib.
"""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

from judgekit.agreement import calibrate, crosscheck
from judgekit.stats import corrected_rate

FIELD = "outcome_passed"
BEST, SECOND, SMALL = "Gemini-3-Flash-Preview-Thinking", "GPT-5.2-Thinking (medium)", "Qwen3-8B"
GOLD_SETS, GOLD_SIZE = 500, 100


def read(folder):
    """Label rows by trace id. A failed call has no label."""
    rows = {}
    for path in sorted(folder.glob("*.jsonl")):
        for record in map(json.loads, path.read_text("utf-8").splitlines()):
            task = f"{record['dataset']}/{record['query_index']}"
            failed = (record.get("comment") or "").startswith("llm_annotate_failed")
            trace = f"{task}/{record['sample_index']}"
            passed = None if failed else record["final_label"] == 1
            rows[trace] = {"trace_id": trace, "task_id": task, FIELD: passed}
    return dict(sorted(rows.items()))


def load(root):
    """The people's rows, and each judge's by its name."""
    folders = sorted(path for path in (root / "eval/results").iterdir() if path.is_dir())
    return read(root / "data/AnswerOnly"), {folder.name: read(folder) for folder in folders}


def measure(judge, people):
    return calibrate(judge.values(), people.values()).fields[FIELD]


def disputed(first, second):
    return set(crosscheck(first.values(), second.values()).disagreements)


def where_both_agree(first, second, people):
    """How many traces both judged and how many they dispute, and the agreement on the rest."""
    both = [key for key in first if None not in (first[key][FIELD], second[key][FIELD])]
    apart = disputed(first, second)
    return len(both), len(apart), measure({k: first[k] for k in both if k not in apart}, people)


class Coverage(NamedTuple):
    holds: float
    width: float
    """Over that of the same method with a judge that tells nothing, so of the labels alone."""
    width_over_wilson: float
    """Wilson's interval takes the labels for independent, as those of one task are not."""
    wilson_holds: float
    warns: float


def coverage(judge, people, whole_tasks=False):
    """How the corrected rate's interval fares over random gold sets."""
    rows = [row for row in judge.values() if row[FIELD] is not None]
    truth = [people[row["trace_id"]][FIELD] for row in rows]
    verdicts, tasks = [row[FIELD] for row in rows], [row["task_id"] for row in rows]
    units = defaultdict(list)
    for place, task in enumerate(tasks):
        units[task if whole_tasks else place].append(place)
    draws = round(GOLD_SIZE * len(units) / len(rows))
    generator, true_rate = random.Random(0), mean(truth)
    corrected, alone, wilson, warned = [], [], [], []
    for _ in range(GOLD_SETS):
        chosen = {place for unit in generator.sample(list(units.values()), draws) for place in unit}
        labels = [label if place in chosen else None for place, label in enumerate(truth)]
        rate = corrected_rate(verdicts, labels, tasks)
        corrected.append(rate.interval)
        warned.append(not rate.looks_random)
        alone.append(corrected_rate([True] * len(rows), labels, tasks).interval)
        wilson.append(binomtest(labels.count(True), len(chosen)).proportion_ci(method="wilson"))

    def holds(intervals):
        return mean(bool(low <= true_rate <= high) for low, high in intervals)

    def width(intervals):
        return mean(high - low for low, high in intervals)

    widths = (width(corrected) / width(other) for other in (alone, wilson))
    return Coverage(holds(corrected), *widths, holds(wilson), mean(warned))


def clears_the_mark(judge, people, size):
    """How often a judge reaches kappa 0.7 on a random gold set."""
    pairs = [(row[FIELD], people[k][FIELD]) for k, row in judge.items() if row[FIELD] is not None]
    generator = random.Random(0)
    samples = (zip(*generator.sample(pairs, size), strict=True) for _ in range(GOLD_SETS))
    return mean(bool(cohen_kappa_score(*sample) >= 0.7) for sample in samples)


def after_review(judge, people, sent):
    """The share of the traces that people decide, and the kappa of all decisions then."""
    judged = {key: row for key, row in judge.items() if row[FIELD] is not None}
    decisions = {key: people[key] if key in sent else row for key, row in judged.items()}
    return len(sent & set(judged)) / len(judged), measure(decisions, people).kappa


def review_at_random(judge, people, share, draws=20):
    generator, ids = random.Random(0), list(judge)
    samples = (set(generator.sample(ids, round(share * len(ids)))) for _ in range(draws))
    return mean(after_review(judge, people, sent)[1] for sent in samples)


def plot(by_second_judge, at_random, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    label = "chosen where a second judge disagrees (a dot a judge)"
    axes.scatter(*zip(*by_second_judge.values(), strict=True), label=label)
    axes.plot(list(at_random), list(at_random.values()), color="grey", label="chosen at random")
    axes.axhline(0.7, color="firebrick", linestyle=":", label="the 0.7 mark")
    axes.annotate(
        SECOND,
        by_second_judge[SECOND],
        (-7, 0),
        textcoords="offset points",
        ha="right",
        va="center",
        size=9,
    )
    axes.set(xlabel="share of the traces sent to people", ylabel="kappa of all decisions")
    axes.set_title(f"{BEST} on AgentProcessBench")
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.legend(loc="lower right", fontsize=9)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path, help="a clone of AgentProcessBench")
    parser.add_argument("--plot", type=Path, help="draw kappa against the share sent to people")
    arguments = parser.parse_args()
    if not (arguments.path / "eval/results").is_dir():
        parser.error(f"{arguments.path} has no eval/results, so it is not AgentProcessBench.")
    people, judges = load(arguments.path)

    print(f"People pass {mean(row[FIELD] for row in people.values()):.1%} of {len(people)} traces.")
    print(f"\n{'judge':32} {'n':>4}  kappa   95% interval  passes  of all")
    fields = {name: measure(judge, people) for name, judge in judges.items()}
    for name, field in sorted(fields.items(), key=lambda item: -item[1].kappa):
        interval = "{:.2f} to {:.2f}".format(*field.interval)
        passes = f"{field.raw_rate:.1%}   {field.raw_rate * field.n / len(people):.1%}"
        print(f"{name:32} {field.n:4}  {field.kappa:.4f}  {interval}  {passes}")

    both, apart, rest = where_both_agree(judges[BEST], judges[SECOND], people)
    print(f"\n{BEST} and {SECOND} differ on {apart} of {both} traces.")
    print(f"On the other {rest.n}, their kappa is {rest.kappa:.3f}.")

    print(f"\nThe corrected rate over {GOLD_SETS} gold sets of about {GOLD_SIZE} labels:")
    print(f"{'judge':32} drawn by  holds  width  over Wilson  Wilson holds  warns")
    for name in (BEST, SMALL):
        for unit in ("trace", "task"):
            found = coverage(judges[name], people, whole_tasks=unit == "task")
            print(f"{name:32} {unit:8}", "{:6.1%} {:6.2f} {:12.2f} {:13.1%} {:6.1%}".format(*found))

    best = judges[BEST]
    print(
        f"\nOn 60 labels, {BEST} reaches 0.7 {clears_the_mark(best, people, 60):.0%} of the time."
    )
    by_second_judge = {
        name: after_review(best, people, disputed(best, judge))
        for name, judge in judges.items()
        if name != BEST
    }
    share, kappa = by_second_judge[SECOND]
    print(f"\nWhen people decide those {share:.1%} of the traces, kappa is {kappa:.3f};")
    print(f"when they decide as many at random, {review_at_random(best, people, share):.3f}.")
    if arguments.plot:
        at_random = {tenth / 10: review_at_random(best, people, tenth / 10) for tenth in range(6)}
        plot(by_second_judge, at_random, arguments.plot)


if __name__ == "__main__":
    main()
