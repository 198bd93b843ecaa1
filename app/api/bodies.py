"""Request bodies, read under a size limit: into memory, or as files onto disk."""

import hashlib
import os
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import IO, Any

import orjson
from fastapi.concurrency import run_in_threadpool
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from app.errors import Invalid, TooLarge
from app.settings import MB

BINARY = {"type": "string", "format": "binary"}
_BATCH_BYTES = 4 * MB


class ReceivedFile:
    """On disk but in no folder, so that not even a killed server leaves it behind."""

    def __init__(self, content: IO[bytes], name: str | None = None) -> None:
        self.content = content
        self.name = name

    def read(self) -> bytes:
        self.content.seek(0)
        return self.content.read()

    def sha256(self) -> str:
        """It leaves the file's position alone, so that it can run beside a reader."""
        digest, position = hashlib.sha256(), 0
        while piece := os.pread(self.content.fileno(), _BATCH_BYTES, position):
            digest.update(piece)
            position += len(piece)
        return digest.hexdigest()


def declare_files(**descriptions: str) -> dict[str, Any]:
    """OpenAPI for a body that `received_files` reads."""
    fields = {field: BINARY | {"description": description} for field, description in descriptions.items()}
    form = {"type": "object", "required": ["file"], "properties": fields, "additionalProperties": False}
    content = {"multipart/form-data": {"schema": form}, "application/octet-stream": {"schema": fields["file"]}}
    return {"requestBody": {"required": True, "content": content}}


def decode_json(content: bytes | memoryview) -> Any:
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError as error:
        raise Invalid("bad_json", f"The body is not JSON: {error}. Correct it and send it again.") from None


def is_form(request: Request) -> bool:
    return bool(request.scope["header_map"].get(b"content-type", b"").lower().startswith(b"multipart/form-data"))


async def read_body(request: Request, limit_mb: int) -> bytes:
    # Nearly every prediction arrives in one piece, and is spared the generators.
    _check_size(int(request.scope["header_map"].get(b"content-length", 0)), limit_mb)
    message = await request.receive()
    if message["type"] != "http.request":
        raise ClientDisconnect
    first: bytes = message.get("body", b"")
    if not message.get("more_body"):
        return first
    return b"".join([first, *[piece async for piece in _pieces(request, limit_mb, len(first))]])


@asynccontextmanager
async def received_files(request: Request, limit_mb: int, *extras: str) -> AsyncIterator[dict[str, ReceivedFile]]:
    """The raw body as `file`, or the multipart field `file` and any of `extras`. They are deleted on leaving."""
    async with AsyncExitStack() as stack:
        if is_form(request):
            yield await _save_form(request, limit_mb, stack, ("file", *extras))
        else:
            file, batch = stack.enter_context(tempfile.TemporaryFile()), bytearray()  # noqa: SIM115
            async for piece in _pieces(request, limit_mb):
                batch += piece
                if len(batch) >= _BATCH_BYTES or not piece:  # The last piece is empty.
                    await run_in_threadpool(file.write, batch)
                    batch.clear()
            file.flush()
            yield {"file": ReceivedFile(file)}


async def _save_form(
    request: Request, limit_mb: int, stack: AsyncExitStack, fields: tuple[str, ...]
) -> dict[str, ReceivedFile]:
    parser = MultiPartParser(request.headers, _pieces(request, limit_mb), max_files=len(fields), max_fields=8)
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise _bad_form(f"cannot be read ({error.message.rstrip('.')})", fields) from None
    stack.push_async_callback(form.close)
    files = {}
    for field, part in form.multi_items():
        if field not in fields or field in files:
            raise _bad_form(f"has an unknown or repeated field, {field[:200]!r}", fields)
        if not isinstance(part, str):
            descriptor = part.file.fileno()  # This moves a small file from memory to disk.
            part.file.flush()
            plain = stack.enter_context(os.fdopen(descriptor, "rb", closefd=False))
            files[field] = ReceivedFile(plain, (part.filename or "").replace("\0", ""))
        elif part:  # A browser sends an empty text for a file that was not chosen.
            raise _bad_form(f"has text, not a file, in the field {field!r}", fields)
    if "file" not in files:
        raise _bad_form("lacks the field 'file'", fields)
    return files


async def _pieces(request: Request, limit_mb: int, size: int = 0) -> AsyncGenerator[bytes, None]:
    _check_size(int(request.headers.get("content-length", 0)), limit_mb)
    async for piece in request.stream():
        size += len(piece)
        _check_size(size, limit_mb)
        yield piece


def _check_size(size: int, limit_mb: int) -> None:
    if size > limit_mb * MB:
        raise TooLarge(
            "body_too_large", f"The body is past this route's limit of {limit_mb} MB. Compress it, or send less."
        )


def _bad_form(fault: str, fields: tuple[str, ...]) -> Invalid:
    example = " ".join(f"-F {field}=@PATH" for field in fields)
    return Invalid(
        "bad_form", f"The multipart body {fault}. Send it as `curl {example}` does, with options in the URL."
    )
