"""Tests where there are gaps: what is imputed and how often, and the tests of all those tables."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from sparsewise._checks import Matrix
from sparsewise.inference.completion import Gappy, without
from sparsewise.inference.debiasing import NONE, Results
from sparsewise.inference.pooling import pooled
from sparsewise.inference.refit import Refit, Rows
from sparsewise.inference.standard_errors import Test
from sparsewise.terms.encoding import Encoding

# There is a completed table for each percent of the rows that have a gap, within these bounds.
FEWEST_TABLES, MOST_TABLES = 5, 20
CELLS_IN_TABLES = 2e7  # beyond which there are fewer; that costs small p-values some power
# Of the columns that are imputed, and again of those that help. A long table gets fewer.
FEWEST_IMPUTED, MOST_IMPUTED, CELLS_TO_IMPUTE = 8, 40, 1e6


def marks_of(encoding: Encoding) -> np.ndarray:
    """A mask of the variables that say whether a number is missing."""
    marks = np.array([variable.level == "" for variable in encoding.variables], bool)
    return marks & encoding.in_groups(encoding.flagged)


def to_impute(
    results: Results, rows: Rows, gappy: list[Gappy], encoding: Encoding
) -> tuple[list[Gappy], np.ndarray]:
    """Of what was tested or adjusted for: what has gaps, and other variables. Strongest first."""
    if not gappy:
        return [], NONE
    ranks = np.full(len(encoding.owners), np.inf)
    ranks[results.confounders] = 1.0
    for unit, (variables, test) in results.tests.items():
        ranks[variables] = -1.0 if results.kept[unit] else test.p_values
    most = int(np.clip(CELLS_TO_IMPUTE / rows.count, FEWEST_IMPUTED, MOST_IMPUTED))
    targets = [
        each
        for each in sorted(gappy, key=lambda each: ranks[each.variables].min())
        if ranks[each.variables].min() < np.inf and each.can_be_imputed
    ][:most]
    ranks[marks_of(encoding)] = np.inf
    for each in targets:
        ranks[each.variables] = np.inf
    return targets, np.argsort(ranks, kind="stable")[: min(most, np.isfinite(ranks).sum())]


def count_tables(rows: Rows, targets: list[Gappy], most: int) -> int:
    if not targets:
        return 0
    percent = 100 * np.any([each.rows for each in targets], axis=0).mean()
    affordable = CELLS_IN_TABLES / rows.data.X.size
    return int(np.clip(min(np.ceil(percent), affordable, most), FEWEST_TABLES, MOST_TABLES))


def pooled_results(
    filled: Results,
    rows: Rows,
    draws: Iterator[Matrix],
    marks: np.ndarray,
    debiased: Callable[[Rows, Results | None], tuple[Results, Refit]],
) -> tuple[Results, Refit]:
    """The first completed table decides what is tested and how. The fit is of that one.

    Whether a number is missing may follow from the outcome, so no estimate is adjusted for it. Its
    own test is that from the `filled` table.
    """
    first: tuple[Results, Refit] | None = None
    by_unit: dict[int, list[Test]] = {}
    separated = NONE
    for X in draws:
        own = Rows(without(replace(rows.data, X=X), marks), rows.family)
        like = None if first is None else first[0]
        results, fit = debiased(own, like)
        first = first or (results, fit)
        separated = np.union1d(separated, results.separated)
        for unit, (variables, test) in results.tests.items():
            if unit in first[0].tests and np.array_equal(variables, first[0].tests[unit][0]):
                ratios = rows.design.scale[variables] / own.design.scale[variables]
                test = test._replace(estimates=ratios * test.estimates, errors=ratios * test.errors)
                by_unit.setdefault(unit, []).append(test)
    assert first is not None
    tests = {
        unit: (first[0].tests[unit][0], pooled(each))
        for unit, each in by_unit.items()
        if len(each) > 1
    }
    tests |= {unit: found for unit, found in filled.tests.items() if marks[found[0]].all()}
    separated = np.union1d(separated, filled.separated[marks[filled.separated]])
    return replace(first[0], tests=tests, separated=separated), first[1]
