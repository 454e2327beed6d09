"""The judges that a suite names, for a run that is given none."""

from typing import Any

from judgekit.judges import JudgeLike, LLMJudge
from judgekit.llm import key_in, shareable
from judgekit.schema import RULES_JUDGE, Suite

_NOT_SHARED = ("api_base", "api_key_env", "price", "requests_per_minute", "tokens_per_minute")


def judges_for(suite: Suite, judge: JudgeLike, second: JudgeLike) -> tuple[JudgeLike, JudgeLike]:
    """A judge that the caller gives sets both of the suite's aside."""
    if judge is not None:
        return judge, second
    first = suite.judge.model_dump(exclude_none=True) if suite.judge else {}
    if second is None and suite.second_judge:
        shared = {name: value for name, value in first.items() if name not in _NOT_SHARED}
        shared["options"] = shareable(first.get("options", {}))
        second = _judge(**shared | suite.second_judge.model_dump(exclude_none=True))
    return judge_for(suite, None), second


def judge_for(suite: Suite, judge: JudgeLike) -> JudgeLike:
    """The judge that the caller gives, or else the suite's first."""
    if judge is not None or suite.judge is None:
        return judge
    return _judge(**suite.judge.model_dump(exclude_none=True))


def _judge(model: str, api_key_env: str | None = None, **settings: Any) -> JudgeLike:
    if model == RULES_JUDGE:
        return model
    return LLMJudge(model, api_key=key_in(api_key_env, "api_key_env"), **settings)
