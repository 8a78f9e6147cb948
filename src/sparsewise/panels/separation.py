"""How far apart each pair of classes is on the chosen genes, and what another gene would add.

With a covariance that the classes share, the squared Mahalanobis distance between two classes grows
by (difference of the gene's residual means)^2 / (its residual variance), where the residual is from
its regression on the chosen genes within classes. A Cholesky factor keeps those up to date for one
pass over X a step. Two classes are confused about as exp(-distance^2 / 8), Bhattacharyya's bound,
so a gene gains most where it parts the pairs that are still close.

Once the chosen genes explain nearly all that the clearest genes say of the confused pairs, the
largest of thousands of residual differences is mostly luck. From then on each is shrunk by
empirical Bayes, with a prior variance in proportion to how much its gene varies among all classes.
With few cells the spare places then go to further clear markers. With many, nothing is shrunk.
"""

import numpy as np

from sparsewise.data.counts import BLOCK
from sparsewise.panels.moments import ClassMoments

RIDGE = 0.3  # of a gene's variance within the classes
LEAST_RIDGE = 0.01  # of its variance over all of them
OWN_VARIANCE = 0.7  # how far a pair's own variance stands in for the pooled: counts' vary greatly
PRIOR_ROWS = 5  # a class's variance is drawn to the pooled one as by so many rows
WIDTH = 8 / (1 + RIDGE)  # the bound's, for distances that the ridge has shortened
CHANCE = 4 / (1 + RIDGE)  # squared standard errors: the best of many genes gains so much by luck
FURTHEST = 8.0  # it widens once the closest pair is so many widths apart
LEAST_CONTRAST = 0.01  # a gene that is alike in all classes may still cancel another's noise
LEAST_PROPORTION = 0.003  # of a gene's contrast, as the prior variance of its differences
HEAVY_TAIL = 3.0  # the best genes' differences exceed the average one's
CLEAREST = 500  # the genes that give that proportion
EXPLAINED = 0.03  # the proportion below which differences are shrunk
# How many pairs of classes are weighed: many in the first steps, and then only the closest.
EARLY_STEPS = 4
EARLY_PAIRS = 5000
PAIRS_PER_CLASS = 6
FEWEST_PAIRS = 300


class Separation:
    def __init__(self, moments: ClassMoments) -> None:
        self.moments = moments
        varies = moments.total > 0
        self._ridge = np.where(varies, RIDGE * moments.pooled + LEAST_RIDGE * moments.total, 1.0)
        self._variances = moments.pooled + self._ridge  # these two become residuals
        self._means = moments.centred * varies
        trust = (moments.sizes / (moments.sizes + PRIOR_ROWS))[:, None] * OWN_VARIANCE
        excess = (moments.variances - moments.pooled) / self._variances
        self._spreads = ((1 + trust * excess) / 2).astype(np.float32)  # a pair's is the sum of two
        luck = (moments.priors / moments.sizes) @ np.maximum(moments.variances, moments.pooled)
        contrasts = (moments.priors @ self._means**2 - luck) / self._variances
        self._contrasts = np.maximum(contrasts, LEAST_CONTRAST).astype(np.float32)
        self._clearest = np.argsort(-contrasts, kind="stable")[:CLEAREST]
        self.distances = np.zeros((len(self._means),) * 2)  # squared
        self.genes: list[int] = []
        self.correlations: list[np.ndarray] = []  # of each chosen gene with all
        self._factor: list[np.ndarray] = []

    def add(self, gene: int) -> None:
        column = self.moments.covariances(gene)
        self.correlations.append(self.moments.correlations(gene, column).astype(np.float32))
        column[gene] += self._ridge[gene]
        for earlier in self._factor:
            column -= earlier * earlier[gene]
        scale = np.sqrt(self._variances[gene])
        column = column / scale
        shifts = self._means[:, gene] / scale
        spreads = self._spreads[:, gene]
        self.distances += np.subtract.outer(shifts, shifts) ** 2 / np.add.outer(spreads, spreads)
        self._means -= np.outer(shifts, column)
        self._variances = np.maximum(self._variances - column**2, self._ridge)
        self._factor.append(column)
        self.genes.append(gene)

    def confusion(self) -> tuple[np.ndarray, float]:
        """The share of each class that would be taken for each other one, and the bound's width."""
        others = ~np.eye(len(self.distances), dtype=bool)
        width = max(WIDTH, self.distances[others].min() / FURTHEST)
        odds = np.exp(-self.distances / width) * np.sqrt(self.moments.priors)
        return others * odds / odds.sum(axis=1, keepdims=True), width

    def gains(self, only: int | None = None) -> np.ndarray:
        """How far each gene would lower the classes' log loss, or that of pairs with `only`."""
        confusion, width = self.confusion()
        priors = self.moments.priors
        if only is not None:
            own = np.arange(len(priors)) == only
            confusion = np.maximum(confusion, 1e-12) * (own != own[:, None])
        first, second = self._closest_pairs(confusion * priors[:, None])
        pairs = np.arange(len(first))
        stakes = np.zeros((len(priors), len(first)), np.float32)
        stakes[first, pairs] = confusion[first, second]
        stakes[second, pairs] = confusion[second, first]
        shifts = (self._means / np.sqrt(width * self._variances)).astype(np.float32)
        errors = 1 / self.moments.sizes[first] + 1 / self.moments.sizes[second]
        chance = (CHANCE * errors / width).astype(np.float32)[:, None]

        def distances(genes: np.ndarray | slice) -> np.ndarray:
            some = shifts[:, genes]
            spreads = self._spreads[:, genes]
            return (some[first] - some[second]) ** 2 / (spreads[first] + spreads[second])

        # The regression on the chosen genes is estimated too, as in an analysis of covariance.
        luck = errors / (1 + RIDGE) + self.distances[first, second] / self.moments.sizes.sum()
        excess = width * distances(self._clearest) - luck[:, None]
        expected = self._expected(excess, priors @ stakes)
        gains = np.empty(shifts.shape[1])
        step = max(BLOCK // 4 // len(first), 1)
        for start in range(0, len(gains), step):
            part = slice(start, start + step)
            added = distances(part)
            added *= added / (added + chance)  # about `added - chance`, but never below 0
            if expected is not None:
                added /= 1 + np.outer(errors.astype(np.float32), 1 / expected[part])
            cleared = stakes @ (1 - np.exp(-np.minimum(added, 30)))
            gains[part] = priors @ -np.log1p(-np.minimum(cleared, 1 - 1e-6))
        return gains

    def _expected(self, excess: np.ndarray, stakes: np.ndarray) -> np.ndarray | None:
        """Each gene's prior variance, from the clearest genes' squared distances beyond chance."""
        contrasts = self._contrasts[self._clearest].astype(float)
        proportions = np.maximum(excess @ contrasts / (contrasts @ contrasts), LEAST_PROPORTION)
        proportion = float(np.average(proportions, weights=stakes))
        return HEAVY_TAIL * proportion * self._contrasts if proportion < EXPLAINED else None

    def _closest_pairs(self, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """After a few genes, most pairs are too far apart to matter."""
        first, second = np.triu_indices(len(errors), 1)
        early = EARLY_PAIRS if len(self.genes) < EARLY_STEPS else FEWEST_PAIRS
        weights = (errors + errors.T)[first, second]
        order = np.argsort(-weights, kind="stable")[: max(early, PAIRS_PER_CLASS * len(errors))]
        order = order[weights[order] > 1e-20]
        return first[order], second[order]
