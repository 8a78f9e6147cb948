"""Check the options on how to read a file, as a user gives them."""

import codecs
from collections.abc import Iterable
from typing import cast

import numpy as np

from sparsewise._checks import as_choice, as_flag
from sparsewise.data.column_types import as_label
from sparsewise.tables.reading.cells import Reading

SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
DECIMALS = {"point": ".", "comma": ","}


def as_reading(
    transpose: object = False,
    sheet: object = None,
    separator: object = None,
    encoding: object = None,
    decimal: object = None,
    missing: object = (),
    no_header: object = False,
    layer: object = None,
) -> Reading:
    return Reading(
        transpose=as_flag(transpose, "--transpose"),
        sheet=None if sheet is None else str(sheet),
        separator=_as_separator(separator),
        encoding=_as_encoding(encoding),
        decimal=_as_decimal(decimal),
        missing=as_texts(missing),
        no_header=as_flag(no_header, "--no-header"),
        layer=None if layer is None else str(layer),
    )


def as_texts(given: object) -> tuple[str, ...]:
    """The values of a repeatable flag, from one or several."""
    if given is None:
        return ()
    if np.isscalar(given):
        return (as_label(given),)
    return tuple(map(as_label, cast(Iterable[object], given)))


def _as_separator(given: object) -> str | None:
    if given is None:
        return None
    separator = SEPARATORS.get(str(given), str(given))
    if len(separator) != 1 or separator in '"\r\n':
        raise ValueError(f"--separator is {separator!r}; give one character, or tab or space.")
    return separator


def _as_encoding(given: object) -> str | None:
    try:
        return codecs.lookup(str(given)).name if given else None
    except LookupError:
        raise ValueError(f"--encoding {given!r} is unknown; give a name such as cp1250.") from None


def _as_decimal(given: object) -> str | None:
    if given is None:
        return None
    if given in DECIMALS.values():
        return str(given)
    return DECIMALS[as_choice(given, "--decimal", DECIMALS)]
