"""How often each problem occurs in a new run, against its baseline."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

from judgekit.analysis._item_changes import Pairs
from judgekit.analysis._problems import OTHER
from judgekit.schema import CauseChange, Remark, fingerprint
from judgekit.store import StoredRun

_GONE = "Problems that the new run does not list"


@dataclass
class ProblemKeys:
    """A run's problems by hash, since a title may quote a trace and a baseline holds no text."""

    by_trace: dict[str, str] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    causes: list[str] | None = None
    """As `Baseline.causes`."""
    was_given_causes: bool = False

    @classmethod
    def of(cls, run: StoredRun) -> Self:
        if not run.finished or not all(each.trace_ids for each in run.summary.problems):
            return cls()
        search = run.summary.causes
        if search and search.status != "done":
            return cls()
        titles = {_key(cause.id): cause.name for cause in (search.causes if search else ())}
        keys = cls({}, titles, sorted(titles), bool(search and search.given))
        for problem in run.summary.problems:
            key = _key(problem.cause or problem.title)
            keys.titles[key] = problem.title
            keys.by_trace |= dict.fromkeys(problem.trace_ids, key)
        return keys


def _key(name: str) -> str:
    return fingerprint(name, length=8)


def cause_changes(
    pairs: Pairs, old_causes: list[str] | None, new: ProblemKeys
) -> tuple[list[CauseChange], list[Remark]]:
    """The changes, or else a note on why there are none to show."""
    if old_causes is None or new.causes is None:
        side = "baseline" if old_causes is None else "new run"
        text = f"The causes are not compared, as the {side} did not count its failures by cause."
        return [], [Remark(text=text)] * bool(old_causes or new.causes)
    before, after = Counter[str](), Counter[str]()
    for was, now in pairs.values():
        before.update(was.problems)
        after.update(now.problems)
    dropped = {*old_causes} - {*new.causes}
    # A model that was not given the baseline's causes has other names for the same ones.
    if dropped and not (new.was_given_causes and dropped != {*old_causes}):
        text = (
            "The causes are not compared, as the new run was not given the baseline's. Judge it "
            "with --causes and the causes.yaml of the baseline's run."
        )
        return [], [Remark(text=text)]
    titles = new.titles | {_key(OTHER.id): OTHER.name}
    rows = [(title, before[key], after[key]) for key, title in titles.items()]
    rows.append((_GONE, sum(n for key, n in before.items() if key not in titles), 0))
    traces = sum(was.trials for was, _ in pairs.values()), sum(n.trials for _, n in pairs.values())
    changes = [
        CauseChange(title=title, baseline=old, new=now, traces=traces)
        for title, old, now in rows
        if old or now
    ]
    return sorted(
        changes, key=lambda c: (-abs(c.new * traces[0] - c.baseline * traces[1]), c.title)
    ), []
