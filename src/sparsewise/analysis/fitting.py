"""Learn the terms, tune the model and test it, on rows in memory. An outer fold repeats it all."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from sparsewise._checks import CVLike, Matrix
from sparsewise.analysis.folds import folds_for
from sparsewise.analysis.shapes import as_choice, search_beyond
from sparsewise.analysis.source import as_dataset, count_sizes, table_model
from sparsewise.analysis.verdict import judged, null_strengths, stands, with_screens
from sparsewise.data.dataset import Dataset
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.inference.permutation_test import NullTest, permutation_p_value
from sparsewise.inference.prewhitening import prewhitened
from sparsewise.losses.catalogue import as_loss, implementation
from sparsewise.losses.smooth import Family
from sparsewise.models.table_model import TableModel
from sparsewise.options import Options
from sparsewise.outcomes import rivals_of
from sparsewise.outcomes.base import Fit, Outcome, Plan, Setup, best_constant
from sparsewise.path.pilot import median
from sparsewise.report.findings import Choice, TuningScore
from sparsewise.selection.folds import row_folds
from sparsewise.selection.runner import run_folds
from sparsewise.selection.scores import SQUARED
from sparsewise.selection.splitters import SMALL_STRATUM, as_splitter, units_of
from sparsewise.tables.table import Table
from sparsewise.terms.base import Training
from sparsewise.terms.encoding import Encoded, Encoding
from sparsewise.terms.pairs import Pair
from sparsewise.terms.shapes import has_shapes, summed

FEWEST_FREE_ROWS = 10  # a smaller level of a kept column too often has only one outcome
# Curves can undo any link, and then tie with the family in which the lines are straight. The
# squared error of a long tail is noisy, so they must win by this factor.
HANDICAP = 1.1
# Classes whose held-out loss is so far explained are distinct kinds. Any model that parts them
# has about the same likelihood, and so that says nothing of their order.
DISTINCT = 0.8
SECOND_LEVEL = 0.01  # for a rival where the first found nothing, which adds little to its 0.05
LEAST_SHARE = 0.05  # of its penalty, for a variable that hardly varies within strata
PER_VARIABLE = ("penalty_factor", "signs", "feature_groups")  # of an estimator's settings


class RowsFit(NamedTuple):
    model: TableModel
    fit: Fit
    plan: Plan  # whose estimator is now fitted
    choice: Choice
    test: NullTest
    folds: int
    gaps: dict[str, int]
    notes: list[str]

    @property
    def selects(self) -> bool:
        """Whether it has more than the kept columns."""
        return bool(set(self.model.groups) - set(self.fit.table.kept_groups))


def fit_rows(table: Table, outcome: Outcome, options: Options, notes: list[str]) -> RowsFit:
    """As the outcome that was claimed, unless a rival predicts the held-out rows better."""
    first = _fit_as(table, outcome, options)
    judge = _by_likelihood if outcome.by_likelihood else _by_squared_error
    best, *others = judge(first, rivals_of(outcome, table, options))
    best = best._replace(fit=replace(best.fit, beaten=[other.plan.model for other in others]))
    notes += [*outcome.notes_on_choice(best.fit, best.plan.model), *best.notes]
    return best


def with_companions(found: RowsFit) -> TableModel:
    """The model, with any others that its predictions need. Signs were asked only of its own."""
    table, options = replace(found.fit.table, signs={}), found.fit.options
    outcomes = found.model.outcome.companions()
    models = {name: fit_rows(table, each, options, []).model for name, each in outcomes.items()}
    return replace(found.model, companions=models)


def _by_squared_error(first: RowsFit, rivals: list[Outcome]) -> list[RowsFit]:
    """The fits that competed, with the best first."""
    # Where nothing beats chance, a second try would only be a second chance for noise.
    if not (rivals and first.choice.coef.any()):
        return [first]
    table, options = first.fit.table, first.fit.options
    others = [_fit_as(table, each, options) for each in rivals]
    return sorted([first, *others], key=_held_out_error)


def _by_likelihood(first: RowsFit, rivals: list[Outcome]) -> list[RowsFit]:
    """The same, in the first one's folds. A rival with one list may see what it could not."""
    if not rivals or first.choice.explained > DISTINCT:
        return [first]
    table, options, data = first.fit.table, first.fit.options, first.fit.data
    splitter = as_splitter(first.plan.estimator.cv, data, True, options.random_state)
    # The first cannot score a class that a fold never saw, so nor may the others.
    splits = [
        (train, test[np.isin(data.y[test], data.y[train])])
        for train, test in splitter.split(data.y, data.y, data.groups)
    ]
    scored = np.concatenate([test for _, test in splits])
    others = [_fit_as(table, each, options, (splits, first.folds)) for each in rivals]
    if not first.selects:
        others = [each for each in others if each.test.p_value <= SECOND_LEVEL]
    return sorted([first, *others], key=partial(_held_out_surprise, scored))


def _held_out_surprise(scored: np.ndarray, found: RowsFit) -> float:
    """The mean negated log-likelihood of these rows, when they were held out."""
    rows = replace(found.fit.data, X=None, gaps=None).take(scored)
    return found.model.outcome.least_loss(rows) - found.choice.result("mean_test_score")


def _held_out_error(found: RowsFit) -> float:
    """The squared error, which judges any family's means, and sees a log link explode."""
    error = found.choice.result("mean_test_squared_error")
    if found.choice.has_shapes:
        error *= HANDICAP
    return error if found.choice.coef.any() and np.isfinite(error) else np.inf


def _fit_as(
    table: Table, outcome: Outcome, options: Options, given: tuple[CVLike, int] | None = None
) -> RowsFit:
    """In the `given` folds, or else in the outcome's own."""
    notes: list[str] = []
    outcome.check_rows(table, options, notes)
    encoding, encoded = learn_terms(table, outcome, notes)
    cv, folds = given or folds_for(table, outcome, options)
    tuning = {
        "standardize": True,
        "cv": cv,
        "rule": options.rule or "1se",
        "n_jobs": options.jobs,
        "random_state": options.random_state,
    }
    penalty = _penalty(table, outcome, options, encoding, encoded.X)
    plan = outcome.plan(Setup(table, options, tuning, penalty, notes))
    plan.estimator.fit(encoded, plan.y, table.weights, table.groups, **table.inputs)
    data = as_dataset(table, encoded, plan.y)
    loss = getattr(plan.estimator, "loss_", None) or as_loss(outcome.loss(options))
    choice = _choice_of(plan.estimator)
    kept = encoding.in_groups(table.kept_groups)
    test = _test(plan, choice, data, table, outcome, kept)
    trust = table.times is None  # neither the folds nor the screens allow for a series' luck
    shapes = None
    if not options.straight_flag:
        factors = penalty.get("penalty_factor")
        shapes = search_beyond(
            choice, plan, encoding, data, loss, table=table, options=options, factors=factors
        )
        if trust:
            test = with_screens(test, shapes.p_value if shapes else 1.0)
    if shapes and stands(as_choice(shapes), test.p_value, trust):
        encoding, choice = shapes.encoding, as_choice(shapes)
        if plan.penalty:
            notes.append("With curves the lists are not pushed apart; --terms linear does that.")
        plan = plan._replace(penalty="")
    else:
        refit = partial(_coefficients, plan, data)
        choice = judged(choice, test.p_value, kept, refit, options.max_overlap, trust)
    if has_shapes(encoding):
        encoding, coef = summed(encoding, choice.coef)
        choice = replace(choice, coef=coef, paths=[], refits=None)
        data = as_dataset(table, encoding.encode(table.X), plan.y)
        penalty = _penalty(table, outcome, options, encoding, data.X)
        plan.estimator.set_params(**{k: penalty[k] for k in PER_VARIABLE if k in penalty})
    fit = Fit(
        table=table,
        options=options,
        encoding=encoding,
        data=data,
        loss=loss,
        coef=choice.coef * plan.units[:, None],
        intercept=choice.intercept * plan.units,
        sizes=count_sizes(outcome, table),
        factors=penalty.get("penalty_factor"),
    )
    outcome, intercept = outcome.fitted(fit)
    model = table_model(outcome, fit, intercept)
    if not sparse.issparse(table.X):
        # A forecast must be free to follow a trend.
        clips = options.terms != "linear" and table.times is None
        model = replace(model, limits=_limits(fit), clips=clips)
    return RowsFit(model, fit, plan, choice, test, folds, encoded.n_missing, notes)


def _limits(fit: Fit) -> np.ndarray:
    """The range, widened by its own length on each side, and rounded to hide any row's value."""
    limits = np.zeros((fit.coef.shape[1], 2))
    variables = fit.encoding.variables
    for j in [j for j in fit.used.tolist() if variables[j].is_column]:
        column = fit.data.X[:, [j]]
        low, high = float(column.min()), float(column.max())
        digits = 1 - int(np.floor(np.log10(high - low or 1.0)))
        limits[j] = round(2 * low - high, digits), round(2 * high - low, digits)
    return limits


def learn_terms(table: Table, outcome: Outcome, notes: list[str]) -> tuple[Encoding, Encoded]:
    rows = table if table.weights is None else table.take(np.flatnonzero(table.weights))
    if sparse.issparse(table.X):
        encoding = Encoding.of_numbers(table.names, np.zeros(len(table.names)))
        kept = pd.DataFrame({name: rows.column(name) for name in table.kept})
        pairs = Pair.fit(Training(kept, [], table.kept, notes, table.interact))
        encoding = Encoding(table.names, [*encoding.terms, *pairs])
    else:
        training = Training(
            rows.X, outcome.parts(rows), table.kept, notes, table.interact, table.roles.text
        )
        encoding = Encoding.fit(training)
    return encoding, encoding.encode(table.X)


def _penalty(
    table: Table, outcome: Outcome, options: Options, encoding: Encoding, X: Matrix
) -> dict[str, Any]:
    """What --keep, --sign and the flags on groups mean for each variable of an L1 estimator."""
    settings: dict[str, Any] = {"l1_ratio": options.l1_ratio}
    if table.kept:
        factors = 1.0 - encoding.in_groups(table.kept_groups)
        if outcome.can_separate():
            _penalize_rare_levels(factors, table, encoding)
        settings["penalty_factor"] = factors
    if (within := _within_sets(X, table)) is not None:
        # So that a variable is penalized per standard deviation of what the model can see of it.
        shares = within.std(axis=0) / np.maximum(X.std(axis=0), 1e-300)
        settings["penalty_factor"] = settings.get("penalty_factor", 1.0) * shares.clip(
            LEAST_SHARE, 1
        )
    if table.signs:
        signs = [table.signs.get(each.column, 0) * each.is_column for each in encoding.variables]
        settings["signs"] = np.array(signs)
    if options.has_groups:
        labels = np.array([_group_of(name, table, options) for name in encoding.groups], object)
        settings |= {"feature_groups": labels[encoding.owners], "group_ratio": options.group_ratio}
    return settings


def _within_sets(X: Matrix, table: Table) -> np.ndarray | None:
    """X less each stratum's means, if there are many strata, as matched sets are."""
    strata = table.inputs.get("strata")
    if strata is None or sparse.issparse(X) or len(pd.unique(strata)) < SMALL_STRATUM:
        return None
    # From each stratum's first row, so that a variable that never differs from it is exactly 0.
    _, firsts, codes = np.unique(strata, return_index=True, return_inverse=True)
    differences = X - X[firsts][codes]
    return differences - pd.DataFrame(differences).groupby(codes).transform("mean").to_numpy()


def _group_of(name: str, table: Table, options: Options) -> str | None:
    """A kept column is in none, since a group has one penalty factor."""
    if name in table.kept_groups:
        return None
    if name in table.column_groups:
        return f"group {table.column_groups[name]}"
    return f"column {name}" if options.whole_columns else None


def _penalize_rare_levels(factors: np.ndarray, table: Table, encoding: Encoding) -> None:
    """Of a kept column: a level that has a single class, or no event, has no best fit.

    The commonest level is penalized too, or else the intercept would stand in for the rare ones.
    """
    for name in table.kept:
        if len(levels := encoding.columns[name] or []) > 2:
            sizes = table.X[name].value_counts()[levels].to_numpy()
            order = np.argsort(-sizes, kind="stable")
            penalized = sizes < min(FEWEST_FREE_ROWS, sizes[order[1]])
            penalized[order[0]] = True
            factors[encoding.in_groups([name])] = penalized


def _test(
    plan: Plan, choice: Choice, data: Dataset, table: Table, outcome: Outcome, kept: np.ndarray
) -> NullTest:
    """It has a seed of its own, so that the verdict does not hang on the user's."""
    residuals = outcome.residuals(_fitted(plan, data, null_strengths(choice)), data)
    data = replace(data, weights=outcome.weights_under_null(data, residuals, table))
    if table.times is None:
        within = _within_sets(data.X, table)
        rows = replace(data, X=data.X if within is None else within, groups=units_of(data))
    else:
        rows, residuals = prewhitened(data, residuals, table.times)
    if (signs := getattr(plan.estimator, "signs", None)) is not None:
        # What goes against its sign can never be selected, and so must not count as signal.
        pulls = rows.X.T @ (rows.weights * (residuals[:, 0] - rows.weights @ residuals[:, 0]))
        kept = kept | (signs * pulls < 0)
    return permutation_p_value(rows, residuals, kept, outcome.by_ranks)


def _fitted(plan: Plan, data: Dataset, strengths: dict[str, float]) -> Any:
    return plain_at(plan, strengths).fit(data.X, data.y, data.weights, **data.inputs)


def _coefficients(
    plan: Plan, data: Dataset, strengths: dict[str, float]
) -> tuple[np.ndarray, np.ndarray]:
    plain = _fitted(plan, data, strengths)
    return plain.coef_, plain.intercept_


def plain_at(plan: Plan, strengths: dict[str, float]) -> Any:
    """The unfitted estimator for one penalized fit, with no refit after it."""
    plain = plan.estimator.with_best_params().set_params(**strengths)
    return plain.set_params(relax=False) if "relax" in plain.get_params() else plain


def plain_for(found: RowsFit) -> SparseLinearModel:
    """That which stands for the model in halves of the rows, or beside it on the slider."""
    plan, table, data = found.plan, found.fit.table, found.fit.data
    if not (found.choice.has_shapes and found.fit.options.stability):
        return plain_at(plan, found.choice.strengths)
    # The alpha that suits many hinges would let in noise beside their sums.
    encoded = Encoded(data.X, data.gaps, found.gaps, [])
    tuned = clone(plan.estimator).fit(encoded, plan.y, table.weights, table.groups, **table.inputs)
    return plain_at(plan._replace(estimator=tuned), _choice_of(tuned).strengths)


def _choice_of(estimator: Any) -> Choice:
    path = getattr(estimator, "path_", None) or {}
    return Choice(
        coef=np.atleast_2d(estimator.coef_),
        intercept=np.atleast_1d(estimator.intercept_),
        results=estimator.cv_results_,
        index=estimator.best_index_,
        paths=list(path.values()) if isinstance(path, dict) else [path],
        refits=getattr(estimator, "_refits", None),
        reassigned=bool(getattr(estimator, "reassigned_", False)),
        relaxed=bool(getattr(estimator, "relaxed_", False)),
        shortened=hasattr(estimator, "relaxed_") and estimator.prune,
    )


def tuning_score(found: RowsFit, plain: SparseLinearModel) -> TuningScore:
    """The cross-validated score, in the form that is easiest to read."""
    data, choice, estimator = found.fit.data, found.choice, found.plan.estimator
    loss = implementation(found.fit.loss)
    for name in ("accuracy", "average_precision"):
        if f"mean_test_{name}" in choice.results:
            return TuningScore(name, choice.result(f"mean_test_{name}"))
    if "mean_test_concordance" in choice.results:
        if np.isnan(concordance := choice.result("mean_test_concordance")):
            raise ValueError("No fold has an event and a row that outlasts it; add more rows.")
        return TuningScore("concordance", concordance)
    if data.y.ndim > 1:  # the targets have variance 1
        return TuningScore("r2", 1 - choice.result("mean_test_squared_error"))
    constant = best_constant(found.fit.loss, data)
    if estimator.loss in ("huber", "absolute"):
        if data.offset is not None:
            data = replace(data, y=data.y - data.offset, offset=None)
        if typical := median(abs(data.y - constant), data.weights):
            # An outlier's own loss can be nearly all of the mean, whatever the model.
            folds = row_folds(estimator.cv, data, SQUARED, estimator.random_state)
            work = partial(_errors, plain)
            errors = np.concatenate(run_folds(work, folds, estimator.n_jobs))
            weights = np.concatenate([data.weights[test] for _, test in folds.splits])
            return TuningScore("median_error_explained", 1 - median(errors, weights) / typical)
    (null_loss,) = loss.mean_loss(data, data.with_offset(np.full((1, len(data.y), 1), constant)))
    name = "deviance_explained" if isinstance(loss, Family) else "loss_explained"
    share = 1 + choice.result("mean_test_score") / null_loss if null_loss else 0.0
    return TuningScore("r2" if estimator.loss == "squared" else name, float(share))


def _errors(plain: Any, train: Dataset, test: Dataset) -> np.ndarray:
    return np.abs(test.y - clone(plain).fit(train.X, train.y, train.weights).predict(test.X))
