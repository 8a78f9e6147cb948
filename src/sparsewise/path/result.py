"""The result of `l1_path`."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from sparsewise._checks import Names, TableLike, as_number
from sparsewise._interpolation import interpolation
from sparsewise.data.annotated import aligned, genes_of, is_annotated
from sparsewise.data.checks import as_matrix, is_dask
from sparsewise.data.frames import as_pandas, is_frame
from sparsewise.data.lazy import Block, DaskData, header_of, map_rows
from sparsewise.data.names import names_or_positions
from sparsewise.design.storage import selected_product
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import NamedLoss
from sparsewise.path.refiner import Refiner

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

# A user who recomputes the end of the path may differ from it in the last digits.
END_ROUNDING = 1e-12

STOP_REASONS = ("complete", "alpha_min_ratio", "max_features", "separable", "stalled")


class Event(NamedTuple):
    """The column at `position` "enter"s or "leave"s, or the row there "cross"es a knot."""

    kind: str
    position: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Path:
    """Every solution over a range of alpha: a chain of k vertices joined by optimal segments.

    A path is made by `l1_path`, and cannot be changed.

    Attributes
    ----------
    alphas : ndarray of shape (k,)
        The penalty's strength at each vertex, which never rises. A repeated alpha is a segment
        along which the solution moves at fixed alpha.
    coefs : sparse array of shape (k, p)
        The coefficients, in the units of X.
    intercepts : ndarray of shape (k,)
        The intercept at each vertex.
    l1_norms : ndarray of shape (k,)
        The penalty that alpha multiplies, which never falls along the path. For the lasso it is the
        sum of |coef|, each times its penalty factor and, when standardizing, its column's
        standard deviation.
    gaps : ndarray of shape (k,)
        The duality gap over the null model's objective.
    exact : bool
        Whether this is the exact path and every vertex passed the certificate. Otherwise the
        vertices are a grid, and `at` solves between them. Once pickled, or saved without its rows,
        such a path interpolates instead: see `save`.
    stop_reason : str
        "complete" (alpha reached 0), "alpha_min_ratio", "max_features", "separable" (there is no
        solution at alpha = 0), or "stalled" (rounding prevented progress, with a warning).
    loss : object from `sparsewise.losses`
        With any parameter that was worked out from the data.
    feature_names : tuple or None
        The column names, when X had them.
    events : tuple of k tuples
        What happens at each vertex. An event has a `kind` and a `position`: the column there
        "enter"s or "leave"s the model, or the row there "cross"es a knot of the loss.

    Examples
    --------
    Here y is 3 times the first column, plus the second.

    >>> import sparsewise as sw
    >>> X = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    >>> path = sw.l1_path(X, [4, 2, -2, -4], alpha_min_ratio=0)
    >>> path.alphas.round(6).tolist()
    [3.0, 1.0, 0.0]
    >>> path.coefs.toarray().round(6).tolist()
    [[0.0, 0.0], [2.0, 0.0], [3.0, 1.0]]
    >>> path.events[1]
    (Event(kind='enter', position=1),)
    """

    alphas: np.ndarray
    coefs: sparse.csr_array
    intercepts: np.ndarray
    l1_norms: np.ndarray
    gaps: np.ndarray
    exact: bool
    stop_reason: str
    loss: NamedLoss | Loss
    feature_names: Names
    _crossings: np.ndarray  # rows of (vertex, sample)
    _refine: Refiner | None
    _whole: "Path | None" = None  # what was traced, if only the vertices at `alphas` are shown

    def __post_init__(self) -> None:
        stored = self.coefs.data, self.coefs.indices, self.coefs.indptr
        for array in (self.alphas, self.intercepts, self.l1_norms, self.gaps, *stored):
            array.flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        """A pickle is for sharing, so it leaves the training rows behind."""
        return self.__dict__ | {"_refine": None}

    def __copy__(self) -> "Path":
        return self  # which cannot be changed

    def __deepcopy__(self, memo: object) -> "Path":
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()

    def __repr__(self) -> str:
        return (
            f"<Path: {len(self.alphas)} vertices, {self.coefs.shape[1]} variables, alpha from "
            f"{self.alphas[0]:.4g} to {self.alphas[-1]:.4g}, exact={self.exact}, "
            f"stop_reason={self.stop_reason!r}>"
        )

    @cached_property
    def events(self) -> tuple[tuple[Event, ...], ...]:
        """For each vertex: who reaches zero there, who sets out from it, and who crosses a knot."""
        supports = np.split(self.coefs.indices, self.coefs.indptr[1:-1])
        events: list[list[Event]] = [[] for _ in supports]
        for vertex, (before, after) in enumerate(pairwise(supports)):
            events[vertex] += [Event("enter", j) for j in np.setdiff1d(after, before).tolist()]
            events[vertex + 1] += [Event("leave", j) for j in np.setdiff1d(before, after).tolist()]
        for vertex, sample in self._crossings.tolist():
            events[vertex].append(Event("cross", sample))
        return tuple(map(tuple, events))

    def at(self, alpha: float) -> tuple[np.ndarray, float]:
        """The model that is optimal at one alpha.

        Parameters
        ----------
        alpha : float
            The penalty's strength. One above the first of `alphas` gives the null model.

        Returns
        -------
        coef : ndarray of shape (p,)
            The coefficients, in the units of X.
        intercept : float
            The intercept.

        Raises
        ------
        ValueError
            If that lies beyond the end of the path.

        Examples
        --------
        >>> import sparsewise as sw
        >>> X = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> path = sw.l1_path(X, [4, 2, -2, -4], alpha_min_ratio=0)
        >>> coef, intercept = path.at(0.5)
        >>> coef.round(6).tolist()
        [2.5, 0.5]
        """
        if self._whole is not None:
            return self._whole.at(alpha)
        alpha = as_number(alpha, "alpha")
        if alpha < self.alphas[-1] * (1 - END_ROUNDING):
            raise self._beyond_the_end("alpha", alpha, self.alphas[-1])
        coef, intercept = self._solution(-self.alphas, -alpha)
        if self._refine is None or alpha < self.alphas[-1] or alpha in self.alphas:
            return coef, intercept
        if alpha < self.alphas[0] or self._refine.first_model_varies:
            return self._refine(alpha, coef, intercept)[:2]
        return coef, intercept

    def at_norm(self, s: float) -> tuple[np.ndarray, float]:
        """The model that fits best among those whose penalty is at most `s`.

        Parameters
        ----------
        s : float
            A bound on what `l1_norms` measures: for the plain lasso, the sum of |coef|.

        Returns
        -------
        coef : ndarray of shape (p,)
            The coefficients, in the units of X.
        intercept : float
            The intercept.

        Raises
        ------
        ValueError
            If that lies beyond the end of the path.

        Examples
        --------
        >>> import sparsewise as sw
        >>> X = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> path = sw.l1_path(X, [4, 2, -2, -4], alpha_min_ratio=0)
        >>> coef, intercept = path.at_norm(3)
        >>> coef.round(6).tolist()
        [2.5, 0.5]
        """
        if self._whole is not None:
            return self._whole.at_norm(s)
        s = as_number(s, "s")
        if s < self.l1_norms[0]:
            raise ValueError(
                f"s={s:.6g} lies before the start of the path, at {self.l1_norms[0]:.6g}."
            )
        if s > self.l1_norms[-1] * (1 + END_ROUNDING) and self.stop_reason != "complete":
            raise self._beyond_the_end("s", s, self.l1_norms[-1])
        norms = np.maximum.accumulate(self.l1_norms)
        refine = self._refine
        if refine is None or s in norms or s > norms[-1]:
            return self._solution(norms, s)
        from scipy.optimize import brentq

        sides: dict[bool, tuple[np.ndarray, float, float]] = {}  # the last beyond s, and within

        def excess(alpha: float) -> float:
            guess = self._solution(-self.alphas, -alpha)
            known = norms[self.alphas == alpha]
            solved = (*guess, known[0]) if len(known) else refine(alpha, *guess)
            sides[bool(solved[2] > s)] = solved
            return solved[2] - s

        high, low = self.alphas[np.searchsorted(norms, s) + np.array([-1, 0])]
        brentq(excess, low, high, xtol=1e-9 * high)
        # Under a loss with a kink the norm jumps, and all between the two sides is optimal there.
        coef, intercept, norm = sides[False]
        beyond = sides[True]
        share = (s - norm) / (beyond[2] - norm)
        return coef + share * (beyond[0] - coef), float(intercept + share * (beyond[1] - intercept))

    def _beyond_the_end(self, name: str, value: float, end: float) -> ValueError:
        cure = {
            "max_features": "Raise max_features",
            "separable": "The outcomes are separable: set l2 above 0",
            "stalled": "Drop nearly collinear columns or set l2",
        }.get(self.stop_reason, "Lower alpha_min_ratio (0 gives the whole path)")
        return ValueError(
            f"{name}={value:.6g} lies beyond the end of the path, at {end:.6g}. "
            f"{cure} to go further."
        )

    def _solution(self, positions: np.ndarray, position: float) -> tuple[np.ndarray, float]:
        mixture = interpolation(positions, np.array([position]))
        return (mixture @ self.coefs).toarray()[0], float((mixture @ self.intercepts)[0])

    def predict(self, X: TableLike, alpha: float) -> np.ndarray | DaskData:
        """The linear predictor, `X @ coef + intercept`, of the model at one alpha.

        No offset is added, and no link is undone.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (m, p)
            New rows, which may be Dask data. A data frame's columns are matched by name.
        alpha : float
            The penalty's strength.

        Returns
        -------
        ndarray of shape (m,)
            For Dask data it is a Dask array or series, and nothing is computed yet.

        Examples
        --------
        >>> import sparsewise as sw
        >>> X = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> path = sw.l1_path(X, [4, 2, -2, -4], alpha_min_ratio=0)
        >>> path.predict([[2, 0], [0, 2]], alpha=0.5).round(6).tolist()
        [5.0, 1.0]
        """
        X = self._align(X)
        coef, intercept = self.at(alpha)
        if is_dask(X):
            _check_width(header_of(X), coef)
            return map_rows(X, partial(_linear_predictor, coef, intercept), np.empty(0))
        return _linear_predictor(coef, intercept, X)

    def _align(self, X: TableLike) -> TableLike:
        if self.feature_names is not None and is_annotated(X):
            needed = abs(self.coefs).sum(axis=0) > 0
            return aligned(*genes_of(X), list(map(str, self.feature_names)), needed)
        if self.feature_names is None or not is_frame(X):
            return X
        frame = as_pandas(X)
        wanted = list(self.feature_names)
        present = set(frame.columns)
        for name in wanted:
            if name not in present:
                message = f"X lacks column {name!r}, on which the path was fitted."
                if "=" in str(name):
                    message += " For an estimator's path_, pass its encoder_.transform(X)."
                raise ValueError(message)
        return frame if list(frame.columns) == wanted else frame[wanted]

    def to_frame(self) -> "pd.DataFrame":
        """The coefficients as a table.

        Returns
        -------
        pandas.DataFrame
            A row for each vertex, indexed by alpha, and a column for each variable. It is dense.

        Examples
        --------
        >>> import sparsewise as sw
        >>> X = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> path = sw.l1_path(X, [4, 2, -2, -4], alpha_min_ratio=0)
        >>> path.to_frame()["x0"].round(6).tolist()
        [0.0, 2.0, 3.0]
        """
        import pandas as pd

        index = pd.Index(self.alphas, name="alpha")
        names = names_or_positions(self.feature_names, self.coefs.shape[1])
        return pd.DataFrame(self.coefs.toarray(), index=index, columns=names)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the coefficients against alpha, and name the largest.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import sparsewise as sw
        >>> X = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> path = sw.l1_path(X, [4, 2, -2, -4], alpha_min_ratio=0)
        >>> from matplotlib.figure import Figure
        >>> ax = Figure().subplots()
        >>> path.plot(ax) is ax
        True
        """
        from sparsewise.plot.paths import path

        return path(self, ax)


def _linear_predictor(coef: np.ndarray, intercept: float, X: TableLike) -> np.ndarray:
    matrix, names = as_matrix(X, new_rows=True, keeps_bytes=True)
    _check_width(matrix, coef)
    return selected_product(matrix, coef, names) + intercept


def _check_width(X: Block, coef: np.ndarray) -> None:
    if X.shape[1] != len(coef):
        raise ValueError(f"X has {X.shape[1]} columns, but the path was fitted on {len(coef)}.")
