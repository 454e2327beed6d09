"""Whether a value is a secret, given how much its name or its place says."""

import re
from enum import IntEnum
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    end: int
    kind: str


class Needs(IntEnum):
    """What a value must be like to count as a secret. The vaguer its name, the more."""

    ANY = 0
    """Anything but a stand-in: under `password`."""
    WORD = 1
    """One word that describes nothing: after "the password is"."""
    UNUSUAL = 2
    """Not words, a date, a path or a reference number: under `token`."""
    STRONG = 3
    """Long and mixed: under `key`."""


class Hint(NamedTuple):
    """What a name or a place says of the value that it holds."""

    kind: str
    needs: Needs = Needs.ANY

    def at_least(self, needs: Needs) -> "Hint":
        return self if self == FIELD else Hint(self.kind, max(self.needs, needs))


FIELD = Hint("field")
"""A field that the suite lists. Whatever it holds is hidden."""
PASSWORD = Hint("password")

# What stands where a credential could: a mask, a variable, a type, or words on its state.
_STAND_IN = re.compile(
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


def is_ordinary(word: str) -> bool:
    """Tells "the password is too short." from "the password is swordfish."."""
    word = word.strip("*!?:")
    return len(word) < 30 and any(p.fullmatch(word) for p in (_ORDINARY_WORD, _ORDINARY_ENDING))


def is_common(value: str) -> bool:
    """Whether the same text elsewhere in a trace is likely to be another thing, as `test` is."""
    return len(value) < 30 and any(p.fullmatch(value) for p in (_COMMON_VALUE, _ORDINARY_WORD))


def _is_unusual(word: str) -> bool:
    if len(word) < 6 or not word.isascii() or (len(word) < 200 and _OTHER_DATA.fullmatch(word)):
        return False
    is_long_run = word.isalpha() and len(word) >= 12 and re.search("[b-df-hj-np-tv-xz]{5}", word)
    return bool(is_long_run or _SYMBOL_IN_WORD.search(word) or not _WORDS.fullmatch(word))


def _is_strong(word: str) -> bool:
    if len(word) < 12 or not _is_unusual(word) or _UUID.fullmatch(word):
        return False
    is_mixed = all(re.search(chars, word) for chars in ("[a-z]", "[A-Z]", r"\d"))
    runs = (run for run in _RANDOM_RUN.findall(word) if not run.isdigit())
    return (is_mixed and not re.search(r"[/:(\[]", word)) or any(
        len(re.findall(r"\d+", run)) > 1 or len(re.findall("[a-z][A-Z]", run)) > 4 for run in runs
    )


def _fits(word: str, hint: Hint) -> bool:
    if hint.needs == Needs.STRONG:
        return _is_strong(word)
    if word.isdigit():
        return len(word) >= (4 if hint.needs == Needs.WORD else 6 if hint.kind != "key" else 12)
    if hint.needs == Needs.WORD and re.fullmatch(r"[A-Za-z$@][\w.!-]{2,}", word):
        return not is_ordinary(word)
    return _is_unusual(word)


def secret_in(value: str, hint: Hint, offset: int = 0) -> Span | None:
    """Where the secret is in a value that starts at `offset`: `Bearer` is no part of it."""
    scheme = None if hint == FIELD else _SCHEME.match(value)
    start, end = scheme.end() if scheme else 0, len(value.rstrip())
    secret = value[start:end]
    if not secret or (hint != FIELD and len(secret) < 100 and _STAND_IN.fullmatch(secret)):
        return None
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
    return Span(offset + start, offset + end, hint.kind) if found else None
