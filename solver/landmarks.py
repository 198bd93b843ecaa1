"""Choosing the rows that a low-rank model is built on: those that best reproduce an exact fit to a sample."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solver.arrays import Floats, Ints
from solver.errors import SolverError
from solver.machine import Machine
from solver.space import Space
from solver.spec import Spec, Watch

Fit = Callable[..., Machine]

_PILOT_ROWS = 16_000
_CANDIDATES = 4  # for each landmark
_MOST_CANDIDATES = 6_000
_MOST_OUTPUTS = 16
_LEAST_NOVELTY = 1e-3  # keeps near-twins, which would need huge coefficients, from being chosen


def choose_landmarks(
    fit: Fit, spec: Spec, space: Space, y: NDArray[Any] | None, weight: Floats, kept: Ints, watch: Watch | None
) -> Ints:
    assert spec.landmarks is not None and y is not None
    if spec.type not in ("c_svc", "epsilon_svr") or spec.kernel in ("linear", "precomputed"):
        raise SolverError("no_effect", "Landmarks need C-SVC, epsilon-SVR, one-class or SVDD, and a nonlinear kernel.")
    if len(kept) <= spec.landmarks:
        return kept
    random = np.random.default_rng(spec.seed)
    sample = random.choice(kept, min(len(kept), max(_PILOT_ROWS, 2 * spec.landmarks)), replace=False)
    if spec.type == "c_svc":
        sample = np.union1d(sample, kept[np.unique(y[kept], return_index=True)[1]])
    rough = replace(spec, landmarks=None, class_weight=None, gamma=space.kernel.gamma, tol=max(spec.tol, 0.05))
    rough = replace(rough, max_steps=10 * len(sample), multiclass="ovo")
    pilot = fit(rough, space.matrix[sample], y[sample], weight[sample], watch=watch and (lambda _: watch(0.0)))

    influence = np.full(len(sample), 1e-9 * spec.C)  # other rows fill up where support vectors are few
    influence[pilot.support] += np.sqrt((pilot.coef**2).sum(axis=0))
    ranked = sample[np.argsort(random.exponential(size=len(sample)) / influence)]
    candidates = ranked[: min(_CANDIDATES * spec.landmarks, _MOST_CANDIDATES)]
    if len(candidates) <= spec.landmarks:
        return np.sort(ranked[: spec.landmarks])
    wanted = pilot.decision(space.matrix[candidates]) - pilot.intercept
    if wanted.shape[1] > _MOST_OUTPUTS:
        wanted = wanted @ random.normal(size=(wanted.shape[1], _MOST_OUTPUTS))
    similarity = space.expansion(candidates, precision_for(space, candidates)).values(space.source, candidates)
    return np.sort(candidates[_greedy(similarity, wanted, spec.landmarks)])


def precision_for(space: Space, landmarks: Ints) -> Any:
    return np.float32 if space.noise(np.float32)[landmarks].mean() < 200 else np.float64


def _greedy(similarity: NDArray[Any], wanted: Floats, count: int) -> Ints:
    """Pivoted Cholesky. Each pivot is the candidate that explains most of what is left of the functions `wanted`."""
    left, novelty = np.array(wanted.T, order="C"), np.abs(similarity.diagonal())
    floor = _LEAST_NOVELTY * novelty.mean() or 1.0
    factor, chosen = np.empty((count, len(novelty)), similarity.dtype), np.empty(count, np.int64)
    for step in range(count):
        gains = (left**2).sum(axis=0) / (novelty + floor)
        gains[chosen[:step]] = -1
        chosen[step] = best = gains.argmax()
        pivot, most = np.sqrt(novelty[best] + floor), np.sqrt(novelty)  # only an indefinite kernel passes `most`
        factor[step] = np.clip((similarity[best] - factor[:step, best] @ factor[:step]) / pivot, -most, most)
        left -= np.outer(left[:, best] / pivot, factor[step])
        novelty = np.maximum(novelty - factor[step] ** 2, 0)
    return chosen
