"""Choose the task, the folds and the model for a table."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from sparsewise import losses
from sparsewise.analysis.outliers import gross_outliers
from sparsewise.analysis.penalty_settings import penalty_settings
from sparsewise.analysis.request import Request
from sparsewise.data.checks import as_weights
from sparsewise.estimators.l1.classifier import L1ClassifierCV
from sparsewise.estimators.l1.regressor import L1RegressorCV
from sparsewise.estimators.l1.survival import L1SurvivalCV
from sparsewise.estimators.nonoverlap.classifier_cv import NonoverlapClassifierCV
from sparsewise.estimators.nonoverlap.regressor import NonoverlapRegressorCV
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import implementation
from sparsewise.losses.tweedie import TweedieFamily
from sparsewise.selection.folds import Split
from sparsewise.selection.splitters import seeded_splitter
from sparsewise.tables.table import Table
from sparsewise.terms.encoding import Encoding

REGRESSION_FOLDS, CLASSIFICATION_FOLDS = 10, 5
FEWEST_ROWS, FEWEST_GROUPS = 6, 3
WIDEST_OFFSET = 40
FEWEST_EVENTS, MANY_EVENTS = 3, 50
MOST_NUMBERED_CLASSES, MOST_CLASSES = 10, 1000


@dataclass(frozen=True)
class Plan:
    method: str
    model: Any
    y: np.ndarray  # as the model takes it: numbers, class codes or standardized targets
    folds: int
    classes: list[str] | None = None
    units: np.ndarray = field(
        default_factory=lambda: np.ones(1)
    )  # what the targets were divided by
    outliers: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # rows

    @property
    def loss(self) -> Any:
        """That of the fitted model, as an object."""
        return getattr(self.model, "loss_", losses.Logistic() if self.classes else losses.Squared())


def plan(table: Table, request: Request, encoding: Encoding, notes: list[str]) -> Plan:
    check_targets(table)
    offset = table.inputs.get("offset", np.zeros(1))
    if (table.is_survival or implementation(request.loss or "squared").has_log_link) and np.ptp(
        offset
    ) > WIDEST_OFFSET:
        raise ValueError(
            f"--offset spans {np.ptp(offset):.3g}, but is on the scale of a logarithm. Give its "
            "logarithm, or for what a count is per use --exposure."
        )
    if len(table.targets) > 1:
        return _several_targets(table, request)
    if table.is_survival:
        return _survival(table, request, encoding)
    values = np.unique(table.y)
    if (request.known_task or _guess_task(table, values, notes)) == "classification":
        return _classes(table, request, encoding, notes)
    if table.y.dtype == object:
        raise ValueError(
            f"Regression needs numbers, but {table.targets[0]!r} holds text, such as "
            f"{values[-1]!r}. Leave out --task and --loss."
        )
    _refuse_limits(request)
    y = _logarithms(table) if request.log_target else table.y
    outliers = gross_outliers(y, table.weights) if request.loss in (None, "squared") else y[:0]
    # Huber's loss takes no other penalty, and a loss that was asked for stays.
    name = request.loss or ("huber" if len(outliers) and not request.penalty_flag else "squared")
    loss: Any = name if request.quantile is None else losses.Quantile(request.quantile)
    loss = loss if request.power is None else losses.Tweedie(request.power)
    _check_amounts(table, implementation(loss))
    cv, count = folds_for(table, REGRESSION_FOLDS, request)
    model = L1RegressorCV(loss=loss, cv=cv, **penalty_settings(table, request, encoding))
    kind = name.capitalize() if implementation(loss).has_log_link else name
    return Plan(_method(request, f"{kind} regression"), model, y, count, outliers=outliers)


def _logarithms(table: Table) -> np.ndarray:
    if (wrong := table.y <= 0).any():
        row = int(wrong.argmax())
        raise ValueError(
            f"--log-target needs values above 0, but {table.targets[0]!r} is {table.y[row]:g} on "
            f"{table.place(row)}. For amounts with zeros, use --loss tweedie."
        )
    return np.log(table.y)


def _method(request: Request, model: str) -> str:
    if not request.penalty_flag:
        return "Lasso regression" if model == "squared regression" else f"L1 {model}"
    grouped = "Group lasso" if request.group_ratio == 1 else "Sparse group lasso"
    return f"{grouped if request.has_groups else 'Elastic net'} {model.removeprefix('squared ')}"


def _check_amounts(table: Table, loss: Loss) -> None:
    if isinstance(loss, TweedieFamily) and (wrong := loss.is_impossible(table.y)).any():
        row = int(wrong.argmax())
        raise ValueError(
            f"{table.targets[0]!r} is {table.y[row]:g} on {table.place(row)}. {loss.requirement}"
        )


def _survival(table: Table, request: Request, encoding: Encoding) -> Plan:
    _refuse_limits(request)
    events = np.count_nonzero(table.y[:, -1] * as_weights(table.weights, len(table.y)))
    if events < FEWEST_EVENTS:
        raise ValueError(f"Cross-validation needs {FEWEST_EVENTS} events, and there are {events}.")
    usual = REGRESSION_FOLDS if events >= MANY_EVENTS else CLASSIFICATION_FOLDS
    cv, count = folds_for(table, min(usual, len(table.y) // 3), request, True)
    model = L1SurvivalCV(
        ties=request.ties or "efron", cv=cv, **penalty_settings(table, request, encoding)
    )
    return Plan(_method(request, "Cox regression"), model, table.y, count)


def check_targets(table: Table) -> None:
    if len(table.y) < FEWEST_ROWS:
        raise ValueError(
            f"Cross-validation needs at least {FEWEST_ROWS} rows with a value for "
            f"{table.targets[0]!r}, and there are {len(table.y)}."
        )
    columns = table.y.reshape(len(table.y), -1).T[-2 if table.is_survival else 0 :]
    for target, values in zip(table.targets, columns, strict=False):
        if (values == values[0]).all():
            problem = f"{target!r} has only one value; choose a target that varies."
            raise ValueError(" ".join([problem, *table.notes]))


def seem_classes(values: np.ndarray, n_rows: int) -> bool:
    """Whether a target with these distinct numbers is taken as classes, unless told otherwise."""
    few = len(values) <= MOST_NUMBERED_CLASSES
    return len(values) == 2 or (few and _whole_and_repeated(values, n_rows))


def _whole_and_repeated(values: np.ndarray, n_rows: int) -> bool:
    return len(values) <= n_rows / 5 and not (values % 1).any()


def _guess_task(table: Table, values: np.ndarray, notes: list[str]) -> str:
    if table.y.dtype == object:
        return "classification"
    took = f"Took the {len(values)} whole numbers in {table.targets[0]!r} as"
    if seem_classes(values, len(table.y)) and (len(values) == 2 or not table.inputs):
        if len(values) > 2:
            notes.append(f"{took} classes. If they are amounts, use --task regression.")
        return "classification"
    numbered = values[0] in (0, 1) and (np.diff(values) == 1).all()  # as classes are
    if numbered and _whole_and_repeated(values, len(table.y)):
        notes.append(f"{took} amounts. If they are classes, use --task classification.")
    return "regression"


def _refuse_limits(request: Request) -> None:
    if request.limits_overlap:
        raise ValueError(
            "--disjoint and --max-overlap need several targets, or three or more classes and the "
            "logistic loss, and cannot share a column "
            "from --keep or take another penalty; leave them out."
        )


def _several_targets(table: Table, request: Request) -> Plan:
    if request.known_task == "classification" or request.loss not in (None, "squared"):
        raise ValueError("Several targets take only squared loss; fit them one at a time.")
    given = {"--keep": table.kept, "--offset": table.inputs, "--log-target": request.log_target}
    given |= {"--intervals": request.wants_intervals}
    if flag := next(filter(given.get, given), request.penalty_flag):
        raise ValueError(f"{flag} takes one target; fit them one at a time.")
    # One alpha serves all the targets, so their units must not matter.
    weights = as_weights(table.weights, len(table.y))
    units = np.sqrt(weights @ (table.y - weights @ table.y) ** 2)
    cv, count = folds_for(table, CLASSIFICATION_FOLDS, request)
    model = NonoverlapRegressorCV(cv=cv, **_nonoverlap_settings(request))
    return Plan(f"{_family(request)} regression", model, table.y / units, count, units=units)


def class_codes(table: Table, notes: list[str]) -> tuple[np.ndarray, list[str]]:
    """Each row's class, and the classes' labels."""
    values, codes, sizes = np.unique(table.y, return_inverse=True, return_counts=True)
    if len(values) > min(len(codes) / 2, MOST_CLASSES):
        raise ValueError(
            f"{table.targets[0]!r} has {len(values)} different values in {len(codes)} rows, too "
            "many to be classes. Choose another target, or merge its rare values."
        )
    labels = [value if isinstance(value, str) else f"{value:.15g}" for value in values]
    if not (totals := np.bincount(codes, table.weights)).all():
        raise ValueError(f"Class {labels[totals.argmin()]!r} has no weight; delete its rows.")
    if sizes.min() < CLASSIFICATION_FOLDS:
        rarest = labels[sizes.argmin()]
        alike = get_close_matches(rarest, set(labels) - {rarest}, n=1) if sizes.min() == 1 else []
        notes.append(
            f"Class {rarest!r} has only {sizes.min()} of the rows, too few for its variables to be "
            "trusted, and that unsettles the other classes' too."
            + "".join(f" If it is a slip for {label!r}, respell it." for label in alike)
        )
    return codes, labels


def _classes(table: Table, request: Request, encoding: Encoding, notes: list[str]) -> Plan:
    codes, labels = class_codes(table, notes)
    (cv, count), loss = folds_for(table, CLASSIFICATION_FOLDS, request, True), request.loss
    if len(labels) > 2 and request.wants_intervals:
        raise ValueError(
            f"--intervals needs two classes, and {table.targets[0]!r} has {len(labels)}. Make a "
            "column for one against the rest, or if they are amounts give --task regression."
        )
    if len(labels) > 2 and table.inputs:
        raise ValueError(f"--offset needs two classes, and there are {len(labels)}. Use --keep.")
    if len(labels) > 2 and loss in (None, "logistic"):
        if not (table.kept or request.penalty_flag):
            model = NonoverlapClassifierCV(cv=cv, **_nonoverlap_settings(request))
            return Plan(f"{_family(request)} multinomial regression", model, codes, count, labels)
        why = (
            "The classes share what --keep names"
            if table.kept
            else f"{request.penalty_flag} sets the penalty"
        )
        notes.append(f"{why}, so {'their' if table.kept else 'the'} lists are not pushed apart.")
    _refuse_limits(request)
    model = L1ClassifierCV(
        loss=loss or "logistic", cv=cv, **penalty_settings(table, request, encoding, True)
    )
    multinomial = len(labels) > 2 and model.loss == "logistic"
    kind = "multinomial regression" if multinomial else f"{model.loss} classification"
    return Plan(_method(request, kind), model, codes, count, labels)


def _family(request: Request) -> str:
    return "Disjoint" if request.disjoint else "Nonoverlap"


def _nonoverlap_settings(request: Request) -> dict[str, Any]:
    limits = {"max_overlap": request.max_overlap, "disjoint": request.disjoint}
    return request.settings | limits


def folds_for(
    table: Table, usual: int, request: Request, for_classes: bool = False
) -> tuple[Any, int]:
    if table.times is not None:
        splits = forward_folds(table.times, request.folds or CLASSIFICATION_FOLDS)
        return splits, len(splits)
    n_groups = None if table.groups is None else len(np.unique(table.groups))
    count = count_folds(request.folds or usual, len(table.y), n_groups)
    return seeded_splitter(count, table.groups is not None, for_classes, request.seed), count


def forward_folds(times: np.ndarray, count: int) -> list[Split]:
    """Each tests on a stretch of time, and trains on all before it. The first third only trains."""
    if len(steps := np.unique(times)) < 3:
        raise ValueError(f"Folds need 3 different values of --time, and there are {len(steps)}.")
    count = min(count, 2 * len(steps) // 3)
    splitter = TimeSeriesSplit(count, test_size=2 * len(steps) // 3 // count)
    return [
        (np.flatnonzero(times <= steps[train[-1]]), np.flatnonzero(np.isin(times, steps[test])))
        for train, test in splitter.split(steps)
    ]


def count_folds(usual: int, n_rows: int, n_groups: int | None) -> int:
    if n_groups is not None and n_groups < FEWEST_GROUPS:
        raise ValueError(
            f"--group has {n_groups} different values, and folds need {FEWEST_GROUPS} or more."
        )
    return min(usual, n_groups or n_rows)
