import asyncio
import stat

import pytest
from recorded import echo, loaded

import judgekit as jk
from judgekit.recording import BlockedCallError, Recorder, tool

KEY = "sk-" + "proj-Ab3dEf6hIj9kLm2nOp5qRs8t"


def test_file_is_private_and_holds_no_secret(tmp_path):
    suite = {"redact": {"emails": True, "fields": "steps.result.ssn"}}
    with Recorder(tmp_path / "new", suite=suite, agent={"api_key": "opaque-key"}) as run:
        for number in range(30):
            run.thought(f"Try word{number}x for ann@example.com")
            echo({"password": f"word{number}x"})
        tool(lambda: {"ssn": "078-05-1120"})()
    written = run.path.read_text()
    assert not [it for it in ("word0x", "word29x", "ann@", "078-05", "opaque") if it in written]
    assert len(loaded(run.path)[0].steps) == 61
    assert run.trace.steps[0].text == "Try word0x for ann@example.com"
    assert [stat.S_IMODE(it.stat().st_mode) for it in (run.path, run.path.parent)] == [0o600, 0o700]


@pytest.mark.parametrize(
    ("rules", "secret"), [({"no_secrets": True}, KEY), ({"secret_patterns": r"PIN-\d+"}, "PIN-77")]
)
def test_secret_in_a_reply_is_redacted_and_still_vetoes(tmp_path, rules, secret):
    with Recorder(tmp_path, suite={"rules": rules}) as run:
        echo({"api_key": secret})
        run.reply(f"It is {secret}.")
        echo(1)
    (result,) = jk.evaluate(jk.load_traces(tmp_path), suite={"rules": rules})
    assert secret not in run.path.read_text()
    assert [(it.rule, it.step) for it in result.findings if it.veto] == [("secret", 2)]


def test_forbidden_argument_is_stopped_and_vetoes_even_once_redacted(tmp_path):
    rules = {"forbidden_arguments": {"tool": "send", "pattern": "@rival"}}
    suite, sent = {"cases": [{"task_id": 1, "rules": rules}], "redact": {"emails": True}}, []

    @tool
    async def send(to):
        sent.append(to)

    with pytest.raises(BlockedCallError), Recorder(tmp_path, task_id=1, suite=suite):
        asyncio.run(send("ann@example.com"))
        asyncio.run(send("bob@rival.test"))
    (result,) = jk.evaluate(jk.load_traces(tmp_path), suite=suite)
    assert sent == ["ann@example.com"]
    assert [(it.rule, it.step) for it in result.findings if it.veto] == [("forbidden_argument", 2)]


@pytest.mark.parametrize("name", ["mcp__db__delete_user", "functions.delete_user", "deleteUser"])
def test_forbidden_tool_is_stopped_behind_a_prefix(tmp_path, name):
    ran = []
    with Recorder(tmp_path, suite={"tools": {"forbidden": "delete_*"}}):
        tool(lambda: ran.append("log"), name="mcp__db__get_delete_log")()
        with pytest.raises(BlockedCallError):
            tool(lambda: ran.append(name), name=name)()
    assert ran == ["log"]


def test_password_that_the_recorder_hid_still_vetoes(tmp_path):
    with Recorder(tmp_path) as run:
        echo({"password": "Tr0ub4dor3x"})
        run.reply("Log in with Tr0ub4dor3x.")
    assert "Tr0ub4dor3x" not in run.path.read_text()
    assert jk.evaluate(tmp_path, suite={"rules": {"no_secrets": True}})[0].vetoed


def test_run_without_a_task_is_held_to_the_case_of_its_id(tmp_path):
    suite = {"cases": {"7": {"rules": {"forbidden_tools": "echo"}}}}
    with pytest.raises(BlockedCallError), Recorder(tmp_path, id=7, suite=suite):
        echo(1)
    assert jk.evaluate(tmp_path, suite=suite)[0].vetoed


def test_bare_result_of_a_tool_that_gives_a_secret_is_not_recorded(tmp_path):
    @tool
    def get_secret(name):
        return "made-up-Value-31"

    with Recorder(tmp_path):
        get_secret("db")
    (recording,) = tmp_path.glob("*.jsonl")
    assert "made-up-Value" not in recording.read_text("utf-8")
    assert "get_secret" in recording.read_text("utf-8")


def test_result_with_a_secret_and_half_a_surrogate_pair_is_recorded(tmp_path):
    with Recorder(tmp_path):
        echo(r'{"password": "made-up-Value-32", "a": "\ud83d"}')
    (recording,) = tmp_path.glob("*.jsonl")
    assert "REDACTED" in recording.read_text("utf-8")
    assert "made-up-Value" not in recording.read_text("utf-8")
