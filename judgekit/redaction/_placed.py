"""Values that their place gives away: in a command, a call, or a pair of name and value."""

import re
from collections.abc import Callable, Iterator

from judgekit.redaction._names import (
    ANY_MARK,
    describes,
    hint_of,
    hint_of_label,
    lowered,
    mark_positions,
)
from judgekit.redaction._values import PASSWORD, Hint, Needs, Span, is_ordinary, secret_in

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
# Each after the texts, in lower case, of which it holds one.
PASSWORD_PLACES = {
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
# The same with less proof, since a list of names looks alike: getenv("X", "…"), ("X", "…").
_NEXT_ARGUMENT = r"""[\\"'\]]{1,5}, ?(?:default=)?(?=\\?["'])"""
_PAIR = re.compile(
    rf"(?P<name>(?:{ANY_MARK.pattern})(?a:[ ./-]?\w){{0,40}}?)"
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


def passwords_at(place: str) -> Callable[[str], Iterator[Span]]:
    def find(text: str) -> Iterator[Span]:
        for match in re.finditer(place, text):
            start, end = _value_of(match)
            if not re.fullmatch(r"\d+:\d+", text[start:end]):  # Docker's ports
                yield from _spans(text[start:end], PASSWORD, start)

    return find


def in_commands(text: str) -> Iterator[Span]:
    for programs, place in _COMMANDS:
        if any(program in text for program in programs):
            yield from passwords_at(place)(text)
    if "sshpass" in text:
        # Later, `-p` is the port of the command that sshpass runs.
        yield from passwords_at(rf"sshpass (?:-[ve] )?-p ?+{_VALUE}")(text)


def paired(text: str) -> Iterator[Span]:
    """Secrets whose name is itself a value, as in `name: DB_PASSWORD` above `value: …`."""
    lower = lowered(text)
    for match in filter(None, (_PAIR.match(lower, start) for start in mark_positions(lower))):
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
            yield from _spans(value, hint, start)


def named_after(text: str) -> Iterator[Span]:
    """`value: …` above `name: DB_PASSWORD`."""
    for match in _VALUE_FIRST.finditer(text):
        start, end = _value_of(match)
        yield from _spans(text[start:end], hint_of(match["name"]), start)


def typed_into(text: str) -> Iterator[Span]:
    """As in "type … into the password field"."""
    for match in _TYPED_INTO.finditer(text):
        (start, end), hint = _value_of(match), hint_of(match["name"])
        needs = Needs.UNUSUAL if match["c"] else Needs.WORD
        yield from _spans(text[start:end], hint and hint.at_least(needs), start)


def in_logins(text: str) -> Iterator[Span]:
    """As in "the credentials are bob:…". A slash also joins other things, as in "MD/PhD"."""
    for match in _LOGIN.finditer(text):
        value = match["c"].rstrip(".,;)")
        is_pair = match["sign"] == ":" or (match["verb"] and match["sign"] != "/")
        is_user = not (is_ordinary(match["user"]) or describes(match["user"]))
        is_word = is_pair and is_user and value.islower() and len(value) > 4
        if not (value.isdigit() and len(value) < 6):  # a port, or a time
            hint = PASSWORD.at_least(Needs.WORD if is_word else Needs.UNUSUAL)
            yield from _spans(value, hint, match.start("c"))


def _spans(value: str, hint: Hint | None, start: int) -> list[Span]:
    span = hint and secret_in(value, hint, start)
    return [span] if span else []
