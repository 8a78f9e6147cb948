"""What a number of folds means. Every model, and the command, gets its splitter here."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, check_cv

from sparsewise._checks import CVLike, Matrix, Splitter, as_count
from sparsewise.data.dataset import Dataset

Split = tuple[np.ndarray, np.ndarray]  # the training rows, and the test rows

MOST_IMBALANCE = 2  # how many times its due of a class one fold may hold
SMALL_STRATUM = 10  # rows on average, of as many strata at the least


def is_number(cv: object) -> bool:
    return cv is None or np.isscalar(cv)


def count_folds(cv: object, available: float = np.inf, grouped: bool = False) -> int:
    """With fewer rows `available` than `cv` asks for, each is a fold. Groups must suffice."""
    count = as_count(5 if cv is None else cv, "cv", low=2)
    if grouped and count > available:
        raise ValueError(f"cv={count} exceeds the number of groups, {available}; lower it.")
    if available < 2:
        raise ValueError("Cross-validation needs two rows or more, but X has 1 sample.")
    return int(min(count, available))


def units_of(data: Dataset) -> np.ndarray | None:
    """What stays whole: the groups, or else small strata, such as matched pairs."""
    if data.groups is not None or data.strata is None:
        return data.groups
    count = len(np.unique(data.strata))
    return data.strata if count >= SMALL_STRATUM and len(data.y) < SMALL_STRATUM * count else None


def as_splitter(cv: CVLike, data: Dataset, for_classes: bool, seed: int | None) -> Splitter:
    """Keep groups whole, share out each class, and shuffle rows unless `seed` is None."""
    if not is_number(cv):
        return check_cv(cv)
    if data.groups is not None:
        count = count_folds(cv, len(np.unique(data.groups)), grouped=True)
        return group_splitter(count, for_classes)
    count = count_folds(cv, len(data.y))
    if seed is None:
        return KFold(count)
    return PredefinedSplit(
        shuffled_folds(data.weights, data.y if for_classes else None, count, seed)
    )


def shuffled_folds(
    weights: np.ndarray, codes: np.ndarray | None, count: int, seed: int
) -> np.ndarray:
    """Each row's fold, or -1 without weight. Unlike `StratifiedKFold`, no class is too rare."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(weights))
    if codes is not None:
        rows = rows[np.argsort(codes[rows], kind="stable")]
    folds = np.full(len(weights), -1)
    folds[rows] = np.arange(len(rows)) % count
    return folds


def group_splitter(count: int, for_classes: bool, seed: int | None = None) -> Splitter:
    plain = GroupKFold(count, shuffle=seed is not None, random_state=seed)
    return ClassBalancedGroups(plain) if for_classes else plain


def seeded_splitter(count: int, grouped: bool, for_classes: bool, seed: int) -> int | Splitter:
    """The `cv` of `analyze`. For numbers it is scikit-learn's, which Dask data can reproduce."""
    if grouped:
        return group_splitter(count, for_classes, seed)
    return count if for_classes else KFold(count, shuffle=True, random_state=seed)


@dataclass(frozen=True)
class ClassBalancedGroups:
    """The folds of `plain` if those spread every class, and otherwise folds that do.

    Where a class's groups meet in one fold, no model is both trained and tested on that class.
    """

    plain: GroupKFold

    def split(self, X: Matrix, y: np.ndarray, groups: np.ndarray) -> Iterator[Split]:
        count = self.plain.n_splits
        units = np.unique(groups, return_inverse=True)[1]
        folds = np.empty(units.max() + 1, int)
        for fold, (_, test) in enumerate(self.plain.split(X, y, groups)):
            folds[units[test]] = fold
        portions = np.zeros((len(folds), y.max() + 1))  # of each class, in each group
        np.add.at(portions, (units, y), 1 / np.bincount(y)[y])
        if not _is_balanced(folds, portions, count):
            folds = _balance(portions, count)
        return PredefinedSplit(folds[units]).split()


def _is_balanced(folds: np.ndarray, portions: np.ndarray, count: int) -> bool:
    loads = np.array([portions[folds == fold].sum(axis=0) for fold in range(count)])
    attainable = np.minimum(np.count_nonzero(portions, axis=0), count)
    due = np.maximum(portions.max(axis=0), 1 / count)
    spread = np.count_nonzero(loads, axis=0) == attainable
    return bool(np.all(spread & (loads.max(axis=0) <= MOST_IMBALANCE * due)))


def _balance(portions: np.ndarray, count: int) -> np.ndarray:
    """The groups that hold most of some class first, each to the fold with least of its classes."""
    folds = np.empty(len(portions), int)
    loads = np.zeros((count, portions.shape[1]))
    for group in np.argsort(-portions.max(axis=1), kind="stable"):
        folds[group] = np.lexsort((loads.sum(axis=1), loads @ portions[group]))[0]
        loads[folds[group]] += portions[group]
    return folds
