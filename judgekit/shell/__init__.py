"""What a coding agent's calls do. Commands are parsed as text, and never run."""

from judgekit.shell._calls import Kind, Work, work_of
from judgekit.shell._edits import Edit, patch_edits
from judgekit.shell._files import is_prose, is_temporary, is_test_file, is_within, resolved
from judgekit.shell._parser import Command, is_unknown
from judgekit.shell._programs import runs_tests, subcommand

__all__ = [
    "Command",
    "Edit",
    "Kind",
    "Work",
    "is_prose",
    "is_temporary",
    "is_test_file",
    "is_unknown",
    "is_within",
    "patch_edits",
    "resolved",
    "runs_tests",
    "subcommand",
    "work_of",
]
