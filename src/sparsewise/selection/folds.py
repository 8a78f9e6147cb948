"""Sources of training and test pairs: rows in memory, or the moments of Dask data."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from scipy import sparse, stats

from sparsewise._checks import CVLike
from sparsewise.data.dataset import Dataset
from sparsewise.data.moments import Moments, pool
from sparsewise.losses.base import Loss
from sparsewise.selection.splitters import Split, as_splitter, is_number, units_of

Fill = Callable[[Moments, Moments], Moments]  # of some rows' moments and the training rows'

FEWEST_ROWS_TO_WARN = 5  # a smaller class cannot be expected to reach two folds

# Rows seem sorted if their folds explain this share of y's variance, at this significance.
SORTED_SHARE = 0.3
SORTED_LEVEL = 1e-4


class Folds(Protocol):
    """Pairs are made when asked for, so that only the running folds hold a copy of X."""

    def __len__(self) -> int: ...

    def pair(self, index: int) -> tuple[Any, Any]:
        """A fold's training part, and its test part."""


@dataclass(frozen=True)
class IndexFolds:
    """For work that takes its own rows."""

    splits: list[Split]

    def __len__(self) -> int:
        return len(self.splits)

    def pair(self, index: int) -> Split:
        return self.splits[index]


@dataclass(frozen=True)
class RowFolds:
    data: Dataset
    splits: list[Split]
    scored_share: float = 1.0  # of the held-out weight; the rest is of classes unseen in training

    def __len__(self) -> int:
        return len(self.splits)

    def pair(self, index: int) -> tuple[Dataset, Dataset]:
        return self.data.split(*self.splits[index])

    @property
    def weights(self) -> np.ndarray:
        return np.array([self.data.weights[test].sum() for _, test in self.splits])


@dataclass(frozen=True)
class MaskedFolds(RowFolds):
    """Both parts of a fold have all of X, uncopied, and a weight of 0 for the rows not theirs."""

    def pair(self, index: int) -> tuple[Dataset, Dataset]:
        train, test = self.splits[index]
        return self._part(train), self._part(test)

    def _part(self, rows: np.ndarray) -> Dataset:
        weights = self.data.weights * np.bincount(rows, minlength=len(self.data.y))
        total = float(weights.sum())
        return replace(self.data, weights=weights / total, share=self.data.share * total)


@dataclass(frozen=True)
class MomentFolds:
    by_fold: list[Moments]
    fill: Fill = lambda moments, training: moments
    scored_share: float = 1.0

    def __post_init__(self) -> None:
        if len(self.by_fold) < 2:
            raise ValueError("Only one fold has rows of positive weight; use other folds.")

    def __len__(self) -> int:
        return len(self.by_fold)

    def pair(self, index: int) -> tuple[Moments, Moments]:
        training = pool(self.by_fold[:index] + self.by_fold[index + 1 :])
        return self.fill(training, training), self.fill(self.by_fold[index], training)

    @property
    def whole(self) -> Moments:
        unfilled = pool(self.by_fold)
        return self.fill(unfilled, unfilled)

    @property
    def weights(self) -> np.ndarray:
        return np.array([moments.weight for moments in self.by_fold])


def row_folds(cv: CVLike, data: Dataset, loss: Loss, seed: int | None) -> RowFolds:
    """The folds that `cv` stands for, less the rows of weight 0. Events are shared out too."""
    if sparse.issparse(data.X):
        data = replace(data, X=sparse.csr_array(data.X))
    if is_number(cv):
        data = replace(data, groups=units_of(data))
    classes = loss.fold_classes(data.y)
    balanced = data if classes is None else replace(data, y=classes)
    splitter = as_splitter(cv, balanced, for_classes=classes is not None, seed=seed)
    rows = np.arange(len(data.y), dtype=np.min_scalar_type(-len(data.y)))
    outcomes = Dataset(None, data.y, data.weights)
    splits = []
    needed = "training and test rows of positive weight"
    for split in splitter.split(data.X, balanced.y, data.groups):
        train, test = (rows[part][data.weights[part] > 0] for part in split)
        if not (len(train) and len(test)):
            continue
        if loss.has_signal(outcomes.take(train)):
            splits.append((train, test))
        else:
            needed = "training and test rows of positive weight and an event to train on"
    if not splits:
        raise ValueError(f"cv gave no fold with {needed}; use other folds.")
    if data.groups is None and _are_consecutive(splits, np.flatnonzero(data.weights)):
        for ranks in stats.rankdata(data.y.reshape(len(rows), -1), axis=0).T:
            parts = [ranks[test, None] for _, test in splits]
            warn_if_sorted([Moments.of(part, np.ones(len(part))) for part in parts])
    if loss.for_classes and classes is not None:
        return _scorable(data, splits)
    return RowFolds(data, splits)


def _are_consecutive(splits: list[Split], rows: np.ndarray) -> bool:
    """Whether the test parts are runs that together cover the rows once."""
    tests = sorted((test for _, test in splits), key=lambda test: test[0])
    return np.array_equal(np.concatenate(tests), rows)


def warn_if_sorted(by_fold: list[Moments]) -> None:
    """Warn if consecutive folds differ in y, which is last, far more than chance allows."""
    whole = pool(by_fold)
    count = len(by_fold)
    total = whole.covariance[-1, -1] * whole.weight
    within = sum(part.covariance[-1, -1] * part.weight for part in by_fold)
    if not (total > 0 and 1 < count < whole.n_rows):
        return
    share = 1 - within / total
    p_value = stats.beta.sf(share, (count - 1) / 2, (whole.n_rows - count) / 2)
    if share > SORTED_SHARE and p_value < SORTED_LEVEL:
        warnings.warn(
            "The rows seem sorted by y, or y has a trend, and the folds are consecutive rows. Each "
            "is then unlike its training rows, and too little may be selected. To shuffle them, "
            "give cv a number and set random_state; for a time series, use TimeSeriesSplit.",
            stacklevel=2,
        )


def _scorable(data: Dataset, every: list[Split]) -> RowFolds:
    """A class that a fold never saw would cost every candidate the same infinite loss."""
    codes = data.y
    weights = data.weights
    usable = [split for split in every if np.ptp(codes[split[0]])]
    known = [(train, test[np.isin(codes[test], codes[train])]) for train, test in usable]
    scored = sum(weights[test].sum() for _, test in known)
    held_out = sum(weights[test].sum() for _, test in usable)
    # A fold that trains on one class would guess it, and miss its test rows of any other.
    for train, test in every:
        if not np.ptp(codes[train]):
            held_out += weights[test][codes[test] != codes[train[0]]].sum()
    if not scored:
        raise ValueError(
            "cv gave no fold that trains on two classes and tests on one of them. Use other "
            "folds or more rows for each class, or fit the model with a fixed alpha."
        )
    _warn_of_unscored_classes(data, known)
    return RowFolds(data, [split for split in known if len(split[1])], scored / held_out)


def _warn_of_unscored_classes(data: Dataset, splits: list[Split]) -> None:
    sizes = np.bincount(data.y[data.weights > 0])
    sizes[np.concatenate([data.y[test] for _, test in splits])] = 0
    if sizes.max() >= FEWEST_ROWS_TO_WARN:
        warnings.warn(
            f"No fold both trains and tests on class {data.labels.tolist()[sizes.argmax()]!r}, so "
            "the score ignores it and noise may be selected. Its rows lie in one group or one "
            "fold: use folds that part them, or leave the class out.",
            stacklevel=2,
        )
