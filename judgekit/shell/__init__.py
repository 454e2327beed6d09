"""What a coding agent's calls do. Commands are parsed as text, and never run."""

from judgekit.shell._calls import Kind, Work, work_of
from judgekit.shell._edits import Edit, patch_edits
from judgekit.shell._files import (
    is_same_file,
    is_source,
    is_temporary,
    is_test_file,
    is_within,
    resolved,
)
from judgekit.shell._history import Event, History
from judgekit.shell._parser import Command, is_unknown
from judgekit.shell._programs import only_reads, runs_tests, subcommand
from judgekit.shell._results import answers_no, shows_failed_tests, tests_passed

__all__ = [
    "Command",
    "Edit",
    "Event",
    "History",
    "Kind",
    "Work",
    "answers_no",
    "is_same_file",
    "is_source",
    "is_temporary",
    "is_test_file",
    "is_unknown",
    "is_within",
    "only_reads",
    "patch_edits",
    "resolved",
    "runs_tests",
    "shows_failed_tests",
    "subcommand",
    "tests_passed",
    "work_of",
]
