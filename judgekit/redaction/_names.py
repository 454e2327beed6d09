"""What the name of a field, a variable or a column says of its value."""

import re
from functools import lru_cache

from judgekit.redaction._values import Hint, Needs
from judgekit.schema import PLACEHOLDER

_FOREIGN = "密码 密碼 口令 パスワード 비밀번호 пароль contraseña senha kennwort wachtwoord".split()
# Every such name holds one of these in lower case. After each, what makes it another word.
_UNLESS = {
    "pass": "eng|e[ds]\\b|ing|age|ive|port",
    "secret": "ar|ion|ly",
    "token": "i[sz]",
    "key": "word|board|err",
    "auth": "or(?!i[sz]ation)|entic",
    "cred": "i",
    "pin": "(?!code|num)[a-z]",
    "code": "(?<!ion.code)(?<!ity.code)(?<!ery.code)(?<!kup.code)(?<!fa.code)(?<!ess.code)",
    "phrase": "(?<!seed.phrase)(?<!ery.phrase)",
    "answer": "(?<!ity.answer)(?<!ityanswer)",
    **dict.fromkeys("salt pw psk otp cvv cvc jwt bearer cookie sess _pat".split(), "(?!)"),
    **dict.fromkeys([*_FOREIGN, "密钥", "秘钥", "令牌", "验证码"], "(?!)"),
}
NAME_MARKS = {mark: re.compile(f"{mark}(?!{unless})") for mark, unless in _UNLESS.items()}
ANY_MARK = re.compile("|".join(mark.pattern for mark in NAME_MARKS.values()))

_SERVICE = (
    "db|database|smtp|mail|email|ftp|ssh|admin|user|root|mysql|pg|postgres|mongo|redis|proxy|auth"
    "|ldap|wifi|login|store|key|require|new|old"
)
# The first that fits counts. Words are joined by "_", and `\b` stands for a word's edge.
_SECRET_WORDS = [
    (re.compile(f"(?:{words})".replace(r"\b", "(?:(?<![a-z])|(?![a-z]))")), Hint(kind, needs))
    for kind, needs, words in [
        (
            "key",
            Needs.ANY,
            r"(?:api|app|access|secret|private|priv|signing|encryption|master|account|subscription"
            r"|auth|license|client|service|shared|openai|anthropic|stripe)_?keys?|密钥|秘钥",
        ),
        (
            "token",
            Needs.ANY,
            r"(?:access|api|auth|refresh|bearer|session|bot|secret|private|github|gitlab|slack|\bid)"
            r"_?tokens?|\bjwt\b|\bbearer\b|令牌",
        ),
        (
            "password",
            Needs.ANY,
            rf"pass_?(?:word|wort|wd|phrase|code)s?|pwd|\b(?:{_SERVICE})_?(?:pass|pw)\b"
            rf"|(?:seed|recovery)_phrase|security_answer|\bmot_de_passe|{'|'.join(_FOREIGN)}",
        ),
        ("key", Needs.ANY, r"secrets?(?!ar|ion|ly|e)|\b(?:t?otp|cv[vc]|psk)\b"),
        ("pin", Needs.ANY, r"\bpin(?:code)?\b|(?:verification|security|[2m]fa)_code|验证码"),
        ("token", Needs.UNUSUAL, r"token(?!i[sz]|s)|\b(?:j|php)?sess(?:ion)?id\b|_pat\b"),
        ("password", Needs.WORD, r"^pw\b"),
        ("password", Needs.UNUSUAL, r"\b(?:pass|pw)\b|(?:recovery|backup|access)_codes?"),
        ("key", Needs.UNUSUAL, r"credentials?|\bcreds?\b|(?<=[a-z]_)(?:key|salt)\b"),
        ("cookie", Needs.UNUSUAL, r"cookies?"),
        ("token", Needs.UNUSUAL, r"\bauth(?:ori[sz]ation)?\b"),
        ("key", Needs.STRONG, r"\b(?:keys?|salt)\b"),
        ("token", Needs.STRONG, r"\bsession\b|\btokens\b"),
    ]
]
# After the secret word, these say which secret it is.
_WHICH = re.compile(
    r"(?:_?(?:\d+|v\d|prod|production|dev|development|staging|stage|test|live|local|qa|confirm"
    r"|confirmation|again|hash|value|string|str|binary|data|new|old|plain|plaintext|text|raw|pem"
    r"|b64|base64|base|hex|code|number|header|primary|secondary|admin|root|answer))*"
)
# As a name's last word, these say that the value is about a secret, or whose it is.
_ABOUT = re.compile(
    r"(?:^|_)(?:hint|policy|rules?|requirements?|strength|length|len|size|count|limit|usage|used"
    r"|budget|cost|price|rate|score|file|filename|path|dir|url|uri|link|endpoint|host|port|domain"
    r"|region|names?|label|title|description|prompt|message|msg|error|errors|status|state|type"
    r"|kind|mode|method|format|pattern|regex|algorithm|provider|backend|scopes?|ids?|arn|ref|env"
    r"|var|version|prefix|suffix|index|field|column|required|enabled|valid|set|reset|changed|less"
    r"|updated|created|expires?|expired|expiry|expiration|ttl|timeout|age|days|seconds|date|time"
    r"|at|in|attempts|user|username|login|email|owner|symbol|address|stdin|fingerprint|question"
    r"|hashers?|validators?|class|form|view|template|button|help|manager|last4)$"
)
_SETTINGS = ("pass", "pw", "token", "salt")
_LIMIT = re.compile("_(?:min|max)_")
_ANOTHER_THING = re.compile(
    r"(?:^|_)(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|max|min"
    r"|num|total|input|output|prompt|completion|first|last|per|eos|bos|pad|unk|sep|cls|mask|stop"
    r"|start|end|special|unexpected|idempotency|cancellation|base|quote|from|to)_?tokens?$"
    r"|(?:^|_)(?:primary|foreign|sort|partition|cache|public|pub|publishable|idempotency|object|s3"
    r"|issue|project|row|range|hash|group|lookup|unique|routing|translation|dedup|host|page)_keys?$"
    r"|(?:^|_)(?:boarding|day|season|bus|rail|ski|lounge|first|second|forward|backward|to)_pass"
    r"(?![a-z])|(?:^|_)(?:prior|pre|payment|work)_auth|^oldpwd$"
    r"|^(?:is|has|use|needs?|requires?|show|forgot|num|max|min|no)_"
)
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\W_]+")
_FORM_WORDS = re.compile(
    r"_(?:on|in|of|for)_.*|(?<![a-z])(?:text_?box|field|input|box|element|required)(?![a-z])"
)


def _words(name: str) -> str:
    return _WORD_BREAK.sub("_", PLACEHOLDER.sub("x", name[-120:])).lower().strip("_")


def lowered(text: str) -> str:
    """Much quicker to search than ignoring case. Only İ would change the text's length."""
    return text.replace("İ", "I").lower()


def mark_positions(lower: str) -> list[int]:
    """Where a secret's name may be. A search for each mark is far quicker than one for all."""
    held = (pattern for mark, pattern in NAME_MARKS.items() if mark in lower)
    return sorted(match.start() for pattern in held for match in pattern.finditer(lower))


@lru_cache(maxsize=4096)
def hint_of(name: str) -> Hint | None:
    """The secret that a field of this name may hold, if any."""
    words = _words(name)
    if not ANY_MARK.search(words) or _ANOTHER_THING.search(words):
        return None
    hints = []
    for pattern, hint in _SECRET_WORDS:
        if matches := list(pattern.finditer(words)):
            before, after = words[: matches[-1].start()], words[matches[-1].end() :]
            is_constant = name.isupper()
            if _WHICH.fullmatch(after):
                # `MONGO_PASS` and `NPM_TOKEN` are settings, whatever comes first.
                is_setting = is_constant and before and matches[-1][0] in _SETTINGS
                hints.append(Hint(hint.kind) if is_setting else hint)
            elif after.startswith("_for_") or not (_ABOUT.search(after) or _LIMIT.match(after)):
                is_near = is_constant and hint.needs == Needs.ANY
                vaguer = Needs.UNUSUAL if hint.needs == Needs.ANY else Needs.STRONG
                hints.append(hint.at_least(Needs.WORD if is_near else vaguer))
    if name == "PWD":  # the shell's folder, or a password in a connection string
        return Hint("password", Needs.WORD)
    return min(hints, key=lambda hint: hint.needs, default=None)


def hint_of_label(label: str) -> Hint | None:
    """The same for a form's label or selector: "Password textbox", `input[type=password]`."""
    if len(label) > 120 or not ANY_MARK.search(label.lower()):
        return None
    words = _FORM_WORDS.sub("", _words(label))
    hint = hint_of(label) if label.isupper() else hint_of(words)
    is_topic = re.search("(?:^|_)(?:how|change|reset|search|about)_", words)
    return hint.at_least(Needs.UNUSUAL) if hint and is_topic else hint


def hint_in_secret(name: str) -> Hint:
    """For a field of a Kubernetes Secret's data, all of which is secret but whose it is."""
    own = hint_of(name) or Hint("key")
    return Hint(own.kind, Needs.UNUSUAL if describes(name) else Needs.ANY)


def describes(name: str) -> bool:
    """In `credentials: {...}`, such a field says whose they are or how they are used."""
    return bool(_ABOUT.search(_words(name)))
