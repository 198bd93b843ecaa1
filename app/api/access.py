"""Who is let in. Every path is closed unless it is listed here as open."""

import ipaddress
import re
from functools import lru_cache
from typing import TYPE_CHECKING

from app.errors import Forbidden, Unauthorized
from app.store import keys
from app.store.keys import Role

if TYPE_CHECKING:  # It loads the numerical libraries, which the supervisor of several processes has no use for.
    from app.api.services import Services

Headers = dict[bytes, bytes]

ROLES: tuple[Role, ...] = ("predict", "train", "admin")  # each may do what those before it may
OPEN_PATHS = {"/", "/docs", "/docs/customers.csv", "/openapi.json"}
OPEN_PATHS |= {"/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready"}
OPEN_FOLDERS = ("/static/", "/docs/static/")

_PROXY_HEADER = re.compile(rb"forwarded|\nvia\n|-(?:real|client|connecting)-ip\n")
_AUTHORITY = re.compile(r"(\[[0-9a-f:]+\]|[a-z0-9.]+)(:[0-9]+)?")
_REMEDY = "To serve others, set SVMD_API_KEY and send it as 'Authorization: Bearer KEY'."


class Guard:
    def __init__(self, services: "Services", host: str) -> None:
        self._registry = services.registry
        secret = services.settings.api_key
        self._admin_digest = secret and keys.digest(secret.get_secret_value().strip())
        self._always_keyed = secret is not None or not is_loopback(host)

    async def admit(self, path: str, headers: Headers) -> Role | None:
        """The caller's role, or None on an open path."""
        is_open = path in OPEN_PATHS or path.startswith(OPEN_FOLDERS)
        if not (self._always_keyed or self._registry.keys):
            _require_local(headers)
            return None if is_open else "admin"
        if is_open:
            return None
        scheme, _, secret = headers.get(b"authorization", b"").decode(errors="replace").partition(" ")
        if scheme.lower() != "bearer" or not secret:
            raise Unauthorized("missing_key", "This server needs a key. Send it as 'Authorization: Bearer KEY'.")
        digest = keys.digest(secret.strip())
        if digest == self._admin_digest:
            return "admin"
        if digest not in self._registry.keys:
            await self._registry.catch_up()  # Another process may have only just made it.
        key = self._registry.keys.get(digest)
        if key is None or key.revoked_at:
            raise Unauthorized("wrong_key", "The key is unknown or revoked. Ask an admin for a new one.")
        return key.role


def permits(held: Role, needed: Role) -> bool:
    return ROLES.index(held) >= ROLES.index(needed)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _require_local(headers: Headers) -> None:
    """With no key in force, neither a web page nor a proxy may pass for the user of this machine."""
    if _PROXY_HEADER.search(b"\n%s\n" % b"\n".join(headers)):
        raise Forbidden("forwarded_request", f"This server has no key, so it refuses forwarded requests. {_REMEDY}")
    port = _loopback_port(headers.get(b"host", b""))
    if port is None:
        raise Forbidden("foreign_host", f"This server has no key, so the Host must be localhost. {_REMEDY}")
    origin = headers.get(b"origin")
    if origin is not None and _loopback_port(origin.removeprefix(b"http://")) != port:
        raise Forbidden("foreign_origin", f"This server has no key, so it refuses pages of another Origin. {_REMEDY}")


@lru_cache(maxsize=16)
def _loopback_port(authority: bytes) -> str | None:
    """The port of `host:port`, or None if the host is not this machine."""
    parts = _AUTHORITY.fullmatch(authority.decode("latin-1").lower())
    return (parts[2] or ":80") if parts and is_loopback(parts[1]) else None
