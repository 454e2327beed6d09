"""The model client. It knows nothing of traces."""

from judgekit.llm._answers import InvalidAnswerError
from judgekit.llm._batch import Batch
from judgekit.llm._cache import default_cache_dir
from judgekit.llm._client import Client
from judgekit.llm._endpoint import Endpoint
from judgekit.llm._faults import ContextOverflowError
from judgekit.llm._ledger import Budget, Ledger, Remote, booking_on
from judgekit.llm._litellm import litellm
from judgekit.llm._messages import Messages, Question, Request
from judgekit.llm._pacer import Pacer
from judgekit.llm._pruning import prune_answers
from judgekit.llm._sender import Sender

__all__ = [
    "Batch",
    "Budget",
    "Client",
    "ContextOverflowError",
    "Endpoint",
    "InvalidAnswerError",
    "Ledger",
    "Messages",
    "Pacer",
    "Question",
    "Remote",
    "Request",
    "Sender",
    "booking_on",
    "default_cache_dir",
    "litellm",
    "prune_answers",
]
