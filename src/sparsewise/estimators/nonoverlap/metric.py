"""A learned distance whose directions each select their own variables."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from sparsewise._checks import Matrix, as_count, as_flag, check_finite, warn_not_optimal
from sparsewise.data.checks import as_vector, as_weights
from sparsewise.data.frames import as_pandas, is_frame, stack_frames
from sparsewise.data.header import check_header
from sparsewise.data.responses import encode_labels
from sparsewise.design import make_design
from sparsewise.estimators.nonoverlap.components import ComponentsModel
from sparsewise.losses.pairs import PairLoss
from sparsewise.solvers.nonoverlap.metric_learning import default_alpha, draw_pairs, learn_metric
from sparsewise.solvers.nonoverlap.solver import Settings

COMPONENTS = 20


class NonoverlapMetric(ComponentsModel):
    """A projection under which similar rows are near and dissimilar ones far.

    With `u = |W (x - y)|^2` for a pair, `s = 1` if it is similar and -1 if not, one row of W for
    each of m components and `G = W @ W.T`, it finds a stationary point of

        mean of log(1 + exp(s (u - threshold))) + alpha |W|_1 + l2 / 2 |W|^2
            + ldd (tr G - log det G - m) + exclusive sum_{i<j} |W_i| . |W_j|

    Parameters
    ----------
    n_components : int or None, default=None
        The number of directions. None is 20, or the number of non-constant columns if less.
    alpha : float or None, default=None
        Larger values select fewer variables. None follows the size of X, to keep noise out.
    ldd : float, default=0.01
    exclusive, l2, disjoint, max_iter, verbose
        As in `NonoverlapClassifier`, with components in the place of classes.
    fit_threshold : bool, default=True
        Learn the threshold. False fixes it at 0, as Xie et al. (2018) do; a similar pair then
        never costs less than log 2.
    pairs_per_row : int, default=10
        How many similar pairs `fit` draws for each row, and as many dissimilar ones.
    standardize : bool, default=True
        Penalize the weights of columns scaled to variance 1. `components_` stays in X's units.
    tol : float, default=1e-3
        Stop once `stationarity_` is at most this.
    random_state : int, RandomState, Generator or None, default=None
        Draws the pairs. None acts as 0.

    Attributes
    ----------
    components_ : W, (components, columns).
    threshold_ : the squared distance at which a pair is as likely similar as not.
    alpha_ : the strength used.
    support_, selected_, overlap_, n_iter_, stationarity_, encoder_
        As in `NonoverlapClassifier`, with components numbered from 0.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        alpha: float | None = None,
        ldd: float = 0.01,
        exclusive: float = 0.0,
        l2: float = 0.0,
        disjoint: bool = False,
        fit_threshold: bool = True,
        pairs_per_row: int = 10,
        standardize: bool = True,
        tol: float = 1e-3,
        max_iter: int = 10_000,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.ldd = ldd
        self.exclusive = exclusive
        self.l2 = l2
        self.disjoint = disjoint
        self.fit_threshold = fit_threshold
        self.pairs_per_row = pairs_per_row
        self.standardize = standardize
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from rows and their class labels: rows of one class are similar."""
        settings, per_row = self._check_settings(), as_count(self.pairs_per_row, "pairs_per_row")
        data = self._check_data(X, y, None)
        if len(data.labels) < 2:
            raise ValueError("y has only one class, so no pair is dissimilar; pass two or more.")
        if len(data.labels) == len(data.y):
            raise ValueError("y gives each row its own class, so no pair is similar; merge some.")
        return self._fit(data.X, *draw_pairs(data.y, per_row, settings.seed), settings)

    def fit_pairs(self, A: Any, B: Any, similar: Any) -> Self:
        """Learn from the pairs `A[k]`, `B[k]`. `similar[k]` is true or 1 for a similar pair."""
        settings = self._check_settings()
        if is_frame(A) and is_frame(B):  # one encoder learns from both
            first, second = as_pandas(A, "A"), as_pandas(B, "B")
            check_header(self, first, reset=True)
            check_header(self, second, reset=False)
            X, count = self._check_table(stack_frames(first, second))[0], len(first)
            X = sparse.csr_array(X) if sparse.issparse(X) else X
            A, B = X[:count], X[count:]
        else:
            self.encoder_ = None
            A, B = self._check_numbers(A, reset=True), self._check_numbers(B, reset=False)
        if A.shape != B.shape:
            raise ValueError(
                f"A and B must have one row for each pair, not {A.shape[0]} and {B.shape[0]}."
            )
        check_finite(A, self._variable_names, "A")
        check_finite(B, self._variable_names, "B")
        marks = as_vector(similar, "similar", A.shape[0])
        if set(np.unique(marks)) not in ({0, 1}, {-1, 1}):
            raise ValueError(
                "similar must mark some pairs True or 1, and the others False, 0 or -1, "
                f"but its values are {np.unique(marks)[:5].tolist()}."
            )
        either_sparse = sparse.issparse(A) or sparse.issparse(B)
        X = (
            sparse.vstack(list(map(sparse.csr_array, (A, B))))
            if either_sparse
            else np.vstack([A, B])
        )
        return self._fit(X, np.arange(X.shape[0]).reshape(2, -1).T, marks > 0, settings)

    def transform(self, X: Any) -> np.ndarray:
        """`X @ components_.T`, in which the learned distance is the Euclidean one."""
        return self._new_rows(X) @ self.coef_.T

    def _check_response(self, y: Any, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        labels, codes = encode_labels(y, len(weights))
        return codes, labels, weights

    def _fit(self, X: Matrix, ends: np.ndarray, similar: np.ndarray, settings: Settings) -> Self:
        loss = PairLoss(ends, similar, as_flag(self.fit_threshold, "fit_threshold"))
        weights, standardize = (
            as_weights(None, X.shape[0]),
            as_flag(self.standardize, "standardize"),
        )
        design = make_design(
            X, weights, centre=True, standardize=standardize, names=self._variable_names
        )
        alpha = default_alpha(design) if self.alpha is None else self.alpha
        penalty = self._check_penalty(alpha, self.ldd, self.exclusive)
        count = self._count(int(np.clip(np.count_nonzero(design.norms), 1, COMPONENTS)))
        with self._progress("steps") as tick:
            found = learn_metric(design, loss, count, penalty, replace(settings, tick=tick))
        (solution, self.threshold_), self.alpha_ = found, penalty.alpha
        self.coef_ = solution.coefficients(design)
        self._record(solution.n_iter, solution.stationarity)
        if not solution.stationarity <= settings.tol:
            self._warn_unconverged("The fit", solution.stationarity)
        elif not self.coef_.any():
            warn_not_optimal(
                "Every component is zero, so all rows are at distance 0: no column tells the "
                f"pairs apart well enough for alpha={self.alpha_:.3g}. Lower alpha."
            )
        return self
