"""Whether the agent keeps hold of the facts and ids that it was given."""

import re
from collections.abc import Iterator
from typing import Any

from judgekit.graders._sheet import Sheet, by_agent, in_brief, own_words, result_text, share
from judgekit.graders._text import readings, says
from judgekit.schema import Step, as_text

_WORD = re.compile(r"[a-z0-9]+(?:[_-][a-z0-9]+)*")
_ID_NAME = re.compile(r"(?:^|_)(?i:ids?)$|[a-z]Ids?$")
# Capitals and digits, as in HAT136 or INV-2041; or words and a number, as in mia_li_3668.
_ID_SHAPE = re.compile(r"(?=.*\d.*\d)(?:[A-Z][A-Z0-9-]{4,}|[a-z][a-z_]+_\d{3,})")


def grade_memory(sheet: Sheet) -> None:
    _entities(sheet)
    if sheet.case.key_facts:
        _key_facts(sheet)


def _entities(sheet: Sheet) -> None:
    used = {call.index: ids for call in sheet.history.calls if (ids := set(_ids(call.arguments)))}
    # Without the user's turns there is no telling what the agent was given.
    if not used or sheet.trace.request is None:
        return
    check = sheet.check("unknown_entity", "trajectory", declared=False)
    mended = sheet.history.recovered_steps
    definitions = [
        as_text(tool.parameters) + (tool.description or "") for tool in sheet.trace.tools
    ]
    given = _words("\n".join([sheet.trace.instructions or "", *definitions]))
    was_given: dict[str, bool] = {}
    for step in sheet.trace.steps[: max(used)]:
        for entity in sorted(used.get(step.index, set()) - was_given.keys()):
            was_given[entity] = _words(entity, with_parts=False) <= given
            if not was_given[entity]:
                message = (
                    f'{step.tool} uses the id "{in_brief(entity)}", which the agent was not given.'
                )
                check.fail(
                    step, message, bucket="memory", severity="minor", repaired=step.index in mended
                )
        given |= _words(_received(step))
    sheet.metrics["entity_accuracy"] = share(list(was_given.values()))


def _ids(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _ids(child, str(key))
    elif isinstance(value, list):
        for child in value:
            yield from _ids(child, name)
    elif type(value) in (str, int):
        text = str(value)
        if 0 < len(text) <= 80 and (_ID_NAME.search(name) or _ID_SHAPE.fullmatch(text)):
            yield text


def _words(text: str, with_parts: bool = True) -> set[str]:
    """Whole ids, and their parts too: who was given "order-1042" was given "1042"."""
    words = set(_WORD.findall(text.replace("\\n", " ").lower()))
    joined = (word for word in words if with_parts and not word.isalnum())
    return words | {part for word in joined for part in word.replace("-", "_").split("_")}


def _received(step: Step) -> str:
    """What a step told the agent. An error that repeats a wrong id does not make it a right one."""
    if not by_agent(step):
        return step.text or ""
    return result_text(step) if step.error is None else ""


def _key_facts(sheet: Sheet) -> None:
    check = sheet.check("key_fact", "trajectory", declared=False)
    turn, turns = 0, []
    for step in sheet.trace.steps:
        turn += step.kind == "user"
        turns.append(turn)
    written = [(turns[s.index - 1], readings(own_words(s))) for s in sheet.agent_steps]
    received = [(turns[s.index - 1], readings(_received(s))) for s in sheet.trace.steps]
    last_turn = written[-1][0] if written else 0
    recalled, forgotten = [], []
    for fact in sheet.case.key_facts:
        used_in = [turn for turn, text in written if says(text, fact)]
        recalled.append(bool(used_in))
        given_in = next((turn for turn, text in received if says(text, fact)), None)
        if given_in is not None and given_in < last_turn:
            forgotten.append(all(turn <= given_in for turn in used_in))
        if not used_in:
            message = f'The key fact "{in_brief(fact)}" is never used.'
            check.fail(None, message, bucket="memory", tool=None, from_answer_key=True)
    sheet.metrics |= {"fact_recall": share(recalled), "forget_rate": share(forgotten)}
