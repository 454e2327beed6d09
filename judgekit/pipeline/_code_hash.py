"""A hash of a user's function or judge that changes when its code or its constants do.

It follows the helpers, classes and values that the code names, as far as they are the user's own.
A library's code counts by its name. Variables that the code itself writes to are run-time state,
and are left out.
"""

import ast
import dis
import inspect
import linecache
import os
import re
import sys
import sysconfig
import warnings
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from datetime import date, time, timedelta
from enum import Enum
from functools import cached_property, lru_cache, partial
from numbers import Number
from operator import attrgetter, itemgetter, methodcaller
from pathlib import Path, PurePath
from string import Template
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    NoneType,
    SimpleNamespace,
)
from typing import Any
from uuid import UUID

from pydantic import BaseModel

from judgekit.schema import fingerprint

_LIBRARIES = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])
_PLAIN = (Number, bytes, range, date, time, timedelta, UUID, attrgetter, itemgetter, methodcaller)
_MUTATORS = frozenset(
    "add append appendleft clear discard extend insert pop popitem popleft remove setdefault "
    "update".split()
)
_NOT_CODE = {"annotation", "returns", "type_comment", "type_params", "decorator_list", "kind"}
_DEEPEST = 60
# The variables that code writes to, and whether it assigns them or only changes their content.
_State = set[tuple[Hashable, bool]]


def code_hash(root: object, method: str = "__call__", reads_data: bool = False) -> str:
    """Of a function, or of an object that is used by calling its `method`.

    With `reads_data`, the lists, dicts and sets that it uses are data that an agent has changed,
    and so is each attribute that any method changes. They are left out.

    >>> def longer_than(limit):
    ...     return lambda text: len(text) > limit
    >>> code_hash(longer_than(5)) == code_hash(longer_than(5)) != code_hash(longer_than(6))
    True
    """
    survey = _Walk(root, set(), reads_data)
    survey.hash(root)
    methods = {each.__name__ for each in survey.functions} if reads_data else {method}
    return _Walk(root, _state(survey.functions, methods), reads_data).hash(root)


class _Walk:
    """One pass over all that can be reached from the root, leaving out the `state`."""

    def __init__(self, root: Any, state: _State, reads_data: bool) -> None:
        self._state = state
        self._reads_data = reads_data
        self._seen: dict[int, tuple[object, str]] = {}
        self._depth = 0
        self.functions: list[FunctionType] = []
        while isinstance(root, partial):
            root = root.func
        self._package = _package(getattr(root, "__module__", None))
        # So that Path(__file__).parent / "keys.json" is the same in every checkout.
        file = _namespace(root).get("__file__")
        folders = Path(file).absolute().parents[:3] if file else [Path.cwd()]
        self._folders = [str(folder) for folder in folders if len(folder.parts) > 1]

    def hash(self, value: object) -> str:
        if type(value) is str:
            return repr(self._portable(value))
        if type(value) in (int, float, bool, NoneType):
            return repr(value)
        if id(value) not in self._seen:
            # The name stands for a value that holds itself, lies too deep or cannot be looked at.
            self._seen[id(value)] = value, _name(type(value))
            self._depth += 1
            try:
                if self._depth < _DEEPEST:
                    self._seen[id(value)] = value, fingerprint(self._describe(value))
            except Exception:  # a user's object may do anything when it is looked at
                if type(value) is FunctionType:
                    self._seen[id(value)] = value, fingerprint(_bytecode(value.__code__))
            self._depth -= 1
        return self._seen[id(value)][1]

    def _describe(self, value: Any) -> object:
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, MethodType):
            return self.hash(value.__func__), self.hash(value.__self__)
        if isinstance(value, BuiltinMethodType | MethodWrapperType):
            owner = None if value.__name__ in _MUTATORS else value.__self__
            return value.__name__, self.hash(owner)
        if isinstance(value, partial):
            return self._partial(value)
        if isinstance(value, property):
            return self.hash(value.fget)
        if isinstance(value, cached_property):
            return self.hash(value.func)
        if isinstance(value, staticmethod | classmethod):
            return self.hash(value.__func__)
        if isinstance(value, Enum):
            return self.hash(value.value)
        data = self._data(value)
        is_record = isinstance(value, BaseModel | SimpleNamespace | Template) or is_dataclass(value)
        if is_record or self._is_own(type(value)) or _is_judge(value):
            return self.hash(type(value)), data, self._attributes(_fields(value))
        if wrapped := inspect.getattr_static(value, "__wrapped__", None):  # as by functools.cache
            return self.hash(wrapped)
        return _name(type(value)) if data is None else data

    def _data(self, value: Any) -> object:
        if isinstance(value, str | PurePath):
            return ["text", self._portable(os.fspath(value))]
        if isinstance(value, _PLAIN):
            return str(value)
        if isinstance(value, re.Pattern):
            return value.pattern, value.flags
        if isinstance(value, list | tuple | deque):
            return [self.hash(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(map(self.hash, value))
        if isinstance(value, dict | MappingProxyType):
            return sorted((self.hash(key), self.hash(item)) for key, item in value.items())
        library = _package(type(value).__module__)
        if library == "numpy" and hasattr(value, "tolist"):
            return self.hash(value.tolist())
        if library == "pandas" and hasattr(value, "to_csv"):
            return value.to_csv(lineterminator="\n")
        return self.hash(vars(value)) if _name(type(value)) == "argparse.Namespace" else None

    def _portable(self, text: str) -> str:
        for number, folder in enumerate(self._folders):
            if text.startswith(folder) and Path(text).is_relative_to(folder):
                return f"{number}/{Path(text).relative_to(folder).as_posix()}"
        return text

    def _function(self, function: FunctionType) -> object:
        cells = {}
        for name, cell in _cells(function).items():
            with suppress(ValueError):  # a variable that has no value yet
                if not self._is_state(id(cell), cell.cell_contents):
                    cells[name] = cell.cell_contents
        if not self._is_own(function):
            # A decorator, such as tenacity's, may keep its own state in other attributes.
            wrapped, kind = map(vars(function).get, ("__wrapped__", "grader"))
            return self.hash(wrapped or {_name(function): cells}), self.hash(kind)

        self.functions.append(function)
        code, namespace = function.__code__, function.__globals__
        used = {
            name: namespace[name]
            for name in sorted(_names(code, "LOAD_GLOBAL", "LOAD_NAME") & namespace.keys())
            if not self._is_state((id(namespace), name), namespace[name])
            and not name.endswith("__")
        }
        positional = code.co_varnames[: code.co_argcount]
        defaults = dict(zip(positional[::-1], (function.__defaults__ or ())[::-1], strict=False))
        used |= self._arguments(code, defaults | (function.__kwdefaults__ or {}))
        variables = dict(self._with_members(cells | used, sorted(_attribute_names(code))))
        attributes = self._attributes(vars(function))
        return _syntax(code, namespace) or _bytecode(code), self.hash(variables), attributes

    def _with_members(
        self, variables: Mapping[str, Any], names: list[str]
    ) -> Iterator[tuple[str, Any]]:
        """With what the code takes from the user's other modules, as in `settings.LIMIT`."""
        waiting, modules = deque(variables.items()), set()
        while waiting:
            yield (variable := waiting.popleft())
            prefix, module = variable
            if type(module) is ModuleType and module not in modules and self._is_own(module):
                modules.add(module)
                members = vars(module)
                waiting += [
                    (f"{prefix}.{name}", members[name])
                    for name in names
                    if name in members
                    and not self._is_state(name, members[name])
                    and not self._is_state((id(members), name), members[name])
                    and not name.endswith("__")
                ]

    def _partial(self, call: "partial[Any]") -> object:
        given: Mapping[Any, Any] = dict(enumerate(call.args)) | call.keywords
        if isinstance(call.func, FunctionType):
            code = call.func.__code__
            names = dict(enumerate(code.co_varnames[: code.co_argcount]))
            given = self._arguments(code, {names.get(key, key): given[key] for key in given})
        return self.hash(call.func), self.hash(given), self._attributes(vars(call))

    def _class(self, kind: type) -> object:
        if not self._is_own(kind):
            return _name(kind)
        if issubclass(kind, Enum):
            return self.hash(dict(kind.__members__))
        members = {
            name: member
            for name, member in vars(kind).items()
            # Python adds these, and others in each version.
            if not re.fullmatch(r"__\w+__|_abc_impl|_is_protocol", name) or _is_written(member)
        }
        if issubclass(kind, tuple):  # a named tuple's
            members = {name: members[name] for name in members if not name.startswith("_")}
        return self.hash(kind.__bases__), self._attributes(members)

    def _attributes(self, values: Mapping[str, Any]) -> str:
        return self.hash({key: it for key, it in values.items() if not self._is_state(key, it)})

    def _arguments(self, code: CodeType, values: Mapping[Any, Any]) -> dict[Any, Any]:
        return {key: it for key, it in values.items() if not self._is_state((code, key), it)}

    def _is_state(self, variable: Hashable, value: object) -> bool:
        is_collection = issubclass(type(value), list | dict | set | deque)
        if (variable, True) in self._state or (is_collection and self._reads_data):
            return True
        if (variable, False) not in self._state or isinstance(value, ModuleType):
            return False
        # The `add` or `update` of the user's own class is code, and is followed.
        return is_collection or not self._is_own(type(value))

    def _is_own(self, value: object) -> bool:
        """Not a library's, unless it is of the package that the root itself comes from."""
        namespace = _namespace(value)
        package, file = _package(namespace.get("__name__")), namespace.get("__file__")
        if not file:
            return package not in sys.stdlib_module_names
        if {"site-packages", "dist-packages"} & set(Path(file).parts):
            return package == self._package != "judgekit"
        return not any(map(Path(file).is_relative_to, _LIBRARIES))


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _name(value: type | FunctionType) -> str:
    """Without the submodule, which libraries change from version to version."""
    return f"{_package(value.__module__).lstrip('_')}.{value.__qualname__}"


def _namespace(value: object) -> Mapping[str, Any]:
    """The globals of the module that defines it."""
    if isinstance(value, FunctionType):
        return value.__globals__
    if not isinstance(value, ModuleType):
        value = sys.modules.get(getattr(value, "__module__", ""))
    return getattr(value, "__dict__", {})


def _is_written(member: object) -> bool:
    """A method that stands in the class, and that no `dataclass` or the like has added."""
    if not callable(member) or not isinstance(function := inspect.unwrap(member), FunctionType):
        return False
    code = function.__code__
    is_added = code.co_qualname.startswith("__create_fn__") or "__annotate" in code.co_name
    return not is_added and not Path(code.co_filename).is_relative_to(_LIBRARIES[0])


def _is_judge(value: object) -> bool:
    return callable(getattr(type(value), "judge", None))


def _fields(value: object) -> dict[str, Any]:
    """An object's attributes. A judge that has `settings` says by them which of its data count."""
    stored: Any = object.__getstate__(value) or {}
    fields = {**(stored[0] or {}), **stored[1]} if isinstance(stored, tuple) else dict(stored)
    if isinstance(value, BaseModel):
        fields = dict(value)
    for name in list(fields):
        if isinstance(getattr(type(value), name, None), cached_property):
            del fields[name]
    if _is_judge(value) and (settings := getattr(value, "settings", None)):
        fields = {name: each for name, each in fields.items() if callable(each) or _is_judge(each)}
        fields["settings"] = {name: settings[name] for name in settings if name != "api_base"}
    return fields


def _cells(function: FunctionType) -> dict[str, Any]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _state(functions: Iterable[FunctionType], methods: set[str]) -> _State:
    """The variables that are written to when the code runs. A setter that it never calls is not."""
    state: _State = set()
    called, waiting = set(methods), list(functions)
    while ready := [each for each in waiting if _may_run(each.__code__, called)]:
        waiting = [each for each in waiting if each not in ready]
        for function in ready:
            code, cells = function.__code__, _cells(function)
            called |= _attribute_names(code)
            for operation, name in _writes(code):
                assigns = operation.startswith("STORE")
                if "ATTR" in operation:
                    state.add((name, assigns))
                elif "GLOBAL" in operation:
                    state.add(((id(function.__globals__), name), assigns))
                elif name in cells:
                    state.add((id(cells[name]), assigns))
                elif not assigns:
                    state.add(((code, name), False))  # an argument, as in seen=[]
    return state


def _may_run(code: CodeType, called: set[str]) -> bool:
    is_method = code.co_qualname.split(".")[-2:-1] not in ([], ["<locals>"])
    return not is_method or (code.co_name in called and not code.co_name.endswith("_init__"))


def _writes(outer: CodeType) -> Iterator[tuple[str, str]]:
    """The operation and name of what is assigned, or changed as by `x[k] = v` or `x.append(v)`."""
    arguments = outer.co_varnames[: outer.co_argcount + outer.co_kwonlyargcount]
    for code in _nested(outer):
        # `x`, `x[k]` and `x[k].append` all start at one place in the source.
        loaded: dict[object, tuple[str, str]] = {}
        local = set()  # where a local variable stands, whose object lives for one call
        for step in dis.get_instructions(code):
            operation, name = step.opname, step.argval
            start = step.positions and (step.positions.lineno, step.positions.col_offset)
            if start in local:
                continue
            if operation in ("STORE_ATTR", "STORE_GLOBAL", "STORE_DEREF"):
                yield operation, name
            elif operation in ("STORE_SUBSCR", "DELETE_SUBSCR") or (
                operation in ("LOAD_METHOD", "LOAD_ATTR") and name in _MUTATORS
            ):
                yield from [loaded[start]] if start in loaded else []
            elif re.fullmatch("LOAD_(ATTR|GLOBAL|DEREF|FAST.*)", operation):
                name = name if isinstance(name, str) else name[-1]
                loaded[start] = operation, name
                if "FAST" in operation and name not in arguments:
                    local.add(start)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _names(outer: CodeType, *operations: str) -> set[str]:
    steps = (step for code in _nested(outer) for step in dis.get_instructions(code))
    return {step.argval for step in steps if step.opname in operations}


def _attribute_names(code: CodeType) -> set[str]:
    return _names(code, "LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")


def _syntax(code: CodeType, namespace: dict[str, Any]) -> object:
    """The function's syntax tree, which unlike its bytecode is the same in each Python version.

    `None` where there is no source, or where the file was edited after it was imported.
    """
    linecache.checkcache(code.co_filename)
    nodes, compiled = _parsed("".join(linecache.getlines(code.co_filename, namespace)))
    if code not in compiled:
        return None
    starts = {(line, at) for line, _, at, end in code.co_positions() if line and at and end}

    def holds_it(body: Any) -> bool:
        end = body.end_lineno, body.end_col_offset
        return any((body.lineno, body.col_offset) <= start < end for start in starts)

    found = nodes.get((code.co_name, code.co_firstlineno), [])
    if len(found) > 1:  # lambdas that share a line
        found = [node for node in found if holds_it(node.body)]
    return found and [_tree(found[-1].args), _tree(found[-1].body)]


@lru_cache(maxsize=16)
def _parsed(source: str) -> tuple[dict[tuple[str, int], list[Any]], set[CodeType]]:
    """A file's functions by name and line, outer ones first, and the code that it compiles to."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            compiled = compile(tree, "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return {}, set()
    nodes = defaultdict(list)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
            nodes[getattr(node, "name", "<lambda>"), first].append(node)
    return nodes, set(_nested(compiled))


def _tree(node: object) -> object:
    """Without docstrings and type hints, and the empty parts in which Python versions differ."""
    if isinstance(node, list):
        return [_tree(each) for each in node if not _is_docstring(each)]
    if isinstance(node, ast.JoinedStr):
        return ["f", *(_tree(each) for each in node.values if getattr(each, "value", None) != "")]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = {name: part for name, part in ast.iter_fields(node) if part not in (None, [])}
    return type(node).__name__, {name: _tree(fields[name]) for name in fields.keys() - _NOT_CODE}


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _bytecode(value: object) -> object:
    if isinstance(value, CodeType):
        names = value.co_names, value.co_varnames, value.co_freevars
        steps = (value.co_code + value.co_exceptiontable).hex()
        return steps, names, [_bytecode(constant) for constant in value.co_consts]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)
