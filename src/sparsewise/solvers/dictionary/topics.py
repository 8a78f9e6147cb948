"""Topics: non-negative atoms whose words are chosen by cutting weights, not by shrinking them.

On text, a penalty on the atoms narrows each topic to a few threads and leaves the rest to one
background, which then leads in most documents. A cut after the fit has no such effect on it.
"""

import warnings
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from sparsewise._checks import Matrix
from sparsewise.penalties.exclusive import strongest
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.dictionary.atoms import is_bounded
from sparsewise.solvers.dictionary.learner import Learner, State
from sparsewise.solvers.dictionary.start import admit, leading_svd, unit_rows

DIRECTIONS_PER_TOPIC = 2
CLUSTERINGS = 5

# The usual start replaces the clusters only if its objective is lower by this share.
CLEARLY_BETTER = 0.05

# A word leaves a topic if its weight is within these standard errors of zero, which noise
# exceeds once in 100 times, or if it is below this share of the word's weight in another topic.
STANDARD_ERRORS = 2.33
LEAST_SHARE = 0.25

# Faint words add up, so none is cut above this share of its atom's root mean squared weight.
LARGEST_CUT = 0.5

# A topic's length is a power of its mean code: this times the share of X that is left unexplained.
SHORTENING = 0.6
SHORTEST = 0.4


def warm_up_topics(learner: Learner, count: int, seed: int) -> State:
    """A rough fit from clusters of rows, unless the rows are plainly mixtures and not clusters."""
    usual = learner.warm_up(count, positive=True)
    clustered = learner.warm_up_from(_cluster_centres(learner.X, count, seed), positive=True)
    return usual if usual.value < (1 - CLEARLY_BETTER) * clustered.value else clustered


def _cluster_centres(X: Matrix, count: int, seed: int) -> np.ndarray:
    """By k-means on the rows' directions among the leading singular vectors."""
    left, singular, _ = leading_svd(X, DIRECTIONS_PER_TOPIC * count, seed)
    means = KMeans(min(count, len(left)), n_init=CLUSTERINGS, random_state=seed % 2**32)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # repeated rows
        labels = means.fit_predict(unit_rows(left * singular, positive=False))
    rows = np.arange(len(labels))
    members = sparse.csr_array((np.ones(len(rows)), (labels, rows)), shape=(count, len(rows)))
    sums = members @ X
    return unit_rows(sums.toarray() if sparse.issparse(sums) else sums, positive=True)


def finish_topics(
    learner: Learner, state: State, penalty: Penalty, *, faint: bool, outweighed: bool
) -> State:
    """Converge, and then cut the words that are `faint`, or `outweighed` in another topic."""
    state = learner.finish(state, replace(penalty, disjoint=False))
    if state.unused.all():
        return state
    W = state.W * ~state.unused[:, None] if is_bounded(penalty) else state.W
    least = np.zeros(W.shape)
    if faint:
        least += _noise(learner, state)[:, None]
    if outweighed:
        least = np.maximum(least, LEAST_SHARE * W.max(axis=0))
    kept = np.where(np.minimum(least, W.max(axis=1, keepdims=True)) <= W, W, 0.0)
    if penalty.ldd:  # the barrier needs every atom, even one that no row uses
        kept = admit(kept, penalty)
    elif penalty.disjoint:
        kept *= strongest(kept)
    lengths = np.linalg.norm(W, axis=1, keepdims=True)
    state = learner.recoded(state, lengths * unit_rows(kept, positive=True), penalty)
    if not is_bounded(penalty) or state.unused.all():
        return state
    return learner.recoded(state, state.W * _shortening(learner, state)[:, None], penalty)


def _noise(learner: Learner, state: State) -> np.ndarray:
    """For each atom, the largest weight that noise could explain."""
    variance = learner.squared_errors(state).mean() / learner.X.shape[1]
    squares = np.sum(state.codes**2, axis=0)
    errors = np.sqrt(variance / np.where(squares > 0, squares, np.inf))
    return np.minimum(STANDARD_ERRORS * errors, LARGEST_CUT * np.mean(state.W**2, axis=1) ** 0.5)


def _shortening(learner: Learner, state: State) -> np.ndarray:
    """Shorter atoms get larger codes, so a rare topic can lead over one that is in every row."""
    means = state.codes.mean(axis=0)
    unexplained = learner.squared_errors(state).sum() / learner.squared_lengths.sum()
    return np.maximum((means / means.max()) ** (SHORTENING * unexplained), SHORTEST)
