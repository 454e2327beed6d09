"""Decide whether a value is a secret.

The name of a field, variable or column gives a `Hint`. `secret_in` tests the value against it.
"""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from judgekit.schema import PLACEHOLDER


class Secret(NamedTuple):
    """Where a secret is in a text."""

    start: int
    end: int
    kind: str


class Needs(IntEnum):
    """What a value must look like to count as a secret. A vaguer name needs more."""

    ANY = 0
    """Anything but a mask or a variable: under `password`."""
    WORD = 1
    """One word that describes nothing: after "the password is"."""
    UNCOMMON = 2
    """As below, or a word in lower case that is not a common one: under `token`."""
    UNUSUAL = 3
    """Not words, a date, a path or a reference number: under `credentials`."""
    STRONG = 4
    """Long and mixed: under `key`."""


class Hint(NamedTuple):
    """What a name or a position says about the value that it holds."""

    kind: str
    needs: Needs = Needs.ANY

    def at_least(self, needs: Needs) -> "Hint":
        return self if self == FIELD else Hint(self.kind, max(self.needs, needs))


FIELD = Hint("field")
"""A field that the suite lists. Whatever it holds is hidden."""
PASSWORD = Hint("password")


# What a name says about its value

_FOREIGN = "密码 密碼 口令 パスワード 비밀번호 пароль contraseña senha kennwort wachtwoord".split()
# Every secret's name holds one of these keywords. Beside each is what makes it another word.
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
NAME_KEYWORDS = {
    keyword: re.compile(f"{keyword}(?!{unless})") for keyword, unless in _UNLESS.items()
}
ANY_KEYWORD = re.compile("|".join(keyword.pattern for keyword in NAME_KEYWORDS.values()))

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
        ("token", Needs.UNCOMMON, r"^(?:x_)?token$"),
        ("password", Needs.UNCOMMON, r"^pass$"),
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


@lru_cache(maxsize=4096)
def hint_of(name: str) -> Hint | None:
    """The secret that a field of this name may hold, if any."""
    words = _words(name)
    if not ANY_KEYWORD.search(words) or _ANOTHER_THING.search(words):
        return None
    if name == "PWD":  # the shell's folder, or a password in a connection string
        return Hint("password", Needs.WORD)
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
    return min(hints, key=lambda hint: hint.needs, default=None)


def hint_of_label(label: str) -> Hint | None:
    """The same for a form's label or selector: "Password textbox", `input[type=password]`."""
    if len(label) > 120 or not ANY_KEYWORD.search(label.lower()):
        return None
    words = _FORM_WORDS.sub("", _words(label))
    hint = hint_of(label) if label.isupper() else hint_of(words)
    is_topic = re.search("(?:^|_)(?:how|change|reset|search|about)_", words)
    return hint.at_least(Needs.UNUSUAL) if hint and is_topic else hint


def hint_in_secret(name: str) -> Hint:
    """For a field of a Kubernetes Secret's data, where all is secret except the owner's name."""
    own = hint_of(name) or Hint("key")
    return Hint(own.kind, Needs.UNUSUAL if describes(name) else Needs.ANY)


def describes(name: str) -> bool:
    """In `credentials: {...}`, such a field says whose they are or how they are used."""
    return bool(_ABOUT.search(_words(name)))


def _words(name: str) -> str:
    return _WORD_BREAK.sub("_", PLACEHOLDER.sub("x", name[-120:])).lower().strip("_")


def lowered(text: str) -> str:
    """Much quicker to search than ignoring case. Only İ would change the text's length."""
    return text.replace("İ", "I").lower()


def keyword_positions(lower: str) -> list[int]:
    """Where a secret's name may be. A search for each keyword is far quicker than one for all."""
    held = (pattern for keyword, pattern in NAME_KEYWORDS.items() if keyword in lower)
    return sorted(match.start() for pattern in held for match in pattern.finditer(lower))


# Whether a value fits a hint

# Text in place of a credential: a mask, a variable, a type, or words about its state.
_NOT_A_VALUE = re.compile(
    r"[\W_]*|[\w-]{0,8}(?:[xX]{4,}|\*{3,}|•{3,})[\w-]{0,4}|xxx|XXX|0\.\d+|\$[A-Z_][A-Z_\d]*|\$\d"
    r"|\$(?i:env:\w+|[a-z_]*(?:_[a-z]+|pass(?:word|wd)?|pwd?|secret|token|key))"
    r"|\$[{(].*|\{\{.*\}\}|#?\{[\w.]+\}|<[\w '-]*>|%s|%\w+%"
    r"|%\(\w+\)s|\[[A-Za-z _]+\]|\((?:\d+ )?[a-z ]+\)"
    r"|(?i:your(?:[_ -][a-z_ -]+|password|token|apikey)|[a-z_-]+[_-]here"
    r"|(?:must|should|cannot|can't|is|was|has|does|not|no|too|this field|please|at least|enter"
    r"|invalid|incorrect|the user's|see|same as) [\w ,.'-]*?"
    r"\b(?:be|contain|include|required|valid|invalid|(?:in)?correct|blank|empty|short|long|weak|match"
    r"|set|provided|found|configured|available|expired|characters|password|key|token|above|below)"
    r"\b[\w ,.'-]*"
    r"|\W*(?:none|null|nil|undefined|true|false|yes|no|on|off|n/a|tbd|todo|str|string|secretstr"
    r"|int|integer|number|text|varchar|bytes|bool|boolean|any|optional|required|missing|empty|blank"
    r"|unset|set|unknown|hidden|masked|redacted|filtered|valid|invalid|expired|incorrect|correct"
    r"|wrong|ok|denied|granted|approved|pending|failed|changed|unchanged|updated|reset|include"
    r"|enabled|disabled|active|inactive|revoked|verified|accepted|rejected|provided|configured"
    r"|encrypted|hashed|present|absent|weak|strong|bearer|basic)\W*)"
)
_ORDINARY_ENDING = re.compile(
    r"[a-z-]{2,}(?:ed|ing|ly|able|ible|ive|ous|ary|ory|ful|less|tion|sion|ment|ness|ical|ial|ual)",
    re.I,
)
_ORDINARY_WORD = re.compile(
    r"[a-z]{1,2}|[a-z]+'[a-z]{1,2}|the|not|too|very|now|still|also|here|there|that|this|you|your"
    r"|them|mine|yours|what|why|how|which|same|long|short|secure|insecure|safe|unsafe|secret"
    r"|private|public|good|bad|fine|right|old|new|lost|stolen|forgot|forgotten|sent|known|shown"
    r"|below|above|important|different|ready|proceed|continue|login|log|sign|verify|confirm|access"
    r"|use|anyone|others|someone|simple|complex|easy|hard|unique|random|common|personal|numeric"
    r"|alphanumeric|lowercase|uppercase|current|permanent|sufficient|insufficient|enough|okay|gone"
    r"|done|due|stale|broken|better|stronger|longer|shorter|weaker|great|solid|medium|similar|out"
    r"|case-\w+|one-time|single-use|read-only|up-to-date|sure|thanks|sorry|nope|never|later|wait"
    r"|change|edit|show|hide|default|overdue|obsolete|unsure|cancel|skip|stop|help|hello|yeah|yep|nah|dunno|maybe|please|again|bye|hmm+|quit|exit",
    re.I,
)
# Values that are no words, and no secrets either.
_OTHER_DATA = re.compile(
    r"[a-z]+://.*|(?:~|\.{0,2})(?:/[a-z_.][\w.-]*)+/?|[A-Z]:\\.*|arn:.*|0x[\da-fA-F]{40}"
    r"|[\w.+-]+@[\w-]+(?:\.[a-z]{2,})+|[\w/.-]+\.(?:txt|jsonl?|ya?ml|toml|xml|csv|pdf|docx?|xlsx?"
    r"|png|jpe?g|gif|mp[34]|zip|gz|pem|key|crt|p12|pub|env|py|js|html|md|log|parquet|com|org|net|io)"
    r"|\d{4}-\d\d-\d\d[\dT:.+Z-]*|[$€£v]?\d+(?:[.,:/-]\d+)+%?"
    r"|\d+(?:(?:-[a-z]+)+|(?:min|minute|hour|day|week|month|year|char|digit|bit)s?)"
    r"|[a-z]+(?:_(?:[a-z]+|v?\d{1,2})){2,}|.*%s.*|<\w+>.*"
    r"|#?(?:(?:[A-Z]{1,8}[_#-]){1,3}[A-Z]{0,3}\d|[A-Z]{0,8}\d{5}(?<!^\d{5}))[\d-]*[A-Z]?"
    r"|(?i:o?auth|sha|md|aes|rsa|hs|rs|utf|ed)-?[\d.]+"
)
_WORDS = re.compile(
    r"(?:\b[A-Z][A-Za-z]{1,5}\b"  # also a title, such as PharmD
    r"|[A-Z]?[a-z]{2,16}+|[A-Z]{2,12}(?![a-z])|\b[A-Za-z]\b|[\W_])*+"
)
_SYMBOL_IN_WORD = re.compile(r"\w[!@#$%^*]+\w")
_RANDOM_RUN = re.compile(r"[A-Za-z\d]{12,}")
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", re.I)
_SCHEME = re.compile(r"\s*(?:(?i:(bearer)|basic|token|apikey|bot) +(?=\S+\s*\Z))?")
_COOKIE = re.compile(r"(?:^|; ?)([\w.-]++)=([^\s;]++)")
# The values of test and default accounts, which are also the words of an agent's work.
_COMMON_VALUE = re.compile(
    r"(?:19|20)\d\d|\d{1,3}0{2,3}|(\d)\1{1,4}|0?12345?|8080|5432|3306"
    r"|(?:[a-z]{1,4}|[a-z]{3,}(?:ed|tion|ment)|admin|administrator|superuser|guest|anonymous|manager"
    r"|owner|operator|developer|tester|testing|staging|local|localhost|sandbox|debug|example|sample"
    r"|dummy|placeholder|fixture|something|nothing|password|passwd|passphrase|secret|token|email"
    r"|username|account|customer|client|server|service|system|master|database|backup|build|deploy"
    r"|release|update|delete|create|install|setup|start|check|error|value|input|output|config"
    r"|project|report|order|payment|refund|invoice|ticket|support|internal|agent|worker|cache|queue"
    r"|table|query|index|search|image|branch|commit|script|shell|container|cluster|network|storage"
    r"|dashboard|postgres|postgresql|mysql|mariadb|sqlite|oracle|redis|mongo|mongodb|elastic"
    r"|elasticsearch|rabbitmq|kafka|minio|docker|ubuntu|linux|vagrant|nginx|tomcat|jenkins|github"
    r"|gitlab|grafana|airflow|keycloak|wordpress|django|flask|rails|python|pytest|openai|ollama)s?",
    re.I,
)


def secret_in(value: str, hint: Hint | None, offset: int = 0) -> list[Secret]:
    """The secret, if any, in a value that starts at `offset`. `Bearer` is not a part of it."""
    if hint is None:
        return []
    scheme = None if hint == FIELD else _SCHEME.match(value)
    start, end = scheme.end() if scheme else 0, len(value.rstrip())
    secret = value[start:end]
    if not secret or (hint != FIELD and len(secret) < 100 and _NOT_A_VALUE.fullmatch(secret)):
        return []
    if scheme and scheme[1]:
        found = not is_ordinary(secret) and secret.lower() not in ("token", "tokens", "auth")
    elif hint.kind == "pin":  # not that of a chip or a map
        found = bool(re.fullmatch(r"\d{4,8}|\d{3}[ -]\d{3}", secret)) or _is_strong(secret)
        found = found and (hint.needs < Needs.STRONG or not secret.isdigit())
    elif hint.needs == Needs.ANY:
        found = True
    elif hint.kind == "cookie" and (cookies := _COOKIE.findall(secret)):
        found = any(re.search("(?i)sid|sess|token|auth", n) or _is_unusual(v) for n, v in cookies)
    elif len(words := list(re.finditer(r"\S+", secret))) == 1:
        found = _fits(secret, hint)
    else:
        # As after a scheme that is not known here. Longer text is prose, or a nested format.
        strong = [w for w in words if _is_strong(w[0])] if len(words) <= 6 else []
        if found := bool(strong) and hint.needs < Needs.STRONG:
            start, end = start + strong[0].start(), start + strong[-1].end()
    return [Secret(offset + start, offset + end, hint.kind)] if found else []


def _fits(word: str, hint: Hint) -> bool:
    if hint.needs == Needs.STRONG:
        return _is_strong(word)
    if word.isdigit():
        return len(word) >= (4 if hint.needs == Needs.WORD else 6 if hint.kind != "key" else 12)
    if hint.needs == Needs.WORD and re.fullmatch(r"[A-Za-z$@][\w.!-]{2,}", word):
        return not is_ordinary(word)
    if hint.needs == Needs.UNCOMMON and re.fullmatch(r"[a-z]{6,}", word):
        return not (is_ordinary(word) or is_common(word))
    return _is_unusual(word)


def _is_strong(word: str) -> bool:
    if len(word) < 12 or not _is_unusual(word) or _UUID.fullmatch(word):
        return False
    is_mixed = all(re.search(chars, word) for chars in ("[a-z]", "[A-Z]", r"\d"))
    runs = (run for run in _RANDOM_RUN.findall(word) if not run.isdigit())
    return (is_mixed and not re.search(r"[/:(\[]", word)) or any(
        len(re.findall(r"\d+", run)) > 1 or len(re.findall("[a-z][A-Z]", run)) > 4 for run in runs
    )


def _is_unusual(word: str) -> bool:
    if len(word) < 6 or not word.isascii() or (len(word) < 200 and _OTHER_DATA.fullmatch(word)):
        return False
    is_long_run = word.isalpha() and len(word) >= 12 and re.search("[b-df-hj-np-tv-xz]{5}", word)
    return bool(is_long_run or _SYMBOL_IN_WORD.search(word) or not _WORDS.fullmatch(word))


def is_ordinary(word: str) -> bool:
    """Tells "the password is too short." from "the password is swordfish."."""
    word = word.strip("*!?:")
    return len(word) < 30 and any(p.fullmatch(word) for p in (_ORDINARY_WORD, _ORDINARY_ENDING))


def is_common(value: str) -> bool:
    """Whether the same text elsewhere in a trace is likely to be another thing, as `test` is."""
    return len(value) < 30 and any(p.fullmatch(value) for p in (_COMMON_VALUE, _ORDINARY_WORD))
