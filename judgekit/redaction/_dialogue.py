"""Find secrets that only an earlier step reveals, such as the answer to "Your password?"."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel

from judgekit.redaction._hints import (
    PASSWORD,
    Hint,
    Needs,
    Secret,
    hint_of,
    hint_of_label,
    keyword_positions,
    secret_in,
)
from judgekit.redaction._traversal import all_text
from judgekit.schema import Trace

_SECRET = (
    r"(?P<name>pass(?:word|phrase|code)|\b(?:pin|otp|cv[vc]|secret|credentials)\b"
    r"|(?:\w{1,12} )?(?:key|token)\b|(?:verification|security|[2m]fa|recovery|backup|access) code"
    r"|密码|口令|密钥|令牌|验证码)"
    r"(?! (?:reset|policy|hint|manager|requirement|rule|change|length|field))"
)
_REQUEST = re.compile(
    r"(?:\b(?:what|which|enter|provide|give|send|share|tell|type|paste|confirm|supply|choose|need"
    r"|(?:may|can|could) i (?:have|get|ask)|do you have)\b|请|麻烦|提供|输入)"
    rf"(?:(?!reset|chang|forg[eo]t|help)[^.?!\n。]){{0,80}}?{_SECRET}"
)
_PROMPT = re.compile(
    rf"{_SECRET}(?: for [^\n:]{{1,60}}|,? please|是什么|是多少)?[*\s]{{0,9}}[:?：？][*\s]{{0,9}}\Z"
)
_WARNING = re.compile(r"(?:never|n't|not|不要|请勿)[^.?!,\n]{0,20}\Z")
_WORD = re.compile(r"[!-~]+")
_ONLY_THE_VALUE = re.compile(
    r"(?:(?:sure|ok|okay|yes|fine)[,.!]? )?(?:(?:it is|it's|it’s|use|try|here it is):? )?"
    r"""[`"']?(\S+?)[`"']?\.?""",
    re.I,
)
_SOMETHING_ELSE = re.compile(
    r"(?i)\b(?:id|user|username|name|login|account|order|number|ticket|reference|i am|i'm)"
    r"(?: is|:)? \Z"
)
# In a page's snapshot: `textbox "Password" [ref=e5]`, `[5] textbox 'Password'`, `[5]<input …>`.
_PASSWORD_FIELD = re.compile(
    r"""textbox \\?"[^"\n]{0,30}password[^\n]{0,40}?\[ref=(\w+)"""
    r"|(?:\[|uid=)(\w{1,9})\]? ?(?:textbox|<input)[^\n\[]{0,120}?password"
)
_TYPING = re.compile(r"""\b(?:fill|type) ?[(\[]["']?(\w{1,9})["'\]]{0,2},? ?["'\[]([^"'\]\n]+)""")
_ASKS = re.compile("(?i)ask|input|prompt|human|user|question")
_REFERENCES = ("ref", "uid", "index", "bid", "id", "element_id")
_TYPED = ("text", "value", "input", "keys", "keystrokes", "chars")


class DialogueTracker:
    """Follows the steps of one trace, given whole or, by the recorder, one at a time."""

    def __init__(self) -> None:
        self.secrets: dict[str, list[Secret]] = {}
        """The secrets found, by the text that holds them."""
        self._seen: dict[int, BaseModel] = {}
        self._asked: Hint | None = None  # the secret that the last message asked for
        self._prompted: Hint | None = None  # the one that the last result asks the next call for
        self._awaited: Hint | None = None  # the one that the last call's result may be
        self._password_fields: set[str] = set()

    def follow(self, items: Iterable[Any]) -> None:
        for item in items:
            for step in item.steps if isinstance(item, Trace) else [item]:
                # The recorder passes a step again when it has learnt of a new secret.
                is_step = isinstance(step, BaseModel) and "result" in type(step).model_fields
                if is_step and id(step) not in self._seen:
                    self._seen[id(step)] = step
                    self._read_step(vars(step))

    def secrets_in(self, text: str) -> Iterator[Secret]:
        """Also where a message is quoted as the last paragraph, as an unclear answer's is."""
        for said in (text, text.rpartition("\n\n")[2]):
            shift = len(text) - len(said)
            for start, end, kind in self.secrets.get(said, ()):
                yield Secret(start + shift, end + shift, kind)

    def _read_step(self, step: dict[str, Any]) -> None:
        kind, text = step.get("kind"), step.get("text")
        if text and (kind in (None, "user", "reply") or step.get("visible")):
            if self._asked:
                # An agent that is asked for a password mostly talks about it.
                needs = Needs.ANY if kind in (None, "user") else Needs.STRONG
                self._note(text, _in_answer(text, self._asked.at_least(needs)))
            self._asked = _asked_for(text)
        if step.get("arguments") or step.get("tool"):
            self._call(step.get("tool") or "", step.get("arguments") or {})
        if step["result"] is not None:
            self._result(step["result"])

    def _call(self, tool: str, arguments: Any) -> None:
        named = arguments if isinstance(arguments, dict) else {"text": arguments}
        texts = [value for value in named.values() if isinstance(value, str)]
        is_field = any(str(named.get(key)) in self._password_fields for key in _REFERENCES)
        # A reference may stand for another field on the next page, so the value must show it too.
        hint = PASSWORD.at_least(Needs.UNUSUAL)
        for key, value in named.items():
            is_typed = key in _TYPED or (self._prompted and key == "command")
            if is_typed and isinstance(value, str) and (is_field or self._prompted):
                self._note(value, secret_in(value, hint))
        for text in texts if self._password_fields else ():
            typed = (m for m in _TYPING.finditer(text) if m[1] in self._password_fields)
            self._note(text, (span for m in typed for span in secret_in(m[2], hint, m.start(2))))
        short = [text for text in texts if len(text) < 300 and keyword_positions(text.lower())]
        # As in `get_secret()`, `echo $API_KEY` and `cat /run/secrets/db`.
        names = [tool, *(word for text in short for word in text.split())]
        read = (hint for hint in map(hint_of, names) if hint and hint.needs < Needs.STRONG)
        questions = short if not tool or _ASKS.search(tool) else []
        self._awaited = next(filter(None, map(_asked_for, questions)), None) or next(
            (hint.at_least(Needs.STRONG) for hint in read), None
        )

    def _result(self, result: Any) -> None:
        text = result if isinstance(result, str) else all_text(result)
        if self._awaited and isinstance(result, str):
            if self._awaited.needs < Needs.STRONG:
                self._note(text, _in_answer(text, self._awaited.at_least(Needs.UNUSUAL)))
            else:
                self._note(text, secret_in(text, self._awaited))
        prompt = _PROMPT.search(text[-100:].lower())
        self._awaited, self._prompted = None, prompt and hint_of(prompt["name"])
        if "assword" in text:
            fields = _PASSWORD_FIELD.findall(text.lower())
            self._password_fields.update(first or second for first, second in fields)

    def _note(self, text: str, spans: Iterable[Secret]) -> None:
        if found := list(spans):
            self.secrets[text] = found


def _asked_for(text: str) -> Hint | None:
    lower = text[-1000:].lower()
    if not keyword_positions(lower):
        return None
    requests = (
        m for m in _REQUEST.finditer(lower) if not _WARNING.search(lower[: m.start()][-30:])
    )
    prompt = _PROMPT.search(lower) if len(lower.rsplit(".")[-1].split()) <= 5 else None
    hints = (hint_of_label(m["name"]) for m in (*requests, prompt) if m)
    return min(filter(None, hints), key=lambda hint: hint.needs, default=None)


def _in_answer(text: str, hint: Hint) -> Iterator[Secret]:
    if len(text) < 500 and (only := _ONLY_THE_VALUE.fullmatch(text.strip())) and only[1].isascii():
        start = len(text) - len(text.lstrip()) + only.start(1)
        yield from secret_in(only[1], hint.at_least(Needs.WORD), start)
        return
    hint = hint.at_least(Needs.UNUSUAL if len(text) < 200 else Needs.STRONG)
    for word in _WORD.finditer(text[:1000]):
        value = word[0].rstrip(".,;:?)\"'`").lstrip("(\"'`")
        start = word.start() + word[0].find(value)
        if not _SOMETHING_ELSE.search(text[max(0, start - 20) : word.start()]):
            yield from secret_in(value, hint, start)
