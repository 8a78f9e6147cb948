"""The dictionary's default strengths, which follow the data's scale."""

import numpy as np

from sparsewise._checks import Matrix
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.dictionary.learner import ROUGH, Learner, State, squared_lengths

CODE_SHARE = 0.05
TOPIC_CODE_SHARE = 0.015

# At full strength, alpha cuts the entries of an atom that are within these standard errors of
# zero, but none above the largest cut.
STANDARD_ERRORS = 3.0
LARGEST_CUT = 0.1

# The same for the exclusive term, as a share of the strength at which two atoms would no longer
# gain by sharing a variable.
RIVALRY = 0.3

# Full strength suits atoms that really are disjoint, and ruins those of pictures. So the strengths
# rise through these shares for as long as they cost at most this share of X's variance. That
# is half of what may be lost on new rows, since the fit that it is measured from is rough.
SHARES = (1 / 256, 1 / 64, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1.0)
MOST_LOST = 0.01

# Atoms go on shrinking after a rough fit, so the choice is checked at this tolerance.
SETTLED = 3e-5


def default_code_alpha(X: Matrix, topics: bool) -> float:
    """A share of the rows' root mean squared length, which a few very long rows cannot inflate."""
    squares = squared_lengths(X)
    longest = 9 * np.quantile(squares[squares > 0], 0.9) if squares.any() else 0.0
    share = TOPIC_CODE_SHARE if topics else CODE_SHARE
    return share * float(np.sqrt(np.minimum(squares, longest).mean()))


def affordable_penalty(
    learner: Learner, plain: State, *, alpha: bool, exclusive: bool
) -> tuple[Penalty, State]:
    """The strongest of these terms that costs little and leaves no atom unused, and its fit."""
    n_rows, n_columns = learner.X.shape
    variance = float(learner.squared_errors(plain).mean()) / n_columns
    noise = STANDARD_ERRORS * (variance * plain.usage / n_rows) ** 0.5
    full_alpha = min(noise, LARGEST_CUT * plain.usage) if alpha else 0.0
    full_exclusive = RIVALRY * plain.usage if exclusive else 0.0
    steps = [(Penalty(0.0), plain)]
    for share in SHARES:
        penalty = Penalty(share * full_alpha, exclusive=share * full_exclusive)
        state = learner.alternate(steps[-1][1], penalty, ROUGH)
        if not is_affordable(learner, plain, state):
            break
        steps.append((penalty, state))
    for penalty, rough in reversed(steps[1:]):
        state = learner.alternate(rough, penalty, SETTLED)
        if is_affordable(learner, plain, state):
            return penalty, state
    return steps[0]


def is_affordable(learner: Learner, plain: State, state: State) -> bool:
    """Against the variance, since a large mean would make any loss look small."""
    mean = np.ravel(learner.X.mean(axis=0))
    variance = max(learner.squared_lengths.mean() - mean @ mean, 0.0)
    lost = learner.squared_errors(state).mean() - learner.squared_errors(plain).mean()
    return bool(lost <= MOST_LOST * variance and state.unused.sum() <= plain.unused.sum())
