"""The search: explore widely on a sample of the rows, then refine the leaders on more of them."""

from dataclasses import dataclass, field, replace

import numpy as np

from app.errors import Invalid
from app.learning import budget
from app.learning.arena import Arena
from app.learning.card import SearchCard
from app.learning.metrics import LOWER_IS_BETTER
from app.learning.problem import Candidate, Problem, Training
from app.learning.progress import OutOfTime, Progress, Spread
from app.learning.space import Move, Space, family, is_adaptive, main_moves, minor_moves
from app.learning.splits import Split
from app.learning.trials import Result, Rules
from solver.arrays import Ints

LEAST_GAIN = 0.004  # a move must lower the loss by this share, so that flat ground is not walked to its end
MOST_MOVES = 6
HOPELESS_MARGIN = 0.5
FINALIST_MARGIN = 0.25
RIVAL_MARGIN = 0.05
USUAL_TRIALS = 60
FINE_MOVES = [{name: rungs} for name in ("C", "gamma", "nu") for rungs in (1, -1)]


@dataclass
class Search:
    """Run it once. Whatever stops it, `best` is the best candidate so far."""

    problem: Problem
    progress: Progress
    spread: Spread | None
    deadline: float | None
    arenas: list[Arena] = field(default_factory=list)
    stopped_early: bool = False

    def over_rows(self, rows: Ints) -> Candidate:
        """Choose from folds of these rows alone."""
        problem, splitter = self.problem, self.problem.splitter

        def folds(of: Ints, count: int) -> list[Split]:
            return splitter.folds(of, budget.INNER_FOLDS)[-count:]

        count = budget.folds_to_explore(problem.n_classes)
        many = splitter.sample(rows, budget.rows_for(budget.REFINING_ROWS, problem.cost))
        if not is_adaptive(problem):
            return self.over_splits(folds(many, count), many)
        few = splitter.sample(many, budget.rows_to_explore(count, problem.cost))
        refining, playoff = [], []
        if len(many) < 1.5 * len(few):
            few = many
        else:
            refining = folds(many, min(2 * count, budget.folds_to_refine(len(many), problem.cost)))
        if problem.landmarks is not None and problem.landmarks < len(rows):
            playoff = folds(splitter.sample(rows, budget.PLAYOFF_ROWS), 1 if len(rows) > 1_000 else count)
        return self.over_splits(folds(few, count), few, refining, playoff)

    def over_splits(
        self, splits: list[Split], rows: Ints, refining: list[Split] | None = None, playoff: list[Split] | None = None
    ) -> Candidate:
        """Exact fits to samples are the quicker, so landmarks come in only for a plain grid and for the `playoff`."""
        problem = self.problem
        space = Space(problem, Training.of(problem, rows, problem.recipe.reshape))
        if not splits:
            return space.starts()[0]
        exact = self.progress.part(0, 0.6 if playoff else 1)
        try:
            landmarks = None if is_adaptive(problem) else problem.landmarks
            arena = self._enter(splits, exact.part(0, 0.3 if refining else 1), landmarks)
            leaders = _explore(arena, space)
            if refining:
                finalists = _within(FINALIST_MARGIN, arena, leaders)
                arena = self._enter(refining, exact.part(0.3, 1), None)
                _refine(arena, space, finalists)
            if playoff:
                finalists = _leaders(arena)[:2]
                arena = self._enter(playoff, self.progress.part(0.6, 1), problem.landmarks)
                arena.run(finalists)
                if problem.request.max_support_vectors is not None:  # few landmarks can want a wider kernel
                    _climb(arena, space, [arena.best(finalists)], [{"C": -2}, {"gamma": -2}], most_moves=3)
            else:
                _climb(arena, space, [arena.best(arena.results)], FINE_MOVES, most_moves=1)
        except OutOfTime:
            self.stopped_early = True
            if self.arenas and not self.arenas[-1].results:
                self.arenas.pop()
        return self._best() if self.arenas else space.starts()[0]

    def _enter(self, splits: list[Split], progress: Progress, landmarks: int | None) -> Arena:
        expected = USUAL_TRIALS // 3 ** len(self.arenas) * is_adaptive(self.problem) + len(self.problem.grid)
        arena = Arena(self.problem, splits, progress, self.spread, self.deadline, expected)
        arena.landmarks = landmarks
        self.arenas.append(arena)
        return arena

    def _best(self) -> Candidate:
        arena = self.arenas[-1]
        best = arena.best(arena.results)
        if error := arena.results[best].error:
            raise Invalid(*error)
        return best

    def best_without(self, fold: int) -> Candidate:
        """The best by the scores of the other folds."""
        scored = {candidate: own.fold_losses for candidate, own in self.arenas[-1].results.items() if not own.error}
        return min(scored, key=lambda candidate: np.delete(scored[candidate], fold).sum())

    def card(self) -> SearchCard:
        trials = [trial for arena in self.arenas for trial in arena.trials()]
        best = None
        if self.arenas:
            last = list(self.arenas[-1].results)
            best = len(trials) - len(last) + last.index(self._best())
        metric = Rules.of(self.problem).metric
        return SearchCard.model_validate(
            {
                "metric": metric,
                "higher_is_better": metric not in LOWER_IS_BETTER,
                "best": best,
                "stopped_early": self.stopped_early,
                "trials": trials,
            }
        )


def _explore(arena: Arena, space: Space) -> list[Candidate]:
    """The best candidate of each type and kernel."""
    starts = space.starts()
    arena.run(starts)
    leaders = _climb(arena, space, _leaders(arena), main_moves(2))

    # Where noise columns hide the signal, the values found so far mean nothing, so the starts are weighted too.
    weighable = [own for own in leaders + _leaders(arena, starts) if "weighting" in space.ladders(own.spec)]
    weighted = [replace(candidate, weighting=rounds) for candidate in weighable for rounds in (2, 4)]
    arena.run(weighted)
    hopeful = _within(FINALIST_MARGIN, arena, _leaders(arena, weighted) + leaders)
    _climb(arena, space, [own for own in hopeful if own.weighting][:2], main_moves(2))

    leaders = _within(FINALIST_MARGIN, arena, _leaders(arena))
    arena.run(point for leader in leaders for point in space.across_grid(leader))
    leaders = _climb(arena, space, _within(FINALIST_MARGIN, arena, _leaders(arena)), minor_moves("reshape"))
    _climb(arena, space, leaders, main_moves(2))
    return _leaders(arena)


def _refine(arena: Arena, space: Space, finalists: list[Candidate]) -> None:
    """More rows bear a tighter fit, so the best values move, and with them the order of the kernels."""
    arena.run(finalists)
    rivals = _within(RIVAL_MARGIN, arena, finalists)[:2]
    leaders = _climb(arena, space, rivals, main_moves(2), most_moves=3)
    _climb(arena, space, [arena.best(leaders)], minor_moves(), most_moves=1)


def _climb(
    arena: Arena, space: Space, centres: list[Candidate], moves: list[Move], most_moves: int = MOST_MOVES
) -> list[Candidate]:
    """Move each centre to its best neighbour while that helps. They move in step, so that their trials run together."""
    moving = centres
    for _ in range(most_moves):
        around = [
            space.neighbours(centre, _useful(moves, arena.results[centre])) if centre in moving else []
            for centre in centres
        ]
        arena.run(neighbour for neighbours in around for neighbour in neighbours)
        best = [arena.best([centre, *neighbours]) for centre, neighbours in zip(centres, around, strict=True)]
        centres = [
            new if arena.loss(new) < arena.loss(old) * (1 - LEAST_GAIN) - 1e-4 * LEAST_GAIN else old
            for old, new in zip(centres, best, strict=True)
        ]
        moving = _within(HOPELESS_MARGIN, arena, centres)
    return centres


def _useful(moves: list[Move], centre: Result) -> list[Move]:
    """Where no coefficient is at its bound, a larger C gives the same model."""
    return [move for move in moves if centre.bounded or move.keys() != {"C"} or move["C"] < 0]


def _leaders(arena: Arena, among: list[Candidate] | None = None) -> list[Candidate]:
    ranked = sorted(arena.results if among is None else among, key=arena.loss)
    leaders: dict[tuple[str, str], Candidate] = {}
    for candidate in ranked:
        leaders.setdefault(family(candidate), candidate)
    return list(leaders.values())


def _within(margin: float, arena: Arena, candidates: list[Candidate]) -> list[Candidate]:
    """Best first, those whose loss is within this share of the best."""
    ranked = sorted(candidates, key=arena.loss)
    return [candidate for candidate in ranked if arena.loss(candidate) <= arena.loss(ranked[0]) * (1 + margin)]
