"""The judges, and the segmenter and quote check that they share."""

from judgekit.judges._custom_judge import JudgeLike, aligned_on, as_judge
from judgekit.judges._demo_judge import DemoJudge, RecordedAnswers
from judgekit.judges._evidence import misquotes_in
from judgekit.judges._excerpts import DEFAULT_REQUEST_TOKENS, Excerpt, clip, count_tokens, fit
from judgekit.judges._judge import BaseJudge, Judge, RulesJudge
from judgekit.judges._llm_judge import DEFAULT_EXTRA_REQUESTS, DEFAULT_SHARED_TOKENS, LLMJudge
from judgekit.judges._segmenter import segment

__all__ = [
    "DEFAULT_EXTRA_REQUESTS",
    "DEFAULT_REQUEST_TOKENS",
    "DEFAULT_SHARED_TOKENS",
    "BaseJudge",
    "DemoJudge",
    "Excerpt",
    "Judge",
    "JudgeLike",
    "LLMJudge",
    "RecordedAnswers",
    "RulesJudge",
    "aligned_on",
    "as_judge",
    "clip",
    "count_tokens",
    "fit",
    "misquotes_in",
    "segment",
]
