"""What the cross-validated nonoverlap estimators share."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sparsewise._checks import (
    CVLike,
    RandomStateLike,
    ScoringLike,
    TableLike,
    TargetLike,
    as_count,
    as_number,
)
from sparsewise.estimators.nonoverlap.base import as_strength
from sparsewise.estimators.nonoverlap.supervised import SupervisedModel
from sparsewise.estimators.tuning import TunedModel
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import Logistic, Squared
from sparsewise.path.empty_columns import narrowed, occupied_columns
from sparsewise.penalties.penalty import Penalty
from sparsewise.selection.alphas import Scales
from sparsewise.selection.grid_search import LAYOUT, Candidate, GridSearch, explore
from sparsewise.selection.search import search_on
from sparsewise.solvers.nonoverlap.problem import compressed


class TunedFit(TunedModel, SupervisedModel):
    """A fit at the strengths that the search picks."""

    _loss: Loss  # which scores the folds
    _named_loss: Logistic | Squared  # the same, as a user of the L1 models would give it

    def __init__(
        self,
        *,
        alphas: ArrayLike | None = None,
        ldds: ArrayLike | None = None,
        exclusives: ArrayLike | None = None,
        l2: float = 0.0,
        disjoint: bool = False,
        max_overlap: float | None = None,
        penalty_factor: ArrayLike | None = None,
        positive: bool = False,
        fit_intercept: bool = True,
        standardize: bool = False,
        cv: CVLike = 5,
        scoring: ScoringLike = None,
        rule: str = "min",
        n_jobs: int | None = None,
        tol: float = 1e-4,
        max_iter: int = 10_000,
        random_state: RandomStateLike = None,
        verbose: bool | None = None,
    ) -> None:
        self.alphas = alphas
        self.ldds = ldds
        self.exclusives = exclusives
        self.l2 = l2
        self.disjoint = disjoint
        self.max_overlap = max_overlap
        self.penalty_factor = penalty_factor
        self.positive = positive
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.cv = cv
        self.scoring = scoring
        self.rule = rule
        self.n_jobs = n_jobs
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: TableLike,
        y: TargetLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the strengths, and fit at them on all rows.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData of shape (rows, columns)
            A frame may have text, categories and gaps, which are encoded and filled.
        y : array, data frame or str
            For a classifier, a label for each row. For a regressor, a column for each output.
            For an AnnData, it may name a column of `obs`.
        sample_weight : array of shape (rows,), optional
            How much each row counts. Only the ratios matter.
        groups : array of shape (rows,), optional
            Rows with one label stay in one fold. They are passed to any splitter.

        Returns
        -------
        self
            The fitted estimator.
        """
        base = self._check_penalty(alpha=0.0, ldd=0.0, exclusive=0.0)
        settings = self._check_settings()
        bound = 1.0 if self.max_overlap is None else self.max_overlap
        bound = as_number(bound, "max_overlap", high=1.0)
        ldds = None if self.ldds is None else _as_strengths(self.ldds, "ldds")
        exclusives = (
            None if self.exclusives is None else _as_strengths(self.exclusives, "exclusives")
        )
        data = self._check_data(X, y, sample_weight, groups)
        columns = None
        if not callable(self.scoring):  # a user's own scorer gets X as it was given
            columns = occupied_columns(data.X)
            data = compressed(data)
        base = self._on_columns(base)
        make_problem = self._problem_maker(settings)
        search = self._search(data, self._loss, self._named_loss, settings.seed, sample_weight)
        if columns is not None:
            search = search_on(search, columns, data.X.shape[1])
            data = narrowed(data, columns)
            base = base.on(columns)
        problem = make_problem(data)
        scales = Scales(problem.solver, base)
        alphas = self._alphas(scales)
        prune = self.alphas is None
        with self._bar(total=0, bar_format=LAYOUT, smoothing=0, miniters=0) as bar:
            grid = GridSearch(search, data, make_problem, problem, scales, alphas, prune, bar)
            self.best_index_ = self._choose(grid, base, ldds, exclusives, bound)
        best = grid.candidates[self.best_index_]
        self._check_convergence(grid, best)
        self.cv_results_ = grid.results()
        self.alpha_ = best.penalty.alpha
        self.ldd_ = best.penalty.ldd
        self.exclusive_ = best.penalty.exclusive
        return self._set_fit(problem, best.solution, columns)

    def _choose(
        self,
        grid: GridSearch,
        base: Penalty,
        ldds: list[float] | None,
        exclusives: list[float] | None,
        max_overlap: float,
    ) -> int:
        """Fill the grid, and return the index of the final model."""
        explore(grid, base, ldds, exclusives, max_overlap)
        return grid.choose(max_overlap)

    def _best_params(self) -> dict[str, Any]:
        return {"alpha": self.alpha_, "ldd": self.ldd_, "exclusive": self.exclusive_}

    def _alphas(self, scales: Scales) -> np.ndarray:
        if self.alphas is None:
            return scales.alphas()
        if isinstance(self.alphas, Integral):
            return scales.alphas(as_count(self.alphas, "alphas"))
        return np.array(_as_strengths(self.alphas, "alphas")[::-1])

    def _check_convergence(self, grid: GridSearch, best: Candidate) -> None:
        residuals = grid.residuals()
        failed = np.count_nonzero(~(residuals <= grid.rough_tol))
        if failed:
            self._warn_unconverged(f"{failed} of the {len(residuals)} fits", residuals.max())
        elif not best.solution.stationarity <= self.tol:
            self._warn_unconverged("The final fit", best.solution.stationarity)


def _as_strengths(values: object, name: str) -> list[float]:
    """The distinct values, ascending."""
    listed = list(values) if np.iterable(values) and not isinstance(values, str) else []
    if not listed:
        raise ValueError(f"{name} must list one or more numbers, such as [0.01], not {values!r}.")
    return sorted({as_strength(value, f"Each of {name}") for value in listed})
