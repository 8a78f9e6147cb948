"""From checked input to a `Path`: choose the tracer for the loss, and run it."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import issparse

from sparsewise import losses
from sparsewise._checks import as_count
from sparsewise.data.dataset import Dataset
from sparsewise.design import Design
from sparsewise.design.sparse import SparseDesign
from sparsewise.design.storage import checksum_of, is_mapped, must_not_be_copied
from sparsewise.losses.catalogue import implementation
from sparsewise.losses.piecewise import KnotTable
from sparsewise.path.builder import PathBuilder
from sparsewise.path.cost import path_is_bearable, points_are_cheaper, warn_if_large, warn_if_long
from sparsewise.path.empty_columns import Occupied
from sparsewise.path.options import Options
from sparsewise.path.refiner import Refiner
from sparsewise.path.result import Path
from sparsewise.solvers import piecewise, smooth, squared
from sparsewise.solvers.smooth.grid import geometric_grid
from sparsewise.solvers.smooth.sparse_newton import size_for_descent
from sparsewise.solvers.vertices import RUNNING, Tracer, Vertices

ATTEMPTS = 4  # at a piecewise path that rounding defeats; see its tracer

# On sparse data, `ExactWhileSmall` leaves the exact path for a grid between these sizes.
ALWAYS_EXACT = 600  # variables, up to which the path is quick and tells more
FULLEST = 0.4  # variables for each row, beyond which descent would soon be ill-conditioned


def trace(
    data: Dataset,
    options: Options,
    *,
    ratio: float = 0.0,
    alpha: float = 0.0,
    max_features: int | None = None,
    grid: np.ndarray | int | None = None,
    whole: bool = False,
) -> Path:
    """The path for checked input, down to `alpha` or to `ratio` times the first alpha.

    A curved path is solved at the decreasing alphas in `grid`, or at so many. So is a piecewise
    one where that is cheaper, unless it is wanted `whole`. Such a path refers to `data`: before a
    user gets it, call `with_own_rows`.
    """
    if occupied := Occupied.of(data, options):
        path = trace(
            *occupied.narrow(),
            ratio=ratio,
            alpha=alpha,
            max_features=max_features,
            grid=grid,
            whole=whole,
        )
        return occupied.widen_path(path)
    most = data.X.shape[1] if max_features is None else as_count(max_features, "max_features", 0)
    limits = (ratio, alpha, most)
    loss = implementation(options.loss)
    factors = options.factors
    if options.family is not None:
        if options.l1_ratio == 0 and not isinstance(grid, np.ndarray):
            raise ValueError(
                "l1_ratio=0 is a ridge, which selects nothing and has no first alpha. Give alphas "
                "as a list, or an l1_ratio above 0."
            )
        refiner = Refiner(data, options)
        problem = refiner.problem
        curved = smooth.Tracer(problem, grid, options.fills_up)
        builder = collect(curved, problem.design, options, *limits)
        return builder.finish(data.names, on_grid=True, refiner=refiner)
    design = options.design(data)
    if options.loss == losses.Squared():
        if whole:
            warn_if_large(design, ratio, most)
        y = data.y if data.offset is None else data.y - data.offset
        squares = squared.LeastSquares(design, y, options.l2, most)
        tracer = squared.Tracer(squares, factors, options.one_sided)
        if whole or grid is None or not isinstance(design, SparseDesign):
            builder = collect(tracer, design, options, *limits)
            del tracer  # and its factor, before the vertices are joined
        else:
            refiner = Refiner(data, options)
            mixed = ExactWhileSmall(tracer, design, refiner.problem_on, grid)
            builder = collect(mixed, design, options, *limits)
            if mixed.on_grid:
                return builder.finish(data.names, on_grid=True, refiner=refiner)
    else:
        assert isinstance(loss, KnotTable)
        pieces = piecewise.PiecewiseProblem(design, data, loss, options.l2, options.one_sided)
        if whole:
            warn_if_long(pieces, ratio, most)
        elif points_are_cheaper(pieces, grid, most):
            solver = piecewise.PointSolver(pieces, factors, grid)
            builder = collect(solver, design, options, *limits)
            if builder.proved or not path_is_bearable(pieces, most):
                return builder.finish(data.names, on_grid=True, refiner=Refiner(data, options))
        for attempt in range(ATTEMPTS):
            builder = collect(piecewise.Tracer(pieces, factors, attempt), design, options, *limits)
            if builder.proved:
                break
    return builder.finish(data.names, on_grid=False)


def with_own_rows(path: Path) -> Path:
    """The path with a copy of any rows that it solves on, so that later edits cannot reach it.

    An X that must not be copied is checked for such edits instead, unless it is a read-only file.
    """
    if path._whole is not None:
        return replace(path, _whole=with_own_rows(path._whole))
    if path._refine is None:
        return path
    data = path._refine.data
    X, checksum = data.X, None
    if not (must_not_be_copied(X) and X.flags.forc):
        X = X.copy() if issparse(X) else X.copy(order="K")
    elif X.flags.writeable or not is_mapped(X):
        checksum = checksum_of(X)
    rows = Dataset(
        X, data.y.astype(float), data.weights, data.names, offset=data.offset, strata=data.strata
    )
    return replace(path, _refine=Refiner(rows, path._refine.options, checksum))


def collect(
    tracer: Tracer, design: Design, options: Options, ratio: float, alpha: float, most: int
) -> PathBuilder:
    builder = PathBuilder(design, options)
    first = tracer.start()
    if (kept := np.count_nonzero(first.coefs)) > most:
        raise ValueError(
            f"max_features={most} is less than the {kept} variables that "
            "penalty_factor keeps in the model; raise it."
        )
    builder.add(first)
    for vertices in tracer.follow(max(alpha, ratio * tracer.alpha), most):
        builder.add(vertices)
    builder.status = tracer.status
    return builder


class ExactWhileSmall:
    """A tracer that follows the exact path until descent is cheaper, and from there `grid`."""

    def __init__(
        self,
        exact: squared.Tracer,
        design: SparseDesign,
        make_problem: Callable[[SparseDesign], smooth.SmoothProblem],
        grid: np.ndarray | int,
    ) -> None:
        self.exact = exact
        self.design = design
        self.make_problem = make_problem
        self.grid = grid
        self.status = RUNNING
        self.on_grid = False

    @property
    def alpha(self) -> float:
        return self.exact.alpha

    def start(self) -> Vertices:
        return self.exact.start()

    def follow(self, end: float, most: int) -> Iterator[Vertices]:
        exact = self.exact
        grid = self.grid
        alphas = geometric_grid(self.alpha, end, grid) if isinstance(grid, int) else grid
        for vertices in exact.follow(end, most):
            yield vertices
            # Without a penalty there may be many solutions, and the path ends at a sparse one.
            if end > 0 and exact.status == RUNNING and self._is_large():
                yield from self._follow_grid(alphas, end, most)
                return
        self.status = exact.status

    def _is_large(self) -> bool:
        starts = self.design.X.indptr
        support = self.exact.support
        nearly_full = len(support) > FULLEST * self.design.n_rows and not self.exact.problem.l2
        if len(support) <= ALWAYS_EXACT or nearly_full:
            return False
        length = np.mean(starts[support + 1] - starts[support])
        return bool(len(support) > size_for_descent(length, self.design.n_rows))

    def _follow_grid(self, alphas: np.ndarray, end: float, most: int) -> Iterator[Vertices]:
        tracer = smooth.Tracer(self.make_problem(self.design), alphas)
        self.on_grid = True
        tracer.start()
        tracer.jump_to(np.append(self.exact.coef, self.exact.problem.baseline), self.alpha)
        yield from tracer.follow(end, most)
        self.status = tracer.status
