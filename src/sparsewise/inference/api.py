"""`infer`, the public door to intervals and the false discovery rate."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sparsewise._checks import as_number, as_seed
from sparsewise.data.checks import (
    as_groups,
    as_matrix,
    as_offset,
    as_weights,
    check_in_memory,
    is_sparse_frame,
)
from sparsewise.data.column_types import as_label, labels_of
from sparsewise.data.dataset import Dataset
from sparsewise.data.feature_groups import as_feature_groups
from sparsewise.data.frames import as_pandas, is_frame
from sparsewise.data.names import counted, distinct, names_or_positions, suggest
from sparsewise.data.survival import as_strata
from sparsewise.inference.reporting import LOSSES, Question, infer_rows
from sparsewise.inference.result import Inference
from sparsewise.losses.catalogue import as_loss, implementation
from sparsewise.path.api import as_response
from sparsewise.selection.runner import check_jobs
from sparsewise.terms.encoder import TableEncoder
from sparsewise.terms.encoding import Encoding


def infer(
    X: Any,
    y: Any,
    loss: Any = "auto",
    *,
    fdr: float = 0.1,
    level: float = 0.95,
    keep: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    exposure: Any = None,
    strata: Any = None,
    groups: Any = None,
    feature_groups: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Inference:
    """Estimate and test each variable given the others, and hold the false discovery rate.

    With few columns for the rows, this is the unpenalized fit. With more, the lasso picks the
    variables worth testing, and each gets a debiased estimate.

    Parameters
    ----------
    X : array, sparse matrix or data frame (n, p)
        A categorical column gets one test, and its levels are set against the largest.
    y : array (n,), or a survival target as for `L1Survival`
    loss : "auto", "squared", "logistic", "poisson" or "cox"
        "auto" is Cox for a survival target, Poisson with an exposure, logistic for two values, and
        otherwise squared.
    fdr : float
        The share of `selected` that may be false, on average.
    level : float
        Of the intervals. Each holds alone, and not all at once.
    keep : names or positions of columns, optional
        Always adjusted for and tested, and outside the false discovery rate: the q-value of each is
        its p-value, and it is selected if that is at most `1 - level`.
    sample_weight, offset, exposure, strata
        As in `l1_path`. Weights are not counts of rows: only their proportions matter.
    groups : array (n,), optional
        Rows with one label may depend on each other, as one patient's visits do.
    feature_groups : optional
        As in `l1_path`: columns that get one test together.
    random_state : int, RandomState or Generator
        Shuffles the rows for the note on effects that are left over. No figure depends on it.
    n_jobs : int, optional
        How many variables to test at once.

    Warns
    -----
    UserWarning
        Where the figures may be wrong. The same text is in `notes`.
    """
    for name, share in (("fdr", fdr), ("level", level)):
        if as_number(share, name, high=1.0) in (0, 1):
            raise ValueError(f"{name} must lie strictly between 0 and 1, not {share!r}.")
    check_jobs(n_jobs)
    table = as_pandas(X) if is_frame(X) else None
    X, gaps, encoding = _variables(X)
    weights, columns = as_weights(sample_weight, count := X.shape[0]), list(encoding.columns)
    kept = _kept(keep, columns)
    notes = []
    for name in kept if table is not None else ():
        if gaps is not None or "" in (encoding.columns[name] or ()):  # a gap is no arm of a trial
            codes, labels = labels_of(table.iloc[:, columns.index(name)])  # type: ignore[union-attr]
            absent = (np.array(labels)[codes] == "") & (weights > 0)
            weights = as_weights(weights * ~absent, count)
            notes += [_left_out(name, absent.sum())] * bool(absent.any())
    loss = as_loss(_guess_loss(y, exposure) if loss == "auto" else loss)
    if type(loss) not in LOSSES:
        raise ValueError(f"infer takes the squared, logistic, Poisson or Cox loss, not {loss!r}.")
    (kind := implementation(loss)).check_inputs(exposure, strata)
    kind.check_response(y := as_response(y, kind, weights))
    data = Dataset(X, y, weights, groups=as_groups(groups, count), gaps=gaps)
    data = replace(
        data, offset=as_offset(offset, exposure, count), strata=as_strata(strata, count)[0]
    )
    together = as_feature_groups(feature_groups, len(columns), tuple(columns))
    question = Question(loss, fdr, level, kept, together, as_seed(random_state), n_jobs)
    inference = infer_rows(data, encoding, question)
    inference.notes.extend(notes)
    for *_, message in inference._run.cautions:
        warnings.warn(message, stacklevel=2)
    return inference


def _left_out(name: str, count: int) -> str:
    return f"Left out {counted(count, 'row')} where the kept column {name!r} is missing."


def _variables(X: Any) -> tuple[Any, Any, Encoding]:
    check_in_memory(X, "X")
    if is_frame(X) and not is_sparse_frame(frame := as_pandas(X)):
        encoding = TableEncoder().fit(frame).encoding_.for_contrasts(frame, {})
        return *encoding.encode(frame)[:2], encoding
    X, names = as_matrix(X)
    columns = distinct(list(map(str, names_or_positions(names, X.shape[1]))))
    return X, None, Encoding.of_numbers(columns)


def _guess_loss(y: Any, exposure: Any) -> str:
    check_in_memory(y, "y")
    values = np.asarray(y)
    if values.dtype.names or (values.ndim == 2 and values.shape[1] > 1):
        return "cox"
    if exposure is not None:
        return "poisson"
    count = pd.Series(values.ravel()).nunique()
    if count > 2 and not pd.api.types.is_numeric_dtype(pd.Series(values.ravel()).infer_objects()):
        raise ValueError(f"y has {count} classes, and infer takes two. Test each against the rest.")
    return "logistic" if count == 2 else "squared"


def _kept(keep: Any, columns: list[str]) -> list[str]:
    given: Any = [] if keep is None else [keep] if np.isscalar(keep) else list(keep)
    if len(given) == len(columns) and np.asarray(given).dtype == bool:
        given = np.flatnonzero(given).tolist()
    found = []
    for name in given:
        if as_label(name) in columns:
            found.append(as_label(name))
        elif isinstance(name, int | np.integer) and 0 <= name < len(columns):
            found.append(columns[name])
        else:
            raise ValueError(
                f"keep names {name!r}, which is no column. {suggest(columns, str(name))}"
            )
    return found
