"""Ordered classes, under proportional odds: one list of variables, which move a row up or down."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import stats

from sparsewise.data.dataset import Dataset
from sparsewise.data.names import in_a_row, listed, words_in
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.estimators.l1.classifier import L1ClassifierCV
from sparsewise.inference.model_checks import martingale_residuals, proportional_odds_test
from sparsewise.losses.ordinal import OrdinalFamily, ProportionalOdds, probabilities
from sparsewise.options import Options
from sparsewise.outcomes.base import Caution, Fit, Outcome, Plan, Setup, Target, Words
from sparsewise.outcomes.calibration import calibration, logarithm
from sparsewise.outcomes.classes import Classes, class_labels, is_open_to_rivals
from sparsewise.outcomes.scores import Metric, Predicted, ranking, share
from sparsewise.outcomes.separation import separated_by_kept
from sparsewise.tables.matching import level_key
from sparsewise.tables.table import Table

LEVEL = 0.01  # of the test of proportional odds, for all the selected variables together
ROWS_PER_VARIABLE = 10  # with fewer, the refit is too unsteady to judge
MOST_TESTED = 50  # classes, since the test has a column for each
MOST_LISTED = 12
NUMBERED = re.compile(r"\(?(\d+)[\W_]+[^\W\d_]")  # as in 2_fair, or (2) Fair
# Words that suggest an order, which held-out rows must then bear out. Alternatives share a place.
SCALES = [
    "none, very low, low, medium|middle|mid|moderate|intermediate|average|fair, high, very high",
    "none|absent|normal, minimal|slight, mild|some, moderate, marked|severe, very severe|critical",
    "very poor|very bad, poor|bad, fair|average, good, very good, excellent",
    "strongly disagree, disagree, neutral|neither|undecided, agree, strongly agree",
    "very dissatisfied, dissatisfied, neutral, satisfied, very satisfied",
    "never, rarely|seldom, sometimes|occasionally, often|frequently, usually, always",
    "worse, same|unchanged, better|improved",
    "negative, neutral, positive",
    "small, medium, large",
    "i|stage i|grade i, ii|stage ii|grade ii, iii|stage iii|grade iii, iv|stage iv|grade iv, v",
]


@dataclass(frozen=True, eq=False, kw_only=True)
class Grades(Classes):
    """Its `classes` run from the lowest to the highest."""

    task = "ordinal"
    takes = ("order",)
    other_losses = ("logistic",)

    thresholds: np.ndarray | None = None  # once it is fitted

    @classmethod
    def settle(cls, options: Options) -> Options:
        if not options.order and options.task != cls.task:
            return options
        if len(options.target) > 1:
            raise ValueError("Ordered classes need one --target; fit them one at a time.")
        is_classes = options.task in (None, cls.task, Classes.task)
        if not is_classes or options.loss not in (None, "ordinal", *cls.other_losses):
            raise ValueError("--order fits proportional odds; leave out --task and --loss.")
        return replace(options, task=cls.task)

    @classmethod
    def claims(cls, target: Target, options: Options) -> bool:
        if options.task is not None or options.disjoint or options.max_overlap is not None:
            return options.task == cls.task
        return bool(target.table.order) and len(target.values) > 2

    @classmethod
    def of(cls, target: Target, options: Options, notes: list[str]) -> Self:
        (name,), labels = target.table.targets, class_labels(target)
        if options.order:
            labels = _in_order(name, labels, _split(options.order, labels), notes)
        elif target.table.order:
            labels = _in_order(name, labels, target.table.order, [])
            if options.task is None:
                notes.append(
                    f"The categories of {name!r} are ordered. If their order means nothing, use "
                    "--task classification."
                )
        elif target.values.dtype == object:
            if not (scale := _on_a_scale(labels)):
                raise ValueError(
                    f"{name!r} holds {listed(labels, MOST_LISTED)}, whose order is not known. Give "
                    "them as --order, from the lowest to the highest."
                )
            labels = scale
        return cls(targets=[name], classes=labels)

    @classmethod
    def rival_of(cls, outcome: Outcome, table: Table, options: Options) -> Self | None:
        if not (isinstance(outcome, Classes) and is_open_to_rivals(outcome, options)):
            return None
        labels = _on_a_scale(outcome.classes) if table.y.dtype == object else outcome.classes
        return cls(targets=outcome.targets, classes=labels) if labels else None

    @classmethod
    def of_estimator(cls, model: SparseLinearModel) -> tuple[Self, np.ndarray] | None:
        if (thresholds := getattr(model, "thresholds_", None)) is None:
            return None
        classes = list(map(str, model.classes_))
        return cls(targets=["y"], classes=classes, thresholds=thresholds), model.intercept_

    def parts(self, table: Table) -> list[np.ndarray]:
        return [*super().parts(table), *self.truth(table).T]

    def _note_rare_class(self, sizes: np.ndarray, notes: list[str]) -> None:
        """A rare grade has only a threshold of its own, and unsettles nothing."""

    def loss(self, options: Options) -> str:
        return "ordinal"

    def model_name(self, options: Options) -> str:
        return "proportional odds regression"

    def plan(self, setup: Setup) -> Plan:
        estimator = L1ClassifierCV(loss="ordinal", **setup.for_l1("ordinal"))
        return Plan(self.model_name(setup.options), estimator, self.response(setup.table))

    def residuals(self, null: SparseLinearModel, data: Dataset) -> np.ndarray:
        return martingale_residuals(OrdinalFamily(), data, data.X @ null.coef_[0])[:, None]

    def fitted(self, fit: Fit) -> tuple[Self, np.ndarray]:
        outcome, intercept = super().fitted(fit)
        point = ProportionalOdds(fit.data).at(fit.data.X @ fit.coef[0] + intercept[0])
        return replace(outcome, thresholds=point.thresholds), intercept

    def tested(self, data: Dataset, table: Table) -> list[Dataset]:
        return [data]

    def cautions(self, fit: Fit, notes: list[str]) -> list[Caution]:
        return separated_by_kept(fit, [fit.data], OrdinalFamily()) or self._unequal_odds(fit)

    def _unequal_odds(self, fit: Fit) -> list[Caution]:
        count = len(fit.used)
        has_rows = 0 < ROWS_PER_VARIABLE * count <= len(fit.data.y)
        if not (has_rows and 2 < len(self.classes) <= MOST_TESTED):
            return []
        data = replace(fit.data, X=fit.used_columns, gaps=None)
        scores = proportional_odds_test(data, fit.unshrunk[0])
        p_values = 2 * stats.norm.sf(np.abs(scores))
        unequal = fit.used[np.argsort(p_values)[: np.count_nonzero(p_values < LEVEL / count)]]
        if not len(unequal):
            return []
        message = (
            f"The odds are not proportional for {listed([fit.encoding.labels[j] for j in unequal])}"
            f" (least p = {p_values.min():.1g}). Such an effect differs between the low and the "
            "high classes, so the one shown is an average. --task classification gives each class "
            "its own."
        )
        columns = dict.fromkeys(fit.encoding.variables[j].column for j in unequal)
        return [Caution("proportional_odds", list(columns), message)]

    def words(self, fit: Fit) -> Words:
        (target,) = self.targets
        assert self.thresholds is not None
        sizes = [f"{label} ({size:,})" for label, size in zip(self.classes, fit.sizes, strict=True)]
        if len(sizes) > MOST_LISTED:
            sizes[MOST_LISTED - 1 : -1] = ["..."]
        return Words(
            subject=target,
            higher=f"Higher {target}",
            heading=f"Effects on the odds of higher {target}",
            scale="the log odds of being above any one class",
            ratio="odds ratio",
            has_intercept=False,
            rows=f" in {len(self.classes)} ordered classes",
            caveats=[f"Rows in each class, from the lowest: {', '.join(sizes)}."],
            record={"classes": self.classes, "thresholds": self.thresholds.tolist()},
            pictures=(),
        )

    @property
    def responses(self) -> list[str]:
        return self.targets

    def equation(self) -> str:
        assert self.thresholds is not None
        pairs = zip(self.thresholds, self.classes, strict=False)
        cuts = in_a_row([f"{threshold:.6g} for {label}" for threshold, label in pairs])
        return f"The chance of a class or a lower one is 1 / (1 + exp(η - θ)), where θ is {cuts}."

    def values(self, predictors: np.ndarray) -> np.ndarray:
        assert self.thresholds is not None
        return probabilities(self.thresholds, predictors)

    def metrics(self, rows: Predicted, values: np.ndarray) -> dict[str, Metric]:
        codes, ranks = rows.truth[:, 0], np.arange(len(self.classes))
        # The highest class "fails" first, and rows of one class are not compared.
        times = np.column_stack([ranks[-1] - codes, np.ones(len(codes))])
        cases = int(len(codes) - np.unique(codes, return_counts=True)[1].max())
        middle = np.abs(rows.null.mean(axis=(0, 1)).cumsum()[:-1] - 0.5).argmin() + 1
        odds, null = (
            logarithm(each[..., middle:].sum(axis=-1)) - logarithm(each[..., :middle].sum(axis=-1))
            for each in (values, rows.null)
        )
        right = (values.argmax(axis=2) == codes).mean(axis=0)
        return {
            "concordance": ranking(times, values @ ranks, rows.blocks, cases),
            **calibration(OrdinalFamily(), codes, odds, null, rows),
            "accuracy": share(right, among=np.ones(len(codes), bool)),
        }

    def check(self) -> None:
        super().check()
        thresholds = self.thresholds
        if thresholds is None or thresholds.shape != (len(self.classes) - 1,):
            raise ValueError("expected a threshold between each two classes")
        if not (np.isfinite(thresholds).all() and (np.diff(thresholds) > 0).all()):
            raise ValueError("expected thresholds that rise")


def _split(given: Sequence[str], labels: list[str]) -> list[str]:
    """At commas, unless a class has one in its name."""
    known = set(map(level_key, labels))
    parts = ([text] if level_key(text) in known else text.split(",") for text in given)
    return [name.strip() for names in parts for name in names]


def _in_order(name: str, labels: list[str], order: Sequence[str], notes: list[str]) -> list[str]:
    """The table's own spellings. Letter case counts only if it must."""
    key = level_key if len(set(map(level_key, labels))) == len(labels) else str
    places = {key(label): k for k, label in enumerate(order)}
    if len(places) < len(order):
        twice = next(label for k, label in enumerate(order) if places[key(label)] != k)
        raise ValueError(f"--order has {twice!r} twice; give each class once.")
    if lacking := [label for label in labels if key(label) not in places]:
        raise ValueError(
            f"{name!r} has {listed(lacking, MOST_LISTED)}, which --order lacks. Add it in its "
            "place, or if it means no answer give it as --missing."
        )
    present = set(map(key, labels))
    if absent := [label for label in order if key(label) not in present]:
        notes.append(f"No row has {listed(absent)} of --order, so the model never predicts it.")
    return sorted(labels, key=lambda label: places[key(label)])


def _on_a_scale(labels: list[str]) -> list[str]:
    """In order, if they are numbered, or are all words of one of the `SCALES`."""
    numbered = {int(start[1]): label for label in labels if (start := NUMBERED.match(label))}
    if len(numbered) == len(labels):
        return [numbered[place] for place in sorted(numbered)]
    for scale in SCALES:
        steps = [step.split("|") for step in scale.split(", ")]
        places = {word: k for k, words in enumerate(steps) for word in words}
        found = {places.get(words_in(label).strip(), -1): label for label in labels}
        if len(found) == len(labels) and -1 not in found:
            return [found[place] for place in sorted(found)]
    return []
