"""Scores for a person: the one that leads the report, and the table of them all."""

from typing import NamedTuple

import numpy as np

from sparsewise._numbers import decimal, percent, rounded
from sparsewise.losses.catalogue import implementation
from sparsewise.losses.smooth import Family
from sparsewise.outcomes.scores import Predicted, Score, Scores
from sparsewise.path.pilot import median
from sparsewise.report.findings import Findings
from sparsewise.report.listing import Listing

NAMES = {
    "r2": "R-squared",
    "mae": "mean absolute error",
    "rmse": "root mean squared error",
    "deviance": "mean deviance",
    "auc": "AUC",
    "average_precision": "average precision",
    "brier": "Brier score",
    "calibration_slope": "calibration slope",
    "observed_to_predicted": "observed / predicted",
    "observed_less_predicted": "observed - predicted",
}
IN_OWN_UNITS = "mae", "rmse", "deviance", "observed_less_predicted"
ABSURD = 1000  # a score this far from 0 comes from a wild prediction, and needs no decimals
RANKINGS = "auc", "concordance", "average_precision"
MEANINGS = {
    "r2": "of the variation explained (R-squared)",
    "deviance_explained": "of the deviance explained",
    "loss_explained": "of the error explained",
    "accuracy": "of rows put in the right class",
    "auc": "AUC, where 1 is perfect",
    "average_precision": "average precision over the labels, where 1 is perfect",
    "concordance": "concordance, where 1 is perfect",
}


class KeyScore(NamedTuple):
    value: str
    name: str
    context: str


def score_listing(scores: Scores, heading: str) -> Listing:
    rows = []
    for key, figures in scores.items():
        kind = next((kind for kind in NAMES if key.startswith(kind)), key.partition("_")[0])
        subject = key[len(kind) + 1 :]
        name = NAMES.get(kind, kind)
        if subject and "concordance" in scores:  # where it is a time
            name = f"{name} at {subject}"
        elif subject:
            name = f"share of class {subject} found" if kind == "recall" else f"{name} of {subject}"
        form = rounded if kind in IN_OWN_UNITS else _decimal
        null = "" if figures["null"] is None else form(_without_rounding(figures))
        rows.append([name, *map(form, (figures["value"], figures["low"], figures["high"])), null])
    return Listing(heading, ["score", "value", "lower 95%", "upper 95%", "without variables"], rows)


def _without_rounding(figures: Score) -> float:
    """The null model's score, which as a difference of means may be 0 but for rounding."""
    null = figures["null"] or 0.0
    return 0.0 if abs(null) < 1e-9 * abs(figures["value"]) else null


def _decimal(value: float) -> str:
    return decimal(value) if abs(value) < ABSURD else rounded(value)


def key_score(findings: Findings) -> KeyScore:
    """From the outer folds, or else the tuning score, which is called what it is."""
    metric, outer = findings.tuned.score.name, findings.held_out
    scores = outer.scores if outer else {}
    if "deviance" in scores and scores["deviance"]["null"]:
        value, null = scores["deviance"]["value"], scores["deviance"]["null"]
        moves = "falls" if value <= null else "rises"
        context = f"On held-out rows, where it {moves} from {rounded(null)} to {rounded(value)}."
        return KeyScore(_percent(1 - value / null), MEANINGS["deviance_explained"], context)
    if metric == "median_error_explained" and outer and outer.predicted.values.size:
        return _median_error(outer.predicted)
    # A quantile is no mean, so its R-squared says nothing.
    for name in ("auc", "concordance", "r2" if metric == "deviance_explained" else metric):
        if name in scores:
            return held_out_score(name, scores[name])
    return tuning_score(findings)


def tuning_score(findings: Findings) -> KeyScore:
    """The held-out loss that chose the model, as the share of it that the variables explain."""
    score = findings.tuned.score
    context = "It comes from the folds that chose the model, so it is optimistic."
    if score.name in ("r2", "deviance_explained", "loss_explained"):
        return KeyScore(percent(score.value), MEANINGS[score.name], context)
    is_likelihood = isinstance(implementation(findings.tuned.loss), Family)
    meaning = MEANINGS["deviance_explained" if is_likelihood else "loss_explained"]
    if findings.kept:
        meaning += ", beyond the kept variables"
    return KeyScore(percent(findings.choice.explained), meaning, context)


def _median_error(rows: Predicted) -> KeyScore:
    """Under a robust loss, since one outlier would decide any mean."""
    errors, weights = np.abs(rows.values[0] - rows.truth)[:, 0], rows.weights / rows.weights.sum()
    spread = np.abs(rows.truth[:, 0] - median(rows.truth[:, 0], weights))
    context = f"On held-out rows. Without variables: {rounded(median(spread, weights))}."
    return KeyScore(rounded(median(errors, weights)), "median error of a prediction", context)


def held_out_score(name: str, figures: Score) -> KeyScore:
    value, low, high = (
        _shown(name, each) for each in (figures["value"], figures["low"], figures["high"])
    )
    context = f"On held-out rows; 95% interval {low} to {high}."
    return KeyScore(value, MEANINGS[name], context + _guess(name, figures["null"]))


def _shown(name: str, value: float) -> str:
    return decimal(value, 2) if name in RANKINGS else _percent(value)


def _percent(share: float) -> str:
    return percent(share) if share >= -1 else "below -100%"


def _guess(name: str, null: float | None) -> str:
    if null is None:
        return ""
    if name == "r2" and null >= 0.005:
        return f" Without variables: {percent(null)}."
    return f" Guessing gets {_shown(name, null)}." if name in (*RANKINGS, "accuracy") else ""
