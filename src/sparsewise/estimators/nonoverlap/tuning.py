"""What the cross-validated nonoverlap estimators share."""

from numbers import Integral
from typing import Any, Self

import numpy as np

from sparsewise._checks import as_count, as_number
from sparsewise.estimators.nonoverlap.base import as_strength
from sparsewise.estimators.nonoverlap.supervised import SupervisedModel
from sparsewise.estimators.tuning import TunedModel
from sparsewise.losses.base import Loss
from sparsewise.path.empty_columns import narrowed, occupied_columns
from sparsewise.selection.alphas import Scales
from sparsewise.selection.grid_search import LAYOUT, Candidate, GridSearch, explore
from sparsewise.selection.search import search_on
from sparsewise.solvers.nonoverlap.problem import compressed


class TunedFit(TunedModel, SupervisedModel):
    """A fit at the strengths that the search picks."""

    _loss: Loss  # which scores the folds
    _named_loss: Any  # the same, as a user of the L1 models would give it

    def __init__(
        self,
        *,
        alphas: Any = None,
        ldds: Any = None,
        exclusives: Any = None,
        l2: float = 0.0,
        disjoint: bool = False,
        max_overlap: float | None = None,
        penalty_factor: Any = None,
        positive: bool = False,
        fit_intercept: bool = True,
        standardize: bool = False,
        cv: Any = 5,
        scoring: Any = None,
        rule: str = "min",
        n_jobs: int | None = None,
        tol: float = 1e-4,
        max_iter: int = 10_000,
        random_state: Any = None,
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Tune and fit. `groups` are passed to the splitter."""
        base, settings = self._check_penalty(0.0, 0.0, 0.0), self._check_settings()
        bound = 1.0 if self.max_overlap is None else self.max_overlap
        bound = as_number(bound, "max_overlap", high=1.0)
        ldds = None if self.ldds is None else _as_strengths(self.ldds, "ldds")
        exclusives = (
            None if self.exclusives is None else _as_strengths(self.exclusives, "exclusives")
        )
        data = self._check_data(X, y, sample_weight, groups)
        # A user's own scorer gets X as it was given.
        columns = None if callable(self.scoring) else occupied_columns(data.X)
        data = data if callable(self.scoring) else compressed(data)
        base, make_problem = self._on_columns(base), self._problem_maker(settings)
        search = self._search(data, self._loss, self._named_loss, settings.seed, sample_weight)
        if columns is not None:
            search = search_on(search, columns, data.X.shape[1])
            data, base = narrowed(data, columns), base.on(columns)
        problem = make_problem(data)
        scales = Scales(problem.solver, base)
        alphas, prune = self._alphas(scales), self.alphas is None
        with self._bar(total=0, bar_format=LAYOUT, smoothing=0, miniters=0) as bar:
            grid = GridSearch(search, data, make_problem, problem, scales, alphas, prune, bar)
            explore(grid, base, ldds, exclusives, bound)
            self.best_index_ = grid.choose(bound)
            self._revise(grid, bound)
        best = grid.candidates[self.best_index_]
        self._check_convergence(grid, best)
        self.cv_results_ = grid.results()
        self.alpha_, self.ldd_ = best.penalty.alpha, best.penalty.ldd
        self.exclusive_ = best.penalty.exclusive
        return self._set_fit(problem, best.solution, columns)

    def _revise(self, grid: GridSearch, max_overlap: float) -> None:
        """Any second pass over the chosen candidate."""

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
        if failed := np.count_nonzero(~(residuals <= grid.rough_tol)):
            self._warn_unconverged(f"{failed} of the {len(residuals)} fits", residuals.max())
        elif not best.solution.stationarity <= self.tol:
            self._warn_unconverged("The final fit", best.solution.stationarity)


def _as_strengths(values: Any, name: str) -> list[float]:
    """The distinct values, ascending."""
    if isinstance(values, str) or not np.iterable(values) or not (listed := list(values)):
        raise ValueError(f"{name} must list one or more numbers, such as [0.01], not {values!r}.")
    return sorted({as_strength(value, f"Each of {name}") for value in listed})
