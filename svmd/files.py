"""Saving what the server sends."""

import os
from collections.abc import Iterable
from pathlib import Path

Destination = str | os.PathLike[str]

EXPORT_SUFFIXES = {".svmd": "svmd", ".model": "libsvm", ".libsvm": "libsvm", ".range": "libsvm-range", ".onnx": "onnx"}
PLOT_SUFFIXES = {".svg": "svg"}
RESULT_SUFFIXES = {".parquet": "parquet"}


def save(pieces: Iterable[bytes], destination: Destination) -> Path:
    """The file appears whole or not at all, so a broken download never replaces a good one."""
    path = Path(destination).expanduser()
    if path.is_symlink() or (path.exists() and not path.is_file()):  # such as /dev/stdout, which must stay what it is
        with path.open("wb") as file:
            file.writelines(pieces)
        return path
    partial = path.with_name(f".svmd-{os.urandom(4).hex()}.part")
    try:
        with partial.open("xb") as file:
            file.writelines(pieces)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)
    return path


def format_of(destination: Destination | None, by_suffix: dict[str, str]) -> str | None:
    return by_suffix.get(Path(destination or "").suffix.lower())
