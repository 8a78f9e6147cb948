"""`Analysis`, the result of `analyze`."""

import os
import warnings
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from sparsewise._files import check_outputs, replacing
from sparsewise._text import printable
from sparsewise.analysis import panel_summary, summary
from sparsewise.analysis.findings import HeldOut
from sparsewise.analysis.held_out import as_frame, outer_folds
from sparsewise.analysis.metrics import Predicted
from sparsewise.analysis.new_scores import score_file
from sparsewise.analysis.panel import examine_panel
from sparsewise.analysis.request import Request, as_source
from sparsewise.data.annotated import is_annotated
from sparsewise.models.predictions import Extras, predicted, read_for
from sparsewise.report.listing import Listing, render_fragment
from sparsewise.tables.reading.options import as_reading, as_texts
from sparsewise.tables.table import Table

if TYPE_CHECKING:
    from sparsewise.report.page import Drawing
    from sparsewise.report.slider import Slider


class Analysis:
    """What `analyze` found. Printing it gives the command's summary, and a notebook shows tables.

    In memory it refers to the table, for `held_out`. A pickle of it leaves the table behind.
    """

    _summary: Any = summary  # what puts the findings into words

    def __init__(
        self,
        _findings: Any,
        _request: Request,
        _table: Table | None = None,
        _index: Any = None,
    ) -> None:
        self._findings, self._request, self._table, self._index = (
            _findings,
            _request,
            _table,
            _index,
        )

    def __getstate__(self) -> dict[str, Any]:
        findings = self._findings
        if (held_out := findings.held_out) is not None:  # of which only the scores are no rows
            empty = Predicted._make(part[..., :0] for part in held_out.predicted)
            findings = replace(findings, held_out=held_out._replace(predicted=empty))
        return {"_findings": findings, "_request": self._request, "_table": None, "_index": None}

    def __repr__(self) -> str:
        return "\n".join(map(printable, summary.as_lines(*self._words())))

    def _repr_html_(self) -> str:
        warned, answer, listings, caveats, notes = self._words()
        paragraphs = [*caveats, *(f"Note: {note}" for note in notes)]
        return render_fragment(warned, answer, listings, paragraphs)

    def _words(self) -> tuple[list[str], list[str], list[Listing], list[str], list[str]]:
        """The warnings, the answer, the tables, the caveats and the other notes."""
        findings, words = self._findings, self._summary
        warned = [caution.message for caution in findings.warnings]
        answer = [words.finding(findings), words.headline(findings)]
        notes = [note for note in findings.notes if note not in warned]
        return warned, answer, words.listings(findings), words.caveats(findings), notes

    @property
    def selected(self) -> list[str] | dict[str, list[str]]:
        """The selected columns, strongest first; by class or target if there are several lists."""
        return self.to_dict()["selected"]

    @property
    def notes(self) -> list[str]:
        """What was assumed, set aside or filled in."""
        return list(self._findings.notes)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each term, indexed by its name, and by class or target if there are several.

        `shrunk_coefficient` is in the table's units, and `shrunk_per_std` is for one standard
        deviation of the term. The penalty has drawn both towards 0. Counts and survival times also
        have `shrunk_rate_ratio` or `shrunk_hazard_ratio`.

        With intervals it has the columns of `Inference.table` too, and any ratios with their ends.
        Each level is then set against its column's `reference`. For a panel it is `markers_`.
        """
        return self._summary.as_frame(self._findings)

    @property
    def model(self) -> Any:
        """What `out` saves: the coefficients with the table's preprocessing, and no rows."""
        return self._findings.model

    @property
    def panel(self) -> Any:
        """The fitted `MarkerPanel` if one was asked for, and otherwise None."""
        return getattr(self._findings, "panel", None)

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """Each row's prediction by an analysis of the other rows, in five outer folds.

        Encoding, tuning and the verdict are all repeated, which takes about five times as long
        as one analysis unless `holdout` has done it. The index is that of a pandas frame, or else
        the row's position. Rows without a target are left out.
        """
        if self._table is None:
            raise ValueError(
                "held_out needs the rows in memory, which a folder or a pickled Analysis does not "
                "have. Analyze one file or a data frame."
            )
        frame = as_frame(self.model, self._outer, self._table.rows)
        return frame if self._index is None else frame.set_axis(self._index[frame.index])

    @cached_property
    def _outer(self) -> HeldOut:
        assert self._table is not None
        with self._request.cluster() if self._findings.held_out is None else nullcontext():
            return self._findings.held_out or outer_folds(
                self._table, self._request, self._findings, 1
            )

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return deepcopy(self._summary.as_record(self._findings)) | self._how_it_was_made()

    def _how_it_was_made(self) -> dict[str, Any]:
        provenance = self._request.provenance
        assert provenance is not None
        methods = self._summary.methods(self._findings, self._request)
        return {"methods": methods, "provenance": provenance._asdict()}

    def predict(
        self,
        data: Any,
        *,
        drop: Any = (),
        times: Any = (),
        offset: str | None = None,
        exposure: str | None = None,
        strata: str | None = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """The table that `sparsewise predict` writes, for a frame, AnnData, file or folder.

        Columns are matched by name. The options are that command's flags, such as `times`,
        `sheet` or `transpose`. Whatever had to be assumed gives a warning.
        """
        data, options, notes = as_source(data), as_reading(**reading), list[str]()
        extras = Extras.of(times, offset=offset, exposure=exposure, strata=strata)
        if isinstance(data, Path) and data.is_dir():
            from sparsewise.models.folder_predictions import predict_folder

            parts = list(predict_folder(self.model, data, options, as_texts(drop), notes, extras))
        else:
            source = read_for(self.model, data, options, as_texts(drop))
            parts = [predicted(extras.applied_to(self.model), source, options, notes, extras.times)]
        _warn(notes)
        frame = pd.concat([pd.DataFrame(dict(part)) for part in parts], ignore_index=True)
        if is_annotated(data):
            return frame.set_axis(data.obs_names)
        indexed = isinstance(data, pd.DataFrame) and not options.transpose
        return frame.set_axis(data.index) if indexed else frame

    def score(self, data: Any, *, drop: Any = (), **reading: Any) -> dict[str, dict[str, float]]:
        """Scores on a data frame or file that has the target, and any column of weights.

        They are those of `holdout` in the JSON, each with its `value`, the `low` and `high` ends of
        a 95% interval, and the `null` model's value.
        """
        data, options, notes = as_source(data), as_reading(**reading), list[str]()
        if isinstance(data, Path) and data.is_dir():
            raise ValueError("A score needs the data in memory. Give one file, not a folder.")
        scores = score_file(self.model, data, options, as_texts(drop), notes, None)
        _warn(notes)
        return scores

    def report(self, file: str | os.PathLike[str]) -> None:
        """Write the page that `--report` does."""
        check_outputs({".html": Path(file)}, [])
        with replacing(Path(file)) as draft:
            draft.write_text(self._page(), "utf-8")

    def _page(self) -> str:
        from sparsewise.report.page import Page, render  # which loads Matplotlib

        warned, (finding, headline), listings, caveats, notes = self._words()
        title, score = self._summary.title(self._findings), self._summary.key_score(self._findings)
        texts = title, headline, warned, finding, score, listings, caveats, notes
        return render(Page(*texts, *self._pictures(), **self._how_it_was_made()))

    def _pictures(self) -> tuple[list["Drawing"], "Slider | None"]:
        from sparsewise.analysis.drawings import drawings
        from sparsewise.analysis.other_models import slider_for
        from sparsewise.analysis.risk_curves import risk_curves

        findings, table, curves = self._findings, self._table, []
        if table is not None and table.is_survival:
            curves = risk_curves(table, findings, lambda: self._outer)
        return list(drawings(findings, curves)), slider_for(findings, table)


class PanelAnalysis(Analysis):
    _summary = panel_summary

    @cached_property
    def _outer(self) -> HeldOut:
        if self._findings.held_out is not None:
            return self._findings.held_out
        assert self._table is not None
        with self._request.cluster():
            found = examine_panel(self._table, replace(self._request, holdout=True)).held_out
        assert found is not None
        return found

    def _pictures(self) -> tuple[list["Drawing"], None]:
        from sparsewise.analysis.drawings import panel_drawings

        return list(panel_drawings(self.panel)), None


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=3)
