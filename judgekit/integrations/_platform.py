"""What a platform's module implements, and the helpers through which it sends its requests."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, Protocol, TypeVar

import tenacity

from judgekit.formats import PUSHED_PREFIX
from judgekit.redaction import Redactor
from judgekit.schema import JudgekitError, ProviderError, Redaction, shorten

T = TypeVar("T")
Json = dict[str, Any]

PREFIX = PUSHED_PREFIX
BATCH = 50
"""The most traces that one call of `fetch`, `annotations` or `push` is given."""

_ATTEMPTS_AT_RATE_LIMIT = 8
_ATTEMPTS = 3
_LONGEST_WAIT = 600.0
_TRANSIENT = (408, 429, 500, 502, 503, 504)


class PlatformError(ProviderError):
    """A platform refused a request, or did not answer. `status` is the HTTP status, if any."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


class Listed(NamedTuple):
    """A trace in a project's list, without its content."""

    id: str
    version: str | None = None
    """Changes when the trace gains a span or ends, and never with a score. `None` if the list
    cannot tell: the trace is then fetched again until it has been left alone for an hour."""
    keys: Mapping[str, str] = {}
    """What else requests about this trace need, such as its start time or its root's id."""


class Fetched(NamedTuple):
    id: str
    records: list[Json]
    """The whole trace as plain JSON, in a shape that the platform's reader in `formats` reads."""
    finished: bool
    """Its root and all its other spans have arrived and ended."""
    keys: Mapping[str, str] = {}
    """Added to the listed keys. They are stored, and given to `annotations` and `push`."""


class Annotation(NamedTuple):
    """What a person said of a trace, or of its root span."""

    trace_id: str
    name: str
    value: bool | float | str | None
    rater: str | None = None
    comment: str | None = None
    time: datetime | None = None
    """When it was last changed. Of one rater's annotations of one name, the latest counts."""


class Score(NamedTuple):
    """A part of a verdict. Under one name, the value is always a number or always a word."""

    name: str
    value: float | str
    comment: str | None = None


class Platform(Protocol):
    """One project on a platform. The class is called with the project's name or id."""

    project_id: str
    """The platform's own id. Calling the class with it must give the same project."""

    def traces(self, since: datetime | None) -> Iterable[Listed]:
        """Every trace that started at or after `since`, running or not, in any order."""

    def fetch(self, traces: Sequence[Listed]) -> Iterable[Fetched]:
        """These traces with all their spans. One that is gone is left out."""

    def annotations(self, traces: Sequence[Listed]) -> Iterable[Annotation]:
        """What people, and never programs or models, said of these traces."""

    def push(self, verdicts: Sequence[tuple[Listed, Sequence[Score]]]) -> Iterable[str]:
        """Make these the only scores of judgekit's on each trace. Gives the ids that it reached."""


def request(send: Callable[[], T]) -> T:
    """Send a request that is safe to repeat, waiting out rate limits and passing faults."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_transient), wait=_wait, stop=_stop, reraise=True
    )
    try:
        return retrying(send)
    except JudgekitError:
        raise
    except Exception as error:  # Each client has error types of its own.
        status = _status(error)
        said = Redactor(Redaction()).text(" ".join(str(error).split()) or type(error).__name__)
        what = f"answered with status {status}" if status else "gave no usable answer"
        raise PlatformError(f"the platform {what}: {shorten(said, 300)}", status) from error


def pages(get: Callable[[str | None], tuple[Iterable[T], str | None]]) -> Iterator[T]:
    """The items of all pages. `get` takes a cursor, and gives a page's items and the next cursor.

    Only the lack of a cursor ends the list: a page can be empty and still have one.
    """
    cursors: dict[str | None, None] = {None: None}
    while True:
        items, cursor = request(lambda: get(next(reversed(cursors))))
        yield from items
        if not cursor:
            return
        if cursor in cursors:
            raise PlatformError("the platform's pages go round in a circle.")
        cursors[cursor] = None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Clients wrap the error that holds the response."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _answer(error: BaseException | None) -> Any:
    holders = (it for cause in _causes(error) for it in (getattr(cause, "response", None), cause))
    return next((it for it in holders if isinstance(getattr(it, "status_code", None), int)), None)


def _status(error: BaseException | None) -> int | None:
    return getattr(_answer(error), "status_code", None)


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, JudgekitError) or not isinstance(error, Exception):
        return False
    if status := _status(error):
        return status in _TRANSIENT
    kinds = {kind.__name__ for cause in _causes(error) for kind in type(cause).__mro__}
    return bool(kinds & {"OSError", "TransportError"})


def _error(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _stop(state: tenacity.RetryCallState) -> bool:
    attempts = _ATTEMPTS_AT_RATE_LIMIT if _status(_error(state)) == 429 else _ATTEMPTS
    return state.attempt_number >= attempts or state.upcoming_sleep > _LONGEST_WAIT


def _wait(state: tenacity.RetryCallState) -> float:
    headers = getattr(_answer(_error(state)), "headers", None) or {}
    asked = next((it for name, it in headers.items() if name.lower() == "retry-after"), "")
    with suppress(ValueError):
        return max(0.0, float(asked))
    with suppress(TypeError, ValueError):
        return max(0.0, (parsedate_to_datetime(asked) - datetime.now(UTC)).total_seconds())
    return 2.0 ** (state.attempt_number - 1)
