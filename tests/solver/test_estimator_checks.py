import pickle

import numpy as np
import pytest
from sklearn import svm
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils._test_common.instance_generator import PER_ESTIMATOR_XFAIL_CHECKS
from sklearn.utils.estimator_checks import check_estimator

import solver

EXPECTED_OF_THEIRS = {kind.__name__: checks for kind, checks in PER_ESTIMATOR_XFAIL_CHECKS.items()}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", solver.__all__)
def test_check_estimator(name):
    expected = EXPECTED_OF_THEIRS["OneClassSVM" if name == "SVDD" else name]
    results = check_estimator(getattr(solver, name)(), expected_failed_checks=expected, on_skip=None, on_fail=None)
    assert [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"] == []
    assert sum(result["status"] == "passed" for result in results) > 40


def test_changing_one_import_keeps_a_grid_search():
    X, y = load_iris(return_X_y=True)
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), module.SVC(tol=1e-6)), {"svc__C": [0.1, 1, 10]}).fit(X, y)
        for module in (solver, svm)
    )
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(X), theirs.predict(X))
