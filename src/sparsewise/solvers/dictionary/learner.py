"""Alternate between codes and atoms, and bring the penalties in by stages."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from sparsewise._checks import Matrix
from sparsewise._jit import vector_kernel
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.dictionary.atoms import Moments, bounded, is_bounded
from sparsewise.solvers.dictionary.codes import improve_codes
from sparsewise.solvers.dictionary.products import code_sums, times
from sparsewise.solvers.dictionary.start import admit, first_atoms, unit_rows
from sparsewise.solvers.nonoverlap.solver import Settings

AtomStep = Callable[[Moments, np.ndarray, Penalty], np.ndarray]

# A stage that only prepares the next one stops once a round gains less than this share.
ROUGH = 1e-3

# The exclusive term's stages, as shares of a typical atom's mean squared code.
RIVALRIES = (0.1, 0.4, 1.6)

MOST_REVIVALS, MOST_MOMENTUM = 3, 0.9

# The most sweeps over a row's codes: in a round, and for atoms that are final.
MOST_SWEEPS, FULL_SWEEPS = 20, 1000


@dataclass(frozen=True)
class State:
    """Atoms, codes, their objective, and the share of it that the last round gained."""

    W: np.ndarray
    codes: np.ndarray
    value: float = np.inf
    gain: float = np.inf

    @property
    def unused(self) -> np.ndarray:
        return np.asarray(~(self.codes.any(axis=0) & self.W.any(axis=1)))

    @property
    def usage(self) -> float:
        """The mean squared code of one of the less used atoms."""
        squares = np.mean(self.codes**2, axis=0)[~self.unused]
        return float(np.quantile(squares, 0.25)) if len(squares) else 0.0

    @property
    def ranking(self) -> np.ndarray:
        """The atoms' numbers, from the one that contributes most to the fit."""
        sizes = np.linalg.norm(self.codes, axis=0) * np.linalg.norm(self.W, axis=1)
        return np.argsort(-sizes, kind="stable")


class Learner:
    """Minimizes `(|X - A W|^2 / 2 + code_alpha |A|_1) / n` plus a penalty on W."""

    def __init__(self, X: Matrix, code_alpha: float, step: AtomStep, settings: Settings) -> None:
        self.X, self.code_alpha, self.step, self._settings = X, code_alpha, step, settings
        self.squared_lengths = squared_lengths(X)
        self._null, self.n_iter = float(self.squared_lengths.mean()) / 2, 0

    def warm_up(self, count: int, positive: bool) -> State:
        """Roughly solve the problem without penalties on the atoms."""
        W = first_atoms(self.X, count, positive, self._settings.seed)
        return self.warm_up_from(W, positive)

    def warm_up_from(self, W: np.ndarray, positive: bool) -> State:
        start = State(W, np.zeros((self.X.shape[0], len(W))))
        return self._settle(start, Penalty(0.0, positive=positive), ROUGH)

    def finish(self, state: State, penalty: Penalty) -> State:
        """From `warm_up`'s state, raise the exclusive term by stages and then converge."""
        for strength in [share * state.usage for share in RIVALRIES]:
            if penalty.disjoint or strength < penalty.exclusive:
                stage = replace(penalty, exclusive=strength, disjoint=False)
                state = self._settle(state, stage, ROUGH)
        return self._settle(state, penalty, self._settings.tol)

    def recoded(self, state: State, W: np.ndarray, penalty: Penalty) -> State:
        """The state with other atoms, their codes and their objective."""
        codes, moments, rest = self._encode(state.codes, W, penalty.positive, 1e-5, FULL_SWEEPS)
        return State(W, codes, rest + moments.value(W, penalty), state.gain)

    def squared_errors(self, state: State) -> np.ndarray:
        """For each row, what its codes leave unexplained."""
        fitted = state.codes @ (state.W @ state.W.T) - 2 * times(self.X, state.W.T)
        return np.maximum(self.squared_lengths + np.sum(fitted * state.codes, axis=1), 0.0)

    def _settle(self, state: State, penalty: Penalty, tol: float) -> State:
        """Converge, and restart unused atoms for as long as that pays."""
        state = self.alternate(state, penalty, tol)
        for _ in range(MOST_REVIVALS):
            if not state.unused.any():
                break
            start = self.revive(state, state.unused, penalty.positive)
            revived = self.alternate(start, penalty, tol)
            if not revived.value < state.value:
                break
            state = revived
        return state

    def revive(self, state: State, unused: np.ndarray, positive: bool) -> State:
        """Point the unused atoms at what is left of the worst-fitted rows."""
        errors, W = self.squared_errors(state), state.W.copy()
        worst = np.argsort(-errors, kind="stable")[: unused.sum()]
        rows = self.X[worst].toarray() if sparse.issparse(self.X) else self.X[worst]
        atoms = np.flatnonzero(unused)[: len(worst)]
        W[atoms] = unit_rows(rows - state.codes[worst] @ W, positive)
        return State(W, state.codes * ~unused)

    def alternate(self, state: State, penalty: Penalty, tol: float) -> State:
        """Rounds with momentum on the atoms. Only a round without it can show convergence."""
        state, streak = State(admit(state.W, penalty), state.codes), 0
        previous = state.W
        while self.n_iter < self._settings.max_iter:
            weight = min(streak / (streak + 3), MOST_MOMENTUM)
            reached = self._round(state, _extrapolate(previous, state.W, weight, penalty), penalty)
            if reached.value <= state.value or not streak:
                previous, state = state.W, reached
            if reached.gain <= tol and not streak:
                return state
            streak = streak + 1 if reached.gain > tol else 0
        return replace(state, gain=state.gain if state.gain > tol else np.inf)

    def _round(self, state: State, ahead: np.ndarray, penalty: Penalty) -> State:
        """The codes for the atoms `ahead`, and then the atoms for those codes."""
        self.n_iter += 1
        self._settings.tick(1)
        precision = min(self._settings.tol, ROUGH) ** 0.5
        codes, moments, rest = self._encode(
            state.codes, ahead, penalty.positive, precision, MOST_SWEEPS
        )
        W = self.step(moments, ahead, penalty)
        value, null = rest + moments.value(W, penalty), self._null
        # Below this floor the value is rounding, left by subtracting the fit from the null's.
        gain = max(state.value - value - 1e-13 * null, 0.0) / (max(value, 1e-8 * null) or 1.0)
        return State(W, codes, value, gain)

    def _encode(
        self, start: np.ndarray, W: np.ndarray, positive: bool, tol: float, most_sweeps: int
    ) -> tuple[np.ndarray, Moments, float]:
        """The codes for W, their moments, and the part of the objective that is free of W."""
        codes, n = start.copy(), len(start)
        improve_codes(self.X, W, codes, self.code_alpha, positive, tol, most_sweeps)
        gram, products, size = code_sums(codes, self.X)
        moments = Moments(gram / n, np.divide(products, n, order="C"))
        return codes, moments, self._null + self.code_alpha * size / n


def _extrapolate(
    previous: np.ndarray, W: np.ndarray, weight: float, penalty: Penalty
) -> np.ndarray:
    """Repeat some of the last move. No entry goes over halfway to zero, so supports stay."""
    if not weight:
        return W
    ahead = _move_on(previous.ravel(), W.ravel(), weight).reshape(W.shape)
    return bounded(ahead) if is_bounded(penalty) else ahead


@vector_kernel
def _move_on(previous: np.ndarray, values: np.ndarray, weight: float) -> np.ndarray:
    ahead = np.empty(len(values))
    for k in range(len(values)):
        value = values[k]
        moved = value + weight * (value - previous[k])
        ahead[k] = moved if (moved - value / 2) * value > 0 else value / 2
    return ahead


def squared_lengths(X: Matrix) -> np.ndarray:
    return np.ravel((X * X).sum(axis=1)) if sparse.issparse(X) else np.einsum("ij,ij->i", X, X)
