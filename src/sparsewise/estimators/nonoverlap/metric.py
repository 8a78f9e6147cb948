"""A learned distance whose directions each select their own variables."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags

from sparsewise._checks import (
    Matrix,
    RandomStateLike,
    TableLike,
    TargetLike,
    as_count,
    as_flag,
    check_finite,
    warn_not_optimal,
)
from sparsewise.data.checks import as_vector, as_weights
from sparsewise.data.dataset import Dataset
from sparsewise.data.frames import as_pandas, is_frame, stack_frames
from sparsewise.data.header import check_header
from sparsewise.data.responses import encode_labels
from sparsewise.design import make_design
from sparsewise.estimators.base import labelled_rows
from sparsewise.estimators.nonoverlap.base import ComponentsModel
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
        Strength of the log-determinant penalty, which draws the components towards being
        orthogonal and of length 1.
    exclusive : float, default=0.0
        Strength of the penalty on variables that components share.
    l2 : float, default=0.0
        Strength of the ridge penalty.
    disjoint : bool, default=False
        Let each variable serve at most one component, so that `overlap_` is exactly 0.
    fit_threshold : bool, default=True
        Learn the threshold. False fixes it at 0, as Xie et al. (2018) do; a similar pair then
        never costs less than log 2.
    pairs_per_row : int, default=10
        How many similar pairs `fit` draws for each row, and as many dissimilar ones.
    standardize : bool, default=True
        Penalize the weights of columns scaled to variance 1. `components_` stays in X's units.
    tol : float, default=1e-3
        Stop once `stationarity_` is at most this.
    max_iter : int, default=10000
        The most steps. Stopping short of `tol` gives a `ConvergenceWarning`.
    random_state : int, RandomState, Generator or None, default=None
        Draws the pairs. None acts as 0.
    verbose : bool or None, default=None
        Show progress on standard error. None shows it on a terminal, once a fit proves long.

    Attributes
    ----------
    components_ : ndarray of shape (components, variables)
        W. A variable is a column of numbers, or a level of a category.
    threshold_ : float
        The squared distance at which a pair is as likely similar as not.
    alpha_ : float
        The strength of the L1 penalty that was used.
    support_ : ndarray of bool
        Where the coefficients are not zero.
    selected_ : dict
        For each component, numbered from 0, the names of its columns; x0, x1, ... if X had none.
    overlap_ : float
        How far the components share their variables, from 0 for not at all to 1.
    encoder_ : TableEncoder or None
        What made the variables, if X was a data frame. `get_feature_names_out` names them.
    n_iter_ : int
        The steps taken.
    stationarity_ : float
        The largest violation of the optimality conditions, as a share of alpha.

    Examples
    --------
    Only the first two of ten columns tell the four classes apart:

    >>> import numpy as np
    >>> import sparsewise as sw
    >>> X = np.random.default_rng(0).normal(size=(400, 10))
    >>> y = 2 * (X[:, 0] > 0) + (X[:, 1] > 0)
    >>> metric = sw.NonoverlapMetric(n_components=2, disjoint=True).fit(X, y)
    >>> sorted(metric.selected_.values())
    [['x0'], ['x1']]
    >>> metric.transform(X).shape
    (400, 2)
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
        random_state: RandomStateLike = None,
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

    def fit(self, X: TableLike, y: TargetLike) -> Self:
        """Learn from rows and their classes: rows of one class are similar.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData of shape (rows, columns)
            A frame may have text, categories and gaps, which are encoded and filled.
        y : array of shape (rows,), or str
            The labels. For an AnnData, it may name a column of `obs`.

        Returns
        -------
        self
            The fitted estimator.
        """
        settings = self._check_settings()
        per_row = as_count(self.pairs_per_row, "pairs_per_row")
        data = self._check_data(X, y, None)
        if len(data.labels) < 2:
            raise ValueError("y has only one class, so no pair is dissimilar; pass two or more.")
        if len(data.labels) == len(data.y):
            raise ValueError("y gives each row its own class, so no pair is similar; merge some.")
        ends, similar = draw_pairs(data.y, per_row, settings.seed)
        return self._fit(data.X, ends, similar, settings)

    def fit_pairs(self, A: TableLike, B: TableLike, similar: ArrayLike) -> Self:
        """Learn from pairs that are marked as similar or not.

        Parameters
        ----------
        A, B : array, sparse matrix or data frame of shape (pairs, columns)
            Pair k is `A[k]` and `B[k]`.
        similar : array of shape (pairs,)
            True or 1 for a similar pair, and False, 0 or -1 for a dissimilar one.

        Returns
        -------
        self
            The fitted estimator.
        """
        settings = self._check_settings()
        first, second = self._check_pairs(A, B)
        marks = as_vector(similar, "similar", first.shape[0])
        if set(np.unique(marks)) not in ({0, 1}, {-1, 1}):
            raise ValueError(
                "similar must mark some pairs True or 1, and the others False, 0 or -1, "
                f"but its values are {np.unique(marks)[:5].tolist()}."
            )
        if sparse.issparse(first) or sparse.issparse(second):
            X = sparse.vstack([sparse.csr_array(first), sparse.csr_array(second)])
        else:
            X = np.vstack([first, second])
        ends = np.arange(X.shape[0]).reshape(2, -1).T
        return self._fit(X, ends, marks > 0, settings)

    def transform(self, X: TableLike) -> np.ndarray:
        """Project rows, so that the learned distance is the Euclidean one.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData of shape (rows, columns)
            New rows, with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (rows, components)
            `X @ components_.T`.
        """
        return self._new_rows(X) @ self.coef_.T

    def _check_pairs(self, A: TableLike, B: TableLike) -> tuple[Matrix, Matrix]:
        """The variables of the pairs' first rows, and of their second rows."""
        if is_frame(A) and is_frame(B):  # one encoder learns from both
            first = as_pandas(A, "A")
            second = as_pandas(B, "B")
            check_header(self, first, reset=True)
            check_header(self, second, reset=False)
            count = len(first)
            X = self._check_table(stack_frames(first, second))[0]
            if sparse.issparse(X):
                X = sparse.csr_array(X)
            first, second = X[:count], X[count:]
        else:
            self.encoder_ = None
            first = self._check_numbers(A, reset=True)
            second = self._check_numbers(B, reset=False)
        if first.shape != second.shape:
            raise ValueError(
                "A and B must have one row for each pair, "
                f"not {first.shape[0]} and {second.shape[0]}."
            )
        check_finite(first, self._variable_names, "A")
        check_finite(second, self._variable_names, "B")
        return first, second

    def _outcomes(self, y: TargetLike, weights: np.ndarray) -> Dataset:
        return labelled_rows(y, weights)

    def _check_response(self, y: TargetLike, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        labels, codes = encode_labels(y, len(weights))
        return codes, labels, weights

    def _fit(self, X: Matrix, ends: np.ndarray, similar: np.ndarray, settings: Settings) -> Self:
        loss = PairLoss(ends, similar, as_flag(self.fit_threshold, "fit_threshold"))
        weights = as_weights(None, X.shape[0])
        standardize = as_flag(self.standardize, "standardize")
        design = make_design(
            X, weights, centre=True, standardize=standardize, names=self._variable_names
        )
        alpha = default_alpha(design) if self.alpha is None else self.alpha
        penalty = self._check_penalty(alpha=alpha, ldd=self.ldd, exclusive=self.exclusive)
        count = self._count(int(np.clip(np.count_nonzero(design.norms), 1, COMPONENTS)))
        with self._progress("steps") as tick:
            settings = replace(settings, tick=tick)
            solution, self.threshold_ = learn_metric(design, loss, count, penalty, settings)
        self.alpha_ = penalty.alpha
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
