"""Turn what a caller gave into an examiner, and describe it in a manifest."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from pydantic_core import to_jsonable_python

from judgekit.graders import GraderFunction
from judgekit.judges import Judge, LLMJudge, RulesJudge
from judgekit.pipeline._examiner import Examiner, StateReader
from judgekit.schema import RULES_JUDGE, InputError, Manifest, fingerprint
from judgekit.store import (
    DEFAULT_RUBRIC,
    CasesLike,
    RubricLike,
    SuiteLike,
    load_cases,
    load_rubric,
    load_suite,
)

JudgeLike = Judge | str | None


def package_version() -> str:
    return version("agent-judgekit")


def as_judge(judge: JudgeLike) -> Judge:
    """`None` and "rules" are `RulesJudge`; any other name is a model's."""
    if judge is None or judge == RULES_JUDGE:
        return RulesJudge()
    if isinstance(judge, str):
        return LLMJudge(judge)
    if not isinstance(getattr(judge, "name", None), str) or not hasattr(judge, "judge"):
        raise InputError("a judge needs a `name` and a `judge(brief)` method.")
    return judge


def make_examiner(
    judge: JudgeLike,
    suite: SuiteLike | None,
    cases: CasesLike | None,
    rubric: RubricLike | None,
    graders: Sequence[GraderFunction],
    read_state: StateReader | None,
) -> Examiner:
    """`cases` and `rubric` take the place of the suite's own."""
    loaded = load_suite(suite)
    chosen = load_rubric(rubric if rubric is not None else loaded.rubric or DEFAULT_RUBRIC)
    listed = loaded.cases if cases is None else load_cases(cases)
    complete = loaded.model_copy(update={"rubric": chosen, "cases": listed})
    return Examiner(as_judge(judge), complete, chosen, tuple(graders), read_state)


def make_manifest(examiner: Examiner, sources: list[Path], level: str) -> Manifest:
    suite, judge = examiner.suite, examiner.judge
    # Defaults are left out, so that a field added in a later version changes no hash.
    settings = suite.model_dump(exclude={"rubric", "cases"}, exclude_defaults=True)
    functions = [*examiner.graders, *filter(None, [examiner.read_state])]
    names = [getattr(function, "__name__", type(function).__name__) for function in functions]
    cases = {case.task_id: case.model_dump(exclude_defaults=True) for case in suite.cases}
    return Manifest(
        package_version=package_version(),
        created_at=datetime.now(UTC),
        sources=[str(path.resolve()) for path in sources],
        judge=to_jsonable_python(
            {**getattr(judge, "settings", {}), "name": judge.name}, fallback=str
        ),
        level=level,
        rubric=examiner.rubric,
        hashes={
            "rubric": fingerprint(examiner.rubric.model_dump(exclude_defaults=True)),
            "suite": fingerprint([settings, names]),
            "cases": fingerprint(cases),
        },
    )
