"""Data on its way to becoming a dataset."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from svmd import payloads
from svmd.connection import Connection, route
from svmd.errors import SvmdError, warn
from svmd.payloads import Data
from svmd.records import Dataset

_LONGEST_NAME = 255


def upload(connection: Connection, data: Data, query: Mapping[str, Any], **labels: Any) -> Dataset:
    name = query.get("name") or (Path(data).name[:_LONGEST_NAME] if isinstance(data, str | os.PathLike) else None)
    body = payloads.dataset_body(data, labels)
    dataset = Dataset(connection.call("POST", route("datasets"), content=body, query={**query, "name": name}))
    warn(dataset["warnings"])
    return dataset


class Uploads:
    """The datasets that one call uploads for its job. They are deleted on leaving, unless they are to be kept."""

    def __init__(self, connection: Connection, read: Mapping[str, Any] | None) -> None:
        self._connection = connection
        self._read = read or {}
        self._own: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: BaseException | TracebackType | None) -> None:
        for identifier in self._own:
            with suppress(SvmdError):  # Failing to tidy up must not hide the call's own outcome.
                self._connection.call("DELETE", route("datasets", identifier))

    def id_of(self, data: Data, **labels: Any) -> str:
        if not isinstance(data, Dataset):
            self._own.append(upload(self._connection, data, self._read, **labels).id)
            return self._own[-1]
        if labels or self._read:
            raise SvmdError("bad_data", "A stored dataset takes no reading options and no further columns.")
        return data.id

    def keep(self) -> None:
        self._own.clear()


def split_labels(request: dict[str, Any]) -> dict[str, Any]:
    """Take the values given for `target` or `weight` out of a request, and leave the name of their column."""
    labels = {name: request[name] for name in ("target", "weight") if not isinstance(request.get(name), str | None)}
    request.update({name: name for name in labels})
    return labels
