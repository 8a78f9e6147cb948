"""The candidates with curves, or with pairs too, on one set of rows: a screen, and then a path."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from sparsewise._checks import Matrix
from sparsewise.data.dataset import Dataset
from sparsewise.losses.catalogue import Squared
from sparsewise.path.chosen_alphas import Alphas
from sparsewise.path.empty_columns import widened
from sparsewise.path.fits import Fits, Model
from sparsewise.path.tasks import Task
from sparsewise.selection.path_search import joined
from sparsewise.selection.pruning import Pruning
from sparsewise.selection.scores import RowScoring
from sparsewise.selection.shape_basis import (
    Basis,
    Columns,
    dense,
    far_limits,
    within,
)
from sparsewise.selection.shape_screen import Finding, Pilot, Screen, Screened
from sparsewise.terms.curves import Curve
from sparsewise.terms.shapes import Shape

# The grid of alphas ends at a share of the gradient that noise alone gives a variable. Hinges are
# so alike that the best alpha is far below it. Other losses are slow there, and best sooner.
POINTS = 22
LAST_NOISE = 0.05
LAST_NOISE_OTHERWISE = 0.15
LEAST_RATIO = 1e-5
MOST_ACTIVE = 200  # variables of shapes; a model with more cannot be read

PILOT_PRICE = 3.0  # in deviance for each variable: a little over Akaike's, as they were selected
PRUNED_ALPHAS = (2.0, 1.0, 0.5)  # times the pilot's, so that they are tuned as the lasso is
LINE_SHARE = 0.1  # of its penalty, for a straight line that pruning has kept
NEW_LINE_LEVEL = 0.05  # for all the lines together that a sample left out

MOST_CELLS = 4_000_000  # of the shapes' variables in one fit
FEWEST_OFFERED = 300


class Stage(NamedTuple):
    """The candidates of one kind, on one set of rows."""

    basis: Basis
    rows: Dataset
    alphas: np.ndarray
    fits: Fits  # at those alphas, and then any pruned refits
    thresholds: np.ndarray  # of those refits
    pilot: Fits  # the one that fits the training rows best, at a price for its size
    noise: float  # as the screen measured it

    @property
    def n_units(self) -> np.ndarray:
        """The length of each candidate's list, in which a pair or a curve's bends count once."""
        units = self.basis.units
        used = sparse.csr_array(sum(abs(coefs) for coefs in self.fits.coefs))
        return np.array([len(set(units[row])) for row in np.split(used.indices, used.indptr[1:-1])])


@dataclass(frozen=True, eq=False)
class Learner:
    """What all rows and each fold do alike."""

    columns: Columns
    linear: Task
    prunes: bool

    def screen(
        self, data: Dataset, basis: Basis, rows: Dataset, fit: Fits, *, pairs: bool
    ) -> Screened:
        coef, intercept = fit.model(0)
        used = np.flatnonzero(coef.any(axis=0))
        predictors = (rows.X[:, used] @ coef[:, used].T + intercept).T
        sizes = np.abs(coef[:, used]).max(axis=0) * _deviations(rows.X[:, used])
        used = used[np.argsort(-sizes)]
        groups = self.columns.encoding.groups
        names = [groups[k] for k in dict.fromkeys(basis.owners[used].tolist()) if k < len(groups)]
        pilot = Pilot(dense(rows.X[:, used[:MOST_ACTIVE]]), predictors, names)
        return Screen(self.columns, data, self.linear.loss, pilot).run(pairs=pairs)

    def basis(self, findings: list[Finding], n_rows: int, before: Sequence[Shape] = ()) -> Basis:
        """In a long table, only the most promising of the variables on offer."""
        merits = np.sort(np.concatenate([[0.0], *(finding.merits for finding in findings)]))[::-1]
        room = max(MOST_CELLS // n_rows, FEWEST_OFFERED) - sum(len(s.basis) for s in before)
        least = merits[min(max(room, FEWEST_OFFERED // 2), len(merits) - 1)]
        shapes = {shape.name: shape for shape in before}
        for shape, _, own in findings:
            offered = own >= least
            offered[0] |= isinstance(shape, Curve)
            if shape.name not in shapes or len(shapes[shape.name].basis) == 1:
                shapes[shape.name] = shape.with_variables(np.flatnonzero(offered))
        return Basis(self.columns, self.linear, list(shapes.values()))

    def stage(self, data: Dataset, basis: Basis, noise: float, alphas: Alphas = None) -> Stage:
        """Without `alphas`, on a grid that ends where the models grow too large to be of use."""
        rows = basis.rows(data)
        task = basis.task
        if isinstance(alphas, np.ndarray):
            fits = task.at(rows, alphas)
        else:
            first = float(task.sweep(rows, 1.0, None)[0].alphas[0])
            last = noise * (LAST_NOISE if task.options.loss == Squared() else LAST_NOISE_OTHERWISE)
            last = np.clip(last, LEAST_RATIO * first, first / 10)
            grid = np.geomspace(first, last, POINTS) if first else np.zeros(1)
            n_kept = int(np.count_nonzero(task.options.factors == 0))
            most = n_kept + min(MOST_ACTIVE + len(basis.straight), len(data.y) // 2)
            fits = task.sweep(rows, 0.0, most, grid)[0]
        alphas = fits.alphas
        best = self._best_in_training(rows, fits)
        if not self.prunes:
            return Stage(basis, rows, alphas, fits, np.empty(0), best, noise)
        pruning = Pruning.of(task.options, task.norms(rows), basis.units, None)
        pruned = _shrunk(basis, rows, pruning.refits(rows, fits), fits.used, best)
        thresholds = np.repeat(pruning.thresholds, len(PRUNED_ALPHAS))
        return Stage(basis, rows, alphas, joined(fits, pruned), thresholds, best, noise)

    def _best_in_training(self, rows: Dataset, fits: Fits) -> Fits:
        loss = self.linear.loss
        predictors = map(rows.with_offset, fits.predictors(rows.X))
        means = np.concatenate([loss.mean_loss(rows, some) for some in predictors])
        deviances = loss.deviance(means, len(rows.y), len(fits.coefs))
        return fits.pick(np.argmin(deviances + PILOT_PRICE * fits.sizes, keepdims=True))

    def on_fold(
        self,
        scoring: RowScoring,
        pilot_alpha: float,
        grids: Mapping[str, np.ndarray],
        train: Dataset,
        test: Dataset,
    ) -> list[np.ndarray]:
        """The (3, candidates) measures of each kind in `grids`."""
        basis = Basis(self.columns, self.linear, [])
        rows = train
        fit = self.linear.at(train, np.array([pilot_alpha]))
        test = replace(test, X=within(test.X, far_limits(train.X)))
        measures = []
        for kind, alphas in grids.items():
            findings, noise = self.screen(train, basis, rows, fit, pairs=kind == "pairs")
            basis = self.basis(findings, len(train.y), basis.shapes)
            stage = self.stage(train, basis, noise, alphas)
            rows = stage.rows
            measures.append(scoring(stage.fits, basis.rows(test), rows))
            fit = stage.pilot
        return measures


def _shrunk(basis: Basis, rows: Dataset, refits: Fits, used: np.ndarray, pilot: Fits) -> Fits:
    """The lasso at a few alphas among the columns and pairs that each pruned refit kept.

    The refit itself has every corner that the path tried, and neighbours among them cancel wildly.
    """
    task = basis.task
    units = basis.units
    factors = task.options.factors
    options = replace(task.options, factors=_lighter_on_lines(factors))
    used = np.union1d(used, np.flatnonzero(factors == 0))
    alphas = pilot.alphas[0] * np.array(PRUNED_ALPHAS)
    models: list[Model] = []
    previous = None
    for index in range(len(refits.alphas)):
        coef, intercept = refits.model(index)
        kept = units[coef[0] != 0]
        columns = used[np.isin(units[used], [kept, kept // 2 * 2])]  # bends bring their line
        if not (len(columns) and alphas.all()):
            models += [(coef, intercept)] * len(alphas)
        elif previous is not None and np.array_equal(columns, previous):
            models += models[-len(alphas) :]
        else:
            some = replace(rows, X=rows.X[:, columns])
            fits = replace(task, options=options.on(columns)).at(some, alphas)
            for own, intercept in map(fits.model, range(len(alphas))):
                models.append((widened(own, columns, len(units)), intercept))
        previous = columns
    return Fits.of(np.tile(alphas, len(refits.alphas)), models)


def _lighter_on_lines(factors: np.ndarray) -> np.ndarray:
    return np.where(factors > 1, factors, LINE_SHARE * factors)


def _confirmed(stage: Stage, index: int, data: Dataset) -> np.ndarray:
    """A sample's coefficients, less the bends and pairs that all rows do not bear out.

    Each unit's part of the predictor is one variable here, so that little memory is needed.
    """
    coef, intercept = stage.fits.model(index)
    basis = stage.basis
    used = np.flatnonzero(coef[0])
    units, places = np.unique(basis.units[used], return_inverse=True)
    is_line = np.isin(units, basis.units[basis.task.options.factors <= 1])
    if not len(stage.thresholds) or is_line.all():
        return coef
    parts = np.zeros((coef.shape[1], len(units)))
    parts[used, places] = coef[0, used]
    blocks = np.array_split(np.arange(len(data.y)), len(data.y) // len(stage.rows.y) + 1)
    X = np.vstack([basis.rows(replace(data, X=data.X[rows])).X @ parts for rows in blocks])
    options = replace(basis.task.options, factors=1.0 - is_line, signs=None)
    start = Fits.of([1.0], [(np.ones((1, len(units))), intercept)])
    pruning = Pruning.of(options, np.ones(len(units)), None, None)
    strictest, _ = pruning.refits(replace(data, X=X, names=None), start).model(
        len(pruning.thresholds) - 1
    )
    coef[:, used] *= strictest[:, places] != 0
    return coef


def on_all_rows(stage: Stage, index: int, data: Dataset) -> tuple[Basis, np.ndarray, np.ndarray]:
    """A sample's candidate, fitted to all rows. They may show further straight lines."""
    coef = _confirmed(stage, index, data)
    basis = stage.basis.narrowed(coef)
    is_new = np.zeros(len(basis.units), bool)
    known = stage.basis.owners[coef.any(axis=0)]
    is_new[: len(basis.straight)] = ~np.isin(basis.owners[: len(basis.straight)], known)
    shrink = np.sqrt(len(stage.rows.y) / np.count_nonzero(data.weights))  # as the noise does
    alpha = shrink * stage.fits.alphas[index]
    largest_noise = shrink * stage.noise * -ndtri(NEW_LINE_LEVEL / 2 / max(is_new.sum(), 1))
    task = basis.task
    rows = basis.rows(data)
    for _ in range(2):  # a line that enters is then freed of its heavy penalty
        factors = _lighter_on_lines(task.options.factors)
        factors[is_new] = largest_noise / alpha * task.options.factors[is_new]
        own = replace(task, options=replace(task.options, factors=factors))
        coef, intercept = own.at(rows, np.array([alpha])).model(0)
        if not coef[:, is_new].any():
            break
        is_new &= ~coef.any(axis=0)
    return basis, coef, intercept


def _deviations(X: Matrix) -> np.ndarray:
    if sparse.issparse(X):
        return np.sqrt(np.ravel(X.multiply(X).mean(axis=0)))
    return X.std(axis=0)
