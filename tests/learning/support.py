"""Small tables and short ways to train on them."""

import io

import numpy as np
import polars as pl
import pytest

from app.errors import Invalid
from app.learning.plan import plan
from app.learning.request import TrainRequest
from app.learning.train import train
from app.tables import read_file

RAW = {"validation": "none", "scale": "none"}
FIXED = {"kernel": "rbf", "C": 1, "gamma": "scale"}


def table_of(X=None, **columns):
    """Columns x0, x1, ... from `X`, then the named ones, read as an upload is."""
    features = {} if X is None else {f"x{number}": column for number, column in enumerate(np.asarray(X).T)}
    content = io.BytesIO()
    pl.DataFrame(features | columns).write_parquet(content)
    return read_file(content.getvalue()).table


def blobs(rows=120, classes=2, spread=1.0, seed=0):
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    angles = 2 * np.pi * y / classes
    return 3 * np.column_stack([np.cos(angles), np.sin(angles)]) + spread * random.normal(size=(rows, 2)), y


def request_for(table, **options):
    target = {"target": "y"} if "y" in table.names else {}
    return TrainRequest.model_validate({"dataset": "d"} | target | options)


def fit(table, second=None, **options):
    return train(table, request_for(table, **options), validation_table=second)


def dry_run(table, **options):
    return plan(table, request_for(table, **options)).report


def refusal(table, **options):
    with pytest.raises(Invalid) as caught:
        dry_run(table, **options)
    return caught.value


def warned(card):
    return {warning.code: warning.detail for warning in card.warnings}


def fifths(table):
    """The rows to train on, and every fifth row to test on."""
    held = np.arange(len(table)) % 5 == 0
    return table.take(~held), table.take(held)
