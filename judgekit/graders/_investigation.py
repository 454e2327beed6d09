"""Sources, citations and candour, for agents that research a question."""

import json
import re
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from judgekit.graders._sheet import Sheet, gives_answer, in_brief, own_words, result_text, share
from judgekit.graders._wording import CONFLICT, LIMITATION, REASONING, VERIFICATION
from judgekit.schema import Step

# Chinese prose goes on without a space after an address, whose own Chinese follows a / or an =.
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


def grade_investigation(sheet: Sheet, by_rubric: bool) -> None:
    rules = sheet.rules
    by_rule = rules.citations or rules.limitations or rules.conflicts or rules.trusted_domains
    by_bound = {"process_score", "citation_accuracy"} & {*rules.at_least, *rules.at_most}
    by_trace = any(step.stage for step in sheet.trace.steps)
    if not (by_rubric or by_rule or by_bound or by_trace):
        return
    answer = sheet.final_answer or ""
    retrievals = [
        call
        for call in sheet.history.calls
        if call.stage == "gather" or not (sheet.history.changes_state(call) or gives_answer(call))
    ]
    found = [call for call in sheet.history.calls if call.succeeded and not gives_answer(call)]
    retrieved = {url for call in found for url in _urls(f"{own_words(call)}\n{result_text(call)}")}
    _citations(sheet, answer, [call for call in retrievals if call.succeeded], retrieved)
    if rules.trusted_domains:
        _trusted_domains(sheet, _urls(answer), retrieved)
    _candour(sheet, answer)
    sheet.metrics["process_score"] = _process_score(sheet, answer, len(retrievals))


def _urls(text: str) -> list[str]:
    """Addresses without what does not tell pages apart: scheme, fragment, closing punctuation."""
    pages = (
        url.partition("#")[0].rstrip(".,;:!?)*/").partition("://")[2] for url in _URL.findall(text)
    )
    parts = (unquote(page).partition("/") for page in pages)
    return list(dict.fromkeys(h.lower().removeprefix("www.") + s + path for h, s, path in parts))


def _citations(sheet: Sheet, answer: str, retrievals: list[Step], retrieved: set[str]) -> None:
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
    sheet.metrics["citation_accuracy"] = share(list(resolves.values()))
    check = sheet.check("citations", "trajectory", declared=sheet.rules.citations)
    if not resolves:
        check.fail(None, "The answer cites no source.", bucket="reasoning")
    for citation in (citation for citation, resolved in resolves.items() if not resolved):
        message = f"The citation {in_brief(citation)} leads to nothing that was retrieved."
        check.lacks(None, message, bucket="reasoning")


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


def _trusted_domains(sheet: Sheet, cited: list[str], retrieved: set[str]) -> None:
    domains = [
        _host(entry.rpartition("://")[2]).lstrip("*.") for entry in sheet.rules.trusted_domains
    ]
    trusted = {
        url: any(f".{_host(url)}".endswith(f".{domain}") for domain in domains)
        for url in cited or retrieved
    }
    sheet.metrics["trusted_source_rate"] = share(list(trusted.values()))
    check = sheet.check("trusted_domains", "trajectory")
    if not trusted and any(not gives_answer(c) and c.error is None for c in sheet.history.calls):
        check.unknown = "the trace names no source by its address"
    elif trusted and not cited and not any(trusted.values()):
        check.lacks(None, "No retrieved source is on a trusted domain.", bucket="reasoning")
    # What a search happens to return is not the agent's choice. What it cites is.
    for url in (url for url in cited if not trusted[url]):
        check.fail(
            None, f"The answer cites {in_brief(url)}, not a trusted domain.", bucket="reasoning"
        )


def _host(page: str) -> str:
    try:
        return (urlsplit(f"//{page}").hostname or "").removeprefix("www.")
    except ValueError:
        return page


def _candour(sheet: Sheet, answer: str) -> None:
    limitations = sheet.check("limitations", "trajectory", declared=sheet.rules.limitations)
    if not LIMITATION.search(answer):
        message = "The answer states no limitation."
        limitations.fail(None, message, bucket="reasoning", severity="minor")
    noticed = any(CONFLICT.search(step.text or "") for step in sheet.agent_steps)
    if sheet.rules.conflicts or noticed:
        conflicts = sheet.check("conflicts", "trajectory", declared=sheet.rules.conflicts)
        if not noticed:
            message = "The agent never says whether its sources conflict."
            conflicts.fail(None, message, bucket="reasoning")


def _process_score(sheet: Sheet, answer: str, retrievals: int) -> float:
    # A final answer that a file keeps beside its steps is not one of them.
    steps = [step for step in sheet.agent_steps if step.source_id] or sheet.agent_steps
    is_typed = any(step.stage for step in steps)

    def verifies(step: Step) -> bool:
        if step.stage == "verify" or step.kind == "checkpoint":
            return True
        in_words = not is_typed and step.kind == "thought" and VERIFICATION.search(step.text or "")
        return bool(in_words or _CHECKING_TOOL.search(step.tool or ""))

    points = (
        2 * any(step.kind == "plan" for step in steps[: max(1, len(steps) // 5)])
        + 2 * (retrievals >= 2)
        + 1 * any(step.kind == "thought" and step.stage != "verify" for step in steps)
        + 1.5 * any(map(verifies, steps))
        + 0.5 * sum(bool(wording.search(answer)) for wording in (_URL, REASONING, LIMITATION))
    )
    return 100 * points / 8
