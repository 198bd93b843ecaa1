"""The support vectors rebuild the model's answers, and a kernel matrix can stand in for the rows."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from tests.api.samples import CLASSIFIER, INPUTS, LABELS, REGRESSOR, ROWS, X, csv
from tests.support.server import ok, refusal

KERNEL = rbf_kernel(X, gamma=0.3)
KERNEL_COLUMNS = [f"k{row}" for row in range(len(X))]


def terms_of(server, ref):
    return ok(server.http.get(f"/v1/models/{ref}/support-vectors"))


def test_the_terms_are_those_of_libsvm(shared_server, models, name):
    shared_server.train(name, models.dataset, **CLASSIFIER, scale="none", svm={"gamma": 0.3, "tol": 1e-8})
    terms, peer = terms_of(shared_server, name), SVC(gamma=0.3, tol=1e-8).fit(X, LABELS)
    assert (terms["rows"], terms["class_counts"]) == (peer.support_.tolist(), peer.n_support_.tolist())
    np.testing.assert_allclose(terms["coefficients"], peer.dual_coef_, atol=1e-4)
    np.testing.assert_allclose(terms["intercepts"], peer.intercept_, atol=1e-4)
    assert terms["weights"] is None


def test_a_regressors_terms_are_in_the_targets_units(shared_server, models):
    terms = terms_of(shared_server, models.regressor)
    gamma = ok(shared_server.http.get(f"/v1/models/{models.regressor}"))["svm"]["gamma"]
    kernel = rbf_kernel(ROWS / X.std(axis=0), X[terms["rows"]] / X.std(axis=0), gamma=gamma)
    rebuilt = kernel @ terms["coefficients"][0] + terms["intercepts"][0]
    np.testing.assert_allclose(rebuilt, shared_server.predict(models.regressor, ROWS)["predictions"], rtol=1e-5)


def test_linear_weights_apply_to_the_uploaded_values(shared_server, models, name):
    shared_server.train(name, models.dataset, **REGRESSOR, svm={"kernel": "linear", "epsilon": 0.5})
    terms = terms_of(shared_server, name)
    assert terms["features"] == INPUTS
    np.testing.assert_allclose(terms["unscaled_weights"], [[30, -20, 5]], atol=0.3)
    rebuilt = np.array(ROWS) @ terms["unscaled_weights"][0] + terms["unscaled_intercepts"][0]
    np.testing.assert_allclose(rebuilt, shared_server.predict(name, ROWS)["predictions"], rtol=1e-6)


def test_the_margin_and_rows_of_a_hard_margin_skip_rows_of_no_weight(shared_server, name):
    dataset = shared_server.upload("x,y,w\n2.5,b,0\n-3,a,1\n1,a,1\n5,b,1\n9,b,1\n")
    svm = {"type": "hard_margin", "kernel": "linear"}
    shared_server.train(name, dataset, target="y", weight="w", svm=svm, scale="none", validation="none")
    terms = terms_of(shared_server, name)
    assert sorted(terms["rows"]) == [2, 3]
    assert [terms["margin_width"], *terms["weights"][0], *terms["intercepts"]] == pytest.approx([4, 0.5, -1.5], 1e-3)


@pytest.mark.parametrize("form", ["csv", "libsvm"])
def test_a_precomputed_kernel_gives_the_answers_of_the_kernel_itself(shared_server, name, form):
    labels, new = (LABELS == "iris").astype(int), rbf_kernel(ROWS, X, gamma=0.3)
    if form == "csv":
        text, rows = csv([*KERNEL_COLUMNS, "label"], *KERNEL.T, labels), new.tolist()
    else:
        text, rows = libsvm_matrix(KERNEL, labels), libsvm_matrix(new, np.zeros(len(new), int))
    svm = {"kernel": "precomputed", "tol": 1e-7}
    shared_server.train(name, shared_server.upload(text), target="label", svm=svm, validation="none")
    peer = SVC(gamma=0.3, tol=1e-7).fit(X, labels)
    reply = shared_server.predict(name, rows, decision_values=True)
    np.testing.assert_allclose(reply["decision_values"], peer.decision_function(ROWS), atol=1e-4)
    assert sorted(terms_of(shared_server, name)["rows"]) == sorted(peer.support_)


def libsvm_matrix(matrix, labels):
    """As LIBSVM writes a kernel matrix: index 0 holds the row's number."""
    rows = [[number, *row] for number, row in enumerate(matrix.tolist(), 1)]
    pairs = [" ".join(f"{index}:{value}" for index, value in enumerate(row)) for row in rows]
    return "".join(f"{label} {row}\n" for label, row in zip(labels, pairs, strict=True))


def test_a_precomputed_kernel_is_validated_and_searched(shared_server, name):
    dataset = shared_server.upload(csv([*KERNEL_COLUMNS, "label"], *KERNEL.T, LABELS))
    version = shared_server.train(name, dataset, target="label", svm={"kernel": "precomputed"})
    assert version["validation"]["metrics"]["accuracy"] > 0.9
    assert np.mean(shared_server.predict(name, KERNEL.tolist())["predictions"] == LABELS) > 0.9


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [(1 - KERNEL, "distance"), (np.triu(KERNEL), "symmetric"), (KERNEL[:, :100], "100")],
    ids=["distances", "asymmetric", "not square"],
)
def test_a_matrix_that_is_no_kernel_is_refused(shared_server, name, matrix, cause):
    dataset = shared_server.upload(csv([*KERNEL_COLUMNS[: matrix.shape[1]], "label"], *matrix.T, LABELS))
    request = {"dataset": dataset["id"], "target": "label", "svm": {"kernel": "precomputed"}, "validation": "none"}
    assert cause in refusal(shared_server.http.post(f"/v1/models/{name}/train", json=request), 422)["detail"]
