"""Fit a user's own judge to the interface that a run relies on."""

import inspect
from collections.abc import Iterator, ValuesView
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from judgekit.judges._answers import AnswerCheck
from judgekit.judges._demo_judge import DemoJudge
from judgekit.judges._evidence import QuoteChecker
from judgekit.judges._judge import BaseJudge, Judge, RulesJudge, blinded
from judgekit.judges._llm_judge import LLMJudge
from judgekit.llm import current_run
from judgekit.schema import (
    RULES_JUDGE,
    AlignedOn,
    Brief,
    InputError,
    JudgeError,
    SegmentedVerdict,
    Spend,
    UnclearAnswer,
    Verdict,
    suggestion,
)

JudgeLike = Judge | str | None
_COLLECTIONS = list, tuple, ValuesView
_DECLARE_COST = "Give it an estimate_cost(brief) method that returns a Spend."


def as_judge(given: JudgeLike) -> BaseJudge:
    """`None` and "rules" are `RulesJudge`; any other name is a model's."""
    if given is None or given == RULES_JUDGE:
        return RulesJudge()
    if isinstance(given, str):
        return LLMJudge(given)
    return given if isinstance(given, BaseJudge) and _is_unchanged(given) else CustomJudge(given)


def aligned_on(judge: BaseJudge) -> AlignedOn:
    """What its guidelines were learned from, and those of the models in a user's own judge."""
    found = AlignedOn()
    for model in _model_judges_of(judge.user_object or judge):
        found |= model.guidelines.sources() if model.guidelines else AlignedOn()
    return found


def _is_unchanged(judge: BaseJudge) -> bool:
    """Only judgekit's own code is trusted to stay blind, and to check its quotes."""
    own = RulesJudge, LLMJudge, DemoJudge, CustomJudge
    is_built_in = type(judge) in own and "judge" not in vars(judge)
    return is_built_in and judge.by_rules == (judge.name == RULES_JUDGE)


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
        self.settings = getattr(judge, "settings", {})
        self._models = _model_judges_of(judge)
        self._estimate_cost = getattr(judge, "estimate_cost", None)

    @property
    def concurrency(self) -> int:  # type: ignore[override]
        declared = getattr(self._judge, "concurrency", 0)
        return max([declared, *(each.concurrency for each in self._models)])

    @contextmanager
    def dry_running(self) -> Iterator[None]:
        if not (self._estimate_cost or self._models or isinstance(self._judge, RulesJudge)):
            raise InputError(
                f"a dry run cannot tell what your own judge, {self.name}, costs. {_DECLARE_COST}"
            )
        with ExitStack() as stack:
            for model in self._models:
                stack.enter_context(model.dry_running())
            yield

    async def judge(self, brief: Brief) -> Verdict:
        brief, run = blinded(brief), current_run()
        if run.dry_run and self._estimate_cost:
            if not isinstance(spend := await _awaited(self._estimate_cost(brief)), Spend):
                raise InputError(f"{self.name} estimates {spend!r:.60}. {_DECLARE_COST}")
            run.add_spend(spend)
            return Verdict()
        verdict = await _awaited(self._judge.judge(brief))
        if run.dry_run:
            return Verdict()
        verdict = self._validated(verdict, brief)
        quotes = QuoteChecker(brief.trace)
        if isinstance(verdict, SegmentedVerdict):
            segments = [
                each.model_copy(update={"verdict": each.verdict and quotes.checked(each.verdict)})
                for each in verdict.segments
            ]
            verdict = verdict.model_copy(update={"segments": segments})
        checked: Verdict = quotes.checked(verdict)
        return checked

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


async def _awaited(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def _model_judges_of(judge: Any, depth: int = 3) -> list[LLMJudge]:
    """Those that it is or wraps: as an attribute, in a list or dict, or as a variable it uses."""
    values = [value for _, value in inspect.getmembers_static(judge)]
    values += [getattr(judge, name, None) for name in getattr(judge, "__slots__", ())]
    if inspect.isfunction(method := getattr(judge.judge, "__func__", judge.judge)):
        with suppress(ValueError):  # a variable that has no value yet
            variables = inspect.getclosurevars(method)
            values += [*variables.nonlocals.values(), *variables.globals.values()]
    held = [each.values() if isinstance(each, dict) else each for each in values]
    values += [item for each in held if isinstance(each, _COLLECTIONS) for item in each]
    inner = [each for each in values if depth and inspect.isfunction(vars(type(each)).get("judge"))]
    found = [each for each in (judge, *values) if isinstance(each, LLMJudge)]
    return found + [model for each in inner for model in _model_judges_of(each, depth - 1)]
