"""Learn the atoms from one batch of rows at a time (Mairal, Bach, Ponce and Sapiro, 2010).

The atoms need only averages over the rows and their codes. Each batch is encoded once and blended
into those averages. Early rows fade, since worse atoms encoded them.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparsewise._checks import Matrix
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.dictionary.atoms import Moments
from sparsewise.solvers.dictionary.codes import improve_codes
from sparsewise.solvers.dictionary.learner import Learner, State, squared_lengths
from sparsewise.solvers.dictionary.products import code_sums
from sparsewise.solvers.dictionary.start import admit

# The first n of N rows keep (n / N) to this power of the weight. On image patches, 3 takes half
# the batches and ends 0.5% higher, and 20 takes four times as many and ends 1% lower.
FORGETTING = 5

# A batch's codes start from zero, and their errors average out.
CODE_TOL = 3e-3
MOST_SWEEPS = 30

# An atom is unused once this many rows, and as many as are remembered, have gone by without it.
IDLE_ROWS = 2000

AVERAGES = ("gram", "products", "code_sizes", "squares")


@dataclass(frozen=True)
class Memory:
    """The atoms W, and averages over the rows x and codes a from which they were learned."""

    W: np.ndarray
    gram: np.ndarray  # of a a'
    products: np.ndarray  # of a x'
    code_sizes: np.ndarray  # of |a|
    squares: float  # of x'x
    n_rows: int
    idle: np.ndarray  # for each atom, the rows since its last use

    @classmethod
    def of(cls, X: Matrix, state: State) -> Self:
        n_rows = X.shape[0]
        gram, products, _ = code_sums(state.codes, X)
        return cls(
            W=state.W,
            gram=gram / n_rows,
            products=np.divide(products, n_rows, order="C"),
            code_sizes=np.abs(state.codes).mean(axis=0),
            squares=float(squared_lengths(X).mean()),
            n_rows=n_rows,
            idle=np.where(state.unused, n_rows, 0),
        )

    @property
    def moments(self) -> Moments:
        return Moments(self.gram, self.products)

    @property
    def unused(self) -> np.ndarray:
        patience = min(self.n_rows, max(IDLE_ROWS, self.n_rows // FORGETTING))
        return (self.idle >= patience) | ~self.W.any(axis=1)

    @property
    def ranking(self) -> np.ndarray:
        """The atoms' numbers, from the one that contributes most to the fit."""
        return np.argsort(-self.gram.diagonal() * np.sum(self.W**2, axis=1), kind="stable")

    @property
    def squared_error(self) -> float:
        """The mean over the rows."""
        return max(self.squares + 2 * self.moments.value(self.W, Penalty(0.0)), 0.0)

    def objective(self, code_alpha: float, penalty: Penalty) -> float:
        """With the codes that the rows had when they were seen."""
        rest = self.squares / 2 + code_alpha * float(self.code_sizes.sum())
        return rest + self.moments.value(self.W, penalty)

    def arranged(self, atoms: np.ndarray, columns: np.ndarray, width: int) -> Self:
        """With the atoms in this order, and the columns at these places among so many."""
        W, products = np.zeros((2, len(atoms), width))
        W[:, columns] = self.W[atoms]
        products[:, columns] = self.products[atoms]
        return replace(
            self,
            W=W,
            gram=self.gram[np.ix_(atoms, atoms)],
            products=products,
            code_sizes=self.code_sizes[atoms],
            idle=self.idle[atoms],
        )


def learn_batch(memory: Memory, learner: Learner, penalty: Penalty) -> tuple[Memory, float]:
    """The memory after the learner's rows, and the share of the objective that the atoms gained."""
    state = _encoded(learner, admit(memory.W, penalty) if penalty.ldd else memory.W, penalty)
    unused = memory.unused & state.unused
    kept = memory.W
    # A new atom would take a disjoint one's variables, and the barrier keeps every atom anyway.
    if unused.any() and not (penalty.disjoint or penalty.ldd):
        state = _encoded(learner, learner.revive(state, unused, penalty.positive).W, penalty)
        memory = _anchored(memory, state.W, unused)
    batch = Memory.of(learner.X, state)
    n_rows = memory.n_rows + batch.n_rows
    share = 1 - (memory.n_rows / n_rows) ** FORGETTING
    averages = {
        name: (1 - share) * getattr(memory, name) + share * getattr(batch, name)
        for name in AVERAGES
    }
    idle = np.where(state.unused, memory.idle + batch.n_rows, 0)
    memory = replace(memory, W=state.W, n_rows=n_rows, idle=idle, **averages)
    memory = replace(memory, W=learner.step(memory.moments, state.W, penalty))
    after = memory.objective(learner.code_alpha, penalty)
    before = replace(memory, W=kept).objective(learner.code_alpha, penalty)
    return memory, abs(before - after) / (max(after, 1e-8 * memory.squares) or 1.0)


def _encoded(learner: Learner, W: np.ndarray, penalty: Penalty) -> State:
    codes = np.zeros((learner.X.shape[0], len(W)))
    improve_codes(learner.X, W, codes, learner.code_alpha, penalty.positive, CODE_TOL, MOST_SWEEPS)
    return State(W, codes)


def _anchored(memory: Memory, W: np.ndarray, revived: np.ndarray) -> Memory:
    """As if the revived atoms had been as useful as the rarest, or a penalty would remove them."""
    usage = memory.gram.diagonal()[~memory.unused]
    rarest = usage.min() if len(usage) else 0.0
    gram = memory.gram * np.outer(~revived, ~revived) + np.diag(rarest * revived)
    products = np.where(revived[:, None], rarest * W, memory.products)
    return replace(memory, gram=gram, products=products)
