"""Everything that lasts, in SQL. Each module covers one subject, and its functions take the `Database` first."""

from app.store.database import Database
from app.store.paging import Page

__all__ = ["Database", "Page"]
