"""Scores of predictions for rows that a model never saw, each with an interval."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats

from sparsewise.data.dataset import Dataset
from sparsewise.losses.tweedie import TweedieFamily
from sparsewise.models.table_model import TableModel
from sparsewise.selection.concordance import concordance

RESAMPLES, FEWEST_RESAMPLES, CELLS = 200, 30, 400_000
QUANTILE = 0.975

Scores = dict[str, dict[str, float]]
Metric = Callable[[np.ndarray], float]  # of the rows' weights


class Predicted(NamedTuple):
    """Rows with known outcomes. A first axis of `values`, `null` and `blocks` is for repeats."""

    truth: np.ndarray  # (rows, targets): numbers, class codes or a survival outcome
    values: np.ndarray  # for each row and class a probability, and for each target a mean or hazard
    null: np.ndarray  # the same from the null model
    blocks: np.ndarray  # only rows of one block are ranked against each other
    weights: np.ndarray
    units: np.ndarray  # codes of what is resampled whole


def scores_of(model: TableModel, rows: Predicted) -> Scores:
    """Each has its `value`, a 95% interval from resampling the rows, and the `null` value."""
    rng, count = np.random.default_rng(0), rows.units.max() + 1
    draws = int(np.clip(CELLS / rows.blocks.size, FEWEST_RESAMPLES, RESAMPLES))
    ours, null = (_metrics(model, rows, values) for values in (rows.values, rows.null))
    with np.errstate(invalid="ignore", divide="ignore"):  # a resample may lack a class
        samples = (
            np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(draws)
        )
        weights = (rows.weights * sample[rows.units] for sample in samples)
        resampled = np.array([[metric(each) for metric in ours.values()] for each in weights])
        found = {name: (ours[name](rows.weights), null[name](rows.weights)) for name in ours}
    scores = {}
    for (name, (value, baseline)), values in zip(found.items(), resampled.T, strict=True):
        if np.isfinite(value) and len(values := values[np.isfinite(values)]) > 1:
            quantile = stats.t.ppf(QUANTILE, max(count - 1, 1))
            low, high = _interval(name, value, values, quantile, _cases(model, rows, name))
            figures = {"value": value, "low": low, "high": high, "null": baseline}
            scores[name] = {key: float(figure) for key, figure in figures.items()}
    return scores


def _interval(
    name: str, value: float, resampled: np.ndarray, quantile: float, cases: int
) -> tuple[float, float]:
    """Wilson's for a share. An error's is even on the log scale, as is what R^2 leaves."""
    if name == "r2":
        low, high = _interval("error", 1 - value, 1 - resampled, quantile, cases)
        return 1 - high, 1 - low
    if name not in ("accuracy", "auc", "concordance") and not name.startswith("recall_"):
        logs = np.log(np.maximum(resampled, 1e-6 * value + 1e-300))
        factor = np.exp(min(quantile * logs.std(ddof=1), 50))
        return value / factor, value * factor
    variance, binomial = resampled.var(ddof=1), max(value * (1 - value), 0.0)
    k = quantile**2 * (variance / binomial if min(variance, binomial) > 1e-12 else 1 / cases)
    centre, reach = (value + k / 2) / (1 + k), np.sqrt(k * binomial + k * k / 4) / (1 + k)
    return float(np.clip(centre - reach, 0, value)), float(
        np.clip(centre + reach, value, max(value, 1))
    )


def _cases(model: TableModel, rows: Predicted, name: str) -> int:
    """How many rows a perfect share rests on."""
    if not model.classes or name == "accuracy":
        return max(
            int(np.count_nonzero(rows.truth[:, -1]) if model.baseline else len(rows.truth)), 1
        )
    sizes = np.bincount(rows.truth[:, 0].astype(int), minlength=len(model.classes))
    by_class = {f"recall_{label}": size for label, size in zip(model.classes, sizes, strict=True)}
    return max(int(by_class.get(name, sizes.min())), 1)


def _metrics(model: TableModel, rows: Predicted, values: np.ndarray) -> dict[str, Metric]:
    truth = rows.truth
    if model.baseline is not None:
        return {"concordance": _ranking(truth, values[..., 0], rows.blocks)}
    if model.classes:
        return _for_classes(model, truth[:, 0].astype(int), values, rows.blocks)
    squares, centred = ((values - truth) ** 2).mean(axis=0), truth - truth.mean(axis=0)

    def r2(weights: np.ndarray) -> float:
        total = weights @ centred**2 - (weights @ centred) ** 2 / weights.sum()
        return float(np.mean(1 - weights @ squares / total))

    found: dict[str, Metric] = {"r2": r2}
    if model.power is not None:
        losses = TweedieFamily(model.power).value(truth, np.log(np.maximum(values, 1e-300)))
        found = {"deviance": _mean(2 * losses.mean(axis=0)[:, 0]), **found}
    for k, target in enumerate(model.targets):
        suffix = f"_{target}" * (len(model.targets) > 1)
        found[f"mae{suffix}"] = _mean(np.abs(values - truth)[..., k].mean(axis=0))
        found[f"rmse{suffix}"] = _mean(squares[:, k], power=0.5)
    return found


def _for_classes(
    model: TableModel, codes: np.ndarray, values: np.ndarray, blocks: np.ndarray
) -> dict[str, Metric]:
    found, right = dict[str, Metric](), (values.argmax(axis=2) == codes).mean(axis=0)
    if values.shape[2] == 2:
        # The area under the ROC curve is the concordance if the second class "fails" first.
        found["auc"] = _ranking(np.column_stack([1.0 - codes, codes]), values[..., 1], blocks)
        if model.logistic:
            found["brier"] = _mean(((values[..., 1] - codes) ** 2).mean(axis=0))
    found["accuracy"] = _mean(right)
    for code, label in enumerate(model.classes or ()):
        found[f"recall_{label}"] = _mean(right, among=codes == code)
    return found


def _mean(values: np.ndarray, among: np.ndarray | bool = True, power: float = 1.0) -> Metric:
    return lambda weights: ((weights * among) @ values / (weights * among).sum()) ** power


def _ranking(y: np.ndarray, risks: np.ndarray, blocks: np.ndarray) -> Metric:
    """One pass serves every repeat, since each has blocks of its own."""
    strata = (blocks + (blocks.max() + 1) * np.arange(len(blocks))[:, None]).ravel()
    outcomes = np.tile(y, (len(blocks), 1))

    def metric(weights: np.ndarray) -> float:
        data = Dataset(None, outcomes, np.tile(weights, len(blocks)), strata=strata)
        return float(concordance(data, risks.reshape(-1, 1))[0])

    return metric
