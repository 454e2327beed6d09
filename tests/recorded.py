"""Two tools to record, and the traces that come of it."""

import asyncio

import judgekit as jk
from judgekit.recording import tool


@tool
def echo(value):
    return value


@tool
async def wait(value):
    await asyncio.sleep(0.001)
    return value


def loaded(path):
    traces = jk.load_traces(path)
    assert traces.notices == []
    return list(traces)
