"""judgekit's own files: run folders, suites, cases and labels."""

from judgekit.store._cases import CaseLike, CasesLike, as_case, load_cases
from judgekit.store._draft_suite import draft_suite
from judgekit.store._run_writer import RunWriter
from judgekit.store._runs import StoredRun, is_run_folder
from judgekit.store._suites import DEFAULT_RUBRIC, RubricLike, SuiteLike, load_rubric, load_suite
from judgekit.store._text import explaining_faults, open_private, replacing, write_text

__all__ = [
    "DEFAULT_RUBRIC",
    "CaseLike",
    "CasesLike",
    "RubricLike",
    "RunWriter",
    "StoredRun",
    "SuiteLike",
    "as_case",
    "draft_suite",
    "explaining_faults",
    "is_run_folder",
    "load_cases",
    "load_rubric",
    "load_suite",
    "open_private",
    "replacing",
    "write_text",
]
