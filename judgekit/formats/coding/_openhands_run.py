"""A whole OpenHands run in one record: a line of an evaluation's `output.jsonl`, or an export."""

from collections.abc import Iterator
from typing import Any

from judgekit.formats._builder import TraceBuilder
from judgekit.formats._fields import read_usage
from judgekit.formats._values import Json, as_dict, as_list, as_name, dig, first, text
from judgekit.formats.coding import _openhands, _openhands_sdk
from judgekit.formats.coding._benchmark import add_fields, start_run

_LISTS = ("history", "trajectory", "events", "items")
_USED = (*_LISTS, "test_result", "report", "git_patch", "metadata", "metrics", "instance")


def is_run(record: Json) -> bool:
    events = _events(record)
    if not events:  # A run that crashed before its first event.
        return record.keys() >= {"instance_id", "test_result", "history"}
    return any(
        _openhands_sdk.is_event(it) or _openhands.is_event(it) for it in map(as_dict, events[:10])
    )


def read_run(record: Json) -> Iterator[TraceBuilder]:
    about = as_dict(record.get("metadata"))
    model = dig(first(about, "llm_config", "llm"), "model") or about.get("model_name")
    builder = start_run(record, (*_USED, "instruction"), name="OpenHands", model=as_name(model))
    builder.fill(usage=read_usage(dig(record, "metrics", "accumulated_token_usage")))
    events = [as_dict(event) for event in _events(record)]
    is_sdk = not any(map(_openhands.is_event, events))
    (_openhands_sdk if is_sdk else _openhands).add_events(builder, events)
    task = text(record.get("instruction"))
    if task and not any(step["kind"] == "user" for step in builder.steps):
        builder.steps.insert(0, {"kind": "user", "text": task})
    if not events and not builder.fields.get("error"):
        builder.mark_incomplete("the record holds no events.")
    if first(record, "next_page_id") or record.get("has_more"):
        builder.mark_incomplete("the record is one page of the events.")
    result = dict(as_dict(record.get("test_result")))
    patch = result.pop("git_patch", record.get("git_patch"))
    if isinstance(patch, str):
        builder.add("system", text=f"The submitted patch:\n{patch or '(empty)'}")
    report = as_dict(result.pop("report", None)) | as_dict(record.get("report"))
    add_fields(builder, "scores", **result | report)
    cost = dig(record, "metrics", "accumulated_cost")
    add_fields(builder, "metadata", instance=record.get("instance"), cost=cost)
    yield builder


def _events(record: Json) -> list[Any]:
    """Older evaluations store pairs of an action and its observation."""
    given: list[Any] = next(
        (record[key] for key in _LISTS if isinstance(record.get(key), list)), []
    )
    return [event for item in given for event in as_list(item)]
