"""What is asked of a model, and what it replies."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

from judgekit.llm._answers import InvalidAnswerError, json_objects
from judgekit.llm._faults import UnusableReplyError
from judgekit.schema import Spend

T = TypeVar("T")
ATTEMPTS = 5
Messages = list[dict[str, str]]


@dataclass(frozen=True)
class Request:
    """What is asked, and the JSON Schema of the answer."""

    messages: Messages
    schema_name: str
    schema: dict[str, Any]
    shared_length: int = 0
    """The characters that start the second message and that other requests start with too."""
    repeat: int = 0
    """Requests that differ only in this are each answered afresh."""

    def followed_by(self, messages: Messages) -> Self:
        return replace(self, messages=self.messages + messages)

    @property
    def rough_tokens(self) -> int:
        """An estimate that needs no tokenizer, and errs high."""
        texts = [*(message["content"] for message in self.messages), str(self.schema)]
        return sum(len(text.encode()) for text in texts) // 3

    def was_cut_to(self, tokens_read: int) -> bool:
        """Ollama drops, without a word, what does not fit its context.

        The sign is a count at a context's round size, far too low for the text.
        """
        size = round(tokens_read / 1024) * 1024
        is_round = size >= 2048 and abs(tokens_read - size) <= 2
        return is_round and sum(len(message["content"]) for message in self.messages) > 5 * size


@dataclass(frozen=True)
class Reply:
    text: str
    finish_reason: str | None
    spend: Spend


@dataclass(frozen=True)
class Question(Generic[T]):
    request: Request
    read: Callable[[dict[str, Any]], T]
    """Turns a JSON object into the answer, or raises `InvalidAnswerError`."""
    follow_up: Callable[[str, str, int], Messages]
    """The messages that ask again, from the invalid reply, its fault and the attempt's number."""
    stand_in: Callable[[], T]
    """An answer of the usual size, with which a dry run goes on."""
    fallback: str | None = None
    """The reply that stands, for good, if the model gives no usable one."""

    def answer_in(self, reply: str) -> T:
        faults = []
        for candidate in json_objects(reply):
            try:
                return self.read(candidate)
            except InvalidAnswerError as fault:
                faults.append(fault)
        raise faults[0] if faults else InvalidAnswerError("the reply holds no JSON object.")

    def valid_text(self, reply: Reply, model: str, attempt: int) -> str:
        """`InvalidAnswerError` where it is worth asking again."""
        if reply.finish_reason == "length":
            raise UnusableReplyError(
                f"The answer of {model} was cut off. Raise max_answer_tokens (--max-answer-tokens)."
            )
        if reply.finish_reason == "content_filter":
            raise UnusableReplyError(f"A content filter withheld the answer of {model}.")
        try:
            self.answer_in(reply.text)
        except InvalidAnswerError as fault:
            if attempt < ATTEMPTS:
                raise
            cause = f"{model} gave no valid answer in {ATTEMPTS} attempts: {fault}"
            raise UnusableReplyError(cause) from None
        return reply.text

    def asked_again(self, reply: str, fault: InvalidAnswerError, attempt: int) -> Request:
        return self.request.followed_by(self.follow_up(reply, str(fault), attempt))
