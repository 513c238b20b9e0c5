"""A night's steps over many parts, in rounds of tasks that keep their parts in a store between meetings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from engine.runtime.store import Store, Stored
from engine.supply.chain import SupplyChain
from engine.supply.lines import Lines
from engine.supply.night import Meeting, Step, open_part, part_of, steps, take_steps
from engine.supply.part import Partition
from engine.supply.rows import take_rows
from engine.supply.tuning import TUNING

Value = TypeVar("Value")
Pieces = dict[int, Stored[Lines]]
"""A shard's lines, by the part that they belong to."""


class Map(Protocol):
    def __call__(
        self, stage: str, function: Callable[..., Value], items: Sequence[Any], /, *shared: Any
    ) -> Iterator[Value]: ...


@dataclass(frozen=True)
class Task:
    part: int
    held: list[Stored[Lines]] | Stored[Partition]


@dataclass(frozen=True)
class Phase:
    """The last meeting with its answer, if there was one, and the steps that follow it."""

    answered: tuple[Meeting, Any] | None
    steps: list[Step]

    def play(self, task: Task, chain: SupplyChain) -> Partition:
        part = (
            open_part([piece.load() for piece in task.held], chain) if isinstance(task.held, list) else task.held.load()
        )
        part = self.answered[0].obey(part, self.answered[1]) if self.answered else part
        return take_steps(part, chain, self.steps)


def stands_alone(chain: SupplyChain) -> bool:
    """Each shard can finish its orders without hearing from any other."""
    return not chain.by_product and not any(isinstance(step, Meeting) for step in steps(chain))


def count_parts(series: int, shards: int) -> int:
    """Each shard writes a piece for each part, so there are few, but enough to bound memory and fill the cores."""
    return min(shards, max(TUNING.fewest_parts, series // TUNING.part_series))


def distribute(lines: Lines, shard: int, chain: SupplyChain, parts: int, store: Store) -> Pieces:
    if not chain.by_product:
        return {shard: store.put(f"lines/{shard}", lines)}
    part = part_of(lines.ids, chain, parts)
    return {
        p: store.put(f"lines/{shard}-{p}", take_rows(lines, np.flatnonzero(part == p)))
        for p in np.unique(part).tolist()
    }


def replenish(
    shards: Iterable[Pieces], chain: SupplyChain, store: Store, each: Map, finish: Callable[..., Value], *args: Any
) -> Iterator[Value]:
    """`finish(number, part, chain, *args)` of each part, once its orders are final."""
    pieces: dict[int, list[Stored[Lines]]] = {}
    for shard in shards:
        for part, piece in shard.items():
            pieces.setdefault(part, []).append(piece)
    tasks, phase = [Task(*pair) for pair in sorted(pieces.items())], Phase(None, [])
    for step in steps(chain):
        if isinstance(step, Meeting):
            asked = list(each(step.name, _until_meeting, tasks, chain, phase, step, store))
            tasks, phase = (
                [task for task, _ in asked],
                Phase((step, step.settle([question for _, question in asked])), []),
            )
            del asked
        else:
            phase.steps.append(step)
    return each("plan", _until_end, tasks, chain, phase, finish, *args)


def _until_meeting(task: Task, chain: SupplyChain, phase: Phase, meeting: Meeting, store: Store) -> tuple[Task, Any]:
    part = phase.play(task, chain)
    return Task(task.part, store.put(f"parts/{meeting.name}/{task.part}", part)), meeting.ask(part, chain)


def _until_end(task: Task, chain: SupplyChain, phase: Phase, finish: Callable[..., Value], *args: Any) -> Value:
    return finish(task.part, phase.play(task, chain), chain, *args)
