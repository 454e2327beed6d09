"""One trace as a page tells it: by segment, with each remark beside its step."""

from collections import defaultdict
from dataclasses import dataclass

from judgekit.report._excerpt import Piece, excerpt
from judgekit.schema import Deduction, Finding, Result, Segment, Step, Trace, model_verdict

_MOST_STEPS = 100
_ROOM_OF_TRACE, _LEAST_ROOM, _MOST_ROOM = 24_000, 400, 1_200
MOST_REMARKS = 10
Remark = Finding | Deduction


@dataclass(frozen=True)
class Told:
    step: Step
    pieces: list[Piece]
    remarks: list[Remark]
    skipped: int
    """How many steps were left out just before this one."""


class Story:
    def __init__(self, trace: Trace, result: Result) -> None:
        self.trace = trace
        self.result = result
        self.divergence = result.first_divergence.step if result.first_divergence else None
        self._remarks: dict[int, list[Remark]] = defaultdict(list)
        self.general: list[Remark] = []
        """The remarks that name no step of the trace."""
        remarks: list[Remark] = [*result.findings, *model_verdict(result).deductions]
        for remark in sorted(remarks, key=lambda remark: not is_grave(remark)):
            step = trace.step(remark.step)
            (self._remarks[step.index] if step else self.general).append(remark)
        self._shown = self._steps_to_show()

    @property
    def marks(self) -> dict[int, bool]:
        """The steps shown that have a remark, and whether any of those is grave."""
        return {n: is_grave(self._remarks[n][0]) for n in self._shown if n in self._remarks}

    def parts(self) -> list[tuple[Segment | None, list[Told]]]:
        """The steps shown, by segment. Where a judge made none, they stand under `None`."""
        room = min(max(_ROOM_OF_TRACE // len(self._shown), _LEAST_ROOM), _MOST_ROOM)
        parts: list[tuple[Segment | None, list[Told]]] = []
        for before, number in zip([0, *self._shown], self._shown, strict=False):
            segment = next((each for each in self.result.segments if number in each), None)
            if not parts or parts[-1][0] is not segment:
                parts.append((segment, []))
            step, remarks = self.trace.steps[number - 1], self._remarks.get(number, [])
            quotes = [
                each.quote
                for each in remarks[:MOST_REMARKS]
                if isinstance(each, Deduction) and each.verified
            ]
            pieces = excerpt(step.content, quotes, _MOST_ROOM if remarks else room)
            parts[-1][1].append(Told(step, pieces, remarks, number - before - 1))
        return parts

    def _steps_to_show(self) -> list[int]:
        """Of a long trace: its ends, the steps with remarks, and those around the divergence."""
        last, centre = len(self.trace.steps), self.divergence or 1

        def distance(number: int) -> tuple[bool, bool, bool, int]:
            remarks = self._remarks.get(number, [])
            is_near = number in (1, last) or abs(number - centre) <= 5
            return not is_near, not any(map(is_grave, remarks)), not remarks, abs(number - centre)

        return sorted(sorted(range(1, last + 1), key=distance)[:_MOST_STEPS])


def is_grave(remark: Remark) -> bool:
    if isinstance(remark, Finding):
        return not remark.advisory
    return remark.severity != "minor" and remark.verified and not remark.repaired
