"""Check the options on how to read a file, as a user gives them."""

import codecs
from typing import Any

import numpy as np

from sparsewise._checks import as_choice, as_flag
from sparsewise.data.column_types import as_label
from sparsewise.tables.reading.cells import Reading

SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
DECIMALS = {"point": ".", "comma": ","}


def as_reading(
    transpose: Any = False,
    sheet: Any = None,
    separator: Any = None,
    encoding: Any = None,
    decimal: Any = None,
    missing: Any = (),
    no_header: Any = False,
    layer: Any = None,
) -> Reading:
    if separator is not None:
        separator = SEPARATORS.get(str(separator), str(separator))
        if len(separator) != 1 or separator in '"\r\n':
            raise ValueError(f"--separator is {separator!r}; give one character, or tab or space.")
    try:
        encoding = codecs.lookup(str(encoding)).name if encoding else None
    except LookupError:
        raise ValueError(
            f"--encoding {encoding!r} is unknown; give a name such as cp1250."
        ) from None
    if decimal is not None and decimal not in DECIMALS.values():
        decimal = DECIMALS[as_choice(decimal, "--decimal", DECIMALS)]
    sheet, layer = (None if name is None else str(name) for name in (sheet, layer))
    transpose, no_header = as_flag(transpose, "--transpose"), as_flag(no_header, "--no-header")
    given = sheet, separator, encoding, decimal, as_texts(missing)
    return Reading(transpose, *given, no_header, layer)


def as_texts(given: Any) -> tuple[str, ...]:
    """The values of a repeatable flag, from one or several."""
    if given is None:
        return ()
    return tuple(map(as_label, [given] if np.isscalar(given) else given))
