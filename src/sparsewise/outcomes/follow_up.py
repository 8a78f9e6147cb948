"""Scores of predicted risks over time, which allow for censoring.

At a time, the rows whose fate is known stand in for those that were lost before: each is weighted
by one over its chance of having been followed that long (Graf et al., 1999). The weighted share of
events is then Kaplan and Meier's estimate, or with competing events Aalen and Johansen's.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from sparsewise.outcomes.calibration import RATIO, observed_to_predicted
from sparsewise.outcomes.scores import Metric, Predicted, Scale, Scores, scores_of


def risks_of(curves: Mapping[str, np.ndarray]) -> np.ndarray:
    """From what `Outcome.at_times` gives."""
    return curves["incidence"] if "incidence" in curves else 1 - curves["survival"]


def events_score(rows: Predicted, events: np.ndarray) -> Scores:
    """From (repeats, rows, 2) counts of `Outcome.events_in`, unless some are unknown."""
    if not np.isfinite(events).all():
        return {}

    def metrics(rows: Predicted, values: np.ndarray) -> dict[str, Metric]:
        return observed_to_predicted(events[..., 0].mean(axis=0), values, rows)

    expected = events[..., 1]
    return scores_of(metrics, rows._replace(values=expected, null=np.nan * expected))


def risk_scores(
    rows: Predicted,
    causes: list[np.ndarray],
    risks: np.ndarray,
    times: np.ndarray,
    fitted: np.ndarray | None = None,
) -> Scores:
    """For (repeats, rows, times) risks. `causes` has the truth of each competing one.

    The null model gives every row the risk that was observed.
    """
    check_times(rows.truth[rows.weights > 0], times)
    ended = np.any([truth[:, -1] > 0 for truth in (rows.truth, *causes)], axis=0)
    fates = [_fates(rows.truth, ended, time) for time in times.tolist()]
    cases = (rows.truth[:, -1:] > 0) & (rows.truth[:, -2:-1] <= times)

    def metrics(rows: Predicted, values: np.ndarray) -> dict[str, Metric]:
        found = {}
        for time, known, case, risk in zip(times, fates, cases.T, values.T, strict=True):
            errors = np.mean((risk - case[:, None]) ** 2, axis=1)
            found[f"brier_{time:.15g}"] = Metric(partial(_ratio, known, errors, np.ones(len(case))))
            if case.any():
                ratio = partial(_ratio, known, case, risk.mean(axis=1))
                found[f"{RATIO}_{time:.15g}"] = Metric(ratio, Scale.RATIO)
        return found

    observed = [known(rows.weights) @ case for known, case in zip(fates, cases.T, strict=True)]
    null = np.broadcast_to(np.array(observed) / rows.weights.sum(), risks.shape)
    return scores_of(metrics, rows._replace(values=risks, null=null), fitted)


def check_times(truth: np.ndarray, times: np.ndarray) -> None:
    if truth.shape[1] > 2 and truth[:, 0].any():
        raise ValueError(
            "--times scores risks from time 0, and some rows start later. Leave it out."
        )
    last = truth[:, -2].max()
    if len(wrong := times[(times <= 0) | (times >= last)]):
        raise ValueError(
            f"--times {wrong[0]:g} cannot be scored: give times above 0, and before the end of "
            f"follow-up at {last:g}."
        )


def _ratio(
    known: Callable[[np.ndarray], np.ndarray],
    above: np.ndarray,
    below: np.ndarray,
    weights: np.ndarray,
) -> float:
    """Of two totals, of which the first is known only with a row's fate."""
    return known(weights) @ above / (weights @ below)


def _fates(truth: np.ndarray, ended: np.ndarray, time: float) -> Callable[[np.ndarray], np.ndarray]:
    """From weights to those of the rows whose fate is known. In a tie, events come first."""
    stops, places = np.unique(truth[:, -2], return_inverse=True)
    horizon = int(np.searchsorted(stops, time, "right"))
    is_known, until = ended | (places >= horizon), np.minimum(places, horizon)

    def known(weights: np.ndarray) -> np.ndarray:
        lost = np.bincount(places, weights * ~ended)
        later = np.append(np.cumsum(np.bincount(places, weights)[:0:-1])[::-1], 0.0)
        followed = np.cumprod(np.append(1.0, later / np.maximum(later + lost, 1e-300)))
        return is_known * weights / np.maximum(followed[until], 1e-300)

    return known
