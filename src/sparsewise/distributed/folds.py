"""Assign the rows of Dask data to folds: those of an in-memory fit, wherever size allows."""

from collections.abc import Hashable
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold
from sklearn.utils import check_random_state

from sparsewise._checks import CVLike
from sparsewise.data.dataset import Dataset
from sparsewise.data.moments import Moments
from sparsewise.distributed.partition import CHANGED, FoldAssigner, Partition, joined
from sparsewise.distributed.rows import DaskRows, GroupSizes
from sparsewise.selection.folds import warn_if_sorted
from sparsewise.selection.splitters import as_splitter, count_folds, is_number, shuffled_folds

MOST_SHUFFLED_ROWS = 5_000_000  # KFold's shuffle holds every row number in this process


def check_splitter(cv: CVLike, grouped: bool, for_classes: bool = False) -> int:
    """How many folds `cv` asks for, if they can be served."""
    if is_number(cv):
        return count_folds(cv)
    ungrouped = [KFold, StratifiedKFold] if for_classes else [KFold]
    if type(cv) in ([GroupKFold] if grouped else ungrouped):
        return _n_splits(cv)
    names = " or ".join(kind.__name__ for kind in ungrouped)
    raise ValueError(
        f"This cv ({type(cv).__name__}) needs the data in memory. On Dask data use a number of "
        f"folds, GroupKFold with groups, or {names} without."
    )


def _n_splits(splitter: KFold) -> int:
    return int(splitter.n_splits)


def moments_by_fold(rows: DaskRows, cv: CVLike, seed: int | None) -> list[Moments]:
    rows.assigners = assigners(rows, cv, seed)
    by_fold = rows.summarize()
    warn_if_in_order(rows, cv, seed, by_fold)
    return by_fold


def warn_if_in_order(rows: DaskRows, cv: CVLike, seed: int | None, by_fold: list[Moments]) -> None:
    if not rows.grouped and _is_consecutive(cv, seed):
        warn_if_sorted([moments.select(np.empty(0, int)) for moments in by_fold])


def deal(rows: DaskRows, cv: CVLike, seed: int | None) -> None:
    """Give the rows their folds, by a pass over y and the weights where those decide."""
    for_classes = rows.reader.classes is not None
    shuffled = is_number(cv) and seed is not None and not rows.grouped
    needs_outcomes = for_classes or (shuffled and rows.is_weighted)
    if sum(rows.lengths) > MOST_SHUFFLED_ROWS or not needs_outcomes:
        if type(cv) is StratifiedKFold:  # among so many rows, chance shares out the classes
            seed = 0 if _is_consecutive(cv, seed) else _seed(cv)
            cv = _n_splits(cv)
        rows.assigners = assigners(rows, getattr(cv, "plain", cv), seed)
        return
    parts = rows.reduce(outcomes, joined, "Dealing", with_X=False)
    codes, weights, *groups = [np.concatenate(each) for each in zip(*parts, strict=True)]
    data = Dataset(None, codes.astype(int), weights, groups=groups[0] if groups else None)
    splitter = as_splitter(cv, data, for_classes, seed)
    folds = np.full(len(codes), -1, np.int16)
    for fold, (_, test) in enumerate(splitter.split(codes, data.y, data.groups)):
        folds[test] = fold
    edges = np.cumsum([0, *rows.lengths])
    rows.assigners = [partial(_listed, folds[start:stop]) for start, stop in pairwise(edges)]


def outcomes(part: Partition) -> list[tuple[np.ndarray, ...]]:
    """All that a splitter in memory reads: the class, whether a row has weight, and any group."""
    y, weights, _ = part.outcomes
    groups = [part.vectors["groups"]] if "groups" in part.vectors else []
    return [(y > 0, weights > 0, *groups)] if len(part) else []


def _is_consecutive(cv: CVLike, seed: int | None) -> bool:
    return seed is None if is_number(cv) else not getattr(cv, "shuffle", False)


def assigners(rows: DaskRows, cv: CVLike, seed: int | None = None) -> list[FoldAssigner]:
    """For each partition, the function that gives the folds of its rows."""
    count = check_splitter(cv, rows.grouped)
    if rows.grouped:
        return [_group_assigner(rows.group_sizes, count, cv)] * rows.n_partitions
    edges = np.cumsum([0, *rows.lengths])
    n = int(edges[-1])
    count = count_folds(count, n)
    if _is_consecutive(cv, seed):
        ends = np.cumsum(n // count + (np.arange(count) < n % count))
        return [partial(_consecutive, ends - start) for start in edges[:-1]]
    if n > MOST_SHUFFLED_ROWS:
        seed = (seed or 0) if is_number(cv) else _seed(cv)
        return [partial(_at_random, count, [seed, k]) for k in range(rows.n_partitions)]
    if is_number(cv):
        folds = shuffled_folds(np.ones(n), None, count, seed or 0)
    else:
        folds = _test_folds(cv, n)
    return [partial(_listed, folds[start:stop]) for start, stop in pairwise(edges)]


def _seed(splitter: KFold) -> int:
    return check_random_state(splitter.random_state).randint(2**31)


def _test_folds(splitter: KFold, n: int, groups: np.ndarray | None = None) -> np.ndarray:
    folds = np.empty(n, np.min_scalar_type(splitter.n_splits))
    for fold, (_, test) in enumerate(splitter.split(folds, groups=groups)):
        folds[test] = fold
    return folds


def _group_assigner(sizes: GroupSizes, count: int, cv: CVLike) -> FoldAssigner:
    shuffled = getattr(cv, "shuffle", False)
    if sizes is None:
        return partial(_by_hash, count, _seed(cv) if shuffled else 0)
    count_folds(count, len(sizes), grouped=True)
    if shuffled:  # which takes no account of the sizes
        drawn = _test_folds(cv, len(sizes), np.array(list(sizes), object))
        return partial(_by_group, dict(zip(sizes, drawn.tolist(), strict=True)))
    # As GroupKFold does: the largest group first, each to the fold with the fewest rows so far.
    loads = np.zeros(count, np.int64)
    folds = {}
    for group in sorted(sizes, key=lambda group: (sizes[group], group), reverse=True):
        folds[group] = int(loads.argmin())
        loads[folds[group]] += sizes[group]
    return partial(_by_group, folds)


def _consecutive(ends: np.ndarray, n: int, groups: None) -> np.ndarray:
    return np.searchsorted(ends, np.arange(n), side="right")


def _at_random(count: int, seed: list[int], n: int, groups: None) -> np.ndarray:
    return np.random.default_rng(seed).integers(count, size=n)


def _listed(folds: np.ndarray, n: int, groups: None) -> np.ndarray:
    if len(folds) != n:
        raise ValueError(CHANGED)
    return folds


def _by_group(folds: dict[Hashable, int], n: int, groups: np.ndarray) -> np.ndarray:
    codes, present = pd.factorize(groups)
    return np.array([folds[group] for group in pd.Index(present)], int)[codes]


def _by_hash(count: int, seed: int, n: int, groups: np.ndarray) -> np.ndarray:
    # A group's number may be an integer in one partition and a float in another.
    labels = groups.astype(np.float64) + 0.0 if groups.dtype.kind in "iuf" else groups
    hashes = pd.util.hash_array(pd.util.hash_array(labels) ^ np.uint64(seed))
    return (hashes % np.uint64(count)).astype(int)
