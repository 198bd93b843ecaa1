"""What the client raises, and what it warns with."""

import os
import sys
import warnings
from collections.abc import Iterable, Mapping


class SvmdError(Exception):
    """A stable `code` and a `detail` sentence. `status` is the HTTP status, if the server refused a request."""

    def __init__(self, code: str, detail: str, status: int | None = None) -> None:
        super().__init__(code, detail, status)
        self.code = code
        self.detail = detail
        self.status = status

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"


class JobFailed(SvmdError):
    """A job failed or was cancelled."""


class Unreachable(SvmdError):
    """The server did not answer."""


class SvmdWarning(UserWarning):
    """Something that the server says to know before relying on a result."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"


def warn(notices: Iterable[Mapping[str, str]]) -> None:
    """Each warning points at the caller's line, which is the first outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(os.path.dirname(__file__) + os.sep):  # noqa: PTH120
        frame, level = frame.f_back, level + 1
    for notice in notices:
        warnings.warn(SvmdWarning(notice["code"], notice["detail"]), stacklevel=level)
