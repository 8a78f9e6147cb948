"""What the nonoverlap classifier and regressor share: their problem, and fitting it once."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sparsewise._checks import RandomStateLike, TableLike, TargetLike, as_flag
from sparsewise.estimators.nonoverlap.base import NonoverlapModel
from sparsewise.path.empty_columns import narrowed, occupied_columns, widened
from sparsewise.penalties.penalty import Penalty
from sparsewise.selection.fold_problems import MakeProblem
from sparsewise.solvers.nonoverlap.problem import MultiResponseProblem, compressed
from sparsewise.solvers.nonoverlap.solver import Settings, Solution


class SupervisedModel(NonoverlapModel):
    """Subclasses name their kind of problem, and say how `y` is checked."""

    _problem: Callable[..., MultiResponseProblem]
    penalty_factor: ArrayLike | None
    positive: bool
    fit_intercept: bool
    standardize: bool

    def _problem_maker(self, settings: Settings) -> MakeProblem:
        return partial(
            self._problem,
            settings=settings,
            fit_intercept=as_flag(self.fit_intercept, "fit_intercept"),
            standardize=as_flag(self.standardize, "standardize"),
        )

    def _on_columns(self, penalty: Penalty) -> Penalty:
        """With the settings that can be checked only once the columns are known."""
        factors = None if self.penalty_factor is None else self._check_factors(self.penalty_factor)
        return replace(penalty, positive=as_flag(self.positive, "positive"), factors=factors)

    def _set_fit(
        self, problem: MultiResponseProblem, solution: Solution, columns: np.ndarray | None
    ) -> Self:
        """`columns` are those of a sparse X that the problem has, if not all."""
        self._labels = problem.labels
        coef, self.intercept_ = problem.coefficients(solution)
        self.coef_ = coef if columns is None else widened(coef, columns, self.n_features_in_)
        self._record(solution.n_iter, solution.stationarity)
        return self

    def _responses(self) -> list[Any] | None:
        return [v.item() if isinstance(v, np.generic) else v for v in self._labels]


class SingleFit(SupervisedModel):
    """A fit at given strengths."""

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        ldd: float = 0.01,
        exclusive: float = 0.0,
        l2: float = 0.0,
        disjoint: bool = False,
        penalty_factor: ArrayLike | None = None,
        positive: bool = False,
        fit_intercept: bool = True,
        standardize: bool = False,
        tol: float = 1e-4,
        max_iter: int = 10_000,
        random_state: RandomStateLike = None,
        verbose: bool | None = None,
    ) -> None:
        self.alpha = alpha
        self.ldd = ldd
        self.exclusive = exclusive
        self.l2 = l2
        self.disjoint = disjoint
        self.penalty_factor = penalty_factor
        self.positive = positive
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: TableLike, y: TargetLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit at the given strengths.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData of shape (rows, columns)
            A frame may have text, categories and gaps, which are encoded and filled.
        y : array, data frame or str
            For a classifier, a label for each row. For a regressor, a column for each output.
            For an AnnData, it may name a column of `obs`.
        sample_weight : array of shape (rows,), optional
            How much each row counts. Only the ratios matter.

        Returns
        -------
        self
            The fitted estimator.
        """
        penalty = self._check_penalty(alpha=self.alpha, ldd=self.ldd, exclusive=self.exclusive)
        settings = self._check_settings()
        data = self._check_data(X, y, sample_weight)
        penalty = self._on_columns(penalty)
        columns = occupied_columns(data.X)
        if columns is not None:
            data = narrowed(data, columns)
            penalty = penalty.on(columns)
        with self._progress("steps") as tick:
            problem = self._problem_maker(replace(settings, tick=tick))(compressed(data))
            solution = problem.solver.solve(penalty)
        if solution.stationarity <= settings.tol:
            self._review(problem, penalty, solution)
        else:
            self._warn_unconverged("The fit", solution.stationarity)
        return self._set_fit(problem, solution, columns)

    def _review(self, problem: MultiResponseProblem, penalty: Penalty, solution: Solution) -> None:
        """Warn of anything that makes a stationary point misleading."""
