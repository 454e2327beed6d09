"""The formats of command-line agents."""

from typing import Any

FORMATS: tuple[Any, ...] = ()
