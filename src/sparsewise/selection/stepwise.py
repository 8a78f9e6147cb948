"""Drop, add and swap variables on a quadratic, by the sweep operator (Goodnight, 1979).

The table is [H, b], for the quadratic x'Hx / 2 - b'x. Sweeping a variable brings it into the fit.
After any sweeps, the last column holds the coefficients of the variables inside, and what is left
of b for those outside. The diagonal holds the negated variance of a coefficient inside, and what
is left of H outside. So one formula gives the worth of a unit u on either side: twice the fall of
the quadratic that is due to it is b_u' |H_uu|^-1 b_u.
"""

import numpy as np

from sparsewise._jit import in_place_kernel, inlined, part

TIE = 1e-6  # of a price; a swap that gains less is between copies of one column


@in_place_kernel
def make_moves(
    table: np.ndarray,
    spare: np.ndarray,
    starts: np.ndarray,
    inside: np.ndarray,
    movable: np.ndarray,
    prices: np.ndarray,
    positive: np.ndarray,
    room: int,
    most_moves: int,
) -> None:
    """Change `inside` until each unit in it is worth its price, and none outside is.

    Unit u is the variables from `starts[u]` up to `starts[u + 1]`. At most `room` variables stay
    inside. `table` is overwritten, and so is `spare`, which has its shape.
    """
    for unit in range(len(inside)):
        if inside[unit]:
            _sweep(table, spare[0], starts[unit], starts[unit + 1], 1.0)
            room -= starts[unit + 1] - starts[unit]
    for _ in range(most_moves):
        leaving, entering = _weakest_and_strongest(
            table, spare, starts, inside, movable, prices, positive, room
        )
        if leaving >= 0:
            entering = -1
        elif entering < 0:
            leaving, entering = _best_swap(table, starts, inside, movable, prices, positive)
            if leaving < 0:
                return
        if leaving >= 0:
            _sweep(table, spare[0], starts[leaving], starts[leaving + 1], -1.0)
            room += starts[leaving + 1] - starts[leaving]
            inside[leaving] = False
        if entering >= 0:
            _sweep(table, spare[0], starts[entering], starts[entering + 1], 1.0)
            room -= starts[entering + 1] - starts[entering]
            inside[entering] = True


@inlined
def _weakest_and_strongest(
    table: np.ndarray,
    spare: np.ndarray,
    starts: np.ndarray,
    inside: np.ndarray,
    movable: np.ndarray,
    prices: np.ndarray,
    positive: np.ndarray,
    room: int,
) -> tuple[int, int]:
    """The unit that should leave first, and the one that should enter first; -1 for none."""
    weakest = strongest = -1
    least = 1.0 if room >= 0 else np.inf
    greatest = 1.0
    for unit in range(len(inside)):
        if not movable[unit]:
            continue
        ratio = _worth(table, spare, starts[unit], starts[unit + 1], positive) / prices[unit]
        if inside[unit] and ratio < least:
            weakest = unit
            least = ratio
        if not inside[unit] and ratio > greatest and starts[unit + 1] - starts[unit] <= room:
            strongest = unit
            greatest = ratio
    return weakest, strongest


@inlined
def _worth(
    table: np.ndarray, block: np.ndarray, start: int, stop: int, positive: np.ndarray
) -> float:
    """By elimination within the unit. A `positive` part that pulls down counts nothing."""
    size = stop - start
    for i in range(size):
        for j in range(size):
            block[i, j] = table[start + i, start + j]
        block[i, size] = table[start + i, -1]
    worth = 0.0
    for k in range(size):
        if not (positive[start + k] and block[k, size] < 0):
            worth += block[k, size] ** 2 / abs(block[k, k])
        for i in range(k + 1, size):
            factor = block[i, k] / block[k, k]
            for j in range(k + 1, size + 1):
                block[i, j] -= factor * block[k, j]
    return worth


@inlined
def _best_swap(
    table: np.ndarray,
    starts: np.ndarray,
    inside: np.ndarray,
    movable: np.ndarray,
    prices: np.ndarray,
    positive: np.ndarray,
) -> tuple[int, int]:
    """A single variable that fits worse than one outside would in its place, and that one."""
    leaving = entering = -1
    best = 0.0
    for old in range(len(inside)):
        i = starts[old]
        if not (inside[old] and movable[old] and starts[old + 1] == i + 1):
            continue
        variance = -table[i, i]
        lost = table[i, -1] ** 2 / variance + TIE * prices[old]
        for new in range(len(inside)):
            j = starts[new]
            if inside[new] or not movable[new] or starts[new + 1] != j + 1:
                continue
            pull = table[j, -1] + table[i, j] * table[i, -1] / variance
            gain = pull * pull / (table[j, j] + table[i, j] ** 2 / variance) - lost
            if gain > best and not (positive[j] and pull < 0):
                leaving = old
                entering = new
                best = gain
    return leaving, entering


@part
def _sweep(table: np.ndarray, row: np.ndarray, start: int, stop: int, sign: float) -> None:
    """Bring these variables in, or with a sign of -1 take them out."""
    for k in range(start, stop):
        pivot = table[k, k]
        for j in range(len(row)):
            row[j] = table[k, j]
        for i in range(len(table)):
            factor = row[i] / pivot
            for j in range(len(row)):
                table[i, j] -= factor * row[j]
            table[i, k] = sign * factor
        for j in range(len(row)):
            table[k, j] = sign * row[j] / pivot
        table[k, k] = -1 / pivot
