"""Progress out of compiled code, and the wish to stop back into it."""

import ctypes
import math
from collections.abc import Generator

from solver.spec import Watch

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_double)


class Progress:
    """Of one fit, which is made of `parts` problems."""

    def __init__(self, watch: Watch | None, parts: int) -> None:
        self._watch = watch
        self._shares = [0.0] * parts
        self._done = 0.0
        self.failure: BaseException | None = None

    def report(self, part: int, share: float) -> None:
        """Raises if the fit is to stop, whichever thread was told so first."""
        if self.failure is not None:
            raise self.failure
        if share > self._shares[part]:
            self._done += share - self._shares[part]
            self._shares[part] = share
        if self._watch is not None:
            self._watch(min(1.0, self._done / len(self._shares)))


class Gauge:
    """Turns one problem's falling gap into its share of the work: equal factors are taken to cost alike."""

    def __init__(self, progress: Progress, part: int, tol: float) -> None:
        self._progress, self._part, self._tol = progress, part, tol
        self._widest = 2 * tol

    def __call__(self, gap: float) -> None:
        share = 0.0
        if 0 < gap < math.inf:
            self._widest = max(self._widest, gap)
            share = min(0.99, math.log(self._widest / gap) / math.log(self._widest / self._tol))
        self._progress.report(self._part, share)

    def __enter__(self) -> int:
        """The address of a C function that takes the gap, and returns 1 to stop."""
        listener = self._listen()
        next(listener)
        self._callback = _CALLBACK(listener.send)
        return ctypes.c_void_p.from_buffer(self._callback).value or 0

    def __exit__(self, *_: object) -> None:
        del self._callback
        if self._progress.failure is not None:
            raise self._progress.failure

    def _listen(self) -> Generator[int, float, None]:
        # A generator resumes inside its `try`. A function meets a pending Ctrl-C on entry, where ctypes drops it.
        try:
            while True:
                self((yield 0))
        except GeneratorExit:
            return
        except BaseException as error:
            self._progress.failure = error
        while True:
            yield 1
