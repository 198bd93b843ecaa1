"""Publishing a scikit-learn SVM: it is tried under a scratch name, and takes its own only if the server agrees."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from svmd.errors import SvmdError, SvmdWarning
from svmd.model import Model
from svmd.payloads import Data
from svmd.translation import Translation, translate

if TYPE_CHECKING:
    from svmd.client import Client

SCRATCH = "(publish check)"
PROBES = 200
WIDEST_DENSE = 10_000
TOLERANCE = 1e-3  # of the margin, or of the numbers' spread
PROBABILITY_TOLERANCE = 0.01  # scikit-learn couples two classes by an iteration that stops 0.005 short
MOST_TIES = 0.005  # the share of rows that may lie so near a boundary that rounding decides their label


def publish(client: "Client", name: str, estimator: Any, rows: Data) -> Model:
    translation = translate(estimator)
    columns, classes = getattr(estimator, "feature_names_in_", None), getattr(translation.svm, "classes_", None)
    names = {key: value.tolist() for key, value in [("inputs", columns), ("classes", classes)] if value is not None}
    contents = translation.model_file(), translation.range_file(), names
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SvmdWarning)
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        trial = client.import_model(SCRATCH, *contents)
        try:
            _check(trial, estimator, _probes(translation) if rows is None else rows)
        finally:
            trial.delete()
    return client.import_model(name, *contents)


def _probes(translation: Translation) -> Any:
    """Raw rows that lie between support vectors, where the kernel is far from zero."""
    random = np.random.default_rng(0)
    first, second = (translation.vectors[random.integers(translation.vectors.shape[0], size=PROBES)] for _ in range(2))
    shares = sparse.diags_array(random.uniform(-0.2, 0.5, PROBES))
    rows = (first + shares @ (second - first)) @ sparse.diags_array(translation.spread)
    kept = getattr(translation.svm, "support_vectors_", None)
    if kept is None:  # A linear model's vectors are its weights, which span too few directions.
        rows.data *= random.normal(size=rows.nnz)
    if rows.shape[1] > WIDEST_DENSE and not isinstance(kept, np.ndarray) and not translation.centre.any():
        rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
        return rows
    return rows.toarray() + translation.centre


def _check(model: Model, estimator: Any, rows: Data) -> None:
    if model.task == "regression":
        own = estimator.predict(rows)
        _compare("predictions", model.predict(rows), own, TOLERANCE * max(own.std(), TOLERANCE * np.abs(own).max()))
        return
    if len(model.classes or ()) <= 2:
        own = estimator.decision_function(rows)
        _compare("decision values", model.decision_function(rows), own, TOLERANCE * max(own.std(), 1))
    if model.probability:
        _compare("probabilities", model.predict_proba(rows), estimator.predict_proba(rows), PROBABILITY_TOLERANCE)
    elif model.classes and (share := np.mean(model.predict(rows) != estimator.predict(rows))) > MOST_TIES:
        raise _disagreement(f"labels differ from the estimator's on {share:.1%} of the rows")


def _compare(what: str, served: Any, own: Any, allowed: float) -> None:
    if not (gap := np.abs(served - own).max()) <= allowed:
        raise _disagreement(f"{what} differ from the estimator's by up to {gap:.3g}")


def _disagreement(how: str) -> SvmdError:
    return SvmdError("answers_differ", f"The server's {how}, so nothing was published. Train on the server instead.")
