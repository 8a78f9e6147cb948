"""Tests for several classes or labels: one logistic question for each.

Given the other classes' scores, whether a row is of one class is exactly a logistic regression. Its
offset is minus the logarithm of their summed odds. So a variable that only moves another class is
not credited to this one, as it would be if the class were simply set against the rest.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp

from sparsewise.data.dataset import Dataset
from sparsewise.inference.reporting import NoIntervalsError, Question, infer_rows
from sparsewise.inference.result import Inference
from sparsewise.losses.multinomial import LogLoss
from sparsewise.penalties.penalty import Penalty
from sparsewise.selection.alphas import Scales
from sparsewise.selection.scores import extended_bic
from sparsewise.solvers.nonoverlap.problem import Classification, compressed
from sparsewise.solvers.nonoverlap.solver import Settings, WarmStartPath
from sparsewise.terms.encoding import Encoding

SETTINGS = Settings(tol=1e-2, max_iter=2000, seed=0)  # scores need few digits
PATIENCE = 3  # alphas past the best, which end the search for the other classes' scores


@dataclass(frozen=True, eq=False, repr=False)
class InferenceByClass:
    """What `infer` gives for three or more classes, or several labels.

    Attributes
    ----------
    by_class : dict
        For each class or label, its `Inference`. An estimate is the change in the log odds of that
        class, against the classes that the variable does not move.
    selected : dict
        For each, the columns that hold the false discovery rate.
    table, ratios : data frame
        Those of all the classes, indexed by class and term.
    notes : list of str
        What may make the figures wrong, and what could not be estimated.

    Examples
    --------
    Each class is high in a column of its own:

    >>> import numpy as np
    >>> import sparsewise as sw
    >>> X = np.random.default_rng(0).normal(size=(600, 5))
    >>> y = np.array(["a", "b", "c"]).repeat(200)
    >>> X[:, :3] += y[:, None] == ["a", "b", "c"]
    >>> sw.infer(X, y, fdr=0.01).selected
    {'a': ['x0'], 'b': ['x1'], 'c': ['x2']}
    """

    by_class: dict[Any, Inference]

    def __repr__(self) -> str:
        return "\n\n".join(f"{label}: {found!r}" for label, found in self.by_class.items())

    @property
    def selected(self) -> dict[Any, list[str]]:
        return {label: found.selected for label, found in self.by_class.items()}

    @property
    def table(self) -> pd.DataFrame:
        return pd.concat({k: found.table for k, found in self.by_class.items()}, names=["class"])

    @property
    def ratios(self) -> pd.DataFrame:
        return pd.concat({k: found.ratios for k, found in self.by_class.items()}, names=["class"])

    @property
    def notes(self) -> list[str]:
        notes = (f"For {k!r}: {note}" for k, found in self.by_class.items() for note in found.notes)
        return list(notes)


def each_class(data: Dataset) -> list[Dataset]:
    """From class codes, of which each has weight, to each class's own question."""
    scores = _scores(data)
    questions = []
    for k in range(len(scores)):
        rivals = logsumexp(np.delete(scores, k, axis=0), axis=0)
        y = np.where(data.y == k, 1.0, -1.0)
        questions.append(replace(data, y=y, offset=data.weights @ rivals - rivals))
    return questions


def _scores(data: Dataset) -> np.ndarray:
    """(classes, rows), from the relaxed lasso of least extended BIC, which fits little noise."""
    data = replace(data, labels=np.arange(data.y.max() + 1))
    problem = Classification(compressed(data), SETTINGS, fit_intercept=True, standardize=True)
    solver, penalty = problem.solver, Penalty(0.0)
    scales = Scales(solver, penalty)
    path = WarmStartPath(penalty, scales.exclusive, SETTINGS.tol)
    shape = int(np.count_nonzero(data.weights)), data.X.shape[1]
    best, least, worse = problem.scores(solver.null), np.inf, 0
    for alpha in scales.alphas().tolist():
        solution = solver.relax(Penalty(alpha), path.advance(solver, alpha), SETTINGS.tol)
        scores = problem.scores(solution)
        size = np.array([np.count_nonzero(solution.params[:, :-1])])
        loss = LogLoss().mean_loss(data, scores[:, :, None])
        (criterion,) = extended_bic(LogLoss(), loss, size, shape, len(scores))
        worse += 1
        if criterion < least:
            best, least, worse = scores, criterion, 0
        if worse == PATIENCE:
            break
    return best


def infer_each(
    questions: dict[Any, Dataset], encoding: Encoding, question: Question
) -> list[Inference]:
    """With q-values that allow for the lists in which nothing is found.

    Of many classes of noise, some would have a discovery. So the lists are tested as wholes, and
    the rate within each is lowered by the share that passes (Benjamini and Bogomolov, 2014).
    """
    found = []
    question = question._replace(most_tables=question.most_tables // len(questions))
    for label, data in questions.items():
        try:
            found.append(infer_rows(data, encoding, question))
        except NoIntervalsError as error:
            if len(questions) == 1:
                raise
            raise NoIntervalsError(f"For {label!r}: {error}") from None
    if len(found) == 1:
        return found
    competes = [~np.isin(each._run.columns, question.kept) for each in found]
    least = [
        each.table.q_value.to_numpy()[own].min(initial=1.0)
        for each, own in zip(found, competes, strict=True)
    ]
    passed = int(np.count_nonzero(stats.false_discovery_control(least) <= question.fdr)) or 1
    return [
        _stricter(each, own, len(found) / passed) for each, own in zip(found, competes, strict=True)
    ]


def _stricter(found: Inference, competes: np.ndarray, factor: float) -> Inference:
    q_values = np.minimum(found.table.q_value * np.where(competes, factor, 1.0), 1.0)
    passed = set(np.array(found._run.columns, object)[~competes | (q_values <= found.fdr)])
    selected = [name for name in found.selected if name in passed]
    return replace(found, table=found.table.assign(q_value=q_values), selected=selected)
