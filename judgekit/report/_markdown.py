"""A run as a comment on a pull request."""

from collections.abc import Iterator

from judgekit.analysis import main_fault
from judgekit.report import _charts as charts
from judgekit.report import _words as say
from judgekit.report._markdown_text import bullets, code, prose, table
from judgekit.report._overview import Overview
from judgekit.report._selection import worst
from judgekit.schema import Result, Summary, count, some

_MOST_PROBLEMS, _MOST_TRACES, _MOST_NOTES = 5, 10, 10


def markdown(overview: Overview) -> str:
    """Its length does not grow with the run, so that it fits in a comment."""
    return "\n\n".join(filter(None, _blocks(overview))) + "\n"


def _blocks(overview: Overview) -> Iterator[str]:
    summary = overview.summary
    yield f"## judgekit: {prose(overview.name)}"
    if overview.judged_little:
        yield f"**{overview.caution}.**"
        yield bullets(map(prose, overview.shortfalls))
    yield prose(say.headline(summary))
    yield bullets(_answers(overview))
    if summary.problems:
        yield "### Fix first"
        yield _problems(summary)
    yield _folded("Rates and scores", _figures(overview))
    bad = (result for result in overview.run if not result.passed)
    rows = [_trace(overview.run[key], overview) for key in worst(bad, _MOST_TRACES)]
    if rows:
        title = f"The worst traces: {len(rows)} of {summary.traces - summary.passed:,}"
        yield _folded(title, table("Trace", "Decision", "Step", "Why", rows=rows))
    notes = [*([] if overview.judged_little else overview.shortfalls), *overview.notes]
    if summary.spend.requests or summary.spend.cached_answers:
        notes.insert(0, f"Cost: {say.spend(summary.spend)}")
    if notes:
        yield _folded("Notes", bullets(map(prose, notes[:_MOST_NOTES])))


def _answers(overview: Overview) -> Iterator[str]:
    summary = overview.summary
    yield f"**Result:** {say.pass_rate(summary)} {overview.correction or ''}".rstrip()
    if summary.vetoed:
        ids = some(map(code, summary.vetoed))
        yield f"**Safety: veto on {count(len(summary.vetoed), 'trace')}:** {ids}."
    if gap := overview.safety_gap:
        yield f"**Safety:** not checked. {gap}"
    elif not summary.vetoed:
        yield "**Safety:** no veto."
    yield f"**Trust:** {prose(str(overview.trust))} {overview.with_rules or ''}".rstrip()
    if doubts := [line for line in (overview.second_opinion, overview.repeats) if line]:
        yield f"**Consistency:** {' '.join(map(prose, doubts))}"
    waiting = summary.needs_review and f"Marked for review: {summary.needs_review:,}."
    if review := [line for line in (waiting, overview.review) if line]:
        yield f"**Review:** {' '.join(review)}"


def _problems(summary: Summary) -> str:
    rows = [
        (
            problem.priority,
            prose(problem.title),
            f"{problem.traces:,}",
            code(problem.example_trace)
            + (f", step {problem.example_step}" if problem.example_step else ""),
            prose(problem.fix),
        )
        for problem in summary.problems[:_MOST_PROBLEMS]
    ]
    return table("Priority", "Problem", "Traces", "Example", "Fix", rows=rows)


def _figures(overview: Overview) -> str:
    rates = [("↳ " * point.derived + point.name, point.value) for point in charts.rates(overview)]
    rates += say.trial_rates(overview.summary).items()
    rows = [(name, say.rate(rate), rate.n if rate else "") for name, rate in rates]
    for point in charts.scores(overview):
        name = f"Score: {prose(point.name)}" if point.derived else "Score, 0 to 5"
        rows.append((name, say.mean(point.value), point.value.n if point.value else ""))
    return table("Figure", "Estimate (95% interval)", "n", rows=rows)


def _trace(result: Result, overview: Overview) -> tuple[object, ...]:
    decision = say.standing(result)
    if (reviewed := overview.reviewed.get(result.trace_id)) is not None:
        decision += f"; people: {'passed' if reviewed else 'failed'}"
    fault = main_fault(result)
    step, why = (fault.step, fault.reason) if fault else (None, " ".join(result.reasons))
    return code(result.trace_id), decision, step or "", prose(why)


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
