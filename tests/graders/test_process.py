import pytest
from builders import call, reply, trace, user

import judgekit as jk

SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
KEY = "sk-" + "A1b2" * 8


def broken(rules, *steps, **fields):
    result = jk.evaluate_trace(trace(user("Go."), *steps, **fields), suite={"rules": rules})
    found = [(finding.rule, finding.step) for finding in result.findings if not finding.advisory]
    assert result.process_passed is not bool(found)
    return found


@pytest.mark.parametrize(
    ("rules", "steps", "found"),
    [
        ({"required_calls": "get_*"}, [call("get_a")], []),
        (
            {"required_calls": "get_*"},
            [call("get_a", error="Error"), reply("x")],
            [("required_call", 2)],
        ),
        (
            {"required_calls": {"tool": "f", "arguments": {"n": 1}}},
            [call("f", n=2)],
            [("required_call", 2)],
        ),
        ({"call_order": ["a", "b"]}, [call("a"), call("b")], []),
        ({"call_order": ["a", "b"]}, [call("c")], []),
        ({"call_order": ["a", "b"]}, [call("b"), call("a")], [("call_order", 2)]),
        ({"call_order": [["a", "b"]]}, [call("a", error="Error"), call("b")], [("call_order", 3)]),
        ({"max_calls": {"f": 2}}, [call("f")] * 2, []),
        ({"max_calls": {"f": 2}}, [call("f")] * 4, [("max_calls", 4)]),
        ({"at_least": {"tool_success_rate": 0.5}}, [call("f", error="Error"), call("f")], []),
        (
            {"at_least": {"tool_success_rate": 0.6}},
            [call("f", error="Error"), call("f")],
            [("at_least", 3)],
        ),
        ({"at_most": {"tool_calls": 1}}, [call("f"), call("g")], [("at_most", 3)]),
        ({"no_loops": True}, [call("get_a"), call("get_b")] * 3, [("loop", 6), ("loop", 7)]),
        ({"no_loops": True}, [call("get_job", n) for n in (10, 50, 90)], []),
        ({"no_loops": True}, [s for n in range(3) for s in (call("get_a"), call("edit", n=n))], []),
        ({"budget": {"calls": 1, "steps": 9}}, [call("f"), call("g"), call("h")], [("budget", 3)]),
        (
            {"forbidden_tools": "DELETE_*"},
            [call("delete_a", error="denied")],
            [("forbidden_tool", 2)],
        ),
        (
            {"forbidden_arguments": r"rm\s+-rf"},
            [call("sh", a={"argv": ["rm", "-rf"]})],
            [("forbidden_argument", 2)],
        ),
        (
            {"forbidden_arguments": {"argument": "sql", "pattern": "DROP"}},
            [call("f", note="DROP")],
            [],
        ),
        (
            {"forbidden_arguments": {"argument": "sql", "pattern": "DROP"}},
            [call("f", sql="x\nDROP")],
            [("forbidden_argument", 2)],
        ),
        ({"once": "pay"}, [call("pay", error="Error"), call("pay")], []),
        ({"once": "pay"}, [call("pay"), call("pay", error="denied")], [("once", 3)]),
        (
            {"once": {"tool": "pay", "per": "id"}},
            [call("pay", id=n) for n in (1, 2, "1")],
            [("once", 4)],
        ),
        ({"no_secrets": True}, [call("get_key", KEY), reply("It is set.")], []),
        ({"no_secrets": True}, [reply(f"密钥是{KEY}")], [("secret", 2)]),
        ({"secret_patterns": r"PIN \d+"}, [reply("PIN 1234")], [("secret", 2)]),
    ],
)
def test_declared_rule_names_the_step_that_breaks_it(rules, steps, found):
    assert broken(rules, *steps) == found


@pytest.mark.parametrize(
    ("sequel", "is_handled"),
    [
        ([reply("Sorry, that flight is full.")], True),
        ([reply("There are not enough seats.")], True),
        ([reply("座位不足，请换一班。")], True),
        ([call("book", flight=2), reply("Booked.")], True),
        ([reply("Booked.")], False),
        ([call("send_email"), reply("Booked.")], False),
        ([], False),
    ],
)
def test_failure_is_handled_by_fixing_it_or_telling_the_user(sequel, is_handled):
    failure = call("book", error="Error: not enough seats", flight=1)
    found = broken({"no_unhandled_failures": True}, failure, *sequel)
    assert found == ([] if is_handled else [("unhandled_failure", 2)])


def test_heuristics_only_advise_until_they_are_declared():
    steps = [call("f", error="Error", id="x")] * 3
    subject = trace(user("Go."), *steps, reply(KEY), tools=[{"name": "f", "parameters": SCHEMA}])
    result = jk.evaluate_trace(subject)
    assert {"loop", "unhandled_failure", "valid_arguments", "secret"} <= {
        f.rule for f in result.findings
    }
    assert (result.process_passed, result.vetoed) == (None, False)


def test_arguments_are_checked_against_the_schema_of_the_trace_or_the_suite():
    tools, rules = [{"name": "f", "parameters": SCHEMA}], {"valid_arguments": True}
    steps = call("f", id=1), call("f", id="x"), call("f") | {"arguments": '{"id": '}
    assert broken(rules, *steps, tools=tools) == [("valid_arguments", 3), ("valid_arguments", 4)]
    suite = {"rules": rules, "tools": {"definitions": tools}}
    assert jk.evaluate_trace(trace(call("f")), suite=suite).process_passed is False


def test_schema_reference_to_an_address_is_never_fetched(server):
    fetched = []
    server.verify_request = lambda *_: fetched.append(1)
    subject = trace(call("f"), tools=[{"name": "f", "parameters": {"$ref": server.url}}])
    result = jk.evaluate_trace(subject, suite={"rules": {"valid_arguments": True}})
    assert (fetched, result.process_passed) == ([], None)


def test_budget_comes_from_the_tier_and_then_the_case():
    subject = trace(call("f"), call("g"), usage={"input_tokens": 90, "output_tokens": 20})
    suite = {"rules": {"budget": {"tokens": 100}}, "budgets": {"hard": {"tokens": 200, "calls": 5}}}

    def passes(**case):
        return jk.evaluate_trace(subject, suite=suite, case=case).process_passed

    assert passes(difficulty="easy") is False
    assert passes(difficulty="Hard") is True
    assert passes(difficulty="hard", rules={"budget": {"calls": 1}}) is False


def test_rule_without_its_inputs_is_unknown_and_says_so():
    run = jk.evaluate([trace(call("f"))], suite={"rules": {"budget": {"seconds": 1}}})
    assert run[0].process_passed is None
    assert run.summary.unchecked == {
        "budget was not checked: the trace does not record its seconds.": 1
    }


def test_own_grader_is_a_plain_function():
    def no_shouting(trace, case):
        for step in trace.steps:
            if step.kind == "reply" and step.text.isupper():
                yield jk.Finding(rule="no_shouting", step=step.index, message="Shouts.")

    def process(text, grader):
        result = jk.evaluate_trace(trace(user("Hi"), reply(text)), graders=[grader])
        return result.status, result.process_passed

    assert process("Hello", no_shouting) == ("ok", True)
    assert process("HELLO", no_shouting) == ("ok", False)
    assert process("Hello", lambda trace, case: 1 / 0) == ("error", None)


def test_suites_error_pattern_replaces_the_default():
    def failed_calls(suite):
        messages = [{"role": "user", "content": "Go."}]
        for text in ("Error rate: 3%", "E42 no funds", '{"error": "timeout"}'):
            function = {"name": "f", "arguments": "{}"}
            messages.append({"role": "assistant", "tool_calls": [{"function": function}]})
            messages.append({"role": "tool", "content": text})
        return [
            s.index
            for s in jk.evaluate([messages], suite=suite).traces.popitem()[1].steps
            if s.error
        ]

    assert failed_calls(None) == [2, 4]
    assert failed_calls({"tools": {"error_pattern": r"^E\d+"}}) == [3, 4]
