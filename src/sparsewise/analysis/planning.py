"""Choose the task, the folds and the model for a table."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import numpy as np
from scipy import sparse

from sparsewise import losses
from sparsewise.analysis.request import Request
from sparsewise.data.checks import as_weights
from sparsewise.data.encoder import TableEncoder
from sparsewise.estimators.l1.classifier import L1ClassifierCV
from sparsewise.estimators.l1.regressor import L1RegressorCV
from sparsewise.estimators.nonoverlap.classifier_cv import NonoverlapClassifierCV
from sparsewise.estimators.nonoverlap.regressor import NonoverlapRegressorCV
from sparsewise.io.tables.table import Table
from sparsewise.selection.splitters import seeded_splitter

REGRESSION_FOLDS, CLASSIFICATION_FOLDS = 10, 5
FEWEST_ROWS, FEWEST_GROUPS = 6, 3
FEWEST_FREE_ROWS = 10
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


def plan(table: Table, request: Request, notes: list[str]) -> Plan:
    _check_targets(table)
    if len(table.targets) > 1:
        return _several_targets(table, request)
    values = np.unique(table.y)
    if (request.known_task or _guess_task(table, values, notes)) == "classification":
        return _classes(table, request, notes)
    if table.y.dtype == object:
        raise ValueError(
            f"Regression needs numbers, but {table.targets[0]!r} holds text, such as "
            f"{values[-1]!r}. Leave out --task and --loss."
        )
    _refuse_limits(request)
    name = request.loss or "squared"
    loss = name if request.quantile is None else losses.Quantile(request.quantile)
    cv, count = _folds(table, REGRESSION_FOLDS, request.seed)
    model = L1RegressorCV(loss=loss, cv=cv, penalty_factor=_factors(table)[0], **request.settings)
    method = "Lasso regression" if name == "squared" else f"L1 {name} regression"
    return Plan(method, model, table.y, count)


def _check_targets(table: Table) -> None:
    if len(table.y) < FEWEST_ROWS:
        raise ValueError(
            f"Cross-validation needs at least {FEWEST_ROWS} rows with a value for "
            f"{table.targets[0]!r}, and there are {len(table.y)}."
        )
    for target, values in zip(table.targets, table.y.reshape(len(table.y), -1).T, strict=True):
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
    if seem_classes(values, len(table.y)):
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
            "logistic loss, and cannot share a column from --keep; leave them out."
        )


def _several_targets(table: Table, request: Request) -> Plan:
    if request.known_task == "classification" or request.loss not in (None, "squared"):
        raise ValueError("Several targets take only squared loss; fit them one at a time.")
    if table.kept:
        raise ValueError("--keep takes one target; fit them one at a time.")
    # One alpha serves all the targets, so their units must not matter.
    weights = as_weights(table.weights, len(table.y))
    units = np.sqrt(weights @ (table.y - weights @ table.y) ** 2)
    cv, count = _folds(table, CLASSIFICATION_FOLDS, request.seed)
    model = NonoverlapRegressorCV(cv=cv, **_nonoverlap_settings(request))
    return Plan(f"{_family(request)} regression", model, table.y / units, count, units=units)


def _classes(table: Table, request: Request, notes: list[str]) -> Plan:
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
    (cv, count), loss = _folds(table, CLASSIFICATION_FOLDS, request.seed, True), request.loss
    if len(values) > 2 and loss in (None, "logistic"):
        if not table.kept:
            model = NonoverlapClassifierCV(cv=cv, **_nonoverlap_settings(request))
            return Plan(f"{_family(request)} multinomial regression", model, codes, count, labels)
        notes.append("The classes share what --keep names, so their lists are not pushed apart.")
    _refuse_limits(request)
    settings: dict[str, Any] = request.settings | {"loss": loss or "logistic", "cv": cv}
    model = L1ClassifierCV(penalty_factor=_factors_for_classes(table), **settings)
    return Plan(f"L1 {settings['loss']} classification", model, codes, count, labels)


def _factors(table: Table) -> tuple[np.ndarray | None, Any]:
    """A penalty factor for each variable, and the encoding that they follow."""
    if not table.kept:
        return None, None
    by_column = np.array([float(name not in table.kept) for name in table.names])
    if sparse.issparse(table.X):
        return by_column, None
    encoding = TableEncoder().fit(table.X).encoding_
    return by_column[encoding.owners], encoding


def _factors_for_classes(table: Table) -> np.ndarray | None:
    """A kept column's rare levels stay penalized: one that has a single class has no best fit.

    So does the commonest level, or else the intercept would stand in for the rare ones.
    """
    factors, encoding = _factors(table)
    if factors is None or encoding is None:
        return factors
    for name in table.kept:
        if len(levels := encoding.columns[name] or []) > 2:
            sizes = table.X[name].value_counts()[levels].to_numpy()
            order = np.argsort(-sizes, kind="stable")
            penalized = sizes < min(FEWEST_FREE_ROWS, sizes[order[1]])
            penalized[order[0]] = True
            factors[encoding.owners == table.names.index(name)] = penalized
    return factors


def _family(request: Request) -> str:
    return "Disjoint" if request.disjoint else "Nonoverlap"


def _nonoverlap_settings(request: Request) -> dict[str, Any]:
    limits = {"max_overlap": request.max_overlap, "disjoint": request.disjoint}
    return request.settings | limits


def _folds(table: Table, count: int, seed: int, for_classes: bool = False) -> tuple[Any, int]:
    n_groups = None if table.groups is None else len(np.unique(table.groups))
    count = count_folds(count, len(table.y), n_groups)
    return seeded_splitter(count, table.groups is not None, for_classes, seed), count


def count_folds(usual: int, n_rows: int, n_groups: int | None) -> int:
    if n_groups is not None and n_groups < FEWEST_GROUPS:
        raise ValueError(
            f"--group has {n_groups} different values, and folds need {FEWEST_GROUPS} or more."
        )
    return min(usual, n_groups or n_rows)
