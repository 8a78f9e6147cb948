"""Check the chosen model's assumptions, on a refit that is free of shrinkage."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse, stats
from sklearn.base import clone

from sparsewise.analysis.findings import Caution
from sparsewise.analysis.in_memory import TableFit
from sparsewise.data.dataset import Dataset
from sparsewise.data.names import listed
from sparsewise.inference.model_checks import dispersion, proportional_hazards_test
from sparsewise.inference.refit import Refit, Rows
from sparsewise.losses.binary import LogisticFamily
from sparsewise.losses.catalogue import implementation
from sparsewise.losses.cox import CoxFamily
from sparsewise.losses.one_vs_rest import signs
from sparsewise.losses.smooth import Family
from sparsewise.losses.tweedie import TweedieFamily
from sparsewise.terms.base import Variable

LEVEL = 0.01  # for all the selected variables together
EVENTS_PER_VARIABLE = 5  # with fewer, the refit is too unsteady to judge
ROWS_PER_VARIABLE = 15  # with fewer, classes are often separable by chance
OVERDISPERSED = 1.25


def _refit(plain: Any, data: Dataset) -> Any:
    with warnings.catch_warnings(action="ignore"):  # the fit itself has given them
        return clone(plain).set_params(relax=True).fit(data.X, data.y, data.weights, **data.inputs)


def estimated_dispersion(
    family: TweedieFamily, plain: Any, data: Dataset, weights: np.ndarray | None, notes: list[str]
) -> float | None:
    """`weights` are as given: those of rates are exposures, whose size matters."""
    refit = _refit(plain, data)
    size, count = 1 + int(np.count_nonzero(refit.coef_)), np.count_nonzero(data.weights)
    found = dispersion(family, data, data.X @ refit.coef_ + refit.intercept_, size)
    if found is None or family.power != 1:
        return found
    if weights is not None and (data.y % 1).any():
        found *= weights.sum() / count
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


def separation_warnings(fit: TableFit) -> list[Caution]:
    """Of kept variables that have no finite effect, and of classes that a few columns part."""
    data, coef, loss = fit.data, fit.choice.coef, implementation(fit.plan.loss)
    factors, variables = (
        getattr(fit.plan.model, "penalty_factor", None),
        fit.model.encoding.variables,
    )
    separated: list[int] = []
    if factors is not None and (loss.for_classes or fit.model.log_link) and fit.model.power != 2:
        responses, family = [data], loss
        if fit.plan.classes:
            labelled = replace(data, labels=np.array(fit.plan.classes))
            responses, family = [replace(data, y=y) for y in signs(labelled)], LogisticFamily()
        for response in responses if isinstance(family, Family) else ():
            rows = Rows(response.take(np.flatnonzero(data.weights)), family)  # type: ignore[arg-type]
            free = rows.independent(np.flatnonzero((factors == 0) & (rows.design.norms > 0)))
            separated += Refit(rows, free).separated().tolist()
    if separated:
        names = list(dict.fromkeys(variables[j].column for j in separated))
        message = (
            f"Within some values of {listed(names)} the outcome never varies, so the size of that "
            "effect is arbitrary and only its sign can be read. Merge levels, or do not --keep it."
        )
        return [Caution("separation", names, message)]
    used = np.flatnonzero(coef.any(axis=0))
    if len(fit.plan.classes or ()) != 2 or not 0 < ROWS_PER_VARIABLE * len(used) <= len(data.y):
        return []
    rows = Rows(replace(data, X=data.X[:, used], y=2.0 * data.y - 1), LogisticFamily())
    if Refit(rows, rows.independent(np.flatnonzero(rows.design.norms))).point.value > 1e-8:
        return []
    message = (
        f"The classes are perfectly separated by {listed(fit.model.selected_)}. The coefficients' "
        "sizes and the probabilities then depend on the penalty alone. Check that no column "
        "gives the answer away."
    )
    return [Caution("separation", fit.model.selected_, message)]
