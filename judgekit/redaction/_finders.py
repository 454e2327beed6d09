"""The list of all finders, and those that know a secret by its position or its format.

A finder takes a text and gives the spans of the secrets in it.
"""

import html
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

from judgekit.redaction._hints import (
    ANY_KEYWORD,
    NAME_KEYWORDS,
    PASSWORD,
    Needs,
    Secret,
    describes,
    hint_of,
    hint_of_label,
    is_ordinary,
    keyword_positions,
    lowered,
    secret_in,
)
from judgekit.redaction._labels import in_kubernetes_secrets, labelled_credentials, labelled_fields
from judgekit.redaction._tables import in_inserts, in_tables
from judgekit.schema import CREDENTIAL, CREDENTIAL_MARKS, Redaction

Find = Callable[[str], Iterable[Secret]]


class Finder(NamedTuple):
    keywords: tuple[str, ...]
    """In lower case. `find` runs only on a text that holds one. An empty one is in every text."""
    find: Find


def finders_for(settings: Redaction, secrets: Iterable[str]) -> list[Finder]:
    names = [name for name in settings.fields if re.fullmatch(r"[\w *-]*\w[\w *-]*", name)]
    anywhere = [
        *(_matches(pattern, "secret") for pattern in secrets),
        *(_matches(pattern, "pattern") for pattern in settings.patterns),
        *([_cards] if settings.cards else []),
        *([_matches(_PHONE, "phone")] if settings.phones else []),
        *([labelled_fields(names)] if names else []),
    ]
    by_name = labelled_credentials, _in_pairs, in_tables
    emails = [Finder(("@", "%40"), _matches(_EMAIL, "email"))] if settings.emails else []
    return [
        Finder(tuple(map(str.lower, CREDENTIAL_MARKS)), _matches(CREDENTIAL, "credential")),
        *(Finder(tuple(NAME_KEYWORDS), find) for find in by_name),
        Finder(_MARKUP_KEYWORDS, _behind_markup),
        Finder(("kind: ", "secret"), in_kubernetes_secrets),
        Finder(("cred", "login", "log in", "sign in", "basic auth", "pass"), _in_logins),
        Finder(("value:", "value="), _named_after),
        Finder(("password", "passcode", "api key"), _typed_into),
        Finder(("-",), in_commands),
        Finder(("insert ",), in_inserts),
        *(Finder(words, partial(_passwords_at, at)) for words, at in _PASSWORD_POSITIONS.items()),
        Finder(("://",), _matches(_AS_USER, "token")),
        Finder(("://",), _matches(_IN_QUERY, "key")),
        Finder(("bearer ",), _matches(_BEARER, "token")),
        *emails,
        *(Finder(("",), find) for find in anywhere),
    ]


# These keywords are common, and count only in a name or at the start of an option.
_KEYWORD_PATTERNS = {
    **NAME_KEYWORDS,
    "-": re.compile(r"-(?<!\w-)[a-z]"),
    ":": re.compile(r":(?:\d{4,5}|\*):"),
}


def applicable(finders: list[Finder], text: str) -> list[Finder]:
    """The finders that may find something in `text`, with only the keywords that it holds."""
    lower = text.lower()
    held: dict[str, bool] = {}
    kept = []
    for keywords, find in finders:
        for keyword in keywords:
            if keyword not in held:
                pattern = _KEYWORD_PATTERNS.get(keyword)
                held[keyword] = keyword in lower and (not pattern or bool(pattern.search(lower)))
        if own := tuple(keyword for keyword in keywords if held[keyword]):
            kept.append(Finder(own, find))
    return kept


def _matches(pattern: str | re.Pattern[str], kind: str) -> Find:
    compiled = re.compile(pattern)
    group = "value" if "value" in compiled.groupindex else 0
    return lambda text: (Secret(*m.span(group), kind) for m in compiled.finditer(text) if m[group])


# Known formats: tokens in URLs, email addresses, phone and card numbers

_AS_USER = r"https?://(?P<value>[0-9A-Za-z_-]{20,200})@"
_IN_QUERY = r"[?&](?i:key|sig|(?:x-amz-|x-goog-)?signature)=(?P<value>[\w%+/=.-]{16,})"
_BEARER = r"(?a)[Bb]earer +(?P<value>(?=[\w.~+/-]{0,64}\d)[\w.~+/-]{8,}=*(?<!\.))"

# Boundaries are those of ASCII, since Chinese text has no spaces around an address or a number.
_EMAIL = (
    r"(?a)(?:(?<![\w.%+\\-])|(?<=\\[nt]))[\w.%+-]{1,64}(?:@|%40)"
    r"(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}"
)
_START = r"(?a)(?:(?<![\w+])(?<!\d[.-])(?<![A-Za-z]-)|(?<=\\[nt]))"
_END = r"(?!\w|[.-]\d)"
_PHONE = (
    rf"{_START}(?:\+[1-9](?:[ .-]?\(?\d\)?){{6,13}}[ .-]?\d"  # international
    r"|(?:86[ -]?)?1[3-9]\d[ -]?\d{4}[ -]?\d{4}"  # Chinese mobile
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"  # North American
    rf"|(?:\(0\d{{1,4}}\) ?|0\d{{1,4}}[ -])\d{{3,4}}[ -]?\d{{3,4}}){_END}"  # with an area code
)
_CARD = re.compile(
    rf"{_START}(?=([2-6]\d{{12,18}}"
    r"|[2-6]\d{3}([ -])(?:\d{6}\2\d{4,5}|\d{4}\2\d{4}\2\d{4}))"
    r"(\2\d{3}(?!\d))?(?!\w))"
)


def _cards(text: str) -> Iterator[Secret]:
    for match in _CARD.finditer(text):
        # Three more digits may end a long number, or be a security code after a usual one.
        for end in (match.end(1), match.end(3)):
            if end > 0 and _passes_luhn(text[match.start() : end]):
                yield Secret(match.start(), end, "card")
                break


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0


# Known positions: in a command, a call, or a pair of name and value

# One of these groups holds the value.
_QUOTED = r"""(?:\\?"(?P<a>[^"\n]{1,500}?)\\?"|\\?'(?P<b>[^'\n]{1,500}?)\\?')"""
_VALUE = rf"""(?:{_QUOTED}|(?P<c>(?!-)(?:(?!\\[n"'])[^\s"'`;|<>]){{1,500}}+))"""
# The other arguments of the same command, also over continued lines.
_ARGUMENTS = r"(?:(?!&&|\\n)[^\n;|]|(?<=\\)\n){0,300}?(?<=\s)"
_USER = r"""["']?[^\s:%"']{1,100}+"""
# Programs, and what comes right before the password among their arguments.
_FLAGS = {
    "docker login,podman login,buildah login,skopeo login,nerdctl login,registry login,oras login"
    ",oc login,az login,acr login,cf login,mongo,mongosh,mongodump,mongorestore,mongoexport"
    ",mongoimport,cqlsh,cypher-shell,twine upload,useradd,usermod": "-p[ =]?+",
    "mysql,mysqldump,mysqladmin,mysqlimport,mariadb,mariadb-dump,7z,7za,rar,unrar": "-p",
    "redis-cli,valkey-cli": "-a ++",
    "sqlcmd,bcp,isql,zip,unzip,mosquitto_pub,mosquitto_sub,ipmitool": "-P ?+",
    "ldapsearch,ldapadd,ldapmodify,ldapdelete,ldapwhoami": "-w ++",
    "curl": f"(?:-[a-zA-Z]{{0,4}}[uU] *+|--(?:proxy-)?user[ =]){_USER}:",
    "http,https": f"(?:-a|--auth) {_USER}:",
    "smbclient,rpcclient": f"-U ?{_USER}%",
    "lftp": r"-u [^\s,]{1,100}+,",
    "openssl": "(?:-k |pass:)",
    "ssh-keygen": "-[NP] ",
    "plink,pscp": "-pw ",
    "htpasswd": r"-[a-zA-Z]{0,3}b[a-zA-Z]{0,3} (?:\S{1,200}+ ){2}",
}
_COMMANDS = [
    (
        [program.split()[-1] for program in programs.split(",")],
        rf"(?:(?<![\w.-])|(?<=\\n))(?<!lib/)(?<!log/)(?:{programs.replace(',', '|')})(?:\.exe)?"
        rf"(?= ){_ARGUMENTS}{flag}{_VALUE}",
    )
    for programs, flag in _FLAGS.items()
]
# Each pattern is tried only on a text that holds one of its keywords.
_PASSWORD_POSITIONS = {
    ("vault login",): rf"vault login {_VALUE}",
    ("securestring",): rf"(?i:ConvertTo-SecureString (?:-String )?){_VALUE}",
    ("rabbitmqctl",): rf"rabbitmqctl (?:add_user|change_password) \S{{1,100}}+ {_VALUE}",
    ("redis-cli",): rf"redis-cli{_ARGUMENTS}(?:AUTH|auth) {_VALUE}",
    ("sudo -s", "-stdin", "--with-token"): (
        rf"(?:echo|printf) (?:-n |'%s' )?{_VALUE} ?\| ?"
        r"(?:sudo -S|[^\n|]{0,200}?--(?:password-stdin|with-token)|passwd --stdin)"
    ),
    ("sqlplus ",): r"sqlplus (?:-\w )?\w{1,40}/(?P<c>[^\s@]{1,100}+)",
    ("gh secret ",): rf"gh secret set {_ARGUMENTS}(?:-b|--body)[ =]{_VALUE}",
    ("net user",): rf"(?i:\bnet user) \S{{1,40}}+ (?!/){_VALUE}(?= /|\s*+\Z|\r?\n|[\"'`])",
    ("net use ",): (
        r"""(?i:\bnet use) (?:\S{1,5} )?(?:"\\[^"\n]{1,200}+"|\\\S{1,200}+)"""
        r"(?: /\S{1,100}+){0,4}+ "
        rf"(?!/)(?:(?=[^\n]{{0,200}} /[uU])|(?=\S{{1,200}}+(?: /|\s*+\Z|\r?\n))){_VALUE}"
    ),
    ("cmdkey ",): rf"cmdkey {_ARGUMENTS}/pass:{_VALUE}",
    ("wpa_passphrase",): rf"""wpa_passphrase (?:"[^"\n]{{1,40}}+"|\S{{1,40}}+) {_VALUE}""",
    ("<<<",): rf"(?:sudo -S|--password-stdin)[^\n<]{{0,200}}+<<< ?{_VALUE}",
    ("@tcp(",): r"""\b\w{1,40}+:(?P<c>[^\s"']{1,200}?)@tcp\(""",
    ("jdbc:oracle:",): r"jdbc:oracle:\w{1,9}:\w{1,40}/(?P<c>[^\s@]{1,100}+)@",
    ("_connect(", "getconnection(", "new pdo("): (
        r"(?:mysqli?_connect|getConnection|new PDO)"
        rf"\((?:[^,()\n]{{1,200}}+, ?){{2}}{_QUOTED}"
    ),
    ("chpasswd",): rf"echo {_USER}:{_VALUE}[\"']? ?\| ?(?:sudo )?chpasswd",
    ("identified ",): rf"(?:IDENTIFIED(?: WITH \w+)? BY|(?<=['\"`] )identified by) {_QUOTED}",
    ("auth=", "auth =", "auth(", "login(", "credential("): (
        r"(?:\bauth ?= ?|(?:Basic|Digest)Auth|\.auth|\.login|NetworkCredential)"
        rf"""\((?:\\?["'][^"'\n]{{1,100}}+["']|\w{{1,40}}), ?{_QUOTED}\)"""
    ),
    # A line of .pgpass, but no IPv6 address and no line of grep's output.
    (":",): (
        r"(?<![\w.:*-])(?![\da-fA-F:]++(?!\S))(?:[\w.-]{1,200}+|\*)"
        r"(?<!\.py)(?<!\.js)(?<!\.log):(?:\d{4,5}|\*)(?::(?:[A-Za-z_][\w.@-]{0,80}+|\*)){2}:"
        r"""(?P<c>(?:\\[:\\]|[^\s:"'\\]){1,200}+)(?!:)"""
    ),
    # A password's hash, as /etc/shadow and .htpasswd hold it.
    ("$1$", "$2a$", "$2b$", "$2y$", "$5$", "$6$", "$y$", "$apr1$", "$argon2"): (
        r"(?P<c>\$(?:[156y]|2[aby]|apr1|argon2\w{1,2})\$[\w./+=,$]{20,200}(?<!,))"
    ),
    ("://",): r"""://[^\s/:@"']{0,100}+:(?P<c>[^\s/"']{1,200})@""",
}
# After a name, what leads to its value.
_LEADS = [
    # YAML, JSON, HCL and reprs: name: X, value: …
    r"""\\?["']?(?:,| \{| #[^\n]{0,80}+|(?=\s|\\n))(?:\s|\\n){0,60}+"""
    r"""(?:["']?(?:type|description|sensitive|secure|sync)["']? {0,9}[:=]"""
    r"[^\n,]{1,80}+,?\s{1,60}+){0,3}"
    r"""(?:\\?["']?|--)(?:parameter_?)?(?:value|default)\\?["']?"""
    r"(?: {0,9}[:=] ?|(?:(?<=-value)|(?<=-default)) (?=\S))",
    # XML: <add key="X" value="…"/>, <key>X</key><string>…, <property name="X">…
    r"""\\?["'][^<>\n]{0,120}? value=""",
    r"</(?:key|name)>\s{0,60}+<(?:string|value)>",
    r"""["']>(?:\s{0,60}+<value>)?(?=[^<\n]{1,200}+</(?:prop|entry|param|setting|value|string|var))""",
    # Browsers: fill("#password", "…"), get_by_label("Password").fill("…"), and a page's snapshot.
    r"""[\\"'\]) }]{1,9}\.(?:fill|type|send_?keys|press_?sequentially|set_?value)\((?=\\?["'])""",
    r"""[\\"'\])]{1,9}\.value ?= ?(?=\\?["'])""",
    r"""\\?" (?:\[[\w=]{1,20}\] ?){1,3}: """,
]
# The same, but less certain, since a list of names looks alike: getenv("X", "…"), ("X", "…").
_NEXT_ARGUMENT = r"""[\\"'\]]{1,5}, ?(?:default=)?(?=\\?["'])"""
_PAIR = re.compile(
    rf"(?P<name>(?:{ANY_KEYWORD.pattern})(?a:[ ./-]?\w){{0,40}}?)"
    rf"(?:{'|'.join(_LEADS)}|(?P<argument>{_NEXT_ARGUMENT})){_VALUE}"
)
_NAME_START = re.compile(r"(?<![\w./-])(?:[\w./-]++ (?=\Z))?[\w./-]*+\Z")
_SETTER = re.compile(
    r"(?i:fill|type|define|getenv|environ\.get|setdefault|setenv|putenv|set_?\w{0,12}|\bput|header)"
    r"\([^(),]{0,40}\Z"
)
_VALUE_FIRST = re.compile(
    rf"""value(?:: |=){_VALUE}(?:\s{{1,60}}name: |[^<>\n]{{0,80}}? (?:name|key|type)=\\?["'])"""
    r"(?P<name>[\w.-]{1,80})"
)
_TYPED_INTO = re.compile(
    rf"\b(?i:type[ds]?|typing|enter(?:ed)?|input|fill(?:ed)?|used?) {_VALUE} (?:in|into|as) "
    r"(?:the |my |your )?['\"]?(?P<name>(?:\w{1,12} )?(?i:password|passcode|api key))\b"
)
_LOGIN = re.compile(
    r"(?i:\b(?:cred(?:ential)?s?|(?:log|sign) ?in|basic auth|user(?:name)? ?[:/] ?pass(?:word)?)"
    r"(?: (?:for|to) [\w.@ -]{1,40}?)?"
    r"(?: (?:(?P<verb>are|is)|with|as|using):?|[\"'*]{0,2} ?[:=]))\**"
    r"""\s{1,4}+[`"']?(?P<user>[\w.@-]{1,60}+)`?(?P<sign>:| ?/ ?)"""
    r"""`?(?P<c>[^\s`"'/\\]{1,100}+)(?![/\\]\w{2})"""
)


def _value_of(match: re.Match[str]) -> tuple[int, int]:
    return next(match.span(g) for g in "abc" if g in match.re.groupindex and match[g] is not None)


def _passwords_at(pattern: str, text: str) -> Iterator[Secret]:
    for match in re.finditer(pattern, text):
        start, end = _value_of(match)
        if not re.fullmatch(r"\d+:\d+", text[start:end]):  # Docker's ports
            yield from secret_in(text[start:end], PASSWORD, start)


def in_commands(text: str) -> Iterator[Secret]:
    for programs, pattern in _COMMANDS:
        if any(program in text for program in programs):
            yield from _passwords_at(pattern, text)
    if "sshpass" in text:
        # Later, `-p` is the port of the command that sshpass runs.
        yield from _passwords_at(rf"sshpass (?:-[ve] )?-p ?+{_VALUE}", text)


def _in_pairs(text: str) -> Iterator[Secret]:
    """Secrets whose name is itself a value, as in `name: DB_PASSWORD` above `value: …`."""
    lower = lowered(text)
    for match in filter(None, (_PAIR.match(lower, start) for start in keyword_positions(lower))):
        before = text[max(0, match.start() - 60) : match.start()]
        lead = _NAME_START.search(before)
        name = (lead[0] if lead else "") + text[slice(*match.span("name"))]
        if hint := hint_of_label(name):
            start, end = _value_of(match)
            value = text[start:end]
            if match["argument"] and not _SETTER.search(before):
                is_name = hint_of(value) or re.fullmatch(r"[a-z_]+\d?|[A-Z_\d]+", value)
                hint = hint.at_least(Needs.STRONG if is_name else Needs.UNUSUAL)
                if not text.startswith((")", "]"), match.end()):
                    continue
            if match["c"] and re.search(r"[:=] ?$|value $", text[match.start() : start]):
                value = value.rstrip(",)}]")
                if "(" in value:  # code
                    continue
            yield from secret_in(value, hint, start)


def _named_after(text: str) -> Iterator[Secret]:
    """`value: …` above `name: DB_PASSWORD`."""
    for match in _VALUE_FIRST.finditer(text):
        start, end = _value_of(match)
        yield from secret_in(text[start:end], hint_of(match["name"]), start)


def _typed_into(text: str) -> Iterator[Secret]:
    """As in "type … into the password field"."""
    for match in _TYPED_INTO.finditer(text):
        (start, end), hint = _value_of(match), hint_of(match["name"])
        needs = Needs.UNUSUAL if match["c"] else Needs.WORD
        yield from secret_in(text[start:end], hint and hint.at_least(needs), start)


def _in_logins(text: str) -> Iterator[Secret]:
    """As in "the credentials are bob:…". A slash also joins other things, as in "MD/PhD"."""
    for match in _LOGIN.finditer(text):
        value = match["c"].rstrip(".,;)")
        is_pair = match["sign"] == ":" or (match["verb"] and match["sign"] != "/")
        is_user = not (is_ordinary(match["user"]) or describes(match["user"]))
        is_word = is_pair and is_user and value.islower() and len(value) > 4
        if not (value.isdigit() and len(value) < 6):  # a port, or a time
            hint = PASSWORD.at_least(Needs.WORD if is_word else Needs.UNUSUAL)
            yield from secret_in(value, hint, match.start("c"))


# Labels behind markup: HTML, terminal colours, a URL's escapes, or line numbers

_MARKUP_KEYWORDS = ("</", "\x1b[", "&quot;", "&#", "%3d", "%3a", "\t", "→", "\n+")
_INLINE = "a|b|i|u|em|strong|code|tt|kbd|samp|span|font|mark"
_BLOCK = "p|div|pre|br|li|ul|ol|h[1-6]|label|input|button|table|thead|tbody|tr|td|th|dl|dt|dd"
_TAG = rf"</?(?:{_INLINE}|{_BLOCK})(?:[\s/][^<>]{{0,500}}+)?>"
_MARKUP = re.compile(
    rf"(?:\s{{0,200}}+{_TAG})++\s*+|\x1b\[[\d;]{{0,20}}m|&(?:quot|nbsp|#34|#39|#x27);"
    r"|^(?: {0,9}\d{1,9}[\t→]|\+)"  # the margin of a numbered file, or of a diff
    # Only the escapes around a value: those in it are a part of how it is written.
    r"|%3[AD]|%22|%26(?=\w{1,40}%3D)",
    re.I | re.M,
)
_CELL = re.compile(r"<(?:t[dh]|d[td])\b")


def _behind_markup(text: str) -> Iterator[Secret]:
    if not keyword_positions(lowered(text)):
        return
    # Where each piece starts, in the plain text and in `text`.
    pieces, starts, origins = [], [0], [0]
    for match in _MARKUP.finditer(text):
        before, mark = text[origins[-1] : match.start()], _markup_as_text(match[0])
        mark = mark.lstrip(":") if before.endswith(":") else mark
        for piece, end in ((before, match.start()), (mark, match.end())):
            pieces.append(piece)
            starts.append(starts[-1] + len(piece))
            origins.append(end)

    def origin(position: int) -> int:
        piece = bisect_right(starts, position) - 1
        return origins[piece] + position - starts[piece]

    plain = "".join(pieces) + text[origins[-1] :]
    tables = [in_tables] if "</t" in text.lower() else []
    for find in (labelled_credentials, _in_pairs, in_kubernetes_secrets, *tables) if pieces else ():
        for start, end, kind in find(plain):
            yield Secret(origin(start), origin(end - 1) + 1, kind)


def _markup_as_text(markup: str) -> str:
    """A table becomes lines of cells with tabs between them."""
    if "<" not in markup:
        if markup[0] in "&%":
            return html.unescape(unquote(markup)).replace("\xa0", " ")
        return " " if markup == "+" else ""
    tags = markup.lower()
    _, *rows = re.split(r"</?(?:tr|table|dl)\b|</dd\b", tags)
    if rows:
        return "\n" + "\t" * (len(_CELL.findall(rows[-1])) - 1)
    if "<input" in tags:
        return "\n\n"  # what follows a form's field is not its value
    if re.search(r"</(?:th|dt|label)>\s*<(?:td|dd|span|code)\b", tags):
        return ":" + "\t" * max(1, len(_CELL.findall(tags)))  # a label, and its value
    if cells := _CELL.findall(tags):
        return "\t" * len(cells)
    if re.search(rf"</?(?:{_BLOCK})\b", tags):
        return "\n"
    return " " if re.search(r"\s", re.sub(_TAG, "", tags)) else ""
