"""`Inference`, the result of `infer`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from sparsewise.terms.encoding import Encoding

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from sparsewise.plot.intervals import Intervals


class Run(NamedTuple):
    """What `infer` really did, so that no account of it has to guess."""

    rows: np.ndarray  # that the estimates rest on, as positions in those given; none for moments
    n_rows: int  # how many those are
    n_informative: int  # the same, but at most twice the events or the rarer class
    imputations: int  # the completed tables that were pooled; 0 if no gap was imputed
    imputed: list[str]  # the columns whose gaps were drawn anew in each of those
    filled: list[str]  # the columns whose gaps hold one value, as in the model
    screened: bool  # or else all the columns were fitted at once
    errors: str  # how the standard errors were computed, as a noun phrase
    encoding: Encoding  # of the variables, with the reference levels
    positions: np.ndarray  # for each row of the table, its variable there; -1 for a joint test
    columns: list[str]  # for each row of the table, its group in the encoding
    scales: np.ndarray  # for each variable, its standard deviation
    kept: list[str]
    adjusted_for: list[str]  # the columns in the unpenalized fit that every estimate starts from
    confounders: list[str]  # after screening, those that a kept one is adjusted for as well
    ratio_name: str | None  # of an estimate's exponential, if that means something
    cautions: list[tuple[str, list[str], str]]  # for some notes: their kind, columns and text


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Inference:
    """Estimates free of shrinkage, with intervals and tests. It is made by `infer`.

    Attributes
    ----------
    table : data frame
        A row for each column of X, or for each level but the reference of a categorical one:
        `estimate`, `std_error`, `low`, `high`, `p_value` and `q_value`, in the units of X. What was
        not tested has NaN, and a p-value of 1. A row's p-value is its own, and its q-value is its
        column's. A column with three levels or more has a further row, under its own name, with
        the joint test of them all and no estimate.
    ratios : data frame or None
        The exponentials of `estimate`, `low` and `high`: odds, rate, mean or hazard ratios.
    selected : list of str
        The columns whose q-value is at most `fdr`, in the order of X.
    near_duplicates : dict
        For a selected column that cannot be told from some others, those others. One of them all
        matters, and the column's figures are for the model without the others.
    references : dict
        For each categorical column, the level that the others are set against.
    notes : list of str
        What may make the figures wrong, and what could not be estimated.
    errors : str
        How the standard errors were computed. One method serves the whole table.
    fdr : float
        The false discovery rate that `selected` holds.
    level : float
        The confidence level of the intervals.

    Examples
    --------
    >>> import sparsewise as sw
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, benign = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> found = sw.infer(X[["mean radius", "mean texture"]], benign)
    >>> found.selected
    ['mean radius', 'mean texture']
    >>> found.ratios.loc["mean radius"].round(2).to_dict()  # an odds ratio
    {'estimate': 0.35, 'low': 0.28, 'high': 0.42}
    """

    table: pd.DataFrame
    selected: list[str]
    near_duplicates: dict[str, list[str]]
    references: dict[str, str]
    notes: list[str]
    fdr: float
    level: float
    _run: Run

    def __repr__(self) -> str:
        lines = [f"{len(self.selected)} selected at a false discovery rate of {self.fdr:g}"]
        # Beside a level, its column's q-value would pass for the level's own.
        table = self.table.assign(q_value=self.table.q_value.mask(self._has_joint_test))
        if self._shown.any():
            text = table[self._shown].to_string(float_format="{:.3g}".format, na_rep="")
            lines += map(str.rstrip, text.splitlines())
        return "\n".join([*lines, f"The tests use {self.errors}.", *self.notes])

    @property
    def errors(self) -> str:
        return self._run.errors

    @property
    def _has_joint_test(self) -> np.ndarray:
        """A mask of the table's rows whose column has a further row for that."""
        columns = np.array(self._run.columns, object)
        joint = self._run.positions < 0
        return pd.Index(columns).isin(columns[joint]) & ~joint

    @property
    def _shown(self) -> np.ndarray:
        return pd.Index(self._run.columns).isin([*self.selected, *self._run.kept])

    @property
    def ratios(self) -> pd.DataFrame | None:
        logs = self.table[["estimate", "low", "high"]]
        return None if self._run.ratio_name is None else np.exp(logs.clip(upper=700))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the intervals with the least p-values, per standard deviation of their columns."""
        from sparsewise.plot.intervals import draw_intervals

        return draw_intervals(self._intervals(), ax)

    def _intervals(self) -> "Intervals":
        from sparsewise.plot.intervals import Intervals

        in_doubt = self._has_joint_test & (self.table.p_value > 1 - self.level)
        rows = self.table.assign(
            scale=self._run.scales[self._run.positions],
            shown=self._shown,
            chosen=(self.table.q_value <= self.fdr) & ~in_doubt,
        ).dropna()
        rows = rows.sort_values(["shown", "p_value"], ascending=[False, True], kind="stable")
        values = rows[["estimate", "low", "high"]].to_numpy() * rows[["scale"]].to_numpy()
        return Intervals(list(map(str, rows.index)), values, rows.chosen.to_numpy(), self.level)
