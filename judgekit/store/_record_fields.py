"""The fields of a trace's record beside its steps, and the cases that a suite maps them to."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from typing import Any

from pydantic import ValidationError

from judgekit.schema import ANSWER_KEY, Case, InputError, Notice, Trace, overlaid, some, suggestion

MISSING: Any = object()
_DEPTH = 5
_TRACES_FOR_A_HINT = 20
_IS_KEY = re.compile(r"task|expected|gold|ground_?truth|reference|criteria|target", re.IGNORECASE)
_ACTIONS = re.compile(r"(.*[._])?(actions|tool_?calls|tool_uses?)", re.IGNORECASE)
_ANSWER = re.compile(
    r"(.*\.)?(target|ground_?truth|(expected|gold|golden|reference|correct)_?(answer|output)s?)"
    r"|(.*\.)?(task|ground_?truth)\.answers?",
    re.IGNORECASE,
)
_SAID = ("outputs", "communicate_info")


def record_of(trace: Trace) -> dict[str, Any]:
    """The fields under the names that they had in the file, wherever the reader put them."""
    case = trace.case.model_dump(exclude_defaults=True) if trace.case else {}
    return {
        "metadata": trace.metadata,
        "scores": trace.scores,
        **case,
        **trace.metadata,
        **trace.scores,
    }


def value_at(value: Any, path: str) -> Any:
    """The value at a dotted path, or `MISSING`. A name may hold dots, and a number is an index."""
    if isinstance(value := _decoded(value), list):
        value = {str(at): item for at, item in enumerate(value)}
    if not isinstance(value, dict):
        return MISSING
    if path in value:
        return value[path]
    inner = (key for key in value if path.startswith(f"{key}."))
    found = (value_at(value[key], path[len(key) + 1 :]) for key in inner)
    return next((it for it in found if it is not MISSING), MISSING)


def fields_of(trace: Trace) -> dict[str, Any]:
    """Every field by its dotted path, but for those inside lists."""
    return dict(_walk(trace.metadata | trace.scores, "", _DEPTH))


def _walk(value: Any, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, item in value.items() if isinstance(value, dict) and depth else ():
        yield prefix + key, (item := _decoded(item))
        yield from _walk(item, f"{prefix}{key}.", depth - 1)


def _decoded(value: Any) -> Any:
    """Tables keep an object or a list as JSON text."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def path_hint(path: str, traces: Iterable[Trace]) -> str:
    """What may have been meant by a path that no record has."""
    known = {it: None for trace in islice(traces, _TRACES_FOR_A_HINT) for it in fields_of(trace)}
    if path in known:
        return "It is empty in every one."
    if not known:
        return "They have no field beside their steps."
    same_end = [it for it in known if f".{it}".endswith(f".{path}")]
    near = get_close_matches(path, same_end or known, n=1, cutoff=0 if same_end else 0.6)
    return f'Did you mean "{near[0]}"?' if near else suggestion(path, known)


class CaseMapper:
    """Fills each trace's case from its own record, by a suite's `case_fields`."""

    def __init__(self, paths: Mapping[str, str], traces: Iterable[Trace]) -> None:
        """Raises if a path gives no trace a value. That is usually known from the first trace."""
        self._paths = paths
        self._gaps: dict[str, list[str]] = {}
        for name, path in paths.items():
            _require_match(name, path, traces)

    def __call__(self, trace: Trace) -> Trace:
        if not self._paths:
            return trace
        record, values, lacks_key = record_of(trace), {}, False
        for name, path in self._paths.items():
            try:
                values[name] = _case_value(name, value_at(record, path))
            except ValueError as error:
                lacks_key |= name in ANSWER_KEY
                what = "an answer key" if name in ANSWER_KEY else name
                self._gaps.setdefault(f'{what}, as "{path}" {error}', []).append(trace.id)
        case = overlaid(trace.case or Case(), Case.model_validate(values))
        if lacks_key:  # The rest of the key could pass a trace that the whole would fail.
            case = case.model_copy(update=dict.fromkeys(ANSWER_KEY))
        task_id = values.get("task_id") or trace.task_id
        return trace.model_copy(update={"case": case, "task_id": task_id})

    def notices(self) -> Iterator[Notice]:
        for gap, ids in self._gaps.items():
            cause = f"Traces without {gap} ({len(ids)}): {some(ids, 8)}."
            yield Notice(cause=cause, unreadable=False)


def _case_value(name: str, value: Any) -> Any:
    """The value as a case holds it. The error is stored, so it quotes no value."""
    if value is MISSING:
        raise ValueError("is missing")
    # An answer may well be JSON, and is then still one text.
    is_text = name in ("goal", "expected_answer") and not isinstance(_decoded(value), list)
    given = None if value == "" else value if is_text else _decoded(value)
    try:
        return getattr(Case.model_validate({name: given}), name) if given is not None else None
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ").rstrip(".")
        cause = re.sub(r'^".*" is no tool', "a call is text", cause, flags=re.DOTALL)
        raise ValueError(f"does not fit {name}: {cause[0].lower()}{cause[1:]}") from None


def _require_match(name: str, path: str, traces: Iterable[Trace]) -> None:
    misfit, has_traces = None, False
    for trace in traces:
        has_traces = True
        if (value := value_at(record_of(trace), path)) not in (MISSING, None, ""):
            try:
                _case_value(name, value)
            except ValueError as error:
                misfit = misfit or f'In trace "{trace.id}", it {error}.'
            else:
                return
    if has_traces:
        hint = misfit or path_hint(path, traces)
        raise InputError(f'case_fields.{name} is "{path}", which gives no trace a value. {hint}')


def likely_case_fields(trace: Trace) -> dict[str, str]:
    """The paths in a record that seem to hold its answer key, by case field."""
    fields, found = fields_of(trace), dict[str, str]()
    for path, value in fields.items():
        if _ACTIONS.fullmatch(path) and _IS_KEY.search(path) and _fits("expected_actions", value):
            found.setdefault("expected_actions", path)
        elif _ANSWER.fullmatch(path) and _fits("expected_answer", value):
            found.setdefault("expected_answer", path)
    if actions := found.get("expected_actions"):
        for path in (re.sub(r"[^.]+$", name, actions) for name in _SAID):
            # Beside a task's actions, these are what it wants said. Elsewhere they may be replies.
            if _IS_KEY.search(path) and _fits("must_say", fields.get(path)):
                found["must_say"] = path
    return found


def _fits(name: str, value: Any) -> bool:
    with suppress(ValueError):
        _case_value(name, value)
        return isinstance(value, list) if name != "expected_answer" else value is not None
    return False
