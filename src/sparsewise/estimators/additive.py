"""Models that add up straight lines, a few curves and a few pairs."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, NoReturn, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from sparsewise._checks import (
    ClassWeightLike,
    CVLike,
    Matrix,
    RandomStateLike,
    SignsLike,
    TableLike,
    TargetLike,
    as_seed,
)
from sparsewise.data.checks import as_signs
from sparsewise.data.dataset import Dataset
from sparsewise.data.names import names_or_positions
from sparsewise.estimators.l1.base import L1Model, LossLike
from sparsewise.estimators.l1.classifier import _Classifier
from sparsewise.estimators.l1.regressor import _Regressor
from sparsewise.estimators.l1.survival import _Survival
from sparsewise.selection.runner import check_jobs
from sparsewise.selection.shape_basis import Columns, far_limits, variables_of, within
from sparsewise.selection.shapes import find_shapes
from sparsewise.terms.curves import blurred_percentiles
from sparsewise.terms.encoding import Encoding
from sparsewise.terms.shapes import curve_records, pair_records, shapes_of

PairsLike: TypeAlias = Sequence[Sequence[str | int]] | None
Part = TypeVar("Part")

INTERCEPT = "(intercept)"


class AdditiveModel(L1Model):
    """`encoder_` makes the linear variables of a frame, and `encoding_` adds the shapes to them."""

    _keeps_bytes = False

    terms: str
    interact: PairsLike
    cv: CVLike
    n_jobs: int | None
    random_state: RandomStateLike

    @property
    def curves_(self) -> dict[Any, Any]:
        """By column, the corners of its curve: `{"x": [...], "effect": [...]}`."""
        return self._by_response(lambda coef: curve_records(self.encoding_, coef))

    @property
    def pairs_(self) -> list[dict[str, list]] | dict[Any, list[dict[str, list]]]:
        """For each pair, its `columns`, and its `effect` at their points `x` and `y`."""
        return self._by_response(lambda coef: pair_records(self.encoding_, coef))

    @property
    def shapes_(self) -> dict[Any, Any]:
        """Each curve and pair in words."""
        return self._by_response(
            lambda coef: {
                term.name: term.words(own) for term, own in shapes_of(self.encoding_, coef)
            }
        )

    def contributions(self, X: TableLike) -> pd.DataFrame | dict[Any, pd.DataFrame]:
        """Split each row's linear predictor among the parts of the model.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            Rows with the columns that were fitted.

        Returns
        -------
        DataFrame
            A column for each column and pair in the model, and one named `(intercept)`. They add up
            to the linear predictor, without any offset. With three or more classes, a dict of them.
        """
        variables = self._new_rows(X)
        encoding = self.encoding_
        index = X.index if isinstance(X, pd.DataFrame) else None
        tables = []
        for coef, intercept in zip(
            np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_), strict=True
        ):
            parts = {}
            for group in np.unique(encoding.owners[coef != 0]).tolist():
                own = np.flatnonzero(encoding.owners == group)
                parts[encoding.groups[group]] = variables[:, own] @ coef[own]
            parts[INTERCEPT] = np.full(variables.shape[0], intercept)
            tables.append(pd.DataFrame(parts, index=index))
        responses = self._responses()
        return tables[0] if responses is None else dict(zip(responses, tables, strict=True))

    def _directions_of(self, coef: np.ndarray) -> dict[str, str]:
        """Of the straight terms, since a shape has no one direction."""
        shaped = {each for term, _ in shapes_of(self.encoding_, coef) for each in term.variables}
        variables, labels = self.encoding_.variables, self.encoding_.labels
        return {
            labels[j]: "+" if coef[j] > 0 else "-"
            for j in np.flatnonzero(coef)
            if variables[j] not in shaped
        }

    def _by_response(self, describe: Callable[[np.ndarray], Part]) -> Part | dict[Any, Part]:
        check_is_fitted(self)
        parts = list(map(describe, np.atleast_2d(self.coef_)))
        responses = self._responses()
        return parts[0] if responses is None else dict(zip(responses, parts, strict=True))

    def _find(self, data: Dataset) -> None:
        check_jobs(self.n_jobs)
        names = names_or_positions(self._column_names, self.n_features_in_)
        linear = Encoding.of_numbers(names) if self.encoder_ is None else self.encoder_.encoding_
        signs = as_signs(self.signs, self.n_features_in_, self._column_names)
        found = find_shapes(
            linear,
            data,
            self.loss,
            terms=self.terms,
            interact=_as_pairs(self.interact, linear.names),
            signs={linear.names[j]: int(signs[j]) for j in np.flatnonzero(signs)},
            cv=self.cv,
            seed=as_seed(self.random_state),
            n_jobs=self.n_jobs,
        )
        self.encoding_ = found.encoding
        self._set_coefficients(found.coef, found.intercept)
        self.terms_ = found.terms
        self.loss_ = found.loss
        self.cv_results_ = found.results
        self.best_index_ = found.best_index
        counted = data.X if data.weights.all() else data.take(np.flatnonzero(data.weights)).X
        self._limits = far_limits(counted)
        columns = Columns(linear)
        shaped = [
            name for term, _ in shapes_of(found.encoding, found.coef) for name in term.sources
        ]
        values = columns.values(counted, dict.fromkeys(filter(columns.fills.__contains__, shaped)))
        self.percentiles_ = {name: blurred_percentiles(x) for name, x in values.items()}

    def _new_rows(self, X: TableLike) -> Matrix:
        linear = super()._new_rows(X)
        return variables_of(self.encoding_, within(linear, self._limits))

    def _fitted_predictor(self, data: Dataset) -> np.ndarray:
        return variables_of(self.encoding_, within(data.X, self._limits)) @ self.coef_.ravel()

    def _columns_of(self, support: np.ndarray) -> np.ndarray:
        encoding = self.encoding_
        used = encoding.select(encoding.groups_of(support)).names
        return np.flatnonzero(np.isin(encoding.names, used))

    def _repeated(self) -> NoReturn:
        raise ValueError(
            "Each fit of an additive model has variables of its own, so they cannot be counted "
            "over subsamples. Use an L1 estimator."
        )


def _as_pairs(given: PairsLike, names: list[str]) -> list[tuple[str, str]]:
    """A whole number is a column's position, unless it is a column's name."""

    def name(column: str | int) -> str:
        is_position = isinstance(column, Integral) and str(column) not in names
        return names[int(column)] if is_position and 0 <= int(column) < len(names) else str(column)

    given = [] if given is None else given
    if not isinstance(given, list | tuple) or any(
        not isinstance(pair, list | tuple) or len(pair) != 2 for pair in given
    ):
        raise ValueError(f'interact must be a list of pairs, as [("arm", "sex")], not {given!r}.')
    return [(name(first), name(second)) for first, second in given]


class AdditiveRegressor(AdditiveModel, _Regressor):
    """A regression on straight lines, a few curves and a few pairs, chosen by cross-validation.

    A curve is a broken line with few corners, which is flat beyond the training values that are not
    wild. A pair holds what two columns do together and their two curves cannot. A straight line is
    followed for half the training range beyond either end, and is flat from there.

    Parameters
    ----------
    terms : {"auto", "linear", "curves", "pairs"}, default="auto"
        The most that the model may use. "auto" takes the simplest kind that is within one paired
        standard error of the best, and tries a kind only if the residuals show a sign of it.
    interact : list of pairs of columns, optional
        Pairs that are always in the model, as plain products, together with their columns.
    signs : dict from column to 1 or -1, or array-like of shape (n_features,), optional
        The effect of such a column may only rise, or only fall. It is in no pair.
    loss : str or object from `sparsewise.losses`, default="squared"
        As for `L1Regressor`: "poisson" for counts, say, or "huber" against outliers in y.
    cv : int, splitter or list of (train, test) indices, default=5
        A number gives folds of rows, or of whole groups if `fit` is given `groups`. Each fold finds
        its own knots, limits, curves and pairs.
    n_jobs : int, optional
        How many folds to run at once; -1 for one on each core.
    random_state : int, RandomState or Generator, optional
        Shuffles the rows when `cv` is a number. None acts as 0.

    Attributes
    ----------
    selected_ : list of str
        The columns of X that the model uses, alone or in a pair.
    terms_ : str
        Whether the model is "linear", or has "curves" or "pairs".
    shapes_ : dict
        Each curve and pair in words.
    curves_ : dict
        By column, `x` and `effect`: the corners of its curve, for `numpy.interp`.
    pairs_ : list of dict
        The two `columns`, and `effect[i][j]` at their points `x[i]` and `y[j]`. These are levels,
        or numbers to interpolate between.
    percentiles_ : dict of ndarray
        For each column of numbers in a curve or pair, its 0th to 100th percentiles, blurred.
    coef_, intercept_ : ndarray
        Of the variables that `encoding_.labels` names. A column with a curve has 0 under its name.
    cv_results_ : dict of ndarray
        As for the tuned L1 estimators, with each candidate's kind under `terms`.
    best_index_ : int
        The chosen candidate's place in `cv_results_`.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(0, 100, size=(500, 6)).round()
    >>> y = np.minimum(X[:, 0], 50) / 10 + X[:, 1] / 50 + rng.normal(size=500)
    >>> model = sw.AdditiveRegressor().fit(X, y)
    >>> model.selected_, model.terms_
    (['x0', 'x1'], 'curves')
    >>> model.shapes_
    {'x0': 'rises until 5..., then flat'}
    """

    def __init__(
        self,
        *,
        terms: str = "auto",
        interact: PairsLike = None,
        signs: SignsLike = None,
        loss: LossLike = "squared",
        cv: CVLike = 5,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
    ) -> None:
        self.terms = terms
        self.interact = interact
        self.signs = signs
        self.loss = loss
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: TableLike,
        y: TargetLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> Self:
        """Choose a model on held-out rows, and fit it to all of them.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            The training rows. A frame may hold text and gaps.
        y : array-like of shape (n_samples,)
            The amounts or counts.
        sample_weight : array-like of shape (n_samples,), optional
            The rows' weights.
        groups : array-like of shape (n_samples,), optional
            Rows with one label stay in one fold.
        offset : array-like of shape (n_samples,), optional
            Added to the linear predictor.
        exposure : array-like of shape (n_samples,), optional
            Multiplies the mean, under a log link.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._find(
            self._check_rows(
                X, y, sample_weight=sample_weight, groups=groups, offset=offset, exposure=exposure
            )
        )
        return self


class AdditiveClassifier(AdditiveModel, _Classifier):
    """A classifier on straight lines, a few curves and a few pairs, chosen by cross-validation.

    A curve is a broken line with few corners, which is flat beyond the training values that are not
    wild. A pair holds what two columns do together and their two curves cannot. A straight line is
    followed for half the training range beyond either end, and is flat from there.

    With three or more classes, each has coefficients of its own, and the candidates are not pruned.
    `selected_`, `curves_`, `pairs_` and `shapes_` are then dicts by class.

    Parameters
    ----------
    terms : {"auto", "linear", "curves", "pairs"}, default="auto"
        The most that the model may use. "auto" takes the simplest kind that is within one paired
        standard error of the best, and tries a kind only if the residuals show a sign of it.
    interact : list of pairs of columns, optional
        Pairs that are always in the model, as plain products, together with their columns.
    signs : dict from column to 1 or -1, or array-like of shape (n_features,), optional
        The effect of such a column may only rise, or only fall. It is in no pair.
    loss : str or object from `sparsewise.losses`, default="logistic"
        As for `L1Classifier`.
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class's rows.
    cv : int, splitter or list of (train, test) indices, default=5
        A number gives folds of rows, or of whole groups if `fit` is given `groups`. Each fold finds
        its own knots, limits, curves and pairs.
    n_jobs : int, optional
        How many folds to run at once; -1 for one on each core.
    random_state : int, RandomState or Generator, optional
        Shuffles the rows when `cv` is a number. None acts as 0.

    Attributes
    ----------
    classes_ : ndarray
        The labels that have positive weight, sorted.
    selected_ : list of str
        The columns of X that the model uses, alone or in a pair.
    terms_ : str
        Whether the model is "linear", or has "curves" or "pairs".
    shapes_ : dict
        Each curve and pair in words.
    curves_ : dict
        By column, `x` and `effect`: the corners of its curve, for `numpy.interp`.
    pairs_ : list of dict
        The two `columns`, and `effect[i][j]` at their points `x[i]` and `y[j]`. These are levels,
        or numbers to interpolate between.
    percentiles_ : dict of ndarray
        For each column of numbers in a curve or pair, its 0th to 100th percentiles, blurred.
    coef_, intercept_ : ndarray
        Of the variables that `encoding_.labels` names. A column with a curve has 0 under its name.
    cv_results_ : dict of ndarray
        As for the tuned L1 estimators, with each candidate's kind under `terms`.
    best_index_ : int
        The chosen candidate's place in `cv_results_`.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 5))
    >>> y = rng.logistic(size=400) < 3 * X[:, 1] * X[:, 2]
    >>> model = sw.AdditiveClassifier().fit(X, y)
    >>> model.shapes_
    {'x1:x2': 'the slope of x1 rises with x2'}
    """

    def __init__(
        self,
        *,
        terms: str = "auto",
        interact: PairsLike = None,
        signs: SignsLike = None,
        loss: LossLike = "logistic",
        class_weight: ClassWeightLike = None,
        cv: CVLike = 5,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
    ) -> None:
        self.terms = terms
        self.interact = interact
        self.signs = signs
        self.loss = loss
        self.class_weight = class_weight
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: TableLike,
        y: TargetLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Choose a model on held-out rows, and fit it to all of them.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            The training rows. A frame may hold text and gaps.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), optional
            The rows' weights.
        groups : array-like of shape (n_samples,), optional
            Rows with one label stay in one fold.
        offset : array-like of shape (n_samples,), optional
            Added to the linear predictor.

        Returns
        -------
        self
            The fitted estimator.
        """
        data = self._check_rows(X, y, sample_weight=sample_weight, groups=groups, offset=offset)
        self._find(data)
        self._set_classes(data)
        return self


class AdditiveSurvival(AdditiveModel, _Survival):
    """Cox's model on straight lines, a few curves and a few pairs, chosen by cross-validation.

    A curve is a broken line with few corners, which is flat beyond the training values that are not
    wild. A pair holds what two columns do together and their two curves cannot. A straight line is
    followed for half the training range beyond either end, and is flat from there.

    Parameters
    ----------
    terms : {"auto", "linear", "curves", "pairs"}, default="auto"
        The most that the model may use. "auto" takes the simplest kind that is within one paired
        standard error of the best, and tries a kind only if the residuals show a sign of it.
    interact : list of pairs of columns, optional
        Pairs that are always in the model, as plain products, together with their columns.
    signs : dict from column to 1 or -1, or array-like of shape (n_features,), optional
        The effect of such a column may only rise, or only fall. It is in no pair.
    ties : {"efron", "breslow", "exact"}, default="efron"
        How events at one time are counted.
        "exact" is conditional logistic regression, for matched sets as `strata` with one time.
    cv : int, splitter or list of (train, test) indices, default=5
        A number gives folds of rows, or of whole groups if `fit` is given `groups`. Each fold finds
        its own knots, limits, curves and pairs.
    n_jobs : int, optional
        How many folds to run at once; -1 for one on each core.
    random_state : int, RandomState or Generator, optional
        Shuffles the rows when `cv` is a number. None acts as 0.

    Attributes
    ----------
    baseline_hazard_ : DataFrame
        `time` and `cumulative_hazard`, and `stratum` if there are any.
    selected_ : list of str
        The columns of X that the model uses, alone or in a pair.
    terms_ : str
        Whether the model is "linear", or has "curves" or "pairs".
    shapes_ : dict
        Each curve and pair in words.
    curves_ : dict
        By column, `x` and `effect`: the corners of its curve, for `numpy.interp`.
    pairs_ : list of dict
        The two `columns`, and `effect[i][j]` at their points `x[i]` and `y[j]`. These are levels,
        or numbers to interpolate between.
    percentiles_ : dict of ndarray
        For each column of numbers in a curve or pair, its 0th to 100th percentiles, blurred.
    coef_, intercept_ : ndarray
        Of the variables that `encoding_.labels` names. A column with a curve has 0 under its name.
    cv_results_ : dict of ndarray
        As for the tuned L1 estimators, with each candidate's kind under `terms`.
    best_index_ : int
        The chosen candidate's place in `cv_results_`.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 5))
    >>> times = rng.exponential(np.exp(-1.5 * np.abs(X[:, 3])))
    >>> y = np.column_stack([np.minimum(times, 1), times < 1])  # (time, event)
    >>> model = sw.AdditiveSurvival().fit(X, y)
    >>> model.shapes_
    {'x3': 'falls until ..., then rises'}
    >>> model.predict_survival(X[:5], times=[0.2, 0.5]).shape
    (5, 2)
    """

    def __init__(
        self,
        *,
        terms: str = "auto",
        interact: PairsLike = None,
        signs: SignsLike = None,
        ties: str = "efron",
        cv: CVLike = 5,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
    ) -> None:
        self.terms = terms
        self.interact = interact
        self.signs = signs
        self.ties = ties
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: TableLike,
        y: TargetLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> Self:
        """Choose a model on held-out rows, and fit it to all of them.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            The training rows. A frame may hold text and gaps.
        y : array-like
            scikit-survival's structured array, or the columns (time, event) or (start, stop,
            event).
        sample_weight : array-like of shape (n_samples,), optional
            The rows' weights.
        groups : array-like of shape (n_samples,), optional
            Rows with one label stay in one fold.
        offset : array-like of shape (n_samples,), optional
            Added to the linear predictor.
        strata : array-like of shape (n_samples,), optional
            Each stratum has its own baseline hazard.

        Returns
        -------
        self
            The fitted estimator.
        """
        data = self._check_rows(X, y, sample_weight=sample_weight, groups=groups, offset=offset)
        return self._fit(data, strata, sample_weight)

    def _solve(self, data: Dataset, sample_weight: ArrayLike | None) -> None:
        self._find(data)
