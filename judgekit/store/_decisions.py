"""People's final decisions on a run."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from judgekit.schema import count
from judgekit.store._label_file import LabelFile
from judgekit.store._labels import LABELS
from judgekit.store._trace_hashes import TraceHashes


def reviewed_decisions(run_folder: Path, ids: Collection[str]) -> dict[str, bool]:
    """Pass or fail for the run's `ids`, as most raters say in its labels. A tie is no decision."""
    file = _label_file(run_folder)
    labels = file.read() if file else {}
    votes: dict[str, dict[str, bool]] = defaultdict(dict)
    # One vote a rater. Beside a label for the sample, one for the queue is their last word.
    for slot in sorted(labels, key=lambda slot: slot.queue):
        if "passed" in labels[slot].values and slot.trace_id in ids:
            votes[slot.trace_id][slot.rater] = bool(labels[slot].values["passed"])
    leads = {key: 2 * sum(cast.values()) - len(cast) for key, cast in votes.items()}
    return {key: lead > 0 for key, lead in leads.items() if lead}


def outdated_note(run_folder: Path) -> str | None:
    """Says how many of the run's labels are outdated, if any are."""
    if not (file := _label_file(run_folder)) or not (outdated := file.outdated()):
        return None
    return (
        f"Not used: {count(len(outdated), 'outdated label')} in {LABELS}, given before the traces "
        "changed. Label them again with judgekit review."
    )


def _label_file(run_folder: Path) -> LabelFile | None:
    path = run_folder / LABELS
    return LabelFile(path, (), TraceHashes.of_folder(run_folder)) if path.is_file() else None
