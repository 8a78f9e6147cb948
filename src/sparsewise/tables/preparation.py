"""Prepare a table for fitting: give each column its role, and find those that may explain."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sparsewise.data.names import counted, distinct, find_column, key, listed
from sparsewise.data.notations import MAY_BE_NOTATION
from sparsewise.data.spellings import EITHER_NUMBER
from sparsewise.tables import summary_rows
from sparsewise.tables.genes import with_genes
from sparsewise.tables.labels import are_labels, coded_labels
from sparsewise.tables.reading.annotated import (
    IDENTIFIER,
    Annotated,
    is_annotated_source,
    open_annotated,
)
from sparsewise.tables.reading.cells import Cells, Reading
from sparsewise.tables.reading.columns import gaps_in, parse_columns
from sparsewise.tables.reading.files import read_source
from sparsewise.tables.reading.frames import cells_of
from sparsewise.tables.reading.svmlight import SparseRows
from sparsewise.tables.reading.values import is_missing
from sparsewise.tables.rows import (
    arranged,
    checked_inputs,
    date_codes,
    dated_follow_up,
    days_between,
)
from sparsewise.tables.structural_gaps import lost_rows, structural_gaps
from sparsewise.tables.table import Roles, Table
from sparsewise.tables.triage import (
    IDENTIFIER_NAME,
    IDENTIFIERS,
    TEXT,
    are_serial_numbers,
    is_named_like_an_identifier,
    is_prose,
    respell,
    unusable_because,
)

MOST_NOTES_OF_A_KIND = 5
MOST_IDENTIFIERS = 10  # that are looked at for repeats
SVMLIGHT_ROLES = ("targets", "drop", "keep", "use", "group", "amounts")


def read_table(source: Any, roles: Roles, reading: Reading) -> Table:
    """Read a file or a data frame, with all its usable columns that have no other role as X."""
    if is_annotated_source(source):
        return _annotated_table(open_annotated(source, reading), roles, reading)
    labels = [*roles.categorical, *roles.text, *roles.label_columns]
    stored = read_source(source, roles.targets, reading, labels)
    if isinstance(stored, SparseRows):
        return _sparse_table(stored, roles)
    pa.default_memory_pool().release_unused()  # what parsing the file took
    table = _dense_table(stored, roles, reading, from_file=isinstance(source, Path))
    del stored
    pa.default_memory_pool().release_unused()  # the fit needs the room
    return table


def _annotated_table(cells: Annotated, roles: Roles, reading: Reading) -> Table:
    """The genes are the variables, and every other role is for a column of `obs`."""
    names = list(cells.obs)
    if not roles.targets:
        raise ValueError(f"Give --target, the column of obs to explain: {listed(names[1:], 12)}.")
    if key(target := roles.targets[0]) in set(map(key, cells.genes)) - set(map(key, names)):
        raise ValueError(f"--target {target!r} is a gene. Copy it to obs, and --drop the gene.")
    if roles.text:
        raise ValueError("An AnnData's variables are its genes, so it takes no --text.")
    use = [name for name in roles.use if key(name) in map(key, names)]
    own = resolve(replace(roles, drop=(), keep=(), use=use, interact=()), names)
    used = {*own.targets, own.weights, own.group, own.counts, own.time, *own.inputs.values()}
    subjects = [n for n in names[1:] if n not in used and is_named_like_an_identifier(n)]
    obs = cells_of(cells.obs[[name for name in names if name in used or name in subjects]])
    own = replace(own, drop=subjects, use=[name for name in own.use if name in obs.names])
    table = _dense_table(obs, own, reading, from_file=False, only_roles=True)
    return with_genes(replace(table, identifier=IDENTIFIER), cells, roles)


def _dense_table(
    source: Cells, roles: Roles, reading: Reading, from_file: bool, only_roles: bool = False
) -> Table:
    if not roles.targets:
        message = f"Give --target, the column to explain: {listed(source.names, 12)}."
        if any(map(EITHER_NUMBER.match, source.names)):
            message += " If those are data, give --no-header."
        raise ValueError(message)
    _check_orientation(source, roles.targets[0], reading.transpose)
    if reading.transpose:
        source, variables = summary_rows.without_samples(source, roles.drop)
        roles = replace(roles, drop=variables)
    roles, notes = resolve(roles, source.names), list(source.notes)
    amounts = roles.targets if roles.amounts or len(roles.targets) > 1 else ()
    cells = replace(source, names=distinct(source.names)).recoded((), [*amounts, roles.time or ""])
    summary_rows.refuse_second_header(cells, reading)
    summary_rows.refuse_summaries(cells)
    all_rows = cells
    has_labels = are_labels(cells, roles, reading)
    cells, rows = _rows_with_targets(cells, roles, reading, notes, has_labels)
    categories = {
        n for n, m in zip(cells.names, source.names, strict=True) if m in cells.categories
    } - {roles.time or ""}
    if from_file or len(roles.targets) > 1 or roles.parts:
        categories -= set(roles.targets)
    dated = dated_follow_up(cells, roles)
    values, matrix = _parse(cells, roles, categories, dated, reading, notes)
    if not set(roles.targets) & set(roles.use):
        summary_rows.refuse_sums(cells, values, roles.use)
    inputs = checked_inputs(roles.inputs, values, cells.place)
    parts = {role: values[name].copy() for role, name in roles.parts.items()}
    if dated:
        (target,), origin = roles.targets, roles.parts["start"]
        values[target] = days_between(values, origin, target, cells.place)
        notes.append(f"Took the time as the days from {origin!r} to {target!r}.")
        del parts["start"]
    targets = {target: values[target] for target in roles.targets}
    y, answers = coded_labels(targets) if has_labels else (_response(targets), [])
    weights = None if roles.weights is None else _weights(values.pop(roles.weights), cells, roles)
    groups = None if roles.group is None else _groups(values.pop(roles.group), cells, roles)
    counts, times = (None if n is None else values[n].copy() for n in (roles.counts, roles.time))
    for name in [*roles.targets, *roles.inputs.values(), roles.counts or "", roles.time or ""]:
        values.pop(name, None)
    names, set_aside = ([], {}) if only_roles else _usable(values, roles, cells.names[0], notes)
    identifier = next((n for n in values if set_aside.get(n) in (IDENTIFIERS, TEXT)), None)
    identifier = (
        identifier or roles.group or next(filter(IDENTIFIER_NAME.fullmatch, roles.drop), None)
    )
    if repeated := [name for name, count in Counter(source.names).items() if count > 1 and name]:
        notes.append(f"Numbered the repeats (.1, .2, ...) of the names {listed(repeated)}.")
    misplaced = structural_gaps(all_rows, values, groups, reading)
    dates = {name: values[name] for name, why in set_aside.items() if why == "dates"}
    table = Table(
        dates=date_codes(dates, rows),
        unused=_unused(all_rows, values, set_aside, roles, reading),
        lost=lost_rows(all_rows, rows, roles, reading) if not has_labels else (),
        notations=_notations(cells, [*names, *roles.targets], values | targets),
        X=_frame({name: values[name] for name in names}, matrix),
        names=names,
        y=y,
        targets=list(roles.targets),
        rows=rows,
        notes=notes,
        answers=answers,
        order=source.orders.get(roles.targets[0], ()),
        kept=roles.keep,
        weights=weights,
        groups=groups,
        identifier=identifier,
        missing=reading.missing,
        roles=roles,
        inputs=inputs,
        parts=parts,
        places=(source.unit, source.places),
        set_aside=set_aside,
        structural_gaps=misplaced,
    )
    return arranged(table, counts, times)


def _unused(
    cells: Cells,
    values: dict[str, np.ndarray],
    set_aside: dict[str, str],
    roles: Roles,
    reading: Reading,
) -> dict[str, np.ndarray]:
    """Codes, with -1 for a gap, of the columns that are no variables but may name subjects."""
    names = [name for name, why in set_aside.items() if why in (IDENTIFIERS, TEXT)]
    names = [n for n in names if is_named_like_an_identifier(n) or are_serial_numbers(values[n])]
    names += filter(is_named_like_an_identifier, roles.drop)
    found = {}
    for j in map(cells.names.index, names[:MOST_IDENTIFIERS] if roles.group is None else []):
        codes = np.asarray(cells.block([j]).dictionary_encode().indices, int)
        if codes.max() < len(codes) - 1:
            found[cells.names[j]] = np.where(gaps_in(cells, j, reading), -1, codes)
    return found


def _notations(
    cells: Cells, names: list[str], values: dict[str, np.ndarray]
) -> dict[str, tuple[str, str]]:
    """An example from each of these columns that was read from a notation such as 4:45."""
    found = {}
    places = {name: j for j, name in enumerate(cells.names)}
    for name in names:
        if cells.columns[places[name]] >= 0 and (column := values[name]).dtype != object:
            row = np.isnan(column).argmin()
            text = cells.text[cells.rows[row] + cells.columns[places[name]]].as_py()
            if re.match(MAY_BE_NOTATION, text) and not EITHER_NUMBER.match(text):
                found[name] = text, f"{column[row]:g}"
    return found


def resolve(roles: Roles, names: list[str]) -> Roles:
    """The roles under the file's own spelling of the names, each column having one role."""
    unique, taken = distinct(names), dict[str, str]()

    def find(name: str, flag: str) -> str:
        numbered = name in unique and name not in names
        found = name if numbered else unique[find_column(names, name, flag)]
        # Centres are often both the strata and what a fold should keep together.
        shared = {flag, taken.get(found)} in ({"--group", "--strata"}, {"--keep", "--interact"})
        shared |= flag in ("--categorical", "--use")
        if not shared and taken.setdefault(found, flag) != flag:
            raise ValueError(f"{found!r} is given as both {taken[found]} and {flag}; choose one.")
        return found

    def find_all(given: Sequence[str], flag: str) -> list[str]:
        return list(dict.fromkeys(find(name, flag) for name in given))

    def find_any(name: str | None, flag: str) -> str | None:
        return None if name is None else find(name, flag)

    paired = [name for pair in roles.interact for name in pair]
    return replace(
        roles,
        targets=find_all(roles.targets, "--target"),
        drop=find_all(roles.drop, "--drop"),
        keep=list(dict.fromkeys(find_all(roles.keep, "--keep") + find_all(paired, "--interact"))),
        use=find_all(roles.use, "--use"),
        categorical=find_all(roles.categorical, "--categorical"),
        text=find_all(roles.text, "--text"),
        weights=find_any(roles.weights, "--weights"),
        group=find_any(roles.group, "--group"),
        inputs={role: find(name, f"--{role}") for role, name in roles.inputs.items()},
        counts=find_any(roles.counts, "--counts"),
        time=find_any(roles.time, "--time"),
    )


def _sparse_table(source: SparseRows, roles: Roles) -> Table:
    if len(roles.targets) > 1:
        raise ValueError("svmlight has one target; give CSV or Parquet.")
    given = {**roles.inputs, **vars(roles)}
    for role in (role for role, value in given.items() if value and role not in SVMLIGHT_ROLES):
        raise ValueError(f"svmlight takes no --{role.replace('_', '-')}; give CSV or Parquet.")
    if roles.group is not None and (roles.group != "qid" or len(source.queries) != len(source.y)):
        raise ValueError("For svmlight, --group must be qid, and every line must have one.")
    named = resolve(Roles(drop=roles.drop, keep=roles.keep), source.names)
    used = [j for j, name in enumerate(source.names) if name not in named.drop]
    names, rows = [source.names[j] for j in used], np.arange(len(source.y))
    groups = source.queries if roles.group else None
    targets = list(roles.targets) or ["label"]
    table = Table(source.X[:, used], names, source.y, targets, rows, kept=named.keep, groups=groups)
    return replace(table, roles=Roles(use=roles.use))


def _check_orientation(cells: Cells, target: str, transposed: bool) -> None:
    if key(target) not in map(key, cells.names) and key(target) in map(key, cells.column(0)):
        cure = "Leave out --transpose" if transposed else "Give --transpose"
        raise ValueError(f"--target {target!r} lies the other way in the file. {cure}.")


def _rows_with_targets(
    cells: Cells, roles: Roles, reading: Reading, notes: list[str], has_labels: bool
) -> tuple[Cells, np.ndarray]:
    """The rows that have every target, or any label, and every kept column; and their positions."""
    rows = np.arange(len(cells.rows))
    if has_labels:
        gaps = [gaps_in(cells, cells.names.index(target), reading) for target in roles.targets]
        if (empty := np.all(gaps, axis=0)).any():
            notes.append(f"Left out {counted(empty.sum(), 'row')} where every label is missing.")
            cells, rows = cells.with_rows(~empty), rows[~empty]
    for target in [] if has_labels else [*roles.targets, *roles.parts.values()]:
        index = cells.names.index(target)
        column = gaps_in(cells, index, reading)
        if column.all():
            raise ValueError(f"The target column {target!r} is empty; choose another.")
        is_status = target in roles.label_columns and column.any()
        if is_status and len(set(cells.with_rows(~column).column(index))) == 1:
            raise ValueError(
                f"{target!r} has one value, and is empty in {column.sum()} of the rows. If that "
                "means no event, write so in them; if unknown, delete them."
            )
        if column.any():
            spellings = sorted(set(cells.with_rows(column).column(index)))
            notes.append(
                f"Left out {counted(column.sum(), 'row')} where {target!r} is {listed(spellings)}, "
                "which counts as missing."
                + (" If that is a class or means zero, respell it." if any(spellings) else "")
            )
            cells, rows = cells.with_rows(~column), rows[~column]
    for name in roles.keep:  # a fill would put a row in a trial's arm that it was never in
        column = gaps_in(cells, cells.names.index(name), reading)
        if column.any() and not column.all():
            notes.append(
                f"Left out {counted(column.sum(), 'row')} where {name!r} is missing, since a kept "
                "column is never filled."
            )
            cells, rows = cells.with_rows(~column), rows[~column]
    return cells, rows


def _parse(
    cells: Cells,
    roles: Roles,
    categories: set[str],
    dated: set[str],
    reading: Reading,
    notes: list[str],
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each column's values, and the matrix whose rows the numeric ones are."""
    cells = cells.with_columns([j for j, name in enumerate(cells.names) if name not in roles.drop])
    mixed: list[str] = []
    respelt: list[str] = []
    numbers = {roles.weights or "", roles.counts or "", *roles.inputs.values()}
    numbers -= set(roles.label_columns)
    if roles.parts:
        numbers |= set(roles.targets)
    numbers -= dated
    labels = {*roles.categorical, *roles.text, *categories, *dated, *roles.label_columns} - numbers
    columns, matrix = parse_columns(
        cells, reading, mixed, labels, numbers, [*roles.targets, roles.time or ""], roles.use
    )
    values = {
        name: column if name in roles.text else respell(name, column, respelt)
        for name, column in zip(cells.names, columns, strict=True)
    }
    for found in (mixed, respelt):
        notes += found[:MOST_NOTES_OF_A_KIND]
        if (more := len(found) - MOST_NOTES_OF_A_KIND) > 0:
            notes.append(f"The like holds for {counted(more, 'more column')}.")
    return values, matrix


def _frame(values: dict[str, np.ndarray], matrix: np.ndarray) -> pd.DataFrame:
    """Overwrites `matrix`: its rows that are among the values move up, to make one block."""
    numeric = [name for name, column in values.items() if column.dtype != object]
    for k, name in enumerate(numeric):
        matrix[k] = values[name]
    X = pd.DataFrame(matrix[: len(numeric)].T, columns=numeric, copy=False)
    if len(numeric) == len(values):
        return X
    labels = {n: pd.Categorical(column) for n, column in values.items() if column.dtype == object}
    return pd.concat([X, pd.DataFrame(labels)], axis=1)[list(values)]


def _response(targets: dict[str, np.ndarray]) -> np.ndarray:
    columns = list(targets.values())
    if len(columns) == 1:
        return columns[0].copy()
    for target, column in targets.items():
        if column.dtype == object:
            raise ValueError(
                f"Several targets must all be numbers, or all have two values, but {target!r} "
                "holds text. Fit it alone."
            )
    return np.column_stack(columns)


def _weights(column: np.ndarray, cells: Cells, roles: Roles) -> np.ndarray:
    bad = np.ones(len(column), bool) if column.dtype == object else ~(column >= 0)
    if bad.any():
        raise ValueError(
            f"--weights {roles.weights!r} is missing or negative on "
            f"{cells.place(int(bad.argmax()))}. Give every row a weight of 0 or more."
        )
    if not column.any():
        raise ValueError(f"--weights {roles.weights!r} is 0 for every row; choose another column.")
    return column.copy()


def _groups(column: np.ndarray, cells: Cells, roles: Roles) -> np.ndarray:
    if (gaps := is_missing(column)).any():
        raise ValueError(
            f"--group {roles.group!r} is missing on {cells.place(int(gaps.argmax()))}. "
            "Give every row a group."
        )
    return pd.factorize(column, sort=True)[0]


def _usable(
    values: dict[str, np.ndarray], roles: Roles, first: str, notes: list[str]
) -> tuple[list[str], dict[str, str]]:
    """The columns that can explain anything, and why each other one cannot."""
    columns: list[str] = []
    set_aside: dict[str, list[str]] = {}
    for name, column in values.items():
        reason = None if name in roles.text else unusable_because(name, column, name == first)
        if name in roles.keep and reason not in (None, IDENTIFIERS):
            raise ValueError(f"--keep {name!r} cannot be a variable ({reason}); leave it out.")
        insisted = name in (*roles.categorical, *roles.use) and reason not in ("empty", "constant")
        if reason is None or insisted or name in roles.keep:
            columns.append(name)
        elif not (reason == "empty" and name.startswith("(unnamed)")):
            set_aside.setdefault(reason, []).append(name)
    notes += [f"Set aside as {reason}: {listed(which)}." for reason, which in set_aside.items()]
    cure = "add some"
    if prose := [name for name in set_aside.get(TEXT, []) if is_prose(values[name])]:
        cure = f"to use the words of {prose[0]!r}, give it as --text"
        if columns:
            notes.append(f"To use the words of {prose[0]!r}, give it as --text.")
    if not columns:
        raise ValueError(" ".join([f"No column is left to explain the target; {cure}.", *notes]))
    return columns, {name: reason for reason, which in set_aside.items() for name in which}
