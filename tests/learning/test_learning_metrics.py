import numpy as np
import pytest
from sklearn import metrics

from app.errors import Invalid
from app.learning.evaluate import evaluate
from app.learning.metrics import Answers
from tests.learning.support import FIXED, blobs, fit, table_of, warned


@pytest.mark.parametrize("classes", [2, 4])
def test_classification_metrics_are_scikit_learns(classes):
    random = np.random.default_rng(classes)
    truth, weight = random.integers(classes, size=300), random.uniform(0.5, 2, 300)
    odds = random.integers(1, 5, (300, classes)) + 2 * np.eye(classes)[truth]
    chances = odds / odds.sum(axis=1, keepdims=True)
    said = chances.argmax(axis=1)
    labels, weighted = (truth, said), {"sample_weight": weight}
    averaged = weighted | {"average": "binary" if classes == 2 else "macro"}
    ranked = (truth, chances[:, 1]) if classes == 2 else (np.eye(classes)[truth], chances)
    assert Answers(truth, said, weight, classes, chances).metrics() == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(*labels, **weighted),
            "balanced_accuracy": metrics.balanced_accuracy_score(*labels, **weighted),
            "precision": metrics.precision_score(*labels, **averaged),
            "recall": metrics.recall_score(*labels, **averaged),
            "f1": metrics.f1_score(*labels, **averaged),
            "f1_macro": metrics.f1_score(*labels, **weighted, average="macro"),
            "roc_auc": metrics.roc_auc_score(*ranked, **weighted),
            "average_precision": metrics.average_precision_score(*ranked, **weighted),
            "log_loss": metrics.log_loss(truth, chances, **weighted),
        }
    )


def test_regression_metrics_are_scikit_learns():
    truth, error, weight = np.random.default_rng(0).uniform(1, 2, (3, 100))
    pair, weighted = (truth, truth + error / 9), {"sample_weight": weight}
    assert Answers(*pair, weight).metrics() == pytest.approx(
        {
            "r2": metrics.r2_score(*pair, **weighted),
            "rmse": metrics.root_mean_squared_error(*pair, **weighted),
            "mae": metrics.mean_absolute_error(*pair, **weighted),
        }
    )


def test_evaluation_counts_an_unknown_class_as_errors_and_skips_rows_with_no_target():
    X, y = blobs(spread=0.3)
    labels = np.array(["a", "b"])[y].tolist()
    model = fit(table_of(X, y=labels), svm=FIXED)
    evaluation = evaluate(model, table_of(X, y=["new"] * 10 + [None] * 20 + labels[30:]))
    assert evaluation.rows == 100
    assert evaluation.metrics["accuracy"] == pytest.approx(0.9)
    assert evaluation.confusion_matrix == [[45, 0], [0, 45]]
    assert set(warned(evaluation)) == {"unknown_class", "missing_target"}
    with pytest.raises(Invalid, match="the model's classes are"):
        evaluate(model, table_of(X, y=y))
