"""Metric learning as a problem for the solver: its pairs and its starts."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.metrics import euclidean_distances

from sparsewise.design import Design
from sparsewise.losses.pairs import PairLoss
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.nonoverlap.metric_newton import minimize
from sparsewise.solvers.nonoverlap.solver import ROUGH, Settings, Solution, Solver
from sparsewise.solvers.nonoverlap.working_columns import working_columns

Pairs = tuple[np.ndarray, np.ndarray]  # the two rows of each, and whether they are similar

NOISE_SHARE = 0.6

# A row's dissimilar partners are drawn from this many times as many of its nearest. Taking the
# very nearest fits noise, and random ones are too easy to teach anything.
NEAR_STRANGERS = 10

# Partners are sought among about this many rows, so that time grows only with the rows.
POOL = 2000

# From a discriminant, these steps settle the distances. More only turn the components.
SKETCH_STEPS = 15

# The most numbers in a dense block of Z, or of distances.
BLOCK = 2**19


@dataclass(frozen=True)
class Metric:
    """W for every column of X and in its units, and how the search for it ended."""

    W: np.ndarray
    threshold: float
    penalty: Penalty
    stationarity: float
    n_iter: int


def draw_pairs(codes: np.ndarray, per_row: int, seed: int) -> Pairs:
    """Pair each row with random rows of its class, and as many of others. Also which are similar.

    The only row of a class has no similar pair.
    """
    rng = np.random.default_rng(seed)
    order = np.argsort(codes, kind="stable")
    sizes = np.bincount(codes)
    places = np.repeat(np.arange(len(codes)), per_row)
    size, first = (values[codes[order[places]]] for values in (sizes, np.cumsum(sizes) - sizes))
    mates = first + (places - first + rng.integers(1, np.maximum(size, 2))) % size
    strangers = (first + rng.integers(size, len(codes))) % len(codes)
    ends = np.vstack(
        [np.column_stack([places, mates])[size > 1], np.column_stack([places, strangers])]
    )
    return order[ends], np.arange(len(ends)) < len(ends) - len(places)


def draw_near_pairs(codes: np.ndarray, points: np.ndarray, per_row: int, seed: int) -> Pairs:
    """Pair each row with the nearest rows of its class, and with as many near rows of others."""
    rng = np.random.default_rng(seed)
    pool = _pool(codes, rng)
    points = points - points.mean(axis=0)
    mates = []
    strangers = []
    for rows in np.array_split(np.arange(len(codes)), 1 + len(codes) * len(pool) // BLOCK):
        distances = euclidean_distances(points[rows], points[pool], squared=True)
        distances[rows[:, None] == pool] = np.inf
        same = codes[rows, None] == codes[pool]
        row, partner = _least(np.where(same, distances, np.inf), per_row)
        mates.append(np.column_stack([rows[row], pool[partner]]))
        near = _least(np.where(same, np.inf, distances), NEAR_STRANGERS * per_row)
        lots = np.full(distances.shape, np.inf)
        lots[near] = rng.random(distances.shape)[near]
        row, partner = _least(lots, per_row)
        strangers.append(np.column_stack([rows[row], pool[partner]]))
    ends = np.vstack(mates + strangers)
    return ends, np.arange(len(ends)) < sum(map(len, mates))


def _pool(codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A sample of the rows, with one at least from every class."""
    shuffled = rng.permutation(len(codes))
    firsts = np.unique(codes[shuffled], return_index=True)[1]
    return np.union1d(shuffled[:POOL], shuffled[firsts])


def _least(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the `count` least finite values in each row."""
    columns = np.argpartition(values, min(count, values.shape[1]) - 1, axis=1)[:, :count]
    rows, places = np.nonzero(np.isfinite(np.take_along_axis(values, columns, axis=1)))
    return rows, columns[rows, places]


def noise_alpha(design: Design) -> float:
    """In proportion to the largest gradient that columns of pure noise would reach."""
    norms = design.norms[design.norms > 0]
    typical = float(np.median(norms)) if len(norms) else 1.0
    return NOISE_SHARE * typical * float(np.sqrt(np.log(1 + len(norms)) / design.n_rows))


def column_start(design: Design, loss: PairLoss, count: int) -> np.ndarray:
    """W = 0 is always stationary, so each row starts with one of the most telling columns."""
    best = most_telling(design, loss, count)
    W = np.zeros((count, design.n_columns))
    W[np.arange(len(best)), best] = 1 / design.norms[best]
    return W / np.sqrt(max(len(best), 1))


def learn_metric(
    design: Design, loss: PairLoss, W: np.ndarray, penalty: Penalty, settings: Settings
) -> Metric:
    """A stationary point, from a start W for the columns of Z."""
    solver = Solver(design, loss, np.zeros(len(W)), settings)
    start = _as_solution(W)
    if penalty.separates:
        shared = solver.solve(_shared(penalty), [start], ROUGH)
        start = solver.separate(penalty, shared)
    solution = minimize(solver, penalty, start)
    scores = design.take(solution.indices).combine(solution.params[:, :-1])
    return Metric(
        solution.coefficients(design),
        threshold=loss.at(scores).threshold,
        penalty=penalty,
        stationarity=solution.stationarity,
        n_iter=solution.n_iter + start.n_iter,
    )


def sketch_metric(
    design: Design, loss: PairLoss, W: np.ndarray, penalty: Penalty, settings: Settings
) -> np.ndarray:
    """A few steps from a good start, with components that may share their columns."""
    solver = Solver(design, loss, np.zeros(len(W)), replace(settings, max_iter=SKETCH_STEPS))
    return solver.solve(_shared(penalty), [_as_solution(W)], ROUGH).coefficients(design)


def _shared(penalty: Penalty) -> Penalty:
    return replace(penalty, exclusive=0.0, disjoint=False)


def _as_solution(W: np.ndarray) -> Solution:
    indices = np.flatnonzero(W.any(axis=0))
    return Solution(indices, np.column_stack([W[:, indices], np.zeros(len(W))]))


def most_telling(design: Design, loss: PairLoss, count: int) -> np.ndarray:
    """The columns that, at variance 1, differ most in dissimilar pairs beside similar ones."""
    columns = np.flatnonzero(design.norms)
    weights = np.where(loss.similar, -1 / loss.similar.sum(), 1 / np.sum(~loss.similar))
    links = sparse.csr_array((weights, tuple(loss.ends.T)), shape=(design.n_rows,) * 2)
    degrees = links.sum(axis=0) + links.sum(axis=1)
    contrasts = np.empty(len(columns))
    step = max(BLOCK // design.n_rows, 1)
    for start in range(0, len(columns), step):
        part = columns[start : start + step]
        Z = working_columns(design, part).block(np.arange(len(part)), slice(None)).T
        contrasts[start : start + step] = degrees @ Z**2 - 2 * np.sum(Z * (links @ Z), axis=0)
    return columns[np.argsort(-contrasts / design.norms[columns] ** 2, kind="stable")[:count]]
