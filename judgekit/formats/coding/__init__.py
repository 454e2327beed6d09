"""Coding agents' logs."""

from typing import Any

from judgekit.formats._values import Json
from judgekit.formats.coding import (
    _command_line,
    _mini_swe_agent,
    _openhands,
    _openhands_run,
    _openhands_sdk,
    _swe_agent,
)

FORMATS: tuple[Any, ...] = (
    (("swe_agent",), _swe_agent.is_swe_agent, _swe_agent.read_swe_agent),
    (("mini_swe_agent",), _mini_swe_agent.is_mini_swe_agent, _mini_swe_agent.read_mini_swe_agent),
    (("mini_swe_agent",), _mini_swe_agent.is_response, _mini_swe_agent.read_response),
    (("openhands",), _openhands_run.is_run, _openhands_run.read_run),
    (("openhands",), _openhands.is_single_event, _openhands.read_event),
    (("openhands",), _openhands_sdk.is_event, _openhands_sdk.read_event),
    *_command_line.FORMATS,
)


def is_openhands_event(record: Json) -> bool:
    return _openhands.is_single_event(record) or _openhands_sdk.is_event(record)
