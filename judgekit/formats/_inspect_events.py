"""What an Inspect sample's events add to its messages: times, tools, tokens and sub-agents."""

from collections import defaultdict, deque
from collections.abc import Iterator

from judgekit.formats._content import read_result
from judgekit.formats._draft import Draft, settle
from judgekit.formats._exchange import read_replies
from judgekit.formats._fields import read_tools
from judgekit.formats._messages import Message
from judgekit.formats._unread import Unread, in_unknown
from judgekit.formats._usage import read_usage
from judgekit.formats._values import Json, dig, filled, label, mappings, moment, number

_OF_THE_HARNESS = (
    *("sample_init", "sample_limit", "state", "store", "sandbox", "approval", "input", "score"),
    *("score_edit", "error", "logger", "info", "step", "subtask", "span_begin", "span_end"),
    "compaction",
)


def add_events(draft: Draft, events: list[Json], messages: list[Message]) -> list[Json]:
    """Merge the events into the draft, and give the usage of each of the agent's model calls."""
    by_message: dict[str | None, list[Json]] = defaultdict(list)
    by_call: dict[tuple[str | None, ...], deque[Json]] = defaultdict(deque)
    for step in draft.steps:
        by_message[label(messages[int(step["source_id"])].raw.get("id"))].append(step)
        by_call[step.get("call_id"), step.get("tool")].append(step)
    said = {step.get("text") for step in draft.steps}
    # Steps that only the events hold, such as a sub-agent's, go after the last one that both hold.
    order = {id(step): (at, 0) for at, step in enumerate(draft.steps)}
    anchor = (
        next(
            (at for at, it in enumerate(draft.steps) if it["kind"] not in ("user", "system")),
            len(order),
        )
        - 1
    )
    replies: dict[str, deque[Json]] = defaultdict(deque)
    for step in (step for step in draft.steps if step["kind"] == "reply"):
        replies["".join(step["text"].split())].append(step)
    usages = []
    for event, agent in _of_the_agent(events):
        known = len(draft.steps)
        timing = filled(started_at=moment(event.get("timestamp")), agent=agent)
        duration = filled(duration_seconds=number(event.get("working_time")))
        own = {"source_id": label(event.get("uuid")), "parent_id": label(event.get("span_id"))}
        if event["event"] not in ("model", "tool"):
            draft.unread += in_unknown(event, "event", event["event"])
            continue
        if event["event"] == "model":
            if not event.get("error"):
                usages.append(read_usage(dig(event, "output", "usage")))
            draft.define(read_tools(event.get("tools")), agent)
            reply = next(iter(read_replies({"choices": dig(event, "output", "choices")})), None)
            steps = by_message.get(label(reply.raw.get("id")) or "", []) if reply else []
            if reply and not steps:
                draft.unread += reply.unread + [
                    Unread(
                        "a model's output that no message repeats", it.tool, it.value, it.call_id
                    )
                    for it in reply.parts
                    if it.kind == "call" and it.tool != "submit"
                ]
                steps = _submitted(reply, replies)
            for part in reply.parts if reply and not steps else []:
                if part.kind in ("text", "thought") and part.value not in said:
                    draft.add("thought", text=part.value, **own, **timing, **duration)
            for step in steps:
                step |= timing | (duration if step is steps[0] and "tool" not in step else {})
            steps = [step for step in steps if "tool" not in step]
        else:
            tool, call_id = label(event.get("function")), label(event.get("id"))
            steps = [waiting.popleft()] if (waiting := by_call.get((call_id, tool))) else []
            if not steps and tool == "submit":
                continue
            call = steps[0] if steps else draft.call(tool, event.get("arguments"), call_id, **own)
            call |= timing | duration
            if call["unfinished"] and not event.get("pending"):
                result = read_result(event, event.get("result"))
                settle(
                    call, result.value, result.error or ("failed" if event.get("failed") else None)
                )
        anchor = order[id(steps[-1])][0] if steps else anchor
        order |= {id(step): (anchor, at) for at, step in enumerate(draft.steps[known:], known + 1)}
    draft.steps.sort(key=lambda step: order[id(step)])
    return usages


def _submitted(reply: Message, replies: dict[str, deque[Json]]) -> list[Json]:
    """`react` writes a `submit` call anew as a message: the text beside it, then the answer."""
    answers = [dig(part.value, "answer") for part in reply.parts if part.tool == "submit"]
    texts = [part.value for part in reply.parts if part.kind == "text"]
    known = replies.get("".join("".join(map(str, texts + answers)).split()))
    return [known.popleft()] if texts and answers and known else []


def _of_the_agent(events: list[Json]) -> Iterator[tuple[Json, str | None]]:
    """The events, each with its agent's name, less those of the scorers."""
    agents: dict[str | None, str | None] = {}
    scorers: set[str | None] = set()
    scoring = False
    for event in events:
        kind, scores = event.get("event"), event.get("type") in ("scorer", "scorers")
        span = label(event.get("span_id"))
        if kind == "span_begin" and (begun := label(event.get("id"))):
            parent = label(event.get("parent_id"))
            named = label(event.get("name")) if event.get("type") == "agent" else None
            agents[begun] = named or agents.get(parent)
            scorers |= {begun} if scores or parent in scorers else set()
        elif kind == "step" and scores:  # Logs from before there were spans.
            scoring = event.get("action") == "begin"
        elif not scoring and span not in scorers:
            if kind and kind not in _OF_THE_HARNESS:
                yield event, agents.get(span)
            yield from _of_the_agent(mappings(event.get("events")))
