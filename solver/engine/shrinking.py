"""Setting variables aside, and catching their gradients up later.

A variable that is set aside pays once for each variable that has moved since, however often that one moved. So it
can be done boldly.
"""

from typing import NamedTuple

import numpy as np

from solver.arrays import Floats, Ints
from solver.compiled import inner, leaf
from solver.engine.active import Active
from solver.engine.columns import add_product, gather
from solver.engine.problem import Problem
from solver.engine.rows import Rows
from solver.engine.simd import item
from solver.engine.team import Team

_MOST_BATCHES = 128
_REACH = 0.5  # of half the gap: how far past the level a variable is quiet


class Ledger(NamedTuple):
    """Batches of variables that were set aside, each with the moves that were made before the next."""

    aside: Ints
    mover: Ints
    origin: Floats  # where each mover was at its batch's time
    known: Floats  # β at the last batch's time
    marks: Ints  # [batch]: where it starts in `aside` and in `mover`
    batches: Ints  # their number, in one cell


@inner
def make_ledger(known: Floats) -> Ledger:
    """With every variable set aside at `known`."""
    count, marks = len(known), np.zeros((_MOST_BATCHES + 2, 2), np.int64)
    marks[1, 0] = count
    mover, origin = np.empty(3 * count, np.int64), np.empty(3 * count)
    return Ledger(np.arange(count), mover, origin, known, marks, np.full(1, 1))


@leaf
def _note_moves(ledger: Ledger, variables: Ints, beta: Floats) -> None:
    batch = ledger.batches[0]
    count = ledger.marks[batch - 1, 1] if batch else 0
    for variable in variables:
        if item(beta, variable) != item(ledger.known, variable):
            ledger.mover[count], ledger.origin[count] = variable, ledger.known[variable]
            ledger.known[variable] = beta[variable]
            count += batch > 0  # moves before the first batch concern no one
    ledger.marks[batch, 1] = count


@leaf
def mark_quiet(active: Active) -> int:
    """Mark the variables that lie well on the quiet side of their group's level, and count them."""
    count = 0
    for group in range(2):
        lowest, highest = active.extremes[2 * group], active.extremes[2 * group + 1]
        inset = (highest - lowest) * (1 - _REACH) / 2 if highest > lowest else 0.0
        for at in range(active.ends[group], active.ends[group + 1]):
            slope = item(active.gradient, at)
            quiet = (slope + item(active.ups, at) > highest - inset) & (slope + item(active.downs, at) < lowest + inset)
            active.leaving[np.uint64(at)], count = quiet, count + quiet
    return count


@leaf
def mark_all_but_a_sample(active: Active, stride: int) -> None:
    for at in range(active.ends[2]):
        active.leaving[at] = at % stride > 0


@leaf
def set_aside(active: Active, ledger: Ledger, beta: Floats, gradient: Floats, kept: Ints) -> None:
    """The marked variables, if the ledger has room. `kept` holds positions that must stay, and follows them."""
    batch = ledger.batches[0]
    noted = ledger.marks[batch - 1, 1] if batch else 0
    if batch == _MOST_BATCHES or noted + 2 * active.ends[2] > len(ledger.mover):
        return
    _note_moves(ledger, active.variable[: active.ends[2]], beta)
    for own, position in enumerate(kept):
        active.taken[position], active.leaving[position] = own + 1, False
    count, first, aside = 0, 0, ledger.marks[batch, 0]
    for group in range(2):
        for at in range(first, active.ends[group + 1]):
            if active.leaving[at]:
                ledger.aside[aside], gradient[active.variable[at]] = active.variable[at], active.gradient[at]
                aside += 1
                continue
            active.variable[count], active.row[count] = active.variable[at], active.row[at]
            active.gradient[count] = active.gradient[at]
            active.ups[count], active.downs[count] = active.ups[at], active.downs[at]
            if active.taken[at]:
                kept[active.taken[at] - 1], active.taken[at] = count, 0
            count += 1
        first, active.ends[group + 1] = active.ends[group + 1], count
    ledger.batches[0], ledger.marks[batch + 1, 0] = batch + 1, aside


@inner
def catch_up(
    team: Team,
    rows: Rows,
    problem: Problem,
    cost: float,
    active: Active,
    ledger: Ledger,
    beta: Floats,
    gradient: Floats,
) -> float:
    """Bring every gradient to `beta`, and empty the ledger. Returns the sum of the squared changes that it applied."""
    count = len(beta)
    for position in range(active.ends[2]):
        gradient[active.variable[position]] = active.gradient[position]
    _note_moves(ledger, active.variable[: active.ends[2]] if active.ends[2] else ledger.aside, beta)
    movers, change, place = np.empty(count, np.int64), np.empty(count), np.full(count, -1)
    moved_rows, net = np.empty(count, np.int64), np.empty(count)
    n_movers, travelled = 0, 0.0
    for batch in range(ledger.batches[0] - 1, -1, -1):
        for entry in range(ledger.marks[batch, 1], ledger.marks[batch + 1, 1]):
            variable = ledger.mover[entry]
            if place[variable] < 0:
                place[variable], movers[n_movers], n_movers = n_movers, variable, n_movers + 1
            change[place[variable]] = beta[variable] - ledger.origin[entry]
        moved, travelled = 0, 0.0
        for own in range(n_movers):
            moved_rows[moved], net[moved] = problem.row[movers[own]], change[own]
            moved, travelled = moved + (change[own] != 0), travelled + change[own] ** 2
        behind = ledger.aside[ledger.marks[batch, 0] : ledger.marks[batch + 1, 0]]
        sums = np.zeros(len(behind))
        add_product(team, rows, cost, gather(problem.row, behind), moved_rows[:moved], net[:moved], sums)
        for own, variable in enumerate(behind):
            gradient[variable] += sums[own] + (
                problem.ridge[variable] * change[place[variable]] if place[variable] >= 0 else 0.0
            )
    ledger.batches[0] = 0
    return travelled
