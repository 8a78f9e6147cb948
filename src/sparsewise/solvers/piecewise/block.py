"""A working set of variables (members) and samples (watched), and its rates along a direction.

Sample i has the argument t_i = base_i - x_i . coef, a residual or a margin, and the slope psi_i.
A member's correlation is sum_i w_i psi_i x_ij - ridge_j coef_j. Along a segment:

    correlation_j = alpha * factor_j * sign_j    for each active variable
    t_i = its knot                               for each sample on a kink, where psi_i is free

The unknowns are those variables' coefficients, those samples' w_i psi_i, and alpha. Columns are
scaled to norm 1, and `stiffness` converts an argument to a slope, so one tolerance serves all.
"""

from typing import NamedTuple

import numpy as np

from sparsewise._jit import part
from sparsewise.solvers.piecewise.basis import Basis, subtract_solution
from sparsewise.solvers.piecewise.curve import Curve
from sparsewise.solvers.products import combine_rows

# The error in the equations along a direction, relative to its size.
REFINE_ABOVE, REBUILD_ABOVE = 1e-15, 1e-8


class Members(NamedTuple):
    columns: np.ndarray  # (members, watched)
    hessian: np.ndarray  # of the unwatched samples; empty if they have no curvature
    ridge: np.ndarray
    factors: np.ndarray
    one_sided: np.ndarray  # must not be negative
    counted: np.ndarray  # towards the limit on nonzeros
    coef: np.ndarray
    signs: np.ndarray
    slots: np.ndarray  # in the basis, or -1
    correlations: np.ndarray
    rates: np.ndarray  # of the correlations


class Watched(NamedTuple):
    rows: np.ndarray  # (watched, members)
    weights: np.ndarray
    segments: np.ndarray
    slots: np.ndarray  # in the basis, or -1
    t: np.ndarray
    psi: np.ndarray
    t_rates: np.ndarray
    psi_rates: np.ndarray


class Block(NamedTuple):
    members: Members
    watched: Watched
    curve: Curve
    indices: np.ndarray  # scratch space
    values: np.ndarray  # two rows of scratch space
    stiffness: float
    typical_t: float
    typical_psi: float
    mean_curvature: float
    steepest: float  # the largest factor


@part
def accuracy(block: Block) -> float:
    """The error left in a direction. Curvature passes it on to the slopes, so it must be less."""
    return REFINE_ABOVE * (20 if block.curve.curvature.any() else 1000)


@part
def find_rates(block: Block, basis: Basis) -> tuple[float, bool]:
    """Refine the direction and find the rates; return its size, and whether the inverse is worn."""
    worn, errors = False, basis.vectors[0]
    for attempt in range(4):
        size = _apply(block, basis)
        worst = _find_errors(block, basis, errors) / size
        worn |= not worst <= REBUILD_ABOVE
        if attempt == 3 or worst <= accuracy(block) / (1 if attempt else 20):
            break
        subtract_solution(basis, errors, 1.0, basis.direction)
    rise = basis.direction[basis.middle]
    if abs(rise) * block.steepest <= REFINE_ABOVE * size * block.stiffness:
        basis.direction[basis.middle] = 0.0
    elif rise > 0:
        _hold_alpha(block, basis)
        size = _apply(block, basis)
    return size, worn


@part
def _hold_alpha(block: Block, basis: Basis) -> None:
    """Only rounding makes alpha rise. Undo it through the equation that it is most sensitive to."""
    middle, weakest, largest = basis.middle, basis.middle, 0.0
    for slot in range(basis.span[0], basis.span[1]):
        effect = abs(basis.inverse[middle, slot]) * (block.stiffness if slot < middle else 1.0)
        if effect > largest:
            weakest, largest = slot, effect
    share = basis.direction[middle] / basis.inverse[middle, weakest] if largest else 0.0
    for slot in range(basis.span[0], basis.span[1]):
        basis.direction[slot] -= share * basis.inverse[slot, weakest]
    basis.direction[middle] = 0.0


@part
def _apply(block: Block, basis: Basis) -> float:
    members, watched, direction = block.members, block.watched, basis.direction
    indices, values = block.indices, block.values[0]
    count, size, steepest = 0, 0.0, 0.0
    for slot in range(basis.span[0], basis.middle):
        steepest = max(steepest, members.factors[basis.owners[slot]])
        if direction[slot] != 0:
            indices[count], values[count] = basis.owners[slot], -direction[slot]
            count, size = count + 1, size + abs(direction[slot])
    combine_rows(members.columns, indices, values, count, watched.t_rates, 0)
    stiff = block.values[1, : len(members.coef)]
    combine_rows(members.hessian, indices, values, count if len(members.hessian) else 0, stiff, 0)
    for k in range(count):
        stiff[indices[k]] += members.ridge[indices[k]] * values[k]
    count, psi_size = 0, abs(direction[basis.middle]) * steepest
    for i in range(len(watched.t)):
        rate = block.curve.curvature[watched.segments[i]] * watched.t_rates[i]
        if watched.slots[i] >= 0:
            rate = direction[watched.slots[i]] / watched.weights[i]
        watched.psi_rates[i] = rate
        indices[count], values[count] = i, rate * watched.weights[i]
        psi_size += abs(values[count])
        count += rate != 0
    combine_rows(watched.rows, indices, values, count, members.rates, 0)
    for j in range(len(stiff)):
        members.rates[j] += stiff[j]
    return max(size + psi_size / block.stiffness, 1e-300)


@part
def _find_errors(block: Block, basis: Basis, errors: np.ndarray) -> float:
    members, fall, worst = block.members, basis.direction[basis.middle], 0.0
    for slot in range(basis.span[0], basis.middle):
        j = basis.owners[slot]
        errors[slot] = members.rates[j] - fall * members.factors[j] * members.signs[j]
        worst = max(worst, abs(errors[slot]) / block.stiffness)
    errors[basis.middle] = 0.0
    for slot in range(basis.middle + 1, basis.span[1]):
        errors[slot] = -block.watched.t_rates[basis.owners[slot]]
        worst = max(worst, abs(errors[slot]))
    return worst


@part
def member_equation(block: Block, basis: Basis, j: int, out: np.ndarray) -> float:
    """Write how correlation j depends on the unknowns; return how it does on coefficient j."""
    members, watched, count = block.members, block.watched, 0
    for i in range(len(watched.t)):
        weight = watched.weights[i] * block.curve.curvature[watched.segments[i]]
        block.indices[count], block.values[0, count] = i, weight * members.columns[j, i]
        count += block.values[0, count] != 0
    hessian = block.values[1, : len(members.coef)]
    combine_rows(watched.rows, block.indices, block.values[0], count, hessian, 0)
    for k in range(len(members.hessian)):
        hessian[k] += members.hessian[j, k]
    for slot in range(basis.span[0], basis.middle):
        out[slot] = -hessian[basis.owners[slot]]
    for slot in range(basis.middle + 1, basis.span[1]):
        out[slot] = members.columns[j, basis.owners[slot]]
    return -hessian[j] - members.ridge[j]


@part
def sample_equation(block: Block, basis: Basis, i: int, out: np.ndarray) -> None:
    """Write how -t_i depends on the unknowns."""
    for slot in range(basis.span[0], basis.span[1]):
        out[slot] = block.watched.rows[i, basis.owners[slot]] if slot < basis.middle else 0.0


def equations(block: Block, variables: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """The matrix that the basis inverts, with a row of zeros in alpha's slot."""
    members, watched, middle = block.members, block.watched, len(variables)
    rows = watched.rows[:, variables]
    weights = watched.weights * block.curve.curvature[watched.segments]
    hessian = rows[weights > 0].T * weights[weights > 0] @ rows[weights > 0]
    hessian += np.diag(members.ridge[variables])
    if len(members.hessian):
        hessian += members.hessian[np.ix_(variables, variables)]
    matrix = np.zeros((middle + 1 + len(samples),) * 2)
    matrix[:middle, :middle] = -hessian
    matrix[:middle, middle] = -(members.factors * members.signs)[variables]
    matrix[middle + 1 :, :middle] = rows[samples]
    matrix[:middle, middle + 1 :] = rows[samples].T
    return matrix
