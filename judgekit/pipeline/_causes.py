"""A run's last stage, which finds the causes of its failures. No result depends on it."""

from collections.abc import Mapping
from typing import Literal

from judgekit.analysis import FEWEST_FAILURES, CauseFinder, TooCostlyError
from judgekit.judges import LLMJudge
from judgekit.llm import current_run
from judgekit.pipeline._judging import Judging
from judgekit.schema import (
    Case,
    Cause,
    CauseSearch,
    InputError,
    JudgekitError,
    PendingError,
    Result,
    Trace,
)
from judgekit.store import CAUSES, CausesLike, RunWriter, causes_path, load_causes

_Status = Literal["done", "skipped", "pending", "error"]
_MEANWHILE = "The results stand, and the problems are grouped by rule and dimension."


class CauseStage:
    def __init__(self, judging: Judging, given: CausesLike | Literal[False] | None) -> None:
        judge, self._hide = judging.judge, judging.grading.redactor(Case()).text
        if given and not isinstance(judge, LLMJudge):
            raise InputError(
                "causes are given, but no model to assign them. Name one with --judge."
            )
        self._path = causes_path(given)
        self._given = [self._redacted(cause) for cause in load_causes(given)] if given else []
        self._finder = None
        if isinstance(judge, LLMJudge) and given is not False:
            self._finder = CauseFinder(judge, self._given, judging.repeats)
        self._has_model = isinstance(judge, LLMJudge)
        self._has_pending = False
        self.search: CauseSearch | None = None
        self.by_trace: dict[str, Cause] = {}
        self.notes: list[str] = []

    def add(self, trace: Trace, result: Result) -> None:
        if self._finder:
            self._finder.add(trace, result)
            second = result.second_opinion
            self._has_pending |= "pending" in (
                result.status,
                None if second is None else second.status,
            )

    async def run(self, results: Mapping[str, Result], writer: RunWriter | None) -> None:
        causes: list[Cause] = []
        if self._has_model:
            status, causes = await self._find(results)
            self.search = CauseSearch(status=status, causes=causes, given=len(self._given))
        if writer and (path := writer.keep_causes(causes, self._path)) and path.name != CAUSES:
            self.notes.append(f"{CAUSES} is left as it was. This run's causes are in {path.name}.")

    async def estimate(self) -> None:
        if self._finder:
            await self._finder.estimate()

    async def _find(self, results: Mapping[str, Result]) -> tuple[_Status, list[Cause]]:
        if not self._finder or self._has_pending:
            return "skipped", self._given
        if not self._finder.failures:
            return "done", self._given
        if self._finder.failures < FEWEST_FAILURES:
            if self._given:
                self.notes.append(
                    f"The given causes were not counted, as the model explained fewer than "
                    f"{FEWEST_FAILURES} failures."
                )
            return "skipped", self._given
        status: _Status
        try:
            causes, self.by_trace, note = await self._finder.find(results)
        except TooCostlyError:
            status, note = "skipped", "Finding causes would add over 5% to so small a run's price."
        except PendingError as error:
            why = "They wait for the answers to a batch." if current_run().batch else error
            status, note = "pending", f"The failures' causes are pending. {why}"
        except JudgekitError as error:
            status, note = "error", f"The failures' causes were not found. {self._hide(str(error))}"
        else:
            self.notes += filter(None, [note])
            return "done", causes
        self.notes.append(f"{note} {_MEANWHILE}")
        return status, self._given

    def _redacted(self, cause: Cause) -> Cause:
        texts = {key: self._hide(getattr(cause, key)) for key in ("name", "definition", "fix")}
        return cause.model_copy(update=texts)
