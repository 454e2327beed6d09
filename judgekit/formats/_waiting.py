"""Calls that wait for their result."""

from collections import defaultdict, deque
from collections.abc import Hashable
from dataclasses import dataclass

from judgekit.formats._values import Json


@dataclass
class _Entry:
    step: Json | None


class Waiting:
    """Finds a result's call: in the latest turn that has a match, the first one still open.

    Ids may repeat or be missing, so a call is filed under several keys and leaves all at once.
    """

    def __init__(self) -> None:
        self._turns: dict[Hashable, list[tuple[int, deque[_Entry]]]] = defaultdict(list)

    def add(self, step: Json, turn: int, *keys: Hashable) -> None:
        entry = _Entry(step)
        for key in keys:
            turns = self._turns[key]
            if not turns or turns[-1][0] != turn:
                turns.append((turn, deque()))
            turns[-1][1].append(entry)

    def take(self, *keys: Hashable) -> Json | None:
        """The open call under the first of these keys that has one."""
        for key in keys:
            turns = self._turns.get(key, [])
            while turns:
                if not turns[-1][1]:
                    turns.pop()
                elif (entry := turns[-1][1].popleft()).step is not None:
                    step, entry.step = entry.step, None
                    return step
        return None
