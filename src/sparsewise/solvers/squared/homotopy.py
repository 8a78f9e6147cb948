"""Follow the path from knot to knot on a working set of variables.

With H the active variables' Hessian, lowering alpha by t moves their coefficients by t d, where
H d = factors * signs. The other variables' correlations (negated gradients) move linearly too,
until one reaches its bound alpha * factor or a coefficient reaches zero.

Degenerate input needs no separate algorithm, given three rules:

- A tie is a non-negative least-squares problem for d, solved in steps of length zero by Lawson and
  Hanson's method, which cannot cycle.
- An event is ignored if ignoring it all the way to alpha = 0 would cost no more than rounding
  does. So a duplicate of an active column stays out, and no tolerance depends on units.
- A column that the active ones nearly span gets the smallest pivot that rounding can resolve.
  It then takes over from one of them on a steep segment, as it does in exact arithmetic.

Coefficients are only ever moved, never solved for afresh. Each move is backward stable, so the
optimality conditions hold to rounding however ill-conditioned H is.
"""

from typing import NamedTuple

import numpy as np

from sparsewise._jit import in_place_kernel, inlined, part
from sparsewise.solvers.cholesky import delete, hessian_column, solve, solve_transposed
from sparsewise.solvers.products import combine_rows
from sparsewise.solvers.vertices import ARRIVED, FULL, RUNNING, STALLED

ROUNDING = 1e-14  # of a correlation or pivot, relative to the terms that were summed for it
SMALL_PIVOT = 1e-5  # below this share of its diagonal entry, check that a pivot is not rounding

ACTIVE, BARRED = 1, 2


class Block(NamedTuple):
    """A working set: its members, the candidates among them that are watched, and the active."""

    # One entry for each member.
    gram: np.ndarray  # (members, room): the Hessian's columns for the watched
    norms: np.ndarray  # square roots of the Hessian's diagonal
    factors: np.ndarray
    coef: np.ndarray
    signs: np.ndarray  # 0 if inactive, or if unpenalized and free to change sign
    feasible: np.ndarray  # during a tie, the last direction that kept every sign
    slots: np.ndarray  # place among the watched, or -1
    # One entry for each of the watched.
    watched: np.ndarray
    correlations: np.ndarray
    rates: np.ndarray  # how fast the correlations fall as alpha does
    closed: np.ndarray  # ACTIVE, BARRED until the next move, or 0
    # One entry for each of the active, in the factor's order.
    active: np.ndarray
    R: np.ndarray
    half_solved: np.ndarray  # R @ direction
    direction: np.ndarray
    spare: np.ndarray  # two rows of scratch space
    counts: np.ndarray  # of the active and of the watched
    positive: np.ndarray
    response_norm: float


@in_place_kernel
def follow(
    block: Block, alpha: float, end: float, most: int, alphas: np.ndarray, coefs: np.ndarray
) -> tuple[int, int]:
    """Fill `alphas` and `coefs` with vertices; return their number and the reason for stopping.

    Stops at alpha = `end`, before a segment with more than `most` active variables, or when room
    runs out: for vertices, in the factor, or for watching the variables that leave.
    """
    counts, count, stalls, slot, final_noise = block.counts, 0, 0, -1, 0.0
    missing = _resume(block)
    while stalls < 100 + 20 * len(block.coef):
        if slot >= 0:
            if counts[0] == len(block.R):
                return count, RUNNING
            _enter(block, slot, alpha, final_noise)
        if missing:  # the factor is completed first, after a roll-back
            slot, missing = slot + 1, missing - 1
            while block.coef[block.watched[slot]] == 0:
                slot += 1
            continue
        noise, final_noise = _find_direction(block, alpha)
        size, rates = counts[0], block.rates[: counts[1]]
        combine_rows(block.gram, block.active, block.direction, size, rates, 0)
        odds, slot = _next_entry(block, alpha, noise, final_noise)
        stalls += 1
        if odds > 0:
            if size > most:
                return count, FULL
            limit = _next_exit(block, alpha, noise)
            if limit <= odds:
                odds, slot = limit, -1
            step, alpha = _split(alpha, odds, end)
            _move(block, step, alpha, noise)
            alphas[count] = alpha
            for j in range(len(block.coef)):
                coefs[count, j] = block.coef[j]
            count, stalls = count + 1, 0
            if alpha == end or count == len(alphas) or counts[1] == len(block.watched):
                return count, ARRIVED if alpha == end else RUNNING
            if counts[0] < size:
                slot = -1  # an exit changes the direction, and with it the need for the entry
    return count, STALLED


@inlined
def _split(alpha: float, odds: float, end: float) -> tuple[float, float]:
    """The step and the alpha that is left after it, given their ratio.

    Events are ranked by these odds because either part may be too small to get by subtraction.
    """
    left = alpha / (1 + odds)
    return (alpha - end, end) if left <= end * (1 + ROUNDING) else (left * odds, left)


@inlined
def _find_direction(block: Block, alpha: float) -> tuple[float, float]:
    """Solve for the direction, releasing tied variables that it would move the wrong way.

    Returns the rounding in the correlation of a unit column, now and on reaching alpha = 0.
    """
    active, direction, feasible = block.active, block.direction, block.feasible
    while True:
        size = block.counts[0]
        for i in range(size):
            direction[i] = block.half_solved[i]
        solve(block.R, size, direction)
        held, moving = block.response_norm, 0.0
        for i in range(size):
            held += abs(block.coef[active[i]]) * block.norms[active[i]]
            moving += abs(direction[i]) * block.norms[active[i]]
        noise, final_noise = ROUNDING * held, ROUNDING * (held + alpha * moving)
        share, blocker = _first_wrong_sign(block, alpha, final_noise)
        for i in range(size):
            feasible[active[i]] += share * (direction[i] - feasible[active[i]])
        if blocker < 0:
            return noise, final_noise
        member = active[blocker]
        _leave(block, blocker, alpha)
        # In exact arithmetic the newcomer has the right sign, so it must not be tried again.
        if share == 0 and blocker == size - 1 and block.slots[member] >= 0:
            block.closed[block.slots[member]] = BARRED


@inlined
def _first_wrong_sign(block: Block, alpha: float, final_noise: float) -> tuple[float, int]:
    """How far the feasible direction can turn to the new one, and the variable that stops it."""
    share, blocker = 1.0, -1
    for i in range(block.counts[0]):
        j = block.active[i]
        if block.coef[j] == 0 and block.signs[j] != 0:
            old, new = block.signs[j] * block.feasible[j], block.signs[j] * block.direction[i]
            if new * alpha * block.norms[j] <= 0.25 * final_noise:
                turn = old / (old - min(new, 0.0)) if old > 0 else 0.0
                if turn <= share:
                    share, blocker = turn, i
    return share, blocker


@inlined
def _next_entry(block: Block, alpha: float, noise: float, final_noise: float) -> tuple[float, int]:
    """The odds at which a watched variable reaches its bound. In a tie, the steepest is first."""
    odds, first, steepest = np.inf, -1, 0.0
    for slot in range(block.counts[1]):
        final = block.correlations[slot] - alpha * block.rates[slot]
        if block.closed[slot] or (final < 0 and block.positive[block.watched[slot]]):
            continue
        j = block.watched[slot]
        slack = alpha * block.factors[j] - np.copysign(1.0, final) * block.correlations[slot]
        excess = abs(final) + min(slack, 0.0)
        if excess <= final_noise * block.norms[j]:
            continue
        if slack <= noise * block.norms[j]:
            if excess > steepest * block.norms[j]:
                odds, first, steepest = 0.0, slot, excess / block.norms[j]
        elif slack < odds * excess:
            odds, first = slack / excess, slot
    return odds, first


@inlined
def _next_exit(block: Block, alpha: float, noise: float) -> float:
    """The odds at which a coefficient reaches zero."""
    odds = np.inf
    for i in range(block.counts[0]):
        j = block.active[i]
        value = block.signs[j] * block.coef[j]
        overshoot = -value - alpha * block.signs[j] * block.direction[i]
        if overshoot * block.norms[j] > noise and value < odds * overshoot:
            odds = value / overshoot
    return odds


@inlined
def _move(block: Block, step: float, alpha: float, noise: float) -> None:
    """Take a step that ends at `alpha`, and release the variables that reach zero."""
    for slot in range(block.counts[1]):
        block.correlations[slot] -= step * block.rates[slot]
        if block.closed[slot] == BARRED:
            block.closed[slot] = 0
    for i in range(block.counts[0] - 1, -1, -1):
        j = block.active[i]
        block.coef[j] += step * block.direction[i]
        falling = block.signs[j] * block.direction[i] < 0
        if falling and block.signs[j] * block.coef[j] * block.norms[j] <= noise:
            _leave(block, i, alpha)


@inlined
def _enter(block: Block, slot: int, alpha: float, final_noise: float) -> None:
    """Activate a variable at its bound, unless only rounding put it there."""
    j = block.watched[slot]
    final = block.correlations[slot] - alpha * block.rates[slot]
    pivot = _project(block, slot)
    if block.coef[j] == 0 and pivot < SMALL_PIVOT * block.gram[j, slot]:
        spread = _spread(block, j)
        spanned = pivot <= ROUNDING * spread**2
        # Unless the gain in penalty is slight, nothing would give way to a spanned column: it has
        # reached its bound only because alpha has fallen to the size of its last digits.
        hopeless = abs(final) > 0.5 * alpha * block.factors[j]
        if spanned and (hopeless or abs(final) <= 0.25 * final_noise * spread):
            block.closed[slot] = BARRED
            return
    _append(block, slot, _sign(block, j, block.coef[j] or final), pivot)


@inlined
def _resume(block: Block) -> int:
    """Take the signs from the vertex in `coef`; return how many of its variables R lacks."""
    for i in range(block.counts[0]):
        j = block.active[i]
        block.signs[j] = _sign(block, j, block.coef[j])
        block.half_solved[i] = block.signs[j] * block.factors[j]
    solve_transposed(block.R, block.counts[0], block.half_solved)
    missing = 0
    for slot in range(block.counts[1]):
        missing += block.coef[block.watched[slot]] != 0
    return missing


@inlined
def _sign(block: Block, member: int, value: float) -> float:
    free = block.factors[member] == 0 and not block.positive[member]
    return 0.0 if free else np.copysign(1.0, value)


@inlined
def _project(block: Block, slot: int) -> float:
    """Put a watched variable's column of the factor in `spare[0]`; return its squared pivot."""
    size, column = block.counts[0], block.spare[0]
    for i in range(size):
        column[i] = block.gram[block.active[i], slot]
    solve_transposed(block.R, size, column)
    pivot = block.gram[block.watched[slot], slot]
    for i in range(size):
        pivot -= column[i] ** 2
    return pivot


@inlined
def _spread(block: Block, member: int) -> float:
    """The size of the terms that cancel when the active columns reproduce the projected one."""
    size, weights = block.counts[0], block.spare[1]
    for i in range(size):
        weights[i] = block.spare[0, i]
    solve(block.R, size, weights)
    spread = block.norms[member]
    for i in range(size):
        spread += abs(weights[i]) * block.norms[block.active[i]]
    return spread


@inlined
def _append(block: Block, slot: int, sign: float, pivot: float) -> None:
    size, j = block.counts[0], block.watched[slot]
    remainder = sign * block.factors[j]
    for i in range(size):
        block.R[i, size] = block.spare[0, i]
        remainder -= block.spare[0, i] * block.half_solved[i]
    block.R[size, size] = np.sqrt(max(pivot, ROUNDING * block.gram[j, slot]))
    block.half_solved[size] = remainder / block.R[size, size]
    block.active[size], block.signs[j], block.feasible[j] = j, sign, 0.0
    block.closed[slot] = ACTIVE
    block.counts[0] += 1


@part
def _leave(block: Block, position: int, alpha: float) -> None:
    size, j = block.counts[0], block.active[position]
    if block.slots[j] < 0 and block.counts[1] < len(block.watched):
        _watch(block, position)
    if block.slots[j] >= 0:
        block.correlations[block.slots[j]] = alpha * block.factors[j] * block.signs[j]
        block.closed[block.slots[j]] = 0
    block.coef[j] = block.signs[j] = 0.0
    delete(block.R, size, position, block.half_solved, block.spare[0])
    for i in range(position, size - 1):
        block.active[i] = block.active[i + 1]
    block.counts[0] -= 1


@inlined
def _watch(block: Block, position: int) -> None:
    """Recover an active variable's column of the Hessian, so that it can enter again."""
    size, slot, j = block.counts[0], block.counts[1], block.active[position]
    hessian_column(block.R, size, position, block.spare[0])
    for i in range(size):
        block.gram[block.active[i], slot] = block.spare[0, i]
    for other in range(slot):
        block.gram[block.watched[other], slot] = block.gram[j, other]
    block.watched[slot], block.slots[j] = j, slot
    block.counts[1] += 1
