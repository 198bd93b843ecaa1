"""Predictions and scores: rows go out in parts, and come back as NumPy arrays."""

import io
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import orjson

from svmd import payloads
from svmd.connection import Connection, route
from svmd.errors import SvmdError, warn
from svmd.payloads import Data
from svmd.records import Notices, Record

if TYPE_CHECKING:
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"

PARTS_AT_ONCE = 3  # so that the next parts travel while the server works on one
_OF_THE_MODEL = ("model", "classes")


class Answer(Record):
    """An array for each field of the reply. A field that the model does not give is absent."""

    model: str
    warnings: Notices


class Predictions(Answer):
    predictions: Array
    classes: Array
    probabilities: Array
    decision_values: Array


class Scores(Answer):
    scores: Array
    is_anomaly: Array
    p_values: Array
    decision_values: Array


def ask(connection: Connection, ref: str, action: str, data: Data, query: Mapping[str, Any]) -> dict[str, Any]:
    """The replies for all parts of the data, as one."""
    replies = list(_replies(connection, ref, action, data, query))
    notices = {notice["detail"]: notice for reply in replies for notice in reply.pop("warnings")}
    warn(notices.values())
    joined = {
        name: first if name in _OF_THE_MODEL else _join([reply[name] for reply in replies])
        for name, first in replies[0].items()
    }
    return joined | {"warnings": list(notices.values())}


def _replies(
    connection: Connection, ref: str, action: str, data: Data, query: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    def ask_part(before: int, body: Path | bytes) -> dict[str, Any]:
        where = f"Counting from row {before + 1:,}: " if before else ""
        try:
            reply = _ask_once(connection, route("models", ref, action), body, query)
        except SvmdError as error:
            if error.status == 422 and before:
                raise SvmdError(error.code, where + error.detail, error.status) from None
            raise
        for notice in reply["warnings"]:
            notice["detail"] = where + notice["detail"]
        return reply

    count, parts = payloads.parts(data)
    if count == 1:
        yield ask_part(*next(parts))
        return
    if not ref.partition("@")[2].isdecimal():  # One version must answer every part, even if an alias moves meanwhile.
        ref = connection.get(route("models", ref))["ref"]
    with ThreadPoolExecutor(PARTS_AT_ONCE) as threads:
        pending: deque[Future[dict[str, Any]]] = deque()
        for part in parts:
            if len(pending) == PARTS_AT_ONCE:
                yield pending.popleft().result()
            pending.append(threads.submit(ask_part, *part))
        yield from (future.result() for future in pending)


def _ask_once(connection: Connection, path: str, body: Path | bytes, query: Mapping[str, Any]) -> dict[str, Any]:
    accept = {"Accept": "application/x-npz, application/json"}
    reply = connection.send("POST", path, query=query, content=body, headers=accept, repeatable=True)
    if reply.headers.get("Content-Type") != "application/x-npz":
        return dict(orjson.loads(reply.content))
    import numpy as np

    with np.load(io.BytesIO(reply.content), allow_pickle=False) as archive:
        arrays = dict(archive)
    return arrays | {"model": arrays["model"].item(), "warnings": orjson.loads(arrays["warnings"].item())}


def _join(values: list[Any]) -> Any:
    if len(values) == 1 or isinstance(values[0], str | None):
        return values[0]
    if isinstance(values[0], list):
        return [entry for part in values for entry in part]
    import numpy as np

    return np.concatenate(values)
