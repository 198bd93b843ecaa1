"""Small seeded tables."""

import numpy as np

SPECIES = ["aster", "daisy", "iris"]


def csv(header, *columns):
    rows = zip(*(np.asarray(column).tolist() for column in columns), strict=True)
    return "\n".join([",".join(header), *(",".join(map(str, row)) for row in rows)]) + "\n"


def flowers(rows=150, seed=0):
    """Three overlapping clouds, a label for each row, and a number that is a noisy plane over them."""
    random = np.random.default_rng(seed)
    kinds = np.arange(rows) % 3
    X = random.normal(size=(rows, 3)) + 3 * np.eye(3)[kinds] + [10, 0, -5]
    return X, np.array(SPECIES)[kinds], X @ [30, -20, 5] + 1000 + random.normal(size=rows)


X, LABELS, PRICES = flowers()
INPUTS = ["length", "width", "depth"]
FLOWERS = csv([*INPUTS, "species", "price"], *X.T, LABELS, PRICES)
ROWS = flowers(12, seed=1)[0].tolist()

UNCHECKED = {"features": INPUTS, "validation": "none"}
CLASSIFIER = UNCHECKED | {"target": "species"}
REGRESSOR = UNCHECKED | {"target": "price"}
DETECTOR = UNCHECKED | {"task": "anomaly"}
