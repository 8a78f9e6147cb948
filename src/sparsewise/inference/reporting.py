"""From encoded rows to an `Inference` under the columns' names, with what may have gone wrong."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats

from sparsewise.data.dataset import Dataset
from sparsewise.data.names import counted, listed
from sparsewise.inference.debiasing import Results, debias
from sparsewise.inference.permutation_test import permutation_p_value
from sparsewise.inference.refit import Rows
from sparsewise.inference.result import Inference, Run
from sparsewise.losses import Cox, Logistic, Poisson, Squared
from sparsewise.losses.catalogue import implementation
from sparsewise.losses.gaussian import GaussianFamily
from sparsewise.terms.encoding import Encoding

LOSSES = {Squared: None, Logistic: "odds ratio", Poisson: "rate ratio", Cox: "hazard ratio"}
FEWEST_ROWS, FEW_GROUPS = 5, 15
LEFT_OVER = 0.01  # the p-value at which signal is left in the residuals


class Question(NamedTuple):
    loss: Any
    fdr: float
    level: float
    kept: list[str]
    together: np.ndarray | None  # a code for each column
    seed: int
    n_jobs: int | None


def has_test(loss: object) -> bool:
    """Whether `infer_rows` takes this loss."""
    return type(loss) in LOSSES


def infer_rows(data: Dataset, encoding: Encoding, question: Question) -> Inference:
    """A filled gap would pass for a measurement, so rows with one where it counts are left out."""
    if sparse.issparse(data.X):
        data = replace(data, X=sparse.csr_array(data.X))
    kept = encoding.in_groups(question.kept)
    weighted = np.flatnonzero(data.weights)
    complete_in = _gappy(data, weighted, kept, encoding)
    rows = _complete(data, weighted, kept, encoding)
    found = _infer(data, rows, complete_in, encoding, question)
    matters = (found.table.q_value <= question.fdr).to_numpy()
    gappy = _gappy(data, rows, matters, encoding)
    if not gappy:
        return found
    complete = _complete(data, rows, matters, encoding)
    again = _infer(data, complete, complete_in + gappy, encoding, question)
    if (again.table.low.isna() & found.table.low.notna())[kept].any():
        message = (
            f"The rows without gaps in {listed(gappy)} cannot show a kept column's effect, so the "
            "gaps were filled. The intervals are then too narrow, and may be biased: compare "
            "without those columns."
        )
        found._run.cautions.append(("many_gaps", gappy, message))
        found.notes.insert(0, message)
        return found
    again.notes.append(
        f"The intervals use the {len(complete)} of {len(rows)} rows that have no gap in "
        f"{listed(gappy)}. Gaps in other columns are filled."
    )
    return again


def _gappy(data: Dataset, rows: np.ndarray, variables: np.ndarray, encoding: Encoding) -> list[str]:
    """The columns of a mask of variables that have a gap in these rows."""
    if data.gaps is None:
        return []
    return encoding.groups_of(variables & (data.gaps[rows].sum(axis=0) > 0))


def _complete(
    data: Dataset, rows: np.ndarray, variables: np.ndarray, encoding: Encoding
) -> np.ndarray:
    """Those of the rows that have no gap in a mask of variables."""
    gappy = _gappy(data, rows, variables, encoding)
    if not gappy:
        return rows
    complete = rows[data.gaps[rows] @ variables.astype(float) == 0]
    if len(complete) < FEWEST_ROWS:
        raise ValueError(
            f"Too few rows are free of gaps in {listed(gappy)} for intervals; drop one."
        )
    return complete


def _infer(
    data: Dataset, used: np.ndarray, complete_in: list[str], encoding: Encoding, question: Question
) -> Inference:
    every = np.ones(data.X.shape[1], bool)
    filled = _gappy(data, used, every, encoding)
    if len(used) < len(data.y):
        data = data.take(used)
    rows, columns = _checked_rows(data, question.loss), np.array(encoding.groups, object)
    is_kept = np.isin(columns, question.kept)
    codes = np.arange(len(columns)) if question.together is None else question.together
    codes = np.where(is_kept, len(columns) + np.arange(len(columns)), codes)
    # Whether a number is missing is another question than its slope.
    marks = np.array([v.level == "" for v in encoding.variables])
    marks &= encoding.in_groups(encoding.flagged)
    units = np.unique(codes[encoding.owners] + 2 * len(columns) * marks, return_inverse=True)[1]
    kept, (loss, fdr, level) = is_kept[encoding.owners], question[:3]
    results = debias(rows, loss, units, kept, fdr, question.n_jobs)
    table = _table(results, units, rows.design.scale, level)
    table.index = pd.Index(encoding.labels, name="term")
    owners = columns[encoding.owners]
    chosen = table.q_value.to_numpy() <= np.where(kept, 1 - level, fdr)
    names = dict(zip(units.tolist(), owners, strict=True))
    near = {names[unit]: [names[k] for k in rest] for unit, rest in results.stands_for.items()}
    cautions = _cautions(results, table.index, owners)
    notes = [
        f"At least one of {listed([name, *others], 12)} matters. They are too alike to tell "
        f"apart, so {name!r} stands for them all."
        for name, others in near.items()
    ]
    copies = {name for others in near.values() for name in others}
    if aliased := [name for name in table.index[results.aliased] if name not in copies]:
        notes.append(f"Other columns determine {listed(aliased)}, which cannot be tested.")
    if flat := list(table.index[kept & (rows.design.norms == 0)]):
        notes.append(f"{listed(flat)} is the same in all the rows that count, and has no interval.")
    return Inference(
        table=table,
        selected=list(dict.fromkeys(owners[chosen])),
        near_duplicates=near,
        references={name: level or "(missing)" for name, level in encoding.references.items()},
        notes=[*(text for *_, text in cautions), *notes, *_left_over(results, question.seed)],
        fdr=fdr,
        level=level,
        _run=Run(
            rows=used,
            n_rows=len(used),
            n_informative=int(rows.informative),
            complete_in=complete_in,
            filled=filled,
            screened=results.screened,
            errors=_errors(rows),
            encoding=encoding,
            positions=np.arange(len(owners)),
            columns=owners.tolist(),
            scales=rows.design.scale,
            kept=question.kept,
            adjusted_for=list(dict.fromkeys(owners[np.sort(results.fit.members)])),
            ratio_name=LOSSES[type(loss)],
            cautions=cautions,
        ),
    )


def _errors(rows: Rows) -> str:
    if rows.data.groups is not None:
        return "cluster-robust (sandwich) standard errors"
    return "model-based standard errors, or sandwich ones where those were larger"


def _checked_rows(data: Dataset, loss: Any) -> Rows:
    if len(data.y) < FEWEST_ROWS:
        raise ValueError(f"Intervals need {FEWEST_ROWS} rows or more, not {len(data.y)}.")
    if not np.ptp(data.y, axis=0).any() or not implementation(loss).has_signal(data):
        raise ValueError("y does not vary in the rows that count, so there is nothing to test.")
    family: Any = GaussianFamily() if loss == Squared() else implementation(loss)
    rows = Rows(data, family)
    if rows.units.max() < 2:
        raise ValueError("Intervals need three groups or more; leave the groups out.")
    return rows


def _table(results: Results, units: np.ndarray, scale: np.ndarray, level: float) -> pd.DataFrame:
    estimates, errors, degrees = np.full((3, len(units)), np.nan)
    for variables, test in results.tests.values():
        estimates[variables], errors[variables], degrees[variables] = test[:3]
    estimates, errors = estimates / scale, errors / scale
    reach = errors * stats.t.isf((1 - level) / 2, np.minimum(degrees, 1e9))
    figures = {"estimate": estimates, "std_error": errors}
    figures |= {"low": estimates - reach, "high": estimates + reach}
    return pd.DataFrame(
        figures | {"p_value": results.p_values[units], "q_value": results.q_values[units]}
    )


def _cautions(
    results: Results, terms: pd.Index, owners: np.ndarray
) -> list[tuple[str, list[str], str]]:
    rows = results.fit.rows
    found: list[tuple[str, list[str], str]] = []
    if len(separated := results.separated):
        message = (
            f"No finite estimate exists for {listed(list(terms[separated]))}: the columns "
            f"{rows.problem.loss.separation}, at least in part. They get a score test but no "
            "interval. Merge rare levels, or drop a column that gives the outcome away."
        )
        found.append(("separation", list(dict.fromkeys(owners[separated])), message))
    if rows.data.groups is not None and (count := rows.units.max() + 1) < FEW_GROUPS:
        message = f"With only {counted(count, 'group')}, the intervals and p-values are rough."
        found.append(("few_groups", [], message))
    return found


def _left_over(results: Results, seed: int) -> list[str]:
    """A note if the columns still follow the residuals of those that were adjusted for."""
    fit, data = results.fit, results.fit.rows.data
    if not results.screened:
        return []
    residuals = -fit.point.gradient / np.sqrt(np.maximum(fit.curvature * data.weights, 1e-300))
    members = np.isin(np.arange(data.X.shape[1]), fit.members)
    test = permutation_p_value(data, residuals[:, None], members, False, seed, 199)
    if test.p_value > LEFT_OVER:
        return []
    return [
        "There seem to be more effects, too weak to be told one by one. Those can be credited to "
        "correlated columns, so more of the selection may be false than the rate asked for."
    ]
