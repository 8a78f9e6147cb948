"""Score candidate alphas: on held-out rows, from one path for each fold, or by extended BIC."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import gammaln

from sparsewise import losses
from sparsewise._checks import Matrix
from sparsewise.data.dataset import Dataset
from sparsewise.data.imputation import Refill, unchanged
from sparsewise.design import make_design
from sparsewise.path.pilot import robust_scale
from sparsewise.path.result import Path
from sparsewise.path.tasks import Fits, Task, thinned
from sparsewise.selection import folds

DEFAULT_RATIOS = (1e-3, 1e-6, 1e-9)
MOST_REFITS = 60
FEW_COLUMNS = 100  # up to this many, the search waits for every one of them
GROSS = 1e6  # robust deviations, beyond which an outlier would round away the other rows' losses
PREDICTIONS_AT_ONCE = 2**20

Results = dict[str, np.ndarray]
Scorer = Callable[[np.ndarray, np.ndarray, Dataset], float]  # of coef, intercept and test rows


@dataclass
class PathSearch:
    task: Task
    rows: Dataset
    splits: list[folds.Fold]  # none for the information criterion
    scorer: Scorer | None
    relax: bool
    n_jobs: int | None
    refill: Refill = unchanged

    @property
    def _robust(self) -> bool:
        """Whether this is a regression whose loss grows only linearly at both ends."""
        loss = self.task.options.loss
        if self.task.n_classes or not isinstance(loss, losses._Piecewise):
            return False
        pieces = loss._table()[1]
        return pieces[0][0] == pieces[-1][0] == 0

    @property
    def _shape(self) -> tuple[int, int]:
        """The number of rows that count, and of columns."""
        return int(np.count_nonzero(self.rows.weights)), self.rows.X.shape[1]

    def run(self, ratio: float | None, most: int | None) -> tuple[Fits, list[Path], Results]:
        """The candidates on all rows, the paths that they lie on, and their scores."""
        # On separable classes the score improves for ever, so that search goes less deep.
        defaults = np.array(DEFAULT_RATIOS[: 2 if self.task.n_classes else None])
        for depth in np.maximum(defaults * self._evenness(), 1e-12) if ratio is None else [ratio]:
            fits, paths = self.task.sweep(self.rows, depth, most)
            cut_short = not 0 < fits.alphas[-1] <= 1.001 * depth * fits.alphas[0]
            if self.relax:
                fits = fits.pick(_last_of_each_size(fits.sizes))
            results = {"alpha": fits.alphas, "n_selected": fits.sizes}
            results |= self._cross_validate(fits.alphas) if self.splits else self._criterion(fits)
            if cut_short or not _still_improving(results):
                break
        return fits, paths, results

    def _evenness(self) -> float:
        """How much later than the first column the others may enter, just for their units."""
        options, norms = self.task.options, self._norms()
        penalized = (norms > 0) & (options.factors > 0)
        if not penalized.any():
            return 1.0
        reach = norms[penalized] / options.factors[penalized]
        least = reach.min() if len(reach) <= FEW_COLUMNS else np.median(reach)
        return min(3 * float(least / reach.max()), 1.0)

    def _norms(self) -> np.ndarray:
        options = self.task.options
        settings = {"centre": options.fit_intercept, "standardize": options.standardize}
        return make_design(self.rows.X, self.rows.weights, names=options.names, **settings).norms

    def _weight_of(self, test: np.ndarray) -> float:
        return self.rows.weights[test].sum()

    def _cross_validate(self, alphas: np.ndarray) -> Results:
        score_fold = partial(self._score_fold, alphas)
        records = folds.run_folds(score_fold, self.splits, self.n_jobs, progress="folds")
        scores, accuracies = np.swapaxes(records, 0, 1)
        sizes = np.array([self._weight_of(test) for _, test in self.splits])
        # A scorer such as the ROC area is undefined on a fold that lacks a class.
        known = ~np.isnan(scores).all(axis=1) | np.isnan(scores).all()
        mean, error = folds.average(scores[known], sizes[known])
        if self._robust or (self.task.n_classes and not self.task.options.factors.all()):
            # An outlier costs every model about the same, and would swamp the standard error.
            # So does a fold whose classes the unpenalized columns separate.
            error = folds.average((scores - scores[:, :1])[known], sizes[known])[1]
        results = {"mean_test_score": mean, "sem_test_score": error}
        if self.task.n_classes:
            results["mean_test_accuracy"] = folds.average(accuracies, sizes)[0]
        return results | {f"split{fold}_test_score": row for fold, row in enumerate(scores)}

    def _score_fold(self, alphas: np.ndarray, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        rows = replace(self.rows, X=self.refill(self.rows.X, train))
        training, held_out = rows.take(train), rows.take(test)
        fits = self._fit_fold(training, alphas)
        loss, accuracy = self._assess(fits, self._tamed(fits, held_out, GROSS))
        if self.scorer is None:
            return np.array([-loss, accuracy])
        return np.array(
            [[self.scorer(*fits.model(k), held_out) for k in range(len(loss))], accuracy]
        )

    def _fit_fold(self, training: Any, alphas: np.ndarray) -> Fits:
        fits = self.task.at(training, alphas)
        return self.task.relax(training, fits) if self.relax else fits

    def _tamed(self, fits: Fits, rows: Dataset, deviations: float) -> Dataset:
        """Bring outliers in to a distance from every fit, which lowers all losses alike."""
        loss = self.task.options.loss
        if not (self._robust and isinstance(loss, losses._Piecewise)):
            return rows
        reach = np.abs(loss._table()[0]).max(initial=0.0)
        reach += deviations * robust_scale(self.rows.y, self.rows.weights)
        ends = np.array([[f[0].min(axis=1), f[0].max(axis=1)] for f in _scores(fits, rows.X)])
        low, high = ends.min(axis=(0, 1)), ends.max(axis=(0, 1))
        return replace(rows, y=np.clip(rows.y, low - reach, high + reach))

    def _assess(self, fits: Fits, rows: Dataset) -> np.ndarray:
        """Each model's mean loss and accuracy."""
        parts = []
        for scores in _scores(fits, rows.X):
            guesses = scores[0] > 0 if len(scores) == 1 else scores.argmax(axis=0)
            measures = self.task.losses(rows.y, scores), guesses == rows.y[:, None]
            parts.append([rows.weights @ measure for measure in measures])
        return np.hstack(parts)

    def _training_loss(self, fits: Fits) -> np.ndarray:
        return self._assess(fits, self._tamed(fits, self.rows, 1.0))[0]

    def _criterion(self, fits: Fits) -> Results:
        """Chen and Chen's extended BIC with gamma = 1, negated so that high is good."""
        n, p = self._shape[0], self._shape[1] * len(fits.coefs)
        # Near saturation the fit is perfect whatever the truth, and no criterion can judge it.
        eligible = np.flatnonzero(fits.sizes <= max(n * len(fits.coefs) / 2, fits.sizes[0]))
        judged = fits.pick(eligible)
        if self.relax:
            judged = self.task.relax(self.rows, judged)
        loss = self._training_loss(judged)
        k = np.minimum(judged.sizes, p // 2)
        subsets = gammaln(p + 1) - gammaln(k + 1) - gammaln(p - k + 1)
        score = np.full(len(fits.alphas), -np.inf)
        score[eligible] = -(
            _deviance(self.task.options.loss, loss, n) + judged.sizes * np.log(n) + 2 * subsets
        )
        return {"mean_test_score": score, "sem_test_score": np.zeros(len(score))}


def _scores(fits: Fits, X: Matrix) -> Iterator[np.ndarray]:
    """The (responses, rows, models) linear predictors, some models at a time."""
    used = np.unique(np.concatenate([coefs.indices for coefs in fits.coefs]))
    X, coefs = X[:, used], [coefs[:, used] for coefs in fits.coefs]
    step = max(PREDICTIONS_AT_ONCE // max(X.shape) // len(coefs), 1)
    for start in range(0, len(fits.alphas), step):
        part = slice(start, start + step)
        scores = np.array([X @ response[part].toarray().T for response in coefs])
        yield scores + fits.intercepts[:, None, part]


def _deviance(loss: losses._Loss, mean_loss: np.ndarray, n: int) -> np.ndarray:
    """Twice the negated log-likelihood, with a regression's noise scale estimated by each model."""
    if loss._on_margin:
        return 2 * n * mean_loss
    assert isinstance(loss, losses._Piecewise)
    power = 2 if any(a for a, _, _ in loss._table()[1]) else 1
    return 2 * n / power * np.log(np.maximum(mean_loss, 1e-12**power * mean_loss[0] + 1e-300))


def _last_of_each_size(sizes: np.ndarray) -> np.ndarray:
    """A refit does not change while the support stands still, so one candidate there will do."""
    last = np.flatnonzero(np.append(np.diff(sizes), 1))
    return last[thinned(len(last), MOST_REFITS)]


def _still_improving(results: Results) -> bool:
    """Whether the end is best, and the last decade of alpha gained more than a standard error."""
    alphas, mean, error = results["alpha"], results["mean_test_score"], results["sem_test_score"]
    simplest_good = alphas[folds.choose(mean, error, "1se")]
    return bool(simplest_good < 10 * alphas[-1] and mean[-1] >= np.nanmax(mean))
