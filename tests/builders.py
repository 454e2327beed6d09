"""Small traces, written step by step."""

import json

from judgekit import Trace


def user(text):
    return {"kind": "user", "text": text}


def reply(text, **more):
    return {"kind": "reply", "text": text, **more}


def thought(text, **more):
    return {"kind": "thought", "text": text, **more}


def call(tool, result="ok", error=None, **arguments):
    result = None if error else result
    return {
        "kind": "tool_call",
        "tool": tool,
        "arguments": arguments,
        "result": result,
        "error": error,
    }


def trace(*steps, **fields):
    numbered = [{"index": n, "source_id": str(n), **step} for n, step in enumerate(steps, 1)]
    answer = steps[-1]["text"] if steps[-1]["kind"] == "reply" else None
    return Trace(**{"id": "t", "final_answer": answer, "steps": numbered, **fields})


def short_trace(number=0, **fields):
    steps = user(f"Refund order {1042 + number}."), call("refund", id=1042), reply("Refunded.")
    return trace(*steps, **{"id": f"short-{number}", **fields})


def long_trace(number=0, **fields):
    return trace(
        user(f"Refund order {1042 + number}."),
        call("get_order", {"status": "paid", "amount": 59.9, "note": "RAW-ONLY"}, id=1042),
        reply("It is 59.90. Shall I refund it?"),
        user("Yes, and send a receipt."),
        call("refund", error="Error: timed out", id=1042, amount=5990),
        call("refund", {"status": "refunded"}, id=1042, amount=59.9),
        call("send_email", to="pat@example.com"),
        user("Is it done?"),
        call("get_order", {"status": "refunded"}, id=1042),
        reply("Refunded 59.90, LAST-WORDS."),
        **{"id": f"long-{number}", **fields},
    )


def write_traces(path, traces):
    path.write_text("".join(each.model_dump_json() + "\n" for each in traces), "utf-8")
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]
