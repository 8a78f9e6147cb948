"""What the dictionary's default strengths cost on held-out rows, beside no penalty on the atoms."""

from argparse import Namespace

import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.metrics import r2_score

import sparsewise as sw
from experiments.common import Row, data_file, show
from experiments.retrieval import cells, pictures, stories

TEST_ROWS = 500


def patches(images: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """Random grey squares of 8 x 8 pixels, each less its mean."""
    rng = np.random.default_rng(seed)
    windows = np.lib.stride_tricks.sliding_window_view(images.mean(axis=3) / 255, (8, 8), (1, 2))
    chosen = tuple(rng.integers(length, size=count) for length in windows.shape[:3])
    rows = windows[chosen].reshape(count, 64)
    return rows - rows.mean(axis=1, keepdims=True)


def explained(model: sw.NonoverlapDictionary, X: np.ndarray) -> float:
    rebuilt = model.inverse_transform(model.transform(X))
    return float(r2_score(X, rebuilt, multioutput="variance_weighted"))


def compare(X: np.ndarray, count: int, **settings: int) -> Row:
    test, train = np.split(np.random.default_rng(0).permutation(X), [TEST_ROWS])
    model = sw.NonoverlapDictionary(count, **settings).fit(train)
    plain = clone(model).set_params(code_alpha=model.code_alpha_, alpha=0, exclusive=0).fit(train)
    return {
        "rows": len(train),
        "atoms in use": int(model.transform(train).any(axis=0).sum()),
        "R²": explained(model, test),
        "R² without": explained(plain, test),
        "overlap": model.overlap_,
        "overlap without": plain.overlap_,
    }


def run(options: Namespace) -> dict:
    digits = load_digits().data
    table = {"digits, 12 atoms": compare(digits, 12)}
    if not options.quick:
        images = np.load(data_file(options, "cifar10_subset.npz"))["X"]
        spam = np.log1p(np.load(data_file(options, "spam.npz"))["X"])
        words = stories(options)[0]
        many = patches(images, 50_500)
        table |= {
            "digits, 30 positive atoms": compare(digits, 30, positive=True),
            "patches, 100 atoms": compare(many[:5500], 100),
            "patches, 25 atoms": compare(many[:5500], 25),
            "patches, 100 atoms, batches": compare(many, 100, batch_size=512),
            "patches, 25 atoms, batches": compare(many, 25, batch_size=512),
            "small pictures, 50 atoms": compare(pictures(options)[0], 50),
            "cells, 30 atoms": compare(cells(options, "y")[0], 30),
            "spam, 15 atoms": compare(spam, 15),
            "R8, 50 atoms": compare(words, 50),
            "R8, 8 topics": compare(words, 8, positive=True),
            "R8, 8 topics, batches": compare(words, 8, positive=True, batch_size=512),
        }
    return show("The default strengths", table)
