"""How well some models do on some rows: what `scoring` means, and the extended BIC."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import gammaln
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer, get_scorer_names

from sparsewise._checks import Matrix, ScoringLike
from sparsewise.data.dataset import Dataset
from sparsewise.data.moments import Moments
from sparsewise.data.survival import as_records
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import implementation
from sparsewise.losses.labels import Labels
from sparsewise.losses.ordinal import ProportionalOdds, probabilities, row_losses
from sparsewise.path.fits import PREDICTIONS_AT_ONCE, Fits
from sparsewise.path.pilot import response_scale
from sparsewise.selection.concordance import concordance

SQUARED = implementation("squared")

GROSS = 1e6  # robust deviations, beyond which an outlier would round away the other rows' losses

# An error below this share of the variance of y is lost in the rounding of the moments.
RESOLUTION = 1e-13

# The rows of what a scoring returns. The last is an accuracy, squared error or concordance.
SCORE, NEGATED_LOSS, READABLE = range(3)


class OneFit(NamedTuple):
    """A dense model, with the methods by which `Fits` are scored."""

    coef: np.ndarray
    intercept: np.ndarray
    alphas: tuple[float]

    def model(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        return self.coef, self.intercept

    def predictors(self, X: Matrix) -> Iterator[np.ndarray]:
        yield (X @ self.coef.T + self.intercept).T[:, :, None]


Models: TypeAlias = Fits | OneFit


@dataclass(frozen=True)
class Scorer:
    """A scikit-learn scorer, and the model to hand it for a fit and its labels."""

    scorer: Callable[..., float]
    as_model: Callable[..., BaseEstimator]  # of coef, intercept, labels, alpha and offset
    weighted: bool

    def __call__(self, fits: Models, index: int, test: Dataset, y: np.ndarray) -> float:
        extra = {"sample_weight": test.weights} if self.weighted else {}
        coef, intercept = fits.model(index)
        model = self.as_model(coef, intercept, test.labels, fits.alphas[index], test.offset)
        try:
            return float(self.scorer(model, test.X, y, **extra))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"scoring failed on a fold ({error}). It gets an array, and sample_weight if fit "
                "did; if it needs every class in every fold, use fewer folds."
            ) from error


def as_scorer(scoring: ScoringLike, is_log_loss: bool) -> Callable[..., float] | None:
    """The scorer that `scoring` names, or None where the model's own loss is the score."""
    # scikit-learn's own log loss fails on a fold that lacks a class.
    if scoring is None or (is_log_loss and scoring == "neg_log_loss"):
        return None
    if not (callable(scoring) or (isinstance(scoring, str) and scoring in get_scorer_names())):
        raise ValueError(
            "scoring must be None, a callable or one of sklearn.metrics.get_scorer_names(), "
            f"not {scoring!r}."
        )
    return get_scorer(scoring)


@dataclass(frozen=True)
class RowScoring:
    loss: Loss
    scorer: Scorer | None = None
    robust_scale: float = 1.0  # of y on all rows, for a loss that resists outliers

    def __call__(self, fits: Models, test: Dataset, train: Dataset) -> np.ndarray:
        """(3, models): see `SCORE`."""
        measures = self._measures(fits, test, train)
        if self.scorer:
            y = self._as_given(test)
            measures[SCORE] = [self.scorer(fits, k, test, y) for k in range(len(fits.alphas))]
        return measures

    def _as_given(self, data: Dataset) -> np.ndarray:
        """y as a scorer expects it."""
        return data.labels[data.y] if self.loss.for_classes else data.y

    def _measures(self, fits: Models, test: Dataset, train: Dataset) -> np.ndarray:
        clipped = self._clip_outliers(fits, test, GROSS)
        parts = []
        for predictors in _predictors(fits, test):
            loss = self.loss.mean_loss(clipped, predictors)
            parts.append([-loss, -loss, self._readable(predictors, test, loss)])
        return np.hstack(parts)

    def training_loss(self, fits: Models, data: Dataset) -> np.ndarray:
        """Outliers count as one robust deviation, so that they do not inflate the noise."""
        clipped = self._clip_outliers(fits, data, 1.0)
        return np.concatenate([self.loss.mean_loss(clipped, p) for p in _predictors(fits, data)])

    def shape(self, data: Dataset) -> tuple[int, int]:
        """The number of rows that count, and of columns."""
        return int(np.count_nonzero(data.weights)), data.X.shape[1]

    def _readable(self, predictors: np.ndarray, test: Dataset, loss: np.ndarray) -> np.ndarray:
        if self.loss.for_classes:
            guesses = predictors[0] > 0 if len(predictors) == 1 else predictors.argmax(axis=0)
            return 1 - test.weights @ (guesses != test.y[:, None])
        if self.loss != SQUARED:
            loss = SQUARED.mean_loss(test, self.loss.inverse_link(predictors))
        return 2 * loss / len(predictors)

    def _clip_outliers(self, fits: Models, data: Dataset, deviations: float) -> Dataset:
        """Bring outliers in to a distance from every fit, which lowers all losses alike."""
        if self.loss.linear_beyond is None:
            return data
        reach = self.loss.linear_beyond + deviations * self.robust_scale
        ends = np.array([[p[0].min(axis=1), p[0].max(axis=1)] for p in _predictors(fits, data)])
        low = ends.min(axis=(0, 1))
        high = ends.max(axis=(0, 1))
        return replace(data, y=np.clip(data.y, low - reach, high + reach))


def _predictors(fits: Models, data: Dataset) -> Iterator[np.ndarray]:
    return map(data.with_offset, fits.predictors(data.X))


@dataclass(frozen=True)
class LabelScoring(RowScoring):
    """Beside the loss it gives the mean average precision, over the labels that the rows have."""

    def _as_given(self, data: Dataset) -> np.ndarray:
        return (data.y > 0).astype(int) if data.y.all() else np.where(data.y, data.y > 0, np.nan)

    def _readable(self, predictors: np.ndarray, test: Dataset, loss: np.ndarray) -> np.ndarray:
        precisions = [
            [average_precision(ranks_of(scores), signs, test.weights) for scores in models.T]
            for signs, models in zip(test.y.T, predictors, strict=True)
            if (signs > 0).any()
        ]
        return np.mean(precisions, axis=0) if precisions else np.full(len(loss), np.nan)


def ranks_of(scores: np.ndarray) -> np.ndarray:
    """From 0 for the highest. Ties share one."""
    return np.unique(-scores, return_inverse=True)[1]


def average_precision(ranks: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> float:
    """As scikit-learn's, of rows in the order of `ranks_of`. A sign of 0 leaves a row out."""
    found = np.bincount(ranks, weights * (signs > 0))
    called = np.bincount(ranks, weights * (signs != 0)).cumsum()
    return float(found @ (found.cumsum() / np.maximum(called, 1e-300)) / found.sum())


@dataclass(frozen=True)
class SurvivalScoring(RowScoring):
    """A small fold's own risk sets are erratic, so its loss is what it adds to that of all rows.

    This is the cross-validated partial likelihood of Verweij and van Houwelingen (1993).
    """

    by_concordance: bool = False

    def _as_given(self, data: Dataset) -> np.ndarray:
        return as_records(data.y)

    def _measures(self, fits: Models, test: Dataset, train: Dataset) -> np.ndarray:
        assert isinstance(fits, Fits)
        both = _outcomes_of(train, test)
        parts = []
        step = max(PREDICTIONS_AT_ONCE // 4 // len(both.y), 4)
        for start in range(0, len(fits.alphas), step):
            some = fits.pick(np.arange(len(fits.alphas))[start : start + step])
            fitted, held_out = (np.dstack(list(_predictors(some, part))) for part in (train, test))
            whole = both.share * self.loss.mean_loss(both, np.hstack([fitted, held_out]))
            loss = (whole - train.share * self.loss.mean_loss(train, fitted)) / test.share
            agreement = concordance(test, held_out[0])
            parts.append([agreement if self.by_concordance else -loss, -loss, agreement])
        return np.hstack(parts)


def _outcomes_of(first: Dataset, second: Dataset) -> Dataset:
    """The rows of both, without X or offset."""
    share = first.share + second.share
    weights = np.append(first.share * first.weights, second.share * second.weights) / share
    strata = None
    if first.strata is not None and second.strata is not None:
        strata = np.append(first.strata, second.strata)
    return Dataset(None, np.vstack([first.y, second.y]), weights, strata=strata, share=share)


@dataclass(frozen=True)
class GradeScoring(RowScoring):
    """Each model takes its thresholds from the training rows.

    A grade that those lack would cost every model an infinite loss, and so counts as its neighbour.
    """

    def __call__(self, fits: Models, test: Dataset, train: Dataset) -> np.ndarray:
        trained = ProportionalOdds(replace(train, offset=None))
        cuts = [trained.at(each).thresholds for p in _predictors(fits, train) for each in p[0].T]
        held_out = (each for p in _predictors(fits, test) for each in p[0].T)
        codes = np.searchsorted(trained.levels[:-1], test.y)
        measures = np.empty((3, len(cuts)))
        for k, (thresholds, predictor) in enumerate(zip(cuts, held_out, strict=True)):
            guesses = trained.levels[probabilities(thresholds, predictor).argmax(axis=1)]
            loss = test.weights @ row_losses(thresholds, codes, predictor)
            measures[:, k] = -loss, -loss, test.weights @ (guesses == test.y)
            if self.scorer:
                model = OneFit(fits.model(k)[0], thresholds, (fits.alphas[k],))
                seen = replace(test, labels=test.labels[trained.levels])
                measures[SCORE, k] = self.scorer(model, 0, seen, test.labels[test.y])
        return measures


def scoring_for(loss: Loss, data: Dataset, scorer: Scorer | None = None) -> RowScoring:
    """What scores the folds of these rows."""
    if loss.for_survival:
        return SurvivalScoring(loss, scorer)
    if loss.for_grades:
        return GradeScoring(loss, scorer)
    if isinstance(loss, Labels):
        return LabelScoring(loss, scorer)
    return RowScoring(loss, scorer, 1.0 if loss.linear_beyond is None else response_scale(data))


def r_squared(errors: np.ndarray, variance: float) -> np.ndarray:
    return 1 - errors / variance if variance else (errors == 0).astype(float)


MOMENT_SCORES: dict[ScoringLike, Callable[[np.ndarray, float], np.ndarray]] = {
    None: lambda errors, variance: -errors / 2,
    "neg_mean_squared_error": lambda errors, variance: -errors,
    "neg_root_mean_squared_error": lambda errors, variance: -np.sqrt(errors),
    "r2": r_squared,
}


@dataclass(frozen=True)
class MomentScoring:
    """As `RowScoring`, for the scores that mean squared errors decide."""

    scoring: ScoringLike = None
    loss: Loss = SQUARED

    def __post_init__(self) -> None:
        if not (isinstance(self.scoring, str | None) and self.scoring in MOMENT_SCORES):
            raise ValueError(
                f"scoring={self.scoring!r} needs the data in memory. On Dask data use one of "
                f"{', '.join(map(repr, MOMENT_SCORES))}."
            )

    def __call__(self, fits: Fits, test: Moments, train: Moments) -> np.ndarray:
        errors = 2 * self.training_loss(fits, test)
        scores = MOMENT_SCORES[self.scoring](errors, test.covariance[-1, -1])
        if self.scoring == "r2" and test.n_rows < 2:
            scores[:] = np.nan
        return np.array([scores, -errors / 2, errors])

    def training_loss(self, fits: Fits, data: Moments) -> np.ndarray:
        used = fits.used
        coefs = fits.coefs[0][:, used].toarray()
        errors = data.select(used).squared_errors(coefs, fits.intercepts[0])
        return np.maximum(errors, RESOLUTION * data.covariance[-1, -1]) / 2

    def shape(self, data: Moments) -> tuple[int, int]:
        return data.n_rows, data.n_columns


def most_for_bic(n_rows: int, n_responses: int) -> float:
    """Near saturation the fit is perfect whatever the truth, and no criterion can judge it."""
    return n_rows * n_responses / 2


def extended_bic(
    loss: Loss, mean_loss: np.ndarray, sizes: np.ndarray, shape: tuple[int, int], n_responses: int
) -> np.ndarray:
    """Chen and Chen's criterion with gamma = 1, for models of these sizes. Low is good."""
    n = shape[0]
    p = shape[1] * n_responses
    k = np.minimum(sizes, p // 2)
    subsets = gammaln(p + 1) - gammaln(k + 1) - gammaln(p - k + 1)
    return loss.deviance(mean_loss, n, n_responses) + sizes * np.log(n) + 2 * subsets
