"""Second-order SMO on a block of variables whose kernel matrix is at hand."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from solver.arrays import Floats, Ints
from solver.compiled import inlined, leaf
from solver.engine.problem import down, up
from solver.engine.simd import (
    filled,
    fma,
    greatest,
    item,
    lanes,
    least,
    load,
    maximum,
    minimum,
    precision,
    store,
    tag_of,
    tagged,
)

_DUST = 1e-11


class Block(NamedTuple):
    """The arrays of the kernel's precision are padded to `stride`."""

    size: int
    stride: int
    groups: int
    epsilon: float
    matrix: NDArray[Any]  # flat, with the ridge on its diagonal
    diagonal: NDArray[Any]
    gradient: NDArray[Any]  # less its group's level, which keeps the digits that matter
    ups: NDArray[Any]  # [group, variable], flat: huge where the variable cannot rise or is of the other group
    downs: NDArray[Any]
    beta: Floats
    lower: Floats
    upper: Floats
    group: Ints


@leaf
def huge(like: NDArray[Any]) -> float:
    """Stands in for infinity, whose bits cannot carry a tag."""
    return 1e37 if precision(like) > 1e-10 else 1e300


@inlined
def move(block: Block, variable: int, beta: float) -> None:
    """What only rounding keeps from a bound or from 0 goes there: as a free variable it would set the intercept."""
    at, limit = block.group[variable] * block.stride + variable, huge(block.ups)
    bound = block.upper[variable] if beta > 0 else block.lower[variable]
    if abs(bound - beta) < _DUST * abs(beta):
        beta = bound
    elif abs(beta) < _DUST * abs(block.beta[variable]):
        beta = 0.0
    block.beta[variable] = beta
    block.ups[at] = min(up(beta, block.upper[variable], block.epsilon), limit)
    block.downs[at] = max(down(beta, block.lower[variable], block.epsilon), -limit)


@inlined
def ceiling(block: Block, variable: int) -> float:
    """How high the variable can go before it meets its bound, or the kink at 0."""
    return 0.0 if block.epsilon and block.beta[variable] < 0 else block.upper[variable]


@inlined
def floor(block: Block, variable: int) -> float:
    return 0.0 if block.epsilon and block.beta[variable] > 0 else block.lower[variable]


@leaf
def take_steps(block: Block, goal: float, most: int) -> tuple[int, bool]:
    """The number of steps taken, and whether the block's gap fell below `goal`."""
    matrix, gradient, diagonal, stride = block.matrix, block.gradient, block.diagonal, block.stride
    zero = filled(load(gradient, 0), 0)
    flattest = 1e-30
    for variable in range(block.size):
        flattest = max(flattest, abs(diagonal[variable]) * precision(matrix))
    rising = falling = group = settled = steps = 0
    step = 0.0
    while steps < most:
        # Apply the last step, and find the variable that gains most by rising.
        group = group + 1 if group + 1 < block.groups else 0
        own = group * stride
        lowest = filled(zero, huge(matrix))
        for at in range(0, block.size, lanes(matrix)):
            change = load(matrix, rising * stride + at) - load(matrix, falling * stride + at)
            slopes = fma(step, change, load(gradient, at))
            store(gradient, at, slopes)
            lowest = minimum(lowest, tagged(slopes + load(block.ups, own + at), at))
        rising = min(tag_of(least(lowest)), block.size - 1)
        rise = item(gradient, rising) + item(block.ups, own + rising)

        # Its partner is the one with which a step would lower the objective most.
        best, widest = zero, zero
        for at in range(0, block.size, lanes(matrix)):
            gaps = maximum(load(gradient, at) + load(block.downs, own + at) - rise, zero)
            curvatures = fma(-2, load(matrix, rising * stride + at), load(diagonal, at) + item(diagonal, rising))
            best = maximum(best, tagged(gaps * gaps / maximum(curvatures, flattest), at))
            widest = maximum(widest, gaps)
        falling = min(tag_of(greatest(best)), block.size - 1)
        gap = item(gradient, falling) + item(block.downs, own + falling) - rise
        if not (greatest(widest) >= goal and gap > 0):
            step, settled = 0.0, settled + 1
            if settled == block.groups:
                return steps, True
            continue

        curvature = item(diagonal, rising) + item(diagonal, falling) - 2 * item(matrix, rising * stride + falling)
        top, bottom = ceiling(block, rising), floor(block, falling)
        headroom, legroom = top - block.beta[rising], block.beta[falling] - bottom
        step = min(gap / max(curvature, flattest), headroom, legroom)
        move(block, rising, top if step == headroom else block.beta[rising] + step)
        move(block, falling, bottom if step == legroom else block.beta[falling] - step)
        steps, settled = steps + 1, 0
    for at in range(0, block.size, lanes(matrix)):
        change = load(matrix, rising * stride + at) - load(matrix, falling * stride + at)
        store(gradient, at, fma(step, change, load(gradient, at)))
    return steps, False
