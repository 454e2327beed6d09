"""The judges, and the segmenter and evidence check that they share."""

from judgekit.judges._evidence import QuoteChecker, misquotes_in
from judgekit.judges._llm_judge import LLMJudge
from judgekit.judges._protocol import Judge
from judgekit.judges._rules_judge import RulesJudge
from judgekit.judges._segmenter import segment
from judgekit.judges._together import together
from judgekit.judges._tokens import DEFAULT_EXTRA_REQUESTS, DEFAULT_REQUEST_TOKENS

__all__ = [
    "DEFAULT_EXTRA_REQUESTS",
    "DEFAULT_REQUEST_TOKENS",
    "Judge",
    "LLMJudge",
    "QuoteChecker",
    "RulesJudge",
    "misquotes_in",
    "segment",
    "together",
]
