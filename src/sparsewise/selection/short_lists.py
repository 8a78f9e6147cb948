"""Lists for classes or labels that are no longer than the tuned L1's, and share no more.

Of the paths that come within a standard error of the best, the one that separates most is taken.
Its best model still lets in noise. So its earlier models are refitted under a far lighter
penalty, and compete with it. So does the best model once its variables are reassigned.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from sparsewise.selection.grid_search import Candidate, GridSearch
from sparsewise.selection.search import average, choose

# A share of the length of L1's lists, to reach which is worth a standard error. Alpha's steps are
# coarse, so that on real data the lists then come out about a quarter shorter.
SHORT = 0.8
PRECISION = 0.003  # the average precision that shorter lists of labels may cost


class SecondPass(Enum):
    NONE = auto()
    RELAXED = auto()
    REASSIGNED = auto()


class _Option(NamedTuple):
    place: int  # of the penalized candidate that it comes from
    second_pass: SecondPass
    candidate: Candidate


def short_lists(
    grid: GridSearch, max_overlap: float, *, refit: bool, reassign: bool
) -> tuple[int, SecondPass]:
    """The index of the choice, which takes its candidate's place, and how it was refitted."""
    plain = _tuned_l1(grid)

    def is_allowed(candidate: Candidate) -> bool:
        shares_little = candidate.overlap <= min(plain.overlap, max_overlap)
        return shares_little and candidate.n_selected <= plain.n_selected

    options = [_Option(k, SecondPass.NONE, each) for k, each in enumerate(grid.candidates)]
    options = [option for option in options if is_allowed(option.candidate)]
    if refit and options:
        options += [each for each in _refits(grid, options, reassign) if is_allowed(each.candidate)]
    while options:
        chosen = (
            _for_labels(options) if grid.data.y.ndim > 1 else _for_classes(grid, options, plain)
        )
        finished = _finished(grid, chosen)
        if is_allowed(finished):  # the last digits may change a support
            grid.candidates[chosen.place] = finished
            return chosen.place, chosen.second_pass
        options = [option for option in options if option is not chosen]
    return grid.choose(max_overlap), SecondPass.NONE


def _tuned_l1(grid: GridSearch) -> Candidate:
    path = [candidate for candidate in grid.candidates if not candidate.penalty.exclusive]
    scores = np.array([(candidate.score, candidate.error) for candidate in path])
    return path[choose(scores[:, 0], scores[:, 1], grid.search.rule)]


def _best(options: list[_Option]) -> _Option:
    return max(options, key=lambda option: option.candidate.score)


def _near_best(options: list[_Option]) -> list[_Option]:
    best = _best(options).candidate
    return [option for option in options if not option.candidate.score < best.score - best.error]


def _most_separate(options: list[_Option]) -> _Option:
    exclusive = max(option.candidate.penalty.exclusive for option in _near_best(options))
    return _best([each for each in options if each.candidate.penalty.exclusive == exclusive])


def _refits(grid: GridSearch, penalized: list[_Option], reassign: bool) -> list[_Option]:
    end = _most_separate(penalized)
    exclusive = end.candidate.penalty.exclusive
    path = [k for k in range(end.place + 1) if grid.candidates[k].penalty.exclusive == exclusive]
    options = [
        _Option(k, SecondPass.RELAXED, candidate)
        for k, candidate in zip(path, grid.relaxed(path), strict=True)
        if candidate.n_selected
    ]
    top = _best(penalized)
    if reassign and top.candidate.penalty.exclusive and (found := grid.reassigned(top.place)):
        options.append(_Option(top.place, SecondPass.REASSIGNED, found))
    return options


def _for_labels(options: list[_Option]) -> _Option:
    """Rows without a listed variable all tie, so a short list can rank worse at the same loss."""
    top = _most_separate(options).candidate
    least = top.scores["mean_test_average_precision"] - PRECISION
    good = [
        option
        for option in _near_best(options)
        if option.candidate.penalty.exclusive == top.penalty.exclusive
        and not option.candidate.scores["mean_test_average_precision"] < least
    ]
    return _shortest(good)


def _shortest(options: list[_Option]) -> _Option:
    return min(options, key=lambda option: (option.candidate.n_selected, -option.candidate.score))


def _accuracy(candidate: Candidate) -> float:
    return candidate.scores["mean_test_accuracy"]


def _for_classes(grid: GridSearch, options: list[_Option], plain: Candidate) -> _Option:
    """The best of the good models that are short, or failing that the shortest good one."""
    # On a small table the loss is too noisy to rule out a model that is right less often.
    least = _accuracy(plain)
    least -= np.sqrt(abs(least * (1 - least)) / np.count_nonzero(grid.data.weights))
    good = _near_best(options)
    good = [each for each in good if _accuracy(each.candidate) >= least] or good
    # It is the truest where each class has its own variables, which the loss hardly shows.
    good = [each for each in good if each.second_pass is SecondPass.REASSIGNED] or good
    if short := [each for each in good if each.candidate.n_selected <= SHORT * plain.n_selected]:
        # To be shorter still, a model must be as often right, and no worse fold by fold.
        best = _best(short).candidate
        changes = np.array([each.candidate.fold_scores for each in short]) - best.fold_scores
        gains, errors = average(changes.T, grid.fold_weights)
        good = [
            each
            for each, gain, error in zip(short, gains, errors, strict=True)
            if _accuracy(each.candidate) >= _accuracy(best) and not gain < -error
        ]
    return _shortest(good)


def _finished(grid: GridSearch, option: _Option) -> Candidate:
    candidate = option.candidate
    if option.second_pass is SecondPass.NONE:
        return grid.polished(candidate)
    if option.second_pass is SecondPass.REASSIGNED:
        return candidate
    solver = grid.problem.solver
    solution = solver.relax(candidate.penalty, candidate.solution, solver.settings.tol)
    return candidate.with_solution(solution)
