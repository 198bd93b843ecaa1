"""Sharing out the cores. Each thread carries an allowance, and work that it starts divides that allowance."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_allowance: ContextVar[int | None] = ContextVar("threads", default=None)


@cache
def cpu_count() -> int:
    """The cores that this process may use, a container's quota included. OMP_NUM_THREADS lowers it."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = int(joblib.cpu_count())
    return min(cores, int(asked) or cores) if asked.isdecimal() else cores


def allowance() -> int:
    return _allowance.get() or cpu_count()


class thread_limit:
    """Within this block the solver uses at most `threads` threads."""

    __slots__ = ("_threads", "_token")

    def __init__(self, threads: int) -> None:
        self._threads = max(1, threads)

    def __enter__(self) -> None:
        self._token = _allowance.set(self._threads)

    def __exit__(self, *_: object) -> None:
        _allowance.reset(self._token)


@cache
def helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(4 * cpu_count(), thread_name_prefix="solver")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=helpers.cache_clear)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The results in order. The caller works too, so nested calls cannot wait on one another."""
    work = list(items)
    threads = min(allowance(), len(work))
    if threads <= 1:
        return [function(item) for item in work]
    share = allowance() // threads
    results: list[Any] = [None] * len(work)
    failures: dict[int, BaseException] = {}
    waiting = iter(range(len(work)))

    def drain() -> None:
        with thread_limit(share):
            while not failures and (index := next(waiting, None)) is not None:
                try:
                    results[index] = function(work[index])
                except BaseException as error:
                    failures[index] = error

    with serial_blas:
        started = [helpers().submit(drain) for _ in range(threads - 1)]
        drain()
        for helper in started:
            if not helper.cancel():
                helper.result()
    if failures:
        raise failures[min(failures)]
    return results


class _SerialBlas:
    """Keeps BLAS to one thread while any of ours are at work, as the two kinds would fight for the cores."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = [(library, library.get_num_threads()) for library in _blas_libraries()]
                for library, _ in self._before:
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                for library, threads in self._before:
                    library.set_num_threads(threads)


@cache
def _blas_libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be found)

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


serial_blas = _SerialBlas()
