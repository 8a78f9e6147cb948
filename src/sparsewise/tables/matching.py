"""Find a model's columns in a new table, and read them as the training table was read."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from sparsewise.data.names import distinct, key, listed, suggest
from sparsewise.tables.reading.cells import Cells, Reading
from sparsewise.tables.reading.columns import parse_columns
from sparsewise.tables.reading.svmlight import SparseRows
from sparsewise.tables.triage import spelling_key
from sparsewise.terms.base import Levels

Source: TypeAlias = Cells | SparseRows

BOOLEANS = {"0": 0.0, "1": 1.0, "": np.nan}  # by `level_key`


def count_rows(source: Source) -> int:
    return len(source.rows if isinstance(source, Cells) else source.y)


def positions(names: Sequence[str], wanted: Iterable[str]) -> dict[str, int]:
    """Where each wanted column is, if it is there. Letter case counts only if it must."""
    wanted, names = list(wanted), distinct(names)
    exact = {name: j for j, name in enumerate(names)}
    alike: dict[str, list[int]] = {}
    for name in exact.keys() - set(wanted):
        alike.setdefault(key(name), []).append(exact[name])
    found = {name: [exact[name]] if name in exact else alike.get(key(name), []) for name in wanted}
    return {name: places[0] for name, places in found.items() if len(places) == 1}


def column_values(
    source: Source, needed: Levels, reading: Reading, missing: Sequence[str], notes: list[str]
) -> dict[str, np.ndarray]:
    if isinstance(source, SparseRows):
        return _sparse_values(source, needed)
    notes += [note for note in source.notes if note not in notes]
    found = positions(source.names, needed)
    if absent := [name for name in needed if name not in found]:
        if key(absent[0]) in map(key, source.column(0)):
            cure = "Leave out" if reading.transpose else "Give"
            raise ValueError(f"{absent[0]!r} lies the other way in the file. {cure} --transpose.")
        spare = [name for name in source.names if name not in needed]
        raise ValueError(
            f"The model needs {listed(absent)}, which the table lacks. "
            + (suggest(spare, absent[0]) if spare else "Add it.")
        )
    cells = replace(source.with_columns(list(found.values())), names=list(found))
    labels = {name for name, levels in needed.items() if levels is not None}
    reading = replace(reading, missing=(*reading.missing, *missing))
    flags = _boolean_columns(cells) - labels
    columns, _ = parse_columns(cells, reading, notes, labels | flags, set(needed) - labels - flags)
    return {
        name: _as_zero_or_one(name, column)
        if name in flags
        else _in_known_spelling(column, needed[name])
        for name, column in zip(found, columns, strict=True)
    }


def _boolean_columns(cells: Cells) -> set[str]:
    """Those that start with True or False, which an estimator took as numbers."""
    start = cells.with_rows(np.arange(min(len(cells.rows), 100)))
    text = np.flatnonzero(~cells.numeric).tolist()
    return {cells.names[j] for j in text if {"true", "false"} & set(map(key, start.column(j)))}


def _as_zero_or_one(name: str, column: np.ndarray) -> np.ndarray:
    numbers = {value: BOOLEANS.get(level_key(value)) for value in set(column)}
    if strays := [value for value, number in numbers.items() if number is None]:
        raise ValueError(
            f"Column {name!r} holds True and False, but also {listed(strays)}; correct that."
        )
    return np.array([numbers[value] for value in column])


def _sparse_values(source: SparseRows, needed: Levels) -> dict[str, np.ndarray]:
    if others := [name for name in needed if not re.fullmatch(r"x\d+", name)]:
        raise ValueError(f"The model needs {listed(others)}, and svmlight has no names. Give CSV.")
    found, X = positions(source.names, needed), source.X.tocsc()
    zeros = np.zeros(len(source.y))
    return {n: X[:, [found[n]]].toarray()[:, 0] if n in found else zeros for n in needed}


def _in_known_spelling(column: np.ndarray, levels: list[str] | None) -> np.ndarray:
    if levels is None:
        return column
    keys = {level_key(level): level for level in levels}
    if len(keys) < len(levels):  # letter case has a meaning here
        return column
    known = {value: keys.get(level_key(value), value) for value in set(column)}
    return np.array([known[value] for value in column], object)


def level_key(level: str) -> str:
    """A code such as 3 is saved as 3.0 by programs that meet a gap, and 03 loses its zero."""
    plain = re.sub(r"^0*(-?\d+)(?:[.,]0|(\.\d+))?$", r"\1\2", spelling_key(level))
    return {"false": "0", "true": "1"}.get(plain, plain)


def check_known(name: str, column: np.ndarray, levels: list[str], what: str) -> None:
    if unknown := sorted(set(column) - {*levels, ""}):
        raise ValueError(
            f"{name!r} has {listed(unknown)}, but the model's {what} are {listed(levels, 12)}. "
            "Respell those rows, or leave them out."
        )
