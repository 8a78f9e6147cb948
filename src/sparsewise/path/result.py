"""The result of `l1_path`."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from sparsewise._checks import Names, as_number, check_finite
from sparsewise._interpolation import interpolation
from sparsewise.data.annotated import aligned, genes_of, is_annotated
from sparsewise.data.checks import as_matrix, is_dask
from sparsewise.data.frames import as_pandas, is_frame
from sparsewise.data.names import names_or_positions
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
    alphas : ndarray (k,)
        Non-increasing. A repeated alpha is a segment along which the solution moves at fixed alpha.
    coefs : sparse array (k, p)
        The coefficients, in the units of X.
    intercepts : ndarray (k,)
    l1_norms : ndarray (k,)
        The penalty that alpha multiplies, which never falls along the path. For the lasso it is the
        sum of |coef|, each times its penalty factor and, when standardizing, its column's
        standard deviation.
    gaps : ndarray (k,)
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
    """

    alphas: np.ndarray
    coefs: sparse.csr_array
    intercepts: np.ndarray
    l1_norms: np.ndarray
    gaps: np.ndarray
    exact: bool
    stop_reason: str
    loss: Any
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

    def __deepcopy__(self, memo: Any) -> "Path":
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
        """The `(coef, intercept)` that is optimal at `alpha`; for a large one, the null model."""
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
        """The `(coef, intercept)` that fits best among those whose `l1_norms` is at most `s`."""
        if self._whole is not None:
            return self._whole.at_norm(s)
        s = as_number(s, "s")
        if s < self.l1_norms[0]:
            raise ValueError(
                f"s={s:.6g} lies before the start of the path, at {self.l1_norms[0]:.6g}."
            )
        if s > self.l1_norms[-1] * (1 + END_ROUNDING) and self.stop_reason != "complete":
            raise self._beyond_the_end("s", s, self.l1_norms[-1])
        norms, refine = np.maximum.accumulate(self.l1_norms), self._refine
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
        (coef, intercept, norm), beyond = sides[False], sides[True]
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

    def predict(self, X: Any, alpha: float) -> Any:
        """`X @ coef + intercept` at `alpha`. A data frame's columns are matched by name.

        This is the linear predictor: no offset is added, and no link undone.
        The result is an array, or for Dask data a Dask array or series.
        """
        X, (coef, intercept) = self._align(X), self.at(alpha)
        if is_dask(X):
            from sparsewise.distributed.columns import header_of, predict_on_dask

            self._check_width(header_of(X))
            return predict_on_dask(X, coef, intercept)
        X, names = as_matrix(X, new_rows=True)
        self._check_width(X)
        check_finite(X, names)
        return X @ coef + intercept

    def _check_width(self, X: Any) -> None:
        if X.shape[1] != (fitted := self.coefs.shape[1]):
            raise ValueError(f"X has {X.shape[1]} columns, but the path was fitted on {fitted}.")

    def _align(self, X: Any) -> Any:
        if self.feature_names is not None and is_annotated(X):
            needed = abs(self.coefs).sum(axis=0) > 0
            return aligned(*genes_of(X), list(map(str, self.feature_names)), needed)
        if self.feature_names is None or not is_frame(X):
            return X
        X = as_pandas(X)
        wanted, present = list(self.feature_names), set(X.columns)
        for name in wanted:
            if name not in present:
                cure = " For an estimator's path_, pass its encoder_.transform(X)." * (
                    "=" in str(name)
                )
                raise ValueError(f"X lacks column {name!r}, on which the path was fitted.{cure}")
        return X if list(X.columns) == wanted else X[wanted]

    def to_frame(self) -> "pd.DataFrame":
        """The coefficients, dense: a row for each vertex, indexed by alpha."""
        import pandas as pd

        index = pd.Index(self.alphas, name="alpha")
        names = names_or_positions(self.feature_names, self.coefs.shape[1])
        return pd.DataFrame(self.coefs.toarray(), index=index, columns=names)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the coefficients against alpha, naming the largest, and return the axes."""
        from sparsewise.plot.paths import path

        return path(self, ax)
