"""What was observed over time: in each arm of a kept column, and at low and high held-out risk.

The curves are given at round times and not at each event, so that none shows one person's day.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise._numbers import brief
from sparsewise.data.checks import as_weights
from sparsewise.report.findings import Findings, HeldOut, RiskCurve
from sparsewise.tables.table import Table

MOST_ARMS = 6
FEWEST_AT_RISK = 5  # with fewer, a step is large and is one person's
MOST_STEPS = 100
Z = 1.959964


def risk_curves(table: Table, findings: Findings) -> list[RiskCurve]:
    """One curve for all the rows, if nothing is known to set them apart."""
    if "survival" not in findings.words.pictures:
        return []
    y, weights = findings.model.outcome.truth(table), as_weights(table.weights, len(table.y))
    splits = {"arm": _arms(table), "risk": _risk_groups(table, findings.held_out)}
    if not any(splits.values()):
        splits = {"all": {"all rows": np.arange(len(y))}}
    times = _round_times(y[weights > 0])
    others = [each.outcome.truth(table)[:, -1] for each in findings.model.companions.values()]
    competing = np.sum([np.zeros(len(y)), *others], axis=0)
    return [
        RiskCurve(by, label, times, *kaplan_meier(y[own], weights[own], times, competing[own]))
        for by, groups in splits.items()
        for label, rows in groups.items()
        if len(own := rows[weights[rows] > 0]) >= FEWEST_AT_RISK
    ]


def _arms(table: Table) -> dict[str, np.ndarray]:
    """Of the first kept column that has a few values."""
    for name in [] if sparse.issparse(table.X) else table.kept:
        column = table.X[name]
        if 1 < column.nunique() <= MOST_ARMS:
            return {
                f"{name} = {value if isinstance(value, str) else brief(value, 6)}": rows
                for value, rows in column.groupby(column, observed=True).indices.items()
            }
    return {}


def _risk_groups(table: Table, outer: HeldOut | None) -> dict[str, np.ndarray]:
    """None unless held-out risks rank the rows better than chance, or the gap would be noise."""
    if outer is None or not outer.scores["concordance"]["low"] > 0.5:
        return {}
    # Risks compare only within one fold's model, and within one stratum.
    strata = table.inputs.get("strata", np.zeros(len(table.y)))[outer.rows]
    risks = pd.Series(outer.predicted.values[0, :, 0])
    places = risks.groupby([outer.predicted.blocks[0], strata]).rank()
    middle = places.groupby([outer.predicted.blocks[0], strata]).transform("mean")
    return {"low risk": outer.rows[places < middle], "high risk": outer.rows[places > middle]}


def _round_times(y: np.ndarray) -> np.ndarray:
    """From the start until few are left, in steps of 1, 2 or 5 times a power of ten."""
    stops = np.sort(y[:, -2])
    first = min(y[:, 0].min(), stops[0]) if y.shape[1] == 3 else min(stops[0], 0.0)
    last = stops[-min(FEWEST_AT_RISK, len(stops))]
    least = ((last if last > first else stops[-1]) - first or 1.0) / MOST_STEPS
    power = 10.0 ** np.floor(np.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return step * np.arange(10 * np.floor(first / step / 10), np.ceil(last / step) + 1)


def kaplan_meier(
    y: np.ndarray, weights: np.ndarray, times: np.ndarray, competing: np.ndarray | float = 0.0
) -> list[np.ndarray]:
    """At each time: the share without the event, its 95% interval, and the rows at risk.

    The interval is Greenwood's, on the scale of log(-log). The shares are NaN once few are left.
    Rows with a `competing` event never have this one, as in Aalen and Johansen's estimate.
    """
    starts, stops = y[:, 0] if y.shape[1] == 3 else np.full(len(y), -np.inf), y[:, -2]
    moments, places = np.unique(stops, return_inverse=True)
    entries = np.searchsorted(moments, starts, "right")

    def among_those_at_risk(values: np.ndarray) -> np.ndarray:
        change = np.bincount(entries, values, len(moments) + 1)
        change -= np.bincount(places + 1, values, len(moments) + 1)
        return np.maximum(np.cumsum(change)[:-1], 1e-300)

    totals = among_those_at_risk(weights)
    hazards = np.minimum(np.bincount(places, weights * y[:, -1]) / totals, 1 - 1e-15)
    effective = totals**2 / among_those_at_risk(weights**2)
    passed = np.searchsorted(moments, times, "right")
    leaving = np.minimum(hazards + np.bincount(places, weights * competing) / totals, 1 - 1e-15)
    free = np.append(1.0, np.cumprod(1 - leaving))[:-1]  # of every event, just before each moment
    risks = np.cumsum(free * hazards)
    risk, variances = np.append(0.0, risks)[passed], np.empty(len(times))
    odds, struck = leaving / (1 - leaving), free * hazards
    for k, count in enumerate(passed):  # by the delta method
        later = risk[k] - risks
        terms = later**2 * odds + struck * (free - struck - 2 * later)
        variances[k] = np.sum(terms[:count] / effective[:count])
    shares = np.maximum(1 - risk, 1e-15)
    logs, errors = np.log(shares), np.sqrt(np.maximum(variances, 0.0)) / shares
    spread = np.exp(np.minimum(Z * errors / np.maximum(-logs, 1e-300), 50))
    ended = np.searchsorted(np.sort(stops), times)
    at_risk = np.searchsorted(np.sort(starts), times, "right") - ended
    known = np.where(len(y) - ended >= min(FEWEST_AT_RISK, len(y)), 1.0, np.nan)
    return [*(known * np.exp(logs * factor) for factor in (1, spread, 1 / spread)), at_risk]
