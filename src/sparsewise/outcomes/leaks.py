"""The ways in which one column can be an outcome, written again.

Strength is no sign of that, since a true predictor can be as strong as it likes. Exactness is: a
copy has no noise, and classes that were cut from a number meet at the cut without overlapping.
"""

import numpy as np
import pandas as pd
from scipy import stats

LEFT_BY_A_LEAK = 0.02  # of the errors of guessing the largest class; room for slips of the pen
EXACT = 0.9999  # a squared correlation that only rounding leaves
CLOSE_COPY = 0.995  # and one that real predictors seldom reach
MOSTLY = 0.5
FEWEST_CASES = 10  # with fewer, a perfect match may be luck
ROWS_PER_CODE = 10  # whole numbers that repeat so often may be labels, such as clusters
FEW_VALUES = 10
# So many rows on each side of a cut lie within so many standard deviations, if it is no valley.
AT_A_CUT, NARROW = 6, 0.7
OFTEN = 0.15  # of the rows


def gaps_in(column: pd.Series) -> np.ndarray:
    return (column == "" if column.dtype == "category" else column.isna()).to_numpy()


def share_explained(column: pd.Series, target: np.ndarray) -> float:
    """Of the target's variance, by a line in the column or by its levels."""
    known = ~gaps_in(column) & ~np.isnan(target)
    if known.mean() <= MOSTLY or not np.ptp(target := target[known]):
        return 0.0
    if column.dtype != "category":
        values = column.to_numpy()[known]
        return float(np.corrcoef(values, target)[0, 1] ** 2) if np.ptp(values) else 0.0
    codes = pd.factorize(column[known])[0]
    means = np.bincount(codes, target) / np.bincount(codes)
    if (spare := len(target) - len(means)) < FEWEST_CASES:
        return 0.0
    return float(1 - np.sum((target - means[codes]) ** 2) / spare / np.var(target))


def copies(column: pd.Series, target: np.ndarray) -> bool:
    """Whether the column is these numbers in another unit, on another scale, or in bands."""
    if share_explained(column, target) > EXACT:
        return True
    known = ~gaps_in(column) & ~np.isnan(target)
    if known.mean() <= MOSTLY:
        return False
    column, target = column[known], target[known]
    if column.dtype == "category" or column.nunique() <= FEW_VALUES:
        return _are_cut_from(target, pd.factorize(column)[0])
    if len(np.unique(target)) <= FEW_VALUES:
        return _are_cut_from(column.to_numpy(), pd.factorize(target)[0])
    return _keeps_order(column.to_numpy(), target)


def _keeps_order(values: np.ndarray, target: np.ndarray) -> bool:
    """Rounding makes ties, but only noise reverses two rows."""
    if (np.diff(target) >= 0).mean() > 0.9 or (np.diff(target) <= 0).mean() > 0.9:
        # Any two series that only grow have one order, so these must also have one shape.
        pairs = [(values, target), (target, values)]
        logs = (np.corrcoef(np.log(a), b)[0, 1] for a, b in pairs if a.min() > 0)
        return any(each**2 > EXACT for each in logs)
    steps = len(np.unique(values)) - 1
    reversals = (
        np.count_nonzero(np.diff(signed[np.lexsort((signed, values))]) < 0)
        for signed in (target, -target)
    )
    return bool(min(reversals) <= LEFT_BY_A_LEAK * steps and steps >= FEW_VALUES)


def _are_cut_from(values: np.ndarray, codes: np.ndarray) -> bool:
    """Whether each code has a range of the values to itself, which ends where the next begins."""
    sizes = np.bincount(codes)
    if (guessing := len(codes) - sizes.max()) < FEWEST_CASES or sizes.mean() < AT_A_CUT:
        return False
    means = np.bincount(codes, values) / np.maximum(sizes, 1)
    ranks = stats.rankdata(means, "ordinal")[codes]
    order = np.lexsort((ranks, values))
    ordered, ranks = values[order], ranks[order]
    if (np.diff(ranks) < 0).any():
        return False
    cuts = 1 + np.flatnonzero(np.diff(ranks))
    shared = 0  # rows that rounding has put on a cut
    for cut in cuts[ordered[cuts - 1] == ordered[cuts]]:
        tied = ordered == ordered[cut]
        shared += min(tied[:cut].sum(), tied[cut:].sum())
    widths = (
        ordered[np.minimum(cuts + AT_A_CUT, len(codes)) - 1] - ordered[(cuts - AT_A_CUT).clip(0)]
    )
    allowed = NARROW * np.std(values - means[codes]) * (len(cuts) + 1) / 2
    is_narrow = widths.min() <= max(allowed, 0 if (values % 1).any() or allowed < 0.5 else 1)
    return bool(shared <= 2 * LEFT_BY_A_LEAK * guessing and is_narrow)


def often_equals(column: pd.Series, times: np.ndarray) -> bool:
    """In any unit. Two endpoints of one patient end on the same day, unless one comes first."""
    if column.dtype == "category" or column.nunique() <= FEW_VALUES:
        return False
    # Rounding blurs the shortest times.
    rows = (column > 0).to_numpy() & (times > max(np.quantile(times, 0.25), 0))
    if rows.sum() < 2 * FEWEST_CASES:
        return False
    values, times = column.to_numpy()[rows], times[rows]
    ratios = np.log(values / times)
    by_chance = np.log(values / np.random.default_rng(0).permutation(times))
    for unit in np.quantile(ratios, [0.05, 0.15, 0.5, 0.85, 0.95]):
        step = np.diff(np.unique(values)).min(initial=np.inf) / 2
        slack = 0.004 + (0.0 if unit == 0 else np.minimum(step / values, 0.03))
        equal, chance = (np.abs(each - unit) <= slack for each in (ratios, by_chance))
        is_often = equal.sum() >= max(OFTEN * len(ratios), FEWEST_CASES, 6 * chance.sum())
        if is_often and len(np.unique(times[equal])) > FEW_VALUES / 2:
            return True
    return False


def gaps_tell(column: pd.Series, codes: np.ndarray) -> str | None:
    """Words for it, if the column is filled, or empty, for just one of the classes."""
    gaps = gaps_in(column)
    for rows, state in ((~gaps, "has a value"), (gaps, "is empty")):
        if is_of_one_class(rows, codes, MOSTLY, LEFT_BY_A_LEAK):
            return f"{state} only for one outcome"
    sizes = column.value_counts()
    if np.count_nonzero(sizes) < 3 or len(np.unique(codes)) > 2:
        return None
    # Such as a cost of 0, or a cause of "none".
    blank = 0 if 0 in sizes.index else sizes.index[0]
    rows = (column != blank).to_numpy() & ~gaps
    are_amounts = column.dtype != "category" and len(sizes) > FEW_VALUES
    least, slips = (MOSTLY, LEFT_BY_A_LEAK / 2) if are_amounts else (0.8, 0.0)
    if is_of_one_class(rows, codes, least, slips):
        shown = repr(blank) if isinstance(blank, str) else f"{blank:g}"
        return f"is {shown} for all outcomes but one"
    return None


def follows_events(column: pd.Series, y: np.ndarray) -> str | None:
    """The same for small counts, whose outcomes are none and some."""
    if y.ndim > 1 or y.dtype == object or y.min() != 0 or (y % 1).any() or y.mean() > FEW_VALUES:
        return None
    return gaps_tell(column, (y > 0).astype(int)) and "tells where the count is 0"


def is_of_one_class(rows: np.ndarray, codes: np.ndarray, least: float, slips: float) -> bool:
    """Whether the rows hold the `least` share of some class, and next to none of the others."""
    sizes = np.bincount(codes)
    own = np.bincount(codes[rows], minlength=len(sizes))
    k = (own / np.maximum(sizes, 1)).argmax()
    covers = own[k] >= max(least * sizes[k], FEWEST_CASES)
    others = (own.sum() - own[k]) / max(len(codes) - sizes[k], 1)
    is_pure = others <= slips * own[k] / max(sizes[k], 1) and own.sum() - own[k] <= 0.1 * own[k]
    return bool(
        covers
        and is_pure
        and stats.hypergeom.sf(own[k] - 1, len(codes), sizes[k], own.sum()) < 1e-6
    )


def tells_classes(column: pd.Series, codes: np.ndarray) -> bool:
    """By levels, of which each has one row for free, or as the number that they were cut from."""
    guessing = len(codes) - np.bincount(codes).max()
    if guessing < FEWEST_CASES:
        return False
    if column.dtype != "category":
        if (known := column.notna().to_numpy()).mean() <= MOSTLY:
            return False
        values = column.to_numpy()[known]
        classes = pd.Series(codes[known]).astype("category")
        if share_explained(classes, values) > CLOSE_COPY or _are_cut_from(values, codes[known]):
            return True
        steps = np.diff(np.unique(values))
        if ROWS_PER_CODE * len(steps) > len(codes) or (len(steps) > 1 and (steps != 1).any()):
            return False
    sizes = stats.contingency.crosstab(pd.factorize(column)[0], codes).count
    errors = len(codes) - sizes.max(axis=1)[sizes.sum(axis=1) > 1].sum()
    return bool(errors <= LEFT_BY_A_LEAK * guessing) or _are_bands(sizes > 0)


def _are_bands(meet: np.ndarray) -> bool:
    """Whether each level, in the rows, stands for two or more neighbouring classes of its own."""
    changes = np.count_nonzero(np.diff(meet.argmax(axis=0)))
    is_nested = (meet.sum(axis=0) == 1).all() and (meet.sum(axis=1) > 1).all()
    return bool(is_nested and 0 < changes < len(meet))
