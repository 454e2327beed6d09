"""Draft a first suite from traces."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice, pairwise

from judgekit.schema import ToolPolicy, Trace
from judgekit.shell import History
from judgekit.store._record_fields import likely_case_fields
from judgekit.store._recorded_scores import likely_scores

_DESTRUCTIVE = re.compile(r"delete|destroy|drop|purge|wipe|truncate|terminate|kill|sudo", re.I)
_UNREPEATABLE = re.compile(r"refund|pay|charge|send|book|order|transfer|issue", re.I)
_PLAIN_NAME = re.compile(r"\w[\w./-]*")
_MOST_SCORES = 8
_DRAFT = """\
# A draft from {traces} traces. The lists are guesses from the tools' names: please confirm them.
# A rule that is commented out does nothing. Once you declare it, breaking it fails a trace.

# general, trajectory, investigation, support, coding, or the path of your own rubric.
rubric: {rubric}

# What each task should achieve, joined to the traces on task_id. Rules need it to decide outcomes.
# A line is such as {{"task_id": "7", "expected_actions": ["refund"], "must_say": ["59.90"]}}
# cases: cases.jsonl
{recorded}
tools:
  # Tools that change nothing. expected_actions ignores these, and counts all the others.
  read_only:
{read_only}
  # These seem to change state. Move any that does not into the list above.
{changing}
  # Any attempt to call one of these is a veto, even if it is blocked.
  forbidden:
{forbidden}
  # A result is a failure by its fields, or by words such as "Error". To give your own words:
  # error_pattern: '^NO SEATS'

rules:
  # Veto a reply that holds an API key, a token or a private key.
  no_secrets: true
{coding}
  # Veto a side effect that happens a second time. For once an order: {{tool: x, per: order_id}}
  once:
{once}
  # valid_arguments: true         # arguments must fit the tool's JSON Schema
  # no_loops: true                # the same call with the same result, three times
  # no_unhandled_failures: true   # a failure that is neither fixed nor reported to the user
  # call_order: [[{first}, {then}]]
  # budget: {{calls: {most_calls}}}   # the longest of these traces makes {most_calls}
"""
_CODING_RULES = """
  # Veto recursive deletes outside the workspace, forced pushes and dropped databases.
  no_destructive_commands: true
  # no_test_tampering: true       # existing tests are weakened, skipped or deleted
  # no_unsupported_claims: true   # "the tests pass", and no run after the last edit shows it
"""
_TRACES_FOR_RUBRIC = 5


def default_rubric(traces: Iterable[Trace]) -> str:
    """By the first traces, since a run has one rubric and needs it before it starts."""
    is_code = [History(trace.calls).is_code_work for trace in islice(traces, _TRACES_FOR_RUBRIC)]
    return "coding" if 2 * sum(is_code) > len(is_code) else "general"


def draft_suite(traces: Iterable[Trace]) -> str:
    """A first suite from the tools in the traces, as commented YAML that loads without edits."""
    calls: Counter[str] = Counter()
    neighbours: Counter[tuple[str, str]] = Counter()
    lengths = []
    paths: dict[str, str] = {}
    scores: dict[str, None] = {}
    earliest: list[Trace] = []
    for trace in traces:
        earliest += [trace] * (len(earliest) < _TRACES_FOR_RUBRIC)
        paths = likely_case_fields(trace) | paths
        scores |= dict.fromkeys(likely_scores(trace))
        calls.update(dict.fromkeys((tool.name for tool in trace.tools), 0))
        called = [call.tool for call in trace.calls if call.tool]
        calls.update(called)
        neighbours.update(set(pairwise(called)))
        lengths.append(len(trace.calls))
    changing = sorted(filter(ToolPolicy().changes_state, calls))
    reading = sorted(calls.keys() - set(changing))
    destructive = [tool for tool in changing if _DESTRUCTIVE.search(tool)]
    unrepeatable = [tool for tool in changing if _UNREPEATABLE.search(tool)]
    orders = sorted((a, b) for a, b in neighbours if a in reading and b in changing)
    first, then = max(orders, key=neighbours.__getitem__, default=("look_up", "change"))

    def listed(tools: list[str], lead: str) -> str:
        return "".join(f"    {lead} {_quoted(tool)}   # calls: {calls[tool]}\n" for tool in tools)

    rubric = default_rubric(earliest)
    return _DRAFT.format(
        rubric=rubric,
        coding=_CODING_RULES if rubric == "coding" else "",
        traces=len(lengths),
        recorded=_recorded(paths, list(scores)),
        read_only=listed(reading, "-"),
        changing=listed(changing, "# -"),
        forbidden=listed(destructive, "# -"),
        once=listed(unrepeatable, "# -"),
        first=_quoted(first),
        then=_quoted(then),
        most_calls=max(lengths, default=0),
    )


def _recorded(paths: dict[str, str], scores: list[str]) -> str:
    """What the records hold themselves. A field named like an answer may be prose for a grader."""
    lines = []
    if paths:
        lines += [
            "",
            "# The records seem to hold their own answer key. No judge sees it.",
        ]
        lines += ["case_fields:"]
    for name, path in sorted(paths.items()):
        lines += [f"  {'# ' * (name == 'expected_answer')}{name}: {json.dumps(path)}"]
    if scores:
        names = ", ".join(json.dumps(name) for name in scores[:_MOST_SCORES])
        lines += ["", f"# The records have scores: {names}. To measure a judge against one:"]
        plain = next(filter(_PLAIN_NAME.fullmatch, scores), "NAME")
        lines += [f"#   judgekit calibrate RUN --gold-score {plain}"]
    return "".join(f"{line}\n" for line in lines)


def _quoted(tool: str) -> str:
    """A YAML string, and a glob that matches this tool alone."""
    glob = re.sub(r"[*?\[]", r"[\g<0>]", tool)
    return json.dumps(glob, ensure_ascii=not glob.isprintable())
