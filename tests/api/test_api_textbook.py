"""Published results, reproduced over HTTP."""

import numpy as np
import pytest

PLAIN = {"validation": "none", "scale": "none"}


def accuracy(server, ref, path, labels, **options):
    return np.mean(np.array(server.predict(ref, path.read_bytes(), **options)["predictions"]) == labels)


@pytest.mark.parametrize(
    ("data", "scale", "svm", "published"),
    [
        ("svmguide1", "none", {"gamma": "auto"}, 66.925),
        ("svmguide1", "minmax", {"gamma": "auto"}, 96.15),
        ("svmguide1", "minmax", {"C": 2, "gamma": 2}, 96.875),
        ("svmguide3", "none", {"gamma": "auto"}, 2.439),
        ("svmguide3", "minmax", {"gamma": "auto"}, 12.195),
        ("svmguide3", "minmax", {"C": 128, "gamma": 0.125}, 87.805),
    ],
)
def test_the_practical_guide(server, real_data, name, data, scale, svm, published):
    dataset = server.upload(real_data / f"textbook/{data}.train.csv", header=True)
    server.train(name, dataset, target="0", validation="none", scale=scale, svm=svm)
    test = real_data / f"textbook/{data}.test.csv"
    labels = np.loadtxt(test, delimiter=",", skiprows=1)[:, 0]
    reply = server.predict(name, test.read_bytes(), header=True, decision_values=True)
    right = np.array(reply["predictions"]) == labels
    # One scaled svmguide1 row lies 0.0002 from the exact boundary, and LIBSVM itself puts it on either side by its tol.
    open_rows = np.abs(reply["decision_values"]) < 1e-3
    assert open_rows.sum() <= 1
    assert published in {round(100 * np.mean(rows), 3) for rows in (right & ~open_rows, right | open_rows)}


@pytest.mark.parametrize(("C", "published"), [(0.0001, 0.992908), (0.001, 0.992908), (1, 1), (10, 1)])
def test_the_linear_tutorial(server, real_data, name, C, published):
    path = real_data / "textbook/linear-2d.csv"
    server.train(name, server.upload(path), target="column_3", svm={"kernel": "linear", "C": C}, **PLAIN)
    assert round(accuracy(server, name, path, np.loadtxt(path, delimiter=",")[:, -1]), 6) == published
    assert server.predict(name, [[12, 32], [-250, 32], [120, 43]])["predictions"] == [1, 0, 1]


def test_the_polynomial_tutorial(server, real_data, name):
    path = real_data / "textbook/poly-2d.csv"
    svm = {"kernel": "poly", "degree": 3, "gamma": "auto", "C": 1}
    server.train(name, server.upload(path), target="column_3", svm=svm, **PLAIN)
    assert accuracy(server, name, path, np.loadtxt(path, delimiter=",")[:, -1]) == 1
    assert server.predict(name, [[-130, 110], [-170, -160], [80, 90], [-280, 20]])["predictions"] == [0, 1, 0, 1]
