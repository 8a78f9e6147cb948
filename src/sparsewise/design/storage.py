"""Large dense matrices that are used as they are stored: in narrow types, or mapped from a file."""

import mmap
import zlib

import numpy as np

from sparsewise._checks import Matrix, Names, check_finite, describe_column

BYTES = (np.dtype(np.int8), np.dtype(np.uint8))
LARGE = 2**20  # entries; a smaller matrix is converted or copied, which spares compiling for it
MISSING_CALL = -127  # as bed-reader marks it


def is_large(X: object) -> bool:
    return isinstance(X, np.ndarray) and X.ndim == 2 and X.size >= LARGE


def stays_in_bytes(X: object) -> bool:
    is_plain = type(X) in (np.ndarray, np.memmap)  # and so has no mask
    return is_plain and isinstance(X, np.ndarray) and is_large(X) and X.dtype in BYTES


def is_mapped(X: np.ndarray) -> bool:
    owner: object = X
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, mmap.mmap)


def must_not_be_copied(X: Matrix) -> bool:
    """Whoever stores X narrowly or on disk may have no room for it twice."""
    return is_large(X) and (X.dtype.itemsize < 8 or is_mapped(X))


def checksum_of(X: np.ndarray) -> int:
    """Of a contiguous matrix."""
    return zlib.crc32(X.ravel(order="K").data)


def selected_product(X: Matrix, coef: np.ndarray, names: Names = None) -> np.ndarray:
    """`X @ coef.T` for a finite X. A large one is read only where `coef` is not zero."""
    if not is_large(X):
        check_finite(X, names)
        return X @ coef.T
    used = np.flatnonzero(np.atleast_2d(coef).any(axis=0))
    products = np.empty((len(X), *coef.shape[:-1]))
    step = max(LARGE // max(len(used), 1), 1)
    for start in range(0, len(X), step):
        block = X[start : start + step, used]
        check_finite(block, names, place=(start, used))
        refuse_missing_calls(block, used, names)
        products[start : start + step] = block @ coef[..., used].T
    return products


def refuse_in_converted(X: object) -> None:
    """Before X is converted whole. One that stays in bytes is checked as it is read."""
    if isinstance(X, np.ndarray) and X.ndim == 2:
        refuse_missing_calls(X, np.arange(X.shape[1]), None)


def refuse_missing_calls(block: np.ndarray, columns: np.ndarray, names: Names) -> None:
    """In a column of genotypes, that mark would pass for a count. `block` holds those `columns`."""
    if block.dtype != np.int8:
        return
    is_missing = block == MISSING_CALL
    has_calls = (is_missing | ((block >= 0) & (block <= 2))).all(axis=0)
    if (found := has_calls & is_missing.any(axis=0)).any():
        column = describe_column(int(columns[found.argmax()]), names)
        raise ValueError(
            f"X has {MISSING_CALL} among the genotypes of {column}, which marks a missing call. "
            "Fill such calls first, as with the column's rounded mean."
        )
