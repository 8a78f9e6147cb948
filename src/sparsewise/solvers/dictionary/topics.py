"""Topics: non-negative atoms whose words are chosen by cutting weights, not by shrinking them.

On text, a penalty on the atoms narrows each topic to a few threads and leaves the rest to one
background, which then leads in most documents. A cut after the fit has no such effect on it.
"""

import warnings
from dataclasses import dataclass, replace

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
from sparsewise.solvers.dictionary.stream import Memory
from sparsewise.solvers.dictionary.strengths import is_affordable

DIRECTIONS_PER_TOPIC = 2
CLUSTERINGS = 5

# The usual start replaces the clusters only if its objective or its error is lower by this share.
CLEARLY_BETTER = 0.05

# A word leaves a topic if its weight is within these standard errors of zero, which noise
# exceeds once in 100 times, or if it is below this share of the word's weight in another topic.
STANDARD_ERRORS = 2.33
LEAST_SHARE = 0.25

# Faint words add up, so none is cut above this share of its atom's root mean squared weight.
LARGEST_CUT = 0.5

# The shares of those limits that are tried, until the cut costs little. Text takes the first.
DEPTHS = (1.0, 0.7, 0.5, 0.35, 0.25, 0.1, 0.0)

# A topic's length is a power of its mean code: this times the share of X that is left unexplained.
SHORTENING = 0.6
SHORTEST = 0.4


def warm_up_topics(learner: Learner, count: int, seed: int) -> State:
    """A rough fit from clusters of rows, unless the rows are plainly mixtures and not clusters."""
    usual = learner.warm_up(count, positive=True)
    clustered = learner.warm_up_from(_cluster_centres(learner.X, count, seed), positive=True)
    ratio = 1 - CLEARLY_BETTER
    errors = [learner.squared_errors(state).sum() for state in (usual, clustered)]
    is_better = usual.value < ratio * clustered.value or errors[0] < ratio * errors[1]
    return usual if is_better else clustered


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


@dataclass(frozen=True)
class Cut:
    """Which words leave a topic: those that are `faint`, or `outweighed` in another topic.

    Each is a share of the usual limit, and 0 cuts none.
    """

    faint: float
    outweighed: float


def finish_topics(learner: Learner, uncut: State, penalty: Penalty, cut: Cut) -> tuple[State, Cut]:
    """Cut the words of a converged fit, less deeply where that would cost much. Also the cut."""
    if uncut.unused.all():
        return uncut, cut
    memory = Memory.of(learner.X, uncut)
    shared = replace(penalty, disjoint=False)  # what disjoint topics cost is not ours to limit
    for depth in DEPTHS:
        made = Cut(depth * cut.faint, depth * cut.outweighed)
        state = learner.recoded(uncut, _cut_words(memory, shared, made), shared)
        if is_affordable(learner, uncut, state):
            break
    if penalty.disjoint:
        state = learner.recoded(uncut, _cut_words(memory, penalty, made), penalty)
    if is_bounded(penalty) and not state.unused.all():
        W = state.W * _shortening(Memory.of(learner.X, state))[:, None]
        state = learner.recoded(state, W, penalty)
    return state, made


def remembered_topics(memory: Memory, penalty: Penalty, cut: Cut) -> np.ndarray:
    """The same steps for rows that are gone, at a depth that is already known."""
    if memory.unused.all():
        return memory.W
    W = _cut_words(memory, penalty, cut)
    return W * _shortening(memory)[:, None] if is_bounded(penalty) else W


def _cut_words(memory: Memory, penalty: Penalty, cut: Cut) -> np.ndarray:
    W = memory.W * ~memory.unused[:, None] if is_bounded(penalty) else memory.W
    least = np.maximum(
        cut.faint * _noise(memory)[:, None], cut.outweighed * LEAST_SHARE * W.max(axis=0)
    )
    kept = np.where(np.minimum(least, W.max(axis=1, keepdims=True)) <= W, W, 0.0)
    if penalty.ldd:  # the barrier needs every atom, even one that no row uses
        kept = admit(kept, penalty)
    elif penalty.disjoint:
        kept *= strongest(kept)
    return np.linalg.norm(W, axis=1, keepdims=True) * unit_rows(kept, positive=True)


def _noise(memory: Memory) -> np.ndarray:
    """For each atom, the largest weight that noise could explain."""
    variance = memory.squared_error / memory.W.shape[1]
    squares = memory.n_rows * memory.gram.diagonal()
    errors = np.sqrt(variance / np.where(squares > 0, squares, np.inf))
    return np.minimum(STANDARD_ERRORS * errors, LARGEST_CUT * np.mean(memory.W**2, axis=1) ** 0.5)


def _shortening(memory: Memory) -> np.ndarray:
    """Shorter atoms get larger codes, so a rare topic can lead over one that is in every row."""
    shares = memory.code_sizes / memory.code_sizes.max()
    unexplained = memory.squared_error / memory.squares
    return np.maximum(shares ** (SHORTENING * unexplained), SHORTEST)
