"""Choose a candidate, and answer held-out rows in a way that the choosing cannot have flattered."""

import time
from dataclasses import dataclass
from functools import reduce

import numpy as np

from app.learning import budget
from app.learning.card import SearchCard, Selection
from app.learning.fitting import fit_candidate
from app.learning.problem import Candidate, Outputs, Problem
from app.learning.progress import Progress, Spread, Watch
from app.learning.scheme import Scheme
from app.learning.search import Search
from app.learning.space import is_adaptive, plain
from app.learning.splits import Split
from solver.arrays import Ints


@dataclass(frozen=True)
class Choice:
    """`stand_ins[i]` answers split i for the figures, and only `unseen` rows count towards them."""

    candidate: Candidate
    selection: Selection
    stand_ins: list[Candidate]
    unseen: Ints
    search: SearchCard | None = None


@dataclass(frozen=True)
class Answered:
    """Held-out rows, the split that each was held out of, and what a machine fitted without it said."""

    rows: Ints
    splits: Ints
    outputs: Outputs


def choose(
    problem: Problem, scheme: Scheme, progress: Progress, spread: Spread | None, deadline: float | None
) -> Choice:
    rows, splits = problem.all_rows, scheme.splits
    if len(problem.grid) == 1 and not is_adaptive(problem):
        only = plain(problem, problem.grid[0])
        return Choice(only, "none", [only] * len(splits), rows)

    search = Search(problem, progress, spread, deadline)
    selection: Selection = "unseen_rows"
    searched, unseen = rows, rows
    if problem.task == "anomaly":
        selection = "unlabelled"
    elif scheme.name == "holdout":
        searched = splits[0].train
    elif scheme.name == "folds":
        if not is_adaptive(problem) and len(splits) > 1 and scheme.time is None:
            best = search.over_splits(splits, rows)
            stand_ins = [search.best_without(fold) if search.arenas else best for fold in range(len(splits))]
            return Choice(best, "other_folds", stand_ins, rows, search.card())
        large = len(rows) > budget.rows_for(budget.NESTING_ROWS, problem.cost) and problem.request.validation == "auto"
        if not large or not (hidden := problem.splitter.holdout(rows, budget.hidden_share(len(rows)))):
            return _nest(problem, splits, progress, spread, deadline)
        searched, unseen = hidden[0].train, hidden[0].test
    best = search.over_rows(searched)
    return Choice(best, selection, [best] * len(splits), unseen, search.card())


def _nest(
    problem: Problem, splits: list[Split], progress: Progress, spread: Spread | None, deadline: float | None
) -> Choice:
    """One search on all the rows makes the choice. Others, each blind to a few folds, stand in for it on those."""
    count = min(len(splits), budget.blind_searches(len(problem.examples), problem.n_classes, problem.cost))
    bundles = np.array_split(np.arange(len(splits)), count)
    row_sets = [
        problem.all_rows,
        *(reduce(np.intersect1d, (splits[own].train for own in bundle)) for bundle in bundles),
    ]
    searches, found = [], []
    for done, rows in enumerate(row_sets):
        own_deadline = None if deadline is None else time.time() + (deadline - time.time()) / (len(row_sets) - done)
        stretch = progress.part(done / len(row_sets), (done + 1) / len(row_sets))
        searches.append(Search(problem, stretch, spread, own_deadline))
        found.append(searches[-1].over_rows(rows))
    card = searches[0].card()
    card.stopped_early = any(search.stopped_early for search in searches)
    stand_ins = [candidate for candidate, bundle in zip(found[1:], bundles, strict=True) for _ in bundle]
    return Choice(found[0], "nested", stand_ins, problem.all_rows, card)


def cross_answer(
    problem: Problem, splits: list[Split], line_ups: list[list[Candidate]], progress: Progress, spread: Spread | None
) -> list[Answered]:
    """For each line-up, which has a candidate for each split, the answers for all the held-out rows."""
    fits = list(dict.fromkeys(fit for line_up in line_ups for fit in enumerate(line_up)))
    tasks = [(splits[number], candidate) for number, candidate in fits]
    outputs = dict(zip(fits, progress.run(_answer, problem, tasks, spread), strict=True))
    rows = np.concatenate([split.test for split in splits])
    numbers = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
    return [Answered(rows, numbers, Outputs.join([outputs[fit] for fit in enumerate(line_up)])) for line_up in line_ups]


def _answer(problem: Problem, task: tuple[Split, Candidate], watch: Watch | None) -> Outputs:
    split, candidate = task
    rows = problem.splitter.sample(split.train, budget.MOST_VALIDATION_FIT_ROWS)
    training, machine = fit_candidate(problem, candidate, rows, watch)
    return training.outputs(machine, training.features(problem.examples.table.take(split.test)))
