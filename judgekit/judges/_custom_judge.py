"""Fit a user's own judge to the interface that a run relies on."""

import inspect
from collections.abc import Mapping, ValuesView
from typing import Any

from judgekit.judges._answers import AnswerCheck
from judgekit.judges._evidence import QuoteChecker
from judgekit.judges._judge import BaseJudge, Judge, RulesJudge, blinded
from judgekit.judges._llm_judge import LLMJudge
from judgekit.llm import current_run
from judgekit.schema import (
    RULES_JUDGE,
    Brief,
    InputError,
    JudgeError,
    SegmentedVerdict,
    UnclearAnswer,
    Verdict,
    suggestion,
)

JudgeLike = Judge | str | None
_COLLECTIONS = list, tuple, ValuesView


def as_judge(given: JudgeLike) -> BaseJudge:
    """`None` and "rules" are `RulesJudge`; any other name is a model's."""
    if given is None or given == RULES_JUDGE:
        return RulesJudge()
    if isinstance(given, str):
        return LLMJudge(given)
    if isinstance(given, BaseJudge) and type(given) in (RulesJudge, LLMJudge, CustomJudge):
        return given
    return CustomJudge(given)


class CustomJudge(BaseJudge):
    """Keeps the answer key from a user's judge, and checks the verdict that it gives."""

    def __init__(self, judge: Judge) -> None:
        if not isinstance(getattr(judge, "name", None), str) or not hasattr(judge, "judge"):
            raise InputError("a judge needs a `name` and a `judge(brief)` method.")
        self.name = judge.name
        self.by_rules = judge.name == RULES_JUDGE
        if self.by_rules and not isinstance(judge, RulesJudge):
            raise InputError(
                f'your judge is named "{RULES_JUDGE}", like the built-in one, whose verdict '
                "fails nothing. Give it another name."
            )
        self.user_object = self._judge = judge
        self._estimate_cost = getattr(judge, "estimate_cost", None)
        inner = _model_judges_of(judge)
        self.can_dry_run = bool(self._estimate_cost or inner or self.by_rules)
        declared = getattr(judge, "concurrency", 0)
        self.concurrency = max([declared, *(each.concurrency for each in inner)])

    @property
    def settings(self) -> dict[str, Any]:
        return dict(getattr(self._judge, "settings", {}))

    async def judge(self, brief: Brief) -> Verdict:
        brief, run = blinded(brief), current_run()
        if run.dry_run and self._estimate_cost:
            run.add_spend(self._estimate_cost(brief))
            return Verdict()
        answer = self._judge.judge(brief)
        verdict = self._validated(await answer if inspect.isawaitable(answer) else answer, brief)
        quotes = QuoteChecker(brief.trace)
        if isinstance(verdict, SegmentedVerdict):
            segments = [
                each.model_copy(update={"verdict": each.verdict and quotes.checked(each.verdict)})
                for each in verdict.segments
            ]
            verdict = verdict.model_copy(update={"segments": segments})
        return quotes.checked(verdict)

    async def check_answer(self, unclear: UnclearAnswer) -> AnswerCheck:
        if isinstance(self._judge, LLMJudge):
            return await self._judge.check_answer(unclear)
        return await super().check_answer(unclear)

    def _validated(self, verdict: object, brief: Brief) -> Verdict:
        who = f"The judge {self.name}"
        if not isinstance(verdict, Verdict):
            raise JudgeError(f"{who} gave {type(verdict).__name__}, not a Verdict.")
        is_scored = any(score is not None for score in verdict.scores.values())
        if not (is_scored or verdict.deductions or verdict.goal_met is not None or self.by_rules):
            raise JudgeError(f"{who} gave an empty verdict. Give scores, deductions or goal_met.")
        for name in verdict.scores.keys() - brief.rubric.dimensions.keys():
            hint = suggestion(name, brief.rubric.dimensions)
            raise JudgeError(f'{who} scored "{name}", which the rubric lacks. {hint}')
        return verdict


def _model_judges_of(judge: Judge) -> list[LLMJudge]:
    """Those that it is or wraps: as an attribute, in a list or dict, or as a variable it uses."""
    values = [judge, *(value for _, value in inspect.getmembers_static(judge))]
    values += [getattr(judge, name, None) for name in getattr(judge, "__slots__", ())]
    if inspect.isfunction(method := getattr(judge.judge, "__func__", judge.judge)):
        variables = inspect.getclosurevars(method)
        values += [*variables.nonlocals.values(), *variables.globals.values()]
    held = [each.values() if isinstance(each, Mapping) else each for each in values]
    values += [item for each in held if isinstance(each, _COLLECTIONS) for item in each]
    return [each for each in values if isinstance(each, LLMJudge)]
