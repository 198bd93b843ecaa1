"""scikit-learn's own SVM tests, run from where they are installed, on our estimators."""

import os
import re
import subprocess
import sys
from pathlib import Path

import sklearn.svm

WORDING = "a message's wording"
DEPRECATED = "a deprecated option"
REFUSED = "an option that we refuse: L1 or Crammer-Singer"
PRIVATE = "a private attribute"
EXCEPTIONS = {
    "test_tweak_params": PRIVATE,
    "test_svc_raises_error_internal_representation": PRIVATE,
    "test_negative_sample_weights_mask_all_samples": WORDING,
    "test_negative_weights_svc_leave_just_one_label": WORDING,
    "test_svc_nonfinite_params": WORDING,
    "test_libsvm_convergence_warnings": WORDING,
    "test_linear_svm_convergence_warnings": WORDING + ", and two Newton steps solve its problem",
    "test_timeout": WORDING,
    "test_hasattr_predict_proba": WORDING,
    "test_svr_errors": "a kernel that returns the wrong shape is refused by fit, and not first by predict",
    "test_svc_invalid_break_ties_param": "ties go to the higher score by default, whatever decision_function_shape is",
    "test_n_iter_libsvm[42-4-NuSVC-ndarray]": "its margin collapses, which we refuse to call a model",
    "test_custom_kernel_not_array_input[SVR]": "asks for the last bit, and a linear model predicts from its weights",
    "test_probability_raises_futurewarning": DEPRECATED,
    "test_svc_nusvc_probA_probB_deprecated": DEPRECATED,
    "test_linearsvc_parameters": REFUSED + "; and the hinge loss needs no dual=True",
    "test_linearsvc[42]": REFUSED,
    "test_linearsvc_crammer_singer": REFUSED,
    "test_crammer_singer_binary": REFUSED,
    "test_dense_liblinear_intercept_handling": REFUSED,
    "test_sparse_liblinear_intercept_handling": REFUSED,
    "test_linearsvm_liblinear_sample_weight[42-LinearSVC-params0]": REFUSED,
}


def test_only_the_listed_tests_fail(tmp_path):
    theirs, here = Path(sklearn.svm.__file__).parent / "tests", Path(__file__).parent
    options = ["-c", os.devnull, "-p", "swap_in_estimators", "-p", "no:cacheprovider", "-q", "--tb=no", "-rfE"]
    output = subprocess.run(
        [sys.executable, "-m", "pytest", *options, theirs / "test_svm.py", theirs / "test_sparse.py"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(here), str(here.parents[1])])},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    ).stdout
    failed = re.findall(r"^(?:FAILED|ERROR) \S*::(\S+)", output, re.MULTILINE)
    assert {name if name in EXCEPTIONS else name.partition("[")[0] for name in failed} == set(EXCEPTIONS)
    assert int(re.search(r"(\d+) passed", output)[1]) > 200
