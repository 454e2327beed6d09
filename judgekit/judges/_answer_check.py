"""Ask a model whether an unclear answer is an accepted one. It sees nothing else of the trace."""

from dataclasses import dataclass
from typing import Any

from judgekit.judges._prompts import Prompts
from judgekit.judges._tokens import fit
from judgekit.judges._wire import object_schema
from judgekit.llm import Client, InvalidAnswerError, Messages, Question, Request
from judgekit.schema import PLACEHOLDER, UnclearAnswer

_SCHEMA = object_schema(reason={"type": "string"}, matches={"type": ["boolean", "null"]})


@dataclass(frozen=True)
class AnswerCheck:
    matches: bool | None
    reason: str


async def check_answer(
    unclear: UnclearAnswer, client: Client, prompts: Prompts, language: str, budget: int
) -> AnswerCheck:
    question, answer = fit([unclear.question, unclear.answer], budget // 2)
    if answer.cut:
        return AnswerCheck(None, "The answer is too long for one request.")
    values = {"question": question, "answer": answer, "accepted": unclear.accepted}
    messages = [
        {"role": "system", "content": prompts.render("answer_system.j2", language=language)},
        {"role": "user", "content": prompts.render("answer.j2", rule=unclear.rule, **values)},
    ]

    def ask_again(reply: str, fault: str, attempt: int) -> Messages:
        again = prompts.render("invalid.j2", fault=fault, attempt=attempt)
        said = {"role": "assistant", "content": reply[:1000] or "…"}
        return [said, {"role": "user", "content": again}]

    request = Request(messages, "answer_check", _SCHEMA)
    check = await client.ask(Question(request, _read, ask_again, lambda: AnswerCheck(None, "")))
    return AnswerCheck(None, "") if _hangs_on_hidden_value(check, unclear) else check


def _hangs_on_hidden_value(check: AnswerCheck, unclear: UnclearAnswer) -> bool:
    """The model cannot compare a placeholder with anything but the same placeholder."""
    in_answer = set(PLACEHOLDER.findall(unclear.answer))
    in_keys = [set(PLACEHOLDER.findall(key)) for key in unclear.accepted]
    if check.matches:
        return all(in_key - in_answer for in_key in in_keys)
    return bool(in_answer) and not all(in_keys)


def _read(answer: dict[str, Any]) -> AnswerCheck:
    if not isinstance(answer.get("matches", ...), bool | None):
        raise InvalidAnswerError("matches must be true, false or null.")
    return AnswerCheck(answer["matches"], str(answer.get("reason") or ""))
