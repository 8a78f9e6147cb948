"""Classes: two, which get one list of variables, or more, which get one each."""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import clone

from sparsewise.data.dataset import Dataset
from sparsewise.data.names import in_a_row, listed
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.estimators.l1.classifier import L1ClassifierCV
from sparsewise.estimators.nonoverlap.classifier_cv import NonoverlapClassifierCV
from sparsewise.inference.classes import each_class
from sparsewise.inference.refit import Refit, Rows
from sparsewise.losses.binary import LogisticFamily
from sparsewise.losses.catalogue import LossLike, implementation
from sparsewise.losses.one_vs_rest import class_scores, signs
from sparsewise.options import Options
from sparsewise.outcomes.base import (
    FEW_FOLDS,
    Caution,
    Fit,
    Outcome,
    Plan,
    Reader,
    Setup,
    Target,
    Words,
    check_log_offset,
)
from sparsewise.outcomes.calibration import calibration, logarithm, observed_to_predicted
from sparsewise.outcomes.leaks import gaps_tell, tells_classes
from sparsewise.outcomes.scores import Metric, Predicted, mean_error, ranking, share
from sparsewise.outcomes.separation import separated_by_kept
from sparsewise.outcomes.status import with_case_last
from sparsewise.tables.csv_output import Columns
from sparsewise.tables.matching import check_known, level_key
from sparsewise.tables.table import Place, Table

MOST_NUMBERED, MOST_CLASSES = 10, 1000  # more whole numbers than the first are taken as amounts
ROWS_PER_VALUE = 5  # and so are those that repeat less than this
ROWS_PER_VARIABLE = 15  # with fewer, classes are often separable by chance


@dataclass(frozen=True, eq=False, kw_only=True)
class Classes(Outcome):
    task = "classification"
    takes: ClassVar[tuple[str, ...]] = ("max_overlap", "disjoint", "event_value")
    by_likelihood = True

    classes: list[str]
    logistic: bool = True  # or else the scores are no log odds

    @classmethod
    def claims(cls, target: Target, options: Options) -> bool:
        if options.task is not None:
            return options.task == cls.task
        if target.values.dtype == object or len(target.values) == 2:
            return True
        few = len(target.values) <= MOST_NUMBERED
        return few and repeats_whole_numbers(target) and not target.table.inputs

    @classmethod
    def of(cls, target: Target, options: Options, notes: list[str]) -> Self:
        (name,), count, labels = target.table.targets, len(target.values), class_labels(target)
        if count > 2 and options.signs:
            raise ValueError(
                f"--sign needs two classes, and there are {count}; leave it out, or if they are "
                "ordered use --task ordinal."
            )
        if count > 2 and options.event_value:
            raise ValueError(f"--event-value needs two classes, and there are {count}.")
        if count > 2 and options.offset:
            raise ValueError(f"--offset needs two classes, and there are {count}. Use --keep.")
        if count == 2:
            if list(map(level_key, target.table.order)) == list(map(level_key, labels[::-1])):
                labels.reverse()
            labels = with_case_last(name, labels, options.event_value, notes)
        logistic = options.loss in (None, "logistic")
        return cls(targets=[name], classes=labels, logistic=logistic)

    @classmethod
    def of_estimator(cls, model: SparseLinearModel) -> tuple[Self, np.ndarray] | None:
        if not hasattr(model, "classes_"):
            return None
        classes, logistic = list(map(str, model.classes_)), hasattr(model, "predict_proba")
        return cls(targets=["y"], classes=classes, logistic=logistic), model.intercept_

    def notes_on_choice(self, fit: Fit, model: str) -> list[str]:
        (name,), are_numbers = self.targets, fit.table.y.dtype != object
        if not (is_open_to_rivals(self, fit.options) and (are_numbers or fit.beaten)):
            return []
        task = implementation(fit.loss).task
        kind = {"ordinal": "ordered classes", "regression": "counts"}.get(task, "classes")
        what = "whole numbers" if are_numbers else "values"
        note = f"Took the {len(self.classes)} {what} in {name!r} as {kind}"
        if fit.beaten:
            note += f", since {model} fitted held-out rows better than {in_a_row(fit.beaten)}"
        others = {
            "If they have no order, use --task classification.": task != self.task,
            "If they are ordered, use --task ordinal.": task != "ordinal",
            "For rate ratios, use --loss poisson.": len(fit.beaten) > 1 and task != "regression",
            "If they are amounts, use --task regression.": are_numbers,
        }
        return [" ".join([f"{note}.", *filter(others.get, others)])]

    def for_rows(self, table: Table) -> Self:
        return replace(self, classes=[self.classes[k] for k in np.unique(self.response(table))])

    def response(self, table: Table) -> np.ndarray:
        """Each row's place among the classes."""
        codes, values = pd.factorize(table.y)
        places = {label: k for k, label in enumerate(self.classes)}
        return np.array([places[label] for label in _as_labels(values)], int)[codes]

    def truth(self, table: Table) -> np.ndarray:
        return self.response(table)[:, None].astype(float)

    def parts(self, table: Table) -> list[np.ndarray]:
        return [table.y.astype(object)]

    def balance(self, table: Table) -> np.ndarray:
        return self.response(table)

    def usual_folds(self, table: Table) -> int:
        return FEW_FOLDS

    def check_rows(self, table: Table, options: Options, notes: list[str]) -> None:
        super().check_rows(table, options, notes)
        check_log_offset(table)
        codes = self.response(table)
        sizes, totals = np.bincount(codes), np.bincount(codes, table.weights)
        if not totals.all():
            weightless = self.classes[totals.argmin()]
            raise ValueError(f"Class {weightless!r} has no weight; delete its rows.")
        self._note_rare_class(sizes, notes)

    def _note_rare_class(self, sizes: np.ndarray, notes: list[str]) -> None:
        if sizes.min() < FEW_FOLDS:
            rarest = self.classes[sizes.argmin()]
            note = (
                f"Class {rarest!r} has only {sizes.min()} of the rows, too few for its variables "
                "to be trusted, and that unsettles the other classes' too."
            )
            alike = get_close_matches(rarest, set(self.classes) - {rarest}, n=1)
            if alike and sizes.min() == 1:
                note += f" If it is a slip for {alike[0]!r}, respell it."
            notes.append(note)

    def loss(self, options: Options) -> LossLike:
        return options.loss or "logistic"

    def model_name(self, options: Options) -> str:
        if not self.logistic:
            return f"{options.loss} classification"
        return "multinomial regression" if len(self.classes) > 2 else "logistic regression"

    def can_separate(self) -> bool:
        return True

    def plan(self, setup: Setup) -> Plan:
        options, name, y = setup.options, self.model_name(setup.options), self.response(setup.table)
        if len(self.classes) > 2 and self.logistic:
            if setup.table.kept:
                setup.notes.append(
                    "The classes share what --keep names, so their lists are not pushed apart."
                )
            elif options.penalty_flag:
                setup.notes.append(
                    f"{options.penalty_flag} sets the penalty, so the lists are not pushed apart."
                )
            else:
                estimator = NonoverlapClassifierCV(**setup.for_lists())
                penalty = "disjoint" if options.disjoint else "nonoverlap"
                return Plan(name, estimator, y, penalty=penalty)
        if options.disjoint or options.max_overlap is not None:
            raise ValueError(
                "--disjoint and --max-overlap need three or more classes and the logistic loss, "
                "and cannot share a column from --keep or take another penalty; leave them out."
            )
        loss = self.loss(options)
        settings = setup.for_l1(loss, one_response=len(self.classes) == 2)
        return Plan(name, L1ClassifierCV(loss=loss, **settings), y)

    def residuals(self, null: Any, data: Dataset) -> np.ndarray:
        if not self.logistic:
            null = clone(null).set_params(loss="logistic", alpha=1e6)
            null.fit(data.X, data.y, data.weights, **data.inputs)
        residuals = np.eye(len(self.classes))[data.y] - null.predict_proba(data.X, **data.inputs)
        return residuals[:, -len(self.responses) :]

    def fitted(self, fit: Fit) -> tuple[Self, np.ndarray]:
        return replace(self, null=np.bincount(fit.data.y, fit.data.weights)), fit.intercept

    def from_summary(self, mean: float, constant: float, has_offset: bool) -> Self:
        return replace(self, null=np.array([1 - mean, 1 + mean]) / 2)  # y was -1 or 1

    def tested(self, data: Dataset, table: Table) -> list[Dataset]:
        return each_class(data) if len(self.classes) > 2 else [replace(data, y=2.0 * data.y - 1)]

    def leak(self, column: pd.Series, table: Table) -> str | None:
        codes = self.response(table)
        if how := gaps_tell(column, codes):
            return how
        return "alone tells every row's class, or nearly" if tells_classes(column, codes) else None

    def cautions(self, fit: Fit, notes: list[str]) -> list[Caution]:
        weights = fit.table.weights
        if weights is not None and not (weights % 1).any() and all(fit.encoding.columns.values()):
            notes.append(
                "If each weight counts so many identical rows, give that column as --counts."
            )
        labelled = replace(fit.data, labels=np.array(self.classes))
        responses = (replace(fit.data, y=y) for y in signs(labelled))
        return separated_by_kept(fit, responses, LogisticFamily()) or self._parted(fit)

    def _parted(self, fit: Fit) -> list[Caution]:
        """A warning if the model's few variables tell two classes apart without an error."""
        if len(self.classes) != 2 or not 0 < ROWS_PER_VARIABLE * len(fit.used) <= len(fit.data.y):
            return []
        data = replace(fit.data, X=fit.used_columns, y=2.0 * fit.data.y - 1, gaps=None)
        rows = Rows(data, LogisticFamily())
        if Refit(rows, rows.independent(np.flatnonzero(rows.design.norms))).point.value > 1e-8:
            return []
        names = fit.encoding.groups_of(fit.used)
        message = (
            f"The classes are perfectly separated by {listed(names)}. The coefficients' sizes and "
            "the probabilities then depend on the penalty alone. Check that no column gives the "
            "answer away."
        )
        return [Caution("separation", names, message)]

    def words(self, fit: Fit) -> Words:
        (target,) = self.targets
        sizes = dict(zip(self.classes, fit.sizes, strict=True))
        words = Words(
            subject=target,
            higher="Class",
            scale="the class’s score",
            response="class",
            record={"classes": self.classes},
            pictures=(),
        )
        if len(self.classes) > 2:
            counted = ", ".join(f"{label} ({size:,})" for label, size in sizes.items())
            return replace(words, caveats=[f"Rows in each class: {counted}."])
        no, yes = (f"{label} ({size:,} rows)" for label, size in sizes.items())
        scale = "odds of" if self.logistic else "score for"
        words = replace(
            words,
            higher=f"A higher chance of {target} = {self.classes[1]}",
            heading=f"Effects on the {scale} {target} = {yes} against {no}",
            pictures=("roc",),
        )
        if not self.logistic:
            return words
        pictures = "roc", "calibration"
        return replace(words, scale="the log odds", ratio="odds ratio", pictures=pictures)

    @property
    def labels(self) -> list[str] | None:
        return self.classes

    @property
    def value_names(self) -> list[str]:
        return self.classes

    @property
    def responses(self) -> list[str]:
        """Of two classes, that is the second."""
        return self.classes[1:] if len(self.classes) == 2 else self.classes

    def equation(self) -> str:
        if len(self.classes) > 2:
            chance = "A class's chance is its exp(η), divided by the sum of those of all classes."
            return chance if self.logistic else "The prediction is the class with the largest η."
        case = f"{self.targets[0]} = {self.classes[1]}"
        if self.logistic:
            return f"The chance of {case} is 1 / (1 + exp(-η))."
        return f"The prediction is {case} where η is above 0."

    def values(self, predictors: np.ndarray) -> np.ndarray:
        return softmax(class_scores(predictors), axis=1)

    def null_values(self, offset: np.ndarray) -> np.ndarray:
        assert self.null is not None
        return np.tile(self.null, (len(offset), 1))

    def predictions(self, values: np.ndarray) -> np.ndarray:
        return np.array(self.classes, object)[values.argmax(axis=1)]

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return values if self.logistic else super().probabilities(values)

    def columns(self, values: np.ndarray) -> Columns:
        columns = super().columns(values)
        if self.logistic:
            names = [f"probability_{label}" for label in self.classes]
            columns += zip(names, values.T.tolist(), strict=True)
        return columns

    def read_truth(self, read: Reader, place: Place) -> np.ndarray:
        (column,) = read({self.targets[0]: self.classes}).values()
        check_known(self.targets[0], column, self.classes, "classes")
        codes = {label: float(code) for code, label in enumerate(self.classes)} | {"": np.nan}
        return np.array([codes[label] for label in column])[:, None]

    def mean_values(self, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.bincount(truth[:, 0].astype(int), weights, len(self.classes)) / weights.sum()

    def metrics(self, rows: Predicted, values: np.ndarray) -> dict[str, Metric]:
        codes, found = rows.truth[:, 0].astype(int), {}
        if len(self.classes) == 2:
            # The area under the ROC curve is the concordance if the second class "fails" first.
            times = np.column_stack([1.0 - codes, codes])
            rarer = int(np.bincount(codes, minlength=2).min())
            found["auc"] = ranking(times, values[..., 1], rows.blocks, rarer)
            if self.logistic:
                found["brier"] = mean_error(((values[..., 1] - codes) ** 2).mean(axis=0))
                odds, null = (np.diff(logarithm(each))[..., 0] for each in (values, rows.null))
                found |= calibration(LogisticFamily(), 2.0 * codes - 1, odds, null, rows)
                found |= observed_to_predicted(codes, values[..., 1], rows)
        right = (values.argmax(axis=2) == codes).mean(axis=0)
        found["accuracy"] = share(right, among=np.ones(len(codes), bool))
        for code, label in enumerate(self.classes):
            found[f"recall_{label}"] = share(right, among=codes == code)
        return found

    def check(self) -> None:
        super().check()
        if not len(set(self.classes)) == len(self.classes) > 1:
            raise ValueError("expected two classes or more, without repeats")


def class_labels(target: Target) -> list[str]:
    (name,), count = target.table.targets, len(target.values)
    if count > max(min(target.n_rows / 2, MOST_CLASSES), 2):
        raise ValueError(
            f"{name!r} has {count} different values in {target.n_rows} rows, too many to be "
            "classes. Choose another target, or merge its rare values."
        )
    return _as_labels(target.values)


def is_open_to_rivals(outcome: Classes, options: Options) -> bool:
    """Whether they are three or more, which only a guess took as unordered classes."""
    has_lists = options.disjoint or options.max_overlap is not None
    is_guess = type(outcome) is Classes and options.task is None and not has_lists
    return is_guess and len(outcome.classes) > 2


def repeats_whole_numbers(target: Target) -> bool:
    return ROWS_PER_VALUE * len(target.values) <= target.n_rows and not (target.values % 1).any()


def _as_labels(values: np.ndarray) -> list[str]:
    """Adding 0 turns the -0.0 that rounding leaves into 0."""
    return [value if isinstance(value, str) else f"{value + 0:.15g}" for value in values]
