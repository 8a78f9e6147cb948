"""Which columns bend, and which pairs act together: score tests on a model's residuals.

Candidates are taken one at a time, the strongest first, and each is then part of the model against
which the rest are judged. So a strong curve neither hides a weak one, nor makes a column that is
correlated with it seem to bend. All of it is done on the quadratic about the model, with no fit.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import chdtrc, chdtri, fdtrc

from sparsewise.data.dataset import Dataset
from sparsewise.losses.base import Loss
from sparsewise.losses.multinomial import LogLoss, Multinomial
from sparsewise.losses.one_vs_rest import OneVsRest, signs
from sparsewise.losses.piecewise import KnotTable
from sparsewise.losses.smooth import Family
from sparsewise.selection.shape_basis import Columns, dense
from sparsewise.terms.curves import TESTS_OF_A_CURVE, Curve
from sparsewise.terms.pairs import Pair, Side
from sparsewise.terms.shapes import Shape

# The chance, under a straight truth, that some column is offered a curve; likewise for pairs. What
# is offered is seldom pruned again, and a higher level predicts hardly better.
LEVEL = 0.1
TESTS_OF_A_SIDE = 3  # a column's factors in a pair are so alike that they count as about so many
LINE_PRICE = 4.0  # the chi-squared at which a straight variable joins the model of the screen

MOST_COLUMNS = 60  # that are screened in full; a rougher test picks them from a wider table
MOST_LEVELS = 12  # of a side of a pair
PAIRS_TESTED = 30
MOST_PAIRS = 12
MOST_ADJUSTED = 150  # variables of the model that the tests allow for
MOST_STEPS = 150
FEWEST_ROWS = 30  # with fewer, the tests' normal approximation fails
ROUGH_ROWS = 2000
COLLINEAR = 1e-6  # a candidate with less than this share of its own is in the model already


class Pilot(NamedTuple):
    """A fair model of some rows, whose residuals are screened."""

    variables: np.ndarray  # (rows, variables), the most important first
    predictors: np.ndarray  # (responses, rows), without any offset
    columns: list[str]  # that are in the model


class Finding(NamedTuple):
    shape: Shape  # with every variable that it was offered
    p_value: float  # allowing for all that was tried
    merits: np.ndarray  # of its variables: infinite if taken, and else the chi-squared left in it


class Screened(NamedTuple):
    findings: list[Finding]
    noise: float  # the deviation that chance gives the loss's gradient in a standardized variable

    def p_value(self, kind: type[Shape]) -> float:
        return min((f.p_value for f in self.findings if isinstance(f.shape, kind)), default=1.0)


def derivatives(loss: Loss, data: Dataset, predictors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (responses, rows) gradient in the predictors, and one positive curvature for each row."""
    if isinstance(loss, LogLoss):
        point = Multinomial(data.y, data.weights).at(predictors)
        gradient, curvature = point.gradient, point.curvature().mean(axis=0)
    else:
        y = signs(data) if loss.for_classes else data.y[None]
        loss = loss.margin_loss if isinstance(loss, OneVsRest) else loss
        if isinstance(loss, KnotTable):
            predictors = predictors if data.offset is None else predictors + data.offset
            t = y * predictors if loss.for_classes else y - predictors
            a, b, _ = np.array(loss.pieces).T[:, np.searchsorted(loss.knots, t)]
            return (2 * a * t + b) * (y if loss.for_classes else -1) * data.weights, data.weights
        assert isinstance(loss, Family)
        rows = Dataset(None, y[0], data.weights, offset=data.offset, strata=data.strata)
        at = loss.on(rows).at(predictors[0])
        gradient, curvature = at.gradient[None], at.curvature()
    # A row that the model is sure of, and wrong about, would swamp the rest.
    return gradient, np.maximum(curvature, 0.01 * (curvature.sum() or 1.0) * data.weights)


def precision_of(loss: Loss, data: Dataset, predictors: np.ndarray) -> np.ndarray:
    """For each row, the chi-squared that a change of 1 in its predictor would cost."""
    gradient, curvature = derivatives(loss, data, predictors)
    return curvature * curvature.sum() / max(np.sum(gradient**2) / len(gradient), 1e-100)


class Screen:
    """One screening of one model, on rows of positive weight."""

    def __init__(self, columns: Columns, data: Dataset, loss: Loss, pilot: Pilot) -> None:
        self.columns = columns
        self.X = data.X
        self.in_model = pilot.columns
        self.n_rows = len(data.y)
        self.groups = (
            None if data.groups is None else np.unique(data.groups, return_inverse=True)[1]
        )
        gradient, curvature = derivatives(loss, data, pilot.predictors)
        # With rows multiplied by `root`, the quadratic is that of ordinary least squares.
        self.root = np.sqrt(curvature)
        adjusted = pilot.variables[:, : min(MOST_ADJUSTED, self.n_rows // 3)]
        adjusted = np.column_stack([np.ones(self.n_rows), adjusted - adjusted.mean(axis=0)])
        adjusted *= self.root[:, None]
        lengths = np.linalg.norm(adjusted, axis=0)
        adjusted /= np.where(lengths > 0, lengths, 1.0)
        sizes, axes = linalg.eigh(adjusted.T @ adjusted)
        real = sizes > COLLINEAR
        self.model = (axes[:, real] / np.sqrt(sizes[real])).T @ adjusted.T  # orthonormal rows
        residuals = -gradient / self.root
        self.residuals = residuals - residuals @ self.model.T @ self.model
        # What is left of a perfect fit is rounding, whose patterns mean nothing.
        self.floor = 1e-12 * float(np.sum(residuals**2)) + 1e-300

    def run(self, *, pairs: bool) -> Screened:
        findings: list[Finding] = []
        if self.n_rows >= FEWEST_ROWS:
            values = self.columns.values(self.X, self._shortlist())
            values = {name: own for name, own in values.items() if np.ptp(own, axis=0).any()}
            findings = self._take(self._curves(values), values)
            if pairs:
                findings += self._take(self._pairs(values), values)[:MOST_PAIRS]
        return Screened(findings, float(np.sqrt(self._variances().mean() * self.root @ self.root)))

    def _variances(self) -> np.ndarray:
        """Of each response's residuals. Unweighted, an event that comes early would swamp it."""
        shares = self.root**2 / np.mean(self.root**2)
        squares = np.maximum(self.residuals**2 @ shares, self.floor)
        return squares / max(self.n_rows - len(self.model), 1)

    def _shortlist(self) -> list[str]:
        """Those in the model, and then those with the most of a slope or of a V."""
        columns = self.columns
        levels = [name for name, t in columns.categories.items() if len(t.levels) <= MOST_LEVELS]
        if len(columns.fills) + len(levels) <= MOST_COLUMNS:
            return [name for name in columns.places if name in columns.fills or name in levels]
        chosen = [name for name in self.in_model if name in columns.fills or name in levels]
        names = np.array([*columns.fills, *levels], object)
        places = np.array([columns.places[name][0] for name in names])
        rows = np.unique(np.linspace(0, self.n_rows - 1, ROUGH_ROWS).astype(int))
        X = self.X if len(rows) == self.n_rows else self.X[rows]
        if sparse.issparse(X):  # a column that is nearly all zero has no room to bend
            X = sparse.csc_array(X)
            is_filled = np.diff(X.indptr)[places] >= max(FEWEST_ROWS, len(rows) // 20)
            names, places = names[is_filled], places[is_filled]
        pulls = (self.residuals * self.root / np.sqrt(self._variances())[:, None])[:, rows]
        blocks = np.array_split(places, len(places) // 256 + 1)
        scores = np.concatenate([_rough_scores(dense(X[:, some]), pulls) for some in blocks])
        ranked = names[np.argsort(-scores)[:MOST_COLUMNS]].tolist()
        return list(dict.fromkeys(chosen[: MOST_COLUMNS * 2 // 3] + ranked))[:MOST_COLUMNS]

    def _curves(self, values: Mapping[str, np.ndarray]) -> list[tuple[Shape, np.ndarray]]:
        """With the number of tests that each variable is one of; 0 for a plain line."""
        columns = self.columns
        offers = []
        for name in filter(columns.may_bend, values):
            x = values[name][:, 0]
            curve = Curve.offered(name, columns.fills[name], x, rising=name in columns.signs)
            offers.append((curve, x.min() < curve.knots[0] or x.max() > curve.knots[-1]))
        n_bendable = len(columns.fills) - sum(len(curve.kinds) == 1 for curve, _ in offers)
        n_wild = sum(is_wild for _, is_wild in offers)
        found: list[tuple[Shape, np.ndarray]] = []
        for curve, is_wild in offers:
            tests = np.full(len(curve.kinds), TESTS_OF_A_CURVE * n_bendable, float)
            tests[np.array(curve.kinds) == "step"] += len(curve.knots) * n_bendable
            tests[0] = 2 * n_wild if is_wild else 0
            found.append((curve, tests))
        return found

    def _pairs(self, values: Mapping[str, np.ndarray]) -> list[tuple[Shape, np.ndarray]]:
        """With C the sides' factors and r the residual, C' diag(r) C scores every product."""
        columns = self.columns
        names = [name for name in values if name not in columns.signs]
        if len(names) < 2:
            return []
        sides = [Side.of(columns.term(name), values[name]) for name in names]
        C = np.hstack([side.weights @ side.factors.T for side in sides], dtype=np.float32)
        weighted = C * C * self.root[:, None].astype(np.float32)
        spreads = weighted.T @ weighted + np.float32(1e-6 * self.root @ self.root)
        pulls = self.residuals * self.root / np.sqrt(self._variances())[:, None]
        rough = np.max([((C.T * pull) @ C) ** 2 for pull in pulls.astype(np.float32)], axis=0)
        starts = np.cumsum([0, *(len(side.factors) for side in sides[:-1])])
        rough = np.maximum.reduceat(np.maximum.reduceat(rough / spreads, starts), starts, axis=1)
        tests = self._tests_of_pairs(names, sides)
        excess = np.triu(rough / chdtri(1, LEVEL / tests), 1)
        groups = set(columns.encoding.groups)
        found: list[tuple[Shape, np.ndarray]] = []
        for cell in np.argsort(-excess, axis=None)[:PAIRS_TESTED].tolist():
            i, j = divmod(cell, len(names))
            if excess[i, j] < 0.5:  # the rough score is low where the columns are correlated
                break
            pair = Pair.offered(sides[i], sides[j])
            is_new = pair.name not in groups and not columns.is_taken(*pair.columns)
            if is_new and len(pair.tables):
                found.append((pair, np.full(len(pair.tables), tests[i, j])))
        return found

    def _tests_of_pairs(self, names: list[str], sides: list[Side]) -> np.ndarray:
        """Pairs of columns that are in the model are likelier, and so get half of the level."""
        own = [len(s.factors) if len(s.knots) < 3 else TESTS_OF_A_SIDE for s in sides]
        inside = np.isin(names, self.in_model)
        n_all = len(self.columns.places)
        n_inside = max(inside.sum(), 2)
        counts = np.where(np.outer(inside, inside), n_inside * (n_inside - 1), n_all * (n_all - 1))
        return np.outer(own, own) * counts.astype(float)

    def _take(
        self, offers: list[tuple[Shape, np.ndarray]], values: Mapping[str, np.ndarray]
    ) -> list[Finding]:
        """Bring in the variables that are worth their price. Their shapes are the findings."""
        if not offers:
            return []
        shapes = [shape for shape, _ in offers]
        candidates = _Candidates(shapes, values, self.root)
        tests = np.concatenate([own for _, own in offers]) * len(self.residuals)
        prices = np.where(tests > 0, chdtri(1, LEVEL / np.maximum(tests, 1)), LINE_PRICE)
        # A signed column is offered only what goes its way.
        ways = np.array([self.columns.signs.get(shape.name, 0) for shape in shapes])
        ways = ways[candidates.owners]
        left = candidates.squares - np.sum(candidates.products(self.model) ** 2, axis=0)
        pulls = candidates.products(self.residuals)
        is_curve = np.array([isinstance(shape, Curve) for shape in shapes])[candidates.owners]
        is_line = is_curve & (np.diff(candidates.owners, prepend=-1) > 0)
        tried = np.zeros(len(tests), bool)
        taken = np.zeros(len(tests), bool)
        p_values: dict[int, float] = {}
        for _ in range(MOST_STEPS):
            is_open = ~tried & (left > COLLINEAR * candidates.squares) & (ways * pulls[0] >= 0)
            scores = (pulls**2 / self._variances()[:, None]).max(axis=0)
            scores = np.where(is_open, scores, 0.0) / np.where(is_open, left, 1.0)
            # A line goes first, so that a bend is judged by what it adds to it.
            is_due = is_line & (scores >= prices)
            best = int(np.argmax(np.where(is_due | ~is_due.any(), scores - prices, -np.inf)))
            if scores[best] < prices[best] or len(self.model) > self.n_rows // 2:
                break
            tried[best] = True
            direction = candidates.variable(best)
            direction -= self.model @ direction @ self.model
            direction /= np.linalg.norm(direction)
            sizes = self.residuals @ direction
            residuals = self.residuals - np.outer(sizes, direction)
            score = min(scores[best], self._robust_score(sizes, residuals * direction))
            if score < prices[best]:
                continue
            taken[best] = True
            self.residuals = residuals
            self.model = np.vstack([self.model, direction])
            (shared,) = candidates.products(direction[None])
            left -= shared**2
            pulls -= np.outer(sizes, shared)
            if tests[best]:
                owner = int(candidates.owners[best])
                p_values[owner] = min(p_values.get(owner, 1.0), tests[best] * chdtrc(1, score))
        merits = np.where(taken, np.inf, scores)
        findings = []
        for k, p_value in p_values.items():
            own = np.flatnonzero(candidates.owners == k)
            if not (taken & ~is_line)[own].any():  # it only needs its wild values clipped
                own = own[:1]
            findings.append(Finding(shapes[k].with_variables(own - own[0]), p_value, merits[own]))
        return findings

    def _robust_score(self, sizes: np.ndarray, terms: np.ndarray) -> float:
        """Where the noise is uneven, or a group's rows are alike, the usual variance is too small.

        `terms` is each row's share in the error of each response's size.
        """
        if self.groups is not None:
            terms = np.array([np.bincount(self.groups, row) for row in terms])
        score = np.max(sizes**2 / (np.sum(terms**2, axis=1) + self.floor / self.n_rows))
        if self.groups is not None:  # few groups give a noisy variance, as in Student's t
            score = chdtri(1, fdtrc(1, max(terms.shape[1] - 1, 1), score))
        return float(score)


class _Candidates:
    """The variables of some shapes. They are many, but a row has weight at only a few knots."""

    def __init__(
        self, shapes: list[Shape], values: Mapping[str, np.ndarray], root: np.ndarray
    ) -> None:
        self.owners = np.repeat(np.arange(len(shapes)), [len(shape.basis) for shape in shapes])
        parts = []
        squares = []
        for shape in shapes:
            weights = shape.weights(values) * root[:, None]
            squares.append(np.sum(shape.basis @ (weights.T @ weights) * shape.basis, axis=1))
            parts.append(weights)
        self.squares = np.concatenate(squares)
        self._weights = _sparse_transpose(parts)
        self._basis = linalg.block_diag(*(shape.basis for shape in shapes))

    def products(self, vectors: np.ndarray) -> np.ndarray:
        """From (k, rows) to (k, variables)."""
        return (self._basis @ (self._weights @ vectors.T)).T

    def variable(self, index: int) -> np.ndarray:
        return self._weights.T @ self._basis[index]


def _sparse_transpose(parts: list[np.ndarray]) -> sparse.csr_array:
    """Of the parts side by side. SciPy's own conversion of each takes several times as long."""
    counts, indices, values = [np.zeros(1, int)], [], []
    for part in parts:
        transposed = np.ascontiguousarray(part.T)
        stored = transposed != 0
        places = np.flatnonzero(stored)
        counts.append(np.count_nonzero(stored, axis=1))
        indices.append(places % len(part))
        values.append(transposed.ravel()[places])
    starts = np.concatenate(counts).cumsum()
    shape = len(starts) - 1, len(parts[0])
    return sparse.csr_array((np.concatenate(values), np.concatenate(indices), starts), shape)


def _rough_scores(X: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    """For each column, the larger squared correlation of the pulls with its line or with a V."""
    low, middle, high = np.sort(X, axis=0)[(np.array([0.02, 0.5, 0.98]) * len(X)).astype(int)]
    line = X.clip(low, high) - middle
    scores = np.zeros(X.shape[1])
    for z in (line, np.abs(line)):
        z = z - z.mean(axis=0)
        squares = np.einsum("ij,ij->j", z, z)
        scores = np.maximum(scores, ((pulls @ z) ** 2).max(axis=0) / np.where(squares, squares, 1))
    return scores
