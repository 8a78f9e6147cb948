"""Class labels of any type, as whole numbers."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d


def encode_labels(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted labels, and each row's index among them."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    # Left to scikit-learn, pandas' nullable integers and booleans would become floats.
    y = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
    if len(y) != n_rows:
        raise ValueError(f"y must have one label for each row of X, {n_rows} in all, not {len(y)}.")
    missing = ~np.isfinite(y) if y.dtype.kind == "f" else pd.isna(y)
    if missing.any():
        raise ValueError(f"y contains NaN or infinity at row {missing.argmax()}. Drop that row.")
    try:
        labels, codes = np.unique(y, return_inverse=True)
    except TypeError:
        raise ValueError("y mixes labels of different types; convert them all to text.") from None
    # Repeated, because scikit-learn warns about a target whose values are mostly unique.
    kind = type_of_target(np.repeat(labels, 3), input_name="y")
    if kind not in {"binary", "multiclass"}:
        raise ValueError(
            f"Unknown label type: {kind}. y must hold text, or whole numbers of a numeric dtype. "
            "For a continuous response use L1Regressor."
        )
    return labels, codes
