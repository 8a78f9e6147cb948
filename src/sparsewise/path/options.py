"""Everything that defines an L1 objective but the rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from sparsewise._checks import as_flag, as_number
from sparsewise.data.dataset import Dataset
from sparsewise.design import Design
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import LossLike, NamedLoss, Squared, as_loss, implementation
from sparsewise.losses.gaussian import GaussianFamily
from sparsewise.losses.smooth import Family
from sparsewise.penalties.groups import GroupNorm, L1Norm
from sparsewise.solvers.certificate import TOLERANCE


@dataclass(frozen=True, eq=False)
class Options:
    loss: NamedLoss | Loss  # an object, as the user would give it
    factors: np.ndarray
    l2: float
    positive: bool
    fit_intercept: bool
    standardize: bool
    l1_ratio: float = 1.0
    groups: np.ndarray | None = None  # a code for each variable
    group_ratio: float = 1.0
    signs: np.ndarray | None = None  # for each variable: 1 or -1 holds it to that sign, 0 to none
    # A search may relax these two, for models that it will not return.
    tolerance: float = TOLERANCE  # of a curved path's optimality conditions, as a share of alpha
    fills_up: bool = True  # whether a grid that `max_features` ends gains a model of just that size

    @property
    def one_sided(self) -> np.ndarray:
        """Which columns of the design must not get a negative coefficient."""
        return np.full(len(self.factors), self.positive) if self.signs is None else self.signs != 0

    @property
    def flips(self) -> np.ndarray | float:
        """The solvers know only positive bounds, so they see a variable of sign -1 negated."""
        return 1.0 if self.signs is None else np.where(self.signs < 0, -1.0, 1.0)

    def flipped(self, data: Dataset) -> Dataset:
        if self.signs is None or self.signs.min() >= 0:
            return data
        if sparse.issparse(data.X):
            return replace(data, X=data.X @ sparse.diags_array(self.flips))
        return replace(data, X=data.X * self.flips)

    def on(self, columns: np.ndarray) -> "Options":
        """For just these variables, and without any groups."""
        signs = None if self.signs is None else self.signs[columns]
        return replace(self, factors=self.factors[columns], signs=signs, groups=None)

    def design(self, data: Dataset) -> Design:
        """A loss without an intercept is the same for centred columns, and keeps more digits."""
        centre = self.fit_intercept or not implementation(self.loss).has_intercept
        return self.flipped(data).design(centre=centre, standardize=self.standardize)

    @property
    def is_lasso(self) -> bool:
        return self.l1_ratio == 1 and self.groups is None

    @property
    def family(self) -> Family | None:
        """The loss for the grid solver, or None if the path is exact."""
        loss = implementation(self.loss)
        if isinstance(loss, Family):
            return loss
        return None if self.is_lasso else GaussianFamily()

    @cached_property
    def norm(self) -> L1Norm | GroupNorm:
        factors = self.l1_ratio * self.factors
        if self.groups is None:
            return L1Norm(factors)
        return GroupNorm.of(self.groups, factors, self.group_ratio)

    def penalty(self, members: np.ndarray, coefs: np.ndarray) -> np.ndarray:
        """What alpha multiplies, for each row of coefficients of some columns of Z."""
        norms = self.norm.restricted(members)(coefs)
        return norms if self.l1_ratio == 1 else norms + (1 - self.l1_ratio) / 2 * (coefs**2).sum(1)


def check_options(
    loss: LossLike,
    factors: np.ndarray,
    l2: float,
    positive: bool,
    fit_intercept: bool,
    standardize: bool,
    l1_ratio: float = 1.0,
    groups: np.ndarray | None = None,
    group_ratio: float = 1.0,
    signs: np.ndarray | None = None,
) -> Options:
    signs = signs if signs is not None and signs.any() else None
    if signs is not None and positive:
        raise ValueError("positive=True holds every coefficient to one sign; give that or signs.")
    group_ratio = as_number(group_ratio, "group_ratio", high=1.0)
    if groups is None and group_ratio < 1:
        raise ValueError("group_ratio needs feature_groups; give those, or leave it at 1.")
    # Without a group of two, or a share for the groups, the penalty is the lasso's.
    grouped = groups is not None and group_ratio > 0 and groups.max() + 1 < len(groups)
    options = Options(
        loss=as_loss(loss),
        factors=factors.copy(),
        l2=as_number(l2, "l2"),
        positive=as_flag(positive, "positive"),
        fit_intercept=as_flag(fit_intercept, "fit_intercept"),
        standardize=as_flag(standardize, "standardize"),
        l1_ratio=as_number(l1_ratio, "l1_ratio", high=1.0),
        groups=groups if grouped else None,
        group_ratio=group_ratio,
        signs=signs,
    )
    smooth = options.loss == Squared() or isinstance(implementation(loss), Family)
    if not (smooth or options.is_lasso):
        raise ValueError(
            f"{'feature_groups' if grouped else 'l1_ratio'} needs the squared loss or a smooth "
            f"one, such as the logistic, and not loss={loss!r}. Change the loss"
            + ("." if grouped else ", or get a ridge from l2.")
        )
    return options
