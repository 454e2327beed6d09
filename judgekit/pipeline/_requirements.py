"""What a judge's verdict makes of the checklist and the rubric's minimum scores."""

from dataclasses import dataclass
from functools import cached_property

from judgekit.schema import Brief, ChecklistItem, ItemResult, ItemVerdict, Verdict, shorten

NEEDS_MODEL = "that takes a model as the judge"
_ITEM_LENGTH = 120


@dataclass(frozen=True)
class Requirements:
    brief: Brief
    verdict: Verdict | None
    """A model's, or a user's own judge's."""

    @cached_property
    def items(self) -> list[ItemResult]:
        given = self.verdict.checklist if self.verdict else []
        return [
            _decided(item, [each for each in given if each.item == item.item])
            for item in self.brief.checklist
        ]

    @property
    def failures(self) -> list[str]:
        return [f'The checklist item "{item}" is not met.' for item in self._required(False)] + [
            f"The score for {name}, {score:g}, is under its minimum of {minimum:g}."
            for name, minimum, score in self._minimums()
            if score is not None and score < minimum
        ]

    @property
    def doubts(self) -> list[str]:
        """What the judge left open."""
        if not self.verdict:
            return []
        return [f'The checklist item "{item}" is unknown.' for item in self._required(None)] + [
            f"{name} has a minimum, but the judge gave it no score."
            for name, _, score in self._minimums()
            if score is None
        ]

    @property
    def needing_a_model(self) -> list[str]:
        """What rules alone leave unchecked."""
        needs = {"The checklist": self._required(None), "A minimum score": self._minimums()}
        return [f"{what} was not checked: {NEEDS_MODEL}." for what, found in needs.items() if found]

    def _required(self, met: bool | None) -> list[str]:
        return [shorten(i.item, _ITEM_LENGTH) for i in self.items if i.required and i.met is met]

    def _minimums(self) -> list[tuple[str, float, float | None]]:
        scores = self.verdict.scores if self.verdict else {}
        return [
            (name, dimension.minimum, scores.get(name))
            for name, dimension in self.brief.rubric.dimensions.items()
            if dimension.minimum
        ]


def majority_items(repeats: list[Requirements]) -> list[ItemVerdict]:
    """Each item that more than half of the repeats answer alike, with the first one's quote."""
    verdicts = []
    for answers in zip(*(each.items for each in repeats), strict=True):
        for met in (True, False):
            alike = [each for each in answers if each.met is met]
            if 2 * len(alike) > len(answers):
                verdicts.append(
                    ItemVerdict(**alike[0].model_dump(exclude={"required"}), verified=True)
                )
    return verdicts


def _decided(item: ChecklistItem, given: list[ItemVerdict]) -> ItemResult:
    """A breach in one segment outweighs the others. Without its quote, it leaves the item open."""
    deciding = [each for each in given if not each.met] or given
    proof = next((each for each in deciding if each.verified), None)
    shown = {"met": proof.met, "step": proof.step, "quote": proof.quote} if proof else {}
    return ItemResult.model_validate(item.model_dump() | shown)
