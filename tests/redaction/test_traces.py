import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import judgekit as jk
from judgekit.graders import grade
from judgekit.redaction import Redactor
from judgekit.schema import Case, Redaction, Suite, Trace

PASSWORD = "[REDACTED:password:1]"


def trace_of(*steps, **fields):
    numbered = [{"index": index, **step} for index, step in enumerate(steps, 1)]
    return Trace(**{"id": "t", "steps": numbered, **fields})


def call(arguments=None, result=None, tool="login"):
    return {"kind": "tool_call", "tool": tool, "arguments": arguments, "result": result}


def said(text, kind="reply"):
    return {"kind": kind, "text": text}


def redacted(value, **chosen):
    return Redactor(Redaction(**chosen)).redact(value)[0]


def test_value_found_by_its_field_is_hidden_before_and_after_it():
    trace = trace_of(said("Use 用swordfish吧", "user"), call({"password": "swordfish"}))
    case = Case(must_say="swordfish", expected_state={"swordfish": 1})
    hidden, case = Redactor(Redaction()).redact(trace, case)
    assert hidden.steps[0].text == f"Use 用{PASSWORD}吧"
    assert (case.must_say, case.expected_state) == ([PASSWORD], {PASSWORD: 1})
    assert trace.steps[1].arguments == {"password": "swordfish"}


def test_different_values_get_different_placeholders():
    assert redacted([{"password": word} for word in ("first1", "second2", "first1")]) == [
        {"password": f"[REDACTED:password:{number}]"} for number in (1, 2, 1)
    ]


def test_new_value_does_not_take_a_placeholder_that_is_in_use():
    hidden = redacted({"old": PASSWORD, "password": "another1"})
    assert hidden == {"old": PASSWORD, "password": "[REDACTED:password:2]"}


@pytest.mark.parametrize(
    "spelling", ['p@ss "wörd"', r"p@ss \"w\u00f6rd\"", "p%40ss+%22w%C3%B6rd%22"]
)
def test_escaped_value_keeps_its_placeholder(spelling):
    assert redacted([{"password": 'p@ss "wörd"'}, f"sent {spelling}."])[1] == f"sent {PASSWORD}."


def test_short_value_is_not_cut_out_of_other_words():
    hidden = redacted([{"password": 4821}, {"cvv": "12"}, "4821, order 948215, 12 items", 4821])
    assert hidden[:2] == [{"password": PASSWORD}, {"cvv": "[REDACTED:key:1]"}]
    assert hidden[2:] == [f"{PASSWORD}, order 948215, 12 items", PASSWORD]


@pytest.mark.parametrize("shown", range(1, 22, 2))
def test_finding_that_cuts_a_value_off_leaks_no_part_of_it(shown):
    secret = "Zq9" + "Xw7Vu5" * 5
    trace = trace_of(call({"api_key": secret}), said(f"{'a' * (158 - shown)} {secret}"))
    case = Case(expected_answer="Paris")
    grades = grade(trace.model_copy(update={"final_answer": trace.steps[1].text}), case, Suite())
    assert f" {secret[:shown]}…" in grades.findings[0].message
    _, grades = Redactor(Redaction()).redact(trace, grades)
    assert "a [REDACTED:key:1]…" in grades.findings[0].message


def test_later_error_message_uses_the_same_placeholder():
    redactor = Redactor(Redaction())
    redactor.redact(trace_of(call({"password": "swordfish"})))
    assert redactor.text("400: bad word swordfish") == f"400: bad word {PASSWORD}"


def test_ids_names_and_kinds_survive_a_secret_that_equals_them():
    step = call({"password": "tool_call", "secret": "search"}, tool="search")
    hidden = redacted(trace_of(step | {"source_id": "search"}, id="search", task_id="search"))
    assert Trace.model_validate_json(hidden.model_dump_json()) == hidden
    assert (hidden.id, hidden.task_id, hidden.steps[0].source_id) == ("search",) * 3
    assert hidden.steps[0].content.startswith(f'search({{"password": "{PASSWORD}"')


def test_schema_that_describes_a_password_stays():
    described = {"password": {"type": "string", "description": "The user's own"}}
    tool = {"name": "login", "parameters": {"properties": described, "required": ["password"]}}
    trace = trace_of(said("Hi"), tools=[tool], agent={"settings": {"max_tokens": 100}})
    assert redacted(trace, fields="password") == trace


@pytest.mark.parametrize(
    "holder",
    [
        {"headers": [{"name": "Authorization", "value": "Bearer §"}]},
        {"headers": [["X-Api-Key", "§"]]},
        {"command": ["login", "--password", "§"]},
        {"selector": "#password", "text": "§"},
        {"credentials": {"user": "ann", "stripe": "§"}},
        {"api_keys": ["§"]},
    ],
)
@pytest.mark.parametrize("write", [lambda data: data, json.dumps, repr])
def test_credential_is_found_by_a_name_beside_it(holder, write):
    data = json.loads(json.dumps(holder, ensure_ascii=False).replace("§", "swordfish"))
    hidden = str(redacted(write(data)))
    assert "swordfish" not in hidden
    assert hidden.count("[REDACTED:") == 1


@pytest.mark.parametrize(
    "path", ["customer.name", "result.*.name", "steps[*].result.customer.name", "Cust*.name"]
)
@pytest.mark.parametrize("write", [lambda data: data, json.dumps])
def test_field_path_hides_only_what_lies_on_it(path, write):
    result = {"customer": [{"name": "Ann Lee"}], "shop": "Acme"}
    trace = trace_of(call({"name": "Widget"}, write(result)), said("Ann Lee got a Widget."))
    hidden = redacted(trace, fields=path)
    assert hidden.steps[1].text == "[REDACTED:field:1] got a Widget."
    assert "Acme" in hidden.steps[0].content


def test_json_text_stays_json():
    hidden = redacted('{"password":1234,"body":"{\\"secret\\":\\"a b\\"}"}')
    assert json.loads(hidden) == {"password": PASSWORD, "body": '{"secret": "[REDACTED:key:1]"}'}


def test_rule_in_a_traces_own_case_stays_readable():
    case = {"rules": {"forbidden_arguments": "(password=a1b2|other)"}}
    hidden = redacted(trace_of(said("Hi"), case=case))
    assert "a1b2" not in Trace.model_validate_json(hidden.model_dump_json()).model_dump_json()


def test_thousands_of_values_each_keep_their_own_placeholder():
    addresses = " ".join(f"user{number}@example.com" for number in range(5000))
    expected = " ".join(f"[REDACTED:email:{number + 1}]" for number in range(5000))
    assert redacted([addresses, f"to {addresses}"], emails=True) == [expected, f"to {expected}"]


def test_run_folder_holds_no_secret(tmp_path):
    trace = trace_of(call({"password": "swordfish"}), said("Done"), final_state={"pw": "swordfish"})
    case = {"expected_state": {"pw": "other"}}
    run = jk.evaluate([trace.model_copy(update={"case": Case(**case)})], out=tmp_path / "run")
    assert PASSWORD in run[0].explain()
    assert not [file for file in (tmp_path / "run").iterdir() if b"swordfish" in file.read_bytes()]


PARTS = [
    *("password", "token", "api_key", "Bearer ", " is ", "=", ": ", " ", "\n", '"', "'", "\\", "…"),
    *("hunter2", "swordfish", "a@b.test", "4111111111111111", "密码", "{", "}", "://", ","),
]
TEXTS = st.lists(st.sampled_from(PARTS), max_size=12).map("".join)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(TEXTS, TEXTS, TEXTS)
def test_redaction_is_repeatable_and_changes_nothing_the_second_time(first, second, third):
    trace = trace_of(said(first), call({"password": "hunter2", "secret": second}, third))
    once = redacted(trace, emails=True, cards=True)
    assert "hunter2" not in once.steps[0].text + once.steps[1].content
    assert redacted(trace, emails=True, cards=True) == once
    assert redacted(once, emails=True, cards=True) == once


def test_default_of_a_password_in_a_schema_is_hidden():
    described = {"password": {"type": "string", "default": "hunter2"}}
    trace = trace_of(said("Hi"), tools=[{"name": "login", "parameters": {"properties": described}}])
    hidden = redacted(trace).tools[0].parameters["properties"]["password"]
    assert hidden == {"type": "string", "default": PASSWORD}
