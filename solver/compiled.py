"""How functions are compiled: without the GIL, and once for each version of the code and kind of CPU."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_ENGINE = Path(__file__).parent / "engine"
_REORDERING = {"reassoc", "contract", "nsz"}  # lets sums vectorise, and keeps infinity and NaN
_COMMON: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = {**_COMMON, "no_cpython_wrapper": True, "fastmath": False}


def compiled(function: Function) -> Function:
    """Compile at the first call, keeping IEEE arithmetic."""
    return _compile(function, fastmath=False)


def vectorised(function: Function) -> Function:
    """Like `compiled`, but sums may be reordered."""
    return _compile(function, fastmath=_REORDERING)


def inner(function: Function) -> Function:
    """For a function that only compiled code calls. It is cached as a part of its callers."""
    return cast(Function, numba.njit(function, **_INNER))


def leaf(function: Function) -> Function:
    """An inner function that allocates nothing, and so need not count references, which threads would contend for."""
    return cast(Function, numba.njit(function, _nrt=False, **_INNER))


def inlined(function: Function) -> Function:
    """A leaf that is called for every row or step, where passing its arguments would cost more than its work."""
    return cast(Function, numba.njit(function, _nrt=False, forceinline=True, **_INNER))


def _compile(function: Function, **options: Any) -> Function:
    # numba reads its cache folder as it decorates, so the setting is ours only for that moment.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, cache_folder()
    try:
        return cast(Function, numba.njit(function, nogil=True, cache=True, **_COMMON, **options))
    finally:
        numba.config.CACHE_DIR = theirs


@cache
def cache_folder() -> str:
    """Named after the engine's source, since numba misses a change to a callee in another file."""
    source = b"".join(path.read_bytes() for path in sorted(_ENGINE.glob("*.py")))
    name = "svmd-" + hashlib.sha256(source).hexdigest()[:16]
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111  (no home is no error)
    for parent in filter(None, (numba.config.CACHE_DIR, _ENGINE.parent / "__pycache__", user_cache)):
        folder = Path(parent) / name
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError:
            continue
        if os.access(folder, os.W_OK):
            return str(folder)
    return tempfile.mkdtemp(prefix=name)
