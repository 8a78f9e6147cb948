"""What solvers may ask of the matrix Z = (X - mean) / scale, whose rows carry weights."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from sparsewise._checks import Matrix, Names, check_finite, check_size, describe_column, is_extreme

EPS = float(np.finfo(np.float64).eps)


class Columns(ABC):
    """Some columns of Z, in float64. Arguments and results have one row for each response."""

    @abstractmethod
    def combine(self, coefs: np.ndarray) -> np.ndarray:
        """`coefs @ Z.T`: from (k, columns) coefficients to (k, rows) fitted values."""

    @abstractmethod
    def correlate(self, values: np.ndarray) -> np.ndarray:
        """`values @ Z`: from (k, rows) to (k, columns). The caller applies any row weights."""

    @abstractmethod
    def gram(self, weights: np.ndarray, part: slice = slice(None)) -> np.ndarray:
        """`Z.T @ diag(weights) @ Z[:, part]`, dense, for weights of 0 or more."""

    @abstractmethod
    def rows(self, indices: np.ndarray) -> np.ndarray:
        """`Z[indices]`, dense."""

    @abstractmethod
    def transpose(self, part: slice) -> np.ndarray:
        """`Z[:, part].T`, dense."""

    @abstractmethod
    def combine_squares(self, coefs: np.ndarray) -> np.ndarray:
        """`Z**2 @ coefs`, for one vector of coefficients."""


class Design(ABC):
    """The whole of Z.

    Attributes
    ----------
    weights : the rows' weights, which sum to 1.
    mean : what is subtracted from each column: its weighted mean, or 0 without centring.
    scale : what it is then divided by: its weighted standard deviation when standardizing
        (1 for a constant column), or else 1.
    norms : the weighted root mean square of each column of Z. A column of norm 0 is unusable.
    """

    def __init__(
        self, X: Matrix, weights: np.ndarray, centre: bool, standardize: bool, names: Names
    ) -> None:
        self.X: Any = self._arrange(X)
        self.n_rows, self.n_columns = X.shape
        self.weights, self.centred, self.names = weights, centre, names
        mean, deviation, size = self._moments()
        _check_sizes(self.X, mean, size, names)
        # Variation in the last bits is rounding; standardizing must not blow it up.
        deviation[deviation <= 4 * EPS * np.abs(mean)] = 0.0
        self.mean = mean if centre else np.zeros_like(mean)
        self.scale = np.where(standardize & (deviation > 0), deviation, 1.0)
        self.norms = (deviation if centre else np.sqrt(deviation**2 + mean**2)) / self.scale
        self._multiplier = (self.norms > 0) / self.scale
        self._prepare()

    @abstractmethod
    def _arrange(self, X: Matrix) -> Matrix:
        """Put X in the storage that the kernels read."""

    @abstractmethod
    def _moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each column's weighted mean and standard deviation, and its largest magnitude."""

    def _prepare(self) -> None:  # noqa: B027
        """Any work that needs the moments."""

    @abstractmethod
    def take(self, columns: np.ndarray) -> Columns:
        """The columns with these indices."""

    def reads_in_place(self, count: int) -> bool:
        """Whether `view` would read all of X, rather than copy so many of its columns."""
        return False

    def view(self, columns: np.ndarray) -> Columns:
        """As `take`, for a working set that may be too large a part of X to copy."""
        return self.take(columns)

    @abstractmethod
    def normal_equations(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`Z.T W Z` and `Z.T W values`, with W the row weights."""

    @abstractmethod
    def bound_products(
        self, values: np.ndarray, probe: np.ndarray, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In one pass over X, bound each column of `values @ Z` and estimate `probe @ Z`.

        Returns the lower bounds, the upper bounds and the estimate. The bounds always hold,
        rounding included. They are tight if the rows of `values` change gradually; a slack of
        `tolerance` times the column's norm is tight enough. Each row v must have
        `sum(v**2 / weights) <= 1`.
        """

    @property
    def columns_at_once(self) -> int:
        """How many columns to `take` at a time when passing over many."""
        return 4096


def _check_sizes(X: Matrix, mean: np.ndarray, size: np.ndarray, names: Names) -> None:
    extreme = ~np.isfinite(mean) | is_extreme(size)
    if extreme.any():
        check_finite(X, names)
        column = int(extreme.argmax())
        check_size(size[column], f"{describe_column(column, names)} of X")
