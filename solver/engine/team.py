"""Threads that share the products of one descent. A block's product is too short to wake a thread for, so they poll."""

from typing import NamedTuple

from solver.arrays import Ints
from solver.compiled import compiled, inner
from solver.engine.product import Product, multiply
from solver.engine.system import address_of, atomic_add, atomic_get, atomic_set, call_back, give_way, value_at

# Cells of the board, a cache line apart.
POSTED, HELPING, CLAIMED, DISMISSED, UNREPORTED, STOPPED, BOARD_SIZE = range(0, 56, 8)

_WORK_BETWEEN_REPORTS = 1e9  # in multiplications: some tens of milliseconds


class Team(NamedTuple):
    board: Ints
    threads: int
    listener: int  # the address of a function that takes the gap, and returns nonzero to stop the work


@inner
def run(team: Team, product: Product) -> None:
    board = team.board
    atomic_set(board, CLAIMED, 0)
    atomic_set(board, POSTED, address_of(product))
    multiply(product, board[CLAIMED:], team.threads)
    atomic_set(board, POSTED, 0)
    while atomic_get(board, HELPING):
        give_way()


@compiled
def assist(team: Team, like: Product) -> None:
    """Help with products of the type of `like` until dismissed."""
    board = team.board
    while not atomic_get(board, DISMISSED):
        if atomic_get(board, POSTED):
            atomic_add(board, HELPING, 1)
            address = atomic_get(board, POSTED)  # read again: only now is the owner bound to wait
            if address:
                multiply(value_at(address, like), board[CLAIMED:], team.threads)
            atomic_add(board, HELPING, -1)
        give_way()


@inner
def carry_on(team: Team, work: float, gap: float) -> bool:
    """Count work done, report now and then, and say whether to go on."""
    board = team.board
    board[UNREPORTED] += int(work)
    if board[UNREPORTED] > _WORK_BETWEEN_REPORTS and not board[STOPPED]:
        board[UNREPORTED], board[STOPPED] = 0, call_back(team.listener, gap)
    return bool(board[STOPPED] == 0)
