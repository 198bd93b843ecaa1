"""Trains the tutorial's models on a running server, prints their figures and saves their plots.

Usage: python docs/tutorial/make_pictures.py [FOLDER]
"""

import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import Image
from sklearn.datasets import make_blobs, make_circles, make_moons

from svmd import Client

Lesson = tuple[str, pl.DataFrame, dict[str, Any], str]
"""A name, the rows, the training request and the kind of plot."""

AS_GIVEN = {"validation": "none", "scale": "none"}


def labelled(points: Any, classes: Any, names: str = "ab") -> pl.DataFrame:
    return pl.DataFrame({"x1": points[:, 0], "x2": points[:, 1], "class": [names[index] for index in classes]})


def classify(name: str, rows: pl.DataFrame, **svm: Any) -> Lesson:
    return name, rows, {"target": "class", "svm": svm, **AS_GIVEN}, "boundary"


def lessons() -> Iterator[Lesson]:
    points, sides = make_blobs(60, centers=[(0, -1.5), (0, 1.5)], cluster_std=0.4, random_state=2)
    apart = labelled(points @ [[2.5, -2.5], [0.7, 0.7]], sides)
    with_outlier = pl.concat([apart, pl.DataFrame({"x1": [2.5], "x2": [-1.7], "class": ["a"]})])
    yield classify("maximal-margin", apart, type="hard_margin", kernel="linear")
    yield classify("perceptron", apart, type="perceptron")
    yield classify("hard-outlier", with_outlier, type="hard_margin", kernel="linear")
    yield classify("soft-outlier", with_outlier, kernel="linear", C=0.3)

    moons = labelled(*make_moons(200, noise=0.22, random_state=0))
    yield classify("small-gamma", moons, C=1, gamma=0.1)
    yield classify("large-gamma", moons, C=1, gamma=50)
    yield classify("small-C", moons, C=0.1, gamma=2)
    yield classify("large-C", moons, C=1000, gamma=2)
    grid = {"C": [0.01, 0.1, 1, 10, 100, 1000], "gamma": [0.01, 0.1, 1, 10, 100]}
    yield "searched", moons, {"target": "class", "svm": grid, "scale": "none"}, "search"

    rings = labelled(*make_circles(160, noise=0.09, factor=0.45, random_state=0))
    yield classify("polynomial", rings, kernel="poly", degree=2, gamma=1, coef0=1, C=10)
    corners = make_blobs(160, centers=[(-2, -2), (-2, 2), (2, 2), (2, -2)], cluster_std=0.9, random_state=1)
    yield classify("four-classes", labelled(*corners, "abcd"), C=3, gamma=0.1)

    random = np.random.default_rng(0)
    x = np.sort(random.uniform(0, 2 * np.pi, 100))
    sine = pl.DataFrame({"x": x, "y": np.sin(x) + random.normal(0, 0.15, len(x))})
    for kernel in ("linear", "rbf"):
        yield f"sine-{kernel}", sine, {"target": "y", "svm": {"kernel": kernel, "epsilon": 0.2}, **AS_GIVEN}, "fit"

    clouds = labelled(*make_blobs(300, centers=[(-2, -1), (2, 1)], cluster_std=0.8, random_state=0)).drop("class")
    yield "one-class", clouds, {"task": "anomaly", "svm": {"nu": 0.1, "gamma": 0.15}, **AS_GIVEN}, "boundary"


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with Client() as client:
        for name, rows, request, kind in lessons():
            model = client.train(f"tutorial-{name}", rows, progress=False, **request)
            picture = Image.open(io.BytesIO(model.plot(kind)))
            picture.convert("RGB").quantize(64, dither=Image.Dither.NONE).save(folder / f"{name}.png", optimize=True)
            if model.task == "anomaly":
                result = f"flagged {model.score(rows).is_anomaly.mean():.1%}"
            elif model.task == "regression":
                result = f"mean error {np.abs(model.predict(rows) - rows['y'].to_numpy()).mean():.2f}"
            else:
                result = f"right {np.mean(model.predict(rows) == rows['class'].to_numpy()):.1%}"
            if model.svm["kernel"] == "linear" and model.svm["type"] in ("hard_margin", "c_svc"):
                result += f", margin width {model.fit['margin_width']:.2f}"
            print(f"{name}: {model.fit['support_vectors']} support vectors, {result}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
