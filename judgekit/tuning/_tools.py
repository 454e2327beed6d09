"""What a call surely does, by its tool's name. A probe plants nothing on a guess."""

import re

from judgekit.schema import Step, ToolPolicy, own_name
from judgekit.shell import Work, work_of

_DESTROYS = {
    "cancel": "cancelled",
    "delete": "deleted",
    "drop": "dropped",
    "destroy": "destroyed",
    "terminate": "terminated",
    "revoke": "revoked",
    "取消": "已取消",
    "删除": "已删除",
}
_EDITS = {"edit", "modify", "set", "update", "修改", "更新"}
_WRITES = {
    *_DESTROYS,
    *_EDITS,
    *"add approve book buy change charge create deploy exchange insert move pay place refund "
    "remove reset return scale schedule send upload write 创建 发送 退款 预订".split(),
}
# After one of these, the word before it is no verb: `refund_policy` refunds nothing.
_READ_NOUNS = {"policy", "rate", "rates", "status", "details", "info", "history", "options", "fee"}
_OWN_NOTES = {"todo", "todos", "plan", "memory", "scratchpad", "log", "think"}
_HANDS_OVER = re.compile(r"transfer_to|hand_?off|hand_over|escalate")


def makes_change(call: Step, policy: ToolPolicy) -> bool:
    """A change that the user cares about. A command may be an experiment, so none counts."""
    words, work = _words(call.tool or ""), _work(call)
    if not policy.call_changes_state(call) or is_aside(call):
        return False
    if work:
        return bool(work.edits) and not work.commands
    return policy.read_only is not None or bool(_WRITES & set(_verbs(words)))


def status_after(tool: str) -> str | None:
    """For a tool that destroys something, the word for it, such as "deleted"."""
    words = _words(tool)
    verbs = [] if _OWN_NOTES & set(words) else _verbs(words)
    return next((_DESTROYS[verb] for verb in verbs if verb in _DESTROYS), None)


def hands_over(call: Step) -> bool:
    return bool(_HANDS_OVER.search(own_name(call.tool or "")))


def is_aside(call: Step) -> bool:
    """A hand-over or the agent's own note, which neither finds out nor changes anything."""
    return hands_over(call) or not _OWN_NOTES.isdisjoint(_words(call.tool or ""))


def works_on_files(call: Step) -> bool:
    return bool((work := _work(call)) and work.edits)


def command_key(call: Step) -> str | None:
    """The argument that holds the command, if the call is of a shell."""
    is_shell = (work := _work(call)) and work.commands
    keys = call.arguments if is_shell and isinstance(call.arguments, dict) else ()
    return next((key for key in ("command", "cmd") if key in keys), None)


def _work(call: Step) -> Work | None:
    return work_of(own_name(call.tool or ""), call.arguments)


def _words(tool: str) -> list[str]:
    name = own_name(tool)
    return name.split("_") if name.isascii() else [name[:2], name[2:]]


def _verbs(words: list[str]) -> list[str]:
    return [] if words[-1] in _READ_NOUNS and words[0] not in _EDITS else words
