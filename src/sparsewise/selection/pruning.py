"""Pruned refits: short lists made from the lasso's, as further candidates of a search.

To predict well the lasso must let in noise. So a large model of its path is refitted without the
penalty, and then loses its weakest variable while that one's |z| is under a threshold, and gains
the strongest outside while that one's is over it. Each threshold starts from the model of the
last. Moves are planned on a quadratic, and kept only if the true loss bears them out.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import chdtri, erfc, ndtri

from sparsewise.data.dataset import Dataset
from sparsewise.data.moments import Moments, pool
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import NamedLoss, Squared, as_loss, implementation
from sparsewise.losses.one_vs_rest import signs
from sparsewise.losses.smooth import Family
from sparsewise.path.fits import Fits
from sparsewise.path.options import Options
from sparsewise.selection.refits import (
    CELLS_AT_ONCE,
    LEAST_ERROR,
    LeastSquares,
    Likelihood,
    Refit,
    Refits,
)
from sparsewise.selection.search import average
from sparsewise.selection.stepwise import make_moves

# Each threshold is the |z| that so many of the columns would pass, if all were noise. Beyond two,
# the noise that gets in hides the error and draws in more.
EXPECTED_NOISE = (2.0, 1.0, 0.5, 0.25, 0.1, 0.03)
FEWEST_UNITS = 8  # that a narrower table counts as, so that its thresholds run from 1.2 to 2.9

POOL = 120  # the first variables to enter the path, which are all that a refit may use
LARGEST_START = 60
ROWS_PER_VARIABLE = 6  # with fewer, selected noise hides the error, and more noise looks real
MOST_ROUNDS = 50  # for one threshold; two or three are usual

# The standard errors by which the lasso must win. With one it often wins by chance on short tables,
# and with three it would lose where many weak effects are real.
HANDICAP = 2.0


def is_prunable(loss: str | NamedLoss | Loss) -> bool:
    return as_loss(loss) == Squared() or isinstance(implementation(loss), Family)


def check_prunable(loss: str | NamedLoss | Loss) -> None:
    if not is_prunable(loss):
        raise ValueError(
            "prune=True needs the squared loss or a smooth one, such as the logistic, and not "
            f"loss={loss!r}. Change the loss, or undo the shrinkage with relax=True."
        )


@dataclass(frozen=True, eq=False)
class Pruning:
    """How one search prunes, on all rows and in each fold alike."""

    options: Options
    units: np.ndarray  # a code for each variable, or -1 if it is never pruned
    thresholds: np.ndarray  # rising
    max_features: int | None

    @classmethod
    def of(
        cls, options: Options, norms: np.ndarray, units: np.ndarray | None, max_features: int | None
    ) -> "Pruning":
        """Variables with one code in `units` come and go together. So do the penalty's groups."""
        factors = options.factors
        if options.groups is not None:
            units = options.groups
            factors = np.bincount(units, factors)[units]
        units = np.where(factors > 0, np.arange(len(norms)) if units is None else units, -1)
        count = len(np.unique(units[(units >= 0) & (norms > 0)]))
        tails = np.array(EXPECTED_NOISE) / max(count, FEWEST_UNITS)
        return cls(options, units, -ndtri(tails / 2), max_features)

    def refits(self, rows: Dataset | Moments, lasso: Fits) -> Fits:
        """A model for each threshold. Its alpha is midway among those of its size on the path."""
        columns = self._pool(lasso)
        if not len(columns):
            return lasso.pick(np.zeros(len(self.thresholds), int))
        n_rows = rows.n_rows if isinstance(rows, Moments) else int(np.count_nonzero(rows.weights))
        kept = int(np.count_nonzero(self.units[columns] < 0))
        room = self._room(n_rows, len(columns), kept)
        options = self.options.on(columns)
        coef, intercept = self._start(lasso, columns, min(room, kept + LARGEST_START))
        start = coef * options.flips, intercept
        problem = _problem(rows, columns, start, options, kept=self.units[columns] < 0)
        pruner = Pruner(problem, self.units[columns], room)
        models = pruner.run(problem.at(*problem.standardized(*start)), self.thresholds)
        values, intercepts = zip(*map(problem.in_units_of_x, models), strict=True)
        coefs = _spread(np.array(values) * options.flips, columns, len(self.units))
        grown, sizes = np.maximum.accumulate(lasso.sizes), np.diff(coefs.indptr)
        # At one end the weakest variable has barely entered, and at the other noise is about to.
        ends = [grown.searchsorted(sizes, side) - 1 for side in ("left", "right")]
        alphas = lasso.alphas.take(ends, mode="clip").mean(axis=0)
        return Fits(alphas, [coefs], np.array([intercepts]))

    def _pool(self, lasso: Fits) -> np.ndarray:
        """Columns in the order of their units. Those that enter at one alpha stay together."""
        coefs = lasso.coefs[0]
        columns, places = np.unique(coefs.indices, return_index=True)
        penalized = self.units[columns] >= 0
        columns = columns[penalized]
        if len(columns) > POOL:
            entries = np.searchsorted(coefs.indptr, places[penalized], side="right")
            columns = columns[entries < np.sort(entries)[POOL]]
        columns = np.append(np.flatnonzero(self.units < 0), columns)
        return columns[np.argsort(self.units[columns], kind="stable")]

    def _room(self, n_rows: int, n_pooled: int, n_kept: int) -> int:
        """The most variables of a refit. A narrow table cannot overfit much, and may use all."""
        room = n_pooled
        if 2 * n_pooled > n_rows or n_pooled == POOL:
            room = n_kept + max((n_rows - n_kept) // ROWS_PER_VARIABLE, 1)
        return room if self.max_features is None else min(room, max(self.max_features, n_kept))

    def _start(self, lasso: Fits, columns: np.ndarray, most: int) -> tuple[np.ndarray, float]:
        """The last model before the path grows too large, or leaves the pool."""
        coefs = lasso.coefs[0]
        pooled = np.zeros(coefs.shape[1], bool)
        pooled[columns] = True
        first_outside = np.append(pooled[coefs.indices], False).argmin()
        too_late = (lasso.sizes > most) | (coefs.indptr[1:] > first_outside)
        coef, intercept = lasso.model(max(int(np.append(too_late, True).argmax()) - 1, 0))
        return coef[0, columns], float(intercept[0])


def _problem(
    rows: Dataset | Moments,
    columns: np.ndarray,
    start: tuple[np.ndarray, float],
    options: Options,
    kept: np.ndarray,
) -> Refits:
    if isinstance(rows, Moments):
        return LeastSquares(rows.select(columns), options)
    rows = options.flipped(replace(rows, X=rows.X[:, columns], names=None))
    family = implementation(options.loss)
    if not isinstance(family, Family):
        return LeastSquares(_moments(rows), options)
    if family.for_classes:
        rows = replace(rows, y=signs(rows)[0])
    return Likelihood(rows, family, options, start, kept=kept)


def shortest_good(scores: np.ndarray, weights: np.ndarray, sizes: np.ndarray, n_lasso: int) -> int:
    """The choice of rule="1se", from (folds, candidates) scores in which the lasso's come first.

    It is the shortest refit within one standard error of the best refit, where the path's first
    model counts as one. What the lasso adds is mostly noise, so its best model must beat that best
    refit clearly. Its other models are shrunk too far.

    The errors are paired: those of the difference in each fold. That leaves out how hard each fold
    is, which is most of a score's own error.
    """
    refits = [*range(n_lasso, len(sizes)), 0]
    with np.errstate(invalid="ignore"):  # a score may be infinite
        means = np.nan_to_num(average(scores, weights)[0], nan=-np.inf)
        best = max(refits, key=lambda k: means[k])
        gains, errors = average(scores - scores[:, [best]], weights)
    near = [k for k in refits if k == best or gains[k] >= -errors[k]]
    refit = min(near, key=lambda k: (sizes[k], -means[k]))
    lasso = int(means[:n_lasso].argmax())
    # A loss of 0 in every fold is no luck, even if the refit fails in just one.
    is_perfect = abs(means[lasso]) < LEAST_ERROR * abs(means[0]) < abs(means[refit])
    return lasso if gains[lasso] > (0 if is_perfect else HANDICAP * errors[lasso]) else refit


def _spread(values: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    """From (models, pool) to (models, all columns)."""
    order = np.argsort(columns)
    models, places = np.nonzero(values[:, order])
    places = order[places]
    starts = np.searchsorted(models, np.arange(len(values) + 1))
    return sparse.csr_array((values[models, places], columns[places], starts), (len(values), width))


def _moments(data: Dataset) -> Moments:
    y = data.y if data.offset is None else data.y - data.offset
    X = data.X.tocsr() if sparse.issparse(data.X) else data.X
    counted = np.flatnonzero(data.weights)

    def of(rows: np.ndarray) -> Moments:
        block = X[rows].toarray() if sparse.issparse(X) else X[rows]
        return Moments.of(np.column_stack([block, y[rows]]), data.weights[rows])

    return pool(map(of, np.array_split(counted, len(counted) * X.shape[1] // CELLS_AT_ONCE + 1)))


@dataclass(frozen=True, eq=False)
class Pruner:
    """The stepwise search on one set of rows."""

    problem: Refits
    codes: np.ndarray  # of each pooled variable's unit, in order; -1 is that of the kept ones
    room: int

    @cached_property
    def starts(self) -> np.ndarray:
        return np.append(np.unique(self.codes, return_index=True)[1], len(self.codes))

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def prunable(self) -> np.ndarray:
        return self.codes[self.starts[:-1]] >= 0

    def run(self, start: Refit, thresholds: np.ndarray) -> list[Refit]:
        """The lasso's own model is not refitted: it may separate, and is about to be halved."""
        inside = np.logical_or.reduceat(start.coef != 0, self.starts[:-1]) | ~self.prunable
        # A unit of several variables must be as unlikely under noise as a single one.
        prices = chdtri(self.sizes, erfc(thresholds / np.sqrt(2))[:, None])
        table = self.problem.table(start)
        inside = self._planned(table, inside, self.prunable, prices[0] * start.dispersion)
        model = self._fit(inside, start)
        table = self.problem.table(model)
        models = []
        for each in prices:
            model, inside, table = self._settle(model, inside, table, each)
            models.append(model)
        return models

    def _settle(
        self, model: Refit, inside: np.ndarray, table: np.ndarray, chi_squares: np.ndarray
    ) -> tuple[Refit, np.ndarray, np.ndarray]:
        """If a plan fails, try its first move alone. If that fails too, its unit stays put."""
        movable = self.prunable.copy()
        most_moves = None
        for _ in range(MOST_ROUNDS):
            prices = chi_squares * model.dispersion
            planned = self._planned(table, inside, movable, prices, most_moves)
            moved = planned != inside
            if not moved.any():
                break
            trial = self._fit(planned, model)
            if 2 * trial.value + prices @ planned < 2 * model.value + prices @ inside:
                model = trial
                inside = planned
                table = self.problem.table(model)
                most_moves = None
            elif most_moves == 1 or moved.sum() == 1:
                movable &= ~moved
                most_moves = None
            else:
                most_moves = 1
        return model, inside, table

    def _planned(
        self,
        table: np.ndarray,
        inside: np.ndarray,
        movable: np.ndarray,
        prices: np.ndarray,
        most_moves: int | None = None,
    ) -> np.ndarray:
        planned = inside.copy()
        positive = self.problem.options.one_sided
        most_moves = most_moves or 4 * len(inside)  # which only rounding or signs could reach
        make_moves(
            table.copy(),
            np.empty(table.shape),
            self.starts,
            planned,
            movable,
            prices,
            positive,
            self.room,
            most_moves,
        )
        return planned

    def _fit(self, inside: np.ndarray, start: Refit) -> Refit:
        return self.problem.fit(np.flatnonzero(np.repeat(inside, self.sizes)), start)
