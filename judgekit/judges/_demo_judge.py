"""The demo's judge, which replays a model's recorded answers through `LLMJudge`."""

import json
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any, TypeVar

from judgekit.judges._llm_judge import LLMJudge, Strategy
from judgekit.llm import AnswerFormat, Client, Messages, Sender
from judgekit.schema import PendingError, fingerprint

T = TypeVar("T")


@dataclass
class RecordedAnswers:
    model: str
    answers: dict[str, dict[str, Any]]
    """The model's JSON, by a hash of the strategy, the prompt and the answer's schema."""
    asked: dict[str, tuple[Messages, AnswerFormat[Any]]] = field(default_factory=dict)
    """The requests so far, answered or not, by the same hash."""


class DemoJudge(LLMJudge):
    """Gives a model's recorded answers on the demo's traces and suite, offline.

    Any other trace is pending.

    >>> DemoJudge("whole").name
    'Claude (recorded, whole)'
    """

    is_free = True

    def __init__(
        self, strategy: Strategy = "segments", *, recorded: RecordedAnswers | None = None
    ) -> None:
        if recorded is None:
            path = files("judgekit.demo") / "answers.json"
            recorded = RecordedAnswers(**json.loads(path.read_bytes()))
        name = f"{recorded.model} (recorded{', whole' * (strategy == 'whole')})"
        super().__init__(name, strategy=strategy, cache_dir=False)
        self._client = _Replay(self._sender, recorded, strategy)

    @property
    def settings(self) -> dict[str, Any]:  # type: ignore[override]
        return super().settings | {"demo": True}


class _Replay(Client):
    def __init__(self, sender: Sender, recorded: RecordedAnswers, strategy: Strategy) -> None:
        super().__init__(sender, cache_dir=None, ask_again=lambda *_: [])
        self._recorded, self._strategy = recorded, strategy

    async def ask(self, messages: Messages, format: AnswerFormat[T], **_: Any) -> T:
        key = fingerprint([self._strategy, messages, format.schema])
        self._recorded.asked[key] = messages, format
        if key not in self._recorded.answers:
            raise PendingError("The demo has no recorded answer to this. Use LLMJudge.")
        return format.read(self._recorded.answers[key])
