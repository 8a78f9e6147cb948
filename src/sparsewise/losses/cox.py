"""Cox's partial likelihood. With weights, tied events share their mean weight, as in R."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsewise.data.dataset import Dataset
from sparsewise.losses.risk_sets import SAFE_RANGE, RiskSets, gather, scatter
from sparsewise.losses.smooth import ConvexLoss, Derivatives, Family


@dataclass(frozen=True)
class CoxFamily(Family):
    efron: bool
    for_survival = True
    has_intercept = False

    def on(self, data: Dataset) -> "PartialLikelihood":
        return PartialLikelihood(data, self.efron)

    def mean_loss(self, data: Dataset, predictors: np.ndarray) -> np.ndarray:
        loss = PartialLikelihood(data, self.efron)
        by_model = np.ascontiguousarray(predictors[0].T)
        centred = by_model - by_model.max(axis=1, keepdims=True)
        if centred.min() <= -SAFE_RANGE:
            return np.array([CoxAt(loss, each).value for each in by_model])
        sets, layout = loss.sets, loss.sets.layout
        totals = gather(layout, sets.unit_risks, sets.weights * np.exp(centred))
        least = sets.totals[layout.dead_sets] * (1 - layout.fractions)
        return np.maximum(
            np.log(totals / least) @ sets.event_weights - centred @ loss.observed, 0.0
        )

    def has_signal(self, data: Dataset) -> bool:
        return bool(data.weights @ data.y[:, -1])


class PartialLikelihood(ConvexLoss):
    """Minus its logarithm over the sum of the weights, less that of a perfect ranking."""

    has_hessian = is_diagonal = has_intercept = False
    separation = "put the events in perfect order"

    def __init__(self, data: Dataset, efron: bool) -> None:
        self.sets, self.offset = RiskSets(data.y, data.weights, data.strata, efron), data.offset
        self.observed, self.ones = data.weights * data.y[:, -1], np.ones((1, len(data.y)))
        self.scale = float(self.observed.sum()) or 1.0

    def at(self, predictor: np.ndarray) -> "CoxAt":
        return CoxAt(self, predictor if self.offset is None else predictor + self.offset)

    def null_fit(self) -> float:
        return 0.0


class CoxAt(Derivatives):
    def __init__(self, loss: PartialLikelihood, predictor: np.ndarray) -> None:
        self._loss, self._predictor, self.sets = loss, predictor, loss.sets
        self._risks = loss.sets.risks(predictor)
        self._totals = gather(loss.sets.layout, self._risks, loss.ones)[0]
        self._expected = self.share_out(self.sets.event_weights[None])[0]
        self.gradient = self._expected - loss.observed

    def risk_set_means(self, values: np.ndarray) -> np.ndarray:
        """From (k, rows) to (k, events): means over those at risk, weighted by their hazards."""
        means = gather(self.sets.layout, self._risks, np.ascontiguousarray(values))
        means /= self._totals
        return means

    def share_out(self, amounts: np.ndarray) -> np.ndarray:
        """From (k, events) to (k, rows): each amount, divided among those at risk by hazard."""
        return scatter(self.sets.layout, self._risks, amounts / self._totals, len(self._predictor))

    @cached_property
    def value(self) -> float:
        sets, layout = self.sets, self.sets.layout
        least = sets.totals[layout.dead_sets] * (1 - layout.fractions)
        deficits = self._risks.shifts[layout.dead_sets] - self._predictor[layout.dead]
        total = sets.event_weights @ np.log(self._totals / least)
        return max(float(total + sets.weights[layout.dead] @ deficits), 0.0)

    def curvature(self) -> np.ndarray:
        """Each row's expected events: an upper bound on the whole Hessian."""
        return np.maximum(self._expected, 0.0)

    def hessian_product(self, direction: np.ndarray) -> np.ndarray:
        means = self.risk_set_means(np.atleast_2d(direction))
        means *= self.sets.event_weights
        return self._expected * direction - self.share_out(means).reshape(direction.shape)

    def bend(self, direction: np.ndarray) -> float:
        means = self.risk_set_means(direction[None])[0]
        return float(self._expected @ direction**2 - self.sets.event_weights @ means**2)

    def score_terms(self, directions: np.ndarray) -> np.ndarray:
        """Score residuals: a row is measured from the mean of each risk set that it is in."""
        means, layout = self.risk_set_means(directions), self.sets.layout
        terms = self.share_out(means * self.sets.event_weights) - self.gradient * directions
        for row, own in zip(terms, means, strict=True):
            of_sets = np.bincount(layout.dead_sets, own) / np.bincount(layout.dead_sets)
            row[layout.dead] -= self.sets.weights[layout.dead] * of_sets[layout.dead_sets]
        return terms

    def log_hazards(self) -> np.ndarray:
        """For each risk set, the logarithm of the baseline hazard's step there."""
        steps = np.bincount(self.sets.layout.dead_sets, self.sets.event_weights / self._totals)
        return np.log(steps) - self._risks.shifts
