"""Test each variable given all the others, and hold the false discovery rate.

A unit is what gets one q-value: a variable, the levels of a column, or a group of columns.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import stats

from sparsewise.inference.nodewise import Nodewise
from sparsewise.inference.refit import ALIASED, Contrasts, Refit, Rows
from sparsewise.inference.screening import can_adjust_for_all, confounders, screen
from sparsewise.inference.standard_errors import BLOCK, Errors, Test, Wald, choose_errors
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import NamedLoss
from sparsewise.selection.folds import IndexFolds
from sparsewise.selection.runner import run_folds

# With so many informative rows for each variable, all are fitted at once, without a penalty. Least
# squares is exact, whereas with fewer rows a likelihood's estimates are too large.
ROWS_FOR_LEAST_SQUARES, ROWS_FOR_LIKELIHOOD = 3, 20
ALWAYS_AT_ONCE = 10  # variables, if each has a few rows
MOST_AT_ONCE = 2000  # variables, whose fit takes seconds
MOST_DEBIASED = 100  # variables of one unit, since each costs a lasso and a number for each row
WORTH_CHECKING = 0.1  # a p-value; above it, Wald's test and the likelihood ratio hardly differ
NEAR_DUPLICATE = 0.95  # a correlation
NONE = np.empty(0, int)

Tests: TypeAlias = dict[int, tuple[np.ndarray, Test]]
"""By unit: the variables that were tested, and how."""


class Choices(NamedTuple):
    """What was decided by a look at the rows. Tables that differ only in their gaps share it."""

    candidates: np.ndarray
    nodewise: Nodewise | None
    confounders: dict[int, np.ndarray]  # by kept unit
    hidden: dict[int, np.ndarray]  # by variable, the near-duplicates that it is tested without


@dataclass(kw_only=True)
class Results:
    """The tests of the units, and what stood in their way."""

    tests: Tests
    kept: np.ndarray  # a mask of the units that are each tested at their own level
    errors: Errors
    screened: bool
    members: np.ndarray  # the variables that every estimate is adjusted for outright
    confounders: np.ndarray  # those that a kept one's is adjusted for as well
    aliased: np.ndarray  # variables that others determine
    separated: np.ndarray  # variables without a finite estimate
    stands_for: dict[int, list[int]] = field(default_factory=dict)  # a unit's near-duplicates
    tries: np.ndarray | float = 1.0  # the tests that each unit's stands for, having been picked
    choices: Choices | None = None

    @property
    def p_values(self) -> np.ndarray:
        """Of every unit, and 1 if it was not tested."""
        p_values = np.ones(len(self.kept))
        p_values[list(self.tests)] = [test.p_value for _, test in self.tests.values()]
        return p_values

    @property
    def q_values(self) -> np.ndarray:
        """By Benjamini and Hochberg, over all units, tested or not."""
        q_values = np.minimum(self.p_values * self.tries, 1.0)
        if not self.kept.all():
            q_values[~self.kept] = stats.false_discovery_control(q_values[~self.kept])
        return q_values


def debias(
    rows: Rows,
    loss: NamedLoss | Loss,
    units: np.ndarray,
    kept: np.ndarray,
    fdr: float,
    n_jobs: int | None,
    like: Results | None = None,
) -> tuple[Results, Refit]:
    """`units` has a code for each variable, and `kept` is a mask of those always adjusted for.

    The fit is the one on the results' `members`. With `like`, the results of another completion
    of these rows, the same tests are made again.
    """
    usable = rows.design.norms > 0
    screened = not _fits_at_once(rows)
    given = np.flatnonzero(usable & kept)
    earlier = None if like is None else like.choices
    if like is not None and earlier is not None:
        candidates, members, aliased = earlier.candidates, like.members, like.aliased
    elif screened:
        candidates, members = screen(rows, loss, rows.independent(given))
        aliased = np.setdiff1d(given, members)
    else:
        candidates = np.append(given, np.flatnonzero(usable & ~kept))
        members = rows.independent(candidates)
        aliased = np.setdiff1d(candidates, members)
    usable[aliased] = False
    fit = Refit(rows, members)
    separated = fit.separated()
    if len(separated):
        fit = Refit(rows, members, prior=True)
    if like is not None and earlier is not None:
        errors = like.errors
        choices = earlier._replace(nodewise=earlier.nodewise and earlier.nodewise.on(rows.data))
    else:
        errors = _errors(fit, candidates if screened else members, units, screened)
        choices = Choices(candidates, Nodewise(fit, candidates) if screened else None, {}, {})
    tester = _Tester(Wald(fit, errors), errors, separated, choices.nodewise)
    sets = variables_by_unit(np.flatnonzero(usable & np.isin(units, units[candidates])), units)
    added = NONE
    if screened:
        own = {unit: variables for unit, variables in sets.items() if kept[variables[0]]}
        tests, added = _test_kept(tester, own, usable, choices.confounders)
        rest = {unit: variables for unit, variables in sets.items() if unit not in tests}
        tests |= tester.one_by_one(rest, candidates, n_jobs)
    else:
        tests = tester.at_once(fit, sets)
    results = Results(
        tests=tests,
        kept=np.bincount(units, kept) > 0,
        errors=errors,
        screened=screened,
        members=members,
        confounders=added,
        aliased=aliased,
        separated=separated,
        choices=choices,
    )
    if earlier is None:
        single = np.bincount(units)[units] == 1
        choices.hidden.update(_test_near_duplicates(results, tester, units, single & ~kept, fdr))
    else:
        for j, others in choices.hidden.items():
            if together := tester.test(np.array([j]), others):
                tests[int(units[j])] = np.array([j]), together
    return results, fit


def variables_by_unit(variables: np.ndarray, units: np.ndarray) -> dict[int, np.ndarray]:
    ordered = variables[np.argsort(units[variables], kind="stable")]
    codes, starts = np.unique(units[ordered], return_index=True)
    return dict(zip(codes.tolist(), np.split(ordered, starts)[1:], strict=True))


def _fits_at_once(rows: Rows) -> bool:
    count = np.count_nonzero(rows.design.norms)
    few = count <= max(ALWAYS_AT_ONCE, rows.measured / ROWS_FOR_LEAST_SQUARES)
    needed = count * (ROWS_FOR_LEAST_SQUARES if few else ROWS_FOR_LIKELIHOOD)
    return bool(count <= MOST_AT_ONCE and needed <= rows.informative)


def _errors(fit: Refit, candidates: np.ndarray, units: np.ndarray, screened: bool) -> Errors:
    """A candidate's own effect would pass for uneven noise, so that is judged on a fit of all."""
    tested = fit
    if fit.has_dispersion and len(candidates) > len(fit.members):
        tested = Refit(fit.rows, fit.rows.independent(candidates), prior=True)
    # A few levels of a column speak for the rest.
    sets = variables_by_unit(tested.members, units).values()
    probes = [own[:: (len(own) - 1) // BLOCK + 1] for own in sets]
    return choose_errors(fit, tested, np.concatenate([NONE, *probes]), screened)


@dataclass
class _Tester:
    """Tests that start from one fit. They are debiased if there are nodewise regressions."""

    wald: Wald
    errors: Errors
    separated: np.ndarray
    nodewise: Nodewise | None

    def at_once(self, fit: Refit, sets: dict[int, np.ndarray]) -> Tests:
        """Of sets of a fit's members."""
        if not sets:
            return {}
        variables = np.concatenate(list(sets.values()))
        ends = np.cumsum([len(own) for own in sets.values()])
        parts = np.split(np.arange(len(variables)), ends[:-1])
        tests = self._wald(fit).tests(fit.contrasts(variables), parts)
        return {
            unit: (own, self._with_score_tests(test, own, fit.members, None))
            for (unit, own), test in zip(sets.items(), tests, strict=True)
        }

    def one_by_one(
        self, sets: dict[int, np.ndarray], candidates: np.ndarray, n_jobs: int | None
    ) -> Tests:
        def test(variables: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, Test] | None:
            if len(variables) > MOST_DEBIASED:
                return self._best_of(np.intersect1d(variables, candidates), len(variables))
            if len(variables) > 1:
                variables = self.wald.fit.rows.independent(variables)
            found = self.test(variables) if len(variables) else None
            return (variables, found) if found else None

        if not sets:
            return {}
        tests = run_folds(test, IndexFolds([(own, NONE) for own in sets.values()]), n_jobs, "tests")
        return {unit: found for unit, found in zip(sets, tests, strict=True) if found}

    def _best_of(self, variables: np.ndarray, count: int) -> tuple[np.ndarray, Test] | None:
        """Test some of a unit's `count` variables alone, and the unit by Bonferroni's rule."""
        tests = {j: test for j in variables.tolist() if (test := self.test(np.array([j])))}
        if not tests:
            return None
        joined = Test(*map(np.hstack, zip(*tests.values(), strict=True)))  # type: ignore[arg-type]
        p_value = min(count * float(joined.p_values.min()), 1.0)
        return np.array(list(tests)), joined._replace(p_value=p_value)

    def test(self, variables: np.ndarray, excluded: np.ndarray = NONE) -> Test | None:
        """Given all other variables but the `excluded`."""
        fit = self.wald.fit
        if len(excluded):
            members = np.setdiff1d(np.union1d(fit.members, variables), excluded)
            fit = Refit(fit.rows, members, fit.prior)
        if self.nodewise is not None:
            return self.along(fit, variables, self.nodewise.residuals(variables, excluded))
        test = self._wald(fit).test(fit.contrasts(variables))
        return self._with_score_tests(test, variables, fit.members, None)

    def along(self, fit: Refit, variables: np.ndarray, directions: np.ndarray) -> Test | None:
        contrasts = fit.debiased(variables, directions)
        if contrasts is None:
            return None
        wald = self._wald(fit)
        test = wald.test(contrasts)
        if not fit.rows.is_quadratic and test.p_values.min() < WORTH_CHECKING:
            # Widen the errors until no z is larger than the root of the likelihood ratio.
            shares = np.ones(len(variables))
            for k in np.flatnonzero(test.p_values < WORTH_CHECKING).tolist():
                (direction,) = contrasts.expand(contrasts.loadings[[k]])
                shares[k] = fit.evidence(variables[k], direction, contrasts.estimates[k])
            shares = np.sqrt(np.clip(shares, 1e-6, 1.0))
            test = wald.test(contrasts._replace(estimates=shares * contrasts.estimates))
            test = test._replace(estimates=contrasts.estimates, errors=test.errors / shares)
        return self._with_score_tests(test, variables, fit.members, directions)

    def adjusted(self, sets: dict[int, np.ndarray], members: np.ndarray) -> Tests:
        """Of sets of the fit's members, a step from there among these wider `members`."""
        fit = self.wald.fit
        if fit.rows.problem.loss.is_diagonal or max(map(len, sets.values())) > MOST_DEBIASED:
            return self.at_once(Refit(fit.rows, members, fit.prior, at=fit), sets)
        # A partial likelihood's curvature depends on the outcomes, which a wide fit would follow.
        return {
            unit: (own, test)
            for unit, own in sets.items()
            if (test := self.along(fit, own, fit.rows.residuals(own, members)))
        }

    def _wald(self, fit: Refit) -> Wald:
        return self.wald if fit is self.wald.fit else Wald(fit, self.errors)

    def _with_score_tests(
        self, test: Test, variables: np.ndarray, members: np.ndarray, directions: np.ndarray | None
    ) -> Test:
        """Wald's test says nothing of an infinite estimate, so it gives way to the score test."""
        infinite = np.isin(variables, self.separated)
        if not infinite.any():
            return self._if_steep(test, variables, members, directions)
        alone = self._score_test(variables, infinite, members, directions)
        joint = alone
        if not infinite.all():
            joint = self._score_test(variables, np.ones(len(variables), bool), members, directions)
        p_values = test.p_values.copy()
        p_values[infinite] = alone.p_values if alone else 1.0
        return test._replace(
            estimates=np.where(infinite, np.nan, test.estimates),
            errors=np.where(infinite, np.nan, test.errors),
            p_values=p_values,
            p_value=joint.p_value if joint else 1.0,
            thin=test.thin & ~infinite,
        )

    def _if_steep(
        self, test: Test, variables: np.ndarray, members: np.ndarray, directions: np.ndarray | None
    ) -> Test:
        """Of a huge estimate it says little. The score test and the likelihood must then agree."""
        fit = self.wald.fit
        applies = fit.rows.is_plain and len(variables) == 1 and np.array_equal(members, fit.members)
        if not (applies and variables[0] in fit.steep):
            return test
        if (score := self._score_test(variables, np.ones(1, bool), members, directions)) is None:
            return test
        ratio = fit.likelihood_ratio(fit.without(variables[0]))
        p_value = min(max(score.p_value, float(stats.chi2.sf(ratio, 1))), test.p_value)
        return test._replace(p_values=np.array([p_value]), p_value=p_value)

    def _score_test(
        self,
        variables: np.ndarray,
        which: np.ndarray,
        members: np.ndarray,
        directions: np.ndarray | None,
    ) -> Test | None:
        """Of a mask of the variables, from the fit without them."""
        rows, tested = self.wald.fit.rows, variables[which]
        fitted = np.setdiff1d(np.intersect1d(members, self.wald.fit.members), tested)
        base = Refit(rows, fitted, prior=True)
        if directions is None:
            base = Refit(rows, members, prior=True, at=base)
            contrasts: Contrasts | None = base.contrasts(tested)
        else:
            contrasts = base.debiased(tested, directions[which])
        if contrasts is None:
            return None
        test = Wald(base, self.errors).test(contrasts)
        if not self.wald.is_robust:
            return test
        # Rows that all have one outcome look noiseless to the sandwich, so the model must agree.
        other = Wald(base, Errors.QUASI if base.has_dispersion else Errors.MODEL).test(contrasts)
        p_values = np.maximum(test.p_values, other.p_values)
        return test._replace(p_values=p_values, p_value=max(test.p_value, other.p_value))


def _test_kept(
    tester: _Tester, sets: dict[int, np.ndarray], usable: np.ndarray, known: dict[int, np.ndarray]
) -> tuple[Tests, np.ndarray]:
    """The tests of the kept units that have confounders or many levels, and those confounders.

    `known` has each unit's, and gains any that it lacks.
    """
    rows, members = tester.wald.fit.rows, tester.wald.fit.members
    if sets and can_adjust_for_all(rows):
        wider = rows.independent(np.append(members, np.setdiff1d(np.flatnonzero(usable), members)))
        return tester.adjusted(sets, wider), np.setdiff1d(wider, members)
    tests: Tests = {}
    every = NONE
    for unit, own in sets.items():
        if unit not in known:
            known[unit] = confounders(rows, members, own)
        added = known[unit]
        if len(added) or len(own) > MOST_DEBIASED:
            wider = rows.independent(np.append(members, added))
            tests |= tester.adjusted({unit: own}, wider)
            every = np.union1d(every, wider)
    return tests, np.setdiff1d(every, members)


def _test_near_duplicates(
    results: Results, tester: _Tester, units: np.ndarray, eligible: np.ndarray, fdr: float
) -> dict[int, np.ndarray]:
    """Each hides the others' effect. So test one without the rest, and let it stand for all.

    The result has those rest, by the variable that stands for them.
    """
    plain = dict(results.tests)
    chosen = results.q_values <= fdr
    taken = np.zeros(len(units), bool)
    groups, hidden = {}, {}
    for j, alike, likeness in _alike(tester.wald.fit, eligible):
        if taken[j]:
            continue
        others = alike[~taken[alike]]
        copies = alike[~taken[alike] & (likeness > 1 - ALIASED)]
        unit = int(units[j])
        if chosen[unit] and len(copies):
            results.stands_for[unit] = units[copies].tolist()
        if len(others) and not chosen[units[np.append(others, j)]].any():
            taken[others] = taken[j] = True
            if together := tester.test(np.array([j]), others):
                groups[unit], hidden[j] = units[others].tolist(), others
                results.tests[unit] = np.array([j]), together
    chosen = results.q_values <= fdr
    for unit, others in groups.items():
        if chosen[unit]:
            results.stands_for[unit] = others
            for other in others:
                results.tests.pop(other, None)
        elif unit in plain:
            results.tests[unit] = plain[unit]
        else:
            del results.tests[unit]
    return {j: others for j, others in hidden.items() if chosen[units[j]]}


def _alike(fit: Refit, eligible: np.ndarray) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """Members, their near-duplicates and the correlations, with those closest to y first."""
    rows, loss = fit.rows, fit.rows.problem.loss
    every = np.flatnonzero(eligible)
    starts = fit.members[eligible[fit.members]]
    if not len(starts):
        return []
    gradient = loss.at(np.full(rows.count, loss.null_fit())).gradient
    closeness = np.abs(rows.design.view(starts).correlate(gradient[None])[0])
    starts = starts[np.argsort(-closeness, kind="stable")]
    columns = rows.design.view(every)
    found = []
    for first in range(0, len(starts), BLOCK):
        block = starts[first : first + BLOCK]
        values = rows.design.take(block).transpose(slice(None)) * rows.data.weights
        for j, likeness in zip(block.tolist(), np.abs(columns.correlate(values)), strict=True):
            near = (likeness >= NEAR_DUPLICATE) & (every != j)
            if near.any():
                found.append((j, every[near], likeness[near]))
    return found
