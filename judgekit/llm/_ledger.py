"""What the requests of one run have in common: their bill, their notes, and a reason to stop."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from judgekit.schema import ProviderError, Spend


@dataclass
class Ledger:
    spend: Spend = field(default_factory=Spend)
    notes: set[str] = field(default_factory=set)
    stopped_by: ProviderError | None = None
    given_up: int = 0
    """Requests in a row that used all their retries while no other got an answer."""


_current: ContextVar[Ledger] = ContextVar("ledger")


@contextmanager
def open_ledger() -> Iterator[Ledger]:
    """Book every request made in this block, by whichever judge, on one new ledger."""
    ledger = Ledger()
    token = _current.set(ledger)
    try:
        yield ledger
    finally:
        _current.reset(token)


def current_ledger() -> Ledger:
    return _current.get(None) or Ledger()
