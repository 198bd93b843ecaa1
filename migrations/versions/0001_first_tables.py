"""The first tables."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, ForeignKeyConstraint, Integer, LargeBinary, Text

revision = "0001"
down_revision = None

Serial = BigInteger().with_variant(Integer, "sqlite")


def upgrade() -> None:
    op.create_table("revision", Column("number", BigInteger, nullable=False))
    op.execute("INSERT INTO revision VALUES (0)")
    op.create_table(
        "blobs",
        Column("id", Text, primary_key=True),
        Column("chunks", Integer, nullable=False),
        Column("expires_at", Double, index=True),
    )
    op.create_table(
        "chunks",
        Column("blob_id", Text, ForeignKey("blobs.id"), primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )
    if op.get_context().dialect.name == "postgresql":
        # Compressing numbers costs far more time than it saves space.
        op.execute("ALTER TABLE chunks ALTER COLUMN data SET STORAGE EXTERNAL")
    op.create_table(
        "datasets",
        Column("serial", Serial, primary_key=True),
        Column("id", Text, nullable=False, unique=True),
        Column("name", Text, nullable=False),
        Column("rows", BigInteger, nullable=False),
        Column("sha256", Text, nullable=False),
        Column("blob_id", Text, ForeignKey("blobs.id"), nullable=False, index=True),
        Column("created_at", Double, nullable=False),
        Column("profile", Text, nullable=False),
    )
    op.create_table(
        "models",
        Column("name", Text, primary_key=True),
        Column("last_version", Integer, nullable=False),
    )
    op.create_table(
        "versions",
        Column("name", Text, ForeignKey("models.name"), primary_key=True),
        Column("version", Integer, primary_key=True),
        Column("task", Text, nullable=False),
        Column("blob_id", Text, ForeignKey("blobs.id"), nullable=False, index=True),
        Column("job_id", Text, unique=True),
        Column("dataset_sha256", Text),
        Column("created_at", Double, nullable=False),
        Column("card", Text, nullable=False),
    )
    op.create_table(
        "aliases",
        Column("name", Text, primary_key=True),
        Column("alias", Text, primary_key=True),
        Column("version", Integer, nullable=False),
        ForeignKeyConstraint(["name", "version"], ["versions.name", "versions.version"]),
    )
    op.create_table(
        "alias_moves",
        Column("serial", Serial, primary_key=True),
        Column("name", Text, nullable=False),
        Column("alias", Text, nullable=False),
        Column("version", Integer),
        Column("previous_version", Integer),
        Column("moved_at", Double, nullable=False),
    )
    op.create_index("ix_alias_moves_alias", "alias_moves", ["name", "alias", "serial"])
    op.create_table(
        "jobs",
        Column("serial", Serial, primary_key=True),
        Column("id", Text, nullable=False, unique=True),
        Column("kind", Text, nullable=False),
        Column("state", Text, nullable=False),
        Column("progress", Double, nullable=False),
        Column("name", Text, nullable=False),
        Column("version", Integer),
        Column("attempt", Integer, nullable=False),
        Column("interruptions", Integer, nullable=False),
        Column("lease_ends_at", Double),
        Column("idempotency_key", Text, unique=True),
        Column("fingerprint", Text),
        Column("blob_id", Text, ForeignKey("blobs.id"), index=True),
        Column("created_at", Double, nullable=False),
        Column("started_at", Double),
        Column("finished_at", Double),
        Column("error", Text),
        Column("request", Text, nullable=False),
        Column("result", Text),
    )
    op.create_index("ix_jobs_state", "jobs", ["state", "serial"])
    op.create_table(
        "job_datasets",
        Column("job_id", Text, ForeignKey("jobs.id"), primary_key=True),
        Column("dataset_id", Text, ForeignKey("datasets.id"), primary_key=True),
    )
    op.create_table(
        "api_keys",
        Column("serial", Serial, primary_key=True),
        Column("id", Text, nullable=False, unique=True),
        Column("name", Text, nullable=False),
        Column("role", Text, nullable=False),
        Column("digest", Text, nullable=False, unique=True),
        Column("created_at", Double, nullable=False),
        Column("revoked_at", Double),
    )
