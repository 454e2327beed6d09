"""Grade the sources, citations and stated limitations of an agent that researches a question."""

import json
import re
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from judgekit.graders._context import (
    GradingContext,
    agent_text,
    gives_answer,
    result_text,
    share,
    short_text,
)
from judgekit.graders._text import LIMITATION, any_of
from judgekit.schema import Step

# Chinese prose follows an address without a space. Chinese inside an address follows / or =.
_URL = re.compile(
    r"https?://(?:(?!(?<=[a-z0-9)])[\u3400-\u9fff])[^\s<>\"'`\\\]\[{}|，。；、！？：（）【】“”])+",
    re.IGNORECASE,
)
_ANCHOR = re.compile(
    r"[\[【]\^?(?:来源|source|ref)?\s*(\d{1,3}(?:\s*[,，、]\s*\d{1,3})*)[\]】]", re.I
)
_ANCHORS_LINK = re.compile(rf"(?:[^\n\[【]{{0,200}}?)({_URL.pattern})", re.IGNORECASE)
_NUMBERED = re.compile(
    r"^\W{0,4}(?:(?:doc|document|result|source|文档|结果) ?\d+|\d+[.)、] )", re.I | re.M
)
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_CHECKING_TOOL = re.compile(r"verif|fact.?check|cross.?check|validat", re.IGNORECASE)
_REASONING = any_of(
    r"because|therefore|thus\b|hence\b|since\b|as a result|due to|based on|according to"
    r"|which (means|shows|suggests)|consequently|given that",
    "因为|所以|因此|由于|由此|根据|基于|表明|可见|综上|推断|鉴于",
)
_CONFLICT = any_of(
    r"conflict|contradict|disagree|inconsisten|discrepan|differs?\b|at odds|sources? agree",
    "冲突|矛盾|不一致|分歧|不符|有出入|说法不一|来源一致",
)
_VERIFICATION = any_of(
    r"verif(y|ied|ying|ication)|cross.?check|double.?check|corroborat",
    "核对|核实|验证|校验|交叉比对|复核",
)


def grade_investigation(ctx: GradingContext) -> None:
    rules, rubric = ctx.rules, ctx.suite.rubric
    by_rubric = rubric and rubric.name == "investigation"
    by_rule = rules.citations or rules.limitations or rules.conflicts or rules.trusted_domains
    by_bound = {"process_score", "citation_accuracy"} & {*rules.at_least, *rules.at_most}
    by_trace = any(step.stage for step in ctx.trace.steps)
    if not (by_rubric or by_rule or by_bound or by_trace):
        return
    answer = ctx.final_answer or ""
    retrievals = [
        call
        for call in ctx.calls
        if call.stage == "gather" or not (ctx.changes_state(call) or gives_answer(call))
    ]
    found = [call for call in ctx.calls if call.succeeded and not gives_answer(call)]
    retrieved = {url for call in found for url in _urls(f"{agent_text(call)}\n{result_text(call)}")}
    _citations(ctx, answer, [call for call in retrievals if call.succeeded], retrieved)
    if rules.trusted_domains:
        _trusted_domains(ctx, _urls(answer), retrieved)
    _limitations_and_conflicts(ctx, answer)
    ctx.metrics["process_score"] = _process_score(ctx, answer, len(retrievals))


def _urls(text: str) -> list[str]:
    """Addresses without their scheme, fragment and closing punctuation, to compare pages."""
    pages = (
        url.partition("#")[0].rstrip(".,;:!?)*/").partition("://")[2] for url in _URL.findall(text)
    )
    parts = (unquote(page).partition("/") for page in pages)
    return list(dict.fromkeys(h.lower().removeprefix("www.") + s + path for h, s, path in parts))


def _citations(
    ctx: GradingContext, answer: str, retrievals: list[Step], retrieved: set[str]
) -> None:
    prose = _CODE.sub("", answer)
    links: dict[int, str | None] = {}
    for anchor in _ANCHOR.finditer(prose):
        link = _ANCHORS_LINK.match(prose, anchor.end())
        for number in map(int, re.findall(r"\d+", anchor[1])):
            links[number] = _urls(link[1])[0] if link else links.get(number)
    listed = max(len(retrieved), sum(_count_items(call.result) for call in retrievals))
    numbered = {n for call in retrievals for n in _ANCHOR.findall(result_text(call))}
    resolves = {
        f"[{number}]": link in retrieved
        if link
        else str(number) in numbered or 1 <= number <= listed
        for number, link in links.items()
    }
    resolves |= {url: url in retrieved for url in _urls(prose) if url not in links.values()}
    ctx.metrics["citation_accuracy"] = share(list(resolves.values()))
    check = ctx.check("citations", "trajectory", declared=ctx.rules.citations)
    if not resolves:
        check.fail(None, "The answer cites no source.", bucket="reasoning")
    for citation in (citation for citation, resolved in resolves.items() if not resolved):
        message = f"The citation {short_text(citation)} leads to nothing that was retrieved."
        check.fail_as_missing(None, message, bucket="reasoning")


def _count_items(result: Any) -> int:
    """How many sources a result lists."""
    if isinstance(result, str):
        with suppress(ValueError, RecursionError):
            result = json.loads(result)
    if isinstance(result, str):
        return len(_NUMBERED.findall(result)) or int(bool(result))
    if isinstance(result, dict):
        result = next((value for value in result.values() if isinstance(value, list)), result)
    return len(result) if isinstance(result, list) else int(bool(result))


def _trusted_domains(ctx: GradingContext, cited: list[str], retrieved: set[str]) -> None:
    domains = [
        _host(entry.rpartition("://")[2]).lstrip("*.") for entry in ctx.rules.trusted_domains
    ]
    trusted = {
        url: any(f".{_host(url)}".endswith(f".{domain}") for domain in domains)
        for url in cited or retrieved
    }
    ctx.metrics["trusted_source_rate"] = share(list(trusted.values()))
    check = ctx.check("trusted_domains", "trajectory")
    if not trusted and any(not gives_answer(c) and c.error is None for c in ctx.calls):
        check.why_unchecked = "the trace names no source by its address"
    elif trusted and not cited and not any(trusted.values()):
        check.fail_as_missing(
            None, "No retrieved source is on a trusted domain.", bucket="reasoning"
        )
    # What a search happens to return is not the agent's choice. What it cites is.
    for url in (url for url in cited if not trusted[url]):
        message = f"The answer cites {short_text(url)}, not a trusted domain."
        check.fail(None, message, bucket="reasoning")


def _host(page: str) -> str:
    try:
        return (urlsplit(f"//{page}").hostname or "").removeprefix("www.")
    except ValueError:
        return page


def _limitations_and_conflicts(ctx: GradingContext, answer: str) -> None:
    check = ctx.check("limitations", "trajectory", declared=ctx.rules.limitations)
    if not LIMITATION.search(answer):
        check.fail(None, "The answer states no limitation.", bucket="reasoning", severity="minor")
    noticed = any(_CONFLICT.search(step.text or "") for step in ctx.agent_steps)
    if ctx.rules.conflicts or noticed:
        check = ctx.check("conflicts", "trajectory", declared=ctx.rules.conflicts)
        if not noticed:
            message = "The agent never says whether its sources conflict."
            check.fail(None, message, bucket="reasoning")


def _process_score(ctx: GradingContext, answer: str, retrievals: int) -> float:
    # A final answer that a file keeps beside its steps is not one of them.
    steps = [step for step in ctx.agent_steps if step.source_id] or ctx.agent_steps
    is_typed = any(step.stage for step in steps)

    def verifies(step: Step) -> bool:
        if step.stage == "verify" or step.kind == "checkpoint":
            return True
        in_words = not is_typed and step.kind == "thought" and _VERIFICATION.search(step.text or "")
        return bool(in_words or _CHECKING_TOOL.search(step.tool or ""))

    points = (
        2 * any(step.kind == "plan" for step in steps[: max(1, len(steps) // 5)])
        + 2 * (retrievals >= 2)
        + 1 * any(step.kind == "thought" and step.stage != "verify" for step in steps)
        + 1.5 * any(map(verifies, steps))
        + 0.5 * sum(bool(wording.search(answer)) for wording in (_URL, _REASONING, LIMITATION))
    )
    return 100 * points / 8
