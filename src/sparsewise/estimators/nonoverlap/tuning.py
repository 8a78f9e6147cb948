"""What the cross-validated nonoverlap estimators share: which strengths to try, and the choice."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from sparsewise._checks import as_choice, as_count, as_number
from sparsewise.data.dataset import Dataset
from sparsewise.data.imputation import refill_for
from sparsewise.estimators.nonoverlap.base import as_strength
from sparsewise.estimators.nonoverlap.supervised import SupervisedModel
from sparsewise.penalties.penalty import Penalty
from sparsewise.selection.folds import RULES, Fold
from sparsewise.selection.grid_search import Candidate, Search, Trial
from sparsewise.solvers.nonoverlap.grid import Scales
from sparsewise.solvers.nonoverlap.problem import MultiResponseProblem
from sparsewise.solvers.nonoverlap.solver import Solution

# Shares of the exclusive term's natural size. The second list serves only to meet max_overlap.
EXCLUSIVES, STRONGER_EXCLUSIVES = (0.0, 0.01, 0.05), (0.2, 1.0, 5.0, 100.0)

# Shares of the best alpha.
LDDS = (0.02, 0.2, 2.0)


class Tuned(SupervisedModel):
    """A fit at the strengths that cross-validation picks. Subclasses make the folds."""

    _single: Any  # the estimator for one fit, which scorers are given
    _readable: (
        str  # the name in `cv_results_` of the second figure of `MultiResponseProblem.assess`
    )
    _fewest_rivals = 2  # how many responses it takes for overlap to mean something

    def __init__(
        self,
        *,
        alphas: Any = None,
        ldds: Any = None,
        exclusives: Any = None,
        l2: float = 0.0,
        disjoint: bool = False,
        max_overlap: float | None = None,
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
        rule, scorer = as_choice(self.rule, "rule", RULES), self._check_scoring()
        bound = 1.0 if self.max_overlap is None else self.max_overlap
        bound = as_number(bound, "max_overlap", high=1.0)
        sample = self._check_sample(X, y, sample_weight)
        problem = self._pose(sample, settings)
        folds, scored_share = self._folds(sample, groups, settings.seed)
        scales, pose = Scales(problem.solver), partial(self._pose, settings=settings)
        grid = scales, self._alphas(scales), self.alphas is None
        trial = Trial(sample, folds, pose, scorer, refill_for(self.cv))
        with self._progress("fits") as tick:
            search = Search(trial, problem, *grid, self.n_jobs, tick)
            self._explore(search, base, bound)
            self.best_index_ = _settle(search, rule, bound)
        best = search.candidates[self.best_index_]
        self._check_convergence(search, best)
        self.cv_results_ = _tabulate(search.candidates, self._readable, scored_share)
        self.alpha_, self.ldd_ = best.penalty.alpha, best.penalty.ldd
        self.exclusive_ = best.penalty.exclusive
        return self._adopt(problem, best.solution)

    def _folds(self, sample: Dataset, groups: Any, seed: int) -> tuple[list[Fold], float]:
        """The folds, and the share of the held-out weight that they can score."""
        raise NotImplementedError

    def _truth(self, sample: Dataset) -> np.ndarray:
        """The responses as the user gave them."""
        raise NotImplementedError

    def _alphas(self, scales: Scales) -> np.ndarray:
        if self.alphas is None:
            return scales.alphas()
        if isinstance(self.alphas, Integral):
            return scales.alphas(as_count(self.alphas, "alphas"))
        return np.array(_as_strengths(self.alphas, "alphas")[::-1])

    def _explore(self, search: Search, base: Penalty, bound: float) -> None:
        """Every listed pair of ldd and exclusive, and then what was left to be chosen here."""
        unit = search.scales.exclusive
        contested = len(search.problem.labels) >= self._fewest_rivals or bound < 1
        automatic = self.exclusives is None and contested and not base.disjoint
        exclusives = [share * unit for share in EXCLUSIVES] if automatic else [0.0]
        if self.exclusives is not None:
            exclusives = _as_strengths(self.exclusives, "exclusives")
        ldds = [0.0] if self.ldds is None else _as_strengths(self.ldds, "ldds")
        for exclusive, ldd in product([0.0] if base.disjoint else exclusives, ldds):
            latest = search.follow(replace(base, ldd=ldd, exclusive=exclusive))
        for share in STRONGER_EXCLUSIVES if automatic else ():
            if max(latest, key=lambda candidate: candidate.score).overlap <= bound:
                break
            for ldd in ldds:
                latest = search.follow(replace(base, ldd=ldd, exclusive=share * unit))
        if self.ldds is None:
            _raise_ldd(search, bound)

    def _check_scoring(self) -> Callable[[MultiResponseProblem, Solution, Dataset], float] | None:
        if self.scoring is None:
            return None
        named = isinstance(self.scoring, str) and self.scoring in get_scorer_names()
        if not (named or callable(self.scoring)):
            raise ValueError(
                "scoring must be None, a callable or one of sklearn.metrics.get_scorer_names(), "
                f"not {self.scoring!r}."
            )
        return partial(self._score, get_scorer(self.scoring))

    def _score(
        self, scorer: Any, problem: MultiResponseProblem, solution: Solution, test: Dataset
    ) -> float:
        model = self._single()._adopt(problem, solution)
        model.n_features_in_ = test.X.shape[1]
        weighted = {"sample_weight": test.weights} if np.ptp(test.weights) else {}
        try:
            return float(scorer(model, test.X, self._truth(test), **weighted))
        except ValueError as error:
            raise ValueError(
                f"scoring failed on a fold ({error}). Use fewer folds, another scorer or the "
                "default, scoring=None."
            ) from error

    def _check_convergence(self, search: Search, best: Candidate) -> None:
        residuals = search.residuals()
        if failed := np.count_nonzero(~(residuals <= search.rough_tol)):
            self._warn_unconverged(f"{failed} of the {len(residuals)} fits", residuals.max())
        elif not best.solution.stationarity <= self.tol:
            self._warn_unconverged("The final fit", best.solution.stationarity)


def _raise_ldd(search: Search, bound: float) -> None:
    """With the best exclusive so far, raise ldd from zero for as long as that helps."""
    index = search.best("min", bound)
    if index is None or not (best := search.candidates[index].penalty).alpha:
        return
    for share in LDDS:
        known = len(search.candidates)
        search.follow(replace(best, ldd=share * best.alpha))
        if (search.best("min", bound) or 0) < known:
            break


def _settle(search: Search, rule: str, bound: float) -> int:
    """The index of the chosen candidate, polished. Polishing can move one past the bound."""
    while (index := search.best(rule, bound)) is not None:
        if search.polish(index).overlap <= bound:
            return index
    least = min(candidate.overlap for candidate in search.candidates)
    raise ValueError(
        f"No candidate is within max_overlap={bound:g}; the least overlap is {least:.3g}. "
        "Leave alphas and exclusives at None, list larger values, or set disjoint=True."
    )


def _tabulate(candidates: list[Candidate], readable: str, share: float) -> dict[str, np.ndarray]:
    rows = [
        {
            "alpha": c.penalty.alpha,
            "ldd": c.penalty.ldd,
            "exclusive": c.penalty.exclusive,
            "mean_test_score": c.score,
            "sem_test_score": c.error,
            readable: c.readable * share,
            "overlap": c.overlap,
            "n_selected": c.n_selected,
        }
        for c in candidates
    ]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _as_strengths(values: Any, name: str) -> list[float]:
    """The distinct values, ascending."""
    if isinstance(values, str) or not np.iterable(values) or not (listed := list(values)):
        raise ValueError(f"{name} must list one or more numbers, such as [0.01], not {values!r}.")
    return sorted({as_strength(value, f"Each of {name}") for value in listed})
