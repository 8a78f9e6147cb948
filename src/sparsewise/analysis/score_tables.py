"""Scores as a table for a person."""

from sparsewise.analysis.metrics import Scores
from sparsewise.report.listing import Listing

NAMES = {
    "r2": "R^2",
    "mae": "mean absolute error",
    "rmse": "root mean squared error",
    "deviance": "mean deviance",
    "auc": "AUC",
    "brier": "Brier score",
    "recall": "recall",
}


def score_listing(scores: Scores, heading: str) -> Listing:
    rows = []
    for key, figures in scores.items():
        kind, _, subject = key.partition("_")
        value, low, high, null = (
            f"{figure:z.4g}" if kind in ("mae", "rmse") else f"{figure:z.3f}"
            for figure in figures.values()
        )
        name = NAMES.get(kind, kind) + f" of {subject}" * bool(subject)
        rows.append([name, value, f"{low} to {high}", null])
    return Listing(heading, ["score", "value", "95% interval", "null model"], rows)
