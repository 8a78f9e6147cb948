"""The search among straight lines, curves and pairs.

It starts from the linear search. A screen of that model's residuals offers curves, and the lasso
picks their corners; a screen of what is then left offers pairs. The lasso's models and their pruned
refits are the candidates of each kind. Every fold does all this afresh, from the knots on. If the
screen of all rows finds nothing, the folds are spared and the linear answer stands.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from sparsewise._checks import CVLike, Matrix, as_choice
from sparsewise.data.dataset import Dataset
from sparsewise.data.names import suggest
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import Logistic, LossLike, NamedLoss, implementation
from sparsewise.path.fits import Fits
from sparsewise.path.multinomial import MultinomialGrid
from sparsewise.path.options import check_options
from sparsewise.path.pilot import fitted_to
from sparsewise.path.tasks import Paths, Task
from sparsewise.selection.folds import RowFolds, row_folds
from sparsewise.selection.path_search import PathChoice, PathSearch, for_folds
from sparsewise.selection.pruning import is_prunable, shortest_good
from sparsewise.selection.runner import run_folds, sharing_cores
from sparsewise.selection.scores import scoring_for
from sparsewise.selection.search import Results, Search, average, choose
from sparsewise.selection.shape_basis import (
    Basis,
    Columns,
    variables_of,
)
from sparsewise.selection.shape_screen import precision_of
from sparsewise.selection.shape_stages import Learner, Stage, on_all_rows
from sparsewise.terms.curves import Curve
from sparsewise.terms.encoding import Encoding
from sparsewise.terms.pairs import Pair, Side

KINDS = ("linear", "curves", "pairs")
TERMS = ("auto", *KINDS)

# Under "auto" a kind is tried only if the screen of all rows finds it at this level. The folds see
# the same luck, and on small real tables shapes of weaker evidence predicted worse than lines.
GATE = 0.01

SAMPLE_ROWS = 8_000  # of a longer table, so many settle the shapes; all rows then fit them
SAMPLE_FOLDS = 5  # of which each then holds out rows enough
MANY_STRATA = 200  # so many are small, and are sampled whole


class Shapes(NamedTuple):
    """The chosen model, and how it was chosen."""

    encoding: Encoding  # the linear one, and the chosen curves and pairs
    coef: np.ndarray  # (responses, variables); a column that has a curve has 0 as a straight line
    intercept: np.ndarray
    terms: str  # which of `KINDS` the model is
    results: Results  # as `cv_results_`, with the kind of each candidate under "terms"
    best_index: int
    loss: NamedLoss | Loss  # with any parameter worked out
    p_value: float = 1.0  # of the screens, that nothing bends and no pair acts together
    n_sampled: int | None = None  # the rows that settled the shapes, if those were not all


def find_shapes(
    encoding: Encoding,
    data: Dataset,
    loss: LossLike,
    *,
    terms: str = "auto",
    interact: Sequence[tuple[str, str]] = (),
    signs: Mapping[str, int] | None = None,
    cv: CVLike = 5,
    seed: int | None = None,
    n_jobs: int | None = None,
) -> Shapes:
    """`data.X` holds the variables of `encoding`, which are standardized for the penalty.

    The pairs in `interact` are in every model, with their columns.
    """
    as_choice(terms, "terms", TERMS)
    columns = Columns(encoding, signs or {}, interact)
    n_classes = len(data.labels) if implementation(loss).for_classes else 0
    _check_requests(columns, interact, n_classes=n_classes)
    if interact:
        columns, data = _with_pairs(columns, data, interact)
    pairs = columns.encoding.terms_of(Pair)
    kept = [name for pair in pairs for name in [*pair.columns, pair.name]]
    factors = 1.0 - columns.encoding.in_groups(kept)
    search = ShapeSearch.of(columns, data, loss, factors=factors, cv=cv, seed=seed, n_jobs=n_jobs)
    with sharing_cores(n_jobs):
        return search.run(terms)


def _check_requests(columns: Columns, interact: Sequence[tuple[str, str]], n_classes: int) -> None:
    names = columns.encoding.names
    paired = [name for pair in interact for name in pair]
    for argument, given in (("interact", paired), ("signs", columns.signs)):
        for name in given:
            if name not in names:
                raise ValueError(
                    f"{argument} names {name!r}, which is no column. {suggest(names, name)}"
                )
            if name not in columns.places:
                raise ValueError(
                    f"{argument} names {name!r}, which has neither numbers nor levels."
                )
    for name in columns.signs:
        if name not in columns.fills:
            raise ValueError(f"signs names {name!r}, whose levels have no order; leave it out.")
        if name in paired:
            raise ValueError(f"{name!r} is in interact, so its effect cannot be held to one sign.")
    if columns.signs and n_classes > 2:
        raise ValueError(f"signs needs two classes, but y has {n_classes}; leave it out.")
    if len({pair for pair in map(frozenset, interact) if len(pair) == 2}) < len(interact):
        raise ValueError("interact needs pairs of two different columns, each pair once.")


def _with_pairs(
    columns: Columns, data: Dataset, interact: Sequence[tuple[str, str]]
) -> tuple[Columns, Dataset]:
    linear = columns.encoding
    counted = data.X if data.weights.all() else _by_row(data.X)[data.weights > 0]
    pairs = []
    for names in interact:
        values = columns.values(counted, names)
        for name in names:
            if not np.ptp(values[name], axis=0).any():
                raise ValueError(f"interact names {name!r}, which never varies; leave it out.")
        sides = [Side.plain(columns.term(name), values[name]) for name in names]
        pairs.append(Pair.asked_for(sides, linear.groups))
    encoding = Encoding(linear.names, [*linear.terms, *pairs])
    X = variables_of(encoding, data.X)  # a pair's group comes last
    gaps = data.gaps
    if gaps is not None:
        gaps = sparse.csr_array((gaps.data, gaps.indices, gaps.indptr), X.shape)
    return replace(columns, encoding=encoding), replace(data, X=X, gaps=gaps, names=None)


def _by_row(X: Matrix) -> Matrix:
    return sparse.csr_array(X) if sparse.issparse(X) else X


@dataclass(frozen=True, eq=False)
class ShapeSearch:
    columns: Columns
    task: Task
    data: Dataset
    search: Search
    prunes: bool

    @classmethod
    def of(
        cls,
        columns: Columns,
        data: Dataset,
        loss: LossLike,
        *,
        factors: np.ndarray,
        cv: CVLike,
        seed: int | None,
        n_jobs: int | None,
        rule: str | None = None,
    ) -> Self:
        """`factors` are the linear variables'. With a `rule`, only the lasso's models are tried."""
        signs = np.zeros(data.X.shape[1], int)
        for name, sign in columns.signs.items():
            signs[columns.places[name]] = sign
        options = check_options(
            loss,
            factors=factors,
            l2=0.0,
            positive=False,
            fit_intercept=data.y.ndim == 1,
            standardize=True,
            signs=signs,
        )
        options = fitted_to(data, loss, options)
        several = len(data.labels) > 2 and implementation(loss).for_classes
        task = (MultinomialGrid if several and options.loss == Logistic() else Paths)(options)
        scoring = scoring_for(task.loss, data)
        search = Search(row_folds(cv, data, task.loss, seed), scoring, rule or "1se", n_jobs)
        prunes = rule is None and is_prunable(options.loss) and not several
        return cls(columns, task, data, search, prunes)

    @property
    def _learner(self) -> Learner:
        return Learner(self.columns, self.task, prunes=self.prunes)

    @property
    def _folds(self) -> RowFolds:
        assert isinstance(self.search.folds, RowFolds)
        return self.search.folds

    def run(self, terms: str) -> Shapes:
        if terms == "linear":
            return self._straight(self._linear())
        sample = self._sample()
        linear = sample._linear()
        found = self._shapes(sample, linear, terms)
        return found or self._straight(linear if sample is self else self._linear())

    def beyond(self, linear: PathChoice, terms: str) -> Shapes | None:
        """The model with shapes, if it beats this linear search, which had the same folds."""
        return self._shapes(self._sample(), linear, terms, is_of_sample=False)

    def _shapes(
        self, sample: "ShapeSearch", linear: PathChoice, terms: str, is_of_sample: bool = True
    ) -> Shapes | None:
        counted = sample._folds.data
        if not counted.weights.all():
            counted = counted.take(np.flatnonzero(counted.weights))
        stages, p_value = self._stages(counted, linear, terms)
        if not stages:
            return None
        if not (is_of_sample or sample is self):
            linear = sample._linear()
        results, index = sample._choose(linear, stages, terms)
        kind = str(results["terms"][index])
        if kind == "linear":
            return None
        stage = stages[kind]
        own = index - list(results["terms"]).index(kind)
        if sample is self:
            basis, (coef, intercept) = stage.basis, stage.fits.model(own)
        else:
            basis, coef, intercept = on_all_rows(stage, own, self._folds.data)
        predictors = (basis.rows(counted).X @ coef.T + intercept).T
        precision = precision_of(self.task.loss, counted, predictors)
        encoding, coef, intercept = basis.encoded(coef, intercept, counted, precision)
        if not (added := encoding.terms[len(self.columns.encoding.terms) :]):
            return None
        return Shapes(
            encoding,
            coef,
            intercept,
            terms="pairs" if any(isinstance(term, Pair) for term in added) else "curves",
            results=results,
            best_index=index,
            loss=self.task.options.loss,
            p_value=p_value,
            n_sampled=None if sample is self else len(counted.y),
        )

    def _linear(self) -> PathChoice:
        return PathSearch(self.task, self.data, self.search, prune=self.prunes).run()

    def _straight(self, linear: PathChoice) -> Shapes:
        return Shapes(
            self.columns.encoding,
            *linear.fit.model(0),
            terms="linear",
            results=_table({"linear": linear.results}),
            best_index=linear.best_index,
            loss=self.task.options.loss,
        )

    def _sample(self) -> "ShapeSearch":
        """The same search in some of its folds, on about `SAMPLE_ROWS` rows."""
        data = self._folds.data
        rows = np.flatnonzero(data.weights)
        if len(rows) <= SAMPLE_ROWS:
            return self
        shares, draws = _chances(data, self.task.loss)
        rows = rows[draws[rows] < shares[rows]]
        sample = replace(replace(data, weights=data.weights / shares).take(rows), share=1.0)
        splits = [
            (np.flatnonzero(np.isin(rows, train)), np.flatnonzero(np.isin(rows, test)))
            for train, test in self._folds.splits
        ]
        splits = [(train, test) for train, test in splits if len(train) and len(test)]
        splits = splits[-SAMPLE_FOLDS:]
        folds = replace(self._folds, data=sample, splits=splits)
        return replace(self, data=sample, search=replace(self.search, folds=folds))

    def _stages(
        self, data: Dataset, linear: PathChoice, terms: str
    ) -> tuple[dict[str, Stage], float]:
        """The candidates of each kind that the screen finds in these rows, and its p-value."""
        learner = self._learner
        basis = Basis(self.columns, self.task, [])
        rows = data
        fit = _pilot(linear)
        stages = {}
        p_values = []
        for kind, shape in (("curves", Curve), ("pairs", Pair)):
            if kind == "pairs" and terms == "curves":
                break
            screened = learner.screen(data, basis, rows, fit, pairs=kind == "pairs")
            p_values.append(screened.p_value(shape))
            if p_values[-1] >= (GATE if terms == "auto" else 1.0):
                continue
            basis = learner.basis(screened.findings, len(data.y), basis.shapes)
            stages[kind] = learner.stage(data, basis, screened.noise)
            rows = stages[kind].rows
            fit = stages[kind].pilot
        return stages, min(min(p_values) * len(p_values), 1.0)

    def _choose(
        self, linear: PathChoice, stages: dict[str, Stage], terms: str
    ) -> tuple[Results, int]:
        tables = {"linear": linear.results}
        grids = {kind: stage.alphas for kind, stage in stages.items()}
        learner = replace(self._learner, linear=for_folds(self.task, self.data))
        work = partial(learner.on_fold, self.search.scoring, _best_alpha(linear.results), grids)
        by_fold = run_folds(work, self._folds, self.search.n_jobs)
        for (kind, stage), measures in zip(stages.items(), zip(*by_fold, strict=True), strict=True):
            tables[kind] = {
                "alpha": stage.fits.alphas,
                "n_selected": stage.fits.sizes,
                "threshold": np.append(np.full(len(stage.alphas), np.nan), stage.thresholds),
                **self.search.tabulate(np.array(measures), self.task.options.factors),
            }
        weights = self._folds.weights
        bests = np.column_stack([_by_fold(table)[:, _best(table)] for table in tables.values()])
        means = average(bests, weights)[0]
        with np.errstate(invalid="ignore"):  # a score may be infinite
            gains, errors = average(bests - bests[:, [means.argmax()]], weights)
        place = int(np.argmax(gains >= -errors) if terms == "auto" else means.argmax())
        table = list(tables.values())[place]
        index = linear.best_index
        if place:
            index = _best(table)
            stage = stages[list(tables)[place]]
            scores = _by_fold(table)
            if self.prunes:
                short = shortest_good(scores, weights, stage.n_units, len(stage.alphas))
            else:
                gains, errors = average(scores - scores[:, [index]], weights)
                short = int(np.argmax(gains >= -errors))
            # A shorter list must not give away what the shapes have gained.
            if self.search.rule == "1se" and table["mean_test_score"][short] > means[0]:
                index = short
        before = sum(len(each["alpha"]) for each in list(tables.values())[:place])
        return _table(tables), before + index


def _chances(data: Dataset, loss: Loss) -> tuple[np.ndarray, np.ndarray]:
    """Each row's chance to be in the sample, and its draw. A rare class has a better chance."""
    draws = np.random.default_rng(0).random(len(data.y))
    counted = data.weights > 0
    shares = np.full(len(draws), SAMPLE_ROWS / counted.sum())
    if data.strata is not None and data.strata.max() > MANY_STRATA:
        return shares, draws[data.strata]
    classes = loss.fold_classes(data.y)
    if classes is not None:
        sizes = np.bincount(classes, counted).clip(1)
        shares = (SAMPLE_ROWS / 2 / len(sizes) / sizes[classes]).clip(shares, 1.0)
    return shares, draws


def _pilot(linear: PathChoice) -> Fits:
    if not linear.paths:
        return linear.fit
    return Fits.along(linear.paths, np.array([_best_alpha(linear.results)]))


def _best(results: Results) -> int:
    return choose(results["mean_test_score"], results["sem_test_score"], "min")


def _best_alpha(results: Results) -> float:
    """Of the lasso's own models."""
    is_lasso = np.isnan(results.get("threshold", np.full(len(results["alpha"]), np.nan)))
    return float(results["alpha"][_best({name: row[is_lasso] for name, row in results.items()})])


def _by_fold(results: Results) -> np.ndarray:
    return np.array([row for name, row in results.items() if name.startswith("split")])


def _table(tables: Mapping[str, Results]) -> Results:
    kinds = np.repeat(list(tables), [len(table["alpha"]) for table in tables.values()])
    names = [name for name in tables["linear"] if all(name in t for t in tables.values())]
    joined = {name: np.concatenate([t[name] for t in tables.values()]) for name in names}
    return {"terms": kinds, **joined}
