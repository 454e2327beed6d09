"""Ask a model whether an unclear answer is an accepted one. It sees nothing else of the trace."""

from dataclasses import dataclass
from typing import Any

from judgekit.judges._prompts import Prompts
from judgekit.judges._tokens import fit
from judgekit.judges._wire import object_schema
from judgekit.llm import Client, InvalidAnswerError, Messages, Question, Request
from judgekit.schema import UnclearAnswer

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
    return await client.ask(Question(request, _read, ask_again, lambda: AnswerCheck(None, "")))


def _read(answer: dict[str, Any]) -> AnswerCheck:
    if not isinstance(answer.get("matches", ...), bool | None):
        raise InvalidAnswerError("matches must be true, false or null.")
    return AnswerCheck(answer["matches"], str(answer.get("reason") or ""))
