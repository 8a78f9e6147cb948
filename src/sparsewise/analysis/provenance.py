"""Where a result came from: the data, the command, the seed, the version and the date."""

import os
import shlex
from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sparsewise._version import __version__
from sparsewise.data.annotated import is_annotated
from sparsewise.tables.reading.options import as_texts

KEYWORDS = {"seed": "random_state", "jobs": "n_jobs"}  # where they differ from the flags
# These change no result, and a cluster's address is not for a co-author's eyes.
UNRECORDED = ("report", "out", "n_jobs", "scheduler")


class Provenance(NamedTuple):
    data: str
    command: str  # which repeats the analysis
    seed: int
    version: str
    date: str


def provenance_of(data: Any, options: dict[str, Any], defaults: Mapping[str, Any]) -> Provenance:
    """`options` are those of `analyze`, once they have been checked."""
    plain = {name: _plain(value) for name, value in options.items() if name not in UNRECORDED}
    given = {
        name: value
        for name, value in plain.items()
        if value not in (None, []) and value != defaults.get(name)
    }
    if not isinstance(data, Path):
        source, command = (
            "an AnnData" if is_annotated(data) else "a data frame",
            _call("data", given),
        )
    elif isinstance(given.get("feature_groups"), dict):  # which no flag can spell
        source, command = str(data), _call(repr(str(data)), given)
    else:
        source, command = str(data), shlex.join(["sparsewise", "fit", str(data), *_flags(given)])
    today = date.today().isoformat()
    return Provenance(source, command, options["random_state"], __version__, today)


def _plain(value: Any) -> Any:
    """As Python's own types, which can be compared and printed."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic):
        return value.item()
    return value if value is None or np.isscalar(value) else list(as_texts(value))


def _call(data: str, given: dict[str, Any]) -> str:
    arguments = [data, *(f"{name}={value!r}" for name, value in given.items())]
    return f"sparsewise.analyze({', '.join(arguments)})"


def _flags(given: dict[str, Any]) -> Iterator[str]:
    flags = {keyword: flag for flag, keyword in KEYWORDS.items()}
    for name, value in given.items():
        flag = flags.get(name, name).replace("_", "-")
        if isinstance(value, bool) and name not in ("event_value", "missing"):
            yield f"--{flag}" if value else f"--no-{flag}"
            continue
        pairs = isinstance(value, dict)
        for text in ["=".join(as_texts(p)) for p in value.items()] if pairs else as_texts(value):
            yield from (f"--{flag}", text)
