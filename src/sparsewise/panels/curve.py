"""Held-out accuracy against size. Each fold chooses a panel of its own."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.model_selection import check_cv

from sparsewise._checks import CVLike
from sparsewise.data.dataset import Dataset
from sparsewise.panels.choice import Constraints, choose_panel
from sparsewise.panels.classifier import on_genes, refits
from sparsewise.panels.moments import dense_columns
from sparsewise.selection.folds import IndexFolds
from sparsewise.selection.runner import run_folds
from sparsewise.selection.splitters import as_splitter

EVERY_SIZE = 50  # the curve has each size up to this one,
LATER_SIZES = 20  # and then so many more, since each costs a fit


class Fold(NamedTuple):
    rows: np.ndarray  # that were held out
    guesses: np.ndarray  # (sizes, rows)
    probabilities: np.ndarray  # (rows, classes), from the whole panel
    null: np.ndarray  # the classes' shares in training


def curve_sizes(size: int) -> np.ndarray:
    later = np.linspace(min(size, EVERY_SIZE), size, LATER_SIZES + 1).round().astype(int)
    return np.union1d(np.arange(1, later[0]), later)


def held_out(
    data: Dataset, wanted: Constraints, cv: CVLike, seed: int, n_jobs: int | None
) -> list[Fold]:
    if isinstance(cv, Integral) and data.groups is not None:  # many studies have three animals
        cv = min(cv, max(len(np.unique(data.groups)), 2))
    splits = check_cv(as_splitter(cv, data, True, seed)).split(data.X, data.y, data.groups)
    rows = np.arange(len(data.y))
    parts = (tuple(rows[part][data.weights[part] > 0] for part in split) for split in splits)
    usable = [(train, test) for train, test in parts if len(train) and len(test)]
    if not usable:
        raise ValueError("cv gave no fold with training and test rows; use other folds.")
    return run_folds(partial(_on_fold, data, wanted, seed), IndexFolds(usable), n_jobs)


def _on_fold(
    data: Dataset, wanted: Constraints, seed: int, train: np.ndarray, test: np.ndarray
) -> Fold:
    """Rows of a class that the training rows lack count as misses."""
    known, new = data.split(train, test)
    sizes = curve_sizes(wanted.size)
    null = np.bincount(known.y, known.weights, len(data.labels))
    seen, codes = np.unique(known.y, return_inverse=True)
    if len(seen) == 1:
        guess = np.full((len(sizes), len(test)), seen[0])
        return Fold(test, guess, np.tile(null, (len(test), 1)), null)
    known = replace(known, y=codes)
    genes = choose_panel(known, wanted).genes
    X = dense_columns(new.X, genes)
    guesses = []
    for coef, intercept in refits(on_genes(known, genes, seed), sizes):
        scores = X[:, : coef.shape[1]] @ coef.T + intercept
        guesses.append(seen[scores.argmax(axis=1)])
    probabilities = np.zeros((len(test), len(null)))
    probabilities[:, seen] = softmax(scores, axis=1)
    return Fold(test, np.array(guesses), probabilities, null)


def scores(folds: list[Fold], codes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """(sizes, 3) accuracy, its standard error and balanced accuracy; and the last size's confusion.

    The confusion has a row for each true class, and sums to 1.
    """
    count = len(folds[0].null)
    rows = np.concatenate([fold.rows for fold in folds])
    truth = codes[rows]
    shares = weights[rows] / weights[rows].sum()
    guesses = np.hstack([fold.guesses for fold in folds])
    totals = np.bincount(truth, shares)
    right = guesses == truth
    by_fold = [
        np.average(fold.guesses == codes[fold.rows], axis=1, weights=weights[fold.rows])
        for fold in folds
    ]
    error = np.full(len(right), np.nan)
    if len(folds) > 1:
        error = np.std(by_fold, axis=0, ddof=1) / np.sqrt(len(folds))
    balanced = right @ (shares / totals[truth]) / np.count_nonzero(totals)
    confusion = np.bincount(truth * count + guesses[-1], shares, count**2).reshape(count, count)
    return np.column_stack([right @ shares, error, balanced]), confusion
