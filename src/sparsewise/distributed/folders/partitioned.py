"""A folder of Parquet files as a table to fit, once a first pass has surveyed it. Needs Dask."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from dask import delayed

from sparsewise._checks import CVLike
from sparsewise.data.checks import as_weights
from sparsewise.data.dataset import Dataset
from sparsewise.distributed.folders import sample, survey
from sparsewise.distributed.folders.encoding import MarkedEncoding
from sparsewise.distributed.folders.parquet_folder import Folder
from sparsewise.distributed.folders.schema import NUMBERS, TEXT
from sparsewise.distributed.folds import assigners, deal
from sparsewise.distributed.graphs import reduction
from sparsewise.distributed.partition import MOST_COLUMNS, check_width, gather, joined, stacked
from sparsewise.distributed.rows import DaskRows
from sparsewise.distributed.surveyed import Classes, Surveyed, find_classes
from sparsewise.distributed.surveyed import survey as survey_rows
from sparsewise.losses.catalogue import LossLike
from sparsewise.path.options import Options
from sparsewise.selection.folds import MomentFolds
from sparsewise.tables.triage import IDENTIFIER_NAME, IDENTIFIERS
from sparsewise.tables.triage import TEXT as FREE_TEXT
from sparsewise.terms.base import Levels, Variable
from sparsewise.terms.categories import coded_levels, in_order
from sparsewise.terms.encoding import Encoding


class PartitionedTable:
    """What a first pass finds. Columns are given by their names in `folder.kinds`.

    Attributes
    ----------
    n_rows, n_dropped : the rows with a target, and those without.
    target_values : the target's distinct values, or its first hundred; objects if they are text.
    columns, variables : the usable columns with their levels, and what they are encoded as.
    level_sizes : the number of rows at each level that is a variable.
    missing : the number of gaps in each usable numeric column that has any.
    set_aside : for each reason, the columns.
    identifier : the first of those that names the rows.
    lowest_target, offset_span : the least number in the target, and the range of any offset.
    effective_rows : as many unweighted rows as give a mean the same variance.
    n_groups : the number of groups, or None if there are none or too many to count.
    notes : on spellings that were taken as one.
    sample : all the rows of a small table, or evenly spaced ones and those with extreme targets.
        It is indexed by position among the rows with a target. It has the usable columns, the
        target, and any weights, group, offset and exposure, as floats or as categories.
    """

    def __init__(
        self,
        folder: Folder,
        target: str,
        *,
        drop: Sequence[str] = (),
        keep: Sequence[str] = (),
        categorical: Sequence[str] = (),
        weights: str | None = None,
        group: str | None = None,
        inputs: Mapping[str, str] = {},
    ) -> None:
        """`inputs` has the columns of any offset and exposure."""
        _check_roles(folder, target, {"weights": weights, **inputs})
        self._inputs = inputs
        self.notes = list(folder.notes)
        self._keep = keep
        self._categorical = categorical
        self._codes = {name for name in folder.categories if folder.kinds.get(name) == NUMBERS}
        taken = {*drop, target, weights, group, *inputs.values()}
        names = [name for name in folder.kinds if name not in taken]
        found, sampled = self._survey(folder, names, target, weights, group)
        self._describe_target(target, found[target])
        self.n_dropped = folder.n_rows - self.n_rows
        _check_values(found, self.n_rows, weights, group)
        _check_inputs(found, self.n_rows, inputs)
        self.effective_rows = self.n_rows if weights is None else found[weights].effective_count
        offset = found[inputs["offset"]] if "offset" in inputs else None
        self.offset_span = 0.0 if offset is None else offset.high - offset.low
        self.set_aside: dict[str, list[str]] = {}
        usable = {name: found[name] for name in names if self._admit(name, found, folder)}
        if not usable:
            raise ValueError("No column is left to explain the target; add some.")
        naming = {*self.set_aside.get(IDENTIFIERS, []), *self.set_aside.get(FREE_TEXT, [])}
        self.identifier = next((name for name in names if name in naming), None)
        self.n_groups = len(self._rows.group_sizes or ()) or None
        self._describe(usable)
        roles = [name for name in (target, weights, group, *inputs.values()) if name]
        self.sample = self._respelled(
            sampled.rows()[list(dict.fromkeys([*usable, *roles]))], target
        )
        self.is_spaced = self.sample.index.isin(sampled.spaced.index)

    def _survey(
        self, folder: Folder, names: list[str], target: str, weights: str | None, group: str | None
    ) -> tuple[survey.Survey, sample.Sample]:
        labels = {*self._categorical, *self._codes}
        as_text = {name for name in names if folder.kinds[name] == TEXT or name in labels}
        read = [name for name in names if name in as_text or folder.kinds[name] == NUMBERS]
        if len(read) > MOST_COLUMNS:
            check_width(len(read))
        read += filter(None, [target, weights, group, *self._inputs.values()])
        if group:
            as_text.add(group)
        if folder.kinds[target] == TEXT:
            as_text.add(target)
        frame = folder.frame(read, as_text, target)
        self._rows = DaskRows(
            frame,
            frame[target],
            sample_weight=frame[weights] if weights else None,
            groups=frame[group] if group else None,
            labelled=target in as_text,
            **{role: frame[name] for role, name in self._inputs.items()},
        )
        parts = frame.to_delayed(optimize_graph=False)
        surveys = [delayed(survey.survey)(part) for part in parts]
        step = sample.step_for(folder.n_rows, len(read))
        samples = [delayed(partial(sample.take, target, step))(part) for part in parts]
        found, sampled = self._rows.measure(
            reduction(survey.combine, surveys), reduction(partial(sample.combine, target), samples)
        )
        return found, sampled

    def _respelled(self, rows: pd.DataFrame, target: str) -> pd.DataFrame:
        """With text as categories, spelled as in `columns` and `target_values`."""
        spellings = {**self._encoding.spellings, target: self._classes or {}}
        respelled = rows.copy(deep=False)
        for name in rows.select_dtypes(exclude="number"):
            levels = spellings.get(name, {})
            respelled[name] = pd.Categorical([levels.get(text, text) for text in rows[name]])
        return respelled

    def _describe_target(self, name: str, found: survey.Numbers | survey.Labels) -> None:
        if isinstance(found, survey.Numbers):
            self.n_rows = found.present
            self.target_values = np.sort(found.sample)
            self.lowest_target = found.low
            self._classes = None
        else:
            self._classes = found.levels(name, self.notes)
            self.lowest_target = np.nan
            self.target_values = np.array(sorted(set(self._classes.values())), object)
            self.n_rows = sum(self._rows.lengths)
        if len(self.target_values) < 2:
            reason = "constant" if self.n_rows else "empty"
            raise ValueError(f"The target column {name!r} is {reason}; choose another.")

    def _admit(self, name: str, found: survey.Survey, folder: Folder) -> bool:
        """Whether the column is usable. If not, it is set aside."""
        column = found.get(name)
        insisted = name in self._categorical
        first = name == next(iter(folder.kinds))
        reason = folder.kinds[name] if column is None else column.unusable_because(name, first)
        if isinstance(column, survey.Labels):
            if insisted and column.crowded:
                raise ValueError(f"--categorical {name!r} is refused for {survey.CROWDED}.")
            if insisted and reason not in ("empty", "constant"):
                return True
            if not (IDENTIFIER_NAME.fullmatch(name) or name in self._codes):
                column.refuse_numbers(name)
        if reason is None or (reason == IDENTIFIERS and name in self._keep):
            return True
        if name in self._keep:
            raise ValueError(f"--keep {name!r} cannot be a variable ({reason}); leave it out.")
        self.set_aside.setdefault(reason, []).append(name)
        return False

    def _describe(self, usable: survey.Survey) -> None:
        text = {name for name, column in usable.items() if isinstance(column, survey.Labels)}
        levels = {name: usable[name].levels(name, self.notes) for name in usable if name in text}
        self.columns: Levels = dict.fromkeys(usable)
        for name, spellings in levels.items():
            self.columns[name] = in_order(spellings.values())
        self.variables = [
            Variable(name, level)
            for name, own in self.columns.items()
            for level in ([None] if own is None else coded_levels(own))
        ]
        sizes = Counter[tuple[str, str | None]]()
        for name, spellings in levels.items():
            for spelling, level in spellings.items():
                sizes[name, level] += usable[name].counts[spelling]
        self.level_sizes = {v: sizes[v.column, v.level] for v in self.variables if v.column in text}
        gaps = {name: self.n_rows - usable[name].present for name in usable if name not in text}
        self.missing = {name: count for name, count in gaps.items() if count}
        with_gaps = np.flatnonzero([variable.column in self.missing for variable in self.variables])
        provisional = np.zeros(len(self.variables))
        provisional[with_gaps] = [np.median(usable[name].sample) for name in self.missing]
        encoding = Encoding.of_columns(self.columns, provisional)
        self._encoding = MarkedEncoding(encoding, provisional, levels, with_gaps)
        self._rows.read_with(encode=self._encoding)

    def check_width(self, n_folds: int) -> None:
        check_width(self._encoding.width, n_folds)

    def folds(self, splitter: CVLike) -> MomentFolds:
        """The second pass. Each fold's gaps are filled with the means of its training rows."""
        self._rows.assigners = assigners(self._rows, splitter)
        names = self._encoding.names_of_columns(tuple(map(str, self.variables)))
        return MomentFolds(self._rows.summarize(names), self._encoding.fill)

    def find_classes(self, swapped: bool = False) -> Classes:
        """A pass, after which the target is read as two classes, in sorted order or `swapped`."""

        def codes(found: np.ndarray) -> np.ndarray:
            spelt = found if self._classes is None else [self._classes[text] for text in found]
            return np.searchsorted(self.target_values, spelt) ^ swapped

        return find_classes(self._rows, label_of=codes)

    def surveyed(
        self, splitter: CVLike, seed: int, loss: LossLike, options: Options
    ) -> tuple[Surveyed, Options]:
        """What `folds` is to squared loss, for those that take more passes."""
        deal(self._rows, splitter, seed)
        names = tuple(map(str, self.variables))
        return survey_rows(self._rows, loss, options, names, self._encoding)

    def in_memory(self, fills: np.ndarray) -> Dataset:
        """All the rows, by a pass."""
        rows = stacked(self._rows.reduce(gather, joined))
        count = len(self.variables)
        places = self._encoding.with_gaps
        X = rows.X[:, :count]
        X[:, places] = np.where(rows.X[:, count:], fills[places], X[:, places])
        return replace(rows, X=X, weights=as_weights(rows.weights, len(X)))


def _check_roles(folder: Folder, target: str, numeric: Mapping[str, str | None]) -> None:
    if folder.kinds[target] not in (NUMBERS, TEXT):
        raise ValueError(f"The target column {target!r} is {folder.kinds[target]}; choose another.")
    for role, name in numeric.items():
        if name and folder.kinds[name] != NUMBERS:
            raise ValueError(f"--{role} {name!r} does not hold numbers; choose another column.")


def _check_values(
    found: survey.Survey, n_rows: int, weights: str | None, group: str | None
) -> None:
    if weights and (found[weights].present < n_rows or found[weights].low < 0):
        raise ValueError(
            f"--weights {weights!r} is missing or negative in some row. "
            "Give every row a weight of 0 or more."
        )
    if weights and not found[weights].high:
        raise ValueError(f"--weights {weights!r} is 0 for every row; choose another column.")
    if group and found[group].blanks:
        raise ValueError(f"--group {group!r} is missing in some row. Give every row a group.")


def _check_inputs(found: survey.Survey, n_rows: int, inputs: Mapping[str, str]) -> None:
    for role, name in inputs.items():
        if found[name].present < n_rows or (role == "exposure" and found[name].low <= 0):
            wrong = "missing" if found[name].present < n_rows else "0 or less"
            raise ValueError(f"--{role} {name!r} is {wrong} in some row. Correct or delete those.")
