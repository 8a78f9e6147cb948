"""What the nonoverlap classifier and regressor share: posing a problem, and fitting it once."""

from dataclasses import replace
from typing import Any, Self

from sparsewise._checks import as_flag
from sparsewise.data.dataset import Dataset
from sparsewise.estimators.nonoverlap.base import NonoverlapModel
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.nonoverlap.problem import MultiResponseProblem
from sparsewise.solvers.nonoverlap.solver import Settings, Solution


class SupervisedModel(NonoverlapModel):
    """Subclasses name their kind of `MultiResponseProblem`, and say how `y` is checked."""

    _problem: Any
    fit_intercept: bool
    standardize: bool

    def _check_sample(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        raise NotImplementedError

    def _pose(self, sample: Dataset, settings: Settings) -> MultiResponseProblem:
        return self._problem(
            sample,
            settings,
            fit_intercept=as_flag(self.fit_intercept, "fit_intercept"),
            standardize=as_flag(self.standardize, "standardize"),
        )

    def _adopt(self, problem: MultiResponseProblem, solution: Solution) -> Self:
        self._labels = problem.labels
        self.coef_, self.intercept_ = problem.coefficients(solution)
        self._record(solution.n_iter, solution.stationarity)
        return self

    def _responses(self) -> list[Any]:
        return [v.item() if hasattr(v, "item") else v for v in self._labels]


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
        fit_intercept: bool = True,
        standardize: bool = False,
        tol: float = 1e-4,
        max_iter: int = 10_000,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self.alpha = alpha
        self.ldd = ldd
        self.exclusive = exclusive
        self.l2 = l2
        self.disjoint = disjoint
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array, sparse matrix or data frame `X` and the responses `y`."""
        penalty = self._check_penalty(self.alpha, self.ldd, self.exclusive)
        settings = self._check_settings()
        sample = self._check_sample(X, y, sample_weight)
        with self._progress("steps") as tick:
            problem = self._pose(sample, replace(settings, tick=tick))
            solution = problem.solver.solve(penalty)
        if solution.stationarity <= settings.tol:
            self._review(problem, penalty, solution)
        else:
            self._warn_unconverged("The fit", solution.stationarity)
        return self._adopt(problem, solution)

    def _review(self, problem: MultiResponseProblem, penalty: Penalty, solution: Solution) -> None:
        """Warn of anything that makes a stationary point misleading."""
