"""How well two experts agree on the same run: the ceiling for any judge.

    python calibration/human_agreement.py PATH/TO/agent-reward-bench

The labels are the work of that benchmark's expert annotators
(github.com/McGill-NLP/agent-reward-bench).
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

from judgekit.agreement import crosscheck

FIELDS = ("trajectory_success", "trajectory_side_effect", "trajectory_looping")


def labelled_twice(root):
    """The rows of each run that has two, in the order of the file."""
    runs = defaultdict(list)
    path = root / "agent_reward_bench/data/annotations.csv"
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            run = "/".join(row[name] for name in ("benchmark", "task_id", "model_name"))
            runs[run].append({"trace_id": run, **row})
    return [rows for rows in runs.values() if len(rows) == 2]


def between_experts(pairs):
    first, second = zip(*pairs, strict=True)
    return crosscheck(first, second, no_label=["Unsure"], fields=FIELDS).fields


def unsure_as_failure(pairs):
    def decided(row):
        return row | {FIELDS[0]: row[FIELDS[0]] == "Successful"}

    return [[decided(row) for row in rows] for rows in pairs]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path, help="a clone of agent-reward-bench")
    try:
        pairs = labelled_twice(parser.parse_args().path)
    except OSError as error:
        parser.error(str(error))
    print(f"{len(pairs)} runs were labelled twice.")
    for name, field in between_experts(pairs).items():
        print(f"{name:24} kappa {field.figure}, n={field.n}, raw agreement {field.agreement:.0%}")
    field = between_experts(unsure_as_failure(pairs))[FIELDS[0]]
    print(f'Success, with "Unsure" as a failure: kappa {field.figure}, n={field.n}')


if __name__ == "__main__":
    main()
