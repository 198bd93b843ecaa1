"""Requests to the server: addresses, the key, refusals as exceptions, and the retries that are safe."""

import os
import ssl
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
import orjson

from svmd.errors import SvmdError, Unreachable

DEFAULT_URL = "http://127.0.0.1:8000"
PAGE_SIZE = 1000

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_MAYBE_DONE = (502, 503, 504)
_NO_PROXY = dict.fromkeys(["all://127.0.0.1", "all://localhost", "all://[::1]"])


def route(*parts: str) -> str:
    """The path under /v1 with these parts, each of which may be a user's text."""
    for part in parts:
        if "/" in part or not part.strip("."):
            raise SvmdError("bad_name", f"{part!r} cannot be a name or an id: one has no '/' and is more than dots.")
    return "/v1/" + "/".join(quote(part, safe="@") for part in parts)


def to_json(document: object, layout: int = 0) -> bytes:
    return orjson.dumps(document, _plain, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS | layout)


class Connection:
    def __init__(self, url: str | None, key: str | None, timeout: float | None, retry_seconds: float) -> None:
        url = url or os.environ.get("SVMD_URL") or DEFAULT_URL
        key = (key or os.environ.get("SVMD_API_KEY", "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise SvmdError("bad_key", "The key holds a character that no key has. Copy it again.")
        try:
            self._http = httpx.Client(
                base_url=url if "://" in url else f"http://{url}",
                headers={"Authorization": f"Bearer {key}"} if key else {},
                timeout=httpx.Timeout(timeout, connect=5),
                mounts=_NO_PROXY,
                # Loading the certificates is slow, and plain HTTP needs none.
                verify=url.lower().startswith("https:") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            )
        except httpx.InvalidURL as error:
            raise SvmdError("bad_url", f"{url!r} is not a server's address, such as {DEFAULT_URL}. {error}.") from None
        self.url = str(self._http.base_url.copy_with(userinfo=b"")).rstrip("/")
        self._retry_seconds = retry_seconds
        self._has_answered = False

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, **query: object) -> Any:
        return self.call("GET", path, query=query)

    def call(self, method: str, path: str, document: object = None, **options: Any) -> Any:
        """JSON in, JSON out."""
        if document is not None:
            options["content"] = to_json(document)
        reply = self.send(method, path, **options)
        try:
            return orjson.loads(reply.content) if reply.content else None
        except orjson.JSONDecodeError:
            raise self._refusal(reply) from None

    def pages(self, path: str, **query: object) -> Iterator[dict[str, Any]]:
        cursor = None
        while True:
            page = self.get(path, limit=PAGE_SIZE, cursor=cursor, **query)
            yield from page["items"]
            if (cursor := page["next_cursor"]) is None:
                return

    def download(self, path: str, **query: object) -> Iterator[bytes]:
        reply = self.send("GET", path, query=query, stream=True)
        try:
            yield from reply.iter_bytes()
        except httpx.TransportError as error:
            raise self._lost(error) from None
        finally:
            reply.close()

    def send(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        content: Any = None,
        repeatable: bool = False,
        stream: bool = False,
        **options: Any,
    ) -> httpx.Response:
        """A request that may have been acted on is sent again only if it is a GET or `repeatable`."""
        repeatable = repeatable or method == "GET"
        params = {name: value for name, value in (query or {}).items() if value is not None}
        deadline, pause = None, 0.1
        while True:
            failure: SvmdError
            try:
                reply = self._send_once(method, path, content, stream, params=params, **options)
            except httpx.TransportError as error:
                # A server that has never answered is not restarting: it is absent, and the user should hear at once.
                again = self._has_answered and (repeatable or isinstance(error, _NEVER_SENT))
                failure = self._lost(error)
            else:
                self._has_answered = True
                if reply.is_success:
                    return reply
                again = reply.status_code == 429 or (repeatable and reply.status_code in _MAYBE_DONE)
                failure = self._refusal(reply)
                if (asked := reply.headers.get("Retry-After", "")).isdecimal():
                    pause = float(asked)
            deadline = deadline or time.monotonic() + self._retry_seconds
            if not again or time.monotonic() + pause > deadline:
                raise failure
            time.sleep(pause)
            pause = min(2 * pause + 0.1, 2)

    def _send_once(self, method: str, path: str, content: Any, stream: bool, **options: Any) -> httpx.Response:
        if isinstance(content, Path):
            with content.open("rb") as file:
                return self._send_once(method, path, file, stream, **options)
        reply = self._http.send(self._http.build_request(method, path, content=content, **options), stream=stream)
        if not reply.is_success:
            reply.read()
        return reply

    def _refusal(self, reply: httpx.Response) -> SvmdError:
        if reply.headers.get("Content-Type") == "application/problem+json":
            problem = reply.json()
            hint = " The client and the command read it from SVMD_API_KEY." if problem["code"] == "missing_key" else ""
            return SvmdError(problem["code"], problem["detail"] + hint, reply.status_code)
        return SvmdError(
            "unexpected_reply",
            f"{self.url} answered {reply.status_code} {reply.reason_phrase}, and not as svmd does. Check the address.",
            reply.status_code,
        )

    def _lost(self, error: httpx.TransportError) -> Unreachable:
        cause = str(error).rstrip(".") or type(error).__name__
        if isinstance(error, (*_NEVER_SENT, httpx.UnsupportedProtocol)):
            remedy = "Start one with `svmd serve`, or set SVMD_URL to the address of yours."
            return Unreachable("no_server", f"No server answers at {self.url}: {cause}. {remedy}")
        remedy = "The request may have taken effect, so look before you repeat it."
        return Unreachable("connection_lost", f"The connection to {self.url} broke: {cause}. {remedy}")


def _plain(value: Any) -> Any:
    """What orjson does not write by itself: ranges and sets, and the values of pandas and Polars."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    for method in ("tolist", "to_list", "isoformat"):
        if hasattr(value, method):
            return getattr(value, method)()
    return list(value) if isinstance(value, range | set | frozenset) else float(value)
