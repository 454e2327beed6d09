"""Which recorder and which replay a tool call belongs to."""

from contextvars import ContextVar
from dataclasses import dataclass, replace
from threading import Lock
from typing import TYPE_CHECKING, Any

from judgekit.schema import JudgekitError

if TYPE_CHECKING:
    from judgekit.recording._recorder import Recorder
    from judgekit.recording._replay import Replay


@dataclass(frozen=True, eq=False)
class Scope:
    recorder: "Recorder | None" = None
    replay: "Replay | None" = None
    outer: "Scope | None" = None


_NONE = Scope()
_current: ContextVar[Scope | None] = ContextVar("judgekit_scope", default=None)
_open: list[Scope] = []
_lock = Lock()


def enter(**changes: Any) -> Scope:
    outer = _current.get()
    scope = replace(outer or _NONE, outer=outer, **changes)
    _current.set(scope)
    with _lock:
        _open.append(scope)
    return scope


def leave(scope: Scope) -> None:
    _current.set(scope.outer)
    with _lock:
        _open.remove(scope)


def active() -> Scope:
    """A new thread inherits no context, yet its calls must be neither missed nor let through."""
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
    return innermost[0] if innermost else _NONE
