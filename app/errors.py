"""The failures and warnings that reach users. The API layer maps each kind of failure to a status."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Notice:
    """A warning: a stable code and a sentence."""

    code: str = field(metadata={"description": "A stable name for this kind of warning."})
    detail: str = field(metadata={"description": "What happened, and what to do about it."})


class ServiceError(Exception):
    """A stable code, and a sentence that names the cause and the remedy."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class Invalid(ServiceError):
    """The input cannot be used as it is."""


class TooLarge(ServiceError):
    """The input is past a stated limit."""


class NotFound(ServiceError):
    """The thing named does not exist."""


class Conflict(ServiceError):
    """The request clashes with what is stored."""


class Unauthorized(ServiceError):
    """The key is missing or wrong."""


class Forbidden(ServiceError):
    """The caller may not do this."""


class Busy(ServiceError):
    """There is no room now; the same request can work later."""


class Unavailable(ServiceError):
    """Something the service depends on is down."""
