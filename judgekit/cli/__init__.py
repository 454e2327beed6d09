"""The `judgekit` command line: thin callers of the other packages."""

from judgekit.cli._main import main

__all__ = ["main"]
