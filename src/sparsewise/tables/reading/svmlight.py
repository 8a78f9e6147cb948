"""Read the sparse format of svmlight and LIBSVM."""

import re
from io import BytesIO
from typing import NamedTuple

import numpy as np
from scipy import sparse

START = re.compile(rb"(\s*#.*\n|\s*[-+.\d]+ *\r?\n)*\s*[-+.\deE]+([ \t]+qid:\d+)?[ \t]+\d+:[-+.\d]")


class SparseRows(NamedTuple):
    names: list[str]  # x and the index in the file, for each column that is not empty
    X: sparse.csr_array
    y: np.ndarray
    queries: np.ndarray  # empty if the file has none


def is_svmlight(content: bytes) -> bool:
    return bool(START.match(content[:4096]))


def read_svmlight(content: bytes, name: str) -> SparseRows:
    from sklearn.datasets import load_svmlight_file

    try:
        X, y, queries = load_svmlight_file(BytesIO(content), zero_based=True, query_id=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"{name} is not valid svmlight ({error}). Each line is a number and then index:value "
            "pairs, with the indices rising."
        ) from None
    if not (np.isfinite(X.data).all() and np.isfinite(y).all()):
        raise ValueError(f"{name} holds NaN or infinity; svmlight has no missing values.")
    used, columns = np.unique(X.indices, return_inverse=True)
    X = sparse.csr_array((X.data, columns, X.indptr), shape=(len(y), len(used)))
    return SparseRows([f"x{j}" for j in used], X, y, queries)
