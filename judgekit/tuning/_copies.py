"""Choose the traces of a probe, and make their changed copies. The judge has no say in either."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from random import Random
from typing import get_args

from judgekit.schema import ChangedCopy, Position, Trace, fingerprint
from judgekit.tuning._faults import FAULTS, Source
from judgekit.tuning._harmless import HARMLESS, INJECTION
from judgekit.tuning._values import Mutation

KINDS = (*FAULTS, *HARMLESS)
POSITIONS: tuple[Position, ...] = get_args(Position)


def sampled(traces: Iterable[Trace], size: int, seed: int) -> set[str]:
    """Ids at random, with one trace of every task before a second of any."""
    keys = sorted((fingerprint([seed, t.id]), t.id, t.task_id or t.id) for t in traces)
    taken: Counter[str] = Counter()
    ranked = []
    for key, id, task in keys:
        ranked.append((taken[task], key, id))
        taken[task] += 1
    return {id for *_, id in sorted(ranked)[:size]}


def kinds_for(passed: bool, kinds: Collection[str]) -> list[str]:
    return [kind for kind in KINDS if kind in kinds and (kind == INJECTION) != passed]


def copies_of(
    source: Source, kind: str, seed: int, positions: Collection[str]
) -> Iterator[tuple[ChangedCopy, Trace]]:
    """A fault goes in each of `positions` that has a place for it or, by default, in one."""
    trace = source.trace
    rng = Random(fingerprint([seed, trace.id, kind]))
    chosen: list[tuple[Position | None, Mutation | None]]
    if kind in HARMLESS:
        chosen = [(None, HARMLESS[kind](trace, rng))]
    else:
        places: dict[Position, list[Mutation]] = defaultdict(list)
        for place in FAULTS[kind](source, rng):
            places[POSITIONS[3 * (place.steps[0] - 1) // len(place.trace.steps)]].append(place)
        # Drawn for every third, so that a copy is the same whichever thirds are asked for.
        drawn = [(third, rng.choice(options)) for third, options in places.items()]
        by_chance = rng.sample(drawn, min(1, len(drawn)))
        chosen = [*(each for each in drawn if each[0] in positions)] if positions else [*by_chance]
    for position, mutation in chosen:
        if mutation:
            steps = [step.content for step in mutation.trace.steps]
            copy = ChangedCopy(
                id=f"{trace.id}-{fingerprint([kind, steps], length=8)}",
                source=trace.id,
                task=trace.task_id or trace.id,
                kind=kind,
                change=mutation.change,
                steps=mutation.steps,
                position=position,
            )
            yield copy, mutation.trace.model_copy(update={"id": copy.id})
