"""From the bytes that arrived to bytes that a reader can use: unpacked, of a known format, and in UTF-8 if text."""

import bz2
import codecs
import gzip
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO, Literal

import charset_normalizer

from app.errors import Invalid
from app.tables.options import Format, Limits

File = IO[bytes]
HEAD_BYTES = 1 << 16
_PIECE = 1 << 20

_SIGNATURES: dict[bytes, Format] = {
    b"PAR1\x15": "parquet",
    b"ARROW1\0": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\x03\x04": "xlsx",
    b"\x93NUMPY": "npy",
}
# A fence or a comment above JSON is an error, but one that the JSON parser should name.
_JSON = re.compile(rb'(?:\s*+(?:```|//).*+)*+\s*+(?:\{\s*["\'}]|\[\s*[\[\]{]|\[[^\]\n]*\]?\s*\Z|\{\s*\Z)')
_LIBSVM = re.compile(
    rb"(?:[ \t]*+(?:[-+.\deE]++[ \t]*+)?(?:#[^\r\n]*+)?[\r\n])*+"  # comments, and rows with no features
    rb"[ \t]*+(?:[-+.,\deE]++[ \t]++)?(?:qid:\d++[ \t]++)?-?\d++:[-+.\w]++(?![,;:|])"
)
# In order of preference, since a few letters fit several of them equally well.
_ENCODINGS = ["cp1251", "cp932", "gb18030", "cp949", "cp1252", "cp1250"]
_FOREIGN_WORD = re.compile(rb"[\x80-\xff]{4}")
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]


def head(file: File, size: int = HEAD_BYTES) -> bytes:
    """The next bytes, left unread."""
    start = file.tell()
    data = file.read(size)
    file.seek(start)
    return data


def pieces(file: File) -> Iterator[bytes]:
    return iter(partial(file.read, _PIECE), b"")


def unpacked(file: File, limits: Limits, stack: ExitStack) -> tuple[File, Literal["gzip", "bzip2"] | None]:
    start = head(file, 10)
    try:
        if start.startswith(b"\x1f\x8b"):
            return _spooled(pieces(gzip.open(file)), limits, stack), "gzip"  # type: ignore[arg-type]
        if re.match(rb"BZh\d(1AY&SY|\x17rE8P)", start):
            return _spooled(pieces(bz2.open(file)), limits, stack), "bzip2"
    except (OSError, EOFError, zlib.error) as error:
        if getattr(error, "errno", None):  # the disk's fault, not the file's
            raise
        raise damaged("compressed", error) from error
    limits.check_bytes(file.seek(0, 2))
    file.seek(0)
    return file, None


def binary_format(file: File) -> Format | None:
    start = head(file, 8)
    return next((name for signature, name in _SIGNATURES.items() if start.startswith(signature)), None)


def text_format(file: File) -> Format:
    start = head(file)
    return "json" if _JSON.match(start) else "libsvm" if _LIBSVM.match(start) else "csv"


def as_utf8(file: File, encoding: str | None, limits: Limits, stack: ExitStack) -> tuple[File, str]:
    """The text in UTF-8, positioned after any byte-order mark, and the encoding that it came in."""
    name = encoding or _encoding(file)
    file.seek(0)
    if encoding or name != "utf-8":
        try:
            file = _spooled((text.encode() for text in codecs.iterdecode(pieces(file), name)), limits, stack)
        except UnicodeError as error:
            raise Invalid(
                "bad_encoding", f"The file is not {name} text throughout. Save it as UTF-8, or pass `encoding`."
            ) from error
    if head(file, 3) == codecs.BOM_UTF8:
        file.seek(3)
    start = head(file, 4096)
    if len(start) - len(start.translate(None, bytes([*range(9), *range(14, 27)]))) > 2 + len(start) // 50:
        raise unknown_format()
    return file, name


def damaged(kind: str, error: BaseException) -> Invalid:
    cause = str(error).strip().partition("\n")[0][:150]
    return Invalid("bad_file", f"The {kind} file is damaged or cut short ({cause}). Save it and send it again.")


def unknown_format() -> Invalid:
    return Invalid(
        "unknown_format",
        "The file is in no format that can be read. Send CSV, TSV, JSON, JSON Lines, Parquet, Arrow, xlsx, LIBSVM "
        "or .npy, as it is or compressed with gzip or bzip2.",
    )


def _encoding(file: File) -> str:
    sample, candidates = head(file), _WIDE_ENCODINGS
    if sample.count(0) <= len(sample) // 20 and not sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            for sample in pieces(file):
                decoder.decode(sample)
            decoder.decode(b"", final=True)
            return "utf-8"
        except UnicodeDecodeError:
            lines = (sample + file.readline(_PIECE)).splitlines()
            sample, candidates = b"\n".join(line for line in lines if not line.isascii()), _ENCODINGS
            if not _FOREIGN_WORD.search(sample):  # scattered accents tell the library nothing
                return "cp1252"
    matches = charset_normalizer.from_bytes(sample, cp_isolation=candidates, threshold=1.0)
    ranked = [(match.chaos, candidates.index(name)) for match in matches for name in match.could_be_from_charset]
    if not ranked:
        raise unknown_format()
    return codecs.lookup(candidates[min(ranked)[1]]).name


def _spooled(parts: Iterable[bytes], limits: Limits, stack: ExitStack) -> File:
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    for part in parts:
        limits.check_bytes(file.tell() + len(part))
        file.write(part)
    file.seek(0)
    return file
