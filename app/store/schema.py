"""The tables. `migrations/` creates them, and a test holds the two together."""

import json
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

Serial = BigInteger().with_variant(Integer, "sqlite")


class AnyText(TypeDecorator[str]):
    """Text kept escaped, since Postgres refuses NUL and both drivers refuse lone surrogates."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else value.encode("unicode_escape").decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else value.encode().decode("unicode_escape")


class Document(TypeDecorator[Any]):
    """JSON kept as ASCII text, which holds any string and any integer."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps(value, separators=(",", ":"))

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


class Moment(TypeDecorator[datetime]):
    """Seconds since 1970, written from `Database.now` and read as a UTC time."""

    impl = Double
    cache_ok = True

    def process_result_value(self, value: float | None, dialect: Dialect) -> datetime | None:
        return None if value is None else datetime.fromtimestamp(value, UTC)


metadata = MetaData()

revision = Table("revision", metadata, Column("number", BigInteger, nullable=False))

blobs = Table(
    "blobs",
    metadata,
    Column("id", AnyText, primary_key=True),
    Column("chunks", Integer, nullable=False),
    Column("expires_at", Double, index=True),  # null while a dataset, version or job owns it
)

chunks = Table(
    "chunks",
    metadata,
    Column("blob_id", AnyText, ForeignKey("blobs.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

datasets = Table(
    "datasets",
    metadata,
    Column("serial", Serial, primary_key=True),
    Column("id", AnyText, nullable=False, unique=True),
    Column("name", AnyText, nullable=False),
    Column("rows", BigInteger, nullable=False),
    Column("sha256", AnyText, nullable=False),
    Column("blob_id", AnyText, ForeignKey("blobs.id"), nullable=False, index=True),
    Column("created_at", Moment, nullable=False),
    Column("profile", Document, nullable=False),
)

# A row outlives its model's versions, so that their numbers are never given out again.
models = Table(
    "models",
    metadata,
    Column("name", AnyText, primary_key=True),
    Column("last_version", Integer, nullable=False),
)

versions = Table(
    "versions",
    metadata,
    Column("name", AnyText, ForeignKey("models.name"), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("task", AnyText, nullable=False),
    Column("blob_id", AnyText, ForeignKey("blobs.id"), nullable=False, index=True),
    Column("job_id", AnyText, unique=True),
    Column("dataset_sha256", AnyText),
    Column("created_at", Moment, nullable=False),
    Column("card", Document, nullable=False),
)

aliases = Table(
    "aliases",
    metadata,
    Column("name", AnyText, primary_key=True),
    Column("alias", AnyText, primary_key=True),
    Column("version", Integer, nullable=False),
    ForeignKeyConstraint(["name", "version"], ["versions.name", "versions.version"]),
)

alias_moves = Table(
    "alias_moves",
    metadata,
    Column("serial", Serial, primary_key=True),
    Column("name", AnyText, nullable=False),
    Column("alias", AnyText, nullable=False),
    Column("version", Integer),
    Column("previous_version", Integer),
    Column("moved_at", Moment, nullable=False),
    Index("ix_alias_moves_alias", "name", "alias", "serial"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("serial", Serial, primary_key=True),
    Column("id", AnyText, nullable=False, unique=True),
    Column("kind", AnyText, nullable=False),
    Column("state", AnyText, nullable=False),
    Column("progress", Double, nullable=False),
    Column("name", AnyText, nullable=False),
    Column("version", Integer),
    Column("attempt", Integer, nullable=False),
    Column("interruptions", Integer, nullable=False),
    Column("lease_ends_at", Double),
    Column("idempotency_key", AnyText, unique=True),
    Column("fingerprint", AnyText),
    Column("blob_id", AnyText, ForeignKey("blobs.id"), index=True),
    Column("created_at", Moment, nullable=False),
    Column("started_at", Moment),
    Column("finished_at", Moment),
    Column("error", Document),
    Column("request", Document, nullable=False),
    Column("result", Document),
    Index("ix_jobs_state", "state", "serial"),
)

# The datasets that each unfinished job needs.
job_datasets = Table(
    "job_datasets",
    metadata,
    Column("job_id", AnyText, ForeignKey("jobs.id"), primary_key=True),
    Column("dataset_id", AnyText, ForeignKey("datasets.id"), primary_key=True),
)

keys = Table(
    "api_keys",
    metadata,
    Column("serial", Serial, primary_key=True),
    Column("id", AnyText, nullable=False, unique=True),
    Column("name", AnyText, nullable=False),
    Column("role", AnyText, nullable=False),
    Column("digest", AnyText, nullable=False, unique=True),
    Column("created_at", Moment, nullable=False),
    Column("revoked_at", Moment),
)
