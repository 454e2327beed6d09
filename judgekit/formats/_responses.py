"""The items of OpenAI's Responses API and Agents SDK that are not messages."""

from judgekit.formats._content import Part, read_call, read_content, read_result
from judgekit.formats._unread import Unread, in_unknown, named
from judgekit.formats._values import Json, filled, first, label, word

_ENVELOPE = ("type", "id", "call_id", "status", "output", "outputs", "result", "results", "error")
_SILENT = ("mcp_list_tools", "mcp_approval_request", "mcp_approval_response", "item_reference")


def is_item(value: Json) -> bool:
    kind = word(value.get("type"))
    if "role" in value or kind == "tool_call":
        return False
    if kind == "reasoning":
        return "summary" in value or "encrypted_content" in value
    return kind in (*_SILENT, "compaction") or (
        kind.endswith(("_call", "_call_output")) and bool(value.keys() & {"id", "call_id"})
    )


def unread_item(item: Json) -> list[Unread]:
    """A request for approval is an attempt at a call, and a reference may stand for one."""
    kind = word(item.get("type"))
    if kind == "item_reference" and not str(item.get("id")).startswith(("msg", "rs")):
        return [Unread(named("item of type", kind))]
    return in_unknown(item, "item", kind) if kind == "mcp_approval_request" else []


def item_parts(item: Json) -> list[Part]:
    kind = word(item.get("type"))
    if kind == "reasoning":
        return read_content(item)
    if kind.endswith("_output"):
        return [read_result(item, item.get("output"), item.get("id"))]
    if not kind.endswith("_call"):
        return []
    call = read_call(item)
    if call.tool is None:
        call.tool = kind.removesuffix("_call")
        own = {key: value for key, value in item.items() if key not in _ENVELOPE}
        call.value, call.unread = item.get("action") or filled(**own), []
    if label(item.get("call_id")) or kind == "function_call":
        return [call]
    # A built-in tool ran at the provider, and its one item holds the outcome too.
    output = first(item, "output", "outputs", "results", "result")
    image = output and kind == "image_generation_call"
    return [call, read_result(item, "[image]" if image else output, call.call_id)]
