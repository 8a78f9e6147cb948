"""Metric learning as a problem for the solver: its pairs, its start and its default alpha."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from sparsewise.design import Design
from sparsewise.losses.pairs import PairLoss
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.nonoverlap.metric_newton import minimize
from sparsewise.solvers.nonoverlap.solver import ROUGH, Settings, Solution, Solver
from sparsewise.solvers.nonoverlap.working_columns import working_columns

NOISE_SHARE = 0.6

# The most numbers in a dense block of Z while the columns are ranked.
BLOCK = 2**19


def draw_pairs(codes: np.ndarray, per_row: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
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


def default_alpha(design: Design) -> float:
    """In proportion to the largest gradient that columns of pure noise would reach."""
    norms = design.norms[design.norms > 0]
    typical = float(np.median(norms)) if len(norms) else 1.0
    return NOISE_SHARE * typical * float(np.sqrt(np.log(1 + len(norms)) / design.n_rows))


def learn_metric(
    design: Design, loss: PairLoss, count: int, penalty: Penalty, settings: Settings
) -> tuple[Solution, float]:
    """A stationary W with `count` rows, and its threshold.

    W = 0 is always stationary, so each row starts with one of the most telling columns.
    """
    solver = Solver(design, loss, np.zeros(count), settings)
    usable = np.flatnonzero(design.norms)
    best = usable[np.argsort(-_contrasts(design, loss, usable), kind="stable")[:count]]
    indices = np.sort(best)
    params = np.zeros((count, len(best) + 1))
    params[np.arange(len(best)), np.searchsorted(indices, best)] = 1 / design.norms[best]
    start = Solution(indices, params / np.sqrt(max(len(best), 1)))
    if penalty.separates:
        shared = solver.solve(replace(penalty, exclusive=0.0, disjoint=False), [start], ROUGH)
        start = solver.separate(penalty, shared)
    solution = minimize(solver, penalty, start)
    scores = design.take(solution.indices).combine(solution.params[:, :-1])
    return replace(solution, n_iter=solution.n_iter + start.n_iter), loss.at(scores).threshold


def _contrasts(design: Design, loss: PairLoss, columns: np.ndarray) -> np.ndarray:
    """By how much more each column, at variance 1, differs in dissimilar than in similar pairs."""
    weights = np.where(loss.similar, -1 / loss.similar.sum(), 1 / np.sum(~loss.similar))
    links = sparse.csr_array((weights, tuple(loss.ends.T)), shape=(design.n_rows,) * 2)
    degrees = links.sum(axis=0) + links.sum(axis=1)
    contrasts = np.empty(len(columns))
    step = max(BLOCK // design.n_rows, 1)
    for start in range(0, len(columns), step):
        part = columns[start : start + step]
        Z = working_columns(design, part).block(np.arange(len(part)), slice(None)).T
        contrasts[start : start + step] = degrees @ Z**2 - 2 * np.sum(Z * (links @ Z), axis=0)
    return contrasts / design.norms[columns] ** 2
