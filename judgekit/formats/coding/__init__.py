"""Coding agents' logs."""

from typing import Any

from judgekit.formats.coding import _command_line
from judgekit.formats.coding._mini_swe_agent import is_mini_swe_agent, read_mini_swe_agent

FORMATS: tuple[Any, ...] = (
    (("mini_swe_agent",), is_mini_swe_agent, read_mini_swe_agent),
    *_command_line.FORMATS,
)
