"""A request to Gemini, with `contents`, and its response where the record has one."""

from collections.abc import Iterator
from typing import Any

from judgekit.formats._values import Json, as_dict, as_dicts, as_list, non_empty, snake_keys
from judgekit.formats.chat._content import joined_text
from judgekit.formats.chat._conversation import read_conversation
from judgekit.formats.spans._calls import read_call_record

_REQUEST = (
    *("contents", "config", "system_instruction", "systemInstruction", "tools"),
    *("generation_config", "generationConfig", "tool_config", "toolConfig"),
)
_RESPONSE = ("response", "candidates", "usage_metadata", "usageMetadata")
_SEARCHES = {"web_search_queries": "google_search", "retrieval_queries": "retrieval"}


def is_gemini(record: Json) -> bool:
    request = as_dict(record.get("request")) or record
    has_parts = any("parts" in content for content in as_dicts(request.get("contents")))
    return has_parts or ("contents" in request and bool(_responses(record)))


def read_gemini(record: Json) -> Iterator[Any]:
    """The record is read as OpenAI's would be: a log's model call, or a whole conversation."""
    request = snake_keys(record.get("request")) or snake_keys(record)
    config = snake_keys(request.get("generation_config")) | snake_keys(request.get("config"))
    given = config | request
    system, responses = given.get("system_instruction"), _responses(record)
    # Where the SDK ran the functions itself, only the response has the turns that followed.
    histories = (it.get("automatic_function_calling_history") for it in reversed(responses))
    contents = next(filter(None, histories), given["contents"])
    chat = config | non_empty(
        messages=[_with_role(content) for content in as_list(contents)],
        system=as_dict(system).get("parts", system),
        tools=given.get("tools"),
        model=given.get("model"),
    )
    chat.pop("system_instruction", None)
    used = (*_REQUEST, *(_RESPONSE if responses else ()))
    rest = {key: value for key, value in record.items() if key not in used}
    replies = [_reply(responses)] if responses else []
    rest = non_empty(error=_cut_short(responses)) | rest
    if "request" in record:
        response = non_empty(choices=[{"message": reply} for reply in replies])
        yield from read_call_record({"response": response or None, **rest, "request": chat})
    else:
        yield from read_conversation(rest | chat | {"messages": chat["messages"] + replies})


def searches(grounding: Any) -> list[Json]:
    """The searches that Gemini ran itself, as parts. Only its grounding metadata shows them."""
    fields, parts = snake_keys(grounding), list[Json]()
    for key, tool in _SEARCHES.items():
        if queries := fields.get(key):
            found = {"name": tool, "response": fields.get("grounding_chunks", [])}
            parts += [{"function_call": {"name": tool, "args": {"queries": queries}}}]
            parts += [{"function_response": found}]
    return parts


def _with_role(content: Any) -> Json:
    message = content if "parts" in as_dict(content) else {"parts": [content]}
    return {**message, "role": message.get("role") or "user"}


def _responses(record: Json) -> list[Json]:
    """The response, or the chunks of a streamed one."""
    given = map(snake_keys, as_dicts(record.get("response")) or [record])
    return [chunk for chunk in given if chunk.keys() & {"candidates", "prompt_feedback"}]


def _cut_short(chunks: list[Json]) -> str | None:
    """Why the model gave no whole reply, such as a call that it wrote wrongly."""
    candidates = [
        snake_keys(it) for chunk in chunks[-1:] for it in as_list(chunk.get("candidates"))
    ]
    reason = candidates[0].get("finish_reason") if candidates else None
    return None if reason in (None, "STOP", 1) else f"the model stopped with {reason}"


def _reply(chunks: list[Json]) -> Json:
    candidates = [snake_keys(it) for chunk in chunks for it in as_list(chunk.get("candidates"))[:1]]
    parts = [part for it in candidates for part in searches(it.get("grounding_metadata"))]
    for candidate in candidates:
        parts += as_list(as_dict(candidate.get("content")).get("parts"))
    about = {"usage": chunks[-1].get("usage_metadata"), "model": chunks[-1].get("model_version")}
    return {"role": "model", "parts": joined_text(parts), **about}
