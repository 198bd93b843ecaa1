"""How training reports progress, is stopped, and shares out its work."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from solver.threads import parallel_map

Watch = Callable[[float], None]
"""Told the fraction done, maybe from other threads. It stops the work by raising."""

Spread = Callable[[Callable[[Any, Any, Watch | None], Any], Any, Sequence[Any], Watch], list[Any]]
"""`spread(task, shared, items, watch)` is `[task(shared, item, ...) for item in items]`, computed anywhere."""


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Progress:
    """A stretch of the whole job's progress bar."""

    watch: Watch | None = None
    start: float = 0.0
    end: float = 1.0

    def __call__(self, fraction: float) -> None:
        if self.watch is not None:
            self.watch(self.start + fraction * (self.end - self.start))

    def part(self, start: float, end: float) -> "Progress":
        width = self.end - self.start
        return Progress(self.watch, self.start + start * width, self.start + end * width)

    def run(self, task: Callable[..., Any], shared: Any, items: Sequence[Any], spread: Spread | None) -> list[Any]:
        """Run tasks over this stretch: through `spread`, or else on the solver's threads."""
        self(0)
        if len(items) == 1:
            return [task(shared, items[0], self)]
        if spread is not None:
            return spread(task, shared, items, self)
        done: list[None] = []

        def run_one(item: Any) -> Any:
            result = task(shared, item, lambda _: self(len(done) / len(items)))
            done.append(None)
            return result

        return parallel_map(run_one, items)


def never_back(watch: Watch | None) -> Watch | None:
    """Threads report out of order; a progress bar should not show it."""
    if watch is None:
        return None
    furthest = 0.0

    def forward(fraction: float) -> None:
        nonlocal furthest
        furthest = max(furthest, fraction)
        watch(furthest)

    return forward


def is_past(deadline: float | None) -> bool:
    # The wall clock, because a deadline travels to other machines.
    return deadline is not None and time.time() > deadline


def until(deadline: float | None, watch: Watch | None) -> Watch:
    """`watch`, which also raises OutOfTime once the deadline is past."""

    def timed(fraction: float) -> None:
        if watch is not None:
            watch(fraction)
        if is_past(deadline):
            raise OutOfTime

    return timed
