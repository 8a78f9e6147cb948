"""What estimators and searches ask of any loss, piecewise or smooth."""

from abc import ABC, abstractmethod

import numpy as np

from sparsewise.data.dataset import Dataset


class Loss(ABC):
    """A convex loss of the linear predictor `X @ coef + intercept`."""

    for_classes: bool = False
    """Whether y holds classes. A loss on the margin takes them as -1 and 1."""

    for_survival: bool = False
    """Whether y holds times and events. Such a loss compares rows."""

    for_grades: bool = False
    """Whether y holds ordered classes, as numbers of which only the order counts."""

    for_shares: bool = False
    """Whether y lies between 0 and 1, and a row's weight is its number of trials."""

    has_intercept: bool = True
    """Whether the loss changes when one number is added to every row's predictor."""

    has_log_link: bool = False
    """Whether the mean is exp(predictor), so that an exposure multiplies it."""

    without_signal: str = "y is 0 in every row of positive weight, so no rate fits; add other rows."
    """The error for rows that fail `has_signal`."""

    @property
    def task(self) -> str:
        if self.for_survival:
            return "survival"
        if self.for_grades or self.for_shares:
            return "ordinal" if self.for_grades else "proportion"
        return "classification" if self.for_classes else "regression"

    @property
    def compares_rows(self) -> bool:
        """Whether a row is judged against others, and so has no loss of its own."""
        return self.for_survival

    @property
    def can_separate(self) -> bool:
        """Whether enough variables can rank y perfectly, so that the loss falls for ever."""
        return self.for_classes or self.for_grades or self.for_survival

    @property
    def is_exponential(self) -> bool:
        """Whether the model is of exp(predictor), so that one far row can swamp a fold's loss."""
        return self.has_log_link or self.for_survival

    @property
    def familiar_score(self) -> str:
        """The name of the score that a search reports beside the loss."""
        if self.for_survival:
            return "concordance"
        return "accuracy" if self.for_classes or self.for_grades else "squared_error"

    def fold_classes(self, y: np.ndarray) -> np.ndarray | None:
        """Codes that every fold should have its share of: the classes, or event and censoring."""
        if self.for_survival:
            return y[:, -1].astype(int)
        if self.for_grades:
            return np.unique(y, return_inverse=True)[1]
        return y if self.for_classes else None

    def informative(self, y: np.ndarray) -> float:
        """How many rows inform a coefficient: at most twice the events, or the rarer class."""
        events = np.count_nonzero(y.reshape(len(y), -1)[:, -1] > 0)
        if self.for_classes:
            events = min(events, len(y) - events)
        return min(2.0 * events, len(y))

    @abstractmethod
    def mean_loss(self, data: Dataset, predictors: np.ndarray) -> np.ndarray:
        """A fold's score: from (responses, rows, models) linear predictors, each model's loss."""

    def check_response(self, y: np.ndarray) -> None:  # noqa: B027
        """Raise `ValueError`, naming the row, if finite numbers are not enough."""

    def check_inputs(self, exposure: object, strata: object) -> None:
        """Refuse what was given for each row, and means nothing to this loss."""
        if exposure is not None and not self.has_log_link:
            raise ValueError(
                'exposure needs the loss "poisson", "gamma" or "tweedie". For any other, give '
                "what is to be added to the linear predictor as offset."
            )
        if strata is not None and not self.for_survival:
            raise ValueError(
                'strata needs the loss "cox"; leave it out. For matched cases and controls, give y '
                'the columns (1, case), and use Cox("exact").'
            )

    def has_signal(self, data: Dataset) -> bool:
        """Whether these rows have a best fit at all, as rows without one event do not."""
        return True

    def inverse_link(self, predictor: np.ndarray) -> np.ndarray:
        """What a regression predicts."""
        return predictor

    def deviance(self, mean_loss: np.ndarray, n_rows: int, n_responses: int) -> np.ndarray:
        """Twice the negated log-likelihood of some models, the null model first."""
        return 2 * n_rows * mean_loss

    @property
    def linear_beyond(self) -> float | None:
        """For a regression that resists outliers, the residual past which it grows linearly."""
        return None


def aligned_response(data: Dataset) -> np.ndarray:
    """y as (responses, rows, 1), to meet the predictors of several models."""
    return data.y.reshape(len(data.y), -1).T[:, :, None]
