"""Token counts, under the names that each provider and tracer gives them."""

from collections.abc import Iterable
from typing import Any

from judgekit.formats._values import Json, dig, filled, first, mapping, number

_INPUT = ("input_tokens", "prompt_tokens", "input", "prompt", "inputTokens", "promptTokens")
_OUTPUT = ("output_tokens", "completion_tokens", "output", "completion")
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details")
_CACHE_READ = (
    *("cached_tokens", "cache_read", "cache_read_input_tokens"),
    *("input_tokens_cache_read", "input_cache_read", "input_cached_tokens"),
)
# Where there is no total to go by, these are the counts that the input field leaves out.
_BESIDE_INPUT = (
    *("cache_read_input_tokens", "cache_creation_input_tokens"),
    *("input_cache_read", "input_cache_creation", "input_cached_tokens"),
)


def read_usage(value: Any) -> Json:
    """The fields of a `Usage`, with cached tokens counted in the input."""
    if value is None:
        return {}
    usage = mapping(value)
    given = _count(first(usage, *_INPUT))
    output = _count(first(usage, *_OUTPUT, "outputTokens", "completionTokens"))
    total = _count(first(usage, "total_tokens", "total", "totalTokens") if usage else value)
    cached = _count(first({**mapping(first(usage, *_DETAILS)), **usage}, *_CACHE_READ))
    if given is None or output is None:
        return filled(input_tokens=given, output_tokens=output, total_tokens=total)
    # Langfuse takes every detail, such as `output_reasoning`, out of the count that it is part of.
    if "output" in usage:
        output += sum(_count(usage[key]) or 0 for key in usage if key.startswith("output_"))
    written = _count(usage.get("input_tokens_cache_write"))
    beside = sum(_count(dig(usage, key)) or 0 for key in _BESIDE_INPUT)
    if total and (cached or written or beside):
        given = max(given, total - output)
    elif "prompt_tokens" not in usage:
        given += beside
    return filled(input_tokens=given, output_tokens=output, cached_tokens=cached)


def total_usage(calls: Iterable[Json]) -> Json:
    """The sum over model calls. A count that no call gives stays unknown."""
    total: Json = {}
    for usage in calls:
        for name, count in {"model_calls": 1, **usage}.items():
            total[name] = total.get(name, 0) + count
    return total


def _count(value: Any) -> int | None:
    amount = number(value)
    return None if amount is None else int(amount)
