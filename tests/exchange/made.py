"""Small tables, and models trained on them in this process."""

import io

import numpy as np
import polars as pl
import pytest

from app import tables
from app.errors import Invalid
from app.learning.request import TrainRequest
from app.learning.train import train


def numbers(rows=150, seed=0):
    """Four columns on very different scales, of which the last is noise, and a target of each kind."""
    random = np.random.default_rng(seed)
    z = random.normal(size=(rows, 4))
    signal = 2 * z[:, 0] + z[:, 1] - 0.5 * z[:, 2] ** 2 + random.normal(0, 0.3, rows)
    X = z * [1, 30, 0.01, 5] + [0, 200, 0, -40]
    targets = {
        "two": np.where(signal > 0, 3, -7),
        "many": np.array([5, 2, 9, 4])[np.digitize(signal, [-2, -0.5, 1])],
        "amount": 1000 + 50 * signal,
    }
    return X, targets


def mixed(rows=240, seed=0):
    """An id, a skewed number, one with gaps, a boolean, and categories of which some are rare."""
    random = np.random.default_rng(seed)
    size, age = random.lognormal(3, 1.2, rows), random.normal(40, 10, rows)
    plan, member = random.choice(["basic", "plus", "größer"], rows), random.random(rows) < 0.4
    signal = np.log(size) - 3 + 2 * (plan == "plus") + member + random.normal(0, 0.3, rows)
    return pl.DataFrame(
        {
            "id": [f"c{row:05}" for row in range(rows)],
            "size": size,
            "age": pl.Series(np.where(random.random(rows) < 0.1, np.nan, age), nan_to_null=True),
            "plan": plan,
            "member": member,
            "town": [f"town {number}" for number in random.zipf(1.5, rows) % 60],
            "two": np.where(signal > 1, "yes", "no"),
            "many": np.array(["low", "mid", "high"])[np.digitize(signal, [0.3, 1.8])],
            "amount": 100 * signal,
        }
    )


def frame_of(X, y=None):
    frame = pl.DataFrame(X, schema=[f"x{column + 1}" for column in range(X.shape[1])], orient="row")
    return frame if y is None else frame.with_columns(y=pl.Series(y))


def table_of(data):
    if isinstance(data, pl.DataFrame):
        file = io.BytesIO()
        data.write_parquet(file)
        data = file.getvalue()
    return tables.read_file(data).table


def trained(data, target="y", **request):
    task = {"target": target} if target else {"task": "anomaly"}
    return train(table_of(data), TrainRequest(dataset="", **({"validation": "none"} | task | request)))


def trained_on_mixed(target, **request):
    return trained(mixed(), target, ignore=[name for name in ("two", "many", "amount") if name != target], **request)


def rows_for(model, X):
    return tables.read_matrix(X, model.pipeline.schema)


def libsvm_text(X, y, first=1):
    pairs = (" ".join(f"{at + first}:{value!r}" for at, value in enumerate(row) if value) for row in X.tolist())
    return "".join(f"{label} {line}\n" for label, line in zip(y, pairs, strict=True)).encode()


def refused(code, words, function, *arguments):
    with pytest.raises(Invalid) as caught:
        function(*arguments)
    assert (caught.value.code, words in caught.value.detail) == (code, True), caught.value
