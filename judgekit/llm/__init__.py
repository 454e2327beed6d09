"""The model client. It knows nothing of traces."""

from judgekit.llm._batch import Batch
from judgekit.llm._cache import default_cache_dir, prune_answers
from judgekit.llm._client import Client
from judgekit.llm._endpoint import Endpoint, litellm, takes_batches
from judgekit.llm._errors import ContextOverflowError, InvalidAnswerError
from judgekit.llm._options import ADDRESSES, key_in, parse_options, shareable
from judgekit.llm._questions import AnswerFormat, Messages, object_schema
from judgekit.llm._run_context import CostLimit, Remote, RunContext, current_run, gather
from judgekit.llm._sender import RateLimiter, Sender

__all__ = [
    "ADDRESSES",
    "AnswerFormat",
    "Batch",
    "Client",
    "ContextOverflowError",
    "CostLimit",
    "Endpoint",
    "InvalidAnswerError",
    "Messages",
    "RateLimiter",
    "Remote",
    "RunContext",
    "Sender",
    "current_run",
    "default_cache_dir",
    "gather",
    "key_in",
    "litellm",
    "object_schema",
    "parse_options",
    "prune_answers",
    "shareable",
    "takes_batches",
]
