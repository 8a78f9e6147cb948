"""Curves and pairs in an analysis: what was asked of them, and the search beyond its lines."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from sparsewise._numbers import brief
from sparsewise.data.checks import SIGNS
from sparsewise.data.dataset import Dataset
from sparsewise.data.names import counted, find_column
from sparsewise.losses.catalogue import LossLike, implementation
from sparsewise.options import Options
from sparsewise.outcomes.base import Fit, Plan
from sparsewise.path.fits import Fits
from sparsewise.report.findings import Choice
from sparsewise.selection.path_search import PathChoice
from sparsewise.selection.runner import sharing_cores
from sparsewise.selection.shape_basis import Columns
from sparsewise.selection.shapes import Shapes, ShapeSearch
from sparsewise.tables.table import Table
from sparsewise.terms.curves import FEW_CODES, Curve, blurred_percentiles
from sparsewise.terms.encoding import Encoding
from sparsewise.terms.shapes import shapes_of


def with_requests(table: Table, options: Options) -> Table:
    """The table with its pairs and signs, as it spells their columns."""

    def spelt(name: str, flag: str) -> str:
        return table.names[find_column(table.names, name, flag)]

    interact = [(spelt(a, "--interact"), spelt(b, "--interact")) for a, b in options.interact]
    if len({pair for pair in map(frozenset, interact) if len(pair) == 2}) < len(interact):
        raise ValueError("--interact needs pairs of two different columns, each pair once.")
    signs = {spelt(name, "--sign"): SIGNS[sign] for name, sign in options.signs.items()}
    for name in signs:
        if table.column(name).dtype == "category":
            raise ValueError(f"--sign {name!r} holds labels, which have no order; leave it out.")
        if any(name in pair for pair in interact):
            raise ValueError(f"{name!r} is in --interact, so --sign cannot hold it to one sign.")
    for _, by in [] if sparse.issparse(table.X) else interact:
        table = _with_subgroups(table, by)
    return replace(table, interact=interact, signs=signs)


def _with_subgroups(table: Table, name: str) -> Table:
    """A few doses or grades are subgroups, whose effects need not lie on a line."""
    column = table.X[name]
    if column.dtype == "category" or not 2 < column.nunique() <= FEW_CODES:
        return table
    table.notes.append(f"Took the {column.nunique()} values of {name!r} as subgroups.")
    labels = column.map("{:.15g}".format).astype(object).astype("category")
    return replace(table, X=table.X.assign(**{name: labels}))


def search_beyond(
    linear: Choice,
    plan: Plan,
    encoding: Encoding,
    data: Dataset,
    loss: LossLike,
    *,
    table: Table,
    options: Options,
    factors: np.ndarray | None,
) -> Shapes | None:
    """The model with curves or pairs, if it beats the plan's fitted search in the same folds."""
    if implementation(loss).for_classes:
        data = replace(data, labels=np.unique(data.y))
    search = ShapeSearch.of(
        Columns(encoding, table.signs, table.interact),
        data,
        loss,
        factors=np.ones(data.X.shape[1]) if factors is None else factors,
        cv=plan.estimator.cv,
        seed=options.random_state,
        n_jobs=options.jobs,
        rule=options.rule,
    )
    fit = Fits.of([linear.result("alpha")], [(linear.coef, linear.intercept)])
    with sharing_cores(options.jobs):
        return search.beyond(
            PathChoice(fit, linear.paths, linear.results, linear.index), options.terms
        )


def as_choice(found: Shapes) -> Choice:
    """Among the candidates of its own kind."""
    kinds = found.results["terms"]
    own = kinds == kinds[found.best_index]
    return Choice(
        coef=found.coef,
        intercept=found.intercept,
        results={name: row[own] for name, row in found.results.items() if name != "terms"},
        index=int(own[: found.best_index].sum()),
        paths=[],
        has_shapes=True,
        n_sampled=found.n_sampled,
    )


def percentiles(fit: Fit) -> dict[str, np.ndarray]:
    """Of each column of numbers in a curve or a pair."""
    sources = [term.sources for term, _ in shapes_of(fit.encoding, fit.coef)]
    names = {name for own in sources for name, levels in own.items() if levels is None}
    return {name: blurred_percentiles(fit.table.column(name).to_numpy()) for name in sorted(names)}


def codes(fit: Fit) -> dict[str, tuple[float, float]]:
    """The ends of each selected column that has a few whole values, which may well be labels."""
    found = {}
    for name in [] if sparse.issparse(fit.table.X) else fit.encoding.groups_of(fit.used):
        if name in fit.encoding.columns and fit.encoding.columns[name] is None:
            values = fit.table.X[name].dropna().unique()
            if 2 < len(values) <= FEW_CODES and not (values % 1).any():
                found[name] = float(values.min()), float(values.max())
    return found


def wild_value_notes(fit: Fit) -> list[str]:
    notes = []
    for curve in fit.encoding.terms_of(Curve):
        values = fit.table.column(curve.name).dropna().to_numpy()
        beyond = np.abs(values - values.clip(curve.knots[0], curve.knots[-1]))
        # The end of a long tail is cut too, but that is no news.
        if count := int(np.count_nonzero(beyond > np.ptp(curve.knots))):
            row = beyond.argmax()
            notes.append(
                f"{curve.name!r} lies far from its other values in {counted(count, 'row')}, as at "
                f"{brief(values[row], 6)}. The model takes that as "
                f"{brief(np.clip(values[row], *curve.knots[[0, -1]]), 6)}."
            )
    return notes
