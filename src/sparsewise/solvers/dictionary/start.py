"""First atoms, and atoms made to obey the constraints and the barrier."""

import numpy as np
from scipy import linalg, sparse
from scipy.optimize import linear_sum_assignment

from sparsewise._checks import Matrix
from sparsewise.penalties.exclusive import strongest
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.dictionary.atoms import bounded, is_bounded
from sparsewise.solvers.dictionary.products import times

ROTATIONS = 30
POWER_STEPS = 3
SPARE_VECTORS = 10

# Beside atoms of about length 1: the least singular value, and entry, that a start is given.
SMALLEST = 1e-3


def first_atoms(X: Matrix, count: int, positive: bool, seed: int) -> np.ndarray:
    """The leading singular vectors, rotated to be sparse. Atoms beyond the rank of X are zero.

    Disjoint atoms are orthogonal, so where X is made of them this is already near the answer.
    """
    _, singular, basis = leading_svd(X, count, seed)
    basis = basis[singular > 1e-8 * singular[0]]
    W = np.zeros((count, X.shape[1]))
    W[: len(basis)] = varimax(basis)
    signs = np.where(np.sum(W * W * W, axis=1, keepdims=True) < 0, -1.0, 1.0)
    return unit_rows(signs * W, positive)


def leading_svd(X: Matrix, count: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A randomized SVD, as scikit-learn's but with sparse products that take half the time."""
    count = min(count, *X.shape)
    wide = X.shape[0] < X.shape[1]
    flipped = sparse.csr_array(X.T) if sparse.issparse(X) else X.T
    tall, flat = (flipped, X) if wide else (X, flipped)
    Q = np.random.RandomState(seed % 2**32).normal(size=(tall.shape[1], count + SPARE_VECTORS))
    for factor in [tall, flat] * POWER_STEPS:
        Q = linalg.lu(times(factor, Q), permute_l=True, overwrite_a=True, check_finite=False)[0]
    Q = linalg.qr(times(tall, Q), mode="economic", check_finite=False)[0]
    short, singular, turn = np.linalg.svd(times(flat, Q), full_matrices=False)
    short = short[:, :count]
    long = Q @ turn[:count].T
    return (short, singular[:count], long.T) if wide else (long, singular[:count], short.T)


def unit_rows(W: np.ndarray, positive: bool) -> np.ndarray:
    W = np.maximum(W, 0.0) if positive else W
    lengths = np.linalg.norm(W, axis=1, keepdims=True)
    return W / np.where(lengths > 0, lengths, 1.0)


def varimax(basis: np.ndarray) -> np.ndarray:
    """Rotate the rows among themselves to raise the sum of their entries' fourth powers."""
    W = basis
    for _ in range(ROTATIONS if len(basis) else 0):
        cubes = W * W
        cubes *= W
        left, _, right = np.linalg.svd(cubes @ basis.T)
        W = left @ right @ basis
    return W


def admit(W: np.ndarray, penalty: Penalty) -> np.ndarray:
    """Atoms near W at which the objective is finite."""
    W = np.maximum(W, 0.0) if penalty.positive else W.copy()
    if penalty.disjoint:
        # Every atom keeps one variable, if there are enough, and the others go to the strongest.
        rows, columns = linear_sum_assignment(np.abs(W), maximize=True)
        kept = np.copysign(np.maximum(np.abs(W[rows, columns]), SMALLEST), W[rows, columns])
        W *= strongest(np.abs(W))
        W[:, columns] = 0.0
        W[rows, columns] = kept
    elif penalty.ldd:
        rows, columns = linear_sum_assignment(np.abs(W), maximize=True)
        push = SMALLEST * np.where(W[rows, columns] < 0, -1.0, 1.0)
        while np.linalg.svd(W, compute_uv=False)[-1] < SMALLEST:
            W[rows, columns] += push
            push *= 2
    return bounded(W) if is_bounded(penalty) else W
