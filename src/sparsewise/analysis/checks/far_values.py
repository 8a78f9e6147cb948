"""Values that are no measurements: codes for unknown, slips, and clusters in another unit.

Each lies beyond a wide gap. A tail thins out slowly and leaves none, so it is left alone.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from scipy import sparse, stats

from sparsewise._numbers import brief
from sparsewise.data.names import counted, in_a_row, listed
from sparsewise.outcomes.base import Caution
from sparsewise.outcomes.leaks import share_explained
from sparsewise.tables.table import Table

Bounds = tuple[float, float]  # values at or beyond them are no measurements

NINES = [10.0**digits - 1 for digits in range(1, 10)]
_HIGH = [code - less for code in NINES for less in (0, 1, 2)] + [77, 88, 777, 888, 7777, 8888]
CODES = [*_HIGH, 99.9, 999.9, 9999.9, 99.99, 999.99, *range(1, 7)]
LEAST_HIGH_CODE = 7  # smaller ones are codes only below zero
NEIGHBOURS, MOST_CODED = 6, 0.3
FEWEST_ROWS, MANY_ROWS, FEWEST_VALUES = 3, 10, 10
FEWEST_OTHERS = 20  # rows; fewer say too little of their own spread
MOST_SHARE, MODE = 0.45, 0.25  # of the rows
# The gap, in standard deviations. Real columns have lone extremes, but seldom a far cluster.
APART, ALONE = 6.0, 12.0
CLOSE = 1.3  # a factor within which nothing is far
OTHER_UNIT = 8.0  # a factor; small values trail off in logarithms, so they need this much too
ZERO_APART, ZERO_GAP = 5.5, 1.8  # from the mean, and from the least value
LARGEST_LOGARITHM = 25.0
IMPOSSIBLE = 100.0  # nothing else in its row can vouch for a value so far out
LONG_TAIL, FAR_EDGE = 1.0, 4.5  # a skewness, and standard deviations
SCREENED_ROWS, SCREENED_CELLS, MANY_COLUMNS, MOST_NAMED = 2000, 10**6, 200, 3


def without_far_values(
    table: Table, *, in_columns: bool, in_targets: bool, zeros: bool
) -> tuple[Table, list[Caution]]:
    """They become gaps. A row is left out for one in a target or a kept column."""
    columns = _suspects(table) if in_columns and not sparse.issparse(table.X) else {}
    if in_targets and table.y.dtype != object:
        columns |= zip(table.targets, table.y.reshape(len(table.y), -1).T, strict=True)
    bounds = {
        name: ends
        for name, column in columns.items()
        if name not in table.roles.use and (ends := _bounds(name, column, table, zeros))
    }
    if not bounds:
        return table, []
    far = {name: _beyond(columns[name], ends) for name, ends in bounds.items()}
    whole_rows = [name for name in far if name in (*table.targets, *table.kept)]
    filled = [name for name in far if name not in whole_rows]
    repairs = [_repair([name], columns, far, table, leaves_rows=True) for name in whole_rows]
    batches = [[name] for name in filled] if len(filled) <= MOST_NAMED else [filled]
    repairs += [_repair(names, columns, far, table, leaves_rows=False) for names in batches]
    X = table.X.copy(deep=False) if filled else table.X
    for name in filled:
        X[name] = np.where(far[name], np.nan, columns[name])
    table = replace(table, X=X, bounds=bounds)
    if whole_rows:
        table = table.take(np.flatnonzero(~np.any([far[name] for name in whole_rows], axis=0)))
    return table, repairs


def _repair(
    names: list[str],
    columns: dict[str, np.ndarray],
    far: dict[str, np.ndarray],
    table: Table,
    leaves_rows: bool,
) -> Caution:
    first = names[0]
    values, rest = np.unique(columns[first][far[first]]), columns[first][~far[first]]
    shown = " or ".join(f"{value:.12g}" for value in values)
    if len(values) > MOST_NAMED:
        shown = f"from {brief(values[0], 3)} to {brief(values[-1], 3)}"
    places = list(dict.fromkeys(map(table.place, np.flatnonzero(far[first]).tolist())))
    if len(places) > MOST_NAMED:
        places[MOST_NAMED:] = [f"{len(places) - MOST_NAMED} more"]
    message = (
        f"{first!r} is {shown} on {in_a_row(places)}, far from its other values, whose median is "
        f"{brief(np.nanmedian(rest), 3)}. "
    )
    if len(names) > 1:
        message += f"The like holds for {listed(names[1:])}. "
    count = sum(int(far[name].sum()) for name in names)
    if leaves_rows:
        message += "Such rows were left out"
        done = f"We left out {counted(count, 'observation')} with an implausible value of {first}."
    else:
        message += "Such values were taken as gaps"
        where = in_a_row(names) if len(names) <= FEWEST_VALUES else counted(len(names), "variable")
        done = f"We treated {counted(count, 'implausible value')} of {where} as missing."
    message += "; if they are true, give the column as --use."
    is_code = FEWEST_ROWS * len(values) <= far[first].sum() or np.isin(np.abs(values), CODES).all()
    return Caution("missing_code" if is_code else "outlier", names, message, done)


def _beyond(column: np.ndarray, bounds: Bounds) -> np.ndarray:
    return (column <= bounds[0]) | (column >= bounds[1])


def _suspects(table: Table) -> dict[str, np.ndarray]:
    """The columns that end in a usual code or have a wide gap. This spares most a closer look."""
    numeric = table.X.dtypes.to_numpy() == np.dtype(float)
    matrix = (table.X if numeric.all() else table.X.loc[:, numeric]).to_numpy(float)
    low, high = np.fmin.reduce(matrix), np.fmax.reduce(matrix)
    most = np.clip(SCREENED_CELLS // max(len(low), 1), 100, SCREENED_ROWS)
    sample = matrix[:: -(-len(matrix) // most)]
    ordered = np.sort(np.vstack([low, np.fmax(sample, low), high]), axis=0)
    steps = np.diff(ordered, axis=0)
    widest = steps.max(axis=0)
    has_gap = (widest > (high - low) / 5) & (np.count_nonzero(steps, axis=0) >= FEWEST_VALUES)
    has_gap |= (widest > 0.95 * (high - low)) & (np.count_nonzero(steps, axis=0) > 2)
    has_code = (np.isin(high, CODES) & (high >= LEAST_HIGH_CODE)) | np.isin(-low, CODES)
    if len(low) > MANY_COLUMNS:  # some of which have a wide gap by chance
        middle = ordered[len(ordered) // 2]
        unit = np.maximum(np.median(np.abs(ordered - middle), axis=0), 1e-9 * widest + 1e-300)
        logs = np.arcsinh((ordered - middle) / unit)
        has_gap &= np.diff(logs, axis=0).max(axis=0) > (logs[-1] - logs[0]) / 3
        has_code &= (low < 0) | (widest > np.maximum(4, high / 4))
    places = np.flatnonzero(has_gap | has_code)
    names = table.X.columns[numeric][places]
    return {name: matrix[:, j] for name, j in zip(names, places, strict=True)}


def _bounds(name: str, column: np.ndarray, table: Table, zeros: bool) -> Bounds | None:
    values = np.sort(column[~np.isnan(column)])
    bounds = _usual_codes(*np.unique(values, return_counts=True))
    is_target = name in table.targets
    if not (is_target and table.parts):  # all who are censored may share one far time
        wider = _far_clusters(values[~_beyond(values, bounds)], zeros)
        for side in np.flatnonzero(np.isfinite(wider)):
            own = (wider[0], np.inf) if side == 0 else (-np.inf, wider[1])
            far = _beyond(column, own) & ~_beyond(column, bounds)
            if not _is_borne_out(column, far, ~_beyond(column, wider), name, table):
                bounds = max(bounds[0], own[0]), min(bounds[1], own[1])
    return bounds if np.isfinite(bounds).any() else None


def _usual_codes(values: np.ndarray, counts: np.ndarray) -> Bounds:
    high = _first_code(values, counts, LEAST_HIGH_CODE)
    values, counts = values[values < high], counts[values < high]
    # With so many rows at 1, it is no chance that none is at 0.
    if values[:4].tolist() == [-1, 1, 2, 3] and (counts[:2] >= [FEWEST_ROWS, MANY_ROWS]).all():
        return -1.0, high
    return -_first_code(-values[::-1], counts[::-1], 1), high


def _first_code(values: np.ndarray, counts: np.ndarray, least: int) -> float:
    """Of the usual ones that lie above all other values, and further off than a tail would."""
    is_code = np.isin(values, CODES) & (values >= least)
    first = len(values) - int(np.argmin(np.append(is_code[::-1], False)))
    for start in range(max(first, 2), len(values)):
        code, rows = float(values[start]), counts[start:].sum()
        gap, span = code - values[start - 1], values[start - 1] - values[0]
        step = np.diff(values[:start][-NEIGHBOURS:]).max()
        if code >= 777 and gap > 3 * span:
            return code
        if rows < FEWEST_ROWS or (code < 77 and rows > MOST_CODED * counts.sum()):
            continue
        if least > 1 and code <= 9 and (values[-1] < 9 or step > 1):  # only above a short scale
            continue
        if code < LEAST_HIGH_CODE and values[start - 1] > 0:  # true values are below zero too
            continue
        # A count's tail thins out, so a code must be commoner than the last true value.
        piled = rows > counts[start - 1] or counts[start - 1] > 0.02 * counts.sum()
        if piled and gap >= max(3 * step, span / 10 if least > 1 else 0):  # and no mere ceiling
            return code
    return np.inf


def _far_clusters(values: np.ndarray, zeros: bool) -> Bounds:
    """`values` are in order. The rest are judged without either end, since each hides the other."""
    if len(values) <= FEWEST_OTHERS:
        return -np.inf, np.inf
    middle, gaps = np.median(values), np.diff(values)
    distances = np.abs(values - middle)
    reach = np.maximum(np.minimum(distances[:-1], distances[1:]), 3 * np.median(distances))
    cuts = 1 + np.flatnonzero(gaps > reach / 2)
    most = MOST_SHARE * len(values)
    starts, stops = cuts[cuts <= most][::-1][:3], cuts[len(values) - cuts <= most][:3]
    for start, stop in product([*starts, 0], [*stops, len(values)]):
        below, rest, above = np.split(values, [start, stop])
        ends = [end for end in (below, above) if len(end)]
        if ends and all(_is_far(end, rest, zeros) for end in ends):
            return -_bound(-below[::-1], -rest[0]), _bound(above, rest[-1])
    return -np.inf, np.inf


def _bound(far: np.ndarray, edge: float) -> float:
    """A value that repeats is a code. Otherwise it is round, and so tells no row's value."""
    if not len(far):
        return np.inf
    if far[0] == 0 or (len(far) >= FEWEST_ROWS and far[0] == far[FEWEST_ROWS - 1]):
        return float(far[0])
    return round(float(edge + far[0]) / 2, 1 - int(np.floor(np.log10(far[0] - edge))))


def _is_far(end: np.ndarray, rest: np.ndarray, zeros: bool) -> bool:
    if len(rest) < FEWEST_OTHERS:
        return False
    if len(steps := np.diff(np.unique(rest))) < FEWEST_VALUES:
        # Doses are as far apart as their designer liked, but a scale goes up in ones.
        is_scale = len(steps) > 1 and (steps == 1).all() and len(end) < FEWEST_ROWS
        return bool(is_scale and np.abs(end).min() > IMPOSSIBLE / 5 * np.abs(rest).max())
    if not end.any():
        spread = rest.std()
        is_apart = abs(rest.mean()) > ZERO_APART * spread
        is_apart &= 2 * len(end) <= len(rest) and not _are_logarithms(rest)
        return bool(zeros and is_apart and np.abs(rest).min() > ZERO_GAP * spread)
    if 1 / CLOSE < np.median(end) / (np.median(rest) or np.nan) < CLOSE:  # as years and codes are
        return False
    if end[0] < rest[0]:
        end, rest = -end[::-1], -rest[::-1]
    is_lone, scales = _are_lone(end, len(rest)), []
    if stats.skew(rest) < LONG_TAIL and rest[-1] < rest.mean() + FAR_EDGE * rest.std():
        scales.append((end, rest))
    if rest[0] > 0 or (end[-1] < 0 and rest[-1] < OTHER_UNIT * np.median(end)):
        scales.append(tuple(np.sign(each) * np.log(np.abs(each)) for each in (end, rest)))
    elif unit := np.median(np.abs(rest - np.median(rest))):
        scales.append(tuple(np.arcsinh((each - np.median(rest)) / unit) for each in (end, rest)))
    for far, near in scales:
        gap = far[0] - near[-1]
        if gap > (ALONE * near.std() if is_lone else APART * max(near.std(), far.std())):
            return True
    # However long a tail is, it does not leap to many times its own length.
    return bool(is_lone and end[0] - rest[-1] > IMPOSSIBLE / 2 * np.ptp(rest))


def _are_logarithms(values: np.ndarray) -> bool:
    """Of whole amounts. Among those, 0 is how an amount of nothing is written."""
    if values.min() <= 0 or values.max() > LARGEST_LOGARITHM:
        return False
    amounts = np.exp(values)
    return bool(np.mean(np.abs(amounts - amounts.round()) < 0.02) > 0.5)


def _are_lone(values: np.ndarray, n_rows: int) -> bool:
    """Too few for a cluster. A code repeats, but so does one city's figure, which is not round."""
    if np.ptp(values):
        return len(values) < max(FEWEST_ROWS, 0.02 * n_rows)
    return bool(len(values) < FEWEST_ROWS or values[0].round(2) != values[0])


def _is_borne_out(
    column: np.ndarray, far: np.ndarray, near: np.ndarray, name: str, table: Table
) -> bool:
    """Whether the rest of these rows speaks for their values."""
    near = near & ~np.isnan(column)
    distance = abs(np.median(column[far]) - column[near].mean()) / column[near].std()
    is_lone = _are_lone(column[far], len(far)) and column[far].any()
    if name in table.targets:  # whose lone values are the outcome's to judge
        is_mode = np.ptp(column[far]) > 0 and column[near].min() < 0
        return bool(is_lone or (distance < IMPOSSIBLE and (is_mode or _is_a_subgroup(far, table))))
    if distance < IMPOSSIBLE and is_lone and _is_extreme_elsewhere(far, name, table):
        return True
    if not is_lone and (_are_a_class(far, table) or _is_a_second_mode(column[far], column[near])):
        return True
    if table.y.dtype == object or table.y.ndim > 1:
        return False
    line = stats.linregress(column[near], table.y[near])
    expected, found = line.intercept + line.slope * column[far].mean(), table.y[far].mean()
    return bool(line.pvalue < 0.01 and abs(found - expected) < abs(found - table.y[near].mean()))


def _are_a_class(rows: np.ndarray, table: Table) -> bool:
    """Or a few classes. The column is then just a very good marker."""
    codes, classes = pd.factorize(table.y.reshape(len(rows), -1)[:, 0], use_na_sentinel=False)
    labels = pd.Series(codes).astype("category")
    return len(classes) < len(rows) / MANY_ROWS and share_explained(labels, 1.0 * rows) > 0.5


def _is_a_second_mode(far: np.ndarray, near: np.ndarray) -> bool:
    """Many rows with a spread of their own are another kind of case, unless in another unit."""
    if len(far) < MODE * (len(far) + len(near)) or len(np.unique(far)) <= FEWEST_ROWS:
        return False
    low, high = sorted([np.median(far), np.median(near)])
    return not (min(far.min(), near.min()) > 0 and high > OTHER_UNIT * low)


def _is_extreme_elsewhere(rows: np.ndarray, name: str, table: Table) -> bool:
    """A giant among firms or a capital among states stands out in more columns than one."""
    if len(table.names) > MANY_COLUMNS:  # then every row does
        return True
    numbers = table.X.select_dtypes("number").drop(columns=name)
    if table.y.dtype != object:
        numbers = pd.concat([numbers, pd.DataFrame(table.y, numbers.index)], axis=1)
    others = numbers[~rows]
    beyond = np.maximum(numbers[rows] - others.max(), others.min() - numbers[rows])
    return bool((beyond > others.std()).any(axis=None))


def _is_a_subgroup(rows: np.ndarray, table: Table) -> bool:
    """Whether some column goes with being among these rows."""
    if sparse.issparse(table.X):
        return True
    for _, column in table.X.iloc[:, :MANY_COLUMNS].items():
        known = column.notna().to_numpy()
        if column.dtype == "category":
            sizes = stats.contingency.crosstab(column.cat.codes, rows).count
            p_value = stats.chi2_contingency(sizes).pvalue
        elif (known & rows).any() and (known & ~rows).any():
            p_value = stats.mannwhitneyu(column[known & rows], column[known & ~rows]).pvalue
        else:
            p_value = 1.0
        if p_value < 0.001:
            return True
    return False
