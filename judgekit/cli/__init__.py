"""The commands: thin callers of the rooms below."""

from judgekit.cli._main import main

__all__ = ["main"]
