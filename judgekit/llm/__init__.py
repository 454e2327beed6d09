"""The model client. It knows nothing of traces."""

from judgekit.llm._answers import InvalidAnswerError
from judgekit.llm._cache import default_cache_dir
from judgekit.llm._client import Client, Question
from judgekit.llm._endpoint import Endpoint, Request
from judgekit.llm._faults import ContextOverflowError
from judgekit.llm._ledger import Ledger, open_ledger
from judgekit.llm._pruning import prune_answers

__all__ = [
    "Client",
    "ContextOverflowError",
    "Endpoint",
    "InvalidAnswerError",
    "Ledger",
    "Question",
    "Request",
    "default_cache_dir",
    "open_ledger",
    "prune_answers",
]
