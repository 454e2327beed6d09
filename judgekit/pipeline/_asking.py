"""Get a verdict from any judge, which never sees the answer key."""

import inspect

from judgekit.judges import Judge, RulesJudge
from judgekit.schema import (
    ANSWER_KEY,
    Brief,
    InputError,
    JudgeError,
    ProviderError,
    Verdict,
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
    except Exception as error:
        return JudgeError(f"The judge {judge.name} raised {type(error).__name__}: {error}")
    if not isinstance(verdict, Verdict):
        return JudgeError(f"The judge {judge.name} gave {type(verdict).__name__}, not a Verdict.")
    for name in verdict.scores.keys() - brief.rubric.dimensions.keys():
        cure = suggestion(name, brief.rubric.dimensions)
        return JudgeError(f'The judge {judge.name} scored "{name}", which the rubric lacks. {cure}')
    return verdict


def _blinded(brief: Brief) -> Brief:
    """Without the answer key, anything derived from it, or another tool's scores."""
    trace = brief.trace.model_copy(update={"case": None, "scores": {}, "metadata": {}})
    findings = [finding for finding in brief.findings if not finding.from_answer_key]
    hidden: dict[str, object] = {**dict.fromkeys(ANSWER_KEY), "key_facts": [], "metadata": {}}
    case = brief.case.model_copy(update=hidden)
    return brief.model_copy(update={"trace": trace, "case": case, "findings": findings})
