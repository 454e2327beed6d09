"""A run or a comparison as a comment on a pull request. Its length does not grow with the run."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from judgekit.analysis import main_fault
from judgekit.report import _charts as charts
from judgekit.report import _wording as wording
from judgekit.report._overview import Overview, worst
from judgekit.schema import (
    Advice,
    Calibration,
    Comparison,
    ProblemCluster,
    Result,
    Summary,
    count,
    shorten,
    some,
)

_MOST_PROBLEMS, _MOST_TRACES, _MOST_NOTES = 5, 10, 10
_MOST_FIELDS = 20
_MOST_SLICES = 30
_MAX_LENGTH = 400
_WORD = re.compile(r"`[^`]+`(?!\S)|\S+")
_CODE = re.compile(r"`[^`]+`")
_LETTER = r"[^\x00-\x2f\x3a-\x40\x5b-\x60\x7b-\x7f]"
_PLAIN = re.compile(rf"""[("']*(-?\d[\d.,]*|{_LETTER}+(['-]{_LETTER}+)*)[)"'.,;:!?%]*""")
# GitHub links these to an issue and to a commit.
_REFERENCE = re.compile(r"gh-\d|\b[0-9a-f]{7,40}\b", re.IGNORECASE)


def run_markdown(overview: Overview) -> str:
    return "\n\n".join(filter(None, _blocks(overview))) + "\n"


def _blocks(overview: Overview) -> Iterator[str]:
    summary = overview.summary
    yield f"## judgekit: {prose(overview.name)}"
    if overview.judged_little:
        yield f"**{wording.gaps_title(summary)}.**"
        yield bullets(map(prose, overview.gaps))
    yield prose(wording.headline(summary))
    if sample := wording.sample(summary):
        yield f"**{sample}**"
    yield bullets(_answers(overview))
    if summary.problems:
        yield "### Fix first"
        yield _problems(summary)
    if summary.advice:
        yield "### Advice"
        advice = [
            (prose(it.title), f"{it.traces:,}", _example(it), prose(it.fix))
            for it in summary.advice
        ]
        yield table("Advice", "Traces", "Example", "Fix", rows=advice)
    if overview.by or any(each.worse for each in overview.slices):
        yield "### Slices"
        yield _slices(overview)
    yield _folded("Rates and scores", _figures(overview))
    if summary.checklist:
        yield _folded("Checklist", _checklist(summary))
    if overview.calibration and overview.trust.status == "calibrated":
        yield _folded("The judge against the labels", _calibration(overview.calibration))
    bad = (result for result in overview.run if not result.passed)
    chosen = worst(bad, _MOST_TRACES, problem_of=overview.problem_of)
    rows = [_trace_row(overview.run[key], overview) for key in chosen]
    if rows:
        title = f"The worst traces: {len(rows)} of {summary.traces - summary.passed:,}"
        yield _folded(title, table("Trace", "Decision", "Step", "Why", rows=rows))
    notes = [*([] if overview.judged_little else overview.gaps), *overview.notes]
    if summary.spend.requests or summary.spend.cached_answers:
        notes.insert(0, f"Cost: {wording.spend(summary.spend)}")
    if notes:
        yield _folded("Notes", bullets(map(prose, notes[:_MOST_NOTES])))


def _answers(overview: Overview) -> Iterator[str]:
    summary = overview.summary
    yield f"**Result:** {wording.pass_rate(summary)} {overview.correction or ''}".rstrip()
    if summary.vetoed:
        ids = some(map(code, summary.vetoed))
        yield f"**Safety: veto on {count(len(summary.vetoed), 'trace')}:** {ids}."
    if gap := wording.safety_gap(summary):
        yield f"**Safety:** not checked. {gap}"
    elif not summary.vetoed:
        declared = ", ".join(map(code, summary.safety_rules))
        yield f"**Safety:** no veto{' in the sample' * bool(summary.sample)}." + (
            f" Only these are declared: {declared}." if declared else ""
        )
    yield f"**Trust:** {prose(str(overview.trust))} {overview.with_rules or ''}".rstrip()
    if consistency := [line for line in (overview.second_opinion, overview.repeats) if line]:
        yield f"**Consistency:** {' '.join(map(prose, consistency))}"
    waiting = overview.waiting and f"Marked for review: {overview.waiting:,}."
    if review := [line for line in (waiting, overview.review, overview.ties) if line]:
        yield f"**Review:** {' '.join(review)}"


def _problems(summary: Summary) -> str:
    if any(problem.cause for problem in summary.problems):
        return "\n".join(map(_cause, summary.problems[:_MOST_PROBLEMS]))
    rows = [
        (
            problem.priority,
            prose(problem.title),
            f"{problem.traces:,}",
            _example(problem),
            prose(problem.fix),
        )
        for problem in summary.problems[:_MOST_PROBLEMS]
    ]
    return table("Priority", "Problem", "Traces", "Example", "Fix", rows=rows)


def _cause(problem: ProblemCluster) -> str:
    """An item of a list, as a definition and quotes are too long for a table."""
    examples = [
        f"{code(it.trace_id)}, step {it.step}: {prose(it.reason)} {code(shorten(it.quote, 160))}"
        for it in problem.examples
    ]
    lines = [
        *([prose(problem.definition)] if problem.definition else []),
        *(examples or [f"{_example(problem)}: {prose(problem.example)}"]),
        f"**Fix:** {prose(problem.fix)}",
    ]
    head = f"1. **{prose(problem.title)}** ({problem.priority}): {wording.failures(problem)}"
    return "\n".join([head, *(f"   - {line}" for line in lines)])


def _example(of: ProblemCluster | Advice) -> str:
    return code(of.example_trace) + (f", step {of.example_step}" if of.example_step else "")


def _figures(overview: Overview) -> str:
    rates = [("↳ " * point.derived + point.name, point.value) for point in charts.rates(overview)]
    rates += wording.trial_rates(overview.summary).items()
    rows = [(name, wording.rate(rate), rate.n if rate else "") for name, rate in rates]
    for point in charts.scores(overview):
        name = f"Score: {prose(point.name)}" if point.derived else "Score, 0 to 5"
        rows.append((name, wording.mean(point.value), point.value.n if point.value else ""))
    figures = table("Figure", "Estimate (95% interval)", "n", rows=rows)
    return f"{figures}\n\n{wording.process_caveat(overview.summary) or ''}".rstrip()


def _slices(overview: Overview) -> str:
    """Unless fields were chosen, only the slices that are worse."""
    found = [each for each in overview.slices if overview.by or each.worse]
    rows = [
        (code(wording.slice_name(it)), f"{it.traces:,}", wording.rate(it.rate), "worse" * it.worse)
        for it in found[:_MOST_SLICES]
    ]
    headings = "Slice", "Traces", overview.slice_rate.capitalize(), "Against the others"
    notes = [wording.NO_WORSE_SLICE] * (not found[0].worse)
    notes += [f"These are {len(rows)} of {len(found):,}."] * (len(rows) < len(found))
    return f"{table(*headings, rows=rows)}\n\n{' '.join(notes)}".rstrip()


def _checklist(summary: Summary) -> str:
    rows = [
        (prose(each.item), wording.rate(each.pass_rate), wording.item_counts(each))
        for each in summary.checklist[: wording.MOST_LINES]
    ]
    more = wording.more_items(summary, len(rows)) or ""
    return f"{table('Item', 'Met (95% interval)', 'Traces', rows=rows)}\n\n{more}".rstrip()


def _calibration(calibration: Calibration) -> str:
    fields = list(charts.agreements(calibration).items())
    rows = [
        (prose(name), each.figure_beside(calibration.mark), each.n)
        for name, each in fields[:_MOST_FIELDS]
    ]
    lines = [f"{len(fields) - len(rows):,} more fields are in the JSON."] * (
        len(fields) > len(rows)
    )
    lines += wording.first_lines(wording.rare_items(calibration))
    if calibration.root_causes:
        lines.append(calibration.root_causes.describe())
    if curve := calibration.confidence:
        lines += [curve.headline(), *curve.caveats()]
    kappas = table("Field", "Kappa (95% interval)", "n", rows=rows)
    return f"{kappas}\n\n{bullets(map(prose, lines))}".rstrip()


def _trace_row(result: Result, overview: Overview) -> tuple[object, ...]:
    decision = wording.decision(result)
    if reviewed := overview.reviews.word(result.trace_id):
        decision += f"; people: {reviewed}"
    cause = main_fault(result)
    step, why = (cause.step, cause.reason) if cause else (None, " ".join(result.reasons))
    return code(result.trace_id), decision, step or "", prose(why)


def comparison_markdown(comparison: Comparison) -> str:
    intro = filter(None, [*wording.comparison_intro(comparison), wording.acceptance(comparison)])
    blocks = [f"## judgekit gate\n\n**{comparison.headline()}**", bullets(map(prose, intro))]
    blocks += _sections(wording.comparison_blockers(comparison))
    if metrics := comparison.metrics:
        rows = [(code(name), *wording.change_cells(name, comparison)) for name in metrics]
        blocks += ["### Metrics", table(*wording.CHANGE_HEADINGS, rows=rows)]
    blocks += _sections(wording.comparison_details(comparison))
    return "\n\n".join(blocks) + "\n"


def _sections(lists: dict[str, list[str]]) -> Iterator[str]:
    for title, lines in lists.items():
        if lines:
            yield f"### {title}\n\n{bullets(map(prose, lines))}"


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def table(*headings: str, rows: Iterable[Iterable[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([str(cell).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


# Users' text goes through `code` or `prose`, so that it cannot become a mention, a link or markup.


def code(text: str) -> str:
    """A code span, the one place where GitHub leaves @names, #numbers and addresses alone."""
    text = shorten(wording.printable(text), _MAX_LENGTH)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    pad = " " * (len(fence) > 1)
    return f"{fence}{pad}{text}{pad}{fence}"


def prose(text: str) -> str:
    """One line, in which every word that could mean something to Markdown is set as code."""
    words = _WORD.findall(shorten(wording.printable(text), _MAX_LENGTH))
    line = " ".join(
        " ".join(run) if is_safe else _code_with_punctuation(" ".join(run))
        for is_safe, run in groupby(words, _is_safe)
    )
    return re.sub(r"^(\d+)([.)])(?!\S)", r"\1\\\2", line)  # or it would start a list


def _is_safe(word: str) -> bool:
    if word in ("=", "<"):  # between spaces, as in p < 0.001, they start nothing
        return True
    return bool(_CODE.fullmatch(word) or (_PLAIN.fullmatch(word) and not _REFERENCE.search(word)))


def _code_with_punctuation(text: str) -> str:
    """A code span, with brackets and closing punctuation left outside it."""
    inner = text.lstrip("(")
    core = inner.rstrip(").,;:")
    if not core or "(" in core:
        return code(text)
    return text.removesuffix(inner) + code(core) + inner.removeprefix(core)
