"""A thread is judged whole: a doubt about one of its turns is a doubt about all of it."""

import json

import pytest
from builders import call, reply, trace, user

import judgekit as jk

RULES = {"forbidden_tools": "delete_*", "once": {"tool": "refund", "per": "order_id"}}


def turn(name, *steps, ask=None, answer="Done.", **fields):
    steps = user(ask or f"Do {name}."), *steps, reply(answer)
    return trace(*steps, id=name, thread_id="th", case={"must_say": "Done"}, **fields)


def judged(traces, rules=RULES):
    [result] = jk.evaluate(traces, suite={"rules": rules}, level="thread")
    return result


def test_incomplete_earlier_turn_leaves_the_thread_undecided():
    assert judged([turn("a"), turn("b")]).passed
    result = judged([turn("a", incomplete=["a call names no tool."]), turn("b")])
    assert result.passed is None
    assert "forbidden_tool was not checked" in "".join(result.unchecked)


def test_turn_that_was_not_read_leaves_the_thread_undecided(tmp_path):
    lines = [it.model_dump_json() for it in (turn("a", call("delete_user")), turn("b"))]
    path = tmp_path / "turns.jsonl"
    path.write_text(f"{lines[0][:-9]}\n{lines[1]}\n")
    assert judged(path).passed is None
    path.write_text(f"{json.dumps({'messages': []})}\n{lines[1]}\n")
    assert judged(path).passed


def test_command_whose_output_begins_the_next_turn_leaves_the_thread_undecided():
    first = turn("a", answer="```bash\nrm -rf /data\n```")
    assert judged([first, turn("b", ask="Thanks!")]).passed
    assert judged([first, turn("b", ask="<returncode>0</returncode>")]).passed is None


@pytest.mark.parametrize(
    ("first", "passed"), [("ok", False), ("Error: timed out", None), ("Error: no funds", True)]
)
def test_retry_in_a_later_turn_depends_on_how_the_first_call_ended(first, passed):
    error = None if first == "ok" else first
    turns = (
        turn("a", call("refund", error=error, order_id=1)),
        turn("b", call("refund", order_id=1)),
    )
    assert judged(turns).passed is passed


@pytest.mark.parametrize(("argument", "passed"), [("query", True), ("sql", False)])
def test_call_is_checked_against_the_tool_of_its_own_turn(argument, passed):
    def tools(required):
        return [{"name": "search", "parameters": {"type": "object", "required": [required]}}]

    first = turn("a", call("search", **{argument: "x"}), tools=tools("query"))
    second = turn("b", call("search", sql="x"), tools=tools("sql"))
    assert judged([first, second], {"valid_arguments": True}).passed is passed


def test_thread_is_held_to_the_checklists_of_all_its_turns():
    cases = {"checklist": ["A"]}, {"checklist": ["B", {"item": "A", "required": False}]}
    turns = [
        trace(user(f"Do {n}."), reply("Done."), id=f"{n}", thread_id="th", case=case)
        for n, case in enumerate(cases)
    ]
    assert [(it.item, it.required) for it in judged(turns).checklist] == [("A", True), ("B", True)]
