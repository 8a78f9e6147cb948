"""What the nonoverlap estimators share: their settings, their progress and their selection."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from sparsewise._checks import (
    RandomStateLike,
    as_count,
    as_flag,
    as_number,
    as_seed,
    warn_not_optimal,
)
from sparsewise._progress import progress_bar
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.penalties.overlap import overlap
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.nonoverlap.solver import Settings

if TYPE_CHECKING:
    from tqdm import tqdm

# Beyond this, a strength times a squared coefficient could overflow.
STRONGEST = 1e50


class NonoverlapModel(SparseLinearModel):
    """A model with one row of `coef_` for each response."""

    l2: float | None
    disjoint: bool
    tol: float
    max_iter: int
    random_state: RandomStateLike
    verbose: bool | None

    @property
    def overlap_(self) -> float:
        """How far the rows of `coef_` share their variables, from 0 for not at all to 1."""
        return overlap(self.support_)

    def _responses(self) -> list[Any] | None:
        return list(range(len(self.coef_)))

    def _check_penalty(self, *, alpha: float, ldd: float, exclusive: float) -> Penalty:
        return Penalty(
            alpha=as_strength(alpha, "alpha"),
            ldd=as_strength(ldd, "ldd"),
            l2=as_strength(0.0 if self.l2 is None else self.l2, "l2"),
            exclusive=as_strength(exclusive, "exclusive"),
            disjoint=as_flag(self.disjoint, "disjoint"),
        )

    def _check_settings(self) -> Settings:
        tol = as_number(self.tol, "tol", high=1.0)
        if tol == 0:
            raise ValueError("tol is 0, which rounding cannot reach; use a value such as 1e-8.")
        return Settings(
            tol=tol, max_iter=as_count(self.max_iter, "max_iter"), seed=as_seed(self.random_state)
        )

    @contextmanager
    def _progress(self, unit: str) -> Iterator[Callable[..., Any]]:
        """A function that counts finished work on standard error."""
        with self._bar(unit=f" {unit}") as bar:
            yield bar.update

    def _bar(self, **options: Any) -> "tqdm":
        shown = None if self.verbose is None else as_flag(self.verbose, "verbose")
        return progress_bar(None, type(self).__name__, shown, **options)

    def _repeated(self) -> SparseLinearModel:
        return clone(self)

    def _record(self, n_iter: int, stationarity: float) -> None:
        self.n_iter_ = max(n_iter, 1)  # finding the start stationary counts as one
        self.stationarity_ = stationarity

    def _warn_unconverged(self, what: str, residual: float) -> None:
        scaled = getattr(self, "standardize", None) is not False
        advice = "" if scaled else " With columns in extreme units, set standardize=True."
        warn_not_optimal(
            f"{what} stopped at stationarity {residual:.2g}, above tol={self.tol:g}. Raise "
            f"max_iter (now {self.max_iter}), or raise tol if rounding is the limit.{advice}"
        )


class ComponentsModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NonoverlapModel):
    """A model whose responses are components. `SelectFromModel` finds them in `coef_`."""

    n_components: int | None

    @property
    def components_(self) -> np.ndarray:
        """The weights, with a row for each component and a column for each variable."""
        check_is_fitted(self)
        return self.coef_

    @property
    def _n_features_out(self) -> int:
        return len(self.coef_)

    def _count(self, default: int) -> int:
        return default if self.n_components is None else as_count(self.n_components, "n_components")

    def _repeated(self) -> SparseLinearModel:
        return clone(self).set_params(n_components=len(self.coef_))


def as_strength(value: object, name: str) -> float:
    """Return a penalty's strength."""
    return as_number(as_number(value, name), name, high=STRONGEST)
