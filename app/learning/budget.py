"""How much work training takes on. Everything here follows the data's size, and nothing looks at the clock."""

import math

from scipy import sparse

from solver.arrays import Matrix

INNER_FOLDS = 4
OUTER_FOLDS = 5
CLASS_PAIRS_A_TRIAL = 400
DEFAULT_LANDMARKS = 1_000
MOST_LANDMARKS = 5_000  # a fit holds several matrices of landmarks squared
MOST_WEIGHTED_FEATURES = 2_000

# Row counts at cost 1. A fit's work grows with rows² × cost, so dearer rows shrink them by √cost.
EXPLORING_ROWS = 3_000
REFINING_ROWS = 20_000
NESTING_ROWS = 2_000
FOLDING_ROWS = {"classification": 40_000, "regression": 10_000, "anomaly": 40_000}  # a regressor calibrates nothing
TEACHING_ROWS = 10_000

PLAYOFF_ROWS = 60_000
MOST_HOLDOUT_ROWS = 50_000
MOST_VALIDATION_FIT_ROWS = 200_000
EXACT_WORK = 1e10  # rows × support vectors × cost
USUAL_SUPPORT_SHARE = {"classification": 0.3, "regression": 0.6, "anomaly": 0.04}


def kernel_cost(matrix: Matrix, classes: int) -> float:
    """The work for one pair of rows. Under one-vs-one, only rows of the same two classes ever meet."""
    product = matrix.nnz / matrix.shape[0] / 16 if sparse.issparse(matrix) else matrix.shape[1] / 32
    return float(max(1.0, (1 + product) / math.sqrt(max(1, classes / 2))))


def rows_for(rows_at_unit_cost: int, cost: float) -> int:
    return max(rows_at_unit_cost // 8, round(rows_at_unit_cost / math.sqrt(cost)))


def folds_to_explore(classes: int) -> int:
    """However few the rows, each pair of classes is a problem of its own to set up."""
    return max(1, min(INNER_FOLDS, CLASS_PAIRS_A_TRIAL // max(1, math.comb(classes, 2))))


def rows_to_explore(folds: int, cost: float) -> int:
    return round(rows_for(EXPLORING_ROWS, cost) * math.pow(INNER_FOLDS / folds, 0.25))


def folds_to_refine(rows: int, cost: float) -> int:
    """How many of the inner folds a trial on this many rows can afford."""
    return max(1, min(INNER_FOLDS, round((rows_for(REFINING_ROWS, cost) / rows) ** 2 / 1.5)))


def hidden_share(rows: int) -> float:
    """The share of rows to hide from a search, so that they can judge what it chose."""
    return min(0.4, max(0.2, 1_000 / rows))


def blind_searches(rows: int, classes: int, cost: float) -> int:
    """How many searches nested validation can afford."""
    return OUTER_FOLDS if rows <= rows_for(NESTING_ROWS, cost) / 4 and classes <= 4 else 2


def most_exact_rows(task: str, cost: float) -> int:
    return int(round(math.sqrt(EXACT_WORK / USUAL_SUPPORT_SHARE[task] / cost), -3))


def most_steps(rows: int) -> int:
    """Past this, a fit that the search chose to try is too slow to be worth choosing."""
    return 20_000 + 60 * rows
