"""Find the JSON answer in a model's reply."""

import json
import re
from collections.abc import Iterator
from typing import Any

import json_repair

_LANDMARK = re.compile(r"""</?think(?:ing)?>|\{(?=\s*["'])""")
_STRING_OR_BRACE = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[{}]""", re.DOTALL)


class InvalidAnswerError(Exception):
    """The reply holds no usable answer. The message names the fault, for the model to mend."""


def json_objects(reply: str) -> list[dict[str, Any]]:
    """The JSON objects in a reply, last first. Drafts in a think block yield to what follows it.

    >>> json_objects('<think>maybe {"score": 1}</think>{"score": 5}')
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
            if reply[position:].strip():
                yield "end of thinking", None
        else:
            # Only a reply's opening tag starts thinking; prose may well mention one.
            thinking = thinking or not reply[: landmark.start()].strip()
    if thinking:
        raise InvalidAnswerError("the <think> block never closes.")


def _read_object(reply: str, start: int) -> tuple[Any, int]:
    """The object at `start` and its end. Syntax is mended only where the braces balance."""
    try:
        return json.JSONDecoder(strict=False).raw_decode(reply, start)
    except RecursionError:
        raise InvalidAnswerError("the JSON is nested too deeply.") from None
    except ValueError:
        depth = 0
        for token in _STRING_OR_BRACE.finditer(reply, start):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                return json_repair.loads(reply[start : token.end()]), token.end()
        return None, start + 1
