"""Paths of the smooth losses and Huber's on Dask data, solved on a grid by a few passes."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from sparsewise._checks import warn_not_optimal
from sparsewise.data.moments import Moments
from sparsewise.design import Design
from sparsewise.distributed.derivatives import HuberFamily, family_of
from sparsewise.distributed.iterate import Copies, Iterate, Objective, Training, cosines_of
from sparsewise.distributed.newton import MOST_PASSES, Newton
from sparsewise.distributed.surveyed import Surveyed
from sparsewise.path.chosen_alphas import Alphas
from sparsewise.path.fits import Fits
from sparsewise.path.from_moments import Scaling
from sparsewise.path.options import Options
from sparsewise.path.pilot import median
from sparsewise.path.result import Path
from sparsewise.path.tasks import REMAINING_PENALTY, Paths
from sparsewise.path.tracing import collect, trace
from sparsewise.solvers.piecewise.largest_model import last_within
from sparsewise.solvers.smooth.grid import GRID_POINTS, geometric_grid, largest_within
from sparsewise.solvers.vertices import ARRIVED, FULL, RUNNING, SEPARABLE, Vertices

NEAR = 1.2  # a model solved within this factor of alpha is a better start than the sample's
AT_ONCE = 24  # alphas that share the passes, in a search for the end of a path


class Passes:
    """The rows under one objective, and the models of all of them that are solved so far."""

    def __init__(self, data: Surveyed, options: Options) -> None:
        family = family_of(options.loss)
        sample = data.sample
        assert family is not None
        self.data = data
        self.options = options
        self.family = family
        self.newton = Newton(data, family, options.fit_intercept)
        self._scale = family.scale(sample.y, sample.weights)
        self.is_huber = isinstance(family, HuberFamily)
        self.whole = self.training(None)
        self._solved = dict[float, Iterate]()

    def training(self, left_out: int | None) -> Training:
        newton = self.newton
        pooled = self.data.pooled(left_out)
        filled = self.data.gaps.fill(pooled, pooled)
        scaling = Scaling.of(filled, self.options)
        training = Training(
            left_out=left_out,
            weight=pooled.weight,
            basis=None,
            scaling=scaling,
            expansion=self.data.gaps.expansion(pooled),
            copies=self._copies(filled, scaling.norms),
        )
        inverse = (scaling.norms > 0) / training.units
        columns = training.expansion @ sparse.diags_array(inverse)
        shift = sparse.csr_array([newton.centre @ columns - scaling.mean * inverse])
        one = sparse.csr_array([[float(self.options.fit_intercept)]])
        blocks = [[sparse.diags_array(1 / newton.multiplier) @ columns, None], [shift, one]]
        return replace(training, basis=sparse.block_array(blocks, format="csr"))

    def _copies(self, moments: Moments, norms: np.ndarray) -> Copies:
        options = self.options
        if options.l2:  # under which copies share, in just one way
            return Copies.none(len(norms))
        prices = np.where(norms > 0, options.factors / np.where(norms > 0, norms, 1.0), np.inf)
        return Copies.of(cosines_of(moments, options.fit_intercept), prices, options.positive)

    def _fit(self, training: Training, alpha: float, support: np.ndarray | bool = True) -> Iterate:
        options = self.options
        norms = training.scaling.norms
        inverse = (norms > 0) / np.where(norms > 0, norms, 1.0)
        allowed = (norms > 0) & training.copies.are_original & support
        objective = Objective(
            bounds=np.append(alpha * options.factors * inverse, 0.0),
            ridge=np.append(options.l2 * inverse**2, 0.0),
            allowed=np.append(allowed, options.fit_intercept),
            one_sided=np.append(np.full(len(norms), options.positive), False),
            scale=self._scale,
            unit=self._scale if self.is_huber else 1.0,
        )
        return Iterate(training, objective, certified=training is self.whole)

    @cached_property
    def first(self) -> Iterate:
        """The model of the unpenalized variables."""
        fit = self._unpenalized(self.options.factors == 0)
        if self.is_separable(fit):
            warn_not_optimal(
                "The unpenalized variables separate the outcomes, at least in part, so no finite "
                "coefficients are best. Give them a penalty_factor above 0, or set l2."
            )
        return fit

    def is_separable(self, fit: Iterate) -> bool:
        """Whether an unpenalized model of all rows is on its way to infinity.

        The sample may have started it so far out that it takes no step. Then, as in memory, some
        direction moves only predictors that are too extreme to have any curvature.
        """
        if self.is_huber or self.options.l2:
            return False
        plain = block_diag(cosines_of(self.data.whole, self.options.fit_intercept), 1.0)
        curved = self.newton.hessians.near(self.whole, fit.point)[0] / self._scale
        used = np.ix_(fit.point != 0, fit.point != 0)
        sizes, directions = np.linalg.eigh(plain[used])
        directions = directions[:, sizes > 1e-6] / np.sqrt(sizes[sizes > 1e-6])
        bends = np.linalg.eigvalsh(directions.T @ curved[used] @ directions)
        return fit.drifts or bool((bends < 1e-8).any())

    def constant(self) -> Iterate:
        """The model of no variables."""
        return self.first if self.options.factors.all() else self._unpenalized(False)

    def _unpenalized(self, support: np.ndarray | bool) -> Iterate:
        fit = self._fit(self.whole, 1.0, support)
        sample = self.data.sample
        start = np.zeros(len(fit.point))
        if self.is_huber and sample.weights.any():
            start[-1] = median(sample.y, sample.weights)
        else:
            start[-1] = self.family.link(float(self.data.whole.mean[-1]))
        plain = sample.offset is None and not fit.objective.allowed[:-1].any()
        guesses = [] if plain else self._guesses(None)
        fit.guess(guesses[0] if guesses else start)
        self.newton.solve([fit])
        return fit

    def _guesses(self, alphas: np.ndarray | None) -> list[np.ndarray]:
        """The sample's own models, or its first. It may lack a class, or have no best model."""
        sample = self.data.sample
        if not (sample.weights.any() and np.ptp(sample.y[sample.weights > 0])):
            return []
        with warnings.catch_warnings(), suppress(ValueError):
            warnings.simplefilter("ignore")
            if alphas is None:
                path = trace(sample, self.options, ratio=1.0)
                alphas = path.alphas[:1]
            else:
                path = trace(sample, self.options, alpha=alphas[-1], grid=alphas)
            fits = Fits.along([path], alphas)
            models = map(fits.model, range(len(alphas)))
            return [self.whole.point(coef[0], intercept[0]) for coef, intercept in models]
        return []

    def solve(self, alphas: np.ndarray) -> list[Iterate]:
        """The models of all rows at these decreasing alphas."""
        known = {self.first.entering_alpha: self.first} | self._solved
        new = {a: self._fit(self.whole, a) for a in alphas.tolist() if a not in self._solved}
        far = [
            a for a in new if a < min(known) / NEAR or not any(a <= b <= NEAR * a for b in known)
        ]
        far = [alpha for alpha in far if alpha < self.first.entering_alpha]
        guesses = dict(zip(far, self._guesses(np.array(far)) if far else [], strict=False))
        for alpha, fit in new.items():
            above = min((other for other in known if other >= alpha), default=max(known))
            if self.newton.start_from(fit, known[above]):
                if alpha in guesses:
                    fit.guess(guesses[alpha])
                else:
                    self.newton.step(fit)
        self.newton.solve(list(new.values()))
        self._solved |= new
        return [self._solved[alpha] for alpha in alphas.tolist()]

    def at(self, trainings: Sequence[Training], alphas: np.ndarray) -> list[Fits]:
        """The models of some folds, each started from that of all rows."""
        solved = self.solve(alphas)
        fits = [[self._fit(training, alpha) for alpha in alphas] for training in trainings]
        for row in fits:
            for fit, start in zip(row, solved, strict=True):
                if self.newton.start_from(fit, start):
                    self.newton.step(fit)
        return self._finished(fits, alphas)

    def relax(self, trainings: Sequence[Training], selected: Sequence[Fits]) -> list[Fits]:
        """As `Task.relax`, for some folds at once."""
        fits: list[list[Iterate]] = []
        for training, models in zip(trainings, selected, strict=True):
            row: list[Iterate] = []
            fits.append(row)
            previous = np.empty(0, bool)
            for index, alpha in enumerate(models.alphas):
                (coef,), (intercept,) = models.model(index)
                support = coef != 0
                if np.array_equal(support, previous):
                    row.append(row[-1])
                    continue
                remaining = 0.0 if self.is_huber else REMAINING_PENALTY * alpha
                row.append(self._fit(training, remaining, support))
                row[-1].guess(training.point(coef, intercept))
                previous = support
        return self._finished(fits, selected[0].alphas)

    def _finished(self, fits: list[list[Iterate]], alphas: np.ndarray) -> list[Fits]:
        every = list(dict.fromkeys(fit for row in fits for fit in row))
        self.newton.solve(every)
        if unsolved := sum(not fit.done for fit in every):
            warn_not_optimal(
                f"{unsolved} of {len(every)} models of the folds, or refits, were not solved in "
                f"{MOST_PASSES} passes over the data. Stop at a larger alpha, or set l2."
            )
        models = [[fit.training.model(fit.point) for fit in row] for row in fits]
        return [Fits.of(alphas, [(c[None], np.array([b])) for c, b in row]) for row in models]


class _Tracer:
    def __init__(self, passes: Passes, grid: Alphas) -> None:
        self.passes = passes
        self.grid = GRID_POINTS if grid is None else grid
        self.status = RUNNING
        self.alpha = passes.first.entering_alpha

    def start(self) -> Vertices:
        return self._vertices(np.array([self.alpha]))

    def follow(self, end: float, most: int) -> Iterator[Vertices]:
        self.status = ARRIVED
        if end >= self.alpha:
            return
        if isinstance(self.grid, np.ndarray):
            alphas = np.append(self.grid[(self.grid < self.alpha) & (self.grid > end)], end)
        else:
            alphas = geometric_grid(self.alpha, end, self.grid)[1:]
        alphas = np.append(self.alpha, alphas)
        vertices = self._vertices(alphas)
        sizes = np.count_nonzero(vertices.coefs, axis=1)
        count = len(alphas)
        if sizes.max() > most:
            self.status = FULL
            count = int(np.argmax(sizes > most))
        elif end == 0 and self.passes.is_separable(self.passes.solve(alphas)[-1]):
            self.status = SEPARABLE
            count = count - 1
        yield vertices.pick(slice(1, count))
        if self.status == FULL and self.passes.is_huber:  # whose path is exact in memory
            last = last_within(most, alphas[count - 1], alphas[count], self._vertices, AT_ONCE)
            if last:
                yield last
        elif self.status == FULL and sizes[count - 1] < most:
            found = largest_within(
                most,
                alphas[count - 1],
                alphas[count],
                lambda alpha: self._vertices(np.array([alpha])),
                lambda vertices: int(np.count_nonzero(vertices.coefs)),
            )
            if found:
                yield from found[1:]

    def _vertices(self, alphas: np.ndarray) -> Vertices:
        fits = self.passes.solve(alphas)
        norms = self.passes.whole.scaling.norms
        points = np.array([fit.point for fit in fits])
        coefs = points[:, :-1] / np.where(norms > 0, norms, 1.0)
        gaps = np.array([fit.duality_gap for fit in fits]) / (self.passes.first.value or 1.0)
        optimal = np.array([fit.done for fit in fits])
        return Vertices(np.arange(len(norms)), alphas, coefs, points[:, -1], gaps, optimal)


def trace_passes(
    passes: Passes,
    *,
    ratio: float = 0.0,
    alpha: float = 0.0,
    max_features: int | None = None,
    grid: Alphas = None,
) -> Path:
    """As `trace`, but the path is a grid for Huber's loss too, and keeps no rows."""
    scaling = cast(Design, passes.whole.scaling)
    options = passes.options
    most = len(options.factors) if max_features is None else int(max_features)
    builder = collect(_Tracer(passes, grid), scaling, options, ratio, alpha, most)
    return builder.finish(passes.data.names, on_grid=True)


@dataclass(frozen=True)
class PassPaths(Paths):
    """`Paths`, whose rows are `Passes`."""

    def norms(self, rows: Any) -> np.ndarray:
        return rows.whole.scaling.norms

    def _trace(self, rows: Any, **limits: Any) -> list[Path]:
        return [trace_passes(rows, **limits)]

    def _on_grid(self, paths: list[Path]) -> bool:
        return True

    def relax(self, rows: Any, fits: Fits) -> Fits:
        return rows.relax([rows.whole], [fits])[0]
