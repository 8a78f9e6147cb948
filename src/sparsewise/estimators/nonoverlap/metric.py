"""A learned distance whose directions each select their own variables."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags

from sparsewise._checks import (
    CVLike,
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
from sparsewise.design import Design, make_design
from sparsewise.estimators.base import labelled_rows
from sparsewise.estimators.nonoverlap.base import ComponentsModel
from sparsewise.losses.pairs import PairLoss
from sparsewise.penalties.penalty import Penalty
from sparsewise.selection.metric_search import MetricSearch, Plan, Training
from sparsewise.selection.search import Results
from sparsewise.selection.similarity import Classes, MarkedPairs, Similarity
from sparsewise.selection.splitters import as_splitter
from sparsewise.solvers.nonoverlap.metric_learning import Metric, column_start, learn_metric
from sparsewise.solvers.nonoverlap.solver import Settings

COMPONENTS = 20

# Tuning gives each class a component, up to this many, since each costs time.
MOST_COMPONENTS = 64

# Tuning keeps at most half of the columns, within these limits. On cells, digits and text, the
# other half would add 0.01 to 0.02 to the share of true neighbours.
COLUMN_LIMITS = 20, 500


class NonoverlapMetric(ComponentsModel):
    """A projection under which similar rows are near and dissimilar ones far.

    With `u = |W (x - y)|^2` for a pair, `s = 1` if it is similar and -1 if not, one row of W for
    each of m components and `G = W @ W.T`, it finds a stationary point of

        mean of log(1 + exp(s (u - threshold))) + alpha |W|_1 + l2 / 2 |W|^2
            + ldd (tr G - log det G - m) + exclusive sum_{i<j} |W_i| . |W_j|

    By default it is tuned on held-out neighbours. A discriminant then chooses the columns and the
    start, and rows are paired with their neighbours. With `alpha` given, nothing is tuned, every
    column may enter, and the pairs are random, as in Xie et al. (2018).

    Parameters
    ----------
    n_components : int or None, default=None
        The number of directions. None is 20, or the number of columns in use if less. When
        tuning, it rises with the number of classes, to 64 at most.
    alpha : float or None, default=None
        Larger values select fewer variables. None tunes the model.
    ldd : float, default=0.01
        Strength of the log-determinant penalty, which draws the components towards being
        orthogonal and of length 1.
    exclusive : float, default=0.0
        Strength of the penalty on variables that components share.
    l2 : float or None, default=None
        Strength of the ridge penalty. None is tuned, or is 0 if `alpha` is given.
    disjoint : bool, default=False
        Let each variable serve at most one component, so that `overlap_` is exactly 0.
    max_features : int or None, default=None
        The most variables that tuning may keep. None is half of them, between 20 and 500.
    cv : int or splitter, default=3
        The folds for tuning. They hold rows in `fit`, and pairs in `fit_pairs`.
    fit_threshold : bool, default=True
        Learn the threshold. False fixes it at 0, as Xie et al. (2018) do; a similar pair then
        never costs less than log 2.
    pairs_per_row : int, default=10
        How many similar pairs `fit` draws for each row, and as many dissimilar ones.
    standardize : bool or None, default=None
        Penalize the weights of columns scaled to variance 1. None does so unless tuning finds the
        columns' own units clearly better. `components_` stays in X's units.
    tol : float, default=1e-3
        Stop once `stationarity_` is at most this.
    max_iter : int, default=10000
        The most steps. Stopping short of `tol` gives a `ConvergenceWarning`.
    random_state : int, RandomState, Generator or None, default=None
        Draws the pairs and the folds. None acts as 0.
    verbose : bool or None, default=None
        Show progress on standard error. None shows it on a terminal, once a fit proves long.

    Attributes
    ----------
    components_ : ndarray of shape (components, variables)
        W. A variable is a column of numbers, or a level of a category.
    threshold_ : float
        The squared distance at which a pair is as likely similar as not.
    alpha_, l2_ : float
        The strengths that were used.
    cv_results_ : dict or None
        The candidates that tuning tried, with each one's `mean_test_score`.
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
        The largest violation of the optimality conditions, as a share of alpha. After tuning it
        is a share of the alpha that keeps noise out, which is larger.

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
        l2: float | None = None,
        disjoint: bool = False,
        max_features: int | None = None,
        cv: CVLike = 3,
        fit_threshold: bool = True,
        pairs_per_row: int = 10,
        standardize: bool | None = None,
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
        self.max_features = max_features
        self.cv = cv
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
        return self._fit(data.X, Classes(data.y, per_row, settings.seed), settings)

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
        return self._fit(X, MarkedPairs((marks > 0).astype(int)), settings)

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

    def _fit(self, X: Matrix, similarity: Similarity, settings: Settings) -> Self:
        penalty = self._check_penalty(
            alpha=0.0 if self.alpha is None else self.alpha, ldd=self.ldd, exclusive=self.exclusive
        )
        design = make_design(
            X,
            as_weights(None, X.shape[0]),
            centre=True,
            standardize=self.standardize is None or as_flag(self.standardize, "standardize"),
            names=self._variable_names,
        )
        if self.alpha is not None and self.max_features is not None:
            raise ValueError(
                "max_features limits the tuning, and with alpha given there is none. "
                "Leave one of them as None."
            )
        fit_threshold = as_flag(self.fit_threshold, "fit_threshold")
        self.cv_results_: Results | None = None
        with self._progress("steps") as tick:
            settings = replace(settings, tick=tick)
            if self.alpha is None and design.norms.any():
                metric = self._tune(X, similarity, design, penalty, settings)
            else:
                loss = PairLoss(*similarity.pairs(), fit_threshold)
                count = self._count(int(np.clip(np.count_nonzero(design.norms), 1, COMPONENTS)))
                start = column_start(design, loss, count)
                metric = learn_metric(design, loss, start, penalty, settings)
        self.coef_ = metric.W
        self.threshold_ = metric.threshold
        self.alpha_ = metric.penalty.alpha
        self.l2_ = metric.penalty.l2
        self._record(metric.n_iter, metric.stationarity)
        if not metric.stationarity <= settings.tol:
            self._warn_unconverged("The fit", metric.stationarity)
        elif not self.coef_.any():
            warn_not_optimal(
                "Every component is zero, so all rows are at distance 0: no column tells the "
                f"pairs apart well enough for alpha={self.alpha_:.3g}. Lower alpha."
            )
        return self

    def _tune(
        self,
        X: Matrix,
        similarity: Similarity,
        design: Design,
        penalty: Penalty,
        settings: Settings,
    ) -> Metric:
        X = sparse.csr_array(X, dtype=float) if sparse.issparse(X) else np.asarray(X, float)
        usable = int(np.count_nonzero(design.norms))
        fewest = self._count(1)
        if self.max_features is None:
            most = max(int(np.clip(design.n_columns // 2, *COLUMN_LIMITS)), fewest)
        else:
            most = as_count(self.max_features, "max_features")
        n_classes = len(np.unique(similarity.labels))
        plan = Plan(
            count=self._count(int(np.clip(n_classes - 1, COMPONENTS, MOST_COMPONENTS))),
            fewest_columns=fewest,
            most_columns=min(most, usable),
            penalty=penalty,
            fit_threshold=bool(self.fit_threshold),
            settings=settings,
        )
        labels = similarity.labels
        units = Dataset(None, labels, as_weights(None, len(labels)))
        splitter = as_splitter(self.cv, units, for_classes=True, seed=settings.seed)
        search = MetricSearch(X, similarity, splitter.split(labels[:, None], labels, None), plan)
        choice = search.run(
            standardize=None if self.standardize is None else bool(self.standardize),
            l2=None if self.l2 is None else penalty.l2,
        )
        self.cv_results_ = search.results()
        metric = Training(X, similarity, plan).fit(choice)
        # The columns that were kept may support fewer components than were asked for.
        spare = self._count(len(metric.W)) - len(metric.W)
        return replace(metric, W=np.pad(metric.W, ((0, spare), (0, 0))))
