"""From one-vs-one decision values to a count for each class, and from kernel exponents to their log-sum."""

import numpy as np

from solver.arrays import Floats
from solver.compiled import compiled, vectorised


@vectorised
def tally(decision: Floats, classes: int, zero_wins: bool) -> tuple[Floats, Floats]:
    """Each class's votes, and its summed decision values. `zero_wins` gives a value of 0 to the pair's first class."""
    votes, strength = np.zeros((len(decision), classes)), np.zeros((len(decision), classes))
    for row in range(len(decision)):
        start = 0
        for first in range(classes - 1):
            values = decision[row, start : start + classes - 1 - first]
            rival_votes, rival_strength = votes[row, first + 1 :], strength[row, first + 1 :]
            wins = margin = 0.0
            for rival in range(len(values)):
                won = 1.0 if values[rival] > 0 or (zero_wins and values[rival] == 0) else 0.0
                wins, margin = wins + won, margin + values[rival]
                rival_votes[rival] += 1 - won
                rival_strength[rival] -= values[rival]
            votes[row, first] += wins
            strength[row, first] += margin
            start += len(values)
    return votes, strength


@compiled
def log_sums(exponents: Floats, coef: Floats) -> Floats:
    """For each row, the natural logarithm of Σ coef × 2^exponent."""
    logs = np.empty(len(exponents))
    for row in range(len(exponents)):
        top, scaled = -np.inf, 0.0
        for vector in range(len(coef)):
            top = max(top, exponents[row, vector])
        for vector in range(len(coef)):
            if exponents[row, vector] > top - 50:
                scaled += coef[vector] * np.exp2(exponents[row, vector] - top)
        logs[row] = np.log(max(scaled, 1e-300)) + top * np.log(2.0)
    return logs
