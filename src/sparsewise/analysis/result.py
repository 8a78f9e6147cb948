"""`Analysis`, the result of `analyze`."""

import os
import warnings
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from sparsewise._files import check_outputs, replacing
from sparsewise._text import printable
from sparsewise.analysis.request import as_data, cluster_of
from sparsewise.analysis.rows import RowsInMemory
from sparsewise.data.annotated import is_annotated
from sparsewise.models.predictions import Extras, predicted, read_for
from sparsewise.models.scoring import score_file
from sparsewise.models.table_model import TableModel
from sparsewise.outcomes.scores import Predicted, Scores
from sparsewise.panels.marker_panel import MarkerPanel
from sparsewise.report.account import account_of, as_frame, as_record
from sparsewise.report.equation import equation_of
from sparsewise.report.findings import Findings, HeldOut
from sparsewise.spelling import spelled, spelling_errors
from sparsewise.tables.reading.options import as_reading, as_texts

if TYPE_CHECKING:
    from sparsewise.plot.curves import Parts


class Analysis:
    """What `analyze` found. Printing it gives the command's summary, and a notebook shows tables.

    In memory it refers to the table, for `held_out`. A pickle of it leaves the table behind.

    Attributes
    ----------
    selected : list of str, or dict of such lists
        The selected columns, strongest first.
    table : data frame
        Each term's figures.
    notes : list of str
        What was assumed, set aside or filled in.
    model
        What `sparsewise.save` stores.
    held_out : data frame
        Each row's prediction by an analysis that never saw it.
    panel : MarkerPanel or None

    Examples
    --------
    >>> import sparsewise as sw
    >>> from sklearn.datasets import load_diabetes
    >>> patients = load_diabetes(as_frame=True).frame
    >>> study = sw.analyze(patients[:350], "target", holdout=False)
    >>> study.predict(patients[350:]).shape
    (92, 1)
    >>> study.score(patients[350:])["r2"]["value"] > 0.4
    True
    """

    def __init__(
        self, _findings: Findings, _rows: RowsInMemory | None = None, _index: pd.Index | None = None
    ) -> None:
        self._findings = _findings
        self._rows = _rows
        self._index = _index

    def __getstate__(self) -> dict[str, object]:
        findings = self._findings
        if (held_out := findings.held_out) is not None:  # of which only the scores are no rows
            empty = Predicted._make(part[..., :0] for part in held_out.predicted)
            findings = replace(findings, held_out=held_out._replace(predicted=empty))
        return {"_findings": findings, "_rows": None, "_index": None}

    def __repr__(self) -> str:
        return "\n".join(map(printable, account_of(self._findings).as_lines()))

    def _repr_html_(self) -> str:
        return account_of(self._findings).as_fragment()

    @property
    def selected(self) -> list[str] | dict[str, list[str]]:
        """The selected columns, strongest first; by class or target if there are several lists."""
        return self.to_dict()["selected"]

    @property
    def notes(self) -> list[str]:
        """What was assumed, set aside or filled in."""
        return self._findings.all_notes

    @property
    def table(self) -> pd.DataFrame:
        """A row for each term, indexed by its name, and by class or target if there are several.

        `shrunk_coefficient` is in the table's units, and `shrunk_per_std` is for one standard
        deviation of the term. The penalty has drawn both towards 0. Where a coefficient's
        exponential is a ratio, there is also a column such as `shrunk_hazard_ratio`.

        With intervals it has the columns of `Inference.table` too, and any ratios with their ends.
        Each level is then set against its column's `reference`. For a panel it is `markers_`.

        A curve or a pair has one row, with its test as a whole and no coefficient. The effects in
        any subgroups come last.
        """
        return as_frame(self._findings)

    @property
    def model(self) -> TableModel:
        """What `out` saves: the coefficients with the table's preprocessing, and no rows."""
        return self._findings.model

    @property
    def panel(self) -> MarkerPanel | None:
        """The fitted `MarkerPanel` if one was asked for, and otherwise None."""
        return self._findings.panel

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """Each row's prediction by an analysis of the other rows, in five outer folds.

        Encoding, tuning and the verdict are all repeated, which takes about five times as long
        as one analysis unless `holdout` has done it. The index is that of a pandas frame, or else
        the row's position. Rows without a target are left out.
        """
        if self._rows is None:
            raise ValueError(
                "held_out needs the rows in memory, which a folder or a pickled Analysis does not "
                "have. Analyze one file or a data frame."
            )
        columns = self.model.outcome.columns(self._outer.predicted.values[0])
        frame = pd.DataFrame(dict(columns), self._rows.table.rows[self._outer.rows])
        frame = frame.sort_index(kind="stable")
        return frame if self._index is None else frame.set_axis(self._index[frame.index])

    @cached_property
    def _outer(self) -> HeldOut:
        if self._findings.held_out is not None:
            return self._findings.held_out
        assert self._rows is not None
        with cluster_of(self._findings.options):
            return self._rows.held_out(self.model)

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return deepcopy(as_record(self._findings))

    @spelling_errors()
    def predict(
        self,
        data: object,
        *,
        drop: str | Iterable[str] = (),
        times: float | Iterable[float] = (),
        offset: str | None = None,
        exposure: str | None = None,
        strata: str | None = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """The table that `sparsewise predict` writes, for a frame, AnnData, file or folder.

        Columns are matched by name. The options are that command's flags, such as `times`,
        `sheet` or `transpose`. Whatever had to be assumed gives a warning.
        """
        data, options, notes = as_data(data), as_reading(**reading), list[str]()
        extras = Extras.of(times, offset=offset, exposure=exposure, strata=strata)
        if isinstance(data, Path) and data.is_dir():
            from sparsewise.models.folder_predictions import predict_folder

            parts = list(predict_folder(self.model, data, options, as_texts(drop), notes, extras))
        else:
            source = read_for(self.model, data, options, as_texts(drop))
            parts = [predicted(extras.applied_to(self.model), source, options, notes, extras.times)]
        _warn(notes)
        frame = pd.concat([pd.DataFrame(dict(part)) for part in parts], ignore_index=True)
        index = index_of(data, options.transpose)
        return frame if index is None else frame.set_axis(index)

    @spelling_errors()
    def score(
        self,
        data: object,
        *,
        drop: str | Iterable[str] = (),
        times: float | Iterable[float] = (),
        **reading: Any,
    ) -> Scores:
        """Scores on a data frame or file that has the target, and any column of weights.

        They are those of `holdout` in the JSON, each with its `value`, the `low` and `high` ends of
        a 95% interval, and the `null` model's value. With `times`, a survival model's risks are
        scored at those too.
        """
        data, options, notes = as_data(data), as_reading(**reading), list[str]()
        if isinstance(data, Path) and data.is_dir():
            raise ValueError("A score needs the data in memory. Give one file, not a folder.")
        scores = score_file(
            self.model, data, options, as_texts(drop), notes, times=Extras.of(times).times
        )
        _warn(notes)
        return scores

    def report(self, file: str | os.PathLike[str]) -> None:
        """Write the page that `--report` does."""
        check_outputs({".html": Path(file)}, [])
        with replacing(Path(file)) as draft:
            draft.write_text(self._page(), "utf-8")

    @property
    def _parts(self) -> "Parts":
        """What `plot.curves` draws."""
        from sparsewise.report.drawings import parts_of

        return parts_of(self._findings)

    def _page(self) -> str:
        # These load Matplotlib.
        from sparsewise.analysis.other_models import slider_for
        from sparsewise.report.drawings import drawings
        from sparsewise.report.page import render

        findings = self._findings
        table = None if self._rows is None else self._rows.table
        slider = None if findings.tuning is None else slider_for(findings, table)
        return render(account_of(findings), list(drawings(findings)), slider, equation_of(findings))


def index_of(data: object, transposed: bool) -> pd.Index | None:
    """What names the rows, where the user's data have that."""
    if isinstance(data, pd.DataFrame) and not transposed:
        return data.index
    return getattr(data, "obs_names", None) if is_annotated(data) else None


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(spelled(note), stacklevel=4)
