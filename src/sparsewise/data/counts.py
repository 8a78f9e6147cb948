"""Raw counts: noticing them, and bringing them to the scale on which a model was fitted."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sparsewise._checks import Matrix, Names, Sparse, check_finite, check_size

BLOCK = 2**20  # values looked at together, so that no step copies the matrix
LARGEST_CODE = 2  # whole numbers up to this are indicators or genotypes
CENTRED_GENES = 0.9  # the share of genes that go below 0, if centred
CENTRED_VALUES = 0.25  # and the share of values
# Of a cell's counts, in the genes that new rows still have: with less they are refused, or noted.
LEAST_SHARE = 0.8
NOTED_SHARE = 0.99
CENTRED = (
    "The genes look centred, so the panel's detection rates, which count values above 0, do not "
    "say how often a gene is expressed."
)


def value_blocks(X: Matrix) -> Iterator[np.ndarray]:
    values = X.data if sparse.issparse(X) else X
    step = max(BLOCK * len(values) // max(values.size, 1), 1)
    return (values[start : start + step] for start in range(0, len(values), step))


def check_values(X: Matrix, names: Names) -> None:
    """`check_finite`, with no copy of X unless it fails."""
    largest = np.max([0, *(np.abs(part).max() for part in value_blocks(X))])
    if not np.isfinite(largest):
        check_finite(X, names)
    check_size(float(largest), "X")


def are_whole(X: Matrix) -> bool:
    """Whether every value is a whole number of 0 or more."""
    return all(((part >= 0) & (part == np.rint(part))).all() for part in value_blocks(X))


def are_counts(X: Matrix) -> bool:
    return are_whole(X) and any(part.max() > LARGEST_CODE for part in value_blocks(X))


def are_centred(X: Matrix) -> bool | None:
    """Whether nearly every gene goes below 0, as after scanpy's `scale`. None if only some do."""
    if not any((part < 0).any() for part in value_blocks(X)):
        return False
    below, above = (np.count_nonzero(side.sum(axis=0)) for side in (X < 0, X > 0))
    return True if below >= CENTRED_GENES * above else None


def with_values(X: Sparse, values: np.ndarray) -> Matrix:
    """A matrix that shares the pattern of a sparse X."""
    return type(X)((values, X.indices, X.indptr), shape=X.shape)


def as_real(X: Matrix, copy: bool = False) -> Matrix:
    """X as floats that take no more room than they must. Only its values are ever copied."""
    kind = np.float64 if X.dtype.itemsize >= 8 else np.float32
    if sparse.issparse(X):
        return with_values(X, X.data.astype(kind, copy=copy))
    return X.astype(kind, copy=copy)


@dataclass(frozen=True, eq=False)
class Normalization:
    """What the training values were, and what was done to them."""

    from_counts: bool
    log: bool = False
    total: float | None = None  # that each cell's counts are scaled to, before the logarithm
    shares: np.ndarray | None = None  # each gene's, of a typical cell's counts
    centred: bool | None = None  # as `are_centred` says
    layer: str | None = None  # of the AnnData, if not its X

    @classmethod
    def of(cls, X: Matrix, normalize: bool, log: bool = False) -> "Normalization":
        """By library size, if asked. Otherwise `log` takes log(1 + x) of any counts."""
        counts = are_counts(X)
        if not normalize:
            return cls(from_counts=counts, log=log and counts, centred=are_centred(X))
        if not all((part >= 0).all() for part in value_blocks(X)):
            raise ValueError(
                "Normalizing needs counts, but some values are negative or missing. Give the raw "
                "counts, or do not normalize."
            )
        X = as_real(X)
        totals = totals_of(X)
        if not totals.any():
            raise ValueError("Normalizing needs counts, but every value is 0.")
        shares = (X.T @ _over(1.0, totals).astype(X.dtype)).astype(float)
        return cls(
            from_counts=counts,
            log=True,
            total=float(np.median(totals[totals > 0])),
            shares=shares / shares.sum(),
            centred=False,
        )

    def apply(self, X: Matrix, totals: np.ndarray | None = None) -> Matrix:
        """`totals` are the cells' own, for an X that has only some of the genes."""
        if not self.log:
            return X
        if sparse.issparse(X) and not X.has_canonical_format:
            X = as_real(X.copy())
            X.sum_duplicates()
        else:
            X = as_real(X, copy=True)
        values = X.data if sparse.issparse(X) else X
        if any((part < 0).any() for part in value_blocks(X)):
            raise ValueError("The model takes raw counts, but some values are negative.")
        if self.total is not None:
            factors = _over(self.total, totals_of(X) if totals is None else totals)
            _scale_rows(X, factors)
        np.log1p(values, out=values)
        return X

    def whole_totals(self, totals: np.ndarray, present: np.ndarray, notes: list[str]) -> np.ndarray:
        """The cells' totals over all the training genes, from those over the `present` ones."""
        assert self.shares is not None
        share = float(self.shares[present].sum())
        lack = (
            f"{np.count_nonzero(~present):,} of the training genes are absent, which held "
            f"{1 - share:.0%} of a cell's counts"
        )
        if share < LEAST_SHARE:
            raise ValueError(
                f"The model divides by each cell's total count, but {lack}. Give all the genes, "
                "or fit again without normalizing."
            )
        if share < NOTED_SHARE:
            notes.append(f"{lack}. Each cell's total was scaled up to allow for that.")
        return totals / share

    def mismatch(self, X: np.ndarray) -> list[str]:
        """A note if new values are not of the training values' kind."""
        X = X[~np.isnan(X)]
        if not X.size:
            return []
        if self.from_counts and not are_whole(X):
            return [
                "The model takes raw counts, but these values are not whole numbers. If they are "
                "normalized already, the predictions are wrong: give the counts."
            ]
        if not self.from_counts and are_counts(X):
            return [
                "These values look like raw counts, and the training values did not. Unless they "
                "are prepared as those were, the predictions are wrong."
            ]
        if self.centred is False and np.mean(X < 0) >= CENTRED_VALUES:
            kinds = "these are, and the training values were not"
        elif self.centred and X.min() == 0:
            kinds = "the training values were, and these are not"
        else:
            return []
        return [
            f"Values that go below 0 look centred: {kinds}. Unless both are prepared alike, the "
            "predictions are wrong."
        ]


def totals_of(X: Matrix, genes: np.ndarray | None = None) -> np.ndarray:
    """Each row's sum, over the columns in the mask `genes`."""
    X = as_real(X)
    return (X @ (np.ones(X.shape[1]) if genes is None else genes).astype(X.dtype)).astype(float)


def _over(numerator: float, totals: np.ndarray) -> np.ndarray:
    """A cell without counts stays empty."""
    return numerator / np.where(totals > 0, totals, np.inf)


def _scale_rows(X: Matrix, factors: np.ndarray) -> None:
    if not sparse.issparse(X):
        X *= factors[:, None]
    elif X.format == "csr":
        for row, factor in enumerate(factors):
            X.data[X.indptr[row] : X.indptr[row + 1]] *= factor
    else:
        for start in range(0, X.nnz, BLOCK):
            X.data[start : start + BLOCK] *= factors[X.indices[start : start + BLOCK]]
