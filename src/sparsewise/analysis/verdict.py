"""What the test that no column matters makes of the model that the search chose."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sparsewise.inference.permutation_test import NullTest
from sparsewise.report.findings import Choice

LEVEL = 0.05
BEYOND_DOUBT = 5.0  # standard errors of cross-validated gain over the first model
MOST_FALLBACKS = 10
# The screens' share of the level. A curve or a pair that is worth having is far beyond it, and the
# rest leaves the straight lines nearly all their power.
FOR_SHAPES = 0.1

PenalizedFit: TypeAlias = Callable[[dict[str, float]], tuple[ArrayLike, ArrayLike]]
"""From the strengths of the penalties to coefficients and intercepts."""


def null_strengths(choice: Choice) -> dict[str, float]:
    return dict.fromkeys(choice.strengths, 0.0) | {"alpha": 2 * float(choice.results["alpha"][0])}


def with_screens(test: NullTest, p_value: float) -> NullTest:
    """The test of straight lines, and the screens for curves and pairs, by Bonferroni's rule.

    It keeps the resolution of a thousand shuffles.
    """
    lines = int(1000 * test.p_value / (1 - FOR_SHAPES) + 1e-6) / 1000
    shapes = max(p_value / FOR_SHAPES, 0.001)
    return test._replace(p_value=min(lines, shapes, 1.0), has_screens=True)


def stands(choice: Choice, p_value: float, trust: bool) -> bool:
    """With `trust`, a gain in the folds that is beyond doubt stands whatever the test says."""
    score, error = choice.results["mean_test_score"], choice.results["sem_test_score"]
    best = int(np.nanargmax(score))
    return bool(p_value <= LEVEL or (trust and score[best] - score[0] > BEYOND_DOUBT * error[best]))


def judged(
    choice: Choice,
    p_value: float,
    kept: np.ndarray,
    fit: PenalizedFit,
    max_overlap: float | None = None,
    trust: bool = True,
) -> Choice:
    """The null model if chance could do as well, and otherwise one that selects something."""
    selects = choice.coef[:, ~kept].any()
    if p_value > LEVEL:
        return _moved(choice, 0, fit) if selects and not stands(choice, p_value, trust) else choice
    for index in [] if selects else _fallbacks(choice, max_overlap):
        other = _moved(choice, index, fit)
        if other.coef[:, ~kept].any():
            return other
    return choice


def _moved(choice: Choice, index: int, fit: PenalizedFit) -> Choice:
    moved = replace(choice, index=index, reassigned=False, relaxed=False, overruled=True)
    if choice.refits is not None and moved.pruned:
        coef, intercept = choice.refits.model(int(choice.are_refits[:index].sum()))
        return replace(moved, coef=coef, intercept=intercept)
    slopes, constant = fit(moved.strengths if index else null_strengths(choice))
    return replace(moved, coef=np.atleast_2d(slopes), intercept=np.atleast_1d(constant))


def _fallbacks(choice: Choice, max_overlap: float | None) -> list[int]:
    """The shortest refits, the best penalized model, then the smallest, just before they grow."""
    results = choice.results
    sizes, alphas = results["n_selected"], results["alpha"]
    allowed = ~choice.are_refits
    if max_overlap is not None:
        allowed = results["overlap"] <= max_overlap
    best = int(np.nanargmax(np.where(allowed, results["mean_test_score"], -np.inf)))
    larger = np.unique(sizes[sizes > sizes[0]])[:MOST_FALLBACKS]
    grown = (np.flatnonzero(allowed & (sizes == size)) for size in larger)
    refits = np.flatnonzero(choice.are_refits)
    refits = refits[np.argsort(sizes[refits], kind="stable")]
    return [*map(int, refits), best, *(int(own[alphas[own].argmin()]) for own in grown if len(own))]
