"""People's final decisions on a run."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from judgekit.store._label_file import EditableSheet
from judgekit.store._label_rows import label_rows
from judgekit.store._labels import LABELS, rater_of
from judgekit.store._spellings import Spellings


def reviewed_decisions(run_folder: Path, ids: Collection[str]) -> dict[str, bool]:
    """Pass or fail for the run's `ids`, as most raters say in its labels. A tie is no decision."""
    path = run_folder / LABELS
    if not path.is_file() or not label_rows(path, ["trace_id"]):
        return {}
    sheet = EditableSheet(path, None, ())
    sheet.respell(Spellings(ids))
    labels = sheet.labels({"passed": "decision"})
    votes: dict[str, dict[str, bool]] = defaultdict(dict)
    # One vote a rater. Beside a label for the sample, one for the queue is their last word.
    for label in sorted(labels, key=lambda label: label.selection == "queue"):
        if "passed" in label.values and label.trace_id in ids:
            votes[label.trace_id][rater_of(label)] = bool(label.values["passed"])
    leads = {key: 2 * sum(cast.values()) - len(cast) for key, cast in votes.items()}
    return {key: lead > 0 for key, lead in leads.items() if lead}
