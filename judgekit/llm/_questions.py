"""What is asked of a model, and how the answer is read from its reply."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import json_repair

from judgekit.llm._errors import InvalidAnswerError, UnusableReplyError, overflow
from judgekit.schema import Spend

T = TypeVar("T")
Messages = list[dict[str, str]]
AskAgain = Callable[[str, str, int], Messages]
"""The messages that follow an invalid reply, from the reply, its error and the attempt's number."""

_MOST_ATTEMPTS = 5
# A count of input tokens under this may be a server's placeholder.
_SMALL_COUNT = 256
_SHORTEST_ANSWER_TOKENS = 32
# What hardly any tokenizer joins: a word, two CJK characters, three digits, a run of punctuation.
_PIECE = re.compile(
    r"[ -/:-@\[-`{-~]?[A-Za-z\x80-\u2fff]{1,12}|[^\x00-\u2fff]{1,2}|[0-9]{1,3}| ?[!-/:-@\[-`{-~]+"
)
_KNOWN_ENDING = re.compile(
    r"(?i:stop|end|eo[st]|complete|finished|done|normal|tool_|function_)|(length|content_filter)$"
)
_LANDMARK = re.compile(r"""</?think(?:ing)?>|\{(?=\s*["'])""")
_BARE_THOUGHT = re.compile(r"\s*(<think(ing)?>)?\s*\{.*\}\s*</think(ing)?>\s*", re.DOTALL)
_STRING_OR_BRACE = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[{}]""", re.DOTALL)


@dataclass(frozen=True)
class AnswerFormat(Generic[T]):
    """One kind of answer."""

    name: str
    schema: dict[str, Any]
    read: Callable[[dict[str, Any]], T]
    """Turns a JSON object into the answer, or raises `InvalidAnswerError`."""
    placeholder: Callable[[], T]
    """An answer of the usual size, with which a dry run goes on."""


def object_schema(**properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


@dataclass(frozen=True)
class Request:
    """What is asked, and the JSON Schema of the answer."""

    messages: Messages
    schema_name: str
    schema: dict[str, Any]
    shared_length: int = 0
    """The characters that start the second message and that other requests start with too."""

    @property
    def rough_tokens(self) -> int:
        """An estimate that needs no tokenizer, and errs high."""
        texts = [*(message["content"] for message in self.messages), str(self.schema)]
        return sum(len(text.encode()) for text in texts) // 3

    def was_cut_to(self, tokens_read: int) -> bool:
        """Some servers, such as Ollama, drop without a word what does not fit their context.

        The sign is a count well below what any tokenizer would give. A count at a context's round
        size need only be below it.
        """
        fewest = sum(len(_PIECE.findall(message["content"])) for message in self.messages)
        is_round = tokens_read > 2000 and (tokens_read + 8) % 1024 <= 16
        return tokens_read < fewest * (1 if is_round else 0.7)


@dataclass(frozen=True)
class Reply:
    text: str
    finish_reason: str | None
    spend: Spend

    @property
    def was_interrupted(self) -> bool:
        """The server gave up on it, so any answer in it may be a draft."""
        return bool(self.finish_reason) and not _KNOWN_ENDING.match(str(self.finish_reason))

    @property
    def has_real_counts(self) -> bool:
        """Some servers give none, or fixed numbers: round ones, or too few even for the reply."""
        read, written = self.spend.input_tokens, self.spend.output_tokens
        if read == 0 or read >= _SMALL_COUNT:
            return read > 0
        if written < _SHORTEST_ANSWER_TOKENS or read % 10 == written % 10 == 0:
            return False
        return written >= 0.9 * len(_PIECE.findall(self.text))

    def require_whole(self, request: Request, model: str) -> None:
        """`ContextOverflowError` if the model saw only a part of the request."""
        if self.has_real_counts and request.was_cut_to(read := self.spend.input_tokens):
            raise overflow(model, f"The server read only {read:,} tokens of it.")


@dataclass(frozen=True)
class Question(Generic[T]):
    request: Request
    format: AnswerFormat[T]
    ask_again: AskAgain

    def answer_in(self, text: str) -> T:
        errors = []
        for candidate in _json_objects(text):
            try:
                return self.format.read(candidate)
            except InvalidAnswerError as error:
                errors.append(error)
        raise errors[0] if errors else InvalidAnswerError("the reply holds no JSON object.")

    def read(self, reply: Reply, model: str, attempt: int) -> T:
        """The answer in a new reply. `InvalidAnswerError` where it is worth asking again."""
        if reply.finish_reason == "length":
            raise UnusableReplyError(
                f"The answer of {model} was cut off. Raise max_answer_tokens (--max-answer-tokens)."
            )
        if reply.finish_reason == "content_filter":
            raise UnusableReplyError(f"A content filter withheld the answer of {model}.")
        try:
            if reply.was_interrupted:
                raise InvalidAnswerError(f"the reply was interrupted ({reply.finish_reason}).")
            return self.answer_in(reply.text)
        except InvalidAnswerError as error:
            if attempt < _MOST_ATTEMPTS:
                raise
            cause = f"{model} gave no valid answer in {_MOST_ATTEMPTS} attempts: {error}"
            raise UnusableReplyError(cause) from None

    def request_after(self, reply: Reply, error: InvalidAnswerError, attempt: int) -> Request:
        follow_up = self.ask_again(reply.text, str(error), attempt)
        return replace(self.request, messages=self.request.messages + follow_up)


def _json_objects(reply: str) -> list[dict[str, Any]]:
    """The JSON objects in a reply, last first. Drafts in a think block yield to what follows it.

    >>> _json_objects('<think>maybe {"score": 1}</think>{"score": 5}')
    [{'score': 5}]
    """
    found: list[dict[str, Any]] = []
    for kind, value in _scan(reply):
        found = [*found, value] if kind == "object" else []
    return found[::-1]


def _scan(reply: str) -> Iterator[tuple[str, Any]]:
    """Objects and ends of thinking, in order. A tag inside an object's string is only text."""
    position, thinking = 0, False
    while landmark := _LANDMARK.search(reply, position):
        position = landmark.end()
        if landmark[0] == "{":
            value, position = _read_object(reply, landmark.start())
            if isinstance(value, dict):
                yield "object", value
        elif landmark[0].startswith("</"):
            thinking = False
            # With nothing after it, a bare object is the answer. Amid other words it is a draft.
            if reply[position:].strip() or not _BARE_THOUGHT.fullmatch(reply):
                yield "end of thinking", None
        else:
            # Only a reply's opening tag starts thinking; prose may well mention one.
            thinking = thinking or not reply[: landmark.start()].strip()
    if thinking:
        raise InvalidAnswerError("the <think> block never closes.")


def _read_object(reply: str, start: int) -> tuple[Any, int]:
    """The object at `start` and its end. Syntax is repaired only where the braces balance."""
    try:
        return json.JSONDecoder(strict=False, object_pairs_hook=_as_dict).raw_decode(reply, start)
    except RecursionError:
        raise InvalidAnswerError("the JSON is nested too deeply.") from None
    except ValueError:
        depth = 0
        for token in _STRING_OR_BRACE.finditer(reply, start):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                return json_repair.loads(reply[start : token.end()]), token.end()
        return None, start + 1


def _as_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a key that is given twice, JSON would keep only the last value."""
    found = dict(pairs)
    for key, value in pairs:
        if found[key] is not value and found[key] != value:
            raise InvalidAnswerError(f'the key "{key:.40}" is given twice.')
    return found
