"""The ways in which one column can give an outcome away."""

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.tree import DecisionTreeClassifier

LEFT_BY_A_LEAK = 0.02  # of the errors of guessing the largest class
CLOSE_COPY = 0.995  # a squared correlation that real predictors all but never reach
MOSTLY = 0.5
FEWEST_CASES = 10  # with fewer, a perfect match may be luck
ROWS_PER_CODE = 10  # whole numbers that repeat so often may be labels, such as clusters


def gaps_in(column: pd.Series) -> np.ndarray:
    return (column == "" if column.dtype == "category" else column.isna()).to_numpy()


def copies(column: pd.Series, target: np.ndarray) -> bool:
    """Whether a number, its order or a column's levels give these numbers almost exactly."""
    gaps = gaps_in(column)
    if gaps.mean() >= MOSTLY:
        return False
    if column.dtype == "category":
        means = pd.Series(target).groupby(column.to_numpy()).transform("mean")
        left = np.sum((target - means) ** 2) / max(len(target) - column.nunique(), 1)
        return bool(left < (1 - CLOSE_COPY) * np.var(target))
    known = pd.DataFrame({"column": column.to_numpy(), "target": target})[~gaps]
    return any(known.corr(how).iloc[0, 1] ** 2 > CLOSE_COPY for how in ("pearson", "spearman"))


def gaps_tell(column: pd.Series, codes: np.ndarray) -> str | None:
    """Words for it, if the column is filled or empty for just one of the classes."""
    gaps, sizes = gaps_in(column), np.bincount(codes)
    for rows, state in ((~gaps, "has a value"), (gaps, "is empty")):
        own = np.bincount(codes[rows], minlength=len(sizes))
        k = own.argmax()
        covers = own[k] >= max(MOSTLY * sizes[k], FEWEST_CASES)
        pure = own.sum() - own[k] <= LEFT_BY_A_LEAK * own[k]
        if (
            covers
            and pure
            and stats.hypergeom.sf(own[k] - 1, len(codes), sizes[k], own.sum()) < 1e-6
        ):
            return f"{state} only for one outcome, and so gives it away"
    return None


def tells_classes(column: pd.Series, codes: np.ndarray) -> bool:
    """By ranges of a number, or by levels, of which each has one row for free."""
    guessing = len(codes) - np.bincount(codes).max()
    if guessing < FEWEST_CASES:
        return False
    errors = []
    is_numeric = column.dtype != "category"
    if is_numeric:
        ranks = column.rank(na_option="top").to_numpy()[:, None]
        tree = DecisionTreeClassifier(max_leaf_nodes=int(codes.max()) + 1).fit(ranks, codes)
        errors.append(np.count_nonzero(tree.predict(ranks) != codes))
    if not is_numeric or ROWS_PER_CODE * column.nunique() <= len(codes):
        sizes = stats.contingency.crosstab(pd.factorize(column)[0], codes).count
        errors.append(len(codes) - sizes.max(axis=1)[sizes.sum(axis=1) > 1].sum())
    return bool(min(errors) <= LEFT_BY_A_LEAK * guessing)
