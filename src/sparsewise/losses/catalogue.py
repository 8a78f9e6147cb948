"""The losses as users give them: by name, or as an object that holds only its parameters."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from sparsewise._checks import as_choice, as_number
from sparsewise.losses.base import Loss
from sparsewise.losses.binary import ExponentialFamily, LogisticFamily
from sparsewise.losses.binomial import BinomialFamily
from sparsewise.losses.conditional import ConditionalFamily
from sparsewise.losses.cox import CoxFamily
from sparsewise.losses.ordinal import OrdinalFamily
from sparsewise.losses.piecewise import KnotTable, Pieces, as_convex_table
from sparsewise.losses.tweedie import TweedieFamily

TIES = ("efron", "breslow", "exact")


class NamedLoss(ABC):
    """Its `Loss` is a separate object, so that the solvers' interface is not public."""

    @abstractmethod
    def _implementation(self) -> Loss: ...


LossLike: TypeAlias = str | NamedLoss | Loss
"""A `loss` argument: a name in `BY_NAME`, or an object."""


@dataclass(frozen=True)
class Squared(NamedLoss):
    """Least squares: `r^2 / 2`, whose path is exact.

    The residual r is y less the fit. The half makes alpha mean what it does in scikit-learn and
    glmnet. As a `loss` it may also be named `"squared"`.

    See Also
    --------
    Huber, Absolute : Losses that resist outliers in y.

    Examples
    --------
    >>> import sparsewise as sw
    >>> X, y, coef = sw.datasets.make_contaminated_regression(n_features=3, random_state=0)
    >>> model = sw.L1Regressor(alpha=0.5, loss=sw.losses.Squared()).fit(X, y)
    >>> model.coef_.round(1)  # the truth is 10, 0, 0
    array([9.2, 0. , 0. ])
    """

    def _implementation(self) -> Loss:
        return KnotTable((), [(0.5, 0.0, 0.0)])


@dataclass(frozen=True)
class Huber(NamedLoss):
    """A regression that resists outliers: `r^2 / 2` up to delta, and linear beyond.

    The residual r is y less the fit. Where `|r| > delta` the loss is `delta |r| - delta^2 / 2`.
    The path is exact. To have delta chosen from the data, give the name `"huber"` as the `loss`.

    Parameters
    ----------
    delta : float
        Above 0, in the units of y. A larger residual has no larger pull on the fit.

    Examples
    --------
    >>> import sparsewise as sw
    >>> X, y, coef = sw.datasets.make_contaminated_regression(n_features=3, random_state=0)
    >>> model = sw.L1Regressor(alpha=0.1, loss=sw.losses.Huber(1.0)).fit(X, y)
    >>> model.coef_.round(1)  # the truth is 10, 0, 0
    array([9.5, 0. , 0. ])
    """

    delta: float

    def __post_init__(self) -> None:
        if as_number(self.delta, "delta") == 0:
            raise ValueError("delta must be above 0; the limit is Absolute().")

    def _implementation(self) -> Loss:
        d = float(self.delta)
        return KnotTable((-d, d), [(0.0, -d, -d * d / 2), (0.5, 0.0, 0.0), (0.0, d, -d * d / 2)])


@dataclass(frozen=True)
class Absolute(NamedLoss):
    """Least absolute deviations: `|r|`, which fits the median.

    The residual r is y less the fit. The path is exact.
    As a `loss` it may also be named `"absolute"`.

    See Also
    --------
    Quantile : Any other quantile.

    Examples
    --------
    >>> import sparsewise as sw
    >>> X, y, coef = sw.datasets.make_contaminated_regression(n_features=3, random_state=0)
    >>> model = sw.L1Regressor(alpha=0.1, loss=sw.losses.Absolute()).fit(X, y)
    >>> model.coef_.round(1)  # the truth is 10, 0, 0
    array([9.5, 0. , 0. ])
    """

    def _implementation(self) -> Loss:
        return KnotTable((0.0,), [(0.0, -1.0, 0.0), (0.0, 1.0, 0.0)])


@dataclass(frozen=True)
class Quantile(NamedLoss):
    """Quantile regression: `q r` if `r >= 0`, and otherwise `(q - 1) r`.

    The residual r is y less the fit. The path is exact.

    Parameters
    ----------
    q : float, default=0.5
        The quantile to fit, strictly between 0 and 1.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsewise as sw
    >>> X, y, coef = sw.datasets.make_contaminated_regression(n_features=3, random_state=0)
    >>> model = sw.L1Regressor(alpha=0.02, loss=sw.losses.Quantile(0.9)).fit(X, y)
    >>> float(np.mean(y <= model.predict(X)).round(1))
    0.9
    """

    q: float = 0.5

    def __post_init__(self) -> None:
        if as_number(self.q, "q", high=1.0) in (0, 1):
            raise ValueError(f"q must lie strictly between 0 and 1, not {self.q!r}.")

    def _implementation(self) -> Loss:
        return KnotTable((0.0,), [(0.0, float(self.q) - 1, 0.0), (0.0, float(self.q), 0.0)])


@dataclass(frozen=True)
class Hinge(NamedLoss):
    """The 1-norm support vector machine: `max(1 - m, 0)`.

    The margin m is the fit for a row of the second class, and minus the fit for one of the first.
    The path is exact. As a `loss` it may also be named `"hinge"`.

    See Also
    --------
    SquaredHinge, HuberizedHinge : The same without the kink.

    Examples
    --------
    >>> import sparsewise as sw
    >>> X, y, coef = sw.datasets.make_contaminated_regression(n_features=3, random_state=0)
    >>> model = sw.L1Classifier(alpha=0.1, loss=sw.losses.Hinge()).fit(X, y > 0)
    >>> model.coef_.round(1)
    array([[1.8, 0. , 0. ]])
    """

    def _implementation(self) -> Loss:
        return KnotTable((1.0,), [(0.0, -1.0, 1.0), (0.0, 0.0, 0.0)], for_classes=True)


@dataclass(frozen=True)
class SquaredHinge(NamedLoss):
    """The squared hinge, for classes: `max(1 - m, 0)^2`.

    The margin m is the fit for a row of the second class, and minus the fit for one of the first.
    The path is exact. As a `loss` it may also be named `"squared_hinge"`.

    See Also
    --------
    HuberizedHinge : The same, but less swayed by wrong labels.

    Examples
    --------
    >>> import sparsewise as sw
    >>> X, y, coef = sw.datasets.make_contaminated_regression(n_features=3, random_state=0)
    >>> model = sw.L1Classifier(alpha=0.1, loss=sw.losses.SquaredHinge()).fit(X, y > 0)
    >>> model.coef_.round(1)
    array([[1.5, 0. , 0. ]])
    """

    def _implementation(self) -> Loss:
        return KnotTable((1.0,), [(1.0, -2.0, 1.0), (0.0, 0.0, 0.0)], for_classes=True)


@dataclass(frozen=True)
class HuberizedHinge(NamedLoss):
    """For classes with some wrong labels: `max(1 - m, 0)^2` above delta, and its tangent below.

    The margin m is the fit for a row of the second class, and minus the fit for one of the first.
    The path is exact. As a `loss` it may also be named `"huberized_hinge"`.

    Parameters
    ----------
    delta : float, default=-1.0
        Below 1: the margin under which the loss is linear. The default is "modified Huber".

    Examples
    --------
    >>> import sparsewise as sw
    >>> X, y, coef = sw.datasets.make_contaminated_regression(n_features=3, random_state=0)
    >>> model = sw.L1Classifier(alpha=0.1, loss=sw.losses.HuberizedHinge()).fit(X, y > 0)
    >>> model.coef_.round(1)
    array([[1.5, 0. , 0. ]])
    """

    delta: float = -1.0

    def __post_init__(self) -> None:
        if as_number(self.delta, "delta", low=-1e70, high=1.0) == 1:
            raise ValueError("delta must be below 1; the limit is Hinge().")

    def _implementation(self) -> Loss:
        d = float(self.delta)
        return KnotTable(
            (d, 1.0),
            [(0.0, 2 * (d - 1), 1 - d * d), (1.0, -2.0, 1.0), (0.0, 0.0, 0.0)],
            for_classes=True,
        )


@dataclass(frozen=True)
class PiecewiseQuadratic(NamedLoss):
    """Your own convex loss, which gets an exact path like the others.

    Parameters
    ----------
    knots : increasing sequence of k floats
        Where one piece ends and the next begins.
    pieces : sequence of k + 1 triples
        From left to right, the (a, b, c) of `a t^2 + b t + c`. They must join, though the slope may
        jump upwards, and the whole must have a minimum.
    on : {"residual", "margin"}, default="residual"
        What t is: y less the fit, for a regression, or the fit times a y of -1 or 1, for classes.

    Examples
    --------
    A loss that ignores residuals between -1 and 1:

    >>> import sparsewise as sw
    >>> loss = sw.losses.PiecewiseQuadratic([-1, 1], [(0, -1, -1), (0, 0, 0), (0, 1, -1)])
    >>> X, y, coef = sw.datasets.make_contaminated_regression(n_features=3, random_state=0)
    >>> sw.L1Regressor(alpha=0.1, loss=loss).fit(X, y).coef_.round(1)
    array([9.5, 0. , 0. ])
    """

    knots: Sequence[float]
    pieces: Pieces
    on: str = "residual"

    def __post_init__(self) -> None:
        as_choice(self.on, "on", ("residual", "margin"))
        knots, pieces = as_convex_table(self.knots, self.pieces)
        object.__setattr__(self, "knots", knots)
        object.__setattr__(self, "pieces", pieces)

    def _implementation(self) -> Loss:
        return KnotTable(self.knots, self.pieces, for_classes=self.on == "margin")


@dataclass(frozen=True)
class Logistic(NamedLoss):
    """Logistic regression: `log(1 + exp(-m))`, whose fit is the log odds.

    The margin m is the fit for a row of the second class, and minus the fit for one of the first.
    The path is solved on a grid. As a `loss` it may also be named `"logistic"`.

    See Also
    --------
    Hinge, HuberizedHinge : Losses for classes whose path is exact.

    Examples
    --------
    >>> import sparsewise as sw
    >>> X, y, coef = sw.datasets.make_contaminated_regression(n_features=3, random_state=0)
    >>> model = sw.L1Classifier(alpha=0.1, loss=sw.losses.Logistic()).fit(X, y > 0)
    >>> model.coef_.round(1)
    array([[1.9, 0. , 0. ]])
    """

    def _implementation(self) -> Loss:
        return LogisticFamily()


@dataclass(frozen=True)
class Exponential(NamedLoss):
    """The loss of AdaBoost: `exp(-m)`, whose fit is half the log odds.

    The margin m is the fit for a row of the second class, and minus the fit for one of the first.
    The path is solved on a grid. As a `loss` it may also be named `"exponential"`.

    See Also
    --------
    Logistic : A loss that is less swayed by wrong labels.

    Examples
    --------
    >>> import sparsewise as sw
    >>> X, y, coef = sw.datasets.make_contaminated_regression(n_features=3, random_state=0)
    >>> model = sw.L1Classifier(alpha=0.1, loss=sw.losses.Exponential()).fit(X, y > 0)
    >>> model.coef_.round(1)
    array([[2.2, 0. , 0. ]])
    """

    def _implementation(self) -> Loss:
        return ExponentialFamily()


@dataclass(frozen=True)
class Ordinal(NamedLoss):
    """Proportional odds, for ordered classes: `P(y <= k) = sigmoid(threshold_k - fit)`.

    A positive coefficient means higher classes. The thresholds have no penalty, and take the place
    of the intercept. y holds numbers, or is an ordered `pandas.Categorical`. The path is solved on
    a grid. As a `loss` it may also be named `"ordinal"`.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 3))
    >>> y = np.digitize(2 * X[:, 0] + rng.logistic(size=500), [-1, 2])
    >>> model = sw.L1Classifier(alpha=0.04, loss=sw.losses.Ordinal()).fit(X, y)
    >>> model.coef_.round(1), model.thresholds_.round(1)
    (array([[1.5, 0. , 0. ]]), array([-0.7,  1.8]))
    """

    def _implementation(self) -> Loss:
        return OrdinalFamily()


@dataclass(frozen=True)
class Binomial(NamedLoss):
    """For a share between 0 and 1: `log(1 + exp(fit)) - y fit`, whose fit is the log odds.

    For successes out of trials, y is their ratio and `sample_weight` the trials. The path is solved
    on a grid. As a `loss` it may also be named `"binomial"`.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 3))
    >>> trials = rng.integers(5, 50, 100)
    >>> y = rng.binomial(trials, 1 / (1 + np.exp(-X[:, 0]))) / trials
    >>> model = sw.L1Regressor(alpha=0.02, loss=sw.losses.Binomial())
    >>> model.fit(X, y, sample_weight=trials).coef_.round(1)
    array([0.9, 0. , 0. ])
    """

    def _implementation(self) -> Loss:
        return BinomialFamily()


@dataclass(frozen=True)
class Poisson(NamedLoss):
    """For counts: `mu - y log(mu)`.

    The mean is `mu = exp(fit)`, times any `exposure`, so a coefficient is the logarithm of a ratio
    of means. The path is solved on a grid. As a `loss` it may also be named `"poisson"`.

    See Also
    --------
    Gamma, Tweedie : For amounts.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 3))
    >>> mu = np.exp(0.5 * X[:, 0])
    >>> y = rng.poisson(mu)
    >>> sw.L1Regressor(alpha=0.1, loss=sw.losses.Poisson()).fit(X, y).coef_.round(1)
    array([0.3, 0. , 0. ])
    """

    def _implementation(self) -> Loss:
        return TweedieFamily(1.0)


@dataclass(frozen=True)
class Gamma(NamedLoss):
    """For amounts above 0 whose spread grows with their mean: `y / mu + log(mu)`.

    The mean is `mu = exp(fit)`, times any `exposure`, so a coefficient is the logarithm of a ratio
    of means. The path is solved on a grid. As a `loss` it may also be named `"gamma"`.

    See Also
    --------
    Tweedie : For amounts that may be 0.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 3))
    >>> mu = np.exp(0.5 * X[:, 0])
    >>> y = rng.gamma(4, mu / 4)
    >>> sw.L1Regressor(alpha=0.1, loss=sw.losses.Gamma()).fit(X, y).coef_.round(1)
    array([0.4, 0. , 0. ])
    """

    def _implementation(self) -> Loss:
        return TweedieFamily(2.0)


@dataclass(frozen=True)
class Tweedie(NamedLoss):
    """For amounts of 0 or more, such as claims, whose variance grows as `mu^power`.

    The mean is `mu = exp(fit)`, times any `exposure`, so a coefficient is the logarithm of a ratio
    of means. The path is solved on a grid. As a `loss` it may also be named `"tweedie"`.

    Parameters
    ----------
    power : float, default=1.5
        From 1, which is `Poisson`, to 2, which is `Gamma`.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 3))
    >>> mu = np.exp(0.5 * X[:, 0])
    >>> y = rng.gamma(rng.poisson(mu))  # a sum of claims, often of none
    >>> sw.L1Regressor(alpha=0.1, loss=sw.losses.Tweedie(1.3)).fit(X, y).coef_.round(1)
    array([0.3, 0. , 0. ])
    """

    power: float = 1.5

    def __post_init__(self) -> None:
        as_number(self.power, "power", low=1.0, high=2.0)

    def _implementation(self) -> Loss:
        return TweedieFamily(float(self.power))


@dataclass(frozen=True)
class Cox(NamedLoss):
    """For survival times: minus the log partial likelihood of Cox's model.

    The hazard is proportional to `exp(fit)`, so a coefficient is the logarithm of a hazard ratio,
    and there is no intercept. The path is solved on a grid. It may also be named `"cox"`.

    Parameters
    ----------
    ties : {"efron", "breslow", "exact"}, default="efron"
        How events at the same time are handled. The default is that of R's survival package.
        "exact" is conditional logistic regression: each stratum is a matched set with one time.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 3))
    >>> times = rng.exponential(np.exp(-X[:, 0]))
    >>> y = np.column_stack([np.minimum(times, 2), times <= 2])  # follow-up ends at 2
    >>> coef, _ = sw.l1_path(X, y, loss=sw.losses.Cox("breslow")).at(0.1)
    >>> coef.round(1)
    array([0.9, 0. , 0. ])
    """

    ties: str = "efron"

    def __post_init__(self) -> None:
        as_choice(self.ties, "ties", TIES)

    def _implementation(self) -> Loss:
        return ConditionalFamily() if self.ties == "exact" else CoxFamily(self.ties == "efron")


BY_NAME: dict[str, NamedLoss] = {
    "squared": Squared(),
    "huber": Huber(1.0),  # until `huber_from_residuals` has seen the data
    "absolute": Absolute(),
    "quantile": Quantile(),
    "logistic": Logistic(),
    "exponential": Exponential(),
    "hinge": Hinge(),
    "squared_hinge": SquaredHinge(),
    "huberized_hinge": HuberizedHinge(),
    "ordinal": Ordinal(),
    "binomial": Binomial(),
    "poisson": Poisson(),
    "gamma": Gamma(),
    "tweedie": Tweedie(),
    "cox": Cox(),
}


def as_loss(loss: LossLike) -> NamedLoss | Loss:
    """The object for a `loss` argument, which may be a name."""
    return loss if isinstance(loss, NamedLoss | Loss) else BY_NAME[as_choice(loss, "loss", BY_NAME)]


def implementation(loss: LossLike) -> Loss:
    """What computes a `loss` argument."""
    loss = as_loss(loss)
    return loss if isinstance(loss, Loss) else loss._implementation()
