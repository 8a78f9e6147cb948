"""`infer`, the public door to intervals and the false discovery rate."""

import warnings
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparsewise._checks import (
    FeatureGroupsLike,
    Matrix,
    RandomStateLike,
    TableLike,
    TargetLike,
    as_number,
    as_seed,
)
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
from sparsewise.data.responses import as_classes, as_labels, has_columns
from sparsewise.data.survival import as_strata
from sparsewise.inference.classes import InferenceByClass, each_class, infer_each
from sparsewise.inference.reporting import Question, has_test
from sparsewise.inference.result import Inference
from sparsewise.losses.catalogue import Logistic, NamedLoss, as_loss, implementation
from sparsewise.losses.labels import each_label
from sparsewise.path.response import as_response
from sparsewise.selection.runner import check_jobs
from sparsewise.terms.encoder import TableEncoder
from sparsewise.terms.encoding import Encoding


def infer(
    X: TableLike,
    y: TargetLike,
    loss: str | NamedLoss = "auto",
    *,
    fdr: float = 0.1,
    level: float = 0.95,
    keep: Hashable | Iterable[Hashable] = None,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    feature_groups: FeatureGroupsLike = None,
    random_state: RandomStateLike = 0,
    n_jobs: int | None = None,
) -> Inference | InferenceByClass:
    """Estimate and test each variable given the others, and hold the false discovery rate.

    With few columns for the rows, this is the unpenalized fit. With more, the lasso picks the
    variables worth testing, and each gets a debiased estimate.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n, p)
        A categorical column is selected as a whole, and its levels are set against the largest.
        A frame's missing numbers are imputed several times, and the results pooled.
    y : array of shape (n,), or (n, 2) for survival
        A survival target has each row's time and whether it ended in the event. Text or categories
        may hold any number of classes. With the logistic loss, so may whole numbers, and a 0/1
        matrix holds several labels.
    loss : str or an object from `sparsewise.losses`, default="auto"
        "squared", "logistic", "ordinal", "binomial", "poisson", "gamma", "tweedie" or "cox". "auto"
        is Cox for a survival target, Poisson with an exposure, logistic for two values or for text,
        ordinal for an ordered Categorical, and otherwise squared.
    fdr : float, default=0.1
        The share of `selected` that may be false, on average.
    level : float, default=0.95
        Of the intervals. Each holds alone, and not all at once.
    keep : names or positions of columns, optional
        Always adjusted for and tested, and outside the false discovery rate: the q-value of each is
        its p-value, and it is selected if that is at most `1 - level`.
    sample_weight : array of shape (n,), optional
        Weights are not counts of rows: only their proportions matter.
    offset : array of shape (n,), optional
        Added to the linear predictor.
    exposure : array of shape (n,), optional
        Multiplies the mean under a log link, as years at risk do.
    strata : array of shape (n,), optional
        For the Cox loss: rows with one label share a baseline hazard.
    groups : array of shape (n,), optional
        Rows with one label may depend on each other, as one patient's visits do.
    feature_groups : a label for each column, or a dict of lists of columns, optional
        Columns that are tested and selected together.
    random_state : int, RandomState or Generator, default=0
        Draws the values that are imputed for gaps. Without gaps, no figure depends on it.
    n_jobs : int, optional
        How many variables to test at once.

    Returns
    -------
    Inference
        Its `table` has the estimates, intervals, p-values and q-values, and its `selected` the
        columns that hold the false discovery rate. For three or more classes, or several labels, it
        is an `InferenceByClass`.

    Warns
    -----
    UserWarning
        Where the figures may be wrong. The same text is in `notes`.

    Examples
    --------
    >>> import sparsewise as sw
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> found = sw.infer(X, y, fdr=0.05, keep="age")
    >>> found.selected
    ['sex', 'bmi', 'bp', 's5']
    >>> found.table.loc["bmi", ["low", "high"]].round(1).tolist()
    [4.2, 7.0]
    """
    for name, share in (("fdr", fdr), ("level", level)):
        if as_number(share, name, high=1.0) in (0, 1):
            raise ValueError(f"{name} must lie strictly between 0 and 1, not {share!r}.")
    check_jobs(n_jobs)
    check_in_memory(X, "X")
    frame = as_pandas(X) if is_frame(X) else None
    matrix, gaps, encoding = _variables(X, frame)
    count = matrix.shape[0]
    weights = as_weights(sample_weight, count)
    columns = list(encoding.columns)
    kept = _kept(keep, columns)
    notes = []
    for name in kept:  # a gap is no arm of a trial
        if frame is None or (gaps is None and "" not in (encoding.columns[name] or ())):
            continue
        codes, labels = labels_of(frame.iloc[:, columns.index(name)])
        absent = (np.array(labels)[codes] == "") & (weights > 0)
        if absent.any():
            weights = as_weights(weights * ~absent, count)
            rows = counted(absent.sum(), "row")
            notes.append(f"Left out {rows} where the kept column {name!r} is missing.")
    if loss == "auto" and getattr(getattr(y, "dtype", None), "ordered", False):
        loss = "ordinal"
    several = _several_responses(y, loss)
    chosen = as_loss(_guess_loss(y, exposure, several) if loss == "auto" else loss)
    if not has_test(chosen):
        raise ValueError(
            "infer takes the squared, logistic, ordinal, binomial, Poisson or Cox loss, or for "
            f"amounts the Gamma or Tweedie loss, not {chosen!r}."
        )
    family = implementation(chosen)
    family.check_inputs(exposure, strata)
    classes = np.empty(0)
    if not several:
        response = as_response(y, family, weights)
        family.check_response(response)
    elif offset is not None:
        raise ValueError("offset needs two classes. Put it in X, and name it in keep.")
    elif has_columns(y):
        response, classes = as_labels(y, weights)
    else:
        response, classes, weights = as_classes(np.asarray(y).ravel(), weights, None)
    data = Dataset(
        matrix,
        response,
        weights,
        groups=as_groups(groups, count),
        gaps=gaps,
        offset=as_offset(offset, exposure, count),
        strata=as_strata(strata, count)[0],
    )
    question = Question(
        loss=chosen,
        fdr=fdr,
        level=level,
        kept=kept,
        together=as_feature_groups(feature_groups, len(columns), tuple(columns)),
        seed=as_seed(random_state),
        n_jobs=n_jobs,
    )
    questions = [data]
    if several:
        questions = each_label(data) if has_columns(y) else each_class(data)
    names: list[object] = [*classes.tolist()] or [None]
    found = infer_each(dict(zip(names, questions, strict=True)), encoding, question)
    for inference in found:
        inference.notes.extend(notes)
    for message in dict.fromkeys(text for each in found for *_, text in each._run.cautions):
        warnings.warn(message, stacklevel=2)
    return InferenceByClass(dict(zip(names, found, strict=True))) if several else found[0]


def _variables(X: TableLike, frame: pd.DataFrame | None) -> tuple[Matrix, Matrix | None, Encoding]:
    """The matrix, the mask of its filled gaps, and the encoding. `frame` is X, if that is one."""
    if frame is not None and not is_sparse_frame(frame):
        encoding = TableEncoder().fit(frame).encoding_.for_contrasts(frame, {})
        encoded = encoding.encode(frame)
        return encoded.X, encoded.gaps, encoding
    matrix, names = as_matrix(X)
    columns = distinct(list(map(str, names_or_positions(names, matrix.shape[1]))))
    return matrix, None, Encoding.of_numbers(columns)


def _several_responses(y: TargetLike, loss: str | NamedLoss) -> bool:
    """Whether y holds three classes or more, or several labels. Categories are never amounts."""
    check_in_memory(y, "y")
    if loss != "auto" and implementation(loss).for_grades:
        return False
    is_logistic = loss != "auto" and as_loss(loss) == Logistic()
    values = np.asarray(y)
    if _has_times(values):
        return is_logistic and has_columns(y)
    if is_frame(y):
        column = as_pandas(y, "y").iloc[:, 0]
    elif isinstance(y, pd.Series | pd.Index | pd.Categorical):
        column = pd.Series(y)
    else:  # an Arrow array knows its categories, which NumPy would lose
        column = pd.Series(y.to_pandas() if hasattr(y, "to_pandas") else values.ravel())
    count = column.nunique()
    are_labels = not pd.api.types.is_numeric_dtype(column.infer_objects())
    if count > 2 and are_labels and not (is_logistic or loss == "auto"):
        raise ValueError(
            f"y has {count} classes, which need the logistic loss. If they are amounts, convert y "
            "to numbers."
        )
    if count > max(len(column) / 2, 2) and are_labels:
        raise ValueError(
            f"y has {count} different values in {len(column)} rows, too many to be classes. If "
            "they are amounts, convert y to numbers."
        )
    return count > 2 and (are_labels or is_logistic)


def _has_times(y: np.ndarray) -> bool:
    return bool(y.dtype.names) or (y.ndim == 2 and y.shape[1] > 1)


def _guess_loss(y: TargetLike, exposure: ArrayLike | None, several: bool) -> str:
    if several:
        return "logistic"
    values = np.asarray(y)
    if _has_times(values):
        return "cox"
    if exposure is not None:
        return "poisson"
    return "logistic" if pd.Series(values.ravel()).nunique() == 2 else "squared"


def _kept(keep: Hashable | Iterable[Hashable], columns: list[str]) -> list[str]:
    if keep is None:
        return []
    given = list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    if len(given) == len(columns) and np.asarray(given).dtype == bool:
        given = [j for j, wanted in enumerate(given) if wanted]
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
