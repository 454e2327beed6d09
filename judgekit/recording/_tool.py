"""The `tool` decorator, and how a call finds the active recorder or replay."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, fields, is_dataclass, replace
from datetime import date, time
from enum import Enum
from functools import partial, wraps
from threading import Lock
from typing import Any, Protocol, TypeVar, cast, get_type_hints, overload

from pydantic import TypeAdapter

from judgekit.schema import InputError, JudgekitError, well_formed

F = TypeVar("F", bound=Callable[..., Any])


@overload
def tool(function: F, /, *, name: str | None = None, ignore: Iterable[str] = ()) -> F: ...
@overload
def tool(*, name: str | None = None, ignore: Iterable[str] = ()) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str | None = None, ignore: Iterable[str] = ()) -> Any:
    """Marks a sync or async function as a tool. Outside a recording or a replay it is unchanged.

    `ignore` names parameters that are not the agent's choice, such as a connection.

    >>> @tool
    ... def add(a, b):
    ...     return a + b
    >>> add(1, 2)
    3
    """
    if function is None:
        return partial(tool, name=name, ignore=ignore)
    described = _ToolFunction(function, name, [ignore] if isinstance(ignore, str) else ignore)

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        scope = active_scope()
        if not (scope.recorder or scope.replay):
            return function(*args, **kwargs)
        given = described.arguments(args, kwargs)
        with described.recorded(scope, given) as end:
            result = described.replayed(scope, given) if scope.replay else function(*args, **kwargs)
            end(result)
        return result

    @wraps(function)
    async def acall(*args: Any, **kwargs: Any) -> Any:
        scope = active_scope()
        if not (scope.recorder or scope.replay):
            return await function(*args, **kwargs)
        given = described.arguments(args, kwargs)
        with described.recorded(scope, given) as end:
            if scope.replay:
                result = described.replayed(scope, given)
            else:
                result = await function(*args, **kwargs)
            end(result)
        return result

    forms = function, inspect.unwrap(function), type(function).__call__
    return acall if any(map(inspect.iscoroutinefunction, forms)) else call


# What a tool needs from a `Recorder` and from a `Replay`.
class _RecordsCalls(Protocol):
    def _record_call(self, tool: str, arguments: dict[str, Any]) -> AbstractContextManager[Any]: ...


class _ReplaysCalls(Protocol):
    def _replay_call(self, tool: str, arguments: dict[str, Any], defaults: Any) -> Any: ...


@dataclass(frozen=True, eq=False)
class Scope:
    """The recorder and the replay of one `with` block."""

    recorder: _RecordsCalls | None = None
    replay: _ReplaysCalls | None = None
    outer: "Scope | None" = None


_current: ContextVar[Scope | None] = ContextVar("judgekit_scope", default=None)
_open: list[Scope] = []
_lock = Lock()


def enter_scope(**changes: Any) -> Scope:
    outer = _current.get()
    scope = replace(outer or Scope(), outer=outer, **changes)
    _current.set(scope)
    with _lock:
        _open.append(scope)
    return scope


def leave_scope(scope: Scope) -> None:
    _current.set(scope.outer)
    with _lock:
        _open.remove(scope)


def active_scope() -> Scope:
    """A new thread inherits no context, but its calls must still be recorded and checked."""
    if scope := _current.get():
        return scope
    with _lock:
        outers = {scope.outer for scope in _open}
        innermost = [scope for scope in _open if scope not in outers]
    if len(innermost) > 1:
        raise JudgekitError(
            f"{len(innermost)} recordings or replays are open, and this thread or task belongs to "
            "none. Start it with asyncio.to_thread, or through contextvars.copy_context().run."
        )
    return innermost[0] if innermost else Scope()


class _ToolFunction:
    def __init__(self, function: Any, name: str | None, ignore: Iterable[str]) -> None:
        if not callable(function):
            raise InputError(f'tool takes a function, not {function!r}. Name it with name="…".')
        self._function = function
        inner = function.func if isinstance(function, partial) else function
        self._name = name or cast(str, getattr(inner, "__name__", type(inner).__name__))
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InputError(f"{self._name} yields, so it has no result to record. Return a list.")
        self._signature = inspect.signature(function)
        self._ignored = {*ignore, *{"self", "cls"}.intersection([*self._signature.parameters][:1])}

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """By name, as a model would have written them. A call that does not fit is kept too."""
        try:
            named = dict(self._signature.bind(*args, **kwargs).arguments)
            for parameter in self._signature.parameters.values():
                if parameter.kind is parameter.VAR_KEYWORD:
                    named |= named.pop(parameter.name, {})
        except TypeError:
            named = dict(zip(self._signature.parameters, args, strict=False)) | kwargs
        return {
            key: to_json_data(value) for key, value in named.items() if key not in self._ignored
        }

    def recorded(self, scope: Scope, arguments: dict[str, Any]) -> AbstractContextManager[Any]:
        if scope.recorder:
            return scope.recorder._record_call(self._name, arguments)
        return nullcontext(lambda _: None)

    def replayed(self, scope: Scope, arguments: dict[str, Any]) -> Any:
        """The recorded result, as the type that the function says it returns where that fits."""
        assert scope.replay
        parameters = self._signature.parameters.values()
        defaults = {
            it.name: to_json_data(it.default) for it in parameters if it.default is not it.empty
        }
        result = scope.replay._replay_call(self._name, arguments, defaults)
        # The annotation may be missing, or not one that pydantic knows, or not true.
        with suppress(Exception):
            adapter = TypeAdapter(get_type_hints(self._function)["return"])
            with suppress(ValueError):
                return adapter.validate_python(result)
            return adapter.validate_json(result)
        return result


# An agent's live objects as JSON data

_MAX_DEPTH = 60


def to_json_data(value: Any, within: tuple[int, ...] = ()) -> Any:
    """A copy, so that what the agent later does to the object does not change the record."""
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if value is None or isinstance(value, int):
        return value
    if id(value) in within or len(within) > _MAX_DEPTH:
        return "…"
    within = (*within, id(value))
    try:
        if isinstance(value, Mapping):
            return {
                to_json_data(str(key)): to_json_data(item, within)
                for key, item in list(value.items())
            }
        if isinstance(value, list | tuple):
            return [to_json_data(item, within) for item in value]
        return to_json_data(_unpacked(value), within)
    except Exception:  # An object that cannot describe itself must not break the agent.
        return f"<{type(value).__name__}>"


def _unpacked(value: Any) -> Any:
    kind: Any = type(value)
    if isinstance(value, bytes | bytearray):
        return "[binary data]"
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, date | time):
        return value.isoformat()
    if is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in fields(kind)}
    for method in ("model_dump", "tolist"):
        if hasattr(kind, method):
            return getattr(value, method)()
    # A memory address would differ from run to run.
    has_no_text = kind.__str__ is object.__str__ and kind.__repr__ is object.__repr__
    is_opaque = has_no_text or isinstance(value, Iterator) or callable(value)
    return f"<{kind.__name__}>" if is_opaque else str(value)
