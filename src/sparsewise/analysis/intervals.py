"""Intervals and tests: `infer` on the table's variables, each level against a reference."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise._checks import Matrix
from sparsewise.analysis.subgroups import Nested
from sparsewise.data.dataset import Dataset
from sparsewise.data.feature_groups import as_feature_groups
from sparsewise.data.moments import Moments
from sparsewise.data.names import find_column, listed
from sparsewise.inference.classes import infer_each
from sparsewise.inference.gaps import FEWEST_TABLES
from sparsewise.inference.reporting import NoIntervalsError, Question, has_test, infer_moments
from sparsewise.inference.result import Inference
from sparsewise.outcomes.base import Fit, Outcome
from sparsewise.report.findings import Intervals
from sparsewise.tables.matching import level_key
from sparsewise.tables.table import Table
from sparsewise.terms.base import Variable
from sparsewise.terms.curves import Curve
from sparsewise.terms.encoding import Encoding
from sparsewise.terms.pairs import Pair

LEVEL, DEFAULT_FDR = 0.95, 0.1
# Products with a kept column are looked for among so many variables, in so many rows.
MOST_FACTORS, MOST_KEPT, MOST_ROWS = 300, 10, 500


def checked_references(table: Table, given: Mapping[str, str]) -> dict[str, str]:
    """As the table spells them."""
    found = {}
    for column, level in given.items():
        name = table.names[find_column(table.names, column, "--reference")]
        if sparse.issparse(table.X) or table.X[name].dtype != "category":
            raise ValueError(f"--reference {name!r} holds numbers. Give it as --categorical too.")
        levels = table.X[name].unique().tolist()
        alike = [other for other in levels if level_key(other) == level_key(level)]
        if not alike:
            raise ValueError(
                f"--reference {level!r} is no level of {name!r}, which has {listed(levels, 12)}."
            )
        found[name] = level if level in levels else alike[0]
    return found


def why_untested(fit: Fit) -> str:
    """Why single variables get no test, if they do not."""
    if fit.options.intervals is False:
        return "Single variables were not tested, as you asked"
    if fit.table.times is not None:
        return "There is no test of single variables for a series in time"
    if not has_test(fit.loss):
        return "There is no test of single variables under this loss"
    return ""


def intervals_of(fit: Fit, outcome: Outcome, references: Mapping[str, str]) -> list[Intervals]:
    """For each row of coefficients."""
    encoding, data = fit.encoding, fit.data
    if not encoding.is_numeric:
        encoding = encoding.for_contrasts(fit.table.X, references)
        data = _in_terms_of(encoding, fit)
    subgroups = {
        pair.name: _subgroups(pair, encoding, fit, outcome)
        for pair in encoding.terms_of(Pair)
        if pair.always
    }
    bands = _bands(encoding, fit, outcome)
    return [
        _described(inference, data, fit, {name: of[k] for name, of in subgroups.items()}, bands[k])
        for k, inference in enumerate(_inferred(data, encoding, fit, outcome))
    ]


def _inferred(
    data: Dataset, encoding: Encoding, fit: Fit, outcome: Outcome, banded: Sequence[str] = ()
) -> list[Inference]:
    questions = dict(zip(outcome.responses, outcome.tested(data, fit.table), strict=True))
    question = _question(fit, encoding)
    if banded:
        kept = list(dict.fromkeys([*question.kept, *banded]))
        question = question._replace(kept=kept, most_tables=FEWEST_TABLES)
    return infer_each(questions, encoding, question)


def _described(
    inference: Inference,
    data: Dataset,
    fit: Fit,
    subgroups: dict[str, pd.DataFrame],
    bands: Inference | None,
) -> Intervals:
    table, encoding = fit.table, inference._run.encoding
    rows = inference._run.rows
    if len(rows) < len(table.y) and not sparse.issparse(table.X):
        table = table.take(rows)
    adjusted = inference._run.adjusted_for[:MOST_FACTORS]
    shown = [*fit.encoding.groups_of(fit.used), *table.kept, *inference.selected, *adjusted]
    sizes = yes_or_no_sizes(table, list(dict.fromkeys(shown)))
    if not sparse.issparse(table.X):
        sizes |= encoding.sizes(table.X)
    # A pair is centred, so that a kept column's own estimate is its average effect.
    adjusted = [name for name in adjusted if name in encoding.columns]
    products = _products_with_kept(data.X, rows, encoding, table.kept, adjusted)
    return Intervals(inference, len(rows), sizes, products, subgroups, bands)


def _in_terms_of(encoding: Encoding, fit: Fit) -> Dataset:
    encoded = encoding.encode(fit.table.X)
    return replace(fit.data, X=encoded.X, gaps=encoded.gaps)


def _bands(encoding: Encoding, fit: Fit, outcome: Outcome) -> Sequence[Inference | None]:
    """From a fit of their own, so that their many points cost the other estimates nothing."""
    curves = [each.for_band(fit.table.column(each.name)) for each in fit.encoding.terms_of(Curve)]
    none = [None] * len(fit.coef)
    if not curves or (len(fit.coef) > 1 and not fit.options.intervals):
        return none
    others = [term for term in encoding.terms if not isinstance(term, Curve)]
    finer = Encoding(encoding.names, [*others, *curves])
    kept = [curve.name for curve in curves]
    try:
        return _inferred(_in_terms_of(finer, fit), finer, fit, outcome, kept)
    except NoIntervalsError:
        return none


def _subgroups(pair: Pair, encoding: Encoding, fit: Fit, outcome: Outcome) -> list[pd.DataFrame]:
    term = Nested.of(pair, encoding, fit.table.column(pair.columns[1]))
    nested, labels = term.within(encoding), list(map(str, term.variables))
    return [
        found.table.loc[labels]
        .drop(columns="q_value")
        .assign(effect=term.effects, subgroup=term.subgroups)
        for found in _inferred(_in_terms_of(nested, fit), nested, fit, outcome)
    ]


def intervals_from_moments(
    fit: Fit, whole: Moments, n_rows: float, references: Mapping[str, str]
) -> Intervals:
    """For least squares. `whole` is of the model's variables, and `n_rows` the effective rows."""
    table, encoding = fit.table, fit.encoding.for_contrasts(fit.table.X, references)
    places = {variable: j for j, variable in enumerate(fit.encoding.variables)}
    # Of two levels the model has one, and the other is 1 less that.
    by_column = {variable.column: j for variable, j in places.items()}
    columns = [places.get(each, by_column[each.column]) for each in encoding.variables]
    signs = np.array([*(1.0 if each in places else -1.0 for each in encoding.variables), 1.0])
    moments = whole.select(np.array(columns))
    moments = moments._replace(covariance=moments.covariance * np.outer(signs, signs))
    inference = infer_moments(moments, n_rows, encoding, _question(fit, encoding))
    X, rows = encoding.encode(table.X).X, np.arange(len(table.y))
    products = _products_with_kept(X, rows, encoding, table.kept, encoding.groups)
    return Intervals(inference, whole.n_rows, {}, products)


def _question(fit: Fit, encoding: Encoding) -> Question:
    labels = [fit.table.column_groups.get(name) for name in encoding.groups]
    return Question(
        loss=fit.loss,
        fdr=fit.options.fdr or DEFAULT_FDR,
        level=LEVEL,
        kept=fit.table.kept_groups,
        together=as_feature_groups(labels, len(labels), None) if any(labels) else None,
        seed=0,
        n_jobs=fit.options.jobs,
    )


def _products_with_kept(
    X: Matrix, rows: np.ndarray, encoding: Encoding, kept: Sequence[str], adjusted: list[str]
) -> list[str]:
    """Beside a product k x, the estimate for k is only its effect where x is 0."""
    if not kept:
        return []
    is_kept = encoding.in_groups(kept)
    variables = np.flatnonzero(encoding.in_groups(adjusted) | is_kept)
    variables = variables[np.argsort(~is_kept[variables], kind="stable")][:MOST_FACTORS]
    values = X[:, variables][rows[:: -(-len(rows) // MOST_ROWS)]]
    values = values.toarray() if sparse.issparse(values) else values
    values = values - values.mean(axis=0, dtype=float)
    values /= np.maximum(np.linalg.norm(values, axis=0), 1e-300)
    found = np.zeros(len(variables), bool)
    for k in values.T[is_kept[variables]][:MOST_KEPT]:
        for x in values.T:
            basis, sizes = np.linalg.qr(np.column_stack([np.ones(len(k)), k, x, k * x]))
            if np.abs(sizes.diagonal()).min() > 1e-8:
                shares = (basis.T @ values) ** 2
                found |= (shares.sum(axis=0) > 1 - 1e-6) & (shares[-1] > 1e-6)
    return encoding.groups_of(variables[found])


def yes_or_no_sizes(table: Table, names: list[str]) -> dict[Variable, int]:
    """Any of these columns that has just two values counts as a level."""
    sizes = {}
    for name in [] if sparse.issparse(table.X) else names:
        column = table.X.get(name)
        if column is not None and column.dtype != "category" and column.nunique() == 2:
            sizes[Variable(name)] = int((column == column.max()).sum())
    return sizes
