"""A fitted panel: its results as tables, and its use on new cells."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsewise._checks import Matrix, TableLike
from sparsewise.data.annotated import as_in_training, genes_of, is_annotated, places_of
from sparsewise.data.checks import as_matrix, check_in_memory
from sparsewise.data.counts import Normalization, check_values, totals_of
from sparsewise.data.frames import as_pandas, is_frame
from sparsewise.data.names import distinct, names_or_positions
from sparsewise.estimators.base import LinearClassifier
from sparsewise.panels.curve import curve_sizes
from sparsewise.panels.moments import dense_columns

CONFUSED = 0.05  # the share of a class that must be taken for another


class FittedPanel(SelectorMixin, LinearClassifier):
    _genes: np.ndarray  # columns of X, in order of choice; the next four have an entry for each
    _owners: np.ndarray
    _signs: np.ndarray
    _alternatives: np.ndarray
    _likeness: np.ndarray
    _means: np.ndarray  # (classes, genes)
    _detection: np.ndarray
    _shares: np.ndarray  # of the classes
    _scores: np.ndarray | None
    _confusion: np.ndarray | None
    _normalization: Normalization

    @property
    def panel_(self) -> list[str]:
        """The genes' names, in order of choice."""
        check_is_fitted(self)
        return self._named(self._genes)

    @property
    def selected_(self) -> dict[Any, list[str]]:
        """For each class, the genes that mark it. Every gene of the panel is in one list."""
        check_is_fitted(self)
        labels = enumerate(self.classes_.tolist())
        return {label: self._named(self._genes[self._owners == k]) for k, label in labels}

    @property
    def alternatives_(self) -> dict[str, list[str]]:
        """For each gene, up to three outside the panel that follow it most closely, best first."""
        others = zip(self.panel_, self._alternatives, strict=True)
        return {gene: self._named(genes[genes >= 0]) for gene, genes in others}

    @property
    def markers_(self) -> pd.DataFrame:
        """For each gene: its `class`, whether it is high or low there, and how often it is above 0.

        `alternative` is the first of its `alternatives_`, and has that `correlation` with it.
        """
        names = pd.Index(self.panel_, name="gene")
        places = np.arange(len(self._genes))
        rest = self._shares[:, None] * (np.arange(len(self._shares))[:, None] != self._owners)
        alternatives = [self._named(genes[genes >= 0]) for genes in self._alternatives]
        columns = {
            "class": self.classes_[self._owners],
            "direction": np.where(self._signs > 0, "high", "low"),
            "detected_in_class": self._detection[self._owners, places],
            "detected_elsewhere": known_mean(self._detection, rest),
            "alternative": [best[0] if best else "" for best in alternatives],
            "correlation": self._likeness[:, 0],
        }
        return pd.DataFrame(columns, names)

    @property
    def means_(self) -> pd.DataFrame:
        """Each gene's mean in each class, after `normalize`; NaN for under three cells."""
        return pd.DataFrame(columns=self.panel_, data=self._means.copy(), index=self.classes_)

    @property
    def detection_(self) -> pd.DataFrame:
        """The share of each class's cells in which each gene is above 0."""
        return pd.DataFrame(columns=self.panel_, data=self._detection.copy(), index=self.classes_)

    @property
    def curve_(self) -> pd.DataFrame | None:
        """Held-out `accuracy`, its `std_error` over folds, and `balanced_accuracy`, by `size`."""
        check_is_fitted(self)
        if self._scores is None:
            return None
        curve = pd.DataFrame(self._scores, columns=["accuracy", "std_error", "balanced_accuracy"])
        curve.insert(0, "size", curve_sizes(len(self._genes)))
        return curve

    @property
    def recall_(self) -> dict[Any, float] | None:
        """The share of each class's held-out cells that the whole panel gets right."""
        rates = self._rates()
        if rates is None:
            return None
        return dict(zip(self.classes_.tolist(), rates.diagonal().tolist(), strict=True))

    @property
    def confused_(self) -> pd.DataFrame | None:
        """Where a `share` of 5% or more of one `class` is `taken_for` another; the worst first."""
        rates = self._rates()
        if rates is None:
            return None
        true, guessed = np.nonzero((rates >= CONFUSED) & ~np.eye(len(rates), dtype=bool))
        pairs = {"class": self.classes_[true], "taken_for": self.classes_[guessed]}
        table = pd.DataFrame(pairs | {"share": rates[true, guessed]})
        return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)

    def transform(self, X: TableLike) -> Matrix:
        """Keep only the panel's genes.

        Parameters
        ----------
        X : AnnData, sparse matrix, array or data frame of shape (cells, genes)
            Named genes may come in any order, and only those of the panel are needed.

        Returns
        -------
        array or sparse matrix of shape (cells, size)
            The panel's columns, in the training order and with their values unchanged.
        """
        check_is_fitted(self)
        genes = np.sort(self._genes)
        values = self._numbers(X, reset=False)[0][:, genes]
        check_values(values, self._named(genes))
        return values

    def _rates(self) -> np.ndarray | None:
        check_is_fitted(self)
        if self._confusion is None:
            return None
        totals = self._confusion.sum(axis=1, keepdims=True)
        return self._confusion / np.where(totals > 0, totals, np.nan)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self._genes)

    def _needed_columns(self) -> np.ndarray:
        return self._get_support_mask()

    def _numbers(self, X: TableLike, *, reset: bool) -> tuple[Matrix, np.ndarray]:
        """X in its own type, with the training columns, and which of those it really has."""
        check_in_memory(X, "X")
        fitted = None if reset else self._column_names
        if is_annotated(X):
            notes: list[str] = []
            layer = None if reset else as_in_training(X, self._normalization.layer, notes)
            values, names = genes_of(X, layer)
            for note in notes:
                warnings.warn(note, stacklevel=4)
        elif not is_frame(X):
            values = validate_data(
                self, X, reset=reset, accept_sparse=["csr", "csc"], ensure_all_finite=False
            )
            return values, np.ones(values.shape[1], bool)
        else:
            frame = as_pandas(X)
            if fitted is not None:
                frame = _known_columns(frame, list(fitted))
            elif not (reset and frame.columns.has_duplicates):
                values = self._check_numbers(frame, reset=reset)
                values = values.tocsr() if sparse.issparse(values) else values
                return values, np.ones(values.shape[1], bool)
            values = as_matrix(frame, new_rows=not reset)[0]
            names = list(map(str, frame.columns))
        if sparse.issparse(values) and values.format == "coo":
            values = values.tocsr()
        values = self._check_named(values, names, reset=reset)
        if fitted is None:
            return values, np.ones(values.shape[1], bool)
        return values, places_of(distinct(names), list(fitted)) >= 0

    def _linear_predictor(self, X: TableLike) -> np.ndarray:
        check_is_fitted(self)
        cells, present = self._numbers(X, reset=False)
        scale = self._normalization
        values = dense_columns(cells, self._genes)
        check_values(values, self.panel_)
        notes = scale.mismatch(values)
        totals = None
        if scale.total is not None:
            check_values(cells, names_or_positions(self._column_names, cells.shape[1]))
            totals = scale.whole_totals(totals_of(cells), present, notes)
        for note in notes:
            warnings.warn(note, stacklevel=3)
        return scale.apply(values, totals) @ self.coef_[:, self._genes].T + self.intercept_


def known_mean(values: ArrayLike, weights: np.ndarray) -> np.ndarray:
    """Over the classes that are described, or NaN if none is."""
    return np.ma.filled(np.ma.average(np.ma.masked_invalid(np.asarray(values)), 0, weights), np.nan)


def _known_columns(frame: pd.DataFrame, fitted: list[str]) -> pd.DataFrame:
    """The fitted ones, since others may hold anything. At least one, for an error to name."""
    names = list(map(str, frame.columns))
    known = {names[j] for j in places_of(distinct(names), fitted) if j >= 0}
    return frame.iloc[:, [j for j, name in enumerate(names) if name in known] or [0]]
