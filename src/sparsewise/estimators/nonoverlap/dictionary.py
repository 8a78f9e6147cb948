"""Sparse coding with atoms that use different variables."""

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
from sparsewise.solvers.dictionary.learner import (
    Learner,
    State,
    default_alpha,
    default_code_alpha,
    default_exclusive,
)
from sparsewise.solvers.dictionary.topics import finish_topics, warm_up_topics

SOLVERS = {"cd": sweep_atoms, "admm": admm_atoms}
COMPONENTS = 10
# `transform` solves each row's lasso far more finely than the atoms are known.
CODE_TOL = 1e-9
MOST_SWEEPS = 100_000


class NonoverlapDictionary(ComponentsModel):
    """Atoms that each use a few variables of their own, and sparse codes that combine them.

    For n rows X, codes A, one row of W for each of m atoms and `G = W @ W.T`, it minimizes

        (|X - A W|^2 / 2 + code_alpha |A|_1) / n + alpha |W|_1 + l2 / 2 |W|^2
            + ldd (tr G - log det G - m) + exclusive sum_{i<j} |W_i| . |W_j|

    When `ldd` and `l2` are both 0, atoms are held to length 1 at most instead. The problem is
    not convex, and the answer is a local one. X is neither centred nor scaled.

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
        Larger values give each atom fewer variables. None cuts entries that noise could explain.
    exclusive : float or None, default=None
        Larger values make atoms share less. None is 0.3 of an atom's mean squared code. For
        topics it cuts a weight that is below 0.25 of the same variable's in another atom.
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
    tol : float, default=1e-5
        Stop once a round lowers the objective by no more than this share of it.
    max_iter : int, default=2000
        The most rounds. Stopping short of `tol` gives a `ConvergenceWarning`.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the start. None acts as 0.
    verbose : bool or None, default=None
        Show progress on standard error. None shows it on a terminal, once a fit proves long.

    Attributes
    ----------
    components_ : ndarray of shape (atoms, columns)
        W, with the atom that explains most first.
    code_alpha_, alpha_, exclusive_ : float
        The strengths used.
    objective_ : float
        The objective reached.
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
        penalty = self._check_penalty(
            alpha=0.0 if self.alpha is None else self.alpha,
            ldd=self.ldd,
            exclusive=0.0 if self.exclusive is None else self.exclusive,
        )
        penalty = replace(penalty, positive=as_flag(self.positive, "positive"))
        settings = self._check_settings()
        step = SOLVERS[as_choice(self.solver, "solver", SOLVERS)]
        rows = self._check_numbers(X, reset=True)
        self.encoder_ = None
        check_finite(rows, self._column_names)
        rows = _arrange(rows)
        count = self._count(min(COMPONENTS, *rows.shape))
        # The LDD barrier would otherwise give an empty column an atom of its own.
        used = np.flatnonzero(abs(rows).sum(axis=0))
        if 0 < len(used) < rows.shape[1]:
            rows = _arrange(rows[:, used])
        else:
            used = np.arange(rows.shape[1])
        code_alpha = self._check_code_alpha(rows)
        with self._progress("rounds") as tick:
            learner = Learner(rows, code_alpha, step, replace(settings, tick=tick))
            if self._cuts_words:
                plain = warm_up_topics(learner, count, settings.seed)
                state = finish_topics(
                    learner,
                    plain,
                    penalty,
                    faint=self.alpha is None,
                    outweighed=self.exclusive is None,
                )
            else:
                plain = learner.warm_up(count, penalty.positive)
                penalty = self._with_defaults(penalty, learner, plain)
                state = learner.finish(plain, penalty)
        self.code_alpha_ = code_alpha
        self.alpha_ = penalty.alpha
        self.exclusive_ = penalty.exclusive
        self.coef_ = np.zeros((count, self.n_features_in_))
        self.coef_[:, used] = state.ranked_atoms()
        self.objective_ = state.value
        self.n_iter_ = learner.n_iter
        self._review(learner, plain, state)
        return self

    @property
    def _cuts_words(self) -> bool:
        return bool(self.positive) and (self.alpha is None or self.exclusive is None)

    def _with_defaults(self, penalty: Penalty, learner: Learner, plain: State) -> Penalty:
        if self.alpha is None:
            penalty = replace(penalty, alpha=default_alpha(learner, plain))
        if self.exclusive is None:
            penalty = replace(penalty, exclusive=default_exclusive(plain))
        return penalty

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

    def _review(self, learner: Learner, plain: State, state: State) -> None:
        if state.unused.all():
            warn_not_optimal(f"Every code is zero: {self._why_empty(learner, plain)}")
        elif not state.gain <= self.tol:
            warn_not_optimal(
                f"The fit stopped after max_iter={self.max_iter} rounds, before the objective had "
                f"converged to tol={self.tol:g}. Raise max_iter or tol."
            )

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
