"""L1-penalized classification at one alpha, given or tuned."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from sparsewise import losses
from sparsewise._checks import as_choice, as_number
from sparsewise.data.checks import as_weights
from sparsewise.data.dataset import Dataset
from sparsewise.data.labels import encode_labels
from sparsewise.estimators.l1.base import L1Model
from sparsewise.path.tasks import Multinomial, Paths, Task
from sparsewise.selection.class_folds import class_folds
from sparsewise.selection.folds import Fold


class _Classifier(ClassifierMixin, L1Model):
    class_weight: Any

    @property
    def selected_(self) -> list[str] | dict[Any, list[str]]:
        """The names of the variables in the model; with three or more classes, for each class."""
        names = list(map(self._names_of, self.support_))
        return (
            names[0] if len(names) == 1 else dict(zip(self.classes_.tolist(), names, strict=True))
        )

    def decision_function(self, X: Any) -> np.ndarray:
        """Scores, (rows, classes). For two classes, (rows,), and positive for `classes_[1]`."""
        scores = self._linear_predictor(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The class with the highest score, for each row."""
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(lambda self: self.loss in ("logistic", losses.Logistic()))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities, (rows, classes). Only the logistic loss gives them."""
        return softmax(self._class_scores(X), axis=1)

    def _class_scores(self, X: Any) -> np.ndarray:
        scores = self._linear_predictor(X)
        return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores

    def _targets(self, y: np.ndarray) -> np.ndarray:
        return self.classes_[y]

    def _pose(self, X: Any, y: Any, sample_weight: Any) -> tuple[Task, Dataset]:
        X = self._check_X(X, reset=True)
        labels, codes = encode_labels(y, X.shape[0])
        weights = as_weights(sample_weight, len(codes))
        weights = weights * _class_factors(self.class_weight, labels, codes, weights)[codes]
        present = np.unique(codes[weights > 0])
        if len(present) < 2:
            raise ValueError("y has only one class with positive weight; pass two or more.")
        self.classes_ = labels[present]
        # Rows of a class without weight count for nothing, so any code will do for them.
        codes = np.minimum(np.searchsorted(present, codes), len(present) - 1)
        rows = Dataset(X, codes, weights / weights.sum())
        options = self._check_options(rows, on_margin=True)
        joint = len(present) > 2 and options.loss == losses.Logistic()
        return (Multinomial if joint else Paths)(options, len(present)), rows


def _class_factors(
    class_weight: Any, labels: np.ndarray, codes: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    if class_weight is None:
        return np.ones(len(labels))
    if not isinstance(class_weight, Mapping):
        as_choice(class_weight, "class_weight, unless a dict,", ["balanced"])
        totals = np.bincount(codes, weights)
        return 1 / np.where(totals > 0, totals, 1.0)
    known = labels.tolist()
    # A spare key is no mistake if every class has one: a fold may lack a class.
    if (spare := set(class_weight) - set(known)) and set(known) - set(class_weight):
        raise ValueError(f"class_weight names {spare.pop()!r}, which is not among {known}.")
    return np.array([as_number(class_weight.get(key, 1), "class_weight") for key in known])


class L1Classifier(_Classifier):
    """For two classes, coded y = -1 and 1, the minimizer at one `alpha` of

        mean loss(y (X coef + intercept)) + alpha * sum_j f_j |coef_j| + l2 / 2 * |coef|^2

    With more, the logistic loss becomes the multinomial, and any other is fitted for each class
    against the rest.

    Parameters
    ----------
    alpha : float
        The strength of the L1 penalty; scikit-learn's `C` is 1 / (n alpha).
    loss, penalty_factor, l2, positive, fit_intercept, standardize
        As in `l1_path`; any loss on the margin.
    alpha_min_ratio, max_features, relax
        As in `L1Regressor`; `max_features` counts for each class. Separable classes have no
        unpenalized logistic or exponential fit, so those refits keep a thousandth of alpha. A
        multinomial refit lets every class use every selected variable.
    class_weight : dict or "balanced", optional
        Multiplies the rows' weights. "balanced" gives each class the same total.

    Attributes
    ----------
    classes_ : the labels that have positive weight, sorted.
    coef_, intercept_, support_ : one row for two classes, or else one for each.
    selected_ : list of str; with three or more classes, a dict of them by class.
    alpha_, loss_ : as in `L1Regressor`.
    """

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        loss: Any = "logistic",
        penalty_factor: Any = None,
        l2: float = 0.0,
        positive: bool = False,
        fit_intercept: bool = True,
        standardize: bool = False,
        alpha_min_ratio: float | None = None,
        max_features: int | None = None,
        relax: bool = False,
        class_weight: Any = None,
    ) -> None:
        super().__init__(
            loss,
            penalty_factor,
            l2,
            positive,
            fit_intercept,
            standardize,
            alpha_min_ratio,
            max_features,
            relax,
        )
        self.alpha = alpha
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Follow the path down to `alpha`."""
        self._fit_at_alpha(*self._pose(X, y, sample_weight))
        return self


class L1ClassifierCV(_Classifier):
    """`L1Classifier`, with one alpha for all classes chosen as by `L1RegressorCV`.

    A number for `cv` gives shuffled folds stratified by class, the same in every run, or whole
    groups if `fit` is given `groups`. Test rows of a class that the fold never saw are not scored.

    Attributes
    ----------
    path_ : Path, dict of Path by class, or None
        For two classes, for one against the rest, and for the multinomial, which has no path.
    cv_results_, best_index_
        As in `L1RegressorCV`, and with `mean_test_accuracy`.
    classes_, coef_, intercept_, support_, selected_, alpha_, loss_
        As in `L1Classifier`.
    """

    def __init__(
        self,
        *,
        loss: Any = "logistic",
        penalty_factor: Any = None,
        l2: float = 0.0,
        positive: bool = False,
        fit_intercept: bool = True,
        standardize: bool = False,
        alpha_min_ratio: float | None = None,
        max_features: int | None = None,
        relax: bool = False,
        class_weight: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        rule: str = "min",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            loss,
            penalty_factor,
            l2,
            positive,
            fit_intercept,
            standardize,
            alpha_min_ratio,
            max_features,
            relax,
        )
        self.class_weight = class_weight
        self.cv = cv
        self.scoring = scoring
        self.rule = rule
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose alpha, and take the model there from the path on all rows."""
        task, rows = self._pose(X, y, sample_weight)
        scored = 1.0

        def split() -> list[Fold]:
            nonlocal scored
            splits, scored = class_folds(self.cv, rows.X, rows.y, groups, rows.weights, seed=0)
            return splits

        paths = self._tune(task, rows, split, weighted=sample_weight is not None)
        if scored < 1:  # the rows that no fold could score are errors
            self.cv_results_["mean_test_accuracy"] *= scored
        by_class = dict(zip(self.classes_.tolist(), paths, strict=False))
        self.path_ = paths[0] if len(paths) == 1 else by_class or None
        return self
