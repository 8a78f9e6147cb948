"""Proportional odds: P(y <= k) = sigmoid(threshold_k - predictor), with rising thresholds.

The thresholds have no penalty, so they are solved for at every predictor. What is left is a convex
loss of the predictor alone, which the solvers, the pruning and the tests take as they take Cox's.

The chance of a grade between the thresholds t < u is a product, which loses no digits:

    sigmoid(u - predictor) * sigmoid(predictor - t) * (1 - exp(t - u))

So a row's loss is two logistic losses and a barrier on its grade's gap. The thresholds' Hessian is
tridiagonal, and the loss's is a diagonal less the Schur complement of that.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from sparsewise.data.dataset import Dataset
from sparsewise.losses.smooth import ConvexLoss, Derivatives, Family
from sparsewise.losses.thresholds import (
    BARRIER,
    LARGEST_EXPONENT,
    LOWER,
    ODDS,
    PIVOT,
    THRESHOLD,
    UPPER,
    Grades,
    Work,
    multiply,
    solve_thresholds,
    sort_predictor,
)

LAST_STEP = 1e-6  # of the thresholds; the gradient follows it linearly, which leaves its square
MOST_ABSORBED = 12  # thresholds, each of which then takes a number for every row


@dataclass(frozen=True)
class OrdinalFamily(Family):
    """y holds numbers, of which only the order counts."""

    for_grades = True
    has_intercept = False
    without_signal = "y has only one value in the rows of positive weight; add other rows."

    def on(self, data: Dataset) -> "ProportionalOdds":
        return ProportionalOdds(data)

    def mean_loss(self, data: Dataset, predictors: np.ndarray) -> np.ndarray:
        """At the thresholds that suit these rows best."""
        loss = ProportionalOdds(data)
        return np.array([OddsAt(loss, each).value for each in predictors[0].T])

    def has_signal(self, data: Dataset) -> bool:
        return bool(np.ptp(data.y[data.weights > 0]))

    def informative(self, y: np.ndarray) -> float:
        commonest = np.unique(y, return_counts=True)[1].max()
        return min(2.0 * (len(y) - commonest), len(y))


def probabilities(thresholds: np.ndarray, predictor: np.ndarray) -> np.ndarray:
    """(rows, grades)."""
    ends = np.concatenate([[-np.inf], thresholds, [np.inf]])
    distances = ends - predictor.reshape(-1, 1)
    return expit(distances[:, 1:]) * expit(-distances[:, :-1]) * -np.expm1(-np.diff(ends))


def row_losses(thresholds: np.ndarray, codes: np.ndarray, predictor: np.ndarray) -> np.ndarray:
    """Minus the logarithm of each row's chance of its own grade."""
    ends = np.concatenate([[-np.inf], thresholds, [np.inf]])
    losses = -np.log(-np.expm1(-np.diff(ends)))[codes]
    for excess in (predictor - ends[codes + 1], ends[codes] - predictor):
        losses += np.log1p(np.exp(-np.abs(excess))) + np.maximum(excess, 0.0)
    return losses


class ProportionalOdds(ConvexLoss):
    has_hessian = is_diagonal = has_intercept = False
    separation = "put the grades in perfect order"

    def __init__(self, data: Dataset) -> None:
        rows = np.flatnonzero(data.weights)
        rows = rows[np.argsort(data.y[rows], kind="stable")]
        self.levels, starts, self.codes = np.unique(data.y[rows], True, True)
        weights = data.weights[rows]
        totals = np.add.reduceat(weights, starts)
        self.grades = Grades(rows, np.append(starts, len(rows)), weights, totals)
        self.offset = data.offset
        self.scale = float(totals.sum() - totals.max()) or 1.0
        # Only where the next search starts, about the mean predictor. No result depends on it.
        self.start = logit(np.cumsum(totals)[:-1] / totals.sum()).clip(-36.0, 36.0)
        self.start += 1e-9 * np.arange(len(self.start))  # lest rounding close a light grade's gap

    def at(self, predictor: np.ndarray) -> "OddsAt":
        return OddsAt(self, predictor if self.offset is None else predictor + self.offset)

    def new_work(self) -> Work:
        work = Work(np.empty((5, len(self.codes))), np.zeros((9, len(self.levels))))
        work.by_grade[THRESHOLD, :-1] = self.start
        return work

    def null_fit(self) -> float:
        return 0.0


class OddsAt(Derivatives):
    def __init__(self, loss: ProportionalOdds, predictor: np.ndarray) -> None:
        self._loss, self._predictor = loss, np.ascontiguousarray(predictor, float)
        self._work = work = loss.new_work()
        centre = sort_predictor(loss.grades, work, self._predictor)
        np.exp(work.by_row[ODDS], out=work.by_row[ODDS])
        self.gradient = np.zeros(len(predictor))
        solve_thresholds(loss.grades, work, self.gradient, LAST_STEP)
        found = work.by_grade[THRESHOLD, :-1]
        self.thresholds = found + centre
        if np.isfinite(found).all():
            loss.start = found

    @cached_property
    def value(self) -> float:
        grades = self._loss.grades
        losses = row_losses(self.thresholds, self._loss.codes, self._predictor[grades.rows])
        return float(grades.weights @ losses)

    def duality_gap(self, shrink: float) -> float:
        return 0.0 if shrink == 1 else super().duality_gap(shrink)

    def curvature(self) -> np.ndarray:
        """At fixed thresholds: an upper bound on the whole Hessian."""
        curvature, by_row = np.zeros(len(self.gradient)), self._work.by_row
        curvature[self._loss.grades.rows] = by_row[UPPER] + by_row[LOWER]
        return curvature

    def absorbed(self) -> np.ndarray | None:
        grades, (by_row, by_grade) = self._loss.grades, self._work
        if len(self.thresholds) > MOST_ABSORBED:
            return None
        factor, starts = np.zeros((len(self.thresholds), len(self.gradient))), grades.starts
        for k, row in enumerate(factor):  # the forward half of `_solve_tridiagonal`
            for bends, own in (
                (UPPER, slice(*starts[k : k + 2])),
                (LOWER, slice(*starts[k + 1 : k + 3])),
            ):
                row[grades.rows[own]] = by_row[bends, own]
            if k:
                row += by_grade[BARRIER, k] / by_grade[PIVOT, k - 1] * factor[k - 1]
        return factor / np.sqrt(by_grade[PIVOT, :-1, None])

    def _follow(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        directions = np.ascontiguousarray(np.atleast_2d(directions), float)
        # Threads share a point, so each needs scratch space of its own.
        work = self._work._replace(by_grade=self._work.by_grade.copy())
        products, moves = (
            np.zeros(directions.shape),
            np.zeros((len(directions), len(self.thresholds))),
        )
        multiply(self._loss.grades, work, directions, products, moves)
        return products, moves

    def hessian_product(self, direction: np.ndarray) -> np.ndarray:
        return self._follow(direction)[0].reshape(direction.shape)

    def pushes(self) -> tuple[np.ndarray, np.ndarray]:
        """How hard each sorted row pushes the threshold above it up, and that below it down."""
        grades, codes = self._loss.grades, self._loss.codes
        predictor = self._predictor[grades.rows]
        ends = np.concatenate([[-np.inf], self.thresholds, [np.inf]])
        barriers = 1 / np.expm1(np.minimum(np.diff(ends), LARGEST_EXPONENT))[codes]
        up = grades.weights * (expit(predictor - ends[codes + 1]) + barriers)
        down = grades.weights * (expit(ends[codes] - predictor) + barriers)
        return up, down

    def score_terms(self, directions: np.ndarray) -> np.ndarray:
        """A row pushes the thresholds too, which move along with each direction."""
        grades, codes, (up, down) = self._loss.grades, self._loss.codes, self.pushes()
        moves = np.pad(self._follow(directions)[1], ((0, 0), (1, 1)))
        terms = -self.gradient * directions
        terms[:, grades.rows] += up * moves[:, codes + 1] - down * moves[:, codes]
        return terms
