"""What judges and people read of a call, and which definition it is checked against."""

import base64
import json
import random

import pytest

import judgekit as jk
from judgekit.formats import load_traces
from judgekit.schema import Step

NOISE = random.Random(0).randbytes(900)
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + NOISE).decode()
JPEG = base64.urlsafe_b64encode(b"\xff\xd8\xff\xe0" + NOISE).decode()
UNKNOWN = base64.b64encode(NOISE).decode()


def content(**fields):
    return Step(index=1, kind="tool_call", tool="t", **fields).content


@pytest.mark.parametrize(
    "value",
    [
        json.dumps({"state": "已退款 😀"}),
        json.dumps(["已退款 😀"]),
        json.dumps("已退款 😀"),
        json.dumps({"body": json.dumps({"state": "已退款 😀"})}),
        {"body": json.dumps({"state": "已退款 😀"})},
        "Found: " + json.dumps({"state": "已退款 😀"}),
        json.dumps({"state": "已退款 😀, and more"})[:-8],
    ],
)
def test_escapes_in_json_are_undone(value):
    assert "已退款 😀" in content(result=value)
    assert "已退款 😀" in content(arguments=value)
    assert "已退款 😀" in content(error=value if isinstance(value, str) else json.dumps(value))


@pytest.mark.parametrize(
    "text", [r'print("\u5df2")', r'{"path": "C:\\users\\u5df2"}', r'{"half": "\ud83d"}']
)
def test_escapes_that_are_meant_or_broken_stay(text):
    assert content(result=text) == f"t()\nresult: {text}"


@pytest.mark.parametrize(
    "result",
    [
        [{"text": "A chart"}, {"image": {"format": "png", "source": {"bytes": PNG}}}],
        ["A chart", {"image": {"format": "bmp", "source": {"bytes": UNKNOWN}}}],
        ["A chart", {"data": JPEG, "media_type": "image/jpeg", "kind": "binary"}],
        ["A chart", {"data": UNKNOWN, "media_type": "image/heic", "kind": "binary"}],
        {"title": "A chart", "inlineData": {"mimeType": "image/png", "data": PNG}},
        {"title": "A chart", "screenshot": PNG},
        f"A chart: {PNG}",
        "A chart\n" + base64.encodebytes(base64.b64decode(PNG)).decode(),
        f"A chart: BinaryContent(data={base64.b64decode(PNG)!r}, media_type='image/png')",
    ],
    ids=range(9),
)
@pytest.mark.parametrize("spell", [lambda it: it, json.dumps, str], ids=["value", "json", "repr"])
def test_image_in_a_result_becomes_a_placeholder(result, spell):
    step = {"type": "tool_call", "tool": "plot", "args": {}, "output": spell(result)}
    read = json.dumps(load_traces({"steps": [step]})[0].calls[0].result)
    for shown in (read, content(result=spell(result))):
        assert "A chart" in shown
        assert "[image]" in shown
        assert len(shown) < 220


@pytest.mark.parametrize("data", ["ab12" * 80, base64.b64encode(b"plain text " * 40).decode()])
def test_digits_and_encoded_text_are_kept(data):
    assert data in content(result={"data": data})


def trajectory(agent, schema_needs, given, **fields):
    tool = {"name": "search", "parameters": {"type": "object", "required": [schema_needs]}}
    call = {"tool_call_id": agent, "function_name": "search", "arguments": {given: "x"}}
    step = {"source": "agent", "tool_calls": [call], "observation": {"results": [{"content": "x"}]}}
    about = {"name": agent, "tool_definitions": [tool]}
    return {"schema_version": "ATIF-v1.8", "agent": about, "steps": [step], **fields}


def in_atif(given):
    helper = trajectory("stock", "sku", given)
    return trajectory("catalogue", "query", "query", subagent_trajectories=[helper])


def in_spans(given):
    def span(number, agent, needs, argument):
        tool = {"name": "search", "parameters": {"type": "object", "required": [needs]}}
        call = {"type": "tool_call", "id": agent, "name": "search", "arguments": {argument: "x"}}
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.agent.name": agent,
            "gen_ai.tool.definitions": [tool],
            "gen_ai.output.messages": [{"role": "assistant", "parts": [call]}],
        }
        return {"traceId": "a", "spanId": number, "parentSpanId": "f", "attributes": attributes}

    return [span("1", "catalogue", "query", "query"), span("2", "stock", "sku", given)]


@pytest.mark.parametrize("record", [in_atif, in_spans])
@pytest.mark.parametrize(("given", "invalid"), [("sku", []), ("query", [2])])
def test_each_agents_call_is_checked_against_its_own_tool(record, given, invalid):
    result = jk.evaluate_trace(record(given), suite={"rules": {"valid_arguments": True}})
    assert [it.step for it in result.findings if it.rule == "valid_arguments"] == invalid
