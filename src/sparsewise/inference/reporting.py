"""From encoded rows to an `Inference` under the columns' names, with what may have gone wrong."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from sparsewise.data.dataset import Dataset
from sparsewise.data.moments import Moments
from sparsewise.data.names import counted, listed
from sparsewise.inference.completion import completed, gappy_groups
from sparsewise.inference.debiasing import (
    MOST_AT_ONCE,
    NONE,
    Results,
    debias,
    variables_by_unit,
)
from sparsewise.inference.gaps import MOST_TABLES, count_tables, marks_of, pooled_results, to_impute
from sparsewise.inference.permutation_test import FEWER_DRAWS, permutation_p_value
from sparsewise.inference.refit import Refit, Rows, independent_columns
from sparsewise.inference.result import Inference, Run
from sparsewise.inference.standard_errors import Errors, model_test
from sparsewise.losses.base import Loss
from sparsewise.losses.binary import LogisticFamily
from sparsewise.losses.binomial import BinomialFamily
from sparsewise.losses.catalogue import NamedLoss, Squared, implementation
from sparsewise.losses.conditional import ConditionalFamily
from sparsewise.losses.cox import CoxFamily
from sparsewise.losses.gaussian import GaussianFamily
from sparsewise.losses.ordinal import OrdinalFamily
from sparsewise.losses.smooth import Family
from sparsewise.losses.tweedie import TweedieFamily
from sparsewise.terms.categories import Categories
from sparsewise.terms.encoding import Encoding
from sparsewise.terms.shapes import Shape

FEWEST_ROWS = 5
FEW_GROUPS = 15  # with fewer, the cluster sandwich is unsteady
LEFT_OVER = 0.01  # the p-value at which signal is left in the residuals


class NoIntervalsError(ValueError):
    """These rows cannot give intervals, though they may well give a model."""


class Question(NamedTuple):
    loss: NamedLoss | Loss
    fdr: float
    level: float
    kept: list[str]
    together: np.ndarray | None  # a code for each of the encoding's groups
    seed: int
    n_jobs: int | None
    most_tables: int = MOST_TABLES  # that are completed, if there are gaps


def has_test(loss: NamedLoss | Loss) -> bool:
    """Whether `infer_rows` takes this loss."""
    return _family(loss) is not None


def _family(loss: NamedLoss | Loss) -> Family | None:
    """The loss as a likelihood or a quasi-likelihood, if it is one."""
    if loss == Squared():
        return GaussianFamily()
    family = implementation(loss)
    return family if isinstance(family, Family) and _ratio_name(loss) else None


def _ratio_name(loss: NamedLoss | Loss) -> str | None:
    family = implementation(loss)
    if family.has_log_link:
        return "rate ratio" if family == TweedieFamily(1.0) else "mean ratio"
    if isinstance(family, LogisticFamily | BinomialFamily | OrdinalFamily | ConditionalFamily):
        return "odds ratio"
    return "hazard ratio" if isinstance(family, CoxFamily) else None


def infer_moments(
    moments: Moments, n_rows: float, encoding: Encoding, question: Question
) -> Inference:
    """The classical table of least squares. With weights, `n_rows` is their effective number.

    Moments show neither uneven noise nor gaps, and near-duplicates are not looked for. The
    encoding must be one for contrasts, without a variable for each reference level.
    """
    deviations = moments.deviation
    usable = deviations[:-1] > 0
    units, kept = _units(encoding, question)
    if not deviations[-1]:
        raise NoIntervalsError(
            "y does not vary in the rows that count, so there is nothing to test."
        )
    candidates = np.append(np.flatnonzero(usable & kept), np.flatnonzero(usable & ~kept))
    scales = np.where(usable, deviations[:-1], 1.0)
    gram = moments.covariance[:-1, :-1] / np.outer(scales, scales)
    members = candidates[independent_columns(gram[np.ix_(candidates, candidates)])]
    spare = n_rows - len(members) - 1
    if spare < 1:
        raise NoIntervalsError(
            f"Intervals for {counted(len(members), 'variable')} need more than {n_rows:,.0f} "
            "rows, unless those are in memory."
        )
    inverse = np.linalg.inv(gram[np.ix_(members, members)])
    products = moments.covariance[members, -1] / scales[members]
    coef = inverse @ products
    # The subtraction leaves a perfect fit some rounding error, of either sign.
    noise = max(deviations[-1] ** 2 - coef @ products, 1e-14 * deviations[-1] ** 2)
    tests = {}
    for unit, own in variables_by_unit(np.arange(len(members)), units[members]).items():
        covariance = noise / spare * inverse[np.ix_(own, own)]
        tests[unit] = members[own], model_test(coef[own], covariance, spare)
    results = Results(
        tests=tests,
        kept=np.bincount(units, kept) > 0,
        errors=Errors.MODEL,
        screened=False,
        members=members,
        confounders=NONE,
        aliased=np.setdiff1d(candidates, members),
        separated=NONE,
    )
    basis = _Basis(NONE, moments.n_rows, round(n_rows), [], scales, usable, [])
    return _inference(results, basis, encoding, question)


def infer_rows(data: Dataset, encoding: Encoding, question: Question) -> Inference:
    """A filled gap would pass for a measurement, so those in tested columns are imputed."""
    if sparse.issparse(data.X):
        data = replace(data, X=sparse.csr_array(data.X))
    units, kept = _units(encoding, question)
    if kept.sum() > MOST_AT_ONCE:
        raise NoIntervalsError(
            f"The kept columns make {kept.sum():,} variables, and intervals allow "
            f"{MOST_AT_ONCE:,}. Merge levels, or keep fewer columns."
        )
    used = np.flatnonzero(data.weights)
    rows = _checked_rows(data.take(used) if len(used) < len(data.y) else data, question.loss)

    def debiased(rows: Rows, like: Results | None) -> tuple[Results, Refit]:
        return debias(rows, question.loss, units, kept, question.fdr, question.n_jobs, like)

    results, fit = debiased(rows, None)
    gappy = gappy_groups(rows.data, encoding)
    targets, helpers = to_impute(results, rows, gappy, encoding)
    tables = count_tables(rows, targets, question.most_tables)
    if targets:
        others = Refit(rows, np.intersect1d(results.members, helpers), prior=True)
        draws = completed(others, targets, helpers, tables, question.seed)
        results, fit = pooled_results(results, rows, draws, marks_of(encoding), debiased)
    imputed = {each.name for each in targets}
    columns = [each.name for each in gappy if each.name in encoding.columns]
    basis = _Basis(
        rows=used,
        n_rows=len(used),
        n_informative=int(rows.informative),
        filled=[name for name in columns if name not in imputed],
        scales=rows.design.scale,
        usable=rows.design.norms > 0,
        cautions=_cautions(results, rows, encoding),
        imputations=tables,
        imputed=[name for name in columns if name in imputed],
    )
    inference = _inference(results, basis, encoding, question)
    _note_gaps(inference)
    if results.screened and _has_signal_left(fit, question.seed):
        inference.notes.append(
            "There seem to be more effects, too weak to be told one by one. Those can be credited "
            "to correlated columns, so more of the selection may be false than the rate asked for."
        )
    return inference


def _note_gaps(inference: Inference) -> None:
    run = inference._run
    if names := [name for name in run.filled if name in inference.selected]:
        message = (
            f"The gaps in {listed(names)} hold the median, since too few values are known or too "
            "many columns have gaps. Those intervals may be biased: compare without such columns."
        )
        run.cautions.append(("many_gaps", names, message))
        inference.notes.insert(0, message)
    if run.imputed:
        inference.notes.append(
            f"For the intervals, gaps in {listed(run.imputed)} were imputed {run.imputations} "
            "times from the other columns and the target, and the results pooled."
        )


class _Basis(NamedTuple):
    """The rows that some results rest on. Most fields are as in `Run`."""

    rows: np.ndarray
    n_rows: int
    n_informative: int
    filled: list[str]
    scales: np.ndarray
    usable: np.ndarray  # a mask of the variables that vary in them
    cautions: list[tuple[str, list[str], str]]
    imputations: int = 0
    imputed: Sequence[str] = ()


def _units(encoding: Encoding, question: Question) -> tuple[np.ndarray, np.ndarray]:
    """For each variable, the code of what it is tested with, and whether it is kept."""
    count = len(encoding.groups)
    kept = encoding.in_groups(question.kept)
    codes = encoding.owners if question.together is None else question.together[encoding.owners]
    codes = np.where(kept, count + encoding.owners, codes)
    # Whether a number is missing is another question than its slope.
    return np.unique(codes + 2 * count * marks_of(encoding), return_inverse=True)[1], kept


def _tries(encoding: Encoding, units: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """For each unit. A curve or a pair was the best of many that were looked at."""
    tries = np.ones(units.max() + 1)
    for term in encoding.terms:
        if (count := term.tries(len(encoding.names))) > 1:
            tries[units[encoding.in_groups(term.groups) & ~kept]] = count
    return tries


def _checked_rows(data: Dataset, loss: NamedLoss | Loss) -> Rows:
    family = _family(loss)
    assert family is not None
    if len(data.y) < FEWEST_ROWS:
        raise NoIntervalsError(f"Intervals need {FEWEST_ROWS} rows or more, not {len(data.y)}.")
    if not np.ptp(data.y, axis=0).any() or not family.has_signal(data):
        raise NoIntervalsError(
            "y does not vary in the rows that count, so there is nothing to test."
        )
    rows = Rows(data, family)
    if rows.n_clusters < 3:
        raise NoIntervalsError("Intervals need three groups or more; leave the groups out.")
    return rows


def _inference(
    results: Results, basis: _Basis, encoding: Encoding, question: Question
) -> Inference:
    units, kept = _units(encoding, question)
    results = replace(results, tries=_tries(encoding, units, kept))
    owners = np.array(encoding.groups, object)[encoding.owners]
    table, positions, columns = _table(results, units, basis.scales, encoding, question.level)
    chosen = results.q_values[units] <= np.where(kept, 1 - question.level, question.fdr)
    names = dict(zip(units.tolist(), owners, strict=True))
    near = {names[unit]: [names[k] for k in rest] for unit, rest in results.stands_for.items()}
    notes = [message for *_, message in basis.cautions]
    notes += _notes(results, near, kept & ~basis.usable, _names_in_notes(encoding))
    run = Run(
        rows=basis.rows,
        n_rows=basis.n_rows,
        n_informative=basis.n_informative,
        imputations=basis.imputations,
        imputed=list(basis.imputed),
        filled=basis.filled,
        screened=results.screened,
        errors=results.errors.value,
        encoding=encoding,
        positions=positions,
        columns=columns,
        scales=basis.scales,
        kept=question.kept,
        adjusted_for=list(dict.fromkeys(owners[np.sort(results.members)])),
        confounders=list(dict.fromkeys(owners[np.sort(results.confounders)])),
        ratio_name=_ratio_name(question.loss),
        cautions=basis.cautions,
    )
    return Inference(
        table=table,
        selected=list(dict.fromkeys(owners[chosen])),
        near_duplicates=near,
        references={name: level or "(missing)" for name, level in encoding.references.items()},
        notes=notes,
        fdr=question.fdr,
        level=question.level,
        _run=run,
    )


def _table(
    results: Results, units: np.ndarray, scales: np.ndarray, encoding: Encoding, level: float
) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """With each row's variable, or -1 for a joint test, and its column."""
    estimates, errors, degrees = np.full((3, len(units)), np.nan)
    p_values = np.ones(len(units))
    for variables, test in results.tests.values():
        estimates[variables] = test.estimates / scales[variables]
        errors[variables] = test.errors / scales[variables]
        degrees[variables] = test.degrees
        p_values[variables] = test.p_values
    reach = errors * special.stdtrit(np.minimum(degrees, 1e9), (1 + level) / 2)
    q_values = results.q_values
    # A joint test stands before the first of its variables, if those are all of one column.
    shared = np.flatnonzero(np.bincount(units)[units] > 1)
    sets = variables_by_unit(shared, units).values()
    firsts = np.sort([own[0] for own in sets if not np.ptp(encoding.owners[own])]).astype(int)
    owners = np.insert(encoding.owners, firsts, encoding.owners[firsts])
    taken = set(encoding.labels)
    names = [encoding.groups[k] for k in encoding.owners[firsts]]
    names = [f"{name} (all terms)" if name in taken else name for name in names]
    figures = {
        "estimate": np.insert(estimates, firsts, np.nan),
        "std_error": np.insert(errors, firsts, np.nan),
        "low": np.insert(estimates - reach, firsts, np.nan),
        "high": np.insert(estimates + reach, firsts, np.nan),
        "p_value": np.insert(p_values, firsts, results.p_values[units[firsts]]),
        "q_value": np.insert(q_values[units], firsts, q_values[units[firsts]]),
    }
    labels = np.insert(np.array(encoding.labels, object), firsts, names).tolist()
    return (
        pd.DataFrame(figures, pd.Index(labels, name="term")),
        np.insert(np.arange(len(units)), firsts, -1),
        [encoding.groups[k] for k in owners.tolist()],
    )


def _names_in_notes(encoding: Encoding) -> np.ndarray:
    """For each variable. Notes go into shared files, and one of many levels may name a person."""
    many = [term.name for term in encoding.terms_of(Categories) if term.has_many_levels]
    columns = np.array(encoding.groups, object)[encoding.owners]
    return np.where(encoding.in_groups(many), columns, np.array(encoding.labels, object))


def _notes(
    results: Results, near: dict[str, list[str]], flat: np.ndarray, labels: np.ndarray
) -> list[str]:
    notes = [
        f"At least one of {listed([name, *others], 12)} matters. They are too alike to tell "
        f"apart, so {name!r} stands for them all."
        for name, others in near.items()
    ]
    copies = {name for others in near.values() for name in others}
    if aliased := [name for name in dict.fromkeys(labels[results.aliased]) if name not in copies]:
        notes.append(f"Other columns determine {listed(aliased)}, which cannot be tested.")
    if flat.any():
        names = listed(list(dict.fromkeys(labels[flat])))
        notes.append(f"{names} is the same in all the rows that count, and has no interval.")
    if thin := [name for own, test in results.tests.values() for name in labels[own[test.thin]]]:
        names = listed(list(dict.fromkeys(thin)))
        notes.append(
            f"Too few rows inform the robust standard error of {names}, so it was not "
            "allowed to be smaller than the model's."
        )
    return notes


def _cautions(results: Results, rows: Rows, encoding: Encoding) -> list[tuple[str, list[str], str]]:
    found: list[tuple[str, list[str], str]] = []
    # That the far end of a curve has only one outcome just shortens its band.
    separated = [j for j in results.separated if not isinstance(encoding.term_of(j), Shape)]
    if separated:
        names = listed(list(dict.fromkeys(_names_in_notes(encoding)[separated])))
        message = (
            f"No finite estimate exists for {names}: the "
            f"columns {rows.problem.loss.separation}, at least in part. They get a score test but "
            "no interval. Merge rare levels, or drop a column that gives the outcome away."
        )
        found.append(("separation", encoding.groups_of(np.array(separated)), message))
    if rows.data.groups is not None and rows.n_clusters < FEW_GROUPS:
        groups = counted(rows.n_clusters, "group")
        found.append(
            ("few_groups", [], f"With only {groups}, the intervals and p-values are rough.")
        )
    return found


def _has_signal_left(fit: Refit, seed: int) -> bool:
    """Whether the columns still follow the residuals of those that were adjusted for."""
    data = fit.rows.data
    residuals = -fit.point.gradient / np.sqrt(np.maximum(fit.curvature * data.weights, 1e-300))
    members = np.isin(np.arange(data.X.shape[1]), fit.members)
    test = permutation_p_value(
        data, residuals[:, None], members, by_ranks=False, seed=seed, draws=FEWER_DRAWS
    )
    return test.p_value <= LEFT_OVER
