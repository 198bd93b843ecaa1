"""Whatever is imported is refused cleanly, or is a model that can be stored and used."""

import contextlib
import copy
import io
import pickle
from functools import cache

import joblib
import numpy as np
import orjson
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from app import tables
from app.errors import ServiceError
from app.exchange import export_model, import_model, native
from app.learning.explain import Explainer
from solver.errors import SolverError
from tests.exchange.made import frame_of, libsvm_text, mixed, numbers, refused, table_of, trained, trained_on_mixed

seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

MODEL = b"""svm_type c_svc
kernel_type polynomial
degree 2
gamma 0.5
coef0 1
nr_class 3
total_sv 3
rho 0.1 -0.2 0.3
label 7 1 4
probA -1 -2 -3
probB 0.1 0 -0.1
nr_sv 1 1 1
SV
1 0.5 1:1 3:-2
-1 1 2:0.25
-0.5 -1 1:-1 2:1 3:1e-3
"""
REGRESSION = b"svm_type nu_svr\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 1\nSV\n1 1:2 2:1\n-1 3:1\n"
PRECOMPUTED = b"svm_type one_class\nkernel_type precomputed\nnr_class 2\ntotal_sv 2\nrho 1\nSV\n1 0:2\n1 0:3\n"
RANGES = b"y\n-1 1\n0 10\nx\n-1 1\n1 0 2\n2 -3 4\n3 0 1\n"
NAMES = b'{ "inputs": [ "a" , "b" , "c" ] }'
WORDS = [
    *b"0 -1 1 2 3 1.5 1e308 -1e308 1e-320 nan inf 99999999999999999999 2147483648 0x10 1_0 x y SV".split(),
    *b"rbf linear sigmoid precomputed c_svc one_class epsilon_svr label probA gamma".split(),
    *b": 1: :1 0:1 1:1 2:1e308 -1:1 1.5:1 1:2:3 50000:1 99999999999:1".split(),
    *[b"", b"\n", b"\x00", b"\xff", "٣".encode(), b'""', b"null"],
]
VALUES = [None, True, 0, -1, 1, 2, 10**6, 2**63 - 1, 0.5, 1e308, "", "x", "rbf", "svdd", "vector", [], [0], [[]], {}]


@cache
def originals():
    X, targets = numbers(60)
    fixed, folds = {"kernel": "rbf", "C": 1, "gamma": 0.2}, {"folds": 2}
    wide = np.where(np.random.default_rng(0).random((60, 40)) < 0.1, 2.0, 0.0)
    return [
        trained_on_mixed("many", svm=fixed, validation=folds),
        trained_on_mixed("amount", svm={"kernel": "linear"}, types={"town": "text"}),
        trained(frame_of(X), None, svm={"gamma": 0.2, "nu": 0.1}, validation=folds, false_alarm_rate=0.1),
        trained(libsvm_text(wide, targets["two"]), "label"),
        import_model(MODEL),
    ]


def use(*files):
    try:
        imported = import_model(*files)
    except ServiceError:
        return
    model = native.loads(native.dumps(imported))
    orjson.dumps(model.card.model_dump(mode="json"))
    schema = model.pipeline.schema
    if schema.flat_width > 1000:
        return
    with contextlib.suppress(ServiceError, SolverError):
        table = tables.read_rows([[1] * schema.flat_width], schema)
        (model.score if model.card.task == "anomaly" else model.predict)(table, decision_values=True)
        Explainer(model).explain(table, 2)
    with contextlib.suppress(ServiceError, SolverError):
        export_model(model, "libsvm")


@st.composite
def edited(draw, text):
    lines = [line.split() for line in text.splitlines()]
    for _ in range(draw(st.integers(1, 2))):
        line = lines[draw(st.integers(0, len(lines) - 1))]
        start = draw(st.integers(0, len(line)))
        line[start : start + draw(st.sampled_from([1, 1, 1, 0, 9]))] = [draw(st.sampled_from(WORDS))]
    return b"\n".join(map(b" ".join, lines))


@seeded
@given(st.sampled_from([MODEL, REGRESSION, PRECOMPUTED]).flatmap(edited), st.sampled_from([None, NAMES]))
def test_edited_libsvm_models(text, names):
    use(text, None, names)


@seeded
@given(edited(RANGES), st.sampled_from([None, NAMES]) | edited(NAMES))
def test_edited_range_files_and_names(ranges, names):
    use(REGRESSION, ranges, names)


@seeded
@given(st.binary(max_size=60), st.sampled_from([b"", b"svm_type ", b"\x10\0\0\0\0\0\0\0{", MODEL[:-40]]))
def test_any_bytes(tail, head):
    use(head + tail)


@seeded
@given(st.randoms(use_true_random=True))
def test_native_files_with_edited_json_and_a_true_checksum(random):
    meta, arrays = random.choice(originals()).to_state()
    holder = meta = copy.deepcopy(orjson.loads(orjson.dumps(meta, option=orjson.OPT_SERIALIZE_NUMPY)))
    while True:
        key = random.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (isinstance(holder[key], dict | list) and holder[key]) or random.random() < 0.1:
            break
        holder = holder[key]
    if random.random() < 0.15:
        del holder[key]
    else:
        holder[key] = random.choice(VALUES)
    use(native.pack(meta, arrays))


@seeded
@given(st.randoms(use_true_random=True))
def test_native_files_with_edited_arrays_and_a_true_checksum(random):
    meta, arrays = random.choice(originals()).to_state()
    name = random.choice(sorted(arrays))
    array = arrays.pop(name).copy()
    spoiled = array.copy()
    if array.size:
        odd = [np.nan, np.inf, 1e30, -1, 0] if array.dtype.kind == "f" else [-1, 0, 10**6]
        spoiled.flat[random.randrange(array.size)] = random.choice(odd)
    kind = random.choice([np.float16, np.float64, np.int8, np.uint64, bool])
    edits = [spoiled, spoiled, array[..., 1:], array[:0], array[None], array.T, array.astype(kind), np.array(1), None]
    if (edit := random.choice(edits)) is not None:
        arrays[name] = edit
    use(native.pack(meta, arrays))


def test_a_native_file_gives_identical_results_and_identical_bytes():
    model, table = originals()[0], table_of(mixed(50, seed=1))
    content = export_model(model, "svmd")
    back = import_model(content)
    assert back.card == model.card
    np.testing.assert_array_equal(back.predict(table).probabilities, model.predict(table).probabilities)
    assert native.dumps(back) == content
    refused("no_effect", "its own scaling", import_model, content, RANGES)


def test_any_changed_or_lost_byte_of_a_native_file_is_noticed():
    content = native.dumps(originals()[-1])
    for place in range(0, len(content), 7):
        for damaged in (content[:place], content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]):
            with pytest.raises(ServiceError):
                import_model(damaged)


def test_another_format_version_and_another_safetensors_file_are_named(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(native, "FORMAT_VERSION", 2)
        later = native.dumps(originals()[-1])
    refused("unsupported_version", "format version 1", import_model, later)
    refused("bad_model", "no svmd model", import_model, safetensors.numpy.save({"weights": np.ones(3)}))


def test_a_pickle_is_refused_unread(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    compressed = io.BytesIO()
    joblib.dump(Touch(), compressed, compress=3)
    for content in [*(pickle.dumps(Touch(), protocol) for protocol in range(6)), compressed.getvalue()]:
        refused("pickle_refused", "not read", import_model, content)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"2:0.25", b"2:nan", "not a finite number on line 15"),
        (b"1:-1 2:1", b"2:-1 2:1", "do not rise on line 16"),
        (b"-1 1 2:", b"-1 2:", "2 coefficients and then index:value pairs on line 15"),
        (b"3:-2", b"3000000000:-2", "index outside 0 to 20,000,000 on line 14"),
        (b"-1 1 2:0.25\n", b"", "2 support vectors, and a total_sv of 3"),
        (b"label 7 1 4", b"label 7 1 7", "a label twice"),
        (b"rho 0.1 ", b"rho ", "2 values for rho, where 3 belong"),
        (b"gamma 0.5\n", b"", "lacks the line gamma"),
        (b"coef0", b"coef1", "'coef1', on line 5"),
        (b"svm_type", b"solver_type", "LIBLINEAR"),
    ],
)
def test_a_fault_in_a_libsvm_model_is_named(old, new, words):
    refused("bad_model", words, import_model, MODEL.replace(old, new))
