"""Detects that a tool call failed: from a flag in the file, or else from its result.

Some results are failures whatever the tool, such as `{"success": false}`. Others are failures only
of a call that should have changed something: a lookup may well find a payment that failed. An
update may return that payment too, and then the result is ambiguous.
"""

import ast
import json
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from judgekit.formats._values import Json, as_dict, as_name, first, lowered, text, words
from judgekit.schema import Step, ToolPolicy, Trace, as_text, own_name

_TRACEBACK = "Traceback (most recent call last)"
_BY_NAME = ToolPolicy().changes_state
_MAX_DEPTH = 8

# The names of fields are compared in lower case, without separators.
_SUCCESS = {"success", "succeeded", "successful", "issuccess", "issuccessful", "ok", "isok"}
_FAILURE = {"iserror", "toolresultiserror", "haserror", "failed", "isfailed", "timedout"}
_EXIT = {"exitcode", "returncode", "exitstatus", "retcode", "rc"}
_ERROR_CODES = {"errcode", "errorcode", "errno"}
_STATUS = {"status", "state", "outcome", "statuscode", "httpstatus", "httpstatuscode", "httpcode"}
_ERRORS = {"errors", "err", "errmsg", "errormsg", "errormessage", "errormessages", "errortype"}
_ERRORS |= {"error", "exception", "traceback", "fault", "failure", "failures", "usererrors"}
_ERRORS |= {"errordescription", "errordetail", "errordetails", "errorreason", "failurereason"}
_DONE = {"done", "completed", "processed", "approved", "accepted", "valid", "status"}
_WRITTEN = {"saved", "updated", "applied", "changed", "modified", "created", "stored", "written"}
_WRITTEN |= {"persisted", "committed", "executed", "performed", "submitted", "acknowledged"}
_WRAPPERS = {"result", "results", "data", "response", "body", "output", "content", "value", "text"}
_WRAPPERS |= {"json", "payload", "structuredcontent", "meta", "responsemetadata"}
_DETAILS = {"message", "msg", "detail", "details", "reason", "title", "type", "code", "stdout"}
_DETAILS |= {"stderr", "headers", "requestid", "timestamp", "hint", "retryable", "retryafter"}
_REPORTS = {"message", "msg", "detail", "result", "output", "response", "stderr", "stdout"}
_ENVELOPE = _SUCCESS | _FAILURE | _EXIT | _ERROR_CODES | _STATUS | _ERRORS | _WRAPPERS | _DETAILS
_NO_ERROR = {"", "0", "none", "null", "nil", "false", "no", "n/a", "ok", "success", "no error"}
_NO_ERROR |= {"no errors", "[]", "{}"}
_REFUSED = "declined|denied|rejected|refused|blocked|aborted"
_BAD_STATUS = re.compile(
    rf"(?<!no )\b(err|errors?|errored|fail|failed|failure|fatal|exception|unsuccessful|{_REFUSED}"
    r"|timed? ?out|unauthori[sz]ed|forbidden|invalid|unavailable|insufficient|rate limited|conflict"
    r"|bad request|not (ok|found|allowed|permitted))\b(?! free)|^[45]\d\d\b|失败|错误"
)
# The last two are the OpenAI Agents SDK's and pydantic-ai's words, where they set no flag.
_ERROR_TEXT = re.compile(
    r"\s*((Error|ERROR)(?![a-zS])|error:|<tool_use_error>|An error occurred while running the tool"
    r"|Unknown tool name: ')"
)
_RAISED = re.compile(
    rf"\s*({re.escape(_TRACEBACK)}|Exception in thread |panic: "
    r"|(Uncaught |Unhandled )?([\w.]*\.)?([A-Z]\w*(Error|Exception)|Exception)(:|\(|\s*$)"
    r"|[\w.]+\.(exc|exceptions?|errors?)\.[A-Z]\w+[:(]"
    r"|[\w.]+(Timeout|DoesNotExist|NotFound|Denied|Exceeded|Expired)(: (?!\d|(?i:true|false))|\())"
)
_STACK = re.compile(
    rf"^\W{{0,20}}{re.escape(_TRACEBACK)}|(Error|Exception)\b.{{0,500}}\n\s+at \S", re.MULTILINE
)
_EXITED = re.compile(
    r"\b(exit|return)(ed with)?[ _]?(exit )?(code|status)\W{1,4}?(?P<code>-?\d{1,3})\b",
    re.IGNORECASE,
)
_FAILURE_TEXT = re.compile(
    r"\W*((an? |unexpected |internal |server |tool |api |mcp |http )*"
    r"(error|exception)\b(?![ -]free)"
    r"|errors:(?!\s*(0|none|\[\]))|fatal\b|fail(ed|ure)?\b(?!\W*0\b)|unable to|could ?n[o']t"
    r"|can ?not\b|can't|invalid\b|insufficient\b|unauthori[sz]ed|forbidden\b|no such\b"
    r"|time ?out\s*([:.]|$|after|while)|rate limit (exceeded|reached)|too many requests"
    r"|something went wrong|there was an? (error|problem)|missing required|\d+ validation errors?"
    r"|connection (reset|closed|lost)|socket hang up|econn|(context )?deadline exceeded|rpc error"
    r"|gateway time-?out|response \[[45]\d\d\]|(html\W+head\W+title>)[45]\d\d|segmentation fault"
    r"|service unavailable|bad (request|gateway)|http\S* [45]\d\d\b"
    r"|[45]\d\d:? (bad|not|un[ap]|forbidden|conflict|too many|internal|serv|gateway|client)"
    r"|(?!\d+ |no |nothing )((?!as |to )[\w#'-]+,? ){0,5}"
    rf"(failed|unsuccessful|timed out|not (found|allowed|permitted|successful)|{_REFUSED}"
    r"|could not be \w+|did not (go through|succeed)|(was|has) not (been )?\w+ed)(?!\W*0\b)"
    r"(\s*([:.,!(\n-]|$)| (with|due|because|for|to|after|by)\b)"
    r"|\w+: .*(command not found|permission denied|no such file)|错误|[^\W\d]{0,8}失败)|\s*❌",
    re.IGNORECASE,
)
# A negation in the first clause, as in "Order not eligible for refund", proves nothing either way.
_POSSIBLE_FAILURE_TEXT = re.compile(
    r"killed\W*$|err\(|(the )?(operation|request) (was )?(cancell?ed|aborted|interrupted)"
    r"|[\w #',-]{0,60}?(\b(not|nothing|unable|cannot|insufficient)\b|n['’]t\b|无法|未能|不足|不能"
    r"|\b(nicht|keine?|pas|impossible|n[ãa]o|no se|non|niet|не)\b|できません|失敗|실패)"
    r"|\W*(fehler|erreur|errore|erro|fout|błąd|hata|[ée]chec|fallo|ошибка|エラー|오류)\b",
    re.IGNORECASE,
)
# Fields in text that is neither JSON nor a literal: an object's repr, YAML, XML, JSON cut short.
_WRITTEN_FIELD = re.compile(r"""(?<![\w/])(\w+)\\?["']?\s*[:=>][ \\"']*(?=([\w-]+))""")
# Tools that hand back someone else's text, in which an error is only content.
_QUOTING = {"cat", "read", "view", "open", "show", "tail", "head", "grep", "search", "browse"}
_QUOTING |= {"log", "logs", "file", "page", "document", "issue", "ticket", "email", "message"}
# These make a record or set its status, so that a bad status is their own.
_CREATING = {
    "approve",
    "book",
    "buy",
    "cancel",
    "charge",
    "create",
    "deploy",
    "exchange",
    "execute",
}
_CREATING |= {"issue", "make", "pay", "place", "post", "process", "purchase", "refund", "reserve"}
_CREATING |= {
    "retry",
    "return",
    "run",
    "schedule",
    "send",
    "ship",
    "submit",
    "transfer",
    "withdraw",
}
_EDITING = {"add", "change", "delete", "edit", "modify", "patch", "remove", "save", "set", "update"}
_ALWAYS_VERBS = _EDITING | {"create", "make", "post", "send", "submit"}
# A name such as `order_status` has no verb, but may well be a lookup's.
_LOOKUP_NOUNS = {"status", "state", "detail", "details", "info", "history", "summary", "tracking"}
_SHOWS_TEXT = re.compile(
    r"\s*(cd \S+ && )?(cat|head|tail|less|grep|rg|nl|sed -n|git (log|show|diff|grep)|\w+ logs)\b"
    r"[^;&>\n]*"
)


def error_text(error: Any) -> str | None:
    """What a filled `error` field says, without its stack trace."""
    if not error:
        return None
    content = first(error, "message", "type") if isinstance(error, dict) else None
    message = "failed" if error is True else as_text(content or error)
    head, _, stack = message.partition(_TRACEBACK)
    return head.strip() or stack.strip().rpartition("\n")[2] or None


def flagged_error(record: Json, result: Any = None) -> str | None:
    """The failure that a record declares beside its result, by a message, a flag or a status."""
    if error := error_text(first(record, "error", "error_msg", "error_message", "exception")):
        return error
    status = lowered(record.get("status"))
    if status in ("cancelled", "canceled") or _is_bad(status):
        return text(result) or status
    if any(_flags_failure(_name(key), value) for key, value in record.items()):
        return text(result) or "failed"
    return None


def inferred_failure(
    call: Json,
    result: Any,
    *,
    pattern: re.Pattern[str] | None = None,
    changes_state: Callable[[str], bool] = _BY_NAME,
    succeeded: bool = False,
) -> tuple[str | None, bool]:
    """The failure that a call's result shows, or else whether the result is ambiguous.

    `succeeded` means that the file states that there is no failure.
    """
    if result is None:
        return None, False
    tool, arguments = call.get("tool") or "", call.get("arguments")
    command = arguments if isinstance(arguments, str) else first(arguments, "command", "cmd")
    shows_text = isinstance(command, str) and bool(_SHOWS_TEXT.fullmatch(command))
    mutates = changes_state(tool) and not shows_text and not _is_named_lookup(tool, arguments)
    quotes = not mutates and (succeeded or shows_text or not _QUOTING.isdisjoint(words(tool)))
    by_words = not (pattern or shows_text or (succeeded and (command or not mutates)))
    data = decoded(result)
    reader = _ResultReader(tool, as_dict(arguments), mutates, quotes, by_words, bool(command))
    may_have_failed = reader.shows_failure(data)
    if may_have_failed and reader.strictest().shows_failure(data):
        error = as_dict(data).get("error")
        return (_is_filled(error) and error_text(error)) or as_text(result), False
    if pattern and pattern.search(as_text(result)):
        return as_text(result), False
    return None, may_have_failed


def _is_named_lookup(tool: str, arguments: Any) -> bool:
    """As `order_status(order_id)`, whose only argument shows that "order" is no verb."""
    if len(as_dict(arguments)) != 1:
        return False
    record, _, rest = own_name(tool).partition("_")
    return rest in _LOOKUP_NOUNS and _name(*arguments) == f"{record}id"


def mark_failures(
    trace: Trace, pattern: str | None = None, changes_state: Callable[[str], bool] = _BY_NAME
) -> Trace:
    """The trace with its results read again, by what a suite knows of the tools.

    `pattern` replaces the rules on a result's words, such as that it starts with "Error". Failures
    that the file flagged stay, as do those that fields, exit codes and tracebacks show.

    >>> call = {"index": 1, "kind": "tool_call", "tool": "pay", "result": "NO FUNDS"}
    >>> mark_failures(Trace(id="a", steps=[call]), "^NO").steps[0].error
    'NO FUNDS'
    """
    compiled = re.compile(pattern) if pattern else None

    def marked(step: Step) -> Step:
        if step.kind != "tool_call" or (step.error is not None and not step.error_inferred):
            return step
        error, ambiguous = inferred_failure(
            {"tool": step.tool, "arguments": step.arguments},
            step.result,
            pattern=compiled,
            changes_state=changes_state,
            succeeded=step.error is None and not step.ambiguous,
        )
        if (error, ambiguous) == (step.error, step.ambiguous):
            return step
        update = {"error": error, "error_inferred": error is not None, "ambiguous": ambiguous}
        return step.model_copy(update=update)

    return trace.model_copy(update={"steps": [marked(step) for step in trace.steps]})


@dataclass(frozen=True)
class _ResultReader:
    """How the result of one call is to be read."""

    tool: str
    arguments: Json
    mutates: bool
    """The call should change something, so any sign of failure is about the call."""
    quotes: bool
    """Its text is someone else's, such as a file's."""
    by_words: bool
    """Words such as "Error" count, and not only fields, exit codes and tracebacks."""
    is_command: bool
    strict: bool = False
    """Only a failure that is surely of the whole call counts."""

    def strictest(self) -> "_ResultReader":
        """A reader of certain failures only. A tool that may be a lookup counts as one."""
        name = own_name(self.tool).split("_")
        has_verb = _ALWAYS_VERBS.intersection(name) or _CREATING.intersection(name[:-2])
        may_look_up = name[0] == "track" or (name[-1] in _LOOKUP_NOUNS and not has_verb)
        return replace(self, strict=True, mutates=self.mutates and not may_look_up)

    def shows_failure(self, value: Any, depth: int = 0) -> bool:
        if depth > _MAX_DEPTH:
            return False
        if isinstance(value, dict):
            return self._in_object(value, depth)
        if isinstance(value, list):
            items = value if self.mutates else value[:1] if _is_text_block(value) else []
            failed = [self.shows_failure(decoded(item), depth + 1) for item in items]
            is_batch = all(isinstance(it, dict) and not _is_text_block([it]) for it in items)
            return any(failed) and (all(failed) or not (self.strict and is_batch))
        if isinstance(value, str):
            return self._in_text(value)
        return self.mutates and value is False and not self._was_asked(value)

    def _in_object(self, given: Json, depth: int) -> bool:
        fields = {_name(key): value for key, value in given.items()}
        is_envelope = fields.keys() <= _ENVELOPE
        if self.mutates:
            asked = {_name(key): value for key, value in self.arguments.items()}
            if self.strict and not is_envelope and self._may_have_failed_before(fields, asked):
                return any(_flags_failure(key, fields[key]) for key in _SUCCESS & fields.keys())
            own = {key: it for key, it in fields.items() if key not in asked or asked[key] != it}
            if any(self._says_not_done(key, it, fields) for key, it in own.items()):
                return True
        elif _lookup_failed(fields, is_envelope):
            return True
        if any(as_name(fields.get(key)) == "0" for key in _EXIT & fields.keys()):
            return False  # Whatever a command printed, it ended well.
        if not self.mutates:
            inner = fields.get("content") if _is_text_block(fields.get("content")) else None
            inner = fields["text"] if _is_text_block([given]) else inner
            return self.shows_failure(decoded(inner), depth + 1)
        is_done = any(fields[key] is True for key in _SUCCESS & fields.keys())
        for key, value in own.items():
            wraps = key in _WRAPPERS or key in self._words or len(fields) == 1
            # In a record, and beside a success flag, most text is what was written or sent.
            reports = not is_done and (key in _REPORTS or (is_envelope and key in _WRAPPERS))
            value = decoded(value) if wraps or reports else None
            is_read = reports or isinstance(value, dict | list)
            if is_read and self.shows_failure(value, depth + 1):
                return True
        return False

    def _may_have_failed_before(self, record: Json, asked: Json) -> bool:
        """Whether a record has a bad status that the call would have left as it was."""
        name = words(own_name(self.tool))
        makes = _EDITING.isdisjoint(name[:1]) and not _CREATING.isdisjoint(name)
        if makes or self.is_command or not _STATUS.isdisjoint(asked) or record.get("iserror"):
            return False
        if _is_error(record.get("status")) and record.keys() & {"message", "error"}:
            return False
        return any(_is_bad(it) for key, it in record.items() if key.endswith(("status", "state")))

    def _says_not_done(self, key: str, value: Any, fields: Json) -> bool:
        if _flags_failure(key, value) or (key in _ERRORS and _is_filled(value)):
            return True
        if self._counts_weak_signs and _is_weak_failure_sign(key, value, fields):
            return not self._was_asked(value)
        if key in _WRITTEN and _is_false(value) and not (self.strict or self.is_command):
            # An upsert says which of the two it did.
            return not any(fields.get(other) is True for other in _WRITTEN)
        if _is_false(value):  # As in `"refunded": false`.
            return key.endswith("ed") and self._words.intersection((key[:-1], key[:-2])) != set()
        is_status = key in _STATUS or (
            key == "code" and ("message" in fields or fields.keys() <= _ENVELOPE)
        )
        is_status |= key.endswith("status") and (key[:-6] in self._words or len(fields) == 1)
        is_status |= key in ("result", "type") and " " not in str(value) and "id" not in fields
        return is_status and _is_bad(value) and not self._was_asked(value)

    def _in_text(self, content: str) -> bool:
        head = content[:300]
        exited = _EXITED.search(head) or _EXITED.search(content[-100:])
        if exited and (self.mutates or self.is_command):
            return exited["code"] != "0"
        if self.by_words and _ERROR_TEXT.match(head):
            return True
        if self.quotes:
            return False
        if _RAISED.match(head):
            return True
        if not self.mutates:
            return False
        if _STACK.search(content):
            return True
        written = dict(reversed(_WRITTEN_FIELD.findall(head)))
        signs = _SUCCESS | _STATUS | {"iserror"}
        kept = {k: v for k, v in written.items() if _name(k) in signs or words(k)[-1:] == ("id",)}
        if self._in_object(kept, _MAX_DEPTH):
            return True
        if self.by_words and self._counts_weak_signs and _POSSIBLE_FAILURE_TEXT.match(head):
            return True
        found = _FAILURE_TEXT.match(head) if self.by_words else None
        return bool(found and not any(map(self._is_purpose, words(found[0]))))

    def _was_asked(self, value: Any) -> bool:
        """Whether the call asked for this value, as `set_status(status="failed")` is."""
        given = (lowered(as_text(argument)) for argument in self.arguments.values())
        return lowered(as_text(value)) in given or self._is_purpose(lowered(value))

    def _is_purpose(self, state: str) -> bool:
        """As "rejected" is of `reject_claim`, and "failed" of `mark_failed`."""
        verbs = {state[:-1], state[:-2], state[:-3], f"{state[:-3]}y"}
        is_named = state in ("failed", *_REFUSED.split("|")) and words(self.tool)[-1:] == (state,)
        return is_named or (state.endswith("ed") and not verbs.isdisjoint(self._words))

    @cached_property
    def _counts_weak_signs(self) -> bool:
        """Whether weak signs count. They are common in what lookups and programs give back."""
        verbs = (_CREATING | _EDITING) - {"run", "execute"}
        return not (self.strict or self.is_command or self._words.isdisjoint(verbs))

    @cached_property
    def _words(self) -> set[str]:
        return set(words(self.tool))


def _lookup_failed(fields: Json, is_envelope: bool) -> bool:
    """Among other fields, a status or a flag describes the record that was found."""
    status = fields.get("status")
    is_error = _is_error(status)
    if _is_filled(fields.get("error")):
        return is_envelope or is_error or not _is_bad(status)
    if not is_envelope:
        return fields.get("iserror") is True
    return is_error or any(
        _flags_failure(key, value)
        or (key in _ERRORS and _is_filled(value))
        or (key in _STATUS - {"status", "state", "outcome"} | {"code"} and _is_bad(value))
        for key, value in fields.items()
    )


def _is_weak_failure_sign(key: str, value: Any, fields: Json) -> bool:
    """A sign that is weak, and counts only where no record stands beside it."""
    if not fields.keys() <= _ENVELOPE | _DONE or any(fields.get(it) is True for it in _SUCCESS):
        return False
    if key == "code":  # Many APIs answer 0 or 200 for success, and their own number otherwise.
        return type(value) is int and value not in (0, 1) and not 200 <= value < 400
    if key == "status" and isinstance(value, str):
        return words(value)[:1] in (("not",), ("nok",), ("ko",), ("cancelled",), ("canceled",))
    if key == "detail":  # FastAPI's error has no other field
        return len(fields) == 1 and isinstance(value, list) and bool(value)
    return (key in _DONE and _is_false(value)) or (key in _SUCCESS and value is None)


def _flags_failure(key: str, value: Any) -> bool:
    if key in _SUCCESS:
        return _is_false(value) or value == 0 or lowered(value) in ("0", "no")
    if key in _FAILURE:
        return value is True or lowered(value) == "true"
    if key in _EXIT:  # A shop's `return_code` is no exit code.
        return bool(re.fullmatch(r"-?[1-9]\d{0,2}", as_name(value) or ""))
    return key in _ERROR_CODES and _is_filled(value)


def _is_false(value: Any) -> bool:
    return value is False or lowered(value) == "false"


def _is_error(status: Any) -> bool:
    return lowered(status) in ("error", "err") or bool(re.match(r"[45]\d\d\b", str(status)))


def _is_bad(status: Any) -> bool:
    written = as_name(status) or ""
    return 0 < len(written) <= 60 and bool(_BAD_STATUS.search(" ".join(words(written))))


def _is_filled(error: Any) -> bool:
    if isinstance(error, dict):
        return error.get("code") != 0 and any(map(_is_filled, error.values()))
    if isinstance(error, list):
        return any(map(_is_filled, error))
    return lowered(error) not in _NO_ERROR if isinstance(error, str) else bool(error)


def _is_text_block(blocks: Any) -> bool:
    """As an MCP server wraps its answer."""
    block = as_dict(blocks[0]) if isinstance(blocks, list) and len(blocks) == 1 else {}
    return block.get("type") == "text" and "text" in block


def _name(key: Any) -> str:
    return str(key).lower().replace("_", "").replace("-", "").replace(" ", "")


def decoded(value: Any) -> Any:
    """The value that a text holds, as JSON or as Python prints it."""
    if not isinstance(value, str):
        return value
    bare = value.strip().removeprefix("```json").strip("`\n ")
    if not bare.startswith(("{", "[", '"', "(")) and bare.lower() != "false":
        return value
    with suppress(ValueError, RecursionError):
        return decoded(json.loads(bare))
    if len(bare) < 100_000:
        errors = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError)
        with suppress(*errors), warnings.catch_warnings(action="ignore"):
            literal = ast.literal_eval(bare)
            return list(literal) if isinstance(literal, tuple) else literal
    return value
