"""The real LIBSVM is the judge: its library for the models, and its svm-scale for the range files."""

import shutil
import subprocess

import numpy as np
import orjson
import pytest
from libsvm import svm, svmutil
from scipy import sparse

from app import tables
from app.exchange import export_model, import_model, native
from tests.exchange.made import frame_of, libsvm_text, numbers, refused, rows_for, table_of, trained, trained_on_mixed

X, TARGETS = numbers()
NEW = numbers(80, seed=1)[0]
Z, NEW_Z = ((rows - X.mean(axis=0)) / X.std(axis=0) for rows in (X, NEW))
TYPES = [
    ("c_svc", "two"),
    ("c_svc", "many"),
    ("nu_svc", "two"),
    ("nu_svc", "many"),
    ("one_class", None),
    ("epsilon_svr", "amount"),
    ("nu_svr", "amount"),
]
SHIFT = [2, 0, 0, 0]  # A linear one-class model needs rows that lie away from the origin.
NUMBERS = {"c_svc": 0, "nu_svc": 1, "one_class": 2, "epsilon_svr": 3, "nu_svr": 4}
KERNELS = ["linear", "poly", "rbf", "sigmoid"]
needs_tools = pytest.mark.skipif(not shutil.which("svm-scale"), reason="Needs svm-scale: install libsvm-tools.")


@pytest.fixture
def libsvm(tmp_path):
    return Libsvm(tmp_path)


class Libsvm:
    def __init__(self, folder):
        self.folder = folder

    def train(self, rows, y, options):
        svmutil.svm_save_model(str(self.folder / "model"), svmutil.svm_train(list(y), rows, f"-q {options}"))
        return (self.folder / "model").read_bytes()

    def predict(self, text, rows, probabilities=False):
        """By the C functions: svmutil.svm_predict overruns its buffer on a nu_svc of more than two classes."""
        (self.folder / "model").write_bytes(text)
        model = svmutil.svm_load_model(str(self.folder / "model"))
        classes, precomputed = model.get_nr_class(), b"precomputed" in text
        function = svm.libsvm.svm_predict_probability if probabilities else svm.libsvm.svm_predict_values
        values = np.zeros((len(rows), classes if probabilities else classes * (classes - 1) // 2))
        nodes = [svm.gen_svm_nodearray(row, isKernel=precomputed)[0] for row in rows]
        labels = [function(model, row, np.ctypeslib.as_ctypes(out)) for row, out in zip(nodes, values, strict=True)]
        return np.array(labels), values

    def scale(self, rows, y=None, ranges=None, options=()):
        """Returns the scaled targets and rows, and the range file."""
        (self.folder / "rows").write_bytes(libsvm_text(rows, np.zeros(len(rows)) if y is None else y))
        (self.folder / "range").write_bytes(ranges or b"")
        with (self.folder / "scaled").open("wb") as scaled:
            command = ["svm-scale", *options, "-r" if ranges else "-s", "range", "rows"]
            subprocess.run(command, cwd=self.folder, stdout=scaled, check=True)
        return *svmutil.svm_read_problem(str(self.folder / "scaled")), (self.folder / "range").read_bytes()


def labels_in(text):
    return next([int(word) for word in line.split()[1:]] for line in text.splitlines() if line.startswith(b"label"))


def answers(model, table):
    """Labels and decision values as LIBSVM gives them, but for the order of two classes."""
    decision = model.target_scale.decode(model.machine.decision(model.pipeline.transform(table)[0]))
    if model.card.task == "anomaly":
        return np.where(model.score(table).is_anomaly, -1, 1), decision
    return np.array(model.predict(table).predictions), decision


def assert_same(model, table, text, theirs, ties=True):
    (labels, values), (our_labels, our_values) = theirs, answers(model, table)
    if model.machine.n_classes == 2 and labels_in(text)[0] < labels_in(text)[1]:
        values = -values
    tolerance = 5e-4 * model.target_scale.spread
    np.testing.assert_allclose(our_values, values, atol=tolerance, rtol=1e-5)
    clear = np.abs(values).min(axis=1) > tolerance
    if not ties and model.machine.n_classes > 2:
        votes = np.sort(model.machine.class_scores(our_values).round(), axis=1)
        clear &= votes[:, -1] > votes[:, -2]
    assert clear.mean() > 0.7
    np.testing.assert_allclose(our_labels[clear], labels[clear], atol=tolerance, rtol=1e-5)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("svm_type", "target"), TYPES)
def test_we_predict_as_libsvm_does_from_its_models(libsvm, svm_type, target, kernel):
    y = TARGETS[target] if target else np.ones(len(X))
    text = libsvm.train(Z + SHIFT, y, f"-s {NUMBERS[svm_type]} -t {KERNELS.index(kernel)} -g 0.2 -r 0.3 -n 0.3")
    model = native.loads(native.dumps(import_model(text)))
    assert (model.card.svm.type, model.card.svm.kernel) == (svm_type, kernel)
    assert_same(model, rows_for(model, NEW_Z), text, libsvm.predict(text, NEW_Z))
    again = export_model(model, "libsvm")
    assert_same(model, rows_for(model, NEW_Z), again, libsvm.predict(again, NEW_Z))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("svm_type", "target"), [*TYPES, ("svdd", None)])
def test_libsvm_predicts_as_we_do_from_our_models(libsvm, svm_type, target, kernel):
    options = {"type": svm_type, "kernel": kernel} | ({"coef0": -1} if kernel == "sigmoid" else {})
    model = trained(frame_of(Z + SHIFT, TARGETS.get(target)), target and "y", svm=options, scale="none")
    if svm_type == "svdd" and kernel != "rbf":
        return refused("cannot_export", "svdd", export_model, model, "libsvm")
    text = export_model(model, "libsvm")
    assert_same(model, rows_for(model, NEW_Z), text, libsvm.predict(text, NEW_Z), ties=False)
    return refused("not_scaled", "no range file", export_model, model, "libsvm-range")


@needs_tools
@pytest.mark.parametrize("scale", ["standard", "minmax"])
@pytest.mark.parametrize("target", ["two", "many", "amount", None])
def test_svm_scale_applies_our_scaling_and_drops_what_we_dropped(libsvm, target, scale):
    model = trained(frame_of(np.insert(X, 1, 7, axis=1), TARGETS.get(target)), target and "y", scale=scale)
    assert not model.card.inputs[1].used
    new = np.insert(NEW, 1, np.arange(len(NEW)), axis=1)
    text, ranges = export_model(model, "libsvm"), export_model(model, "libsvm-range")
    theirs = libsvm.predict(text, libsvm.scale(new, ranges=ranges)[1])
    assert_same(model, rows_for(model, new), text, theirs, ties=False)
    back = import_model(text, ranges)
    np.testing.assert_allclose(answers(back, rows_for(back, new))[1], theirs[1], atol=5e-4 * model.target_scale.spread)


@needs_tools
@pytest.mark.parametrize("options", [(), ("-l", "0"), ("-y", "-1", "1")])
def test_we_apply_the_range_file_of_svm_scale(libsvm, options):
    rows, new = np.insert(X, 2, 1, axis=1), np.insert(NEW, 2, 1, axis=1)
    y, scaled, ranges = libsvm.scale(rows, TARGETS["amount"], options=options)
    text = libsvm.train(scaled, y, "-s 3 -c 10")
    expected = libsvm.predict(text, libsvm.scale(new, ranges=ranges)[1])[0]
    if "-y" in options:
        expected = TARGETS["amount"].min() + (expected + 1) / 2 * np.ptp(TARGETS["amount"])
    model = import_model(text, ranges)
    np.testing.assert_allclose(model.predict(rows_for(model, new)).values, expected, rtol=1e-4)


@pytest.mark.parametrize("y", [TARGETS["two"], -TARGETS["two"], TARGETS["many"]], ids=["up", "down", "many"])
def test_probabilities_are_libsvms_in_and_out_again(libsvm, y):
    text = libsvm.train(Z, y, "-b 1")
    model = import_model(text)
    ours = model.predict(rows_for(model, NEW_Z))
    for file in (text, export_model(model, "libsvm")):
        labels, probabilities = libsvm.predict(file, NEW_Z, probabilities=True)
        order = [labels_in(file).index(label) for label in model.card.classes]
        np.testing.assert_allclose(ours.probabilities, probabilities[:, order], atol=1e-3)
        assert ours.predictions == labels.tolist()


@pytest.mark.parametrize("target", ["two", "many"])
def test_our_calibration_leaves_as_the_nearest_sigmoids(libsvm, target):
    options = {"kernel": "rbf", "C": 3, "gamma": 0.1}
    model = trained(frame_of(Z, TARGETS[target]), svm=options, scale="none", validation={"folds": 3})
    text = export_model(model, "libsvm")
    order = [labels_in(text).index(label) for label in model.card.classes]
    gap = (
        libsvm.predict(text, NEW_Z, probabilities=True)[1][:, order]
        - model.predict(rows_for(model, NEW_Z)).probabilities
    )
    assert np.abs(gap).mean() < 0.03


def test_tied_votes_go_as_in_libsvm(libsvm):
    random = np.random.default_rng(0)
    rows, new = random.normal(size=(100, 2)), random.normal(size=(400, 2))
    text = libsvm.train(rows, random.permutation(np.arange(100) % 5), "-g 2")
    model = import_model(text)
    votes = np.sort(model.predict(rows_for(model, new), decision_values=True).decision_values.round(), axis=1)
    assert np.count_nonzero(votes[:, -1] == votes[:, -2]) > 5
    assert_same(model, rows_for(model, new), text, libsvm.predict(text, new))


def test_precomputed_kernels_go_both_ways(libsvm):
    gram, new = Z @ Z.T, NEW_Z @ Z.T

    def serial(rows):
        return [dict(enumerate([number + 1, *row])) for number, row in enumerate(rows.tolist())]

    text = libsvm.train(serial(gram), TARGETS["many"], "-t 4")
    model = import_model(text)
    assert_same(model, rows_for(model, new), text, libsvm.predict(text, serial(new)))
    model = trained(frame_of(gram, TARGETS["two"]), svm={"kernel": "precomputed"})
    text = export_model(model, "libsvm")
    assert_same(model, rows_for(model, new), text, libsvm.predict(text, serial(new)))


@pytest.mark.parametrize("target", ["two", "many"])
def test_a_perceptron_leaves_as_its_weights(libsvm, target):
    model = trained(frame_of(Z, TARGETS[target]), svm={"type": "perceptron", "multiclass": "ovo"}, scale="none")
    text = export_model(model, "libsvm")
    assert_same(model, rows_for(model, NEW_Z), text, libsvm.predict(text, NEW_Z), ties=False)


@pytest.mark.parametrize("first", [0, 1])
def test_wide_sparse_rows_keep_their_indices(libsvm, first):
    rows = sparse.random_array((120, 30_000), density=0.001, rng=0).toarray()
    rows[:, 0] = np.arange(120) % 2
    file = libsvm_text(rows, np.arange(120) % 2, first)
    model = trained(file, "label", scale="none", svm={"gamma": 0.1})
    text = export_model(model, "libsvm")
    theirs = libsvm.predict(text, [{at + first: row[at] for at in np.flatnonzero(row).tolist()} for row in rows])
    for ours in (model, import_model(text)):
        assert_same(ours, tables.read_body(file, ours.pipeline.schema), text, theirs)


def test_an_index_that_no_support_vector_has_still_counts_in_the_distance(libsvm):
    text = libsvm.train(Z[:, :3], TARGETS["two"], "")
    model = import_model(text)
    theirs = libsvm.predict(text, NEW_Z)
    assert_same(model, rows_for(model, NEW_Z), text, theirs)
    assert_same(model, table_of(libsvm_text(NEW_Z, np.ones(len(NEW_Z)))), text, theirs)


def test_a_model_with_no_support_vectors_goes_both_ways(libsvm):
    model = import_model(libsvm.train(Z, np.full(len(Z), 4.5), "-s 3"))
    assert model.predict(rows_for(model, NEW_Z)).values.tolist() == [4.5] * len(NEW_Z)
    assert libsvm.predict(export_model(model, "libsvm"), NEW_Z)[0].tolist() == [4.5] * len(NEW_Z)


def test_words_leave_as_their_places_and_names_bring_them_back(libsvm):
    model = trained(frame_of(X, np.where(TARGETS["two"] > 0, "yes", "no")))
    text, ranges = export_model(model, "libsvm"), export_model(model, "libsvm-range")
    assert labels_in(text) == [1, 0]
    back = import_model(text, ranges, orjson.dumps({"inputs": ["x1", "x2", "x3", "x4"], "classes": ["no", "yes"]}))
    table = table_of(frame_of(NEW).select("x4", "x2", "x3", "x1"))
    assert native.loads(native.dumps(back)).predict(table).predictions == model.predict(table).predictions
    refused("bad_names", "at least 4 inputs", import_model, text, ranges, b'{"inputs": ["x1"]}')
    refused("bad_names", "must all differ", import_model, text, ranges, b'{"classes": ["a", "a"]}')


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.decode().encode("utf-16"),
        lambda text: text.rstrip(),
        lambda text: b"\n" + text.replace(b"\n", b" \n\n").replace(b" ", b" \t "),
    ],
    ids=["notepad", "powershell", "no last newline", "loose spacing"],
)
def test_files_as_editors_save_them_give_the_same_model(libsvm, resave):
    text, ranges = libsvm.train(Z, TARGETS["many"], "-b 1"), b"x\n-1 1\n1 0 2\n2 -3 4\n3 0 1\n4 1 9\n"
    assert native.dumps(import_model(resave(text), resave(ranges))) == native.dumps(import_model(text, ranges))


@pytest.mark.parametrize(
    ("step", "target", "request_"),
    [
        ("exponential kernel", "two", {"svm": {"kernel": "exponential"}}),
        ("polynomial_features", "two", {"polynomial_features": 2}),
        ("one-vs-rest", "many", {"svm": {"multiclass": "ovr"}}),
    ],
)
def test_what_libsvm_cannot_express_is_refused_by_name(step, target, request_):
    refused("cannot_export", step, export_model, trained(frame_of(X, TARGETS[target]), **request_), "libsvm")


def test_columns_and_labels_that_libsvm_cannot_take_are_refused_by_name():
    refused("cannot_export", "category column 'plan'", export_model, trained_on_mixed("two"), "libsvm")
    with_gaps = trained_on_mixed("two", features=["size", "age"])
    refused("cannot_export", "missing values in column 'age'", export_model, with_gaps, "libsvm")
    refused("cannot_export", "1.2", export_model, trained(frame_of(X, 1.2 + (X[:, 0] > 0) / 2)), "libsvm")


def test_nine_digits_are_exported_exactly_or_refused(libsvm):
    rows = np.round(Z * 10) + 123_456_789
    for options in ({"gamma": 0.003}, {"kernel": "linear"}):
        model = trained(frame_of(rows, TARGETS["two"]), scale="none", svm=options)
        text = export_model(model, "libsvm")
        assert_same(model, rows_for(model, rows), text, libsvm.predict(text, rows))
    # A LIBSVM file's columns are scaled but never shifted, and svm-scale prints six digits.
    unshifted = trained(libsvm_text(rows, TARGETS["two"]), "label", svm={"gamma": 0.3})
    refused("export_differs", "off by", export_model, unshifted, "libsvm")
