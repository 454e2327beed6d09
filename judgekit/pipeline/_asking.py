"""Get a verdict from any judge, which never sees the answer key, and settle unclear answers."""

import inspect
from dataclasses import replace

from pydantic import ValidationError

from judgekit.judges import Judge, LLMJudge, RulesJudge, together
from judgekit.pipeline._briefing import Briefing
from judgekit.schema import (
    ANSWER_KEY,
    Brief,
    Finding,
    InputError,
    JudgeError,
    ProviderError,
    Verdict,
    describe_invalid,
    shorten,
    suggestion,
)


async def verdict_of(judge: Judge, brief: Brief) -> Verdict | JudgeError:
    """A judge that fails costs this trace its verdict, and no more."""
    try:
        answer = judge.judge(brief if type(judge) is RulesJudge else _blinded(brief))
        verdict = await answer if inspect.isawaitable(answer) else answer
    except (ProviderError, InputError):
        raise
    except JudgeError as error:
        return error
    except ValidationError as error:
        cause = describe_invalid(error)
        return JudgeError(f"The judge {judge.name} made an invalid {error.title}: {cause}")
    except Exception as error:
        return JudgeError(f"The judge {judge.name} raised {type(error).__name__}: {error}")
    if not isinstance(verdict, Verdict):
        return JudgeError(f"The judge {judge.name} gave {type(verdict).__name__}, not a Verdict.")
    scored = any(score is not None for score in verdict.scores.values())
    if not (
        scored or verdict.deductions or verdict.goal_met is not None or type(judge) is RulesJudge
    ):
        return JudgeError(
            f"The judge {judge.name} gave an empty verdict. Give scores, deductions or goal_met."
        )
    for name in verdict.scores.keys() - brief.rubric.dimensions.keys():
        cure = suggestion(name, brief.rubric.dimensions)
        return JudgeError(f'The judge {judge.name} scored "{name}", which the rubric lacks. {cure}')
    return verdict


async def settled(judge: Judge, briefing: Briefing) -> tuple[Briefing, list[str]]:
    """Has a model decide each unclear answer in a request of its own, on the rules' side.

    The sentences say why it accepted those that it did.
    """
    grades = briefing.grades
    is_needed = grades.unclear and grades.outcome_passed is None and not briefing.fault
    if not is_needed or not isinstance(judge, LLMJudge):
        return briefing, []
    try:
        checks = await together(map(judge.check_answer, grades.unclear))
    except JudgeError as error:
        return replace(briefing, fault=error), []
    unclear, accepted, findings = [], [], []
    for each, check in zip(grades.unclear, checks, strict=True):
        key = shorten(" or ".join(each.accepted), 160)
        if check.matches is None:
            unclear.append(each)
        elif check.matches:
            accepted.append(f'{judge.name} finds a match for "{key}". {check.reason}')
        else:
            findings.append(
                Finding(
                    rule=each.rule,
                    step=each.step,
                    message=f'{judge.name} finds no match for "{key}". {check.reason}',
                    grader="outcome",
                    severity="critical",
                    bucket="reasoning",
                    from_answer_key=True,
                )
            )
    is_open = unclear or grades.outcome_unchecked
    update = {
        "unclear": unclear,
        "findings": [*grades.findings, *findings],
        "outcome_passed": False if findings else None if is_open else True,
    }
    return replace(briefing, grades=grades.model_copy(update=update)), accepted


def _blinded(brief: Brief) -> Brief:
    """Without the answer key, anything derived from it, or another tool's scores."""
    trace = brief.trace.model_copy(update={"case": None, "scores": {}, "metadata": {}})
    findings = [finding for finding in brief.findings if not finding.from_answer_key]
    hidden: dict[str, object] = {**dict.fromkeys(ANSWER_KEY), "key_facts": [], "metadata": {}}
    case = brief.case.model_copy(update=hidden)
    return brief.model_copy(update={"trace": trace, "case": case, "findings": findings})
