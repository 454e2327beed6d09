"""judgekit's own files: run folders, suites, cases and labels."""

from judgekit.store._baselines import read_baseline, write_baseline
from judgekit.store._calibrations import load_calibration, save_calibration
from judgekit.store._cases import CaseLike, CasesLike, as_case, load_cases
from judgekit.store._decisions import outdated_note, reviewed_decisions
from judgekit.store._draft_suite import draft_suite
from judgekit.store._label_file import BEFORE_VERDICT, EditableSheet, LabelFile, Slot, joined
from judgekit.store._label_rows import LabelsLike, as_text_cell, whole_results
from judgekit.store._label_writer import write_sheets
from judgekit.store._labels import (
    LABELS,
    LabelSheet,
    check_mapped,
    rater_of,
    sample_order,
    shared_fields,
)
from judgekit.store._outputs import is_report_page, refuse_foreign, write_output
from judgekit.store._prune import prune_runs
from judgekit.store._request_files import RequestFiles
from judgekit.store._run_writer import RunWriter
from judgekit.store._runs import REPORT, RESULTS, TRACES, StoredRun, has_made_up_id, is_run_folder
from judgekit.store._spellings import Spellings
from judgekit.store._suites import DEFAULT_RUBRIC, RubricLike, SuiteLike, load_rubric, load_suite
from judgekit.store._tables import Row, column_name
from judgekit.store._text import explaining_faults, open_private, replacing, write_text
from judgekit.store._trace_hashes import TraceHashes, trace_hash

__all__ = [
    "BEFORE_VERDICT",
    "DEFAULT_RUBRIC",
    "LABELS",
    "REPORT",
    "RESULTS",
    "TRACES",
    "CaseLike",
    "CasesLike",
    "EditableSheet",
    "LabelFile",
    "LabelSheet",
    "LabelsLike",
    "RequestFiles",
    "Row",
    "RubricLike",
    "RunWriter",
    "Slot",
    "Spellings",
    "StoredRun",
    "SuiteLike",
    "TraceHashes",
    "as_case",
    "as_text_cell",
    "check_mapped",
    "column_name",
    "draft_suite",
    "explaining_faults",
    "has_made_up_id",
    "is_report_page",
    "is_run_folder",
    "joined",
    "load_calibration",
    "load_cases",
    "load_rubric",
    "load_suite",
    "open_private",
    "outdated_note",
    "prune_runs",
    "rater_of",
    "read_baseline",
    "refuse_foreign",
    "replacing",
    "reviewed_decisions",
    "sample_order",
    "save_calibration",
    "shared_fields",
    "trace_hash",
    "whole_results",
    "write_baseline",
    "write_output",
    "write_sheets",
    "write_text",
]
