"""The command's regression on a folder of Parquet files, in two passes. Needs Dask."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from dask import delayed
from sklearn.model_selection import GroupKFold, KFold

from sparsewise.data.variables import Levels, levels_of, variables_of
from sparsewise.estimators.l1.regressor import L1RegressorCV
from sparsewise.io.folders import survey
from sparsewise.io.folders.gaps import Encoder
from sparsewise.io.folders.parquet_folder import NUMBERS, TEXT, Folder
from sparsewise.io.tables.triage import IDENTIFIER_NAME, IDENTIFIERS
from sparsewise.io.tables.triage import TEXT as FREE_TEXT
from sparsewise.selection.dask_folds import assigners
from sparsewise.solvers.partitioned.columns import MOST_COLUMNS, check_width
from sparsewise.solvers.partitioned.graphs import reduction
from sparsewise.solvers.partitioned.moments import pool
from sparsewise.solvers.partitioned.rows import DaskRows


class PartitionedFit(NamedTuple):
    """Means and deviations are weighted, and follow the order of the table's `variables`."""

    model: L1RegressorCV  # as if fitted to an array of the variables
    fills: np.ndarray  # each variable's mean, which stands in for a value that is not known
    scales: np.ndarray  # its standard deviation, once filled
    target_scale: float


class PartitionedTable:
    """What a first pass finds. Columns are given by their names in `folder.kinds`.

    Attributes
    ----------
    n_rows, n_dropped : the rows with a target, and those without.
    target_values : the target's distinct values, or its first hundred.
    columns, variables : the usable columns with their levels, and what they are encoded as.
    missing : the number of gaps in each usable numeric column that has any.
    set_aside : for each reason, the columns.
    identifier : the first of those that names the rows.
    n_groups : the number of groups, or None if there are none or too many to count.
    notes : on spellings that were taken as one.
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
    ) -> None:
        _check_roles(folder, target, weights)
        self._keep, self._categorical = keep, categorical
        names = [name for name in folder.kinds if name not in {*drop, target, weights, group}]
        found = self._survey(folder, names, target, weights, group)
        self.n_rows, self.target_values = found[target].present, np.sort(found[target].sample)
        self.n_dropped = folder.n_rows - self.n_rows
        _check_values(found, target, weights, group)
        self.set_aside: dict[str, list[str]] = {}
        self.notes: list[str] = []
        usable = {name: found[name] for name in names if self._admit(name, found, folder)}
        if not usable:
            raise ValueError("No column is left to explain the target; add some.")
        naming = {*self.set_aside.get(IDENTIFIERS, []), *self.set_aside.get(FREE_TEXT, [])}
        self.identifier = next((name for name in names if name in naming), None)
        self.n_groups = len(self._rows.group_sizes or ()) or None
        self._describe(usable)

    def _survey(
        self, folder: Folder, names: list[str], target: str, weights: str | None, group: str | None
    ) -> survey.Survey:
        as_text = {
            name for name in names if folder.kinds[name] == TEXT or name in self._categorical
        }
        read = [name for name in names if name in as_text or folder.kinds[name] == NUMBERS]
        if len(read) > MOST_COLUMNS:
            check_width(len(read))
        read += filter(None, [target, weights, group])
        frame = folder.frame(read, as_text | {group or ""}, target)
        self._rows = DaskRows(frame, *(name and frame[name] for name in (target, weights, group)))
        parts = map(delayed(survey.survey), frame.to_delayed(optimize_graph=False))
        (found,) = self._rows.measure(reduction(survey.combine, list(parts)))
        return found

    def _admit(self, name: str, found: survey.Survey, folder: Folder) -> bool:
        """Whether the column is usable. If not, it is set aside."""
        column, insisted = found.get(name), name in self._categorical
        first = name == next(iter(folder.kinds))
        reason = folder.kinds[name] if column is None else column.unusable_because(name, first)
        if isinstance(column, survey.Labels):
            if insisted and column.crowded:
                raise ValueError(f"--categorical {name!r} is refused for {survey.CROWDED}.")
            if insisted and reason not in ("empty", "constant"):
                return True
            if not IDENTIFIER_NAME.fullmatch(name):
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
            self.columns[name] = levels_of(np.array([*spellings.values()], object))
        self.variables = variables_of(self.columns)
        gaps = {name: self.n_rows - usable[name].present for name in usable if name not in text}
        self.missing = {name: count for name, count in gaps.items() if count}
        holed = np.flatnonzero([variable.column in self.missing for variable in self.variables])
        typical = np.array([np.median(usable[name].sample) for name in self.missing])
        self._encoder = Encoder(self.variables, levels, holed, typical)

    def fit(self, folds: int, seed: int, n_jobs: int | None = None) -> PartitionedFit:
        """The second pass, and the lasso that cross-validation picks by the 1se rule."""
        check_width(self._encoder.width, folds)
        factors = [float(variable.column not in self._keep) for variable in self.variables]
        splitter = GroupKFold if self._rows.grouped else KFold
        model = L1RegressorCV(
            penalty_factor=np.array(factors) if self._keep else None,
            standardize=True,
            cv=splitter(folds, shuffle=True, random_state=seed),
            rule="1se",
            n_jobs=n_jobs,
        )
        task = model._pose_lazily(np.empty((0, len(self.variables))))
        names = [str(self.variables[j]) for j in [*range(len(factors)), *self._encoder.holed]]
        by_fold = self._rows.summarize(assigners(self._rows, model.cv), self._encoder, names)
        model._tune_on_moments(task, by_fold, self._encoder.fill)
        unfilled = pool(by_fold)
        whole = self._encoder.fill(unfilled, unfilled)
        if not whole.deviation[-1]:
            raise ValueError("The target has one value in all rows of positive weight.")
        return PartitionedFit(model, whole.mean[:-1], whole.deviation[:-1], whole.deviation[-1])


def _check_roles(folder: Folder, target: str, weights: str | None) -> None:
    if folder.kinds[target] != NUMBERS:
        raise ValueError(
            f"{target!r} does not hold numbers, and classification needs the data in memory. "
            "Give one file, or choose a numeric target."
        )
    if weights and folder.kinds[weights] != NUMBERS:
        raise ValueError(f"--weights {weights!r} does not hold numbers; choose another column.")


def _check_values(
    found: survey.Survey, target: str, weights: str | None, group: str | None
) -> None:
    if reason := found[target].unusable_because("target", first=False):
        raise ValueError(f"The target column {target!r} is {reason}; choose another.")
    if weights and (found[weights].present < found[target].present or found[weights].low < 0):
        raise ValueError(
            f"--weights {weights!r} is missing or negative in some row. "
            "Give every row a weight of 0 or more."
        )
    if weights and not found[weights].high:
        raise ValueError(f"--weights {weights!r} is 0 for every row; choose another column.")
    if group and found[group].blanks:
        raise ValueError(f"--group {group!r} is missing in some row. Give every row a group.")
