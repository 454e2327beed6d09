"""What a coding agent's calls do. Commands are parsed as text, and never run."""

from judgekit.shell._calls import Kind, Work, work_of
from judgekit.shell._edits import Edit, patch_edits
from judgekit.shell._files import (
    is_generated,
    is_prose,
    is_same_file,
    is_source,
    is_temporary,
    is_test_file,
    is_within,
    resolved,
)
from judgekit.shell._history import Event, History
from judgekit.shell._parser import Command, is_unknown
from judgekit.shell._programs import (
    is_housekeeping,
    line_of,
    only_reads,
    runs_tests,
    script_of,
    subcommand,
)
from judgekit.shell._results import answers_no, shows_failed_tests, shows_passed_tests, tests_passed

__all__ = [
    "Command",
    "Edit",
    "Event",
    "History",
    "Kind",
    "Work",
    "answers_no",
    "is_generated",
    "is_housekeeping",
    "is_prose",
    "is_same_file",
    "is_source",
    "is_temporary",
    "is_test_file",
    "is_unknown",
    "is_within",
    "line_of",
    "only_reads",
    "patch_edits",
    "resolved",
    "runs_tests",
    "script_of",
    "shows_failed_tests",
    "shows_passed_tests",
    "subcommand",
    "tests_passed",
    "work_of",
]
