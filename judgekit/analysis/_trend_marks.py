"""The marks of a trend: changes beyond noise, and changes of the judge or its calibration."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from judgekit.analysis._trend_changes import change_points
from judgekit.analysis._trend_table import TrendTable
from judgekit.schema import Group, Manifest, Mark
from judgekit.stats import holm, mean_difference, pooled_mean, rate_difference

ALPHA = 0.05
"""The chance of any mark of a change on a steady agent."""
_RunsByGroup = Mapping[str, Sequence[int]]
_IsSameJudge = Callable[[Iterable[str]], bool]


class _Watched(NamedTuple):
    title: str
    format: str
    higher_is_better: bool
    weight: float = 0.1
    """Its part of `ALPHA`."""


_WATCHED = {
    "pass_rate": _Watched("The pass rate", "{:.1%}", True, 0.5),
    "process_rate": _Watched("The process rate", "{:.1%}", True),
    "score": _Watched("The score", "{:.2f}", True),
    "veto_rate": _Watched("The share of vetoed traces", "{:.1%}", False),
    "undecided_rate": _Watched("The share of undecided traces", "{:.1%}", False),
    "cost": _Watched("The cost of a trace", "${:.4f}", False, 0.05),
    "tokens": _Watched("The number of tokens a trace", "{:,.0f}", False, 0.05),
}
_COMPARED = {"pass_rate": 0.6, "process_rate": 0.2, "veto_rate": 0.2}
"""The rates in which groups without an order are compared, with their parts of `ALPHA`."""
_MOST_TESTED = 30


def change_marks(
    table: TrendTable, series: Sequence[Group], is_same_judge: _IsSameJudge
) -> Iterator[tuple[str, Mark]]:
    """Each mark with its group's name."""
    for figure in _WATCHED:
        groups = [group for group in series if getattr(group, figure)]
        yield from _changes(table, figure, groups, is_same_judge)


def _changes(
    table: TrendTable, figure: str, groups: Sequence[Group], is_same_judge: _IsSameJudge
) -> Iterator[tuple[str, Mark]]:
    watched, levels = _WATCHED[figure], [getattr(group, figure) for group in groups]
    difference = rate_difference if figure.endswith("_rate") else mean_difference

    def names(span: range) -> list[str]:
        return [groups[at].name for at in span]

    def test(*spans: range) -> float:
        return difference(*(table.clusters(figure, names(span)) for span in spans)).p_value

    def level(span: range) -> float:
        total = sum(levels[at].estimate * levels[at].n for at in span)
        return float(total / sum(levels[at].n for at in span))

    def described(span: range) -> str:
        where = " to ".join(dict.fromkeys([groups[span[0]].name, groups[span[-1]].name]))
        return f"{watched.format.format(level(span))} ({where})"

    for before, after, p_value in change_points(levels, test, ALPHA * watched.weight):
        has_risen = level(after) > level(before)
        # The judge has no part in what the agent spends.
        same_judge = figure in ("cost", "tokens") or is_same_judge(names(before) + names(after))
        text = (
            f"{watched.title} {'rose' if has_risen else 'fell'} from {described(before)} to "
            f"{described(after)}.{'' if same_judge else ' The judge changed too.'}"
        )
        # Fewer undecided traces may only mean more failures.
        is_neutral = figure == "undecided_rate" and not has_risen
        yield (
            groups[after.start].name,
            Mark(
                kind="change",
                text=text,
                figure=figure,
                before=level(before),
                after=level(after),
                worse=None if is_neutral else has_risen != watched.higher_is_better,
                p_value=p_value / watched.weight,
                same_judge=same_judge,
            ),
        )


def difference_marks(table: TrendTable, same_judge: bool) -> Iterator[tuple[str, Mark]]:
    """Where groups have no order, each one's rates are tested against all other traces."""
    for figure, weight in _COMPARED.items():
        watched, tested = _WATCHED[figure], []
        names, groups = table.outliers(figure, _MOST_TESTED)
        for name in names:
            if rest := table.clusters_outside(figure, name):
                own = table.clusters(figure, [name])
                tested.append(
                    (name, pooled_mean(rest), pooled_mean(own), rate_difference(rest, own).p_value)
                )
        # The groups were chosen for standing out, so the untested ones count as tests too.
        p_values = holm([p for *_, p in tested] + [1.0] * (groups - len(tested)))
        for (name, others, level, _), p_value in zip(tested, p_values, strict=False):
            if p_value < ALPHA * weight:
                text = f"{watched.title} is {level:.1%}, against {others:.1%} in the other traces."
                yield (
                    name,
                    Mark(
                        kind="change",
                        text=text,
                        figure=figure,
                        before=others,
                        after=level,
                        worse=(level > others) != watched.higher_is_better,
                        p_value=p_value / weight,
                        same_judge=same_judge,
                    ),
                )


class Judges:
    """Which runs were judged in the same way."""

    def __init__(self) -> None:
        self._distinct: list[Manifest] = []
        self._of_run: list[int] = []

    def add(self, manifest: Manifest) -> None:
        same = (at for at, it in enumerate(self._distinct) if not _what_differs(it, manifest))
        self._of_run.append(next(same, len(self._distinct)))
        if self._of_run[-1] == len(self._distinct):
            self._distinct.append(manifest.model_copy(update={"case_hashes": {}}))

    @property
    def is_one(self) -> bool:
        return len(self._distinct) < 2

    def names(self, runs: Sequence[int]) -> list[str]:
        return list(dict.fromkeys(self._distinct[at].judge["name"] for at in self._in(runs)))

    def are_one(self, runs: _RunsByGroup, groups: Iterable[str]) -> bool:
        return len(self._in([run for group in groups for run in runs[group]])) < 2

    def marks(self, series: Sequence[Group], runs: _RunsByGroup) -> Iterator[tuple[str, Mark]]:
        earlier, status = self._in(runs[series[0].name][:1]) if series else [], None
        for group in series:
            judges = self._in(runs[group.name])
            for new in (judge for judge in judges if judge not in earlier):
                what = ", ".join(_what_differs(self._distinct[earlier[-1]], self._distinct[new]))
                yield group.name, Mark(kind="judge", text=f"The judge changed: {what}.")
            earlier = judges
            if (trust := group.trust) and trust.status != status:
                if status or trust.status == "stale":
                    text = f"Judge {trust.status}: {trust.why}."
                    is_worse = trust.status != "calibrated"
                    yield group.name, Mark(kind="calibration", text=text, worse=is_worse)
                status = trust.status

    def _in(self, runs: Sequence[int]) -> list[int]:
        return list(dict.fromkeys(self._of_run[run] for run in runs))


def _what_differs(old: Manifest, new: Manifest) -> list[str]:
    """New traces bring new cases, and a model may move to another address."""
    found = [it for it in old.differences(new) if it not in ("cases", "judge's api_base")]
    if old.judge["name"] != new.judge["name"]:
        found[0] = f"from {old.judge['name']} to {new.judge['name']}"
    elif len({old.judge_code_hash, new.judge_code_hash} - {None}) > 1:
        found.append("judge's code")
    if old.package_version != new.package_version:  # the rules are part of the package
        found.append(f"judgekit {old.package_version} to {new.package_version}")
    return found
