"""The wording of figures, the same in every kind of report."""

import re

from judgekit.schema import RULES_JUDGE, Estimate, Result, Spend, Summary, count

QUADRANTS = {
    "sound": "Sound",
    "good_process_wrong_answer": "Good process, wrong answer",
    "lucky_pass": "Lucky pass (fails)",
    "failed_throughout": "Failed throughout",
}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Without the control characters with which a trace could command a terminal."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n"))


def words(name: str | None) -> str:
    return (name or "").replace("_", " ")


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2f}"


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    share = round(share, 9)
    for decimals in range(3):
        text = f"{share:.{decimals}%}"
        if share in (0, 1) or float(text[:-1]) not in (0, 100):
            return text
    return "<0.01%" if share < 0.5 else ">99.99%"


def rate(estimate: Estimate | None) -> str:
    if estimate is None:
        return "unknown"
    low, high = estimate.interval or (0, 1)
    return f"{percent(estimate.estimate)} ({percent(low)} to {percent(high)})"


def mean(estimate: Estimate | None) -> str:
    if estimate is None:
        return "unknown"
    interval = " to ".join(map(number, estimate.interval or ()))
    return f"{number(estimate.estimate)} ({interval})" if interval else number(estimate.estimate)


def standing(result: Result) -> str:
    """The decision in a word, or why there is none."""
    if result.vetoed:
        return "vetoed"
    if result.passed is None and result.status != "ok":
        return "pending" if result.status == "pending" else "unjudged"
    return result.decision


def headline(summary: Summary) -> str:
    counts = [f"{summary.passed:,} passed", f"{summary.failed:,} failed"]
    if summary.undecided:
        counts.append(f"{summary.undecided:,} undecided")
    judged = count(summary.traces, "trace")
    if summary.judged < summary.traces:
        judged = f"{summary.judged:,} of {judged}"
    return f"{judged} judged by {summary.judge}: {', '.join(counts)}."


def pass_rate(summary: Summary) -> str:
    if summary.pass_rate is None:
        return "There is no pass rate: no trace was decided."
    basis = count(summary.pass_rate.n, "judged trace")
    return f"Pass rate {rate(summary.pass_rate)}, over the {basis} with a decided outcome."


def safety_gap(summary: Summary) -> str | None:
    """Why the lack of a veto proves nothing, if it does not."""
    if not summary.has_safety_rule:
        return "No safety rule is declared, so nothing could be vetoed."
    if summary.safety_unchecked:
        traces = count(len(summary.safety_unchecked), "trace")
        return f"A safety rule could not be checked on {traces}."
    if any(notice.unreadable for notice in summary.notices):
        return "Some records could not be read, so the safety rules were not checked on them."
    return None


def caution(summary: Summary) -> str:
    """The title of the shortfalls, where they come first."""
    return "Only outcomes were judged" if mostly_decided(summary) else "Little could be judged"


def mostly_decided(summary: Summary) -> bool:
    return summary.pass_rate is not None and summary.pass_rate.n >= summary.traces / 2


def judged_little(summary: Summary) -> bool:
    """So little was decided that a reader should learn why before seeing any rate."""
    outcome_only = summary.judge == RULES_JUDGE and summary.process_rate is None
    return outcome_only or not mostly_decided(summary)


def trial_rates(summary: Summary) -> dict[str, Estimate]:
    """For as many trials as were run."""
    if not (trials := summary.trials):
        return {}
    k = max(trials.pass_at_k)
    return {
        f"Any of {k} trials passes": trials.pass_at_k[k],
        f"All of {k} trials pass": trials.pass_hat_k[k],
    }


def spend(spent: Spend) -> str:
    tokens = f"{spent.input_tokens:,} tokens in and {spent.output_tokens:,} out"
    cost = "cost unknown" if spent.cost is None else f"${spent.cost:.4f}"
    cached = f"{count(spent.cached_answers, 'answer')} from the cache"
    return f"{count(spent.requests, 'request')}, {cached}; {tokens}; {cost}."
