"""Test each variable given all the others, and hold the false discovery rate."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from sparsewise.inference.nodewise import Nodewise
from sparsewise.inference.refit import ALIASED, Refit, Rows, Test
from sparsewise.inference.screening import screen
from sparsewise.selection.folds import IndexFolds
from sparsewise.selection.runner import run_folds

# With so many informative rows for each variable, all are fitted at once, without a penalty.
ROWS_FOR_LEAST_SQUARES, ROWS_FOR_LIKELIHOOD, MOST_AT_ONCE = 3, 20, 2000
ALWAYS_AT_ONCE = 10  # variables, if each has a few rows
NEAR_DUPLICATE = 0.95  # a correlation


@dataclass
class Results:
    """A unit is what gets one test: a variable, or all the levels of a column."""

    tests: dict[int, tuple[np.ndarray, Test]]  # by unit: the variables that were tested, and how
    p_values: np.ndarray  # of every unit; 1 if it was not tested
    fit: Refit
    screened: bool
    aliased: np.ndarray  # variables that others determine
    separated: np.ndarray  # variables without a finite estimate
    kept: np.ndarray  # a mask of the units that are each tested at their own level
    stands_for: dict[int, list[int]] = field(default_factory=dict)  # a unit's near-duplicates

    @property
    def q_values(self) -> np.ndarray:
        """By Benjamini and Hochberg, over all units, tested or not."""
        q_values = self.p_values.copy()
        if not self.kept.all():
            q_values[~self.kept] = stats.false_discovery_control(q_values[~self.kept])
        return q_values


def debias(
    rows: Rows, loss: Any, units: np.ndarray, kept: np.ndarray, fdr: float, n_jobs: int | None
) -> Results:
    """`units` has a code for each variable, and `kept` is a mask of those always adjusted for."""
    usable, screened = rows.design.norms > 0, not _fits_at_once(rows)
    given = np.flatnonzero(usable & kept)
    if screened:
        candidates, members = screen(rows, loss, rows.independent(given))
        aliased = np.setdiff1d(given, members)
    else:
        members = rows.independent(candidates := np.append(given, np.flatnonzero(usable & ~kept)))
        aliased = np.setdiff1d(candidates, members)
    fit = Refit(rows, members)
    if len(separated := fit.separated()):
        fit = Refit(rows, members, prior=True)
    nodewise, usable[aliased] = Nodewise(fit) if screened else None, False
    sets = {int(u): np.flatnonzero(usable & (units == u)) for u in units[candidates]}
    if screened:
        sets = {u: rows.independent(own) if len(own) > 1 else own for u, own in sets.items()}
    sets = {unit: own for unit, own in sets.items() if len(own)}
    work, none = partial(_test, fit, nodewise, separated), members[:0]
    found = run_folds(work, IndexFolds([(own, none) for own in sets.values()]), n_jobs, "tests")
    tests = {unit: (sets[unit], test) for unit, test in zip(sets, found, strict=True) if test}
    kept_units = np.bincount(units, kept) > 0
    results = Results(
        tests, np.ones(len(kept_units)), fit, screened, aliased, separated, kept_units
    )
    results.p_values[list(tests)] = [test.p_value for _, test in tests.values()]
    single = np.bincount(units)[units] == 1
    _test_near_duplicates(results, work, units, single & ~kept, fdr)
    return results


def _fits_at_once(rows: Rows) -> bool:
    count = np.count_nonzero(rows.design.norms)
    few = rows.is_quadratic or count <= ALWAYS_AT_ONCE
    needed = count * (ROWS_FOR_LEAST_SQUARES if few else ROWS_FOR_LIKELIHOOD)
    return bool(count <= MOST_AT_ONCE and needed <= rows.informative)


def _test(
    fit: Refit,
    nodewise: Nodewise | None,
    separated: np.ndarray,
    variables: np.ndarray,
    excluded: np.ndarray,
) -> Test | None:
    """Given all other variables but the `excluded`."""
    infinite = np.isin(variables, separated)
    leaving = np.append(excluded, variables) if infinite.any() else excluded
    directions = nodewise.residuals(variables, excluded) if nodewise else None
    base, members = fit, np.union1d(fit.members, variables if len(excluded) else variables[:0])
    if len(leaving):  # without its own variables, this is the score test
        base = Refit(fit.rows, np.setdiff1d(members, leaving), prior=bool(len(separated)))
    test = base.test(variables, directions)
    if test is None or not infinite.any():
        return test
    wald = fit.test(variables, directions) or test
    unknown = np.where(infinite, np.nan, 1.0)
    return Test(wald.estimates * unknown, wald.errors * unknown, wald.degrees, test.p_value)


def _test_near_duplicates(
    results: Results, test: Any, units: np.ndarray, eligible: np.ndarray, fdr: float
) -> None:
    """Each hides the others' effect. So test one without the rest, and let it stand for all."""
    rows, fit, plain = results.fit.rows, results.fit, results.p_values.copy()
    every, chosen = np.flatnonzero(eligible), results.q_values <= fdr
    columns = rows.design.view(every)
    own = rows.design.take(starts := fit.members[eligible[fit.members]])
    null = rows.problem.loss.at(np.full(rows.count, rows.problem.loss.null_fit()))
    closeness = np.abs(own.correlate(null.gradient[None])[0])
    taken, found = np.zeros(len(units), bool), {}
    for j in starts[np.argsort(-closeness, kind="stable")]:
        if taken[j]:
            continue
        values = rows.design.take(np.array([j])).transpose(slice(None)) * rows.data.weights
        likeness = np.abs(columns.correlate(values)[0]) * (every != j) * ~taken[every]
        others, copies = every[likeness >= NEAR_DUPLICATE], every[likeness > 1 - ALIASED]
        if chosen[units[j]] and len(copies):
            results.stands_for[int(units[j])] = units[copies].tolist()
        if len(others) and not chosen[units[np.append(others, j)]].any():
            taken[others] = taken[j] = True
            if together := test(np.array([j]), others):
                found[j], results.p_values[units[j]] = (others, together), together.p_value
    chosen = results.q_values <= fdr
    for j, (others, together) in found.items():
        if chosen[unit := int(units[j])]:
            results.stands_for[unit] = units[others].tolist()
            results.tests[unit] = np.array([j]), together
            for other in units[others].tolist():
                results.tests.pop(other, None)
                results.p_values[other] = 1.0
        else:
            results.p_values[unit] = plain[unit]
