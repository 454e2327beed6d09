"""Formats that store a run as spans, one for each model or tool call."""

from typing import Any

FORMATS: tuple[Any, ...] = ()
