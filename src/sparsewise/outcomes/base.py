"""What an analysis asks of a kind of target: how to fit it, check it, predict it and name it.

The defaults here are those of a regression on one column of numbers.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise.data.dataset import Dataset
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.estimators.l1.path import l1_path
from sparsewise.estimators.l1.regressor import L1RegressorCV
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import LossLike, NamedLoss, implementation
from sparsewise.options import Options
from sparsewise.outcomes.calibration import linear_calibration, observed_less_predicted
from sparsewise.outcomes.leaks import copies, follows_events
from sparsewise.outcomes.scores import WILD, Metric, Predicted, error_metrics, suffixes
from sparsewise.selection.pruning import is_prunable
from sparsewise.tables.csv_output import Columns
from sparsewise.tables.table import Place, Table
from sparsewise.terms.base import Levels
from sparsewise.terms.encoding import Encoding

Reader: TypeAlias = Callable[[Levels], dict[str, np.ndarray]]
"""Gives some columns of a new table, each as numbers or in the spelling of the given levels."""

MANY_FOLDS, FEW_FOLDS = 10, 5  # few where folds must share out classes or events, or fits are slow
FEWEST_ROWS = 6
WIDEST_OFFSET = 40  # on a log scale, a factor of 1e17: more is surely not a logarithm


class Caution(NamedTuple):
    """What may make the answer wrong: an entry of the JSON's `warnings`."""

    kind: str
    columns: list[str]
    message: str
    done: str | None = None  # the repair, as a sentence for the methods paragraph


class Target(NamedTuple):
    """What is known before a kind is chosen. The table may hold only a sample of the rows."""

    table: Table
    values: np.ndarray  # the distinct ones, or at least a hundred of them; objects if they are text
    n_rows: int
    in_memory: bool = True  # or else no kind that needs that may claim it unasked


class Setup(NamedTuple):
    """What an outcome needs to plan a fit."""

    table: Table
    options: Options
    tuning: dict[str, Any]  # keywords that every tuned estimator takes
    penalty: dict[str, Any]  # and those of the L1 estimators
    notes: list[str]

    def for_l1(self, loss: LossLike, one_response: bool = True) -> dict[str, Any]:
        """The keywords of a tuned L1 estimator, but for its loss."""
        prune = self.options.may_prune and one_response and is_prunable(loss)
        return {**self.tuning, **self.penalty, "prune": prune}

    def for_lists(self) -> dict[str, Any]:
        """The keywords of the tuned nonoverlap classifier."""
        options = self.options
        own = {"max_overlap": options.max_overlap, "disjoint": options.disjoint}
        if options.rule is None and not options.disjoint:
            return {**self.tuning, **own, "rule": "min"}  # whose lists pruning then shortens
        return {**self.tuning, **own, "prune": False}


class Plan(NamedTuple):
    model: str  # its name, such as "Poisson regression"
    estimator: Any  # tuned, and not yet fitted
    y: np.ndarray  # as the estimator takes it
    units: np.ndarray = np.ones(1)  # what each target was divided by
    penalty: str = ""  # its name, unless the options on groups and `l1_ratio` tell it


@dataclass(frozen=True, kw_only=True)
class Fit:
    """The chosen model beside the rows that it was fitted to, or beside a sample of them."""

    table: Table
    options: Options
    encoding: Encoding
    data: Dataset  # as the estimator saw it
    loss: NamedLoss | Loss
    coef: np.ndarray  # (responses, variables)
    intercept: np.ndarray
    sizes: list[int]  # the number of all the rows at each of the outcome's `balance` codes
    factors: np.ndarray | None = None  # of the penalty, where some are not 1
    beaten: Sequence[str] = ()  # the rival models that predicted the held-out rows less well

    @cached_property
    def used(self) -> np.ndarray:
        return np.flatnonzero(self.coef.any(axis=0))

    @cached_property
    def used_columns(self) -> np.ndarray:
        X = self.data.X[:, self.used]
        return X.toarray() if sparse.issparse(X) else X

    @cached_property
    def unshrunk(self) -> tuple[np.ndarray, float]:
        """The fit of one response to the `used` variables alone, with next to no penalty."""
        if not len(self.used):
            return np.empty(0), best_constant(self.loss, self.data)
        path = l1_path(
            self.used_columns,
            self.data.y,
            self.loss,
            sample_weight=self.data.weights,
            standardize=True,
            alphas=4,
            alpha_min_ratio=1e-6,
            offset=self.data.offset,
            strata=self.data.strata,
        )
        return path.coefs[[-1]].toarray()[0], float(path.intercepts[-1])


@dataclass(frozen=True, kw_only=True)
class Words:
    """How the summary and the report speak of a fitted outcome."""

    subject: str  # "What predicts ...?"
    higher: str  # "... goes with higher age"
    scale: str  # "Coefficients are the change in ..."
    ratio: str | None = None  # what the exponential of a coefficient is, if it has a meaning
    modelled: str = ""  # "Lasso regression of ...", if that is not the subject
    heading: str = ""  # of the table, if it is not "Effects on" the subject
    response: str = "target"  # what each row of coefficients is for, where there are several
    has_intercept: bool = True
    baseline: str = "baseline"  # what the exponential of the intercept is, where there are ratios
    rows: str = ""  # what follows "on 200 rows"
    details: Sequence[str] = ()  # for the methods paragraph: "..., with ... and ..."
    caveats: Sequence[str] = ()
    record: Mapping[str, Any] = field(default_factory=dict)  # further keys of the JSON
    pictures: Sequence[str] = ("observed",)  # of held-out predictions: keys of `drawings.HELD_OUT`


@dataclass(frozen=True, eq=False, kw_only=True)
class Outcome(ABC):
    """Subclasses are frozen dataclasses, whose fields are what a model file stores."""

    task: ClassVar[str] = "regression"
    takes: ClassVar[tuple[str, ...]] = ()  # of the options that are only for some outcomes
    other_losses: ClassVar[tuple[str, ...]] = ()  # names of other tasks' losses that may mean it
    by_likelihood: ClassVar[bool] = False  # or else its rivals are judged by their squared error
    by_ranks: ClassVar[bool] = False  # whether the test against chance ranks the residuals

    targets: list[str]
    null: np.ndarray | None = None  # the `values` of a model without variables, at an offset of 0

    # Choosing the kind

    @classmethod
    def settle(cls, options: Options) -> Options:
        """Before anything is read: add what this kind's options imply, or refuse a conflict."""
        return options

    @classmethod
    @abstractmethod
    def claims(cls, target: Target, options: Options) -> bool:
        """Whether the target is of this kind, given that no earlier kind has claimed it."""

    @classmethod
    def of(cls, target: Target, options: Options, notes: list[str]) -> Self:
        if target.values.dtype == object:
            raise ValueError(
                f"Regression needs numbers, but {target.table.targets[0]!r} holds text, such as "
                f"{target.values[-1]!r}. Leave out --task and --loss."
            )
        return cls(targets=target.table.targets)

    @classmethod
    def rival_of(cls, outcome: "Outcome", table: Table, options: Options) -> Self | None:
        """This kind, if held-out rows should decide between it and the one that was claimed."""
        return None

    @classmethod
    def of_estimator(cls, model: SparseLinearModel) -> tuple[Self, np.ndarray] | None:
        """The outcome and the intercepts of a saved estimator, if it is for this kind."""
        return None

    # Fitting

    def prepared(self, table: Table, options: Options, notes: list[str]) -> Table:
        """The table as it is fitted, once: without rows and columns that can tell nothing."""
        return table

    def companions(self) -> dict[str, "Outcome"]:
        """By name, the outcomes of any further models of the same rows that `at_times` needs."""
        return {}

    def least_loss(self, data: Dataset) -> float:
        """What the mean loss leaves out of the negated log-likelihood."""
        return 0.0

    def notes_on_choice(self, fit: Fit, model: str) -> list[str]:
        """Of the kind that was claimed: whether it or a rival was fitted, whose name is `model`."""
        return []

    def slips(self, table: Table, options: Options) -> np.ndarray:
        """The rows whose target is surely mistyped, and which are to be left out."""
        return np.empty(0, int)

    def for_rows(self, table: Table) -> Self:
        """The outcome of some of the rows, such as an outer fold's."""
        return self

    def truth(self, table: Table) -> np.ndarray:
        """(rows, parts): the outcome as numbers, in the form that is scored."""
        return table.y.reshape(len(table.y), -1)

    def parts(self, table: Table) -> list[np.ndarray]:
        """What a term may be compared with. Labels are objects."""
        return list(self.truth(table).T)

    def response(self, table: Table) -> np.ndarray:
        """The y of the estimator."""
        return table.y

    def balance(self, table: Table) -> np.ndarray | None:
        """Codes that every fold should have its share of."""
        return None

    def usual_folds(self, table: Table) -> int:
        return MANY_FOLDS

    def check_rows(self, table: Table, options: Options, notes: list[str]) -> None:
        """Raise `ValueError` if these rows cannot be fitted."""
        if len(table.y) < FEWEST_ROWS:
            raise ValueError(
                f"Cross-validation needs at least {FEWEST_ROWS} rows with a value for "
                f"{table.targets[0]!r}, and there are {len(table.y)}."
            )
        for target, values in zip(table.targets, table.y.reshape(len(table.y), -1).T, strict=True):
            if (values == values[0]).all():
                problem = f"{target!r} has only one value; choose a target that varies."
                raise ValueError(" ".join([problem, *table.notes]))

    @abstractmethod
    def loss(self, options: Options) -> LossLike: ...

    def model_name(self, options: Options) -> str:
        return "regression"

    def can_separate(self) -> bool:
        """Whether an unpenalized level of a few rows may have no finite effect."""
        return False

    def plan(self, setup: Setup) -> Plan:
        loss = self.loss(setup.options)
        estimator = L1RegressorCV(loss=loss, **setup.for_l1(loss))
        return Plan(self.model_name(setup.options), estimator, self.response(setup.table))

    def residuals(self, null: Any, data: Dataset) -> np.ndarray:
        """(rows, responses), of the fitted estimator that has only the kept columns."""
        return (data.y - null.predict(data.X, **data.inputs)).reshape(len(data.y), -1)

    def weights_under_null(self, data: Dataset, residuals: np.ndarray, table: Table) -> np.ndarray:
        """How much each row counts in the test against chance. They sum to 1."""
        return data.weights

    def fitted(self, fit: Fit) -> tuple[Self, np.ndarray]:
        """The outcome with all that predictions need, and the intercepts that they use."""
        constant = np.array([[best_constant(fit.loss, fit.data)]])
        return replace(self, null=self.values(constant)[0]), fit.intercept

    def from_summary(self, mean: float, constant: float, has_offset: bool) -> Self:
        """For rows that are not in memory: from the mean of y, and the best constant predictor."""
        return replace(self, null=self.values(np.array([[constant]]))[0])

    def tested(self, data: Dataset, table: Table) -> list[Dataset]:
        """The rows as `infer` takes them, for each row of coefficients."""
        return [data]

    # Checking

    def leak(self, column: pd.Series, table: Table) -> str | None:
        """How a column of these rows gives the outcome away, if it does."""
        if any(copies(column, part) for part in self.parts(table)):
            return "is the target, written again"
        return follows_events(column, table.y)

    def cautions(self, fit: Fit, notes: list[str]) -> list[Caution]:
        """Of what this kind's model assumes, and these rows do not bear out."""
        return []

    @classmethod
    def overlooked(cls, outcome: "Outcome", fit: Fit) -> list[Caution]:
        """A warning if a target that was fitted as another kind looks like this one."""
        return []

    @abstractmethod
    def words(self, fit: Fit) -> Words: ...

    # Predicting and scoring

    @property
    def labels(self) -> list[str] | None:
        """The classes, if there are any."""
        return None

    @property
    def value_names(self) -> list[str]:
        """What each column of `values` is for."""
        return self.targets

    @property
    def responses(self) -> list[str]:
        """What each row of coefficients is for."""
        return self.targets

    def levels_of(self, role: str) -> list[str] | None:
        """The known values of the column in this role, if it holds labels."""
        return None

    def values(self, predictors: np.ndarray) -> np.ndarray:
        """From (rows, responses) linear predictors to what is scored: means, risks or chances."""
        return predictors

    def equation(self) -> str:
        """`values` in words, from a linear predictor that is called η."""
        return ""

    def baseline_hazards(self, times: np.ndarray) -> dict[str, np.ndarray]:
        """By stratum, the H that `equation` speaks of, if it does."""
        return {}

    def null_values(self, offset: np.ndarray) -> np.ndarray:
        """The `values` of a model without variables, for rows with this offset."""
        assert self.null is not None
        return self.null + offset[:, None]

    def predictions(self, values: np.ndarray) -> np.ndarray:
        return values[:, 0] if values.shape[1] == 1 else values

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        raise ValueError("Only a model with the logistic loss gives probabilities.")

    def columns(self, values: np.ndarray) -> Columns:
        """What `predict` writes."""
        return [("prediction", self.predictions(values).tolist())]

    def at_times(
        self,
        predictors: np.ndarray,
        inputs: Mapping[str, np.ndarray],
        times: np.ndarray,
        notes: list[str],
        companions: Sequence["Outcome"] = (),
    ) -> dict[str, np.ndarray]:
        """(rows, times) curves by name.

        `predictors` are without the intercept, and have a further column for each companion.
        """
        raise ValueError("Only a survival model gives survival at --times; leave that out.")

    def events_in(
        self, truth: np.ndarray, predictors: np.ndarray, inputs: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        """(rows, 2): the events seen and expected in each row's follow-up; NaN if there is none."""
        return np.full((len(truth), 2), np.nan)

    def read_truth(self, read: Reader, place: Place) -> np.ndarray:
        """The `truth` of a new table, with NaN where it is missing."""
        return np.column_stack(list(read(dict.fromkeys(self.targets)).values()))

    def mean_values(self, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """What stands in for `null` in a model that does not record it."""
        return np.average(truth, axis=0, weights=weights)

    def metrics(self, rows: Predicted, values: np.ndarray) -> dict[str, Metric]:
        """The scores of (repeats, rows, columns) values, by their names in the JSON."""
        found = error_metrics(rows, values, self.targets)
        for k, suffix in enumerate(suffixes(self.targets)):
            own = linear_calibration(rows.truth[:, k], values[..., k], rows.null[..., k], rows)
            own |= observed_less_predicted(rows.truth[:, k], values[..., k], rows.sizes[k])
            found |= {name + suffix: metric for name, metric in own.items()}
        return found

    def is_wild(self, rows: Predicted) -> np.ndarray:
        """For each row, whether its prediction alone would decide the scores."""
        if self.task != "regression":  # no row counts for much in a share
            return np.zeros(len(rows.truth), bool)
        return (np.abs(rows.values) / WILD > rows.sizes).any(axis=(0, 2)) & (rows.weights > 0)

    def check(self) -> None:
        """Raise `ValueError` if fields that were read from a file do not agree."""
        if not len(set(self.targets)) == len(self.targets) > 0:
            raise ValueError("expected one or more targets, without repeats")
        if self.null is not None and self.null.shape != (len(self.value_names),):
            raise ValueError("expected a null prediction for each target or class")


def best_constant(loss: LossLike, data: Dataset) -> float:
    nothing = np.zeros((len(data.y), 1))
    path = l1_path(nothing, data.y, loss, sample_weight=data.weights, offset=data.offset)
    return float(path.intercepts[0])


def check_log_offset(table: Table) -> None:
    span = np.ptp(table.inputs.get("offset", 0.0))
    if span > WIDEST_OFFSET:
        raise ValueError(
            f"--offset spans {span:.3g}, but is on the scale of a logarithm. Give its logarithm, "
            "or for what a count is per use --exposure."
        )


def estimator_loss(model: SparseLinearModel) -> Loss:
    return implementation(getattr(model, "loss_", "squared"))
