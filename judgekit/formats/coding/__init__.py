"""Coding agents' logs."""

from typing import Any

from judgekit.formats.coding import _command_line

FORMATS: tuple[Any, ...] = (*_command_line.FORMATS,)
