"""Find secrets that follow a label in text: `password=…`, a header, "my password is …"."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from judgekit.redaction._hints import (
    ANY_KEYWORD,
    FIELD,
    PASSWORD,
    Hint,
    Needs,
    Secret,
    describes,
    hint_in_secret,
    hint_of,
    is_ordinary,
    keyword_positions,
    lowered,
    secret_in,
)

# Between a name and its `=`, in Python, TypeScript, Rust, Go, Visual Basic, SQL and C.
_TYPE = (
    r"(?:\??: ?(?:&'static )?[a-z&][\w.&?]{0,30}+(?:[\[<][\w ,.|()=\[\]]{1,60}[\]>])?"
    r"(?: \| \w{1,20})?(?= =|=[\"'])| (?:as )?(?:string|text|n?varchar\(\d{1,4}\))|\[\d{0,4}\])"
)
_SEPARATOR = (
    r"""(?:\\{0,7}["']\]?|\*\*|`| value(?=:| is ))?(?:"""
    r"(?:(?: (?:for|of) [\w.@' -]{1,40}| \([^()\n]{1,40}\)| provided)(?=:))?"
    rf"(?:(?P<type>{_TYPE})(?= ?=))?[ \t]{{0,40}}+"
    r"(?P<sign>=>|:=|\?=|<-|[=!]==?|=|:(?!:)|：|->|→)(?:\*\*(?= ))?[ \t]{0,40}+"
    r"|(?P<verb>(?: (?:for|of|on|to) [\w.@ -]{1,40}?)?(?: has been| was| will be)?"
    r"(?: (?:re)?set| changed| updated)? (?:is|was|to|will be|should be)(?: now| still)?:?\s{1,4}"
    r"|['’]s | [-–—] | ?(?:是|为|[改设置][为成]|设置为|は)[:：]? ?)"
    r"""|(?P<tag>(?: [\w:]{1,20}="[^"<>]{0,40}"){0,3}>)|(?P<call>\((?=\\?["']))"""
    r"|(?P<gap>[ \t]{1,40}+|(?<=[码令钥牌])))"
)
_CREDENTIAL_LABEL = re.compile(
    rf"(?P<name>(?:{ANY_KEYWORD.pattern})(?a:[.-]?\w){{0,40}}+){_SEPARATOR}"
)
_NAME_START = re.compile(
    r"(?:(?i:api|access|secret|private|license|page|unexpected|primary|foreign|public|boarding"
    r"|prior|verification|security|recovery|backup|[2m]fa|mot de) )?(?<![\w.-])[\w.-]*+\Z",
    re.A,
)
_QUOTED = re.compile(
    r"""(?:(?:SecretStr|Secret(?:::new)?|String::from|new String|Some|Field|\[\]byte)"""
    r"""\((?:default=)?|[bruLN@])?(?:(?:"{3}|'{3})\s*+([^"']*+)"""
    r"""|"((?:[^"\\\n]|\\.)*+)|'((?:[^'\\\n]|\\.)*+)"""
    r"""|\\{1,7}["']((?:[^"'\\\n]|\\++[^"'\n])*+)|`([^`\n]*+)|[“「‘]([^”」’\n]*+)"""
    r"|\*\*(\w[^\s*]*+)(?=\*\*))"
)
# Up to a space, a quote, Chinese text, an escaped line break, or the next `name=`.
_BARE = re.compile(
    r"""(?:(?![&;,][\w.-]{1,40}=|\\{1,8}+[nrt"']|</)[^\s"'`\x1b\u3000-\u9fff\uff00-\uffef]){1,8000}+"""
)
_SCHEME = re.compile(r"(?i:bearer|basic|token|apikey|bot|oauth|negotiate|ntlm|ssws|splunk|key) +")
_REST_OF_LINE = re.compile(r"""(?:(?!\\{1,8}+[nr"'])[^\n\r"']){0,8000}+""")
_UP_TO_TAG = re.compile(r"\s*+(?:<!\[CDATA\[(.{0,200}?)\]\]>|([^<\n]{0,8000}+))\s*+</")
_BLOCK = re.compile(r" {0,40}(?P<scalar>[|>][+-]?)?\r?\n(?:\n?```\w*\n|\n)?")
_BLOCK_LINE = re.compile(
    r"(?P<indent> *+)(?P<item>- )?(?:\"?(?P<key>[\w.-]++)\"?: )?(?P<value>.*)\n?"
)
_NEXT_OBJECT = re.compile(r"^(?:---| *+- (?:apiVersion|kind):)|(?<=\n)\napiVersion:", re.M)
_IS_SECRET = re.compile(r"""^[ -]*+kind: ["']?Secret\b""", re.M)
_SECRET_DATA = re.compile(
    r"^( *+)(?:data|stringData): *+\r?\n(?=(?P<indent> *+))(?P<lines>(?:\1 .*+\n?|\r?\n)++)", re.M
)
_LIST = re.compile(r"""\[(?:\s*+["'][^"'\n]{0,200}+["'],?)++\s*+\]""")
_CODE = re.compile(
    r"[{\[(|>]|https?://|[!&*]?[A-Za-z_$][\w.:$>-]*[(\[](?:[A-Za-z_.(\[{*)\]:-]*\w?|.*=.*)\Z"
    r"|(?:self|this|os|process|args|config|cfg|settings|env|request|req|user|data|var)\.[\w.]+\Z"
    r"|[A-Za-z_][\w.]*\.(?i:\w*(?:password|token|key|secret))\Z|[!<]\w+\Z"
    r"|(?:[a-z_]\w*(?:\.[a-z_]\w+)+|str|bytes)\(|_\w*\.\w+\Z"
)
_IDENTIFIER = re.compile(r"[A-Za-z_]+(?:\d{1,2}[_.][A-Za-z_]+)?(?:\.[A-Za-z_]\w*)*")
_USUAL_VARIABLE = re.compile(
    r"\w{0,2}|self|user|input|env|config|default|val|value|data|arg|raw|line|result|await|new|lambda|not"
    r"|old|current|stored|given|entered|plain|text|hash|hashed|generated|temp|args|form|str|var"
)
_PLAIN_WORD = re.compile(
    r"\**[^\W\d_]?[a-zà-ÿа-я]{0,14}(?:-[a-z]{1,14}){0,2}[*!?:]*|[A-Z]{1,5}|\d{1,2}(?:[+-]\w*)?"
)
_END_OF_CLAUSE = re.compile(r"\Z| ?[\r\n\\\"'.,;)}，。；]| (?:and|but|so|please|for)\b")
_END_OF_LINE = re.compile(r"\Z| {0,40}[\r\n\\\"',}#]")
_TESTS = re.compile(r"(?i)\b(?:tests?|checks?|all|to|should|now|not|that|they) \Z")
# In a .netrc file, the password follows the login, often on the next line.
_SETS = re.compile(r"(?:\b(?:ENV|ARG|set|setx|setenv) |login \S+ |(?m:^) *login \S+\s+)\Z")
_SEVERAL_WORDS = re.compile(r"[^\W\d_]{1,20}+(?: [^\W_]{1,20}+){2,23}+(?=\.?(?:\Z|[\r\n]|\\n)|\. )")
# A description of a password has such a word, and a passphrase seldom does.
_GRAMMAR = re.compile(
    r"(?i)\b(?:[a-z]{1,2}|the|and|for|not|with|from|your?|must|was|has|are|that|this|than"
    r"|char\w*|digits?|letters?|str(?:ing)?|required|optional)\b"
)
_KIND = r"""kind\\*["']?: ?\\*["']?"""
_IS_INLINE_SECRET = re.compile(rf"{_KIND}Secret\b")
_INLINE_DATA = re.compile(
    r"""\b(?:data|stringData)\\*["']?: ?\{(?P<entries>[^{}]*+)\}"""
    rf"""(?!,\s*+\\*["']?{_KIND}ConfigMap)"""
)
_INLINE_ENTRY = re.compile(
    r"""(?<![\w.-])([\w.-]++)\\*["']?: ?(?:\\*["']((?:[^"'\\]|\\[^"'])*+)|([^\s,]++))"""
)


def labelled_credentials(text: str) -> Iterator[Secret]:
    lower = lowered(text)
    labels = (_CREDENTIAL_LABEL.match(lower, start) for start in keyword_positions(lower))
    return _labelled(text, filter(None, labels), hint_of)


def labelled_fields(names: list[str]) -> Callable[[str], Iterator[Secret]]:
    """A finder for the values that follow one of a suite's own field names."""
    any_name = "|".join(re.escape(name.lower()).replace(r"\*", r"\w{0,40}") for name in names)
    label = re.compile(rf"(?:(?<![a-z0-9_])|(?<=\\n))(?P<name>{any_name}){_SEPARATOR}")
    return lambda text: _labelled(text, label.finditer(lowered(text)), lambda _: FIELD)


def in_kubernetes_secrets(text: str) -> Iterator[Secret]:
    """Every value under `data` or `stringData` of a Secret in YAML or JSON, by any name."""
    for data in _INLINE_DATA.finditer(text) if _IS_INLINE_SECRET.search(text) else ():
        for entry in _INLINE_ENTRY.finditer(text, *data.span("entries")):
            group = entry.lastindex or 0
            yield from secret_in(entry[group], hint_in_secret(entry[1]), entry.start(group))
    edges = [0, *(edge.start() for edge in _NEXT_OBJECT.finditer(text)), len(text)]
    for first, last in pairwise(edges):
        is_secret = _IS_SECRET.search(text, first, last)
        for data in _SECRET_DATA.finditer(text, first, last) if is_secret else ():
            for line in _BLOCK_LINE.finditer(text, *data.span("lines")):
                value = re.sub(r"\s+#.*", "", line["value"][:8000]).rstrip().strip("\"'")
                is_entry = line["key"] and line["indent"] == data["indent"]
                hint = hint_in_secret(line["key"]) if is_entry else Hint("key", Needs.STRONG)
                start = line.start("value") + line["value"].find(value)
                yield from secret_in(value, hint, start)


def _labelled(
    text: str, labels: Iterable[re.Match[str]], hint_for: Callable[[str], Hint | None]
) -> Iterator[Secret]:
    position = nested_until = 0
    for label in labels:
        if label.start() < position:
            continue
        before = text[max(0, label.start() - 60) : label.start()].replace("\\n", "\n")
        lead = _NAME_START.search(before)
        name = (lead[0] if lead else "") + text[label.start() : label.end("name")]
        before = before[: lead.start()] if lead else before
        position = label.end("name")
        if not (hint := hint_for(name)):
            continue
        colon = max(text.rfind(sign, position, label.end()) for sign in ":：")
        if colon >= 0 and (block := _BLOCK.match(text, colon + 1)):
            if position >= nested_until:
                spans, nested_until = _below(text, block, before.rpartition("\n")[2], hint)
                yield from spans
            continue
        if label["sign"] and (items := _LIST.match(text, label.end())):
            for item in re.finditer(r"""["']([^"']*)["']""", items[0]):
                start = items.start() + item.start(1)
                yield from secret_in(item[1], hint.at_least(Needs.UNUSUAL), start)
            continue
        yield from _passphrase(text, label, before, hint)
        if found := _value_after(text, label, before, name, hint):
            start, end, hint = found
            spans = secret_in(text[start:end], hint, start)
            yield from spans
            # A value that is not a secret may hold one, as `auth="password=…"` does.
            # Reading a long value again for each name in it would take quadratic time.
            if spans or end - position > 200:
                position = end


def _passphrase(text: str, label: re.Match[str], before: str, hint: Hint) -> list[Secret]:
    """Several words without quotes, which fill a setting's line or end a sentence."""
    starts_line = not before.rpartition("\n")[2].strip(" \t-*")
    is_setting = starts_line and label["sign"] in (":", "=")
    is_told = label["verb"] and label["verb"].split()[-1:] in (["is"], ["is:"])
    words = _SEVERAL_WORDS.match(text, label.end())
    if hint != PASSWORD or not words or not (is_setting or is_told):
        return []
    is_prose = _GRAMMAR.search(words[0]) or ANY_KEYWORD.search(words[0].lower())
    if is_prose or is_ordinary(words[0].split()[0]):
        return []
    return secret_in(words[0], hint, words.start())


def _below(text: str, block: re.Match[str], lead: str, hint: Hint) -> tuple[list[Secret], int]:
    """The secrets on the lines after `name:`, as YAML nests them, and where those lines end."""
    spans, position = [], block.end()
    depth = len(lead) - len(lead.lstrip(" -"))
    while (line := _BLOCK_LINE.match(text, position)) and line[0].strip():
        is_nested = len(line["indent"]) + bool(line["item"]) > depth
        if not is_nested and position > block.end():
            break
        value = line["value"].rstrip().strip("\"'`")
        own = hint if is_nested and (block["scalar"] or line["key"] == "value") else None
        own = own or hint.at_least(Needs.UNUSUAL if is_nested else Needs.STRONG)
        is_one_word = " " not in value and not re.search(r"[(\[=].", value.rstrip("="))
        is_value = block["scalar"] or (is_one_word and not describes(line["key"] or ""))
        start = line.start("value") + line["value"].find(value)
        if is_value:
            spans += secret_in(value, own, start)
        position = line.end()
    return spans, position


def _value_after(
    text: str, label: re.Match[str], before: str, name: str, hint: Hint
) -> tuple[int, int, Hint] | None:
    """Where the value is, and what it must be like to be a secret in this place."""
    start = label.end()
    if label["tag"]:
        inner = _UP_TO_TAG.match(text, start) if before.endswith(("<", ":")) else None
        return (*inner.span(inner.lastindex or 0), hint) if inner else None
    if label["call"] and not re.search(r"(?i)(?:\b|_)(?:set|with)_?[a-z]|^password$", name):
        hint = hint.at_least(Needs.STRONG)
    if label["gap"] is not None and label.start("gap") > label.end("name"):
        return None
    is_option = name.startswith("-") and not text.startswith("-", start)
    is_directive = is_option or name == "requirepass" or _SETS.search(before)
    in_prose = label["gap"] is not None and not is_directive
    if name.lower() == "secret" and (label["verb"] or name == "Secret"):
        hint = hint.at_least(Needs.UNUSUAL)  # "The secret is patience."
    is_result = text.startswith("PASS:", label.start()) or _TESTS.search(before)
    if name.lower() == "pass" and (in_prose or is_result):
        return None  # the verb
    if quoted := _QUOTED.match(text, start):
        # In `input("Password: ")`, the quote closes a text and opens none.
        group = quoted.lastindex or 0
        if quoted[group][:1] in ("", " ", ")", ",", "}", "]"):
            return None
        if in_prose and hint.needs > Needs.ANY:
            hint = hint.at_least(Needs.STRONG)
        elif in_prose or label["verb"]:
            hint = hint.at_least(Needs.WORD if " " not in quoted[group] else Needs.ANY)
        return *quoted.span(group), hint
    line = _REST_OF_LINE.match(text, start) if hint.kind == "cookie" and label["sign"] else None
    if line and (len(line[0]) > 200 or re.match(r"[\w.-]+=", line[0])):
        return *line.span(), hint
    scheme = _SCHEME.match(text, start) if label["sign"] else None
    if not (bare := _BARE.match(text, scheme.end() if scheme else start)):
        return None
    value = bare[0].rstrip(".,;:)]}")
    if label["sign"] == ":" and before.endswith("${"):
        value = value.removeprefix("-")  # the shell's default: ${PASSWORD:-…}
    start = bare.start() + bare[0].find(value)
    end = start + len(value)
    if _is_code(value, name, label, text[end : end + 2]):
        needs = None
    elif scheme and scheme[0].lower() == "bearer ":
        return scheme.start(), end, hint
    elif hint.needs in (Needs.UNCOMMON, Needs.UNUSUAL) and _may_be_variable(text, label, end):
        needs = Needs.UNUSUAL
    elif hint.needs in (Needs.UNCOMMON, Needs.UNUSUAL) and (
        scheme or is_option or (label[0].endswith(f"{name[-1].lower()}=") and hint.kind != "key")
    ):
        # In a URL, a header or a command, `token=correct_horse` is no prose.
        is_joined = re.fullmatch(r"[a-z]{3,}(?:[_-][a-z]{3,})+", value)
        is_sure = is_joined and hint.needs == Needs.UNCOMMON
        return start, end, Hint(hint.kind, Needs.ANY if is_sure else Needs.UNCOMMON)
    elif in_prose:
        needs = _needs_in_prose(value, hint)
    elif label["gap"] is not None or label["sign"] == "=" or hint == FIELD:
        needs = None if label["verb"] and _PLAIN_WORD.fullmatch(value) else Needs.ANY
    elif not _PLAIN_WORD.fullmatch(value):
        needs = Needs.ANY if label["sign"] == ":" else Needs.WORD
    else:
        needs = _needs_of_word(text, label, value, end, hint)
    if needs is None:
        return (end, end, hint) if len(value) > 200 else None
    return start, end, hint.at_least(needs)


def _may_be_variable(text: str, label: re.Match[str], end: int) -> bool:
    """As in `token = stream` and `f(token=stream)`."""
    is_argument = label["sign"] and text.startswith((",", ")"), end)
    return bool(is_argument) or label[0].endswith("= ")


def _is_code(value: str, name: str, label: re.Match[str], after: str) -> bool:
    """Whether a value without quotes is an expression, as in `password=new_password`."""
    own = name.rpartition(".")[2]
    if _CODE.match(value[:200]) or value.startswith("--"):
        return True
    is_setting = (
        own.isupper() and label[0].endswith(f"{own[-1].lower()}=") and after[:1] not in ",)"
    )
    if value == own or label["type"] or label["sign"] in ("==", "===", "!=", "!=="):
        return value == own or bool(re.fullmatch(r"[\w.]+", value))
    if not label["sign"] or len(value) > 80 or not _IDENTIFIER.fullmatch(value):
        return False
    is_statement = label[0].endswith("= ")
    is_argument = after[:1] in (",", ")", "}") or after == " }"
    if is_setting or name.startswith("-") or (label["sign"] == ":" and not is_argument):
        return False
    is_compound = bool(re.search(r"[a-z][_.][a-z]|^_|[A-Z]_[A-Z]", value))
    is_named = bool(hint_of(value)) and (is_compound or is_argument or not value.islower())
    if is_named or _USUAL_VARIABLE.fullmatch(value) or value.lower() in ("pwd", "token", "key"):
        return True
    # An INI file has spaces around `=` too, but no semicolon and none of these words.
    is_variable = after[:1] == ";" or any(map(_USUAL_VARIABLE.fullmatch, re.split("[_.]", value)))
    return is_compound and (is_argument or is_statement) and (is_variable or "." in value)


def _needs_in_prose(value: str, hint: Hint) -> Needs | None:
    """With only a space before it: "log in with password hunter2"."""
    if hint == FIELD or len(value) < 6 or re.search(r"^-|=..|\(|^\D*$", value):
        return None
    return Needs.WORD if hint.needs == Needs.ANY else Needs.STRONG


def _needs_of_word(
    text: str, label: re.Match[str], word: str, end: int, hint: Hint
) -> Needs | None:
    """A plain word may be the value, or begin a sentence about it."""
    if label["sign"] and _END_OF_LINE.match(text, end):
        is_prose = text[label.start("name")].isupper() and text[label.end("name") - 1].islower()
        return Needs.WORD if is_prose and word != "secret" else Needs.ANY
    ends_clause = _END_OF_CLAUSE.match(text, end) and not is_ordinary(word) and not word.isdigit()
    # "Use your password to unlock.", "the password's length."
    is_purpose = (label["verb"] or "").startswith((" to ", "'s", "’s", " -"))
    is_secret = hint.kind == "password" or (hint.kind == "key" and hint.needs == Needs.ANY)
    return Needs.WORD if is_secret and ends_clause and not is_purpose else None
