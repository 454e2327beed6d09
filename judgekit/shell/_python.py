"""The files that a piece of Python writes or deletes, and the commands that it starts."""

import ast
import re
import shlex
import warnings
from collections import defaultdict

from judgekit.shell._edits import Edit
from judgekit.shell._files import is_source
from judgekit.shell._parser import UNKNOWN

_STARTS = re.compile(r"system|[pP]open|run|call|check_(call|output)|get(status)?output")
_SAME_PATH = ("Path", "str", "expanduser", "abspath", "resolve", "dedent", "strip")
_MAY_ACT = re.compile(
    r"open|write_|copy|rename|replace|move|rmtree|remove|unlink|system|subprocess|fileinput"
)


def python_effects(code: str) -> tuple[list[Edit], list[str]]:
    """
    >>> python_effects("import os; p = 'a.py'; os.remove(p); os.system('ls')")[1]
    ['ls']
    """
    if not _MAY_ACT.search(code):
        return [], []
    try:
        with warnings.catch_warnings(action="ignore"):
            return _Program(ast.parse(code)).effects()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return [], [UNKNOWN]


class _Program:
    def __init__(self, tree: ast.AST) -> None:
        self._nodes = list(ast.walk(tree))
        self._calls = [node for node in self._nodes if isinstance(node, ast.Call)]
        self._subprocess = {"subprocess"} | {
            each.asname or each.name
            for node in self._nodes
            if isinstance(node, ast.Import | ast.ImportFrom)
            for each in node.names
            if "subprocess" in (each.name, getattr(node, "module", None))
        }
        self._assigned: defaultdict[str, list[ast.expr]] = defaultdict(list)
        for node in self._nodes:
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                self._assigned[node.targets[0].id].append(node.value)
            elif isinstance(node, ast.withitem) and isinstance(node.optional_vars, ast.Name):
                self._assigned[node.optional_vars.id].append(node.context_expr)

    def effects(self) -> tuple[list[Edit], list[str]]:
        edits, commands = [], []
        for call in self._calls:
            name, owner = _name(call), getattr(call.func, "value", None)
            dotted = f"{owner.id}.{name}" if isinstance(owner, ast.Name) else name
            given = [*call.args, *(each.value for each in call.keywords)]
            first = self._value(given[0]) if given else UNKNOWN
            if given and _STARTS.fullmatch(name) and self._may_start(name, owner):
                commands.append(first)
            elif name == "rmtree" or dotted in ("os.remove", "os.unlink"):
                edits.append(Edit("delete", first, is_recursive=name == "rmtree"))
            elif dotted in ("os.rename", "os.replace", "shutil.move") and given[1:]:
                edits.append(Edit("move", self._value(given[1]), source=first))
            elif dotted.startswith("shutil.copy") and given[1:]:
                edits.append(Edit("write", self._value(given[1]), source=first))
            elif name == "rename" and len(call.args) == 1 and first != UNKNOWN:
                edits.append(Edit("move", first, source=self._value(owner)))
            elif dotted.startswith("fileinput.") and call.keywords:
                edits.append(Edit("change", first))
            elif name == "unlink":
                edits.append(Edit("delete", self._value(owner)))
            elif name in ("write_text", "write_bytes"):
                edits += self._written(self._value(owner))
            elif name == "open":
                modes = [it for it in map(self._value, given) if re.fullmatch("[rwaxbt+]{1,3}", it)]
                if modes and set(modes[0]) & set("wax+"):
                    path = self._value(owner) if first == modes[0] else first
                    edits += self._written(path, "a" in modes[0])
        return edits, commands

    def _may_start(self, name: str, owner: ast.expr | None) -> bool:
        """Many functions are named `run`, so it has to come from subprocess."""
        if name not in ("run", "call"):
            return True
        return (name if owner is None else getattr(owner, "id", None)) in self._subprocess

    def _written(self, path: str, is_appended: bool = False) -> list[Edit]:
        if is_appended:
            return [Edit("change", path, "")]
        opened = sum(_name(call) == "open" for call in self._calls)
        if opened < 2 and not any(_name(call).startswith("read") for call in self._calls):
            return [Edit("write", path)]
        texts = [node.value for node in self._nodes if isinstance(node, ast.Constant)]
        named = [it for it in texts if isinstance(it, str) and is_source(it) and " " not in it]
        changes: list[tuple[str | None, str | None]] = [
            (old, new)
            for call in self._calls
            if _name(call) in ("replace", "sub") and len(call.args) > 1
            for old, new in [map(self._value, call.args[:2])]
            if UNKNOWN not in (old, new)
        ]
        paths = named if path == UNKNOWN and len(set(named)) == 1 else [path]
        return [Edit("change", paths[0], old, new) for old, new in changes or [(None, None)]]

    def _value(self, node: ast.AST | None, depth: int = 0) -> str:
        """A text or path that the code states, or `UNKNOWN`."""

        def joined(nodes: list[ast.expr], separator: str) -> str:
            return separator.join(self._value(each, depth + 1) for each in nodes)

        match node if depth < 6 else None:
            case ast.Constant(value=str(text)):
                return text
            case ast.Name(id=name) if len(self._assigned[name]) == 1:
                return joined(self._assigned[name], "")
            case ast.List(elts=words):
                return shlex.join(self._value(each, depth + 1) for each in words)
            case ast.JoinedStr(values=parts):
                return joined(parts, "")
            case ast.FormattedValue(value=value):
                return joined([value], "")
            case ast.BinOp(left=left, op=ast.Div() | ast.Add() as operator, right=right):
                return joined([left, right], "/" if isinstance(operator, ast.Div) else "")
            case ast.Attribute(attr="executable"):
                return "python"
            case ast.Call() as call if _name(call) in ("mkdtemp", "TemporaryDirectory"):
                return "/tmp/mktemp"
            case ast.Call(args=parts) as call if _name(call) in (*_SAME_PATH, "join"):
                return joined(parts or [getattr(call.func, "value", call.func)], "/")
        return UNKNOWN


def _name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")
