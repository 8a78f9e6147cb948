"""Kaplan-Meier curves of the rows at low and at high held-out risk."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from sparsewise.data.checks import as_weights
from sparsewise.plot.survival import Curve
from sparsewise.report.findings import Findings, HeldOut
from sparsewise.tables.table import Table


def risk_curves(table: Table, findings: Findings, held_out: Callable[[], HeldOut]) -> list[Curve]:
    """One curve for all rows if no model that was fitted without them tells them apart."""
    weights, risks = as_weights(table.weights, len(table.y)), np.ones(len(table.y))
    if findings.model.selected_:
        with suppress(ValueError):  # of too few events for outer folds
            outer = held_out()
            table, weights = table.take(outer.rows), weights[outer.rows]
            risks = outer.predicted.values[0, :, 0]
    # Hazards are relative to each stratum's own baseline, and so compare only within it.
    strata = table.inputs.get("strata", np.zeros(len(risks)))
    middle = pd.Series(risks).groupby(strata).transform("median").to_numpy()
    high = risks > middle if (risks > middle)[weights > 0].any() else risks >= middle
    parts = {"low risk": ~high, "high risk": high} if weights[~high].any() else {"all": high}
    y = findings.model.outcome.truth(table)
    return [
        kaplan_meier(name, y[own], weights[own])
        for name, rows in parts.items()
        if (own := rows & (weights > 0)).any()
    ]


def kaplan_meier(name: str, y: np.ndarray, weights: np.ndarray) -> Curve:
    starts = y[:, 0] if y.shape[1] == 3 else np.full(len(y), -np.inf)
    times, places = np.unique(y[:, -2], return_inverse=True)
    first = np.searchsorted(times, starts, "right")
    change = np.bincount(first, weights, len(times) + 1)
    change -= np.bincount(places + 1, weights, len(times) + 1)
    hazards = np.bincount(places, weights * y[:, -1]) / np.maximum(np.cumsum(change)[:-1], 1e-300)
    origin = starts.min() if y.shape[1] == 3 else 0.0
    return Curve(
        f"{name} ({len(y):,} rows, {int(y[:, -1].sum()):,} events)",
        np.append(origin, times),
        np.append(1.0, np.cumprod(1 - np.minimum(hazards, 1.0))),
        np.append(False, np.bincount(places, 1 - y[:, -1]) > 0),
    )
