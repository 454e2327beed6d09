"""Which field names hold a credential, and which values under such a name are none."""

import re
from functools import lru_cache

from judgekit.schema import PLACEHOLDER

NAME_MARKS = (
    *("pass", "pwd", "secret", "token", "key", "auth", "cookie", "credential", "otp", "cvv", "cvc"),
    *("pin", "jwt", "bearer", "密码", "口令", "密钥", "秘钥", "令牌"),
)
_KINDS = {
    "password": r"pass_?(word|wd|phrase|code)s?|pwd|密码|口令"
    r"|(db|smtp|mail|ftp|ssh|admin|user|root|mysql|pg|redis|proxy|auth)_?pass",
    "key": r"secrets?|credentials?|(^|_)(t?otp|cv[vc])(_code)?|密钥|秘钥"
    r"|(api|app|access|secret|private|signing|encryption|master|account|subscription|auth|license"
    r"|client|service|session|openai|anthropic|stripe)_?keys?",
    "pin": r"(^|_)pin",
    "token": r"token|(access|api|auth|refresh)_tokens|(^|_)(jwt|bearer)|令牌",
    "authorization": r"^((x|http|proxy|basic|headers?)_)*auth(orization)?(_header)?"
    r"|headers?_authorization",
    "cookie": r"^cookies?|(set|http|session|auth|headers?)_cookies?",
}
_ENDING = (
    r"(_(confirm|confirmation|again|hash|value|new|old|plain|plaintext|raw|pem|b64|base64))?_?\d?$"
)
# What may follow a mark within a name, in lower case: "passenger" and "author" name nothing.
_AFTER_MARK = (
    "w|phrase|code|s|orization|header|confirm|again|hash|value|new|old|plain|raw|pem|b64|base64"
    "|(?![a-z])"
)
IN_A_NAME = {mark: re.compile(f"{mark}(?:{_AFTER_MARK})") for mark in NAME_MARKS}
_NAMES = {kind: re.compile(f"(?:{names}){_ENDING}") for kind, names in _KINDS.items()}
_HARMLESS = re.compile(
    r"(^|_)(page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|max|min|num"
    r"|total|input|output|prompt|completion|first|last|per|eos|bos|pad|unk|sep|cls|mask|stop|start"
    r"|end|special|unexpected|idempotency|cancellation|base|quote|from|to)_?token$"
    r"|^(is|has|use|needs?|requires?|show|forgot)_|^oldpwd$"
)
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+")

# What stands where a credential could: a mask, a variable, a type, or a word on its state.
_STAND_IN = re.compile(
    r"[\W_]*|[xX]{3,}|0\.\d+|\$[A-Z_]+|\$[{(].*|\{\{.*\}\}|\{[a-zA-Z_.]+\}|<[\w -]*>|%s"
    r"|(?i:your[_ -][a-z_ -]+)"
    r"|(?i:\W*(none|null|nil|undefined|true|false|yes|no|n/a|str|string|int|bytes|bool|any|optional"
    r"|required|missing|empty|unset|set|unknown|hidden|redacted|valid|invalid|expired|incorrect"
    r"|correct|wrong|ok|denied|granted|approved|pending|failed|changed|updated|reset|include"
    r"|bearer|basic)\W*)"
)
_SCHEME = re.compile(r"\s*(?:(?i:bearer|basic|token|digest|apikey|bot) +)?")


@lru_cache(maxsize=4096)
def credential_kind(name: str) -> str | None:
    """The kind of credential that a field of this name holds, if any."""
    words = _WORD_BREAK.sub("_", PLACEHOLDER.sub("x", name[-80:])).lower().strip("_")
    if _HARMLESS.search(words):
        return None
    kind = next((kind for kind, names in _NAMES.items() if names.search(words)), None)
    if kind == "password" and words == "pwd":
        return "pwd"
    return "word" if words in ("token", "auth") else kind


def secret_part(value: str, kind: str) -> tuple[int, int] | None:
    """Where the secret is in a value under a name of this kind: `Bearer` is no part of it."""
    scheme = None if kind == "field" else _SCHEME.match(value)
    start, end = scheme.end() if scheme else 0, len(value.rstrip())
    secret = value[start:end]
    harmless = (
        not secret
        or (kind != "field" and len(secret) < 100 and _STAND_IN.fullmatch(secret))
        # The shell's folder; a chip's pin; a tokenizer's or a currency's token; a way to log in.
        or (kind == "pwd" and re.match(r"[/~]|[A-Z]:\\", secret))
        or (kind == "pin" and not re.fullmatch(r"\d{4,8}", secret))
        or (kind == "word" and (len(secret) < 6 or (len(secret) < 10 and secret.isalpha())))
    )
    return None if harmless else (start, end)


def shown_kind(kind: str) -> str:
    """The word for a kind in its placeholder."""
    return {"pwd": "password", "word": "token", "authorization": "token"}.get(kind, kind)
