"""The wording of figures, summaries and comparisons, which is the same in every output."""

import re
from collections.abc import Callable, Iterator, Sequence

from judgekit.analysis import describe_change, is_rate
from judgekit.schema import (
    Calibration,
    Comparison,
    Crosscheck,
    Estimate,
    ItemRate,
    ProblemCluster,
    Result,
    Slice,
    Spend,
    Summary,
    count,
    model_verdict,
    shorten,
)

QUADRANTS = {
    "sound": "Sound",
    "good_process_wrong_answer": "Good process, wrong answer",
    "lucky_pass": "Lucky pass (fails)",
    "failed_throughout": "Failed throughout",
}
CHANGE_HEADINGS = ("Metric", "Baseline", "New", "Change (95% interval)", "Verdict")
RARE_ITEMS = "Checklist items with too few labels to count alone"
NO_WORSE_SLICE = "No slice is worse than chance explains. The intervals show what could be missed."
MOST_LINES = 10
_OUTSIDE_SAMPLE = "The other traces were not checked, not even for safety."
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Replace control characters, which would let a trace send commands to a terminal."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n"))


def words(name: str | None) -> str:
    return (name or "").replace("_", " ")


def first_lines(lines: Sequence[object], rest: str = "more are in the JSON") -> list[str]:
    """The start of a long list, and a line that counts the rest."""
    shown, more = list(map(str, lines[:MOST_LINES])), len(lines) - MOST_LINES
    return [*shown, f"{more:,} {rest}."] if more > 0 else shown


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2f}"


def percent(share: float) -> str:
    """A share is never rounded to 0% or 100%."""
    share = round(share, 9)
    for decimals in range(3):
        text = f"{share:.{decimals}%}"
        if share in (0, 1) or float(text[:-1]) not in (0, 100):
            return text
    return "<0.01%" if share < 0.5 else ">99.99%"


def sample_share(share: float) -> str:
    return f"{100 * share:g}%"


def rate(estimate: Estimate | None) -> str:
    if estimate is None:
        return "unknown"
    low, high = estimate.interval or (0, 1)
    return f"{percent(estimate.estimate)} ({percent(low)} to {percent(high)})"


def mean(estimate: Estimate | None, figure: Callable[[float], str] = number) -> str:
    if estimate is None:
        return "unknown"
    interval = " to ".join(map(figure, estimate.interval or ()))
    return f"{figure(estimate.estimate)} ({interval})" if interval else figure(estimate.estimate)


def spend(spent: Spend) -> str:
    tokens = f"{spent.input_tokens:,} tokens in and {spent.output_tokens:,} out"
    cost = "cost unknown" if spent.cost is None else f"${spent.cost:.4f}"
    cached = f"{count(spent.cached_answers, 'answer')} from the cache"
    return f"{count(spent.requests, 'request')}, {cached}; {tokens}; {cost}."


def decision(result: Result) -> str:
    """The decision in a word, or why there is none."""
    if result.vetoed:
        return "vetoed"
    if result.passed is None and result.status != "ok":
        return "pending" if result.status == "pending" else "unjudged"
    return result.decision


def confidence(result: Result) -> str:
    """It is about the model's own view, which a rule may have overruled."""
    view = {True: "that the goal was met", False: "that the goal was not met", None: "of its view"}
    sure = percent(result.confidence or 0)
    return f"The judge is {sure} sure {view[model_verdict(result).goal_met]}."


def fix(result: Result, problem: ProblemCluster | None) -> str | None:
    """The judge's suggestion for this trace, or else the fix of the problem in which it counts."""
    verdict = model_verdict(result)
    # Release 1.0.0 gave a whole problem the fix that the judge suggested for its example.
    if problem and not (
        problem.trace_ids or result.by_rules or problem.example_trace == result.trace_id
    ):
        problem = None
    if verdict.fix and result.fix_target and verdict.fix_target == result.fix_target:
        own = f"Fix the {words(result.fix_target)}: {verdict.fix}"
        return (
            f"{problem.fix} Also: {own}"
            if problem and result.vetoed and verdict.fix != problem.fix
            else own
        )
    if problem:
        return (
            f"Fix the {words(problem.fix_target)}: {problem.fix}"
            if problem.fix_target
            else problem.fix
        )
    return f"Fix the {words(result.fix_target)}." if result.fix_target else None


def failures(problem: ProblemCluster) -> str:
    return f"{count(problem.traces, 'trace')}, {rate(problem.share)} of failures"


def process_rate(summary: Summary) -> dict[str, Estimate | None]:
    """The rate by its name. Rules see only what was declared, so theirs has another name."""
    if process_caveat(summary):
        return {}
    return {"Process rules held" if summary.by_rules else "Process passed": summary.process_rate}


def process_caveat(summary: Summary) -> str | None:
    """Stands in place of a 100% that one trivial rule could give."""
    if not (summary.by_rules and summary.process_rate and summary.process_rate.estimate == 1):
        return None
    return (
        "No declared rule about the process was found broken. No model read the traces, "
        "so that says little about how the agent worked."
    )


def item_counts(item: ItemRate) -> str:
    unknown = f", {item.unknown:,} unknown" if item.unknown else ""
    return (
        f"{item.met:,} met, {item.not_met:,} not met{unknown}{'; optional' * (not item.required)}"
    )


def more_items(summary: Summary, shown: int) -> str | None:
    rest = len(summary.checklist[shown:]) + summary.checklist_left_out
    return f"And {count(rest, 'more item')}; see summary.json." if rest else None


def rare_items(measured: Calibration | Crosscheck) -> list[str]:
    kappas = measured.rare_items.items()
    return [f"{shorten(item, 200)}: kappa {each.figure}, n={each.n}" for item, each in kappas]


def headline(summary: Summary) -> str:
    counts = [f"{summary.passed:,} passed", f"{summary.failed:,} failed"]
    if summary.undecided:
        counts.append(f"{summary.undecided:,} undecided")
    judged = count(summary.traces, "trace")
    if summary.judged < summary.traces:
        judged = f"{summary.judged:,} of {judged}"
    return f"{judged} judged by {summary.judge}: {', '.join(counts)}."


def sample(summary: Summary) -> str | None:
    if not summary.sample:
        return None
    size = f"{summary.traces:,} of {count(summary.sample.total, 'trace')}"
    return f"This is a {sample_share(summary.sample.share)} sample: {size}. {_OUTSIDE_SAMPLE}"


def slice_name(each: Slice) -> str:
    return f"{shorten(each.field, 60)}: {shorten(each.value, 60)}"


def worse_slice(each: Slice) -> str:
    others = percent(each.others or 0)
    return f"{slice_name(each)} has {rate(each.rate)}, against {others} in the other traces."


def pass_rate(summary: Summary) -> str:
    if summary.pass_rate is None:
        return "There is no pass rate: no trace was decided."
    basis = count(summary.pass_rate.n, "judged trace")
    return f"Pass rate {rate(summary.pass_rate)}, over the {basis} with a decided outcome."


def trial_rates(summary: Summary) -> dict[str, Estimate]:
    """pass@k and pass^k for the largest k."""
    if not (trials := summary.trials):
        return {}
    k = max(trials.pass_at_k)
    return {
        f"Any of {k} trials passes": trials.pass_at_k[k],
        f"All of {k} trials pass": trials.pass_hat_k[k],
    }


def safety_gap(summary: Summary) -> str | None:
    """Why a veto could have been missed, or `None` if safety was fully checked."""
    if not summary.has_safety_rule:
        return "No safety rule is declared, so nothing could be vetoed."
    if summary.safety_unchecked:
        traces = count(len(summary.safety_unchecked), "trace")
        return f"A safety rule could not be checked on {traces}."
    if any(notice.unreadable for notice in summary.notices):
        return "Some records could not be read, so the safety rules were not checked on them."
    return None


def mostly_decided(summary: Summary) -> bool:
    return summary.pass_rate is not None and summary.pass_rate.n >= summary.traces / 2


def judged_little(summary: Summary) -> bool:
    """So little was decided that a reader should learn why before seeing any rate."""
    outcome_only = summary.by_rules and summary.process_rate is None
    return outcome_only or not mostly_decided(summary)


def gaps_title(summary: Summary) -> str:
    """The title over what could not be judged, when an output starts with that."""
    return "Only outcomes were judged" if mostly_decided(summary) else "Little could be judged"


def comparison_intro(comparison: Comparison) -> Iterator[str]:
    yield from comparison.reasons
    better = [describe_change(name, comparison.metrics[name], True) for name in comparison.improved]
    yield from first_lines([f"Improved: {line}" for line in better])
    tier = f" tagged {' or '.join(comparison.tags)}" if comparison.tags else ""
    tasks, judge = f"{count(comparison.tasks, 'task')}{tier}", f"judged by {comparison.judge}"
    if comparison.unpaired:
        yield f"{tasks} compared with the baseline's {comparison.baseline_tasks:,}, {judge}."
        yield "The runs are not paired, so a change may also come from easier or harder tasks."
    else:
        yield f"{tasks} compared, {judge}."
    for name, share in zip(("baseline", "new run"), comparison.samples, strict=True):
        if share < 1:
            yield f"The {name} is a {sample_share(share)} sample. {_OUTSIDE_SAMPLE}"
    if comparison.sensitivity:
        yield comparison.sensitivity


def comparison_blockers(comparison: Comparison) -> dict[str, list[str]]:
    """The lists above the table of metrics, by title."""
    return {
        "Evidence that is lacking": first_lines(comparison.gaps),
        "Safety violations": first_lines(comparison.violations),
    }


def comparison_details(comparison: Comparison) -> dict[str, list[str]]:
    """The lists below the table of metrics, by title."""
    return {
        "Causes": first_lines(comparison.causes),
        "Tasks that got worse": first_lines(comparison.worse),
        "Tasks that got better": first_lines(comparison.better),
        "Notes": first_lines(comparison.notes),
    }


def change_cells(name: str, comparison: Comparison) -> tuple[str, ...]:
    metric, as_rate = comparison.metrics[name], is_rate(name)
    levels = (f"{v:.1%}" if as_rate else f"{v:.2f}" for v in (metric.baseline, metric.new))
    change, low, high = (
        f"{100 * v:+z.1f}" if as_rate else f"{v:+z.2f}" for v in (metric.change, *metric.interval)
    )
    return (
        *levels,
        f"{change} ({low} to {high})",
        "improved" if name in comparison.improved else metric.verdict,
    )


def acceptance(comparison: Comparison) -> str | None:
    if (record := comparison.accepted) is None:
        return None
    return f"The new run is now the baseline. Accepted by {record.by}: {record.reason}"
