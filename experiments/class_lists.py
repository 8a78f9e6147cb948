"""Accuracy against the number of nonzeros on five real data sets, and several labels at once."""

import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.metrics import average_precision_score

import sparsewise as sw
from experiments import corpora
from experiments.common import Table, data_file, estimate, picture, show

FOUR_GROUPS = [1, 9, 14, 17]  # graphics, baseball, space and the Middle East
WORDS, GENES, CELLS, DIGITS, TAGS = 3000, 500, 800, 700, 20
LDD_POINTS = 13  # the first alphas of a search; later fits are dense, and slow


class Split(NamedTuple):
    X: Any
    y: np.ndarray
    train: np.ndarray  # a mask
    standardize: bool = True

    def fitted(self, kind: type, **settings: Any) -> Any:
        model = kind(standardize=self.standardize, **settings)
        return model.fit(self.X[self.train], self.y[self.train])

    def right(self, model: Any) -> np.ndarray:
        return model.predict(self.X[~self.train]) == self.y[~self.train]


def drawn(count: int, size: int) -> np.ndarray:
    return np.random.default_rng(2).permutation(count) < size


def splits(options: Namespace) -> Iterator[tuple[str, Split]]:
    X, y = load_digits(return_X_y=True)
    if options.quick:
        yield "digits", Split(X[y < 3], y[y < 3], drawn(np.sum(y < 3), 100))
        return
    yield "digits", Split(X, y, drawn(len(y), DIGITS))
    yield "digits, other writers", Split(X, y, np.arange(len(y)) < 500)
    with np.load(data_file(options, "khan_srbct.npz")) as arrays:
        yield "Khan", Split(np.log(arrays["X"]), arrays["y"], arrays["is_train"])
    with np.load(data_file(options, "zeisel_cells.npz")) as arrays:
        X, y = np.log1p(arrays["X"][:, :GENES].astype(float)), arrays["y"]
    yield "Zeisel", Split(X, y, drawn(len(y), CELLS))
    text = corpora.load(options, corpora.R8).tfidf(slice(WORDS))
    yield "R8", Split(text.X, text.y, text.train, standardize=False)
    text = corpora.load(options, corpora.NEWSGROUPS).tfidf(slice(WORDS))
    rows = np.isin(text.y, FOUR_GROUPS)
    yield "four newsgroups", Split(text.X[rows], text.y[rows], text.train[rows], standardize=False)


def draw_curves(ax: Any, split: Split, default: Any) -> None:
    """Single fits at the search's alphas. LDD's strength is a fifth of alpha."""
    results = default.cv_results_
    alphas = results["alpha"][results["exclusive"] == 0][1:]
    exclusive = np.unique(results["exclusive"])[1]
    for name, ldd, strength in ("L1", 0, 0), ("LDD-L1", 0.2, 0), ("exclusive", 0, exclusive):
        models = [
            split.fitted(
                sw.NonoverlapClassifier, alpha=a, ldd=ldd * a, exclusive=strength, tol=0.01
            )
            for a in alphas[: LDD_POINTS if ldd else None]
        ]
        sizes = [model.support_.sum() for model in models]
        ax.semilogx(sizes, [split.right(model).mean() for model in models], ".-", label=name)
    accuracy = split.right(default).mean()
    ax.plot(default.support_.sum(), accuracy, "k*", markersize=10, label="the default")
    ax.set(xlabel="nonzeros", ylim=(accuracy - 0.15, min(accuracy + 0.04, 1.01)))
    ax.set_xlim(left=default.support_.sum() / 5)
    ax.xaxis.set_major_formatter("{x:.0f}")
    ax.tick_params(which="minor", labelbottom=False)


def classes(options: Namespace) -> Table:
    table = {}
    with picture(options, "class_lists", 3, rows=2) as axes:
        for ax, (name, split) in zip(axes.flat, splits(options), strict=False):
            default = split.fitted(sw.NonoverlapClassifierCV)
            for method, model in ("L1", split.fitted(sw.L1ClassifierCV)), ("default", default):
                table[f"{name}, {method}"] = {
                    "nonzeros": model.support_.sum(),
                    "overlap": sw.overlap(model.coef_),
                    "accuracy": estimate(split.right(model)),
                }
            draw_curves(ax, split, default)
            ax.set(title=name, ylabel="accuracy")
        axes[0, 0].legend()
    return show("Lists for classes", table)


def labels(options: Namespace) -> Table:
    file = data_file(options, "bibtex_tags.npz")
    X = sparse.csr_array(sparse.load_npz(file), dtype=float)
    with np.load(file) as arrays:
        Y, train = arrays["Y"], arrays["is_train"]
    Y = Y[:, np.argsort(-Y[train].sum(axis=0), kind="stable")[:TAGS]]
    methods = {
        "L1ClassifierCV for each tag": (sw.L1ClassifierCV, list(Y[train].T)),
        "NonoverlapClassifierCV": (sw.NonoverlapClassifierCV, [Y[train]]),
    }
    table = {}
    for name, (kind, targets) in methods.items():
        kind().fit(X[train][:, :50], targets[0])  # compiles
        start = time.process_time()
        coef = np.vstack([kind().fit(X[train], y).coef_ for y in targets])
        table[name] = {
            "seconds": time.process_time() - start,
            "average precision": float(average_precision_score(Y[~train], X[~train] @ coef.T)),
            "nonzeros": np.count_nonzero(coef),
            "overlap": sw.overlap(coef),
        }
    return show(f"The {TAGS} commonest tags", table)


def run(options: Namespace) -> dict:
    return {"classes": classes(options)} | ({} if options.quick else {"labels": labels(options)})
