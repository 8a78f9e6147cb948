"""What the L1 estimators fit: one path, or one for each class."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from sparsewise._checks import warn_not_optimal
from sparsewise.data.dataset import Dataset
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import Squared, implementation
from sparsewise.losses.labels import Labels, each_label
from sparsewise.losses.one_vs_rest import OneVsRest, certainty, signs
from sparsewise.path.chosen_alphas import Alphas, restricted, within_reach
from sparsewise.path.fits import Fits, Model
from sparsewise.path.options import Options
from sparsewise.path.result import Path
from sparsewise.path.tracing import trace
from sparsewise.solvers.smooth.grid import GRID_POINTS, geometric_grid

MOST_KNOTS = 200
USUAL_DECADES = 3  # that a grid's usual number of points is spread over
MOST_DECADES = 12  # beyond which a grid gets more points, as densely as usual

# A refit has no solution if the classes are separable, so a smooth loss keeps this share of alpha.
REMAINING_PENALTY = 1e-3


@dataclass(frozen=True)
class Task(ABC):
    options: Options

    @property
    @abstractmethod
    def loss(self) -> Loss:
        """What scores the models."""

    @abstractmethod
    def sweep(
        self, rows: Dataset, ratio: float, most: int | None, alphas: Alphas = None
    ) -> tuple[Fits, list[Path]]:
        """Candidate models from the null one down, and the paths, if any, that they lie on."""

    @abstractmethod
    def at(self, rows: Dataset, alphas: np.ndarray) -> Fits:
        """The models at these alphas."""

    @abstractmethod
    def fit(self, rows: Dataset, alpha: float, ratio: float, most: int | None) -> Fits:
        """The one model at `alpha`, or where `ratio` or `most` ends the path first."""

    @abstractmethod
    def _refit(self, rows: Dataset, support: np.ndarray, alpha: float) -> Model:
        """The model on a (responses, columns) support, without the L1 penalty."""

    def norms(self, rows: Dataset) -> np.ndarray:
        """The size of each column, as the penalty sees it."""
        return self.options.design(rows).norms

    def relax(self, rows: Dataset, fits: Fits) -> Fits:
        """Refit each model on the variables that it selected."""
        models: list[Model] = []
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
        """The options of a refit, which has no use for the shape of the penalty."""
        return replace(self.options.on(columns), l1_ratio=1.0)


class Paths(Task):
    """One path for regression or two classes; with more, one for each class against the rest."""

    @property
    def loss(self) -> Loss:
        loss = implementation(self.options.loss)
        return OneVsRest(loss) if loss.for_classes else loss

    def _responses(self, rows: Dataset) -> list[Dataset]:
        return [replace(rows, y=y) for y in signs(rows)] if self.loss.for_classes else [rows]

    def _certainty(self, response: Dataset) -> float:
        """The score of a class or label that is the same in all these rows; otherwise 0."""
        return certainty(response) if self.loss.for_classes else 0.0

    def _trace(
        self,
        rows: Dataset,
        *,
        grid: Alphas,
        ratio: float = 0.0,
        alpha: float = 0.0,
        max_features: int | None = None,
    ) -> list[Path]:
        return [
            trace(
                response,
                self.options,
                ratio=ratio,
                alpha=alpha,
                max_features=max_features,
                grid=grid,
            )
            for response in self._responses(rows)
        ]

    def _on_grid(self, paths: list[Path]) -> bool:
        return self.options.family is not None or any(path._refine for path in paths)

    def sweep(
        self, rows: Dataset, ratio: float, most: int | None, alphas: Alphas = None
    ) -> tuple[Fits, list[Path]]:
        if isinstance(alphas, int):
            first = max(path.alphas[0] for path in self._trace(rows, ratio=1.0, grid=alphas))
            alphas = geometric_grid(first, ratio * first, alphas)
        if alphas is not None:
            paths = self._trace(rows, alpha=alphas[-1], max_features=most, grid=alphas)
            alphas = within_reach(alphas, max(path.alphas[-1] for path in paths))
            return Fits.along(paths, alphas), [restricted(path, alphas) for path in paths]
        paths = self._trace(
            rows, ratio=ratio, max_features=most, grid=grid_size(GRID_POINTS, ratio)
        )
        knots = np.unique(np.concatenate([path.alphas for path in paths]))[::-1]
        knots = knots[knots >= max(path.alphas[-1] for path in paths)]
        if not self._on_grid(paths):
            return Fits.along(paths, _candidates(knots, grid_size(GRID_POINTS, ratio))), paths
        if self.options.family is None and self.options.loss == Squared():  # exact, then a grid
            grid = geometric_grid(knots[0], ratio * knots[0], grid_size(GRID_POINTS, ratio))
            some = knots[thinned(len(knots), MOST_KNOTS)]
            knots = np.union1d(some, grid[grid >= knots[-1]])[::-1]
        if len(paths) == 1:
            return Fits.along(paths, knots), paths
        shortest = max(paths, key=lambda path: path.alphas[-1])
        return self.at(rows, shortest.alphas), paths

    def at(self, rows: Dataset, alphas: np.ndarray) -> Fits:
        parts = []
        for response in self._responses(rows):
            if score := self._certainty(response):
                empty = sparse.csr_array((len(alphas), rows.X.shape[1]))
                parts.append(Fits(alphas, [empty], np.full((1, len(alphas)), score)))
            else:
                path = trace(response, self.options, alpha=alphas[-1], grid=alphas)
                parts.append(Fits.along([path], alphas))
        coefs = [part.coefs[0] for part in parts]
        intercepts = [part.intercepts for part in parts]
        return Fits(alphas, coefs, np.vstack(intercepts))

    def fit(self, rows: Dataset, alpha: float, ratio: float, most: int | None) -> Fits:
        grid = np.array([alpha]) if alpha and most is None else None
        paths = self._trace(rows, alpha=alpha, ratio=ratio, max_features=most, grid=grid)
        alpha = max(alpha, *(float(path.alphas[-1]) for path in paths))
        if any(path.stop_reason == "separable" for path in paths):
            what = "classes" if self.loss.for_classes else "outcomes"
            warn_not_optimal(
                f"The {what} are separable, at least in part, so no unpenalized fit is best. "
                f"This is the model at alpha={alpha:.3g}; make alpha or l2 positive."
            )
        coef, intercept = map(np.array, zip(*(path.at(alpha) for path in paths), strict=True))
        return Fits.of([alpha], [(coef, intercept)])

    def _refit(self, rows: Dataset, support: np.ndarray, alpha: float) -> Model:
        coef = np.zeros(support.shape)
        intercept = np.zeros(len(support))
        end = REMAINING_PENALTY * alpha if self._on(np.zeros(1, int)).family else 0.0
        for k, response in enumerate(self._responses(rows)):
            intercept[k] = self._certainty(response)
            if not intercept[k]:
                # A response that selected nothing is fitted on one column, which stays out.
                columns = np.flatnonzero(support[k]) if support[k].any() else np.zeros(1, int)
                selected = replace(response, X=rows.X[:, columns], names=None)
                path = trace(
                    selected,
                    self._on(columns),
                    ratio=0.0 if support[k].any() else 1.0,
                    alpha=end,
                    grid=np.array([end]) if end else None,
                )
                coef[k, columns], intercept[k] = path.at(path.alphas[-1])
        return sparse.csr_array(coef), intercept


class LabelPaths(Paths):
    """One path for each yes/no label."""

    @property
    def loss(self) -> Loss:
        return Labels(implementation(self.options.loss))

    def _responses(self, rows: Dataset) -> list[Dataset]:
        return each_label(rows)


def grid_size(usual: int, ratio: float) -> int:
    """A range that extreme units have stretched would leave too few points where they matter."""
    decades = -np.log10(ratio) if ratio else 0.0
    return usual if decades < MOST_DECADES + 0.01 else round(usual * decades / USUAL_DECADES)


def _candidates(knots: np.ndarray, points: int) -> np.ndarray:
    """The knots, thinned if there are very many, and a grid between the ends."""
    if len(knots) == 1:
        return knots
    smallest = knots[-1] or knots[-2] * 1e-3
    between = np.geomspace(knots[0], smallest, points + 2)[1:-1].clip(knots[-1], knots[0])
    return np.union1d(knots[thinned(len(knots), MOST_KNOTS)], between)[::-1].copy()


def thinned(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` indices, ends included, thickest among the small models."""
    spacing = (
        (np.geomspace(1, count / most + 1, most) - 1) * most if count > most else np.arange(count)
    )
    return np.unique(np.minimum(np.round(spacing), count - 1).astype(int))
