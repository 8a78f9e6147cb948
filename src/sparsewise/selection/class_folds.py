"""Folds for classes, which work however rare a class is."""

from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, PredefinedSplit

from sparsewise._checks import Matrix, as_count
from sparsewise.selection.folds import Fold, split


def class_folds(
    cv: Any, X: Matrix, codes: np.ndarray, groups: Any, weights: np.ndarray, seed: int
) -> tuple[list[Fold], float]:
    """The folds with the test rows that can be scored, and those rows' share of the test weight.

    A class that a fold never saw would cost every candidate the same infinite loss.
    """
    cv = as_splitter(cv, codes, groups, weights, seed)
    every = split(cv, X, codes, groups, weights)
    posed = [fold for fold in every if np.ptp(codes[fold[0]])]
    known = [(train, test[np.isin(codes[test], codes[train])]) for train, test in posed]
    scored, held_out = (sum(weights[test].sum() for _, test in folds) for folds in (known, posed))
    # A fold that trains on one class would guess it, and miss its test rows of any other.
    for train, test in every:
        if not np.ptp(codes[train]):
            held_out += weights[test][codes[test] != codes[train[0]]].sum()
    if not scored:
        raise ValueError(
            "cv gave no fold that trains on two classes and tests on one of them. Use other "
            "folds or more rows for each class, or fit the model with a fixed alpha."
        )
    return [(train, test) for train, test in known if len(test)], scored / held_out


def as_splitter(cv: Any, codes: np.ndarray, groups: Any, weights: np.ndarray, seed: int) -> Any:
    """For a number of folds, deal shuffled rows to them class by class, or keep groups whole."""
    if not (cv is None or np.isscalar(cv)):
        return cv
    count = as_count(5 if cv is None else cv, "cv", low=2)
    if groups is not None:
        return GroupKFold(count)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(weights))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    assignment = np.full(len(codes), -1)
    assignment[rows] = np.arange(len(rows)) % count
    return PredefinedSplit(assignment)
