"""The multinomial model under the group norm: each class takes or leaves each group."""

import numpy as np
from scipy import sparse

from sparsewise._checks import warn_not_optimal
from sparsewise.data.dataset import Dataset
from sparsewise.design import make_design
from sparsewise.losses.multinomial import StackedMultinomial
from sparsewise.path.options import Options
from sparsewise.penalties.groups import GroupNorm
from sparsewise.solvers.smooth import SmoothProblem, Tracer


class GroupedMultinomial:
    """As `MultinomialL1`. The grid solver sees a block-diagonal X, with a block for each class."""

    def __init__(self, rows: Dataset, codes: np.ndarray, options: Options) -> None:
        assert options.groups is not None
        design = options.design(rows)
        count = int(codes.max()) + 1
        self._shape = (count, design.n_columns)
        self._multiplier = (design.norms > 0) / design.scale
        self._mean = np.zeros_like(design.mean) if sparse.issparse(rows.X) else design.mean
        block = sparse.csc_array(rows.X if sparse.issparse(rows.X) else rows.X - self._mean)
        # Softmax ignores what all classes share, so the first needs no intercept.
        ones = sparse.kron(sparse.eye_array(count, count - 1, k=-1), np.ones((len(codes), 1)))
        stacked = sparse.hstack(
            [
                sparse.block_diag([block * self._multiplier] * count),
                ones * float(options.fit_intercept),
            ],
            format="csc",
        )
        width = options.groups.max() + 1
        groups = (options.groups + width * np.arange(count)[:, None]).ravel()
        norm = GroupNorm.of(
            np.append(groups, count * width + np.arange(count - 1)),
            np.append(np.tile(options.l1_ratio * options.factors, count), np.zeros(count - 1)),
            options.group_ratio,
        )
        weights = np.tile(rows.weights, count) / count
        self._problem = SmoothProblem(
            make_design(stacked, weights, centre=False, standardize=False, names=None),
            StackedMultinomial(codes, rows.weights),
            norm,
            l2=options.l2,
            positive=options.positive,
            ridge_ratio=1 - options.l1_ratio,
            n_intercepts=count - 1,
        )
        self._start()
        self.largest_alpha = self._tracer.alpha

    def _start(self, alpha: float = 0.0) -> None:
        self._tracer = Tracer(self._problem, np.array([alpha]))
        self._tracer.start()

    def solve(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        if alpha > self._tracer.alpha:
            self._start(alpha)
        for vertices in self._tracer.follow(alpha, len(self._tracer.point)):
            if not vertices.optimal.all():
                warn_not_optimal(f"The fit at alpha={alpha:.3g} did not converge; raise alpha.")
        coef, intercept = np.split(self._tracer.point[:-1], [np.prod(self._shape)])
        coef = coef.reshape(self._shape) * self._multiplier
        intercept = np.append(0.0, intercept) - coef @ self._mean
        return coef, intercept - intercept.mean()
