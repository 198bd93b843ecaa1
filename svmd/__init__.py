"""The client of an svmd server: `from svmd import Client`."""

from importlib import import_module
from typing import TYPE_CHECKING

from svmd.errors import JobFailed, SvmdError, SvmdWarning, Unreachable

if TYPE_CHECKING:
    from svmd.client import Client
    from svmd.jobs import Job
    from svmd.model import Model
    from svmd.records import Dataset

__all__ = ["Client", "Dataset", "Job", "JobFailed", "Model", "SvmdError", "SvmdWarning", "Unreachable"]

# Imported on first use, so that `svmd --help` does not wait for httpx.
_HOMES = {"Client": "client", "Dataset": "records", "Job": "jobs", "Model": "model"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'svmd' has no attribute {name!r}")
    return getattr(import_module(f"svmd.{_HOMES[name]}"), name)
