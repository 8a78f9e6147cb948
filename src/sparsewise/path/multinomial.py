"""The `Task` for three or more classes under the logistic loss: a grid, with no `Path`."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from sparsewise._checks import as_count
from sparsewise.data.dataset import Dataset
from sparsewise.losses.base import Loss
from sparsewise.losses.multinomial import LogLoss
from sparsewise.losses.one_vs_rest import ABSENT
from sparsewise.path.chosen_alphas import Alphas
from sparsewise.path.fits import Fits, Model
from sparsewise.path.grouped_multinomial import GroupedMultinomial
from sparsewise.path.options import Options
from sparsewise.path.result import Path
from sparsewise.path.tasks import REMAINING_PENALTY, Task, grid_size
from sparsewise.solvers.nonoverlap.plain import MultinomialL1
from sparsewise.solvers.smooth.grid import largest_within

POINTS = 40

Solver = MultinomialL1 | GroupedMultinomial


class MultinomialGrid(Task):
    @property
    def loss(self) -> Loss:
        return LogLoss()

    def _solver(self, rows: Dataset, options: Options) -> Solver:
        if options.l1_ratio == 0:
            raise ValueError("With three or more classes l1_ratio must be above 0; try 0.001.")
        codes = np.searchsorted(np.unique(rows.y), rows.y)
        if options.groups is not None:
            return GroupedMultinomial(rows, codes, options)
        return MultinomialL1(
            rows.X,
            codes,
            rows.weights,
            names=rows.names,
            factors=options.factors,
            l2=options.l2,
            l1_ratio=options.l1_ratio,
            positive=options.positive,
            fit_intercept=options.fit_intercept,
            standardize=options.standardize,
        )

    def _solve(self, solver: Solver, rows: Dataset, alpha: float) -> Model:
        coef = np.zeros((len(rows.labels), rows.X.shape[1]))
        intercept = np.full(len(rows.labels), ABSENT)
        present = np.unique(rows.y)
        coef[present], intercept[present] = solver.solve(alpha)
        return sparse.csr_array(coef), intercept

    def _descend(self, solver: Solver, rows: Dataset, alphas: np.ndarray, most: int | None) -> Fits:
        limit = np.inf if most is None else as_count(most, "max_features", 0)
        models: list[Model] = []
        solve = partial(self._solve, solver, rows)
        kept = list(alphas)
        for index, alpha in enumerate(alphas):
            model = solve(alpha)
            if models and _longest_list(model) > limit:
                del kept[index:]
                if _longest_list(models[-1]) < limit:
                    found = largest_within(int(limit), kept[-1], alpha, solve, _longest_list)
                    if found:
                        kept.append(found[0])
                        models.append(found[1])
                break
            models.append(model)
        return Fits.of(kept, models)

    def sweep(
        self, rows: Dataset, ratio: float, most: int | None, alphas: Alphas = None
    ) -> tuple[Fits, list[Path]]:
        solver = self._solver(rows, self.options)
        if not isinstance(alphas, np.ndarray):
            shares = np.geomspace(1, ratio or 1e-6, alphas or grid_size(POINTS, ratio))
            alphas = np.unique(solver.largest_alpha * shares)[::-1]
        return self._descend(solver, rows, alphas, most), []

    def at(self, rows: Dataset, alphas: np.ndarray) -> Fits:
        return self._descend(self._solver(rows, self.options), rows, alphas, None)

    def fit(self, rows: Dataset, alpha: float, ratio: float, most: int | None) -> Fits:
        solver = self._solver(rows, self.options)
        alpha = max(alpha, ratio * solver.largest_alpha)
        largest = solver.largest_alpha
        steps = np.empty(0) if most is None else largest * np.geomspace(1, 1e-6, POINTS)
        fits = self._descend(solver, rows, np.append(steps[steps > alpha], alpha), most)
        return fits.pick(np.array([-1]))

    def _refit(self, rows: Dataset, support: np.ndarray, alpha: float) -> Model:
        columns = np.flatnonzero(support.any(axis=0))
        coef = np.zeros(support.shape)
        rows = replace(rows, X=rows.X[:, columns], names=None)
        part, intercept = self._solve(
            self._solver(rows, self._on(columns)), rows, REMAINING_PENALTY * alpha
        )
        coef[:, columns] = part.toarray()
        return sparse.csr_array(coef), intercept


def _longest_list(model: Model) -> int:
    return int(np.diff(model[0].indptr).max())
