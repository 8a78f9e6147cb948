"""Sparse coding with atoms that use different variables."""

from collections import deque
from dataclasses import replace
from typing import Self

import numpy as np
from scipy import sparse

from sparsewise._checks import (
    Matrix,
    RandomStateLike,
    TableLike,
    TargetLike,
    as_choice,
    as_count,
    as_flag,
    check_finite,
    check_size,
    warn_not_optimal,
)
from sparsewise.data.checks import as_matrix
from sparsewise.data.dataset import Dataset
from sparsewise.estimators.nonoverlap.base import ComponentsModel, as_strength
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.dictionary.admm import admm_atoms
from sparsewise.solvers.dictionary.atoms import sweep_atoms
from sparsewise.solvers.dictionary.codes import improve_codes
from sparsewise.solvers.dictionary.learner import ROUGH, Learner, State
from sparsewise.solvers.dictionary.stream import Memory, learn_batch
from sparsewise.solvers.dictionary.strengths import affordable_penalty, default_code_alpha
from sparsewise.solvers.dictionary.topics import (
    Cut,
    finish_topics,
    remembered_topics,
    warm_up_topics,
)
from sparsewise.solvers.nonoverlap.solver import Settings

SOLVERS = {"cd": sweep_atoms, "admm": admm_atoms}
STRENGTHS = ("code_alpha", "alpha", "exclusive", "l2")
COMPONENTS = 10
# `transform` solves each row's lasso far more finely than the atoms are known.
CODE_TOL = 1e-9
MOST_SWEEPS = 100_000

# Batches start from a rough fit to this many rows, or to so many for each atom if that is more.
FIRST_ROWS = 2000
FIRST_ROWS_PER_ATOM = 10

BATCH_SIZE = 512  # for `partial_fit`, if none is given

# One batch's gain is noisy, so convergence is judged by the mean of this many.
RECENT_BATCHES = 10


class NonoverlapDictionary(ComponentsModel):
    """Atoms that each use a few variables of their own, and sparse codes that combine them.

    For n rows X, codes A, one row of W for each of m atoms and `G = W @ W.T`, it minimizes

        (|X - A W|^2 / 2 + code_alpha |A|_1) / n + alpha |W|_1 + l2 / 2 |W|^2
            + ldd (tr G - log det G - m) + exclusive sum_{i<j} |W_i| . |W_j|

    When `ldd` and `l2` are both 0, atoms are held to length 1 at most instead. The problem is
    not convex, and the answer is a local one. X is neither centred nor scaled.

    A default `alpha` or `exclusive` is weakened until it costs little of the fit. An atom that no
    row uses gives a `ConvergenceWarning`.

    With `positive=True`, an `alpha` or `exclusive` of None finds topics. That strength is then 0,
    and weights are cut from the fitted atoms in its place. Rarely used atoms are shortened, so
    that a row's largest code names its topic.

    Parameters
    ----------
    n_components : int or None, default=None
        The number of atoms. None is 10, or the smaller side of X if that is less.
    code_alpha : float or None, default=None
        Larger values use fewer atoms for each row. None is 0.05 of a typical row's length,
        or 0.015 for topics.
    alpha : float or None, default=None
        Larger values give each atom fewer variables. None cuts at most the entries that noise
        could explain.
    exclusive : float or None, default=None
        Larger values make atoms share less. None is at most 0.3 of an atom's mean squared code.
        For topics it cuts a weight that is below 0.25 of the same variable's in another atom.
    ldd : float, default=0.0
        Strength of the log-determinant penalty, which draws the atoms towards being orthogonal
        and of length 1.
    l2 : float, default=0.0
        Strength of the ridge penalty.
    disjoint : bool, default=False
        Let each variable serve at most one atom.
    positive : bool, default=False
        Keep atoms and codes non-negative.
    solver : "cd" or "admm", default="cd"
        How the atoms are updated: by block coordinate descent, or by the slower ADMM of
        Xie et al. (2018), Algorithm 1. The objective is the same.
    batch_size : int or None, default=None
        Let each round learn from this many random rows, such as 512, and not from all. Time and
        memory then hardly grow with the rows. A table of up to 2000 rows is still fitted whole.
    tol : float, default=1e-5
        Stop once a round lowers the objective by no more than this share of it.
    max_iter : int, default=2000
        The most rounds. Stopping short of `tol` gives a `ConvergenceWarning`.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the start and the batches. None acts as 0.
    verbose : bool or None, default=None
        Show progress on standard error. None shows it on a terminal, once a fit proves long.

    Attributes
    ----------
    components_ : ndarray of shape (atoms, columns)
        W, with the atom that explains most first. `partial_fit` keeps the first call's order.
    code_alpha_, alpha_, exclusive_ : float
        The strengths used.
    objective_ : float
        The objective reached. After batches it is an estimate from the latest ones.
    support_ : ndarray of bool
        Where the coefficients are not zero.
    selected_ : dict
        For each atom, numbered from 0, the names of its columns; x0, x1, ... if X had none.
    overlap_ : float
        How far the atoms share their variables, from 0 for not at all to 1.
    n_iter_ : int
        The rounds taken.

    Examples
    --------
    Each row mixes two patterns, of three columns each:

    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> patterns = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]])
    >>> X = rng.laplace(size=(200, 2)) @ patterns + 0.05 * rng.normal(size=(200, 6))
    >>> model = sw.NonoverlapDictionary(n_components=2).fit(X)
    >>> sorted(model.selected_.values())
    [['x0', 'x1', 'x2'], ['x3', 'x4', 'x5']]
    >>> model.transform(X).shape
    (200, 2)
    """

    _memory: Memory | None  # what `partial_fit` continues from; old files lack it
    _depth: float  # of the cut in topics

    def __init__(
        self,
        n_components: int | None = None,
        *,
        code_alpha: float | None = None,
        alpha: float | None = None,
        ldd: float = 0.0,
        exclusive: float | None = None,
        l2: float = 0.0,
        disjoint: bool = False,
        positive: bool = False,
        solver: str = "cd",
        batch_size: int | None = None,
        tol: float = 1e-5,
        max_iter: int = 2000,
        random_state: RandomStateLike = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.code_alpha = code_alpha
        self.alpha = alpha
        self.ldd = ldd
        self.exclusive = exclusive
        self.l2 = l2
        self.disjoint = disjoint
        self.positive = positive
        self.solver = solver
        self.batch_size = batch_size
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: TableLike, y: TargetLike | None = None) -> Self:
        """Learn the atoms.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData of shape (rows, columns)
            Numbers, without gaps.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        settings = self._check_settings()
        batch_size = self._check_batch_size()
        rows = self._check_rows(X, reset=True)
        with self._progress("rounds") as tick:
            settings = replace(settings, tick=tick)
            if batch_size is None or rows.shape[0] <= self._first_rows:
                gain = self._fit_whole(_arrange(rows), settings)
            else:
                self._start_batches(rows, settings)
                gain = self._fit_batches(rows, batch_size, settings)
        self._warn_of_unused()
        if not gain <= self.tol:
            warn_not_optimal(
                f"The fit stopped after max_iter={self.max_iter} rounds, before the objective had "
                f"converged to tol={self.tol:g}. Raise max_iter or tol."
            )
        return self

    def partial_fit(self, X: TableLike, y: TargetLike | None = None) -> Self:
        """Learn from some more rows, in one pass, and keep none of them.

        The first call settles the default strengths, so give it 2000 rows or more if you can.
        Earlier rows fade, so each call's rows should be a fair sample of them all. It also
        continues after `fit`, and after `sparsewise.load`.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData of shape (rows, columns)
            Numbers, without gaps. They are taken `batch_size` rows at a time, or else 512.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        settings = self._check_settings()
        batch_size = self._check_batch_size() or BATCH_SIZE
        is_first = not hasattr(self, "coef_")
        if not is_first:
            self._check_continues()
        rows = self._check_rows(X, reset=is_first)
        if is_first:
            self._start_batches(rows, settings)
        if not is_first or rows.shape[0] > self._first_rows:
            for start in range(0, rows.shape[0], batch_size):
                self._learn(rows[start : start + batch_size], settings)
            self._publish()
        self._warn_of_unused()
        return self

    @property
    def _cuts_words(self) -> bool:
        return bool(self.positive) and (self.alpha is None or self.exclusive is None)

    @property
    def _first_rows(self) -> int:
        return max(FIRST_ROWS, FIRST_ROWS_PER_ATOM * self._count(COMPONENTS))

    def _penalty(self, alpha: float = 0.0, exclusive: float = 0.0) -> Penalty:
        """With these strengths where the settings leave them open."""
        penalty = self._check_penalty(
            alpha=alpha if self.alpha is None else self.alpha,
            ldd=self.ldd,
            exclusive=exclusive if self.exclusive is None else self.exclusive,
        )
        return replace(penalty, positive=as_flag(self.positive, "positive"))

    def _learned(self, penalty: Penalty) -> Penalty:
        """Topics are made disjoint by the cut that follows."""
        return replace(penalty, disjoint=False) if self._cuts_words else penalty

    def _cut(self, depth: float) -> Cut:
        return Cut(faint=depth * (self.alpha is None), outweighed=depth * (self.exclusive is None))

    def _learner(self, rows: Matrix, code_alpha: float, settings: Settings) -> Learner:
        step = SOLVERS[as_choice(self.solver, "solver", SOLVERS)]
        return Learner(rows, code_alpha, step, settings)

    def _fit_whole(self, rows: Matrix, settings: Settings) -> float:
        """Fit all these rows at once. Returns the last round's gain."""
        penalty = self._penalty()
        count = self._count(min(COMPONENTS, *rows.shape))
        # The LDD barrier would otherwise give an empty column an atom of its own.
        used = np.flatnonzero(abs(rows).sum(axis=0))
        if 0 < len(used) < rows.shape[1]:
            rows = _arrange(rows[:, used])
        else:
            used = np.arange(rows.shape[1])
        learner = self._learner(rows, self._check_code_alpha(rows), settings)
        if self._cuts_words:
            plain = warm_up_topics(learner, count, settings.seed)
            uncut = learner.finish(plain, self._learned(penalty))
            state, cut = finish_topics(learner, uncut, penalty, self._cut(1.0))
            self._depth = max(cut.faint, cut.outweighed)
        else:
            plain = learner.warm_up(count, penalty.positive)
            penalty, start = self._with_defaults(learner, plain)
            state = uncut = learner.finish(start, penalty)
            self._depth = 0.0
        self.code_alpha_ = learner.code_alpha
        self.alpha_ = penalty.alpha
        self.exclusive_ = penalty.exclusive
        self.coef_ = np.zeros((count, self.n_features_in_))
        self.coef_[:, used] = state.W[state.ranking] + 0.0
        self.objective_ = state.value
        self.n_iter_ = learner.n_iter
        memory = replace(Memory.of(rows, uncut), idle=np.where(state.unused, rows.shape[0], 0))
        self._memory = memory.arranged(state.ranking, used, self.n_features_in_)
        if state.unused.all():
            warn_not_optimal(f"Every code is zero: {self._why_empty(learner, plain)}")
            return 0.0
        return state.gain

    def _with_defaults(self, learner: Learner, plain: State) -> tuple[Penalty, State]:
        """The whole penalty, and a start for it."""
        if self.alpha is not None and self.exclusive is not None:
            return self._penalty(), plain
        defaults, start = affordable_penalty(
            learner, plain, alpha=self.alpha is None, exclusive=self.exclusive is None
        )
        return self._penalty(defaults.alpha, defaults.exclusive), start

    def _start_batches(self, rows: Matrix, settings: Settings) -> None:
        """A rough fit to a sample gives the strengths and the first atoms."""
        n_rows = rows.shape[0]
        size = min(n_rows, self._first_rows)
        sample = np.sort(np.random.default_rng(settings.seed).choice(n_rows, size, replace=False))
        first = _arrange(rows[sample])
        if not abs(first).max():
            raise ValueError(
                "The first rows to be learned from are all zero, which says nothing of the "
                "strengths. Leave out the empty rows."
            )
        self._fit_whole(first, replace(settings, tol=max(settings.tol, ROUGH)))
        if self.alpha is None:  # it follows the noise in an atom's entries
            self.alpha_ *= (size / n_rows) ** 0.5

    def _fit_batches(self, rows: Matrix, batch_size: int, settings: Settings) -> float:
        """Rows are drawn with replacement, since an order for them would grow with their number."""
        rng = np.random.default_rng(settings.seed)
        gains = deque([np.inf], RECENT_BATCHES)
        while self.n_iter_ < settings.max_iter and np.mean(gains) > settings.tol:
            batch = np.sort(rng.integers(rows.shape[0], size=batch_size))
            gains.append(self._learn(rows[batch], settings))
        assert self._memory is not None
        width = self.n_features_in_
        memory = self._memory.arranged(self._memory.ranking, np.arange(width), width)
        self._memory = replace(memory, n_rows=min(memory.n_rows, rows.shape[0]))
        self._publish()
        return float(np.mean(gains))

    def _learn(self, batch: Matrix, settings: Settings) -> float:
        assert self._memory is not None
        learner = self._learner(_arrange(batch), self.code_alpha_, settings)
        penalty = self._learned(self._penalty(self.alpha_, self.exclusive_))
        self._memory, gain = learn_batch(self._memory, learner, penalty)
        self.n_iter_ += 1
        settings.tick(1)
        return gain

    def _publish(self) -> None:
        """Show what the batches have taught."""
        assert self._memory is not None
        penalty = self._penalty(self.alpha_, self.exclusive_)
        W = self._memory.W
        if self._cuts_words:
            W = remembered_topics(self._memory, penalty, self._cut(self._depth))
        self.coef_ = W + 0.0
        self.alpha_ = penalty.alpha
        self.exclusive_ = penalty.exclusive
        self.objective_ = self._memory.objective(self.code_alpha_, self._learned(penalty))

    def _check_rows(self, X: TableLike, *, reset: bool) -> Matrix:
        """Rows that can be sliced. They are not copied, since they may be mapped from a file."""
        rows = self._check_numbers(X, reset=reset)
        self.encoder_ = None
        if sparse.issparse(rows):
            rows = sparse.csr_array(rows)
        values = rows.data if sparse.issparse(rows) else rows
        if not np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
            check_finite(rows, self._column_names)
        return rows

    def _check_batch_size(self) -> int | None:
        return None if self.batch_size is None else as_count(self.batch_size, "batch_size")

    def _check_continues(self) -> None:
        if self._memory is None:
            raise ValueError(
                "This dictionary was saved before version 0.3, without what partial_fit needs. "
                "Start again from sklearn.base.clone(model)."
            )
        if self._count(len(self.coef_)) != len(self.coef_):
            raise ValueError(
                f"partial_fit cannot change the {len(self.coef_)} atoms to "
                f"n_components={self.n_components}. Start again from sklearn.base.clone(model)."
            )
        if self.code_alpha is not None:
            self.code_alpha_ = as_strength(self.code_alpha, "code_alpha")

    def _check_code_alpha(self, X: Matrix) -> float:
        if self.code_alpha is None:
            return default_code_alpha(X, self._cuts_words)
        code_alpha = as_strength(self.code_alpha, "code_alpha")
        strengths = self.alpha, self.exclusive, self.l2
        penalized = any(strengths) if self._cuts_words else strengths != (0, 0, 0)
        if code_alpha == self.ldd == 0 and penalized:
            raise ValueError(
                "With code_alpha=0, ever larger codes on ever smaller atoms escape every penalty. "
                "Make code_alpha or ldd positive, or set alpha, exclusive and l2 to 0."
            )
        return code_alpha

    def transform(self, X: TableLike) -> np.ndarray:
        """Express rows in the atoms.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData of shape (rows, columns)
            New rows, with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (rows, atoms)
            The codes: each row's lasso on the atoms, at `code_alpha_`.
        """
        rows = _arrange(self._new_rows(X))
        codes = np.zeros((rows.shape[0], len(self.coef_)))
        unfinished = improve_codes(
            rows, self.coef_, codes, self.code_alpha_, bool(self.positive), CODE_TOL, MOST_SWEEPS
        )
        if unfinished:
            warn_not_optimal(
                f"The codes of {unfinished} rows did not converge, because some atoms are nearly "
                "dependent. Raise code_alpha, or use fewer components."
            )
        return codes

    def inverse_transform(self, X: TableLike) -> np.ndarray:
        """Rebuild rows from their codes.

        Parameters
        ----------
        X : array of shape (rows, atoms)
            Codes, as `transform` returns them.

        Returns
        -------
        ndarray of shape (rows, columns)
            `X @ components_`.
        """
        W = self.components_
        codes, names = as_matrix(X)
        check_finite(codes, names)
        if codes.shape[1] != len(W):
            raise ValueError(
                f"X must hold codes, one column for each of {len(W)} atoms, not {codes.shape[1]}."
            )
        return codes @ W

    def _outcomes(self, y: TargetLike, weights: np.ndarray) -> Dataset:
        return Dataset(None, np.zeros(len(weights)), weights)

    def _coefficient_scales(self, data: Dataset) -> np.ndarray:
        """The atoms are in the units of X already."""
        return np.sign(data.design(centre=False, standardize=False).norms)

    def _warn_of_unused(self) -> None:
        assert self._memory is not None
        unused = self._memory.unused | ~self.coef_.any(axis=1)
        if not unused.any() or not self._memory.code_sizes.any():  # that has its own warning
            return
        given = [name for name in STRENGTHS if getattr(self, name)]
        cure = f"Lower {' or '.join(['n_components', *given])}"
        if self.disjoint:
            cure += ", or set disjoint=False"
        warn_not_optimal(f"No row uses {unused.sum()} of the {len(unused)} atoms. {cure}.")

    def _why_empty(self, learner: Learner, plain: State) -> str:
        longest = learner.squared_lengths.max() ** 0.5
        if longest == 0:
            return "X holds only zeros."
        if not plain.unused.all():
            return "alpha, l2 or exclusive shrinks the atoms to nothing. Lower them."
        if self.positive and learner.X.max() <= 0:
            return "X has no positive value. Set positive=False."
        return (
            f"code_alpha={self.code_alpha_:g} is too large for rows of length {longest:.3g} at "
            f"most. Try {default_code_alpha(learner.X, self._cuts_words):.2g}, or None."
        )


def _arrange(X: Matrix) -> Matrix:
    """Rows in float64, stored one after another."""
    X = X.astype(np.float64, copy=False)
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=True)
        X.sum_duplicates()
    check_size(max(X.max(), -X.min()), "X")
    return X
