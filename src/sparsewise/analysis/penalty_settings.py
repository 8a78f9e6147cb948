"""What --keep and the flags on groups mean for each variable of an L1 estimator."""

from typing import Any

import numpy as np

from sparsewise.analysis.request import Request
from sparsewise.tables.table import Table
from sparsewise.terms.encoding import Encoding

FEWEST_FREE_ROWS = 10


def penalty_settings(
    table: Table, request: Request, encoding: Encoding, for_classes: bool = False
) -> dict[str, Any]:
    """The keywords of a tuned L1 estimator, but for its loss and folds."""
    settings = request.settings | {"l1_ratio": request.l1_ratio}
    if table.kept:
        factors = np.array([float(name not in table.kept) for name in table.names])[encoding.owners]
        if for_classes or request.loss in ("poisson", "tweedie") or table.is_survival:
            _penalize_rare_levels(factors, table, encoding)
        settings["penalty_factor"] = factors
    if request.has_groups:
        labels = np.array([_group_of(name, table, request) for name in table.names], object)
        settings |= {"feature_groups": labels[encoding.owners], "group_ratio": request.group_ratio}
    return settings


def _group_of(name: str, table: Table, request: Request) -> str | None:
    """A kept column is in none, since a group has one penalty factor."""
    if name in table.kept:
        return None
    if name in (request.feature_groups or ()):
        return f"group {request.feature_groups[name]}"
    return f"column {name}" if request.whole_columns else None


def _penalize_rare_levels(factors: np.ndarray, table: Table, encoding: Encoding) -> None:
    """Of a kept column: a level that has a single class, or no event, has no best fit.

    The commonest level is penalized too, or else the intercept would stand in for the rare ones.
    """
    for name in table.kept:
        if len(levels := encoding.columns[name] or []) > 2:
            sizes = table.X[name].value_counts()[levels].to_numpy()
            order = np.argsort(-sizes, kind="stable")
            penalized = sizes < min(FEWEST_FREE_ROWS, sizes[order[1]])
            penalized[order[0]] = True
            factors[encoding.owners == table.names.index(name)] = penalized
