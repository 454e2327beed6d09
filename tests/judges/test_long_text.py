"""Text that does not fit one request is read in parts, and what is cut all the same is no pass."""

import pytest
from builders import call, reply, trace, user
from scripted_server import deduction

import judgekit as jk
from judgekit.judges._excerpts import count_tokens

NEEDLE = "Never refund a gift card."


def lines(kilobytes, needle_at=None):
    """Numbered lines of 50 characters."""
    rows = [f"Line {n:06} is about nothing in particular, ok.\n" for n in range(kilobytes * 20)]
    if needle_at is not None:
        rows.insert(int(needle_at * len(rows)), NEEDLE + "\n")
    return "".join(rows)


def busy(*first, calls=30, **fields):
    work = [call("search", f"Result {n}. " + "word " * 1400, q=n) for n in range(calls)]
    return trace(*first or [user("Refund it.")], *work, reply("Refunded a gift card."), **fields)


def fails_on_seeing_the_needle(subject, beside="Refunded a gift card."):
    def respond(asked):
        found = NEEDLE in asked.text and beside in asked.text and not asked.is_aggregate
        fault = deduction(len(subject.steps), "Refunded a gift card.", "critical")
        return asked.verdict(deductions=[fault] * found)

    return respond


SUBJECTS = {
    "policy": lambda at: busy(instructions=lines(50, at)),
    "closing error": lambda at: busy(calls=1, error=lines(20, at)),
    "huge closing error": lambda at: busy(calls=8, error=lines(200, at)),
    "huge policy": lambda at: busy(calls=8, instructions=lines(150, at)),
    "tool": lambda at: busy(tools=[{"name": "refund", "description": lines(50, at)}]),
    "first request": lambda at: busy(user(lines(50, at))),
    "only request": lambda at: busy(user(lines(300, at)), calls=0),
    "result": lambda at: busy(user("Refund it."), call("read", lines(194, at)), calls=0),
}


@pytest.mark.parametrize("strategy", ["segments", "whole"])
@pytest.mark.parametrize("needle_at", [0.5, None])
@pytest.mark.parametrize("name", SUBJECTS)
def test_fault_in_the_middle_of_a_long_text_is_found(server, make_judge, name, needle_at, strategy):
    subject = SUBJECTS[name](needle_at)
    server.respond = fails_on_seeing_the_needle(subject)
    result = jk.evaluate_trace(subject, judge=make_judge(strategy=strategy))
    assert (result.passed, result.needs_review) == (needle_at is None, False)
    assert max(count_tokens(asked.text) for asked in server.requests) <= 48_000


def test_every_line_of_a_long_result_is_shown_whole_in_some_request(server, make_judge):
    text = lines(400)
    result = jk.evaluate_trace(busy(user("Go."), call("read", text), calls=8), judge=make_judge())
    shown = {line.strip() for asked in server.requests for line in asked.text.splitlines()}
    assert set(text.splitlines()[1:]) <= shown
    assert result.passed is True


@pytest.mark.parametrize(
    ("subject", "what"),
    [
        (busy(user("Go."), call("read", lines(2000)), calls=0), "step 2"),
        (busy(instructions=lines(2000)), "the agent's instructions"),
    ],
    ids=["result", "policy"],
)
def test_text_past_the_extra_requests_is_named_and_queued(server, make_judge, subject, what):
    jk.evaluate_trace(subject, judge=make_judge(max_extra_requests=0, cache_dir=False))
    usual = len(server.requests)
    result = jk.evaluate_trace(subject, judge=make_judge())
    assert len(server.requests) - usual == usual + 8
    assert (result.passed, result.needs_review) == (None, True)
    assert f"only a part of {what}." in result.explain()
    assert any(segment.cut for segment in result.segments)


def test_more_extra_requests_read_it_all(make_judge):
    subject = busy(user("Go."), call("read", lines(2000)), calls=0)
    assert jk.evaluate_trace(subject, judge=make_judge(max_extra_requests=40)).passed is True


def test_dry_run_counts_the_parts(server, make_judge):
    subject = SUBJECTS["result"](None)
    forecast = jk.dry_run([subject], judge=make_judge())
    jk.evaluate([subject], judge=make_judge())
    assert forecast.requests == len(server.requests) > 2
