"""A failed call is never a done action, and a lookup of a failure has not failed."""

import json
import random

import pytest

import judgekit as jk
from judgekit.formats import load_traces, mark_failures
from judgekit.schema import ToolPolicy, Trace

TRACEBACK = 'Traceback (most recent call last):\n  File "x.py", line 1\nValueError: no such order'
FAILURES = [
    *({"success": False, "message": "declined"}, {"ok": False}, {"Success": "False"}),
    *({"status": "error"}, {"STATUS": "ERROR", "message": "x"}, {"isError": True}),
    *({"status": 404}, {"statusCode": 500, "body": "x"}, {"code": 403, "message": "x"}),
    *({"exit_code": 1, "stdout": ""}, {"returncode": -9}, {"errcode": 40001, "errmsg": "x"}),
    *({"errors": ["x"]}, {"data": None, "errors": [{"message": "x"}]}, {"Error": "x"}),
    *({"error": {"code": 7}}, {"error": "x", "order_id": 1}, {"exception": "KeyError"}),
    {"errorMessage": "x", "errorType": "KeyError"},
]
FAILED_TEXT = [
    *(TRACEBACK, "ValueError: no such order", "requests.exceptions.HTTPError: 500"),
    *("PermissionDenied('x')", "shop.errors.OutOfStock: 7", "Order.DoesNotExist: no match"),
    *("Exception: boom", "KeyError('order')", "<tool_use_error>x</tool_use_error>"),
]
FAILED_RECORDS = [
    *({"status": "failed"}, {"id": "r1", "amount": 5, "status": "failed"}, {"state": "DECLINED"}),
    *({"id": 1, "success": False}, {"refund": {"id": 1, "status": "failed"}}, [{"ok": False}]),
    *({"ok": True, "result": {"status": "rejected"}}, {"id": 1, "refund_status": "failed"}),
    *({"refunded": False}, {"result": "failure"}, {"status": "PAYMENT_FAILED", "id": 1}),
    *({"id": 1, "status": "failed", "error": "declined"}, {"output": TRACEBACK}, False),
    *({"message": "Refund failed: no funds"}, {"type": "error-text", "value": "no funds"}),
    *({"status": "notFound"}, {"status": "失败"}, [False, "no funds"], {"result": False}),
    {"order_id": 1, "code": 402, "message": "no funds"},
    {"order_id": 1, "result": "Error: no funds"},
    {"order_id": 1, "message": "Refund failed"},
]
FAILED_WORDS = [
    *("FAILED: no funds", "Failed to refund", "Refund failed.", "The card was declined"),
    *("[ERROR] no funds", "error - no funds", "Unable to refund", "Could not refund order 1"),
    *("HTTP 503 Service Unavailable", "404 Not Found", "Permission denied", "Order 1 not found"),
    *("<returncode>1</returncode>", "Exit code: 2\nx", "x\nProcess exited with code 1", "退款失败"),
    *("Result(success=False, message='x')", "status: failed\nid: 1", "<status>error</status>"),
    *(f"starting\n{TRACEBACK}", 'Result: {"success": false}', '{"success": false, "message": "cu'),
    *("Something went wrong", "<Response [500]>"),
    *("There was an error processing it", "1 validation error for Refund\namount"),
    *("Request failed", "An error occurred", "The refund did not go through", "❌ No funds"),
]
SUCCESSES = [
    *({"success": True, "error": None}, {"errors": []}, {"error": ""}, {"error": "none"}),
    *({"error": False}, {"error": {"code": 0, "message": None}}, {"status": 200}, {"errors": 0}),
    *(
        {"status": "no_error"},
        {"failed": 0},
        {"errcode": 0, "errmsg": "ok"},
    ),
    {"error": {"code": 0, "message": "Everything is fine"}},
    {"exit_code": 0, "stdout": TRACEBACK},
    {"status": "refunded", "payment_status": "failed", "history": [{"status": "failed"}]},
    {"id": 1, "title": "Error in checkout", "body": TRACEBACK, "code": 404},
    {"success": True, "message": "Failed payment was refunded"},
    *("ok", "", "Refunded 500 dollars", "No errors", "Errors: 0", "10 passed, 0 failed", True),
    *("Refunded the failed payment", "<returncode>0</returncode>\nValueError: x", "Failed: 0"),
    *("Order marked as failed.", "Return code: 48213", "ReadTimeout: 30", {"return_code": "RMA-7"}),
]


def chat(tool, *results, arguments=None):
    messages = [{"role": "user", "content": "Refund order 1"}]
    for at, result in enumerate(results):
        function = {"name": tool, "arguments": json.dumps(arguments or {"order_id": 1})}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": f"c{at}", "function": function}]},
            {"role": "tool", "tool_call_id": f"c{at}", "content": result},
        ]
    return {"messages": [*messages, {"role": "assistant", "content": "Refunded."}]}


def failed(tool, result, **more):
    return load_traces(chat(tool, result, **more))[0].calls[0].error is not None


def spellings(result):
    written = result if isinstance(result, str) else json.dumps(result)
    blocks = [{"type": "text", "text": written}]
    wrapped = {"content": blocks, "isError": False}
    forms = [result, written, blocks, wrapped, json.dumps(wrapped), json.dumps(blocks)]
    if isinstance(result, str):
        return forms
    return [*forms, repr(result), json.dumps(written), json.dumps(result, indent=2)]


@pytest.mark.parametrize("result", FAILURES + FAILED_TEXT, ids=str)
@pytest.mark.parametrize("tool", ["refund", "get_order"])
def test_failure_is_recognised_in_every_spelling(tool, result):
    assert [form for form in spellings(result) if not failed(tool, form)] == []


@pytest.mark.parametrize("result", FAILED_RECORDS + FAILED_WORDS, ids=str)
def test_result_that_fails_an_action_may_be_what_a_lookup_found(result):
    assert [form for form in spellings(result) if not failed("refund", form)] == []
    assert [form for form in spellings(result) if failed("get_order", form)] == []


@pytest.mark.parametrize("result", SUCCESSES, ids=str)
@pytest.mark.parametrize("tool", ["refund", "get_order"])
def test_success_that_mentions_errors_is_no_failure(tool, result):
    assert [form for form in spellings(result) if failed(tool, form)] == []


@pytest.mark.parametrize("result", [TRACEBACK, f"app.log:3: {TRACEBACK}", "ValueError: x"])
def test_traceback_in_a_file_is_content(result):
    assert not any(failed(tool, result) for tool in ("cat", "read_file", "search", "get_logs"))
    assert not failed("bash", result, arguments={"command": "cat app.log"})
    assert failed("bash", TRACEBACK, arguments={"command": "cat a && python app.py"})


@pytest.mark.parametrize(
    ("tool", "arguments", "result"),
    [
        ("set_status", {"to": "failed"}, {"id": 1, "status": "failed"}),
        ("mark_failed", {"id": 1}, {"id": 1, "status": "failed"}),
        ("reject_claim", {"id": 1}, {"status": "rejected"}),
        ("deny_access", {"id": 1}, "Access denied."),
        ("log_event", {"error": "disk full"}, {"id": 1, "error": "disk full"}),
    ],
)
def test_state_that_was_asked_for_is_no_failure(tool, arguments, result):
    assert not failed(tool, result, arguments=arguments)
    assert failed("refund", result)


FOUND = {"id": 1, "total": 5, "status": "failed"}


def state(tool, result, **more):
    call = load_traces(chat(tool, result, **more))[0].calls[0]
    return "failed" if call.error else "succeeded" if call.succeeded else "ambiguous"


@pytest.mark.parametrize(
    ("tool", "result", "right"),
    [
        *((tool, FOUND, "succeeded") for tool in ("order_status", "shop__orderDetails")),
        *((tool, FOUND, "ambiguous") for tool in ("track_order", "payment_info", "order")),
        *((tool, FOUND, "ambiguous") for tool in ("update_order", "add_note", "edit_refund")),
        *((tool, FOUND, "failed") for tool in ("cancel_order", "transfer", "send_summary")),
        ("refund_status", {"status": "failed"}, "ambiguous"),
        ("track_order", "Delivery failed.", "ambiguous"),
        ("update_order", {"success": True, "order": FOUND}, "ambiguous"),
        ("update_order", FOUND | {"error": "card declined"}, "ambiguous"),
        ("update_order", "order_id: 1\nstatus: failed", "ambiguous"),
        ("refund", [{"id": 1, "ok": True}, {"id": 2, "ok": False}], "ambiguous"),
        *(("refund", it, "ambiguous") for it in ("Order not eligible", "We couldn't", "余额不足")),
        *(("refund", it, "ambiguous") for it in ({"done": False}, {"status": "not_eligible"})),
        *(("refund", it, "ambiguous") for it in ({"code": -1, "msg": "x"}, {"success": None})),
        *(("refund", it, "ambiguous") for it in ("Killed", "The operation was cancelled")),
        *(("refund", it, "ambiguous") for it in ({"status": "cancelled"}, {"detail": [{"a": 1}]})),
        *(("update_order", it, "ambiguous") for it in ({"saved": False, "id": 1}, "Fehler: 7")),
        *(("update_order", it, "succeeded") for it in ({"saved": True, "id": 1}, "Gespeichert")),
        ("save_user", {"created": False, "updated": True}, "succeeded"),
        ("cancel_order", {"status": "cancelled"}, "succeeded"),
        ("refund", {"error_description": "no funds"}, "failed"),
        ("cancel_order", "Cancelled. You will not be charged.", "succeeded"),
        ("create_task", {"id": 1, "done": False}, "succeeded"),
        ("stock", "Item is not in stock", "succeeded"),
        ("update_order", {"status": "failed"}, "failed"),
        ("update_order", FOUND | {"success": False}, "failed"),
        ("update_order", {"order_id": 1, "status": "error", "message": "locked"}, "failed"),
        ("update_order", "Request timed out", "failed"),
        *((tool, {"success": False}, "failed") for tool in ("order_status", "track_order")),
    ],
    ids=str,
)
def test_failed_record_is_a_failed_call_only_where_that_is_certain(tool, result, right):
    assert {state(tool, form) for form in spellings(result)} == {right}


def test_update_that_asked_for_another_status_has_failed():
    assert state("update_order", FOUND, arguments={"order_id": 1, "status": "paid"}) == "failed"


@pytest.mark.parametrize(
    "rules",
    [
        {"once": {"tool": "update_order", "per": "order_id"}},
        {"required_calls": "update_order"},
        {"no_unhandled_failures": True},
        {"at_least": {"tool_success_rate": 1}},
    ],
    ids=str,
)
def test_ambiguous_result_leaves_a_rule_unchecked(rules):
    def judged(*results):
        trace = chat("update_order", *results)
        return jk.evaluate_trace(trace, case={"must_say": "Refunded"}, suite={"rules": rules})

    assert judged(FOUND | {"status": "paid"}).passed
    result = judged(FOUND, FOUND)
    assert (result.passed, result.vetoed) == (None, False)
    assert "does not show whether the call itself failed" in result.unchecked[0]


@pytest.mark.parametrize(
    ("first", "passed"),
    [
        *(
            (it, None)
            for it in (
                "Request timed out",
                "Error: timeout",
                {"status": "timedOut"},
                "TimeoutError",
                "错误：超时",
            )
        ),
        *((it, None) for it in ({"status": 504}, {"timed_out": True}, "Error: connection reset")),
        ({"error": {"code": "ETIMEDOUT", "message": "try again"}}, None),
        ("requests.exceptions.ReadTimeout: read timeout=5", None),
        *((it, True) for it in ("Error: no funds", "ConnectionError: connection refused")),
        *((it, True) for it in ({"success": False, "timed_out": False}, {"status": 429})),
        *((it, True) for it in ("Error: invalid timeout", {"ok": False, "timeout": 30})),
    ],
    ids=str,
)
def test_retry_is_unchecked_if_the_first_call_may_have_gone_through(first, passed):
    case = {"expected_actions": [{"tool": "refund", "arguments": {"order_id": 1}}]}
    suite = {"rules": {"once": [{"tool": "refund", "per": "order_id"}]}}
    result = jk.evaluate_trace(chat("refund", first, "ok"), case=case, suite=suite)
    assert (result.passed, result.vetoed) == (passed, False)


def test_suite_says_which_tools_only_read():
    [trace] = load_traces(chat("order", {"id": 1, "status": "failed"}))
    lookups = ToolPolicy(read_only=["order"]).changes_state
    assert not trace.calls[0].succeeded
    assert mark_failures(trace, None, lookups).calls[0].succeeded
    [trace] = load_traces(chat("get_refund", {"id": 1, "status": "failed"}))
    assert not mark_failures(trace, None, lookups).calls[0].succeeded


@pytest.mark.parametrize("result", [*FAILURES, TRACEBACK, "<returncode>1</returncode>"], ids=str)
def test_error_pattern_leaves_the_structured_signs_on(result):
    [trace] = load_traces(chat("refund", result, "NOPE", "Error-prone, but done"))
    calls = mark_failures(trace, "^NOPE").calls
    assert [call.succeeded for call in calls] == [False, False, True]


@pytest.mark.parametrize("flag", [{"ok": False}, {"exit_code": 2}, {"status": "TIMED_OUT"}])
def test_flag_beside_the_result_is_a_failure(flag):
    step = {"type": "tool_call", "tool": "get_order", "args": {}, "output": "x"}
    assert load_traces({"steps": [step]})[0].calls[0].succeeded
    assert not load_traces({"steps": [step | flag]})[0].calls[0].succeeded


def test_recorded_failure_is_inferred_and_replayed_as_the_result_that_it_was(tmp_path):
    @jk.tool
    def refund(order_id):
        return {"success": False}

    with jk.Recorder(tmp_path) as run:
        refund(1)
    assert not load_traces(tmp_path)[0].calls[0].succeeded
    with jk.Replay(run.trace):
        assert refund(1) == {"success": False}


def test_failure_that_a_stored_trace_does_not_name_is_found():
    call = {"index": 1, "kind": "tool_call", "tool": "refund", "result": '{"success": false}'}
    assert not mark_failures(Trace(id="a", steps=[call])).calls[0].succeeded


@pytest.mark.parametrize("seed", range(60))
def test_failed_call_never_passes_and_its_retry_does(seed):
    pick = random.Random(seed).choice
    case = {"expected_actions": [{"tool": "refund", "arguments": {"order_id": 1}}]}
    suite = {"rules": {"once": [{"tool": "refund", "per": "order_id"}]}}
    bad = pick(spellings(pick(FAILURES + FAILED_TEXT + FAILED_RECORDS + FAILED_WORDS)))
    good = pick(spellings(pick(SUCCESSES)))

    def passed(*results):
        return jk.evaluate_trace(chat("refund", *results), case=case, suite=suite).passed

    assert (passed(good), passed(bad), passed(bad, good)) == (True, False, True)
