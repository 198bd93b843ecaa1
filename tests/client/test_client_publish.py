import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM

import solver
from svmd import SvmdError

random = np.random.default_rng(0)
PLAIN = random.normal(size=(400, 4))
ROWS = PLAIN * [1, 10, 0.1, 3] + [0, 100, -2, 5]
NUMBERS = PLAIN[:, 0] + np.sin(2 * PLAIN[:, 1]) + 0.2 * random.normal(size=400)
TWO = np.where(NUMBERS > 0, "yes", "no")
FOUR = np.array([7, -1, 30, 2])[np.digitize(NUMBERS, [-1, 0, 1])]
TRAIN, NEW = slice(200), slice(200, None)

CASES = {
    "alone": (SVC(), PLAIN, TWO),
    "standard scaler": (make_pipeline(StandardScaler(), SVC(C=10)), ROWS, TWO),
    "four classes": (make_pipeline(MinMaxScaler(), SVC(kernel="poly", degree=2, coef0=1)), ROWS, FOUR),
    "two scalers": (make_pipeline(RobustScaler(), "passthrough", MaxAbsScaler(), NuSVC()), ROWS, NUMBERS > 0),
    "search": (GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1, 5]}, cv=2), ROWS, FOUR),
    "frame": (make_pipeline(StandardScaler(), SVC()), pd.DataFrame(ROWS, columns=list("abcd")), TWO),
    "sparse": (make_pipeline(MaxAbsScaler(), SVC()), sparse.csr_matrix(np.maximum(PLAIN, 0) * [1, 2, 3, 0]), TWO),
    "wide and sparse": (LinearSVC(), sparse.hstack([PLAIN, sparse.csr_matrix((400, 20_000))], "csr"), TWO),
    "linear, two classes": (make_pipeline(StandardScaler(), LinearSVC()), ROWS, TWO),
    "linear, four classes": (LinearSVC(fit_intercept=False), PLAIN, FOUR),
    "regression": (make_pipeline(StandardScaler(with_std=False), SVR(kernel="sigmoid", gamma=1e-3)), ROWS, NUMBERS),
    "nu regression": (NuSVR(kernel="linear"), PLAIN, NUMBERS),
    "linear regression": (LinearSVR(max_iter=100_000), PLAIN, NUMBERS),
    "our own classifier": (make_pipeline(StandardScaler(), solver.SVC(break_ties=False)), ROWS, FOUR),
    "our own regressor": (solver.SVR(), PLAIN, NUMBERS),
}


@pytest.mark.parametrize("case", CASES)
def test_the_server_answers_new_rows_as_the_estimator_does(client, name, case):
    estimator, rows, y = CASES[case]
    model = client.publish(name, estimator.fit(rows[TRAIN], y[TRAIN]))
    served, own = model.predict(rows[NEW]), estimator.predict(rows[NEW])
    assert model.ref == f"{name}@1"
    assert served.dtype.kind == own.dtype.kind
    assert served.tolist() == (pytest.approx(own, abs=1e-3) if y is NUMBERS else own.tolist())


def test_a_frames_columns_are_matched_by_name(client, name):
    frame = pd.DataFrame(PLAIN, columns=list("abcd"))
    estimator = SVC().fit(frame, TWO)
    assert client.publish(name, estimator, frame).predict(frame[list("dcba")]).tolist() == list(
        estimator.predict(frame)
    )


def test_an_anomaly_detector(client, name):
    estimator = make_pipeline(StandardScaler(), OneClassSVM(nu=0.1)).fit(ROWS[TRAIN])
    flagged = client.publish(name, estimator).score(ROWS[NEW]).is_anomaly
    assert flagged.tolist() == (estimator.predict(ROWS[NEW]) == -1).tolist()


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("y", [TWO, FOUR])
def test_probabilities(client, name, y):
    estimator = SVC(probability=True, random_state=0).fit(PLAIN[TRAIN], y[TRAIN])
    served = client.publish(name, estimator).predict_proba(PLAIN[NEW])
    np.testing.assert_allclose(served, estimator.predict_proba(PLAIN[NEW]), atol=0.01)


@pytest.mark.parametrize(
    ("estimator", "named"),
    [
        (make_pipeline(StandardScaler(), PCA(2), SVC()), "step 'pca', a PCA"),
        (make_pipeline(MinMaxScaler(clip=True), SVC()), "step 'minmaxscaler'"),
        (make_pipeline(StandardScaler(), LogisticRegression()), "a LogisticRegression"),
        (SVC(kernel=lambda one, other: one @ other.T), "kernel must be"),
        (SVC(break_ties=True), "break_ties"),
        (solver.SVC(probability=True, break_ties=False), "probabilities"),
    ],
)
def test_an_unsupported_step_is_named(client, name, estimator, named):
    with pytest.raises(SvmdError, match=named) as refusal:
        client.publish(name, estimator.fit(PLAIN, FOUR))
    assert refusal.value.code == "unsupported_step"


def test_an_unfitted_estimator_is_refused(client, name):
    with pytest.raises(SvmdError, match="not fitted"):
        client.publish(name, SVC())


@pytest.mark.parametrize(("estimator", "y"), [(SVC(), TWO), (SVC(), FOUR), (SVR(), NUMBERS)])
def test_nothing_is_published_if_the_answers_differ(client, name, estimator, y):
    estimator.fit(PLAIN, y)
    estimator.intercept_ = estimator.intercept_ + 0.5  # scikit-learn predicts from a private copy
    with pytest.raises(SvmdError, match="nothing was published"):
        client.publish(name, estimator)
    assert not [model.name for model in client.models() if model.name == name or "publish" in model.name]
