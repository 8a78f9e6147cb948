"""Read the files of SPSS, Stata and SAS, with their value labels and missing codes."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype

from sparsewise.data.column_types import as_label
from sparsewise.data.names import listed
from sparsewise.tables.reading.cells import Cells, Reading, check_cells
from sparsewise.tables.reading.frames import cells_of
from sparsewise.tables.reading.stored_times import SAS, SPSS, STATA, as_times, clock_of
from sparsewise.tables.triage import spelling_key

READERS = {".sav": "sav", ".zsav": "sav", ".por": "por", ".dta": "dta"}
READERS |= {".sas7bdat": "sas7bdat", ".xpt": "xport"}
# Both must hold, since "Refused" may be a loan's outcome, and 9 a region.
NO_ANSWER = re.compile(
    r"refus|don.?t know|do not know|unknown|missing|no (answer|response)|inapplicable"
    r"|not (known|applicable|asked|stated|answered|ascertained)|^(n/?a|dk)$",
    re.IGNORECASE,
)
USUAL_CODE = re.compile(r"-\d+|[789]|9+\d|7{2,}|8{2,}")
BUILT_IN = re.compile(r"\$|([DEFZ]|BEST|COMMA|DOLLAR|PERCENT)?$")  # in SAS
CLOCKS = {"sav": SPSS, "por": SPSS, "dta": STATA, "sas7bdat": SAS, "xport": SAS}


def read_statistical(file: Path, reading: Reading) -> Cells:
    """A column whose values all have labels is read as those, and any other as its codes."""
    if reading.transpose or reading.separator or reading.no_header:
        raise ValueError(f"{file.name} takes no --transpose, --separator or --no-header.")
    notes: list[str] = []
    frame, value_labels = _load(file, reading.encoding, notes)
    if frame.empty:
        raise ValueError(f"{file.name} has no rows or no columns.")
    worded = {}  # each labelled column, with its labels in place of its codes
    whole = set()  # those that have a label for every value
    undeclared = []
    for name in filter(value_labels.get, frame.columns):
        labels = {as_label(code): text for code, text in value_labels[name].items()}
        codes = frame[name].map(as_label, na_action="ignore").astype(object)
        unknown = [c for c in labels if USUAL_CODE.fullmatch(c) and NO_ANSWER.search(labels[c])]
        if codes.isin(unknown).any():
            undeclared.append(name)
        gaps = codes.isna() | codes.isin([*unknown, "", *reading.missing])
        frame[name] = frame[name].mask(gaps)
        codes = codes.mask(gaps)
        labels = _apart(labels)
        worded[name] = codes.map(labels).where(codes.isin(list(labels)), codes)
        # A scale may label each point with little more than its number.
        echoes = sum(text.strip() == code for code, text in labels.items())
        if codes[~gaps].isin(list(labels)).all() and not echoes:
            whole.add(name)
    cells = cells_of(pd.concat([frame, pd.DataFrame(worded)], axis=1))
    width = frame.shape[1]
    places = [frame.columns.get_loc(name) for name in worded]
    twins = list(zip(cells.columns[places].tolist(), cells.columns[width:].tolist(), strict=True))
    if undeclared:
        notes.append(
            f"In {listed(undeclared)}, took codes that are labelled as unknown to be missing."
        )
    cells = replace(cells, twins=twins, notes=[*notes, *cells.notes])
    return replace(cells.with_columns(range(width)).recoded(whole, ()), categories=frozenset(whole))


def _apart(labels: dict[str, str]) -> dict[str, str]:
    """A label without a word is none, and one that codes share gets its code."""
    labels = {code: text for code, text in labels.items() if any(map(str.isalnum, text))}
    counts = Counter(map(spelling_key, labels.values()))
    return {
        code: text if counts[spelling_key(text)] == 1 else f"{text.strip()} ({code})"
        for code, text in labels.items()
    }


def _load(
    file: Path, encoding: str | None, notes: list[str]
) -> tuple[pd.DataFrame, dict[str, dict[float | str, str]]]:
    """The codes, with a gap for each that is declared missing, and each column's labels."""
    if find_spec("pyreadstat") is None:
        raise ValueError(
            f"{file.name} needs pyreadstat. Install sparsewise with its extra: '.[stats]'."
        )
    import pyreadstat

    kind, options = READERS[file.suffix.lower()], {}
    read = getattr(pyreadstat, f"read_{kind}")
    if encoding and kind != "por":  # as iconv spells it
        options["encoding"] = encoding.replace("_", "-").replace("mac-roman", "macintosh")
    try:
        about = read(str(file), metadataonly=True, **options)[1]
        check_cells((about.number_rows or 0) * about.number_columns, file.name)
        frame, about = read(str(file), disable_datetime_conversion=True, **options)
        timed = _set_times(frame, about.original_variable_types, kind, notes)
        if CLOCKS[kind] is not SAS:
            return frame, about.variable_value_labels
        catalog = _catalog(file)
        formats = pyreadstat.read_sas7bcat(catalog, **options)[1].value_labels if catalog else {}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise ValueError(
            f"{file.name} cannot be read ({error}). Save it again, or give its --encoding."
        ) from None
    formats = {_format_name(own): labels for own, labels in formats.items()}
    used = {name: _format_name(own) for name, own in about.variable_to_label.items()}
    used = {name: own for name, own in used.items() if name not in timed}
    lacking = [n for n, own in used.items() if own not in formats and not BUILT_IN.match(own)]
    if lacking:
        notes.append(
            f"{listed(lacking)} may have value labels, but no catalog beside the file holds them. "
            "Add formats.sas7bcat, or name any columns of codes in --categorical."
        )
    return frame, {name: formats.get(own, {}) for name, own in used.items()}


def _set_times(
    frame: pd.DataFrame, formats: Mapping[str, str | None], kind: str, notes: list[str]
) -> list[str]:
    """Convert the columns that are declared as dates or durations, and give their names."""
    timed, far = [], []
    for name, written in formats.items():
        if CLOCKS[kind] is SAS:
            written = _format_name(written or "")
        clock = clock_of(written, CLOCKS[kind])
        if clock is not None and infer_dtype(frame[name]) not in ("string", "mixed"):
            times = as_times(frame[name], clock)
            if times.count() < frame[name].count():
                far.append(name)
            frame[name] = times
            timed.append(name)
    if far:
        notes.append(f"In {listed(far)}, took dates outside the years 1 to 9999 to be missing.")
    return timed


def _format_name(written: str) -> str:
    """A SAS format without its width, as in SITE8., and in capitals, since case does not count."""
    return written.rstrip("0123456789.").upper()


def _catalog(file: Path) -> str | None:
    """SAS keeps value labels in a file of their own."""
    beside = {other.name.lower(): str(other) for other in file.parent.iterdir()}
    return beside.get(f"{file.stem.lower()}.sas7bcat") or beside.get("formats.sas7bcat")
