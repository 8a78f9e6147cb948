"""Check what the user asked for against the options' declarations, and record how to repeat it."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import date
from importlib.util import find_spec
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sparsewise import outcomes
from sparsewise._checks import as_choice, as_count, as_flag, as_number, as_seed
from sparsewise._version import __version__
from sparsewise.data.annotated import is_annotated
from sparsewise.data.checks import SIGNS, is_dask
from sparsewise.data.frames import is_frame
from sparsewise.inference.reporting import has_test
from sparsewise.losses.catalogue import BY_NAME, implementation
from sparsewise.losses.smooth import Family
from sparsewise.options import (
    DECLARED,
    DEFAULTS,
    READING,
    ROLES,
    Form,
    Options,
    flag,
    in_section,
    needed_by,
)
from sparsewise.report.findings import Provenance
from sparsewise.tables.reading.cells import Reading
from sparsewise.tables.reading.options import as_reading, as_texts
from sparsewise.tables.table import Roles

LARGEST_SEED = 2**32 - 1  # that scikit-learn's splitters take


def as_data(data: object) -> object:
    """A `Path` that exists, a data frame or an AnnData."""
    if is_dask(data):
        raise ValueError("data is Dask's. Give its folder of Parquet files, or data.compute().")
    if is_annotated(data) or is_frame(data):
        return data
    if not isinstance(data, str | os.PathLike):
        raise ValueError(
            f"data must be a file, a folder or a data frame, not a {type(data).__name__}. For "
            "arrays, use an estimator such as L1RegressorCV, or make a frame with named columns."
        )
    if not (path := Path(data).expanduser()).exists():
        raise FileNotFoundError(f"There is no file or folder {path}; check its name.")
    return path


def as_options(keywords: Mapping[str, Any]) -> Options:
    """Each value in its declared form, and each with the other options that it needs."""
    target = keywords["target"]
    if isinstance(target, pd.Series | np.ndarray) and target.dtype.kind in "bf":
        raise ValueError("target takes a column's name; add the values to the table first.")
    options = Options(**{name: _checked(name, value) for name, value in keywords.items()})
    if options.n_jobs == 0:
        raise ValueError("--jobs must be a count, or -1 for all cores.")
    if options.l1_ratio == 0:
        raise ValueError("--l1-ratio must be above 0, since a ridge selects nothing.")
    if wrong := [sign for sign in options.signs.values() if sign not in SIGNS]:
        raise ValueError(f"--sign takes COLUMN=+ or COLUMN=-, not {wrong[0]!r}.")
    given = options.given
    for name in given:
        needs = [need.partition("=") for need in DECLARED[name].needs]
        met = (other in given and value in ("", given[other]) for other, _, value in needs)
        if needs and not any(met):
            raise ValueError(f"{flag(name)} needs {needed_by(name)}.")
    return options


def _checked(name: str, value: Any) -> Any:
    declared, spelt = DECLARED[name], flag(name)
    if value is None and DEFAULTS[name] is None:
        return None
    match declared.form:
        case Form.FLAG | Form.SWITCH:
            return as_flag(value, spelt)
        case Form.TEXTS:
            return as_texts(value)
        case Form.COLUMN:
            return _one_name(value, spelt)
        case Form.PAIRS:
            return _pairs(value, f"{spelt} takes {declared.metavar}")
        case Form.COLUMN_PAIRS:
            return _column_pairs(value, f"{spelt} takes {declared.metavar}")
        case Form.TEXT:
            return as_choice(value, spelt, declared.choices) if declared.choices else str(value)
        case Form.NUMBER:
            return as_number(value, spelt, declared.low, declared.high)
        case Form.SHARE:
            if as_number(value, spelt, high=1.0) in (0, 1):
                raise ValueError(f"{spelt} must lie strictly between 0 and 1, such as 0.1.")
            return float(value)
        case Form.COUNT if declared.low < 0:
            if not isinstance(value, Integral):
                raise ValueError(f"{spelt} must be a whole number, not {value!r}.")
            return int(value)
        case Form.COUNT:
            return as_count(value, spelt, int(declared.low))
        case Form.SEED:
            if (seed := as_seed(value)) > LARGEST_SEED:
                raise ValueError(f"{spelt} must be at most {LARGEST_SEED}.")
            return seed
        case Form.INPUT | Form.OUTPUT:
            is_file = declared.form is Form.OUTPUT or isinstance(value, str | os.PathLike)
            return Path(value) if is_file else value


def _one_name(given: Any, spelt: str) -> str | None:
    if len(names := as_texts(given)) > 1:
        raise ValueError(
            f"{spelt} takes the name of one column; put the values in one column first."
        )
    return names[0] if names else None


def _pairs(given: Any, expected: str) -> dict[str, str]:
    if isinstance(given, Mapping):
        return dict(zip(as_texts(list(given)), as_texts(list(given.values())), strict=True))
    if wrong := [text for text in as_texts(given) if "=" not in text]:
        raise ValueError(f"{expected}, not {wrong[0]!r}.")
    return dict(text.split("=", 1) for text in as_texts(given))


def _column_pairs(given: Any, expected: str) -> tuple[tuple[str, str], ...]:
    pairs = []
    for each in [given] if np.isscalar(given) else given or ():
        names = each.split(":") if isinstance(each, str) else as_texts(each)
        if len(names) != 2 or not all(names):
            raise ValueError(f"{expected}, or in Python a list of pairs, and not {each!r}.")
        pairs.append((names[0], names[1]))
    return tuple(pairs)


def settled(options: Options) -> Options:
    """With the task, the loss and the intervals that other options imply, if all agree."""
    if options.task is not None:
        as_choice(options.task, "--task", dict.fromkeys(kind.task for kind in outcomes.KINDS))
    if options.loss is not None:
        task = implementation(as_choice(options.loss, "--loss", BY_NAME)).task
        others = [kind.task for kind in outcomes.KINDS if options.loss in kind.other_losses]
        if options.task not in (None, task, *others):
            raise ValueError(f"--loss {options.loss} is for {task}; change it or --task.")
        options = replace(options, task=options.task or task)
    if options.fdr is not None or options.reference:
        if options.intervals is False:
            raise ValueError("--fdr and --reference need the intervals; leave out --no-intervals.")
        options = replace(options, intervals=True)
    if options.terms in ("curves", "pairs") and options.straight_flag:
        raise ValueError(
            f"--terms {options.terms} cannot go with {options.straight_flag}; choose one."
        )
    for kind in outcomes.KINDS:
        options = kind.settle(options)
    if options.time is not None and (options.intervals or options.stability):
        raise ValueError(
            "--intervals and --stability take rows as independent, and --time does not."
        )
    if options.loss is not None:
        _check_loss(options.loss, options)
    return options


def _check_loss(loss: str, options: Options) -> None:
    if options.penalty_flag and not (loss == "squared" or isinstance(implementation(loss), Family)):
        raise ValueError(
            f"{options.penalty_flag} needs the squared loss or a smooth one, such as the "
            f"logistic, and not --loss {loss}. Leave one of them out."
        )
    if options.intervals and not has_test(BY_NAME[loss]):
        raise ValueError(f"Intervals need the squared loss or a likelihood, not --loss {loss}.")


def roles_of(options: Options) -> Roles:
    return Roles(
        targets=options.target,
        drop=options.drop,
        keep=options.keep,
        use=options.use,
        interact=options.interact,
        categorical=options.categorical,
        text=options.text,
        weights=options.weights,
        group=options.group,
        inputs={role: name for role in ROLES if (name := getattr(options, role))},
        counts=options.counts,
        time=options.time,
        complete_cases=options.complete_cases,
        amounts=options.task in ("regression", "ordinal", "proportion") and not options.order,
    )


def reading_of(options: Options) -> Reading:
    return as_reading(**{name: getattr(options, name) for name in in_section(READING)})


def require_dask(feature: str) -> None:
    if find_spec("distributed") is None:
        raise ValueError(f"{feature} needs Dask. Install sparsewise with its extra: '.[dask]'.")


def cluster_of(options: Options) -> AbstractContextManager[None]:
    """Send parallel work to the scheduler, if one was named."""
    if options.scheduler is None:
        return nullcontext()
    require_dask("--scheduler")
    from sparsewise.distributed.cluster import working_on

    return working_on(options.scheduler)


def provenance_of(data: object, options: Options) -> Provenance:
    """`options` are as they were given, before anything was implied."""
    given = {
        name: _plain(value) for name, value in options.given.items() if DECLARED[name].recorded
    }
    if not isinstance(data, Path):
        source = "an AnnData" if is_annotated(data) else "a data frame"
        command = _call("data", given)
    elif isinstance(options.feature_groups, Mapping):  # which no flag can spell
        source = str(data)
        command = _call(repr(source), given)
    else:
        source = str(data)
        command = " ".join(map(_for_a_shell, ["sparsewise", "fit", source, *_flags(given)]))
    return Provenance(
        data=source,
        command=command,
        seed=options.random_state,
        version=__version__,
        date=date.today().isoformat(),
    )


def _plain(value: Any) -> Any:
    """As Python's own types, which can be printed."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Path):
        return str(value)
    if np.isscalar(value):
        return value.item() if isinstance(value, np.generic) else value
    if isinstance(value, tuple) and isinstance(value[0], tuple):  # pairs of columns
        return list(value)
    texts = as_texts(value)
    return texts[0] if len(texts) == 1 else list(texts)


def _call(data: str, given: dict[str, Any]) -> str:
    arguments = [data, *(f"{name}={value!r}" for name, value in given.items())]
    return f"sparsewise.analyze({', '.join(arguments)})"


def _flags(given: dict[str, Any]) -> Iterator[str]:
    for name, value in given.items():
        if isinstance(value, bool):
            yield flag(name) if value else flag(name).replace("--", "--no-")
            continue
        if DECLARED[name].form is Form.COLUMN_PAIRS:
            value = list(map(":".join, value))
        texts = map("=".join, value.items()) if isinstance(value, dict) else as_texts(value)
        for text in texts:
            # Names match whatever their spaces, and a line break would not survive being shown.
            yield from (flag(name), re.sub(r"\s*[\r\n]\s*", " ", text))


def _for_a_shell(word: str) -> str:
    """What cannot be seen, such as a tab, is written as an escape."""
    if word.isprintable():
        return shlex.quote(word)
    escaped = re.sub(rb"[^ -~]|['\\]", lambda byte: b"\\x%02x" % ord(byte[0]), word.encode())
    return f"$'{escaped.decode()}'"
