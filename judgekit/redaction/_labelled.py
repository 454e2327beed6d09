"""Values that a name gives away in text: `password=…`, a header, "my password is …"."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from judgekit.redaction._names import NAME_MARKS, credential_kind, secret_part


class Span(NamedTuple):
    start: int
    end: int
    kind: str


_LINK = (
    r"""(?:\\{0,7}["']\]?|\*\*|`)?(?:"""
    r"(?:(?: (?:for|of) [\w.@-]{1,40}| \([^()\n]{1,40}\)| provided)(?=:))?"
    r"[ \t]{0,20}(?P<sign>=>|:=|=(?!=)|:(?!:)|：)(?:\*\*(?= ))?[ \t]{0,20}"
    r"|(?P<verb>(?: (?:for|of|on) [\w.@ -]{1,40}?)? (?:is|was|to)(?: now| still)?:? +"
    r"| ?(?:是|为|[改设置][为成]|设置为)[:：]? ?)"
    r"|(?P<tag>>)|(?P<gap> +|(?<=[码令钥牌])))"
)
_CREDENTIAL_LABEL = re.compile(rf"(?P<name>(?:{'|'.join(NAME_MARKS)})(?a:\w{{0,20}}+)){_LINK}")
_NAME_START = re.compile(r"(?:(?i:api|access|secret|private|page|unexpected) )?[\w.-]*\Z", re.A)
_QUOTED = re.compile(
    r"""(?:SecretStr\(|[bru])?(?:"((?:[^"\\\n]|\\.)*+)|'((?:[^'\\\n]|\\.)*+)"""
    r"""|\\{1,7}["']((?:[^"'\\\n]|\\++[^"'\n])*+)|`([^`\n]*+)|[“「‘]([^”」’\n]*+))"""
)
# Up to a space, a quote, Chinese text, an escaped line break, or the next `name=`.
_BARE = re.compile(
    r"""(?:(?![&;,][\w.-]{1,40}=|\\+[nrt"']|</)[^\s"'`\u3000-\u9fff\uff00-\uffef])++"""
)
_SCHEME = re.compile(r"(?i:bearer|basic|token|apikey|bot) +")
_REST_OF_LINE = re.compile(r"""(?:(?!\\+[nr"'])[^\n\r"'])*+""")
_UP_TO_TAG = re.compile(r"[^<\n]*+(?=</)")
_CODE = re.compile(
    r"[{\[(|>]|https?://|[A-Za-z_.]+[(\[][A-Za-z_.(\[]*\Z"
    r"|(?:self|this|os|process|args|config|cfg|settings|env|request|req|user|data)\.[A-Za-z_.]+\Z"
    r"|[A-Za-z_.]+\.(?i:\w*(?:password|token|key|secret))\Z"
)
_PLAIN_WORD = re.compile(r"\**[A-Za-z]?[a-z]{0,14}(?:-[a-z]{1,14})?[*!?:]*|[A-Z]{1,5}|\d{1,2}")
_ORDINARY_WORD = re.compile(
    r".*(?:ed|ing|ly|able|ible|sensitive)|a|an|the|not|too|very|now|still|also|here|there|that|this"
    r"|it|you|me|us|them|mine|yours|what|same|weak|strong|long|short|secure|insecure|safe|unsafe"
    r"|secret|private|good|bad|fine|right|old|new|blank|lost|stolen|forgotten|sent|known|below"
    r"|above|important|necessary|mandatory|different|confidential|ready|active|proceed|continue"
    r"|login|log|sign|verify|confirm|access|use|anyone|others|someone|something|successful",
    re.I,
)
_END_OF_CLAUSE = re.compile(r"\Z| ?[\r\n\\\"'.,;)}，。；]| (?:and|but|so|please|for)\b")
_END_OF_LINE = re.compile(r"\Z| *[\r\n\\\"',}#]")


def labelled_credentials(text: str) -> Iterator[Span]:
    return _labelled(text, _CREDENTIAL_LABEL, credential_kind)


def labelled_fields(names: list[str]) -> Callable[[str], Iterator[Span]]:
    """A finder for the values that follow one of a suite's own field names."""
    any_name = "|".join(re.escape(name.lower()).replace(r"\*", r"\w{0,40}") for name in names)
    label = re.compile(rf"(?:(?<![a-z0-9_])|(?<=\\n))(?P<name>{any_name}){_LINK}")
    return lambda text: _labelled(text, label, lambda _: "field")


def _labelled(
    text: str, labels: re.Pattern[str], kind_of: Callable[[str], str | None]
) -> Iterator[Span]:
    # Much quicker than a search that ignores case. Only İ would change the text's length.
    lower, position = text.replace("İ", "I").lower(), 0
    while label := labels.search(lower, position):
        before = text[max(0, label.start() - 40) : label.start()].replace("\\n", "\n")
        lead = _NAME_START.search(before)
        name = (lead[0] if lead else "") + text[label.start() : label.end("name")]
        kind = kind_of(name)
        position = label.end("name")
        if kind and (place := _value_after(text, label, name, kind)):
            start, position = place
            if part := secret_part(text[start:position], kind):
                yield Span(start + part[0], start + part[1], kind)


def _value_after(text: str, label: re.Match[str], name: str, kind: str) -> tuple[int, int] | None:
    """Where the value is. An empty place at its end says that it was read, and is no secret."""
    start = label.end()
    is_option = name.startswith("--")
    in_passing = label["gap"] is not None and not is_option
    if label["tag"]:
        inner = _UP_TO_TAG.match(text, start)
        return inner.span() if inner else None
    if in_passing and (kind not in ("password", "key") or label.start("gap") > label.end("name")):
        return None
    if quoted := _QUOTED.match(text, start):
        # In `input("Password: ")`, the quote closes a text and opens none.
        opens = quoted[quoted.lastindex or 0][:1] not in ("", " ", ")", ",", "}", "]")
        return quoted.span(quoted.lastindex or 0) if opens else None
    if kind == "cookie" and label["sign"] and (line := _REST_OF_LINE.match(text, start)):
        return line.span() if "=" in line[0] else (line.end(), line.end())
    scheme = _SCHEME.match(text, start)
    bare = _BARE.match(text, scheme.end() if scheme else start)
    if not bare:
        return None
    value = bare[0].rstrip(".,;:)]}")
    start, end = bare.start(), bare.start() + len(value)
    if _CODE.match(value) or value.startswith("--") or value == name.rpartition(".")[2]:
        return None if len(value) < 200 else (end, end)
    if in_passing:
        is_secret = len(value) >= 6 and any(c.isdigit() for c in value) and "=" not in value[:-2]
    elif scheme or is_option or label["sign"] == "=" or not _PLAIN_WORD.fullmatch(value):
        is_secret = label["verb"] is None or kind != "authorization"
    elif label["sign"]:
        is_secret = bool(_END_OF_LINE.match(text, end)) or _is_password(value, kind, text, end)
        is_secret = is_secret or kind == "field"
    else:
        is_secret = " to " not in label["verb"] and _is_password(value, kind, text, end)
    return (start, end) if is_secret else (end, end)


def _is_password(word: str, kind: str, text: str, end: int) -> bool:
    """Tells "the password is swordfish." from "the password is too short."."""
    is_ordinary = _ORDINARY_WORD.fullmatch(word.strip("*!?:"))
    return kind == "password" and not is_ordinary and bool(_END_OF_CLAUSE.match(text, end))
