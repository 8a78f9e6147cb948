"""A fitted panel: its results as tables, and its use on new cells."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsewise._checks import Matrix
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
        names, places = pd.Index(self.panel_, name="gene"), np.arange(len(self._genes))
        rest = self._shares[:, None] * (np.arange(len(self._shares))[:, None] != self._owners)
        columns = {
            "class": self.classes_[self._owners],
            "direction": np.where(self._signs > 0, "high", "low"),
            "detected_in_class": self._detection[self._owners, places],
            "detected_elsewhere": np.average(self._detection, 0, rest),
            "alternative": [
                "".join(self._named(row[:1][row[:1] >= 0])) for row in self._alternatives
            ],
            "correlation": self._likeness[:, 0],
        }
        return pd.DataFrame(columns, names)

    @property
    def means_(self) -> pd.DataFrame:
        """Each gene's mean in each class, after `normalize`; a row for each class."""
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
        if (rates := self._rates()) is None:
            return None
        return dict(zip(self.classes_.tolist(), rates.diagonal().tolist(), strict=True))

    @property
    def confused_(self) -> pd.DataFrame | None:
        """Where a `share` of 5% or more of one `class` is `taken_for` another; the worst first."""
        if (rates := self._rates()) is None:
            return None
        true, guessed = np.nonzero((rates >= CONFUSED) & ~np.eye(len(rates), dtype=bool))
        pairs = {"class": self.classes_[true], "taken_for": self.classes_[guessed]}
        table = pd.DataFrame(pairs | {"share": rates[true, guessed]})
        return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)

    def transform(self, X: Any) -> Any:
        """The panel's columns, in the training order and with their values unchanged."""
        check_is_fitted(self)
        genes = np.sort(self._genes)
        check_values(values := self._numbers(X, reset=False)[0][:, genes], self._named(genes))
        return values

    def _rates(self) -> np.ndarray | None:
        check_is_fitted(self)
        if self._confusion is None:
            return None
        totals = self._confusion.sum(axis=1, keepdims=True)
        return self._confusion / np.where(totals > 0, totals, np.nan)

    def _named(self, genes: np.ndarray) -> list[str]:
        names = self._column_names
        return [f"x{j}" if names is None else str(names[j]) for j in genes.tolist()]

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self._genes)

    def _needed_columns(self) -> np.ndarray:
        return self._get_support_mask()

    def _numbers(self, X: Any, *, reset: bool) -> tuple[Matrix, np.ndarray]:
        """X in its own type, with the training columns, and which of those it really has."""
        check_in_memory(X, "X")
        fitted = None if reset else self._column_names
        if is_annotated(X):
            notes: list[str] = []
            layer = None if reset else as_in_training(X, self._normalization.layer, notes)
            X, names = genes_of(X, layer)
            for note in notes:
                warnings.warn(note, stacklevel=4)
        elif not is_frame(X):
            options = {"accept_sparse": ["csr", "csc"], "ensure_all_finite": False}
            X = validate_data(self, X, reset=reset, **options)
            return X, np.ones(X.shape[1], bool)
        elif fitted is not None:  # other columns may hold anything
            names = list(map(str, (frame := as_pandas(X)).columns))
            known = {names[j] for j in places_of(distinct(names), list(fitted)) if j >= 0}
            found = [j for j, name in enumerate(names) if name in known] or [0]
            names, frame = [names[j] for j in found], frame.iloc[:, found]
            X = as_matrix(frame, new_rows=True)[0]
        elif reset and (frame := as_pandas(X)).columns.has_duplicates:
            X, names = as_matrix(frame)[0], list(map(str, frame.columns))
        else:
            X = self._check_numbers(X, reset=reset)
            return X.tocsr() if hasattr(X, "tocsr") else X, np.ones(X.shape[1], bool)
        X = self._check_named(X.tocsr() if hasattr(X, "row") else X, names, reset=reset)
        if fitted is None:
            return X, np.ones(X.shape[1], bool)
        return X, places_of(distinct(names), list(fitted)) >= 0

    def _linear_predictor(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        (X, present), scale, totals = self._numbers(X, reset=False), self._normalization, None
        values = dense_columns(X, self._genes)
        check_values(values, self.panel_)
        notes = scale.mismatch(values)
        if scale.total is not None:
            check_values(X, names_or_positions(self._column_names, X.shape[1]))
            totals = scale.whole_totals(totals_of(X), present, notes)
        for note in notes:
            warnings.warn(note, stacklevel=3)
        return scale.apply(values, totals) @ self.coef_[:, self._genes].T + self.intercept_
