"""What the L1 estimators fit: one path, one for each class, or a multinomial grid."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from sparsewise import losses
from sparsewise._checks import as_count, warn_not_optimal
from sparsewise._interpolation import interpolation
from sparsewise.data.dataset import Dataset
from sparsewise.path.result import Path
from sparsewise.path.tracing import Options, trace
from sparsewise.solvers.bisection import largest_within
from sparsewise.solvers.nonoverlap.plain import MultinomialL1

GRID_POINTS, MOST_KNOTS, MULTINOMIAL_POINTS = 100, 200, 40
STEPS_PER_DECADE = 6  # of the warm starts on the way to a single alpha

# A refit has no solution if the classes are separable, so a smooth loss keeps this share of alpha.
REMAINING_PENALTY = 1e-3
ABSENT = -50.0  # the score of a class that a fold never saw


class Fits(NamedTuple):
    """Models at decreasing alphas."""

    alphas: np.ndarray
    coefs: list[Any]  # for each response, sparse (alphas, columns)
    intercepts: np.ndarray  # (responses, alphas)

    @classmethod
    def of(cls, alphas: Any, models: list[tuple[Any, np.ndarray]]) -> "Fits":
        """From a (responses, columns) coef and its intercepts for each alpha."""
        stacked = sparse.vstack([sparse.csr_array(coef) for coef, _ in models], format="csr")
        count = len(models[0][1])
        coefs = [stacked[response::count] for response in range(count)]
        return cls(np.array(alphas), coefs, np.array([intercept for _, intercept in models]).T)

    def model(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        coef = np.vstack([coefs[[index]].toarray() for coefs in self.coefs])
        return coef, self.intercepts[:, index].copy()

    def pick(self, indices: np.ndarray) -> "Fits":
        coefs = [coefs[indices] for coefs in self.coefs]
        return Fits(self.alphas[indices], coefs, self.intercepts[:, indices])

    @property
    def sizes(self) -> np.ndarray:
        return np.sum([np.diff(coefs.indptr) for coefs in self.coefs], axis=0)


@dataclass(frozen=True)
class Task(ABC):
    options: Options
    n_classes: int = 0  # 0 for regression

    @abstractmethod
    def sweep(self, rows: Dataset, ratio: float, most: int | None) -> tuple[Fits, list[Path]]:
        """Candidate models from the null one down, and the paths, if any, that they lie on."""

    @abstractmethod
    def at(self, rows: Dataset, alphas: np.ndarray) -> Fits:
        """The models at these alphas."""

    @abstractmethod
    def fit(self, rows: Dataset, alpha: float, ratio: float, most: int | None) -> Fits:
        """The one model at `alpha`, or where `ratio` or `most` ends the path first."""

    @abstractmethod
    def losses(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """From (responses, rows, models) linear predictors to (rows, models) losses."""

    @abstractmethod
    def _refit(self, rows: Dataset, support: np.ndarray, alpha: float) -> tuple[Any, np.ndarray]:
        """The model on a (responses, columns) support, without the L1 penalty."""

    def relax(self, rows: Dataset, fits: Fits) -> Fits:
        """Refit each model on the variables that it selected."""
        models: list[tuple[Any, np.ndarray]] = []
        previous = np.empty(0, bool)
        for index, alpha in enumerate(fits.alphas):
            coef, intercept = fits.model(index)
            support = coef != 0
            if not support.any():
                models.append((coef, intercept))
            elif np.array_equal(support, previous):
                models.append(models[-1])
            else:
                models.append(self._refit(rows, support, alpha))
            previous = support
        return Fits.of(fits.alphas, models)

    def _on(self, columns: np.ndarray) -> Options:
        return replace(self.options, names=None, factors=self.options.factors[columns])


class Paths(Task):
    """One path for regression or two classes; with more, one for each class against the rest."""

    def _responses(self, y: np.ndarray) -> list[np.ndarray]:
        if not self.n_classes:
            return [y]
        first = 1 if self.n_classes == 2 else 0
        return [np.where(y == code, 1.0, -1.0) for code in range(first, self.n_classes)]

    def _trace(self, rows: Dataset, **limits: Any) -> list[Path]:
        return [
            trace(rows.X, y, rows.weights, self.options, **limits) for y in self._responses(rows.y)
        ]

    def sweep(self, rows: Dataset, ratio: float, most: int | None) -> tuple[Fits, list[Path]]:
        paths = self._trace(rows, ratio=ratio, max_features=most)
        knots = np.unique(np.concatenate([path.alphas for path in paths]))[::-1]
        knots = knots[knots >= max(path.alphas[-1] for path in paths)]
        if not isinstance(self.options.loss, losses._Smooth):
            return _interpolate(paths, _candidates(knots)), paths
        if len(paths) == 1:
            return _interpolate(paths, knots), paths
        return self.at(rows, max(paths, key=lambda path: path.alphas[-1]).alphas), paths

    def at(self, rows: Dataset, alphas: np.ndarray) -> Fits:
        parts = []
        for y in self._responses(rows.y):
            if self.n_classes and y.max() < 0:
                empty = sparse.csr_array((len(alphas), rows.X.shape[1]))
                parts.append(Fits(alphas, [empty], np.full((1, len(alphas)), ABSENT)))
            else:
                path = trace(rows.X, y, rows.weights, self.options, alpha=alphas[-1], grid=alphas)
                parts.append(_interpolate([path], alphas))
        coefs, intercepts = [part.coefs[0] for part in parts], [part.intercepts for part in parts]
        return Fits(alphas, coefs, np.vstack(intercepts))

    def fit(self, rows: Dataset, alpha: float, ratio: float, most: int | None) -> Fits:
        grid = _approach(alpha) if alpha and most is None else None
        paths = self._trace(rows, alpha=alpha, ratio=ratio, max_features=most, grid=grid)
        alpha = max(alpha, *(float(path.alphas[-1]) for path in paths))
        if any(path.stop_reason == "separable" for path in paths):
            warn_not_optimal(
                "The classes are separable, at least in part, so no unpenalized fit is best. "
                f"This is the model at alpha={alpha:.3g}; make alpha or l2 positive."
            )
        coef, intercept = map(np.array, zip(*(path.at(alpha) for path in paths), strict=True))
        return Fits.of([alpha], [(coef, intercept)])

    def losses(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        pairs = zip(self._responses(y), scores, strict=True)
        return np.sum([self.options.loss._value(y[:, None], fit) for y, fit in pairs], axis=0)

    def _refit(self, rows: Dataset, support: np.ndarray, alpha: float) -> tuple[Any, np.ndarray]:
        coef, intercept = np.zeros(support.shape), np.full(len(support), ABSENT)
        end = REMAINING_PENALTY * alpha if isinstance(self.options.loss, losses._Smooth) else 0.0
        for k, y in enumerate(self._responses(rows.y)):
            if not self.n_classes or y.max() > 0:
                # A response that selected nothing is fitted on one column, which stays out.
                columns = np.flatnonzero(support[k]) if support[k].any() else np.zeros(1, int)
                limits: dict[str, Any] = {
                    "alpha": end,
                    "grid": _approach(end),
                    "ratio": float(not support[k].any()),
                }
                path = trace(rows.X[:, columns], y, rows.weights, self._on(columns), **limits)
                coef[k, columns], intercept[k] = path.at(path.alphas[-1])
        return sparse.csr_array(coef), intercept


class Multinomial(Task):
    def _solver(self, rows: Dataset, options: Options) -> MultinomialL1:
        codes = np.searchsorted(np.unique(rows.y), rows.y)
        settings = {key: value for key, value in vars(options).items() if key != "loss"}
        return MultinomialL1(rows.X, codes, rows.weights, **settings)

    def _solve(self, solver: MultinomialL1, rows: Dataset, alpha: float) -> tuple[Any, np.ndarray]:
        coef, intercept = (
            np.zeros((self.n_classes, rows.X.shape[1])),
            np.full(self.n_classes, ABSENT),
        )
        present = np.unique(rows.y)
        coef[present], intercept[present] = solver.solve(alpha)
        return sparse.csr_array(coef), intercept

    def _descend(self, solver: MultinomialL1, rows: Dataset, alphas: Any, most: int | None) -> Fits:
        limit = np.inf if most is None else as_count(most, "max_features", 0)
        models: list[tuple[Any, np.ndarray]] = []
        solve, kept = partial(self._solve, solver, rows), list(alphas)
        for index, alpha in enumerate(alphas):
            model = solve(alpha)
            if models and _longest_list(model) > limit:
                del kept[index:]
                if _longest_list(models[-1]) < limit and (
                    found := largest_within(int(limit), kept[-1], alpha, solve, _longest_list)
                ):
                    kept, models = [*kept, found[0]], [*models, found[1]]
                break
            models.append(model)
        return Fits.of(kept, models)

    def sweep(self, rows: Dataset, ratio: float, most: int | None) -> tuple[Fits, list[Path]]:
        solver = self._solver(rows, self.options)
        alphas = np.unique(
            solver.largest_alpha * np.geomspace(1, ratio or 1e-6, MULTINOMIAL_POINTS)
        )
        return self._descend(solver, rows, alphas[::-1], most), []

    def at(self, rows: Dataset, alphas: np.ndarray) -> Fits:
        return self._descend(self._solver(rows, self.options), rows, alphas, None)

    def fit(self, rows: Dataset, alpha: float, ratio: float, most: int | None) -> Fits:
        solver = self._solver(rows, self.options)
        alpha, largest = max(alpha, ratio * solver.largest_alpha), solver.largest_alpha
        steps = np.empty(0) if most is None else largest * np.geomspace(1, 1e-6, MULTINOMIAL_POINTS)
        fits = self._descend(solver, rows, np.append(steps[steps > alpha], alpha), most)
        return fits.pick(np.array([-1]))

    def losses(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return logsumexp(scores, axis=0) - scores[y, np.arange(len(y))]

    def _refit(self, rows: Dataset, support: np.ndarray, alpha: float) -> tuple[Any, np.ndarray]:
        columns, coef = np.flatnonzero(support.any(axis=0)), np.zeros(support.shape)
        rows = replace(rows, X=rows.X[:, columns])
        part, intercept = self._solve(
            self._solver(rows, self._on(columns)), rows, REMAINING_PENALTY * alpha
        )
        coef[:, columns] = part.toarray()
        return sparse.csr_array(coef), intercept


def _longest_list(model: tuple[Any, np.ndarray]) -> int:
    return int(np.diff(model[0].indptr).max())


def _approach(alpha: float) -> np.ndarray | None:
    return (
        alpha * 10 ** (np.arange(30 * STEPS_PER_DECADE, 0, -1) / STEPS_PER_DECADE)
        if alpha
        else None
    )


def _candidates(knots: np.ndarray) -> np.ndarray:
    """The knots, thinned if there are very many, and a grid between the ends."""
    if len(knots) == 1:
        return knots
    smallest = knots[-1] or knots[-2] * 1e-3
    between = np.geomspace(knots[0], smallest, GRID_POINTS + 2)[1:-1].clip(knots[-1], knots[0])
    return np.union1d(knots[thinned(len(knots), MOST_KNOTS)], between)[::-1].copy()


def thinned(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` indices, ends included, thickest among the small models."""
    spacing = (
        (np.geomspace(1, count / most + 1, most) - 1) * most if count > most else np.arange(count)
    )
    return np.unique(np.minimum(np.round(spacing), count - 1).astype(int))


def _interpolate(paths: list[Path], alphas: np.ndarray) -> Fits:
    mixtures = [(interpolation(-path.alphas, -alphas), path) for path in paths]
    coefs = [mixture @ path.coefs for mixture, path in mixtures]
    return Fits(alphas, coefs, np.array([mixture @ path.intercepts for mixture, path in mixtures]))
