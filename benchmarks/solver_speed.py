"""Fit and predict on the seven speed cases: python -m benchmarks.solver_speed [case ...]"""

import sys
from statistics import geometric_mean

import numpy as np

from benchmarks.harness import Report
from benchmarks.solver_memory import peak_megabytes
from benchmarks.solver_peers import fastest, load, ours, peers, speed_cases
from tests.support.oracle import kkt_gap


def main():
    report = Report(
        *("Case", "Fit, s", "Peer", "Peer's fit, s", "Ratio", "Predict, s", "Peer's predict, s", "Ratio"),
        *("Score", "Peer's score", "KKT gap", "Peak MB"),
    )
    ratios = []
    for name in sys.argv[1:] or speed_cases().CASES:
        (kind, options), data = speed_cases().CASES[name], load(name)
        own, others = ours(kind, options, *data), peers(kind, options, *data)
        fitter, predictor = fastest(others, "fit"), fastest(others, "predict")
        ratios.append((fitter.fit / own.fit, predictor.predict / own.predict))
        X, y = data[:2]
        gap = kkt_gap(
            own.model.machine_, own.model._spec(), X, np.unique(y, return_inverse=True)[1] if kind == "SVC" else y
        )
        report.row(
            *(name, own.fit, fitter.label, fitter.fit, ratios[-1][0], own.predict, predictor.predict, ratios[-1][1]),
            *(f"{own.score:.4f}", f"{fitter.score:.4f}", float(gap), round(peak_megabytes(own.model, X, y))),
        )
    fit, predict = map(geometric_mean, zip(*ratios, strict=True))
    report.row("Geometric mean", "", "", "", fit, "", "", predict, "", "", "", "")


if __name__ == "__main__":
    main()
