"""scikit-learn's estimators, with its parameters and fitted attributes, over this solver."""

from solver.estimators.classifiers import SVC, NuSVC
from solver.estimators.detectors import SVDD, OneClassSVM
from solver.estimators.linear import LinearSVC, LinearSVR, Perceptron
from solver.estimators.regressors import SVR, NuSVR

__all__ = ["SVC", "SVDD", "SVR", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM", "Perceptron"]
