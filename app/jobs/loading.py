"""Stored bytes as tables and models."""

from app.exchange import native
from app.learning.model import Model
from app.store import Database, blobs, datasets, versions
from app.store.versions import Version
from app.tables import Table, from_chunks


def load_table(db: Database, dataset_id: str) -> Table:
    return from_chunks(datasets.chunks(db, datasets.get(db, dataset_id)))


def load_first_rows(db: Database, dataset_id: str) -> Table:
    """Enough of a dataset to know its columns."""
    return from_chunks([blobs.read_chunk(db, datasets.get(db, dataset_id).blob_id, 0)])


def load_model(db: Database, version: Version) -> Model:
    return native.loads(versions.content(db, version))
