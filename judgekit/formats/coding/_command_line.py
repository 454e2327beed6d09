"""The formats of command-line agents."""

from typing import Any

from judgekit.formats.coding._claude_code import is_claude_code, read_claude_code
from judgekit.formats.coding._codex import follows_codex, is_codex, read_codex
from judgekit.formats.coding._codex_items import is_codex_output, read_codex_output
from judgekit.formats.coding._gemini_cli import follows_gemini_cli, is_gemini_cli, read_gemini_cli
from judgekit.formats.coding._hermes import follows_hermes, is_hermes, read_hermes
from judgekit.formats.coding._session import is_typed

FORMATS: tuple[Any, ...] = (
    (("claude_code",), is_claude_code, read_claude_code, is_typed),
    (("codex",), is_codex, read_codex, follows_codex),
    (("codex",), is_codex_output, read_codex_output, is_typed),
    (("gemini_cli",), is_gemini_cli, read_gemini_cli, follows_gemini_cli),
    (("hermes",), is_hermes, read_hermes, follows_hermes),
)
