"""What an executor does: it maps a function over items, and nothing else."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

Handle = TypeVar("Handle")


class Executor(Protocol):
    def map(
        self, function: Callable[..., Any], items: Sequence[Any], shared: tuple[Any, ...]
    ) -> Generator[Any, None, None]:
        """`function(item, *shared)` for each item, in order, with a bounded number begun and not yet handed over."""

    def describe(self) -> dict[str, Any]:
        """For the manifest."""

    def close(self) -> None:
        """Return only when no task is writing any more."""


def started_ahead(handles: Iterable[Handle], window: Callable[[], int]) -> Iterator[Handle]:
    """Pass on a lazy stream of started tasks, having started up to `window()` of them."""
    waiting: deque[Handle] = deque()
    for handle in handles:
        waiting.append(handle)
        while len(waiting) >= window():
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()
