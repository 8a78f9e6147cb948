"""Check the chosen model's assumptions, on a refit that is free of shrinkage."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse, stats
from sklearn.base import clone

from sparsewise.analysis.findings import Caution
from sparsewise.data.dataset import Dataset
from sparsewise.data.variables import Variable
from sparsewise.inference.model_checks import dispersion, proportional_hazards_test
from sparsewise.losses.cox import CoxFamily
from sparsewise.losses.tweedie import TweedieFamily

LEVEL = 0.01  # for all the selected variables together
EVENTS_PER_VARIABLE = 5  # with fewer, the refit is too unsteady to judge
OVERDISPERSED = 1.25


def _refit(plain: Any, data: Dataset) -> Any:
    with warnings.catch_warnings(action="ignore"):  # the fit itself has given them
        return clone(plain).set_params(relax=True).fit(data.X, data.y, data.weights, **data.inputs)


def estimated_dispersion(
    family: TweedieFamily, plain: Any, data: Dataset, notes: list[str]
) -> float | None:
    refit = _refit(plain, data)
    size, count = 1 + int(np.count_nonzero(refit.coef_)), np.count_nonzero(data.weights)
    found = dispersion(family, data, data.X @ refit.coef_ + refit.intercept_, size)
    if found is None or family.power != 1:
        return found
    if found > max(OVERDISPERSED, stats.chi2.isf(LEVEL, count - size) / (count - size)):
        notes.append(
            f"There is overdispersion: the counts vary {found:.3g} times as much as Poisson counts "
            "would. The rate ratios still hold, but are less certain than a Poisson model says."
        )
    return found


def hazard_warnings(
    family: CoxFamily, plain: Any, data: Dataset, variables: list[Variable], notes: list[str]
) -> list[Caution]:
    coef = _refit(plain, data).coef_
    if not len(used := np.flatnonzero(coef)):
        return []
    if EVENTS_PER_VARIABLE * len(used) > np.count_nonzero(data.y[:, -1] * data.weights):
        notes.append("There are too few events to test whether the hazards are proportional.")
        return []
    X = data.X[:, used].toarray() if sparse.issparse(data.X) else data.X[:, used]
    scores, p_values = proportional_hazards_test(family, replace(data, X=X), coef[used])
    found = []
    for k in np.argsort(p_values)[: np.count_nonzero(p_values < LEVEL / len(used))]:
        variable = variables[used[k]]
        message = (
            f"The hazards of {str(variable)!r} are not proportional: its hazard ratio "
            f"{'rises' if scores[k] > 0 else 'falls'} over time (p = {p_values[k]:.1g}), so the "
            "one shown is an average. If it has few values, give it as --strata."
        )
        found.append(Caution("proportional_hazards", [variable.column], message))
    return found
