"""Turn what a caller gave into the parts of a run, and describe them in a manifest."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from inspect import isasyncgenfunction, iscoroutinefunction
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from judgekit.agreement import tied_to_cases
from judgekit.graders import GraderFunction
from judgekit.judges import Judge, LLMJudge, RulesJudge
from judgekit.pipeline._briefing import Briefer, StateReader
from judgekit.pipeline._code_hash import code_hash
from judgekit.pipeline._examiner import Examiner
from judgekit.pipeline._intake import Intake
from judgekit.redaction import Redactor
from judgekit.schema import (
    RULES_JUDGE,
    Calibration,
    InputError,
    Manifest,
    Redaction,
    Rubric,
    Suite,
    fingerprint,
)
from judgekit.store import (
    DEFAULT_RUBRIC,
    CasesLike,
    RubricLike,
    StoredRun,
    SuiteLike,
    is_run_folder,
    load_calibration,
    load_cases,
    load_rubric,
    load_suite,
)

JudgeLike = Judge | str | None
CalibrationLike = Calibration | StoredRun | str | PathLike[str] | None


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


def as_calibration(given: CalibrationLike) -> Calibration | None:
    if given is None or isinstance(given, Calibration):
        return given
    if not isinstance(given, StoredRun) and is_run_folder(Path(given).expanduser()):
        given = StoredRun.open(given)
    if isinstance(given, StoredRun):
        calibration, path = given.calibration, given.path
    else:
        calibration, path = load_calibration(given), Path(given)
    if calibration is None:
        raise InputError(
            "the run has no calibration. Make one with judgekit calibrate (save=).", path
        )
    return tied_to_cases(calibration, given) if isinstance(given, StoredRun) else calibration


def complete_suite(
    suite: SuiteLike | None, cases: CasesLike | None, rubric: RubricLike | None
) -> Suite:
    """`cases` and `rubric` take the place of the suite's own."""
    loaded = load_suite(suite)
    chosen = load_rubric(rubric if rubric is not None else loaded.rubric or DEFAULT_RUBRIC)
    listed = loaded.cases if cases is None else load_cases(cases)
    return loaded.model_copy(update={"rubric": chosen, "cases": listed})


def make_briefer(
    suite: Suite, graders: Sequence[GraderFunction], read_state: StateReader | None
) -> Briefer:
    assert isinstance(suite.rubric, Rubric)
    graders = (graders,) if callable(graders) else tuple(graders)
    for grader in graders:
        if not callable(grader) or iscoroutinefunction(grader) or isasyncgenfunction(grader):
            raise InputError(
                f"the grader {getattr(grader, '__name__', repr(grader))} is not a plain function. "
                "Write it as def grader(trace, case), without async."
            )
    return Briefer(suite.model_copy(update={"cases": []}), suite.rubric, graders, read_state)


def make_manifest(examiner: Examiner, intake: Intake) -> Manifest:
    briefer, second = examiner.briefer, examiner.second_judge
    # Defaults are left out, so that a field added in a later version changes no hash.
    settings = briefer.suite.model_dump(exclude={"rubric"}, exclude_defaults=True)
    functions = [*briefer.graders, *filter(None, [briefer.read_state])]
    names = [_name(function) for function in functions]
    cases = {case.task_id: case.model_dump(exclude_defaults=True) for case in intake.suite.cases}
    is_built_in = type(examiner.judge) in (LLMJudge, RulesJudge)
    return Manifest(
        package_version=package_version(),
        created_at=datetime.now(UTC),
        sources=[str(path.resolve()) for path in intake.traces.paths],
        judge=_described(examiner.judge),
        second_judge=_described(second) | {"cross_check": examiner.cross_check} if second else None,
        repeats=examiner.repeats,
        skip_failed=examiner.skip_failed,
        tags=intake.tags,
        level=intake.level,
        rubric=briefer.rubric,
        hashes={
            "rubric": fingerprint(briefer.rubric.model_dump(exclude_defaults=True)),
            "suite": fingerprint([settings, names]),
            "cases": fingerprint(cases),
        },
        suite_hashes={name: fingerprint(value) for name, value in settings.items()},
        code_hashes=_code_hashes(briefer),
        judge_code_hash=None if is_built_in else code_hash(examiner.judge, "judge"),
    )


def _name(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _code_hashes(briefer: Briefer) -> dict[str, str]:
    hashes = defaultdict(list)
    for grader in briefer.graders:
        hashes[f"code of the grader {_name(grader)}"].append(code_hash(grader))
    if briefer.read_state:
        hashes["code of read_state"].append(code_hash(briefer.read_state, reads_data=True))
    return {name: fingerprint(sorted(each)) for name, each in hashes.items()}


def _described(judge: Judge) -> dict[str, Any]:
    settings = {**getattr(judge, "settings", {}), "name": judge.name}
    plain = dict(to_jsonable_python(_ordered(settings), fallback=_as_setting))
    return plain if type(judge) is LLMJudge else Redactor(Redaction()).redact(plain)[0]


def _ordered(value: Any) -> Any:
    """A set of words comes in another order in each process."""
    if isinstance(value, Mapping):
        return {key: _ordered(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_ordered(item) for item in value]
    is_words = isinstance(value, set | frozenset) and any(isinstance(it, str) for it in value)
    return sorted(value, key=str) if is_words else value


def _as_setting(value: object) -> str:
    """Its text, unless that is an address in memory, which differs in each process."""
    return code_hash(value) if " at 0x" in str(value) else str(value)
