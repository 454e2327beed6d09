"""Figures as points with intervals on an axis. The templates draw them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from judgekit.report import _wording as wording
from judgekit.report._overview import Overview
from judgekit.schema import (
    SHARE_METRICS,
    Calibration,
    Crosscheck,
    Estimate,
    FieldAgreement,
    ItemRate,
    Slice,
    Summary,
    differing_views,
    format_near,
    shorten,
)

_ALONE = "judge alone"
_FAULT_METRICS = (
    *("edit_distance", "repeated_calls", "plan_revisions", "fallback_rate", "forget_rate"),
    *("abnormal_step_rate", "circuit_breaker_trips"),
)


@dataclass(frozen=True)
class Axis:
    ticks: tuple[float, ...]
    label: Callable[[float], str] = "{:,g}".format
    figure: Callable[[float], str] = wording.number
    mark: float | None = None
    """The value that an estimate should reach, drawn as a line."""

    def at(self, value: float) -> str:
        """Positions are percentages, so that a chart fits any width and its text keeps its size."""
        low, high = self.ticks[0], self.ticks[-1]
        return f"{min(max((value - low) / (high - low), 0), 1):.2%}"

    def span(self, interval: tuple[float, float]) -> str:
        return " to ".join(map(self.figure, interval))


@dataclass(frozen=True)
class Point:
    name: str
    value: Estimate | None
    axis: Axis
    hint: str | None = None
    derived: bool = False
    """It is a part or a variant of the point above it."""
    detail: str = ""


PERCENT = Axis((0, 0.25, 0.5, 0.75, 1), wording.percent, wording.percent)
SCORE = Axis((0, 1, 2, 3, 4, 5))


def rates(overview: Overview) -> list[Point]:
    """Each rate as judged, and under it the corrected one, where there is one."""
    summary, points = overview.summary, []
    for field, name, rate in (
        ("passed", "Passed", summary.pass_rate),
        ("outcome_passed", "Outcome passed", summary.outcome_rate),
        *(("process_passed", *named) for named in wording.process_rate(summary).items()),
    ):
        points.append(Point(name, rate, PERCENT))
        if corrected := overview.trust.corrected_rates.get(field):
            hint = "For the judge's errors, as measured on a random sample of labels."
            points.append(Point("corrected", corrected, PERCENT, hint, derived=True))
    return points


def scores(overview: Overview) -> list[Point]:
    summary, rubric = overview.summary, overview.run.manifest.rubric
    return [
        Point("Overall", summary.score, SCORE, "The weighted mean of the dimensions."),
        *(
            Point(wording.words(name), summary.dimensions.get(name), SCORE, each.description, True)
            for name, each in rubric.dimensions.items()
        ),
    ]


def items(checklist: list[ItemRate]) -> list[Point]:
    return [
        Point(shorten(each.item, 200), each.pass_rate, PERCENT, detail=wording.item_counts(each))
        for each in checklist
    ]


def slices(found: list[Slice]) -> list[Point]:
    return [Point(wording.slice_name(each), each.rate, PERCENT) for each in found]


def buckets(summary: Summary) -> list[Point]:
    return [Point(name, share, PERCENT) for name, share in summary.buckets.items()]


def metrics(summary: Summary, shares: bool) -> list[Point]:
    """The telling metrics that are shares, or the others, which have an axis each."""
    return [
        Point(wording.words(name), mean, PERCENT if shares else _fitted_axis(mean))
        for name, mean in summary.metrics.items()
        if mean and not _is_uneventful(name, mean) and (name in SHARE_METRICS) == shares
    ]


def uneventful_metrics(summary: Summary) -> list[str]:
    return [
        f"{wording.words(name)} {wording.percent(mean.estimate) if name in SHARE_METRICS else 0}"
        for name, mean in summary.metrics.items()
        if mean and _is_uneventful(name, mean)
    ]


def _is_uneventful(name: str, mean: Estimate) -> bool:
    """No trace had the fault that it counts. A success rate of 0 is no such metric."""
    return (
        mean.estimate == 0
        if name in _FAULT_METRICS
        else name in SHARE_METRICS and mean.estimate == 1
    )


def agreements(measured: Calibration | Crosscheck) -> Mapping[str, FieldAgreement]:
    """Each field, followed by the same for the judge alone where that differs."""
    named: dict[str, FieldAgreement] = {}
    judge_alone = differing_views(measured.fields, measured.judge_fields)
    for name, field in measured.fields.items():
        named[wording.words(name)] = field
        if name in judge_alone:
            named[f"{wording.words(name)}, {_ALONE}"] = judge_alone[name]
    return named


def kappas(measured: Calibration | Crosscheck) -> list[Point]:
    fields = agreements(measured)
    ends = [end for f in fields.values() for end in (f.kappa, *(f.interval or ())) if end]
    lowest = math.floor(min([0, *ends]) * 2)
    mark = measured.mark if isinstance(measured, Calibration) else None
    axis = _kappa_axis(tuple(half / 2 for half in range(lowest, 3)), mark)
    return [
        Point(
            _ALONE if (alone := name.endswith(_ALONE)) else name, _kappa(f), axis, f.reason, alone
        )
        for name, f in fields.items()
    ]


def trust_kappa(overview: Overview) -> Point | None:
    """The kappa that decides whether the judge is acceptable."""
    calibration, name = overview.calibration, overview.trust.field
    if calibration is None or name is None:
        return None
    value = _kappa(calibration.judge_fields.get(name) or calibration.fields[name])
    is_negative = value and min(value.interval or (value.estimate,)) < 0
    return Point(name, value, _kappa_axis((-1, 0, 1) if is_negative else (0, 1), calibration.mark))


def _kappa_axis(ticks: tuple[float, ...], mark: float | None) -> Axis:
    return Axis(ticks, figure=lambda kappa: format_near(round(kappa, 12), mark), mark=mark)


def _kappa(field: FieldAgreement) -> Estimate | None:
    if field.kappa is None:
        return None
    return Estimate(estimate=field.kappa, interval=field.interval, n=field.n)


def axis_up_to(most: float, figure: Callable[[float], str]) -> Axis:
    """From zero to a round number that is at least `most`."""
    end = _round_up(most or 1)
    return Axis((0, end), figure, figure)


def _round_up(most: float) -> float:
    unit = 10.0 ** math.floor(math.log10(most))
    return next(unit * times for times in (1, 2, 5, 10, 20) if unit * times >= most)


def _fitted_axis(mean: Estimate) -> Axis:
    """From zero to a round number past the interval."""
    return Axis((0, _round_up(max(mean.estimate, *(mean.interval or ()), 1))), "{:,.0f}".format)
