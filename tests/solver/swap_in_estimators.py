"""A pytest plugin that puts our estimators in the place of scikit-learn's, before its tests import them."""

from sklearn import svm

import solver

for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"):
    setattr(svm, name, getattr(solver, name))
