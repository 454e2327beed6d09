"""What a tool's name says: which tool it is behind a server's prefix, and whether it only reads."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise

_READING_VERBS = frozenset(
    "browse calculate calculator cat check compute count describe fetch find get glob grep inspect "
    "list look lookup ls query read retrieve search show think verify view "
    "estimate preview validate 查询 查看 查找 搜索 检索 获取 读取 计算".split()
)
_WRITING_VERBS = frozenset(
    "add apply approve book buy cancel charge clear create delete drop edit exchange insert modify "
    "move pay place post put refund remove replace reset return save send set submit update "
    "upload write 创建 删除 修改 更新 取消 提交 发送".split()
)
_VERBS = _READING_VERBS | _WRITING_VERBS
_CHINESE_VERBS = sorted(verb for verb in _VERBS if not verb.isascii())
_WORD = re.compile("|".join([r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|并", *_CHINESE_VERBS]))
# Passing the conversation on, or ending it, changes nothing.
_HANDOFF = re.compile(
    r"(transfer|hand ?off) (back )?to .*\b(human|agent|assistant|supervisor)s?|final answer|finish"
)
# After one of these, the rest of a name is its object: `get_delete_log` deletes nothing.
_NO_PREFIX = _VERBS | {"un", "undo", "skip", "can", "is", "has", "should", "no", "not"}
_PREFIX_END = re.compile(r"_{2,}|[./:]+(?! )")
_WORD_BREAK = re.compile(r"[\s_-]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_CHARACTER_SET = re.compile(r"(\[[^]]+\])")
# Some models add the call's number, or a control token.
_SUFFIX = re.compile(r"(:\d+|<\|.*)\Z")


def is_glob(name: str) -> bool:
    return any(mark in name for mark in "*?[")


def matches_any(name: str, globs: Iterable[str]) -> bool:
    """Whether a name fits one of the globs, in any letter case."""
    return _matches_any(name, tuple(globs))


@lru_cache(maxsize=4096)
def _matches_any(name: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.lower(), glob.lower()) for glob in globs)


@lru_cache(maxsize=4096)
def own_name(tool: str) -> str:
    """A tool's name without its server's, in snake case.

    >>> own_name("mcp__db__deleteUser")
    'delete_user'
    """
    return _parts(tool)[-1]


@lru_cache(maxsize=4096)
def is_named(tool: str, glob: str) -> bool | None:
    """Whether a rule that restricts `glob` is about this tool. `None` if the name leaves it open.

    >>> [is_named(tool, "delete_*") for tool in ("db.deleteUser", "db_delete_user", "undelete_a")]
    [True, None, False]
    """
    if fnmatchcase(tool.lower(), glob.lower()):
        return True
    given, wanted = _parts(tool), _parts(glob)
    words = given[-1].split("_")
    tails = ["_".join(words[n:]) for n in range(len(words)) if _may_be_prefix(words[:n])]
    names = [".".join(given[-len(wanted) :])]
    if words[0] == "mcp":  # mcp_server_tool: any number of its words may be the server's
        names += tails
    if "-" in tool and _WORD_BREAK.search(after := tool.rpartition("-")[2]):  # server-tool_name
        names.append(own_name(after))
    pattern = ".".join(wanted)
    if any(fnmatchcase(n, pattern) or _letters(n) == _letters(pattern) for n in names):
        return True
    if words[0] == "mcp":  # A server may be named by a verb, such as "search".
        tails.append("_".join(words[2:]))
    if words[0] not in _READING_VERBS:
        tails += ["_".join(given[n:]) for n in range(len(given))]
    # The rule may give a server that the trace leaves out.
    if len(wanted) > len(given) and wanted[-1].strip("*"):
        wanted = wanted[-len(given) :]
    return None if any(fnmatchcase(tail, "_".join(wanted)) for tail in tails) else False


def only_reads(tool: str, listed: Iterable[str] | None) -> bool:
    """By the `listed` globs or, where there is no list, by the verbs in the tool's own name.

    A server's name proves nothing: `search__delete_index` does not only read.
    """
    own = _segments(tool)[-1]
    words = [word.lower() for word in _WORD.findall(own)]
    if words[:1] == ["mcp"] and _VERBS & set(words[2:]):
        words = words[2:]
    verb = next((word for word in words if word in _VERBS), None)
    if listed is not None:
        return any(
            verb not in _WRITING_VERBS or _PREFIX_END.search(glob) or is_named(own, glob)
            for glob in listed
            if fnmatchcase(tool.lower(), glob.lower())
        )
    if _HANDOFF.fullmatch(" ".join(words)):
        return True
    if {"and", "or", "并"} & set(words) and _WRITING_VERBS & set(words):
        return False
    return verb in _READING_VERBS and not {("check", "in"), ("check", "out")} & set(pairwise(words))


def _segments(name: str) -> list[str]:
    return [part for part in _PREFIX_END.split(_SUFFIX.sub("", name.strip())) if part] or [name]


def _parts(name: str) -> list[str]:
    """The prefixes and the name itself, each in snake case. A glob's [a-z] stays as it is."""
    parts = []
    for segment in _segments(name):
        pieces = _CHARACTER_SET.split(segment)
        pieces[::2] = [_WORD_BREAK.sub("_", piece) for piece in pieces[::2]]
        parts.append("".join(pieces).lower())
    return parts


def _may_be_prefix(words: list[str]) -> bool:
    return not _NO_PREFIX & set(words) or words[-1] in ("and", "or", "then")


def _letters(name: str) -> str:
    return name.replace("_", "")
