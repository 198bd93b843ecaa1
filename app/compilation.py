"""On a first start one process compiles the kernels. The others wait, and then load what it has cached."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numba
from filelock import FileLock
from numba.core.registry import cpu_target

from solver.compiled import cache_folder


@contextmanager
def one_compiler(kernels: str) -> Iterator[None]:
    """Around a warm-up. Once that has been through on this kind of CPU, processes no longer take turns."""
    folder = Path(cache_folder())
    target = repr((numba.__version__, cpu_target.target_context.codegen().magic_tuple()))
    compiled = folder / f"{kernels}-{hashlib.sha256(target.encode()).hexdigest()[:16]}.compiled"
    if not compiled.exists():
        with FileLock(folder / "compile.lock"):
            if not compiled.exists():
                yield
                with suppress(OSError):  # on a full disk the next start takes its turn again
                    compiled.touch()
                return
    yield
