"""Bytes in, typed table out: for datasets, and for the rows that a model is asked about."""

from app.tables.conform import conform, conform_rows, retype
from app.tables.files import Upload, read_body, read_file, warm_up
from app.tables.options import Format, Limits, Reading, ReadOptions
from app.tables.profile import ColumnProfile, Profile, profile
from app.tables.rows import read_matrix, read_rows
from app.tables.schema import ColumnType, Field, Schema
from app.tables.storage import from_chunks, table_from_state, table_to_state, to_chunks
from app.tables.table import Column, Table

__all__ = [
    "Column",
    "ColumnProfile",
    "ColumnType",
    "Field",
    "Format",
    "Limits",
    "Profile",
    "ReadOptions",
    "Reading",
    "Schema",
    "Table",
    "Upload",
    "conform",
    "conform_rows",
    "from_chunks",
    "profile",
    "read_body",
    "read_file",
    "read_matrix",
    "read_rows",
    "retype",
    "table_from_state",
    "table_to_state",
    "to_chunks",
    "warm_up",
]
