"""The server's replies. Each is the JSON as a dict, whose fields are also typed attributes."""

from typing import Any, Literal

from svmd.connection import Connection

Role = Literal["predict", "train", "admin"]
Task = Literal["classification", "regression", "anomaly"]
Notices = list[dict[str, str]]


class Record(dict[str, Any]):
    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"{type(self).__name__} has no {name!r}. It has {', '.join(self)}.") from None


class Handle(Record):
    """A record with methods that call the server."""

    def __init__(self, connection: Connection, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        self._connection = connection


class Dataset(Record):
    id: str
    name: str
    rows: int
    columns: list[dict[str, Any]]
    created_at: str

    def __repr__(self) -> str:
        return f"<Dataset {self.id} {self.name!r}: {self.rows:,} rows, {len(self.columns):,} columns>"


class ModelSummary(Record):
    name: str
    task: Task
    latest_version: int
    versions: int
    aliases: dict[str, int]
    updated_at: str


class Evaluation(Record):
    rows: int
    metrics: dict[str, float | None]
    baseline: dict[str, float | None]


class Explanation(Record):
    model: str
    output: str
    outputs: list[float]
    base_values: list[float]
    contributions: list[dict[str, float]]


class AliasMove(Record):
    name: str
    alias: str
    version: int | None
    previous_version: int | None
    moved_at: str


class Key(Record):
    id: str
    name: str
    role: Role
    created_at: str
    revoked_at: str | None


class NewKey(Key):
    key: str
