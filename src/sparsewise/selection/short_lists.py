"""Short lists for classes or labels: no longer than the tuned L1's, and sharing no more.

A penalty that is light enough to predict well lets in noise. So the earlier models of a path are
refitted under a far lighter one, and compete with the penalized models. So does the best model once
its variables are reassigned.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from sparsewise.selection.grid_search import Candidate, GridSearch
from sparsewise.selection.search import average, choose

SHORT = 0.75  # of the length of L1's lists: a gain that is worth a standard error


class SecondPass(Enum):
    NONE = auto()
    RELAXED = auto()
    REASSIGNED = auto()


class _Option(NamedTuple):
    place: int  # of the penalized candidate that it comes from
    second_pass: SecondPass
    candidate: Candidate


def shortest_lists(grid: GridSearch, max_overlap: float, reassign: bool) -> tuple[int, SecondPass]:
    """The index of the choice, which takes its candidate's place, and how it was refitted."""
    plain = _tuned_l1(grid)

    def is_allowed(candidate: Candidate) -> bool:
        shares_little = candidate.overlap <= min(plain.overlap, max_overlap)
        return shares_little and candidate.n_selected <= plain.n_selected

    options = [_Option(k, SecondPass.NONE, each) for k, each in enumerate(grid.candidates)]
    options = [option for option in options if is_allowed(option.candidate)]
    options += [each for each in _refits(grid, options, reassign) if is_allowed(each.candidate)]
    while options:
        place, second_pass, candidate = _preferred(grid, options, plain)
        finished = _finished(grid, candidate, second_pass)
        if is_allowed(finished):  # the last digits may change a support
            grid.candidates[place] = finished
            return place, second_pass
        options = [option for option in options if option.candidate is not candidate]
    return grid.choose(max_overlap), SecondPass.NONE


def _preferred(grid: GridSearch, options: list[_Option], plain: Candidate) -> _Option:
    """A good model that is short enough, or failing that the shortest good one."""
    # On a small table the loss is too noisy to rule out a model that is right less often.
    accuracy = plain.scores["mean_test_accuracy"]
    accuracy -= np.sqrt(abs(accuracy * (1 - accuracy)) / np.count_nonzero(grid.data.weights))
    good = _near_best(options)
    good = [
        each for each in good if each.candidate.scores["mean_test_accuracy"] >= accuracy
    ] or good
    if short := [each for each in good if each.candidate.n_selected <= SHORT * plain.n_selected]:
        # Any further loss must be too small to see in the differences within each fold.
        scores = np.transpose([each.candidate.fold_scores for each in short])
        best = int(np.argmax([each.candidate.score for each in short]))
        gains, errors = average(scores - scores[:, [best]], grid.fold_weights)
        good = [each for k, each in enumerate(short) if not gains[k] < -errors[k]]
    return min(good, key=lambda each: (each.candidate.n_selected, -each.candidate.score))


def _best(options: list[_Option]) -> _Option:
    return max(options, key=lambda option: option.candidate.score)


def _near_best(options: list[_Option]) -> list[_Option]:
    best = _best(options).candidate
    return [option for option in options if not option.candidate.score < best.score - best.error]


def _refits(grid: GridSearch, penalized: list[_Option], reassign: bool) -> list[_Option]:
    """Along the path that separates most, of those that come within a standard error."""
    exclusive = max(option.candidate.penalty.exclusive for option in _near_best(penalized))
    end = _best([each for each in penalized if each.candidate.penalty.exclusive == exclusive]).place
    path = [k for k in range(end + 1) if grid.candidates[k].penalty.exclusive == exclusive]
    options = [
        _Option(k, SecondPass.RELAXED, candidate)
        for k, candidate in zip(path, grid.relaxed(path), strict=True)
        if candidate.n_selected
    ]
    top = _best(penalized)
    if reassign and top.candidate.penalty.exclusive and (found := grid.reassigned(top.place)):
        options.append(_Option(top.place, SecondPass.REASSIGNED, found))
    return options


def _tuned_l1(grid: GridSearch) -> Candidate:
    path = [candidate for candidate in grid.candidates if not candidate.penalty.exclusive]
    scores = np.array([(candidate.score, candidate.error) for candidate in path])
    return path[choose(scores[:, 0], scores[:, 1], grid.search.rule)]


def _finished(grid: GridSearch, candidate: Candidate, second_pass: SecondPass) -> Candidate:
    if second_pass is SecondPass.NONE:
        return grid.polished(candidate)
    if second_pass is SecondPass.REASSIGNED:
        return candidate
    solver = grid.problem.solver
    solution = solver.relax(candidate.penalty, candidate.solution, solver.settings.tol)
    return candidate.with_solution(solution)
