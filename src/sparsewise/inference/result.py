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

    rows: np.ndarray  # that the estimates rest on, as positions in the rows given
    n_rows: int  # how many those are
    n_informative: int  # the same, but at most twice the events or the rarer class
    complete_in: list[str]  # the columns for whose gaps rows were left out
    filled: list[str]  # the columns that have filled gaps in the rows used
    screened: bool  # or else all the columns were fitted at once
    errors: str  # how the standard errors were computed, as a noun phrase
    encoding: Encoding  # of the variables, with the reference levels
    positions: np.ndarray  # for each row of the table, its variable there; -1 for a joint test
    columns: list[str]  # for each row of the table, its group in the encoding
    scales: np.ndarray  # for each variable, its standard deviation
    kept: list[str]
    adjusted_for: list[str]  # the columns in the unpenalized fit that every estimate starts from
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
        not tested has NaN, and a p-value of 1. Levels and groups share their one test.
    ratios : data frame or None
        The exponentials of `estimate`, `low` and `high`: odds, rate or hazard ratios.
    selected : list of str
        The columns whose q-value is at most `fdr`, in the order of X.
    near_duplicates : dict
        For a selected column that cannot be told from some others, those others. One of them all
        matters, and the column's figures are for the model without the others.
    references : dict
        For each categorical column, the level that the others are set against.
    notes : list of str
        What may make the figures wrong, and what could not be estimated.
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
        shown = self.table[self._shown]
        heading = f"{len(self.selected)} selected at a false discovery rate of {self.fdr:g}"
        table = [shown.to_string(float_format="{:.3g}".format)] if len(shown) else []
        return "\n".join([heading, *table, *self.notes])

    @property
    def _shown(self) -> np.ndarray:
        return np.isin(self._run.columns, [*self.selected, *self._run.kept])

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

        rows = self.table.assign(scale=self._run.scales, shown=self._shown).dropna()
        rows = rows.assign(chosen=rows.q_value <= self.fdr)
        rows = rows.sort_values(["shown", "p_value"], ascending=[False, True], kind="stable")
        values = rows[["estimate", "low", "high"]].to_numpy() * rows[["scale"]].to_numpy()
        return Intervals(list(map(str, rows.index)), values, rows.chosen.to_numpy(), self.level)
