"""Kept variables that have no finite effect, because the outcome never varies at some value."""

from collections.abc import Iterable

import numpy as np

from sparsewise.data.dataset import Dataset
from sparsewise.data.names import listed
from sparsewise.inference.refit import Refit, Rows
from sparsewise.losses.smooth import Family
from sparsewise.outcomes.base import Caution, Fit


def separated_by_kept(fit: Fit, responses: Iterable[Dataset], family: Family) -> list[Caution]:
    if fit.factors is None:
        return []
    separated: list[int] = []
    for data in responses:
        rows = Rows(data.take(np.flatnonzero(data.weights)), family)
        free = rows.independent(np.flatnonzero((fit.factors == 0) & (rows.design.norms > 0)))
        separated += Refit(rows, free).separated().tolist()
    if not separated:
        return []
    names = list(dict.fromkeys(fit.encoding.variables[j].column for j in separated))
    message = (
        f"Within some values of {listed(names)} the outcome never varies, so the size of that "
        "effect is arbitrary and only its sign can be read. Merge levels, or do not --keep it."
    )
    return [Caution("separation", names, message)]
