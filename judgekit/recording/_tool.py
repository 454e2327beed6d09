"""The decorator that puts a function under whichever recorder or replay is active."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial, wraps
from typing import Any, TypeVar, cast, get_type_hints, overload

from pydantic import TypeAdapter

from judgekit.recording._active import Scope, active
from judgekit.recording._plain import plain
from judgekit.schema import InputError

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
    described = _Tool(function, name, [ignore] if isinstance(ignore, str) else ignore)

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        scope = active()
        if not (scope.recorder or scope.replay):
            return function(*args, **kwargs)
        given = described.arguments(args, kwargs)
        with described.recorded(scope, given) as end:
            result = described.replayed(scope, given) if scope.replay else function(*args, **kwargs)
            end(result)
        return result

    @wraps(function)
    async def acall(*args: Any, **kwargs: Any) -> Any:
        scope = active()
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


class _Tool:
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
        return {key: plain(value) for key, value in named.items() if key not in self._ignored}

    def recorded(
        self, scope: Scope, arguments: dict[str, Any]
    ) -> AbstractContextManager[Callable[[Any], None]]:
        if scope.recorder:
            return scope.recorder._calling(self._name, arguments)
        return nullcontext(lambda _: None)

    def replayed(self, scope: Scope, arguments: dict[str, Any]) -> Any:
        """The recorded result, as the type that the function says it returns where that fits."""
        assert scope.replay
        parameters = self._signature.parameters.values()
        defaults = {it.name: plain(it.default) for it in parameters if it.default is not it.empty}
        result = scope.replay._serve(self._name, arguments, defaults)
        # The annotation may be missing, or not one that pydantic knows, or not true.
        with suppress(Exception):
            adapter = TypeAdapter(get_type_hints(self._function)["return"])
            with suppress(ValueError):
                return adapter.validate_python(result)
            return adapter.validate_json(result)
        return result
