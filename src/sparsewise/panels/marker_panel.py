"""A fixed budget of genes that tell cell types apart."""

import warnings
from collections.abc import Iterable
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from sparsewise._checks import (
    ClassWeightLike,
    CVLike,
    Matrix,
    RandomStateLike,
    TableLike,
    TargetLike,
    as_count,
    as_flag,
    as_seed,
)
from sparsewise.data.annotated import from_obs, gene_names, is_annotated
from sparsewise.data.checks import as_groups, as_weights
from sparsewise.data.counts import CENTRED, Normalization, as_real, check_values
from sparsewise.data.dataset import Dataset
from sparsewise.data.frames import as_pandas, is_frame
from sparsewise.data.names import find_column, names_or_positions
from sparsewise.panels.choice import Constraints, Panel, choose_panel, marked_classes
from sparsewise.panels.classifier import on_genes, refits
from sparsewise.panels.curve import Fold, held_out, scores
from sparsewise.panels.fitted import FittedPanel
from sparsewise.panels.moments import dense_columns
from sparsewise.selection.runner import check_jobs
from sparsewise.terms.encoding import Encoded

Genes: TypeAlias = Iterable[str | int] | int | None  # names, positions or a mask

FEWEST_CELLS = 3  # of a class that is described; the means of fewer would tell a cell's own counts


class MarkerPanel(FittedPanel):
    """Exactly `size` genes that tell the classes apart, and a classifier that needs only those.

    Each step adds the gene that best parts the pairs of classes that are still confused, allowing
    for the genes already chosen. A sparse X stays sparse. New cells are matched by the genes'
    names, and need only those of the panel.

    Parameters
    ----------
    size : int, default=25
        How many genes to choose.
    include, exclude : list of str or int, optional
        The genes that must be in the panel, where they come first; and those that must not. Give
        names, positions or a mask.
    positive : bool, default=False
        Choose genes that are high in their class, and none that marks it by being absent.
    min_per_class : int, default=0
        The fewest genes that must mark each class.
    class_weight : dict or "balanced", optional
        Multiplies the cells' weights. In choosing genes a class counts as the square root of its
        weight, so rare classes are served even without this.
    normalize : bool or None, default=None
        None takes log(1 + x) of raw counts, and any other values as they are. True first scales
        each cell's counts to the median total, which takes all the genes, also in new cells. False
        changes nothing. `predict` repeats what was done.
    cv : int, splitter or None, default=5
        The folds for `curve_`, `recall_` and `confused_`, each of which chooses its own panel.
        There are no more than `groups`. None skips them, and leaves those None.
    n_jobs : int, optional
        How many folds run at once.
    random_state : int, RandomState, Generator or None, default=None
        Shuffles the folds, and samples the cells of a long table. None acts as 0.

    Attributes
    ----------
    panel_ : list of str
        The genes' names, in order of choice; x0, x1, ... if X had none.
    selected_ : dict
        For each class, the genes that mark it. Every gene of the panel is in one list.
    markers_ : DataFrame
        For each gene: its class, whether it is high or low there, how often it is detected there
        and elsewhere, and its best alternative.
    alternatives_ : dict
        For each gene, up to three outside the panel that follow it most closely, best first.
    means_, detection_ : DataFrame of shape (classes, size)
        Each gene's mean in each class, after `normalize`, and the share of cells above 0.
    curve_ : DataFrame or None
        Held-out `accuracy`, its `std_error` over folds, and `balanced_accuracy`, by `size`.
    recall_ : dict or None
        The share of each class's held-out cells that the whole panel gets right.
    confused_ : DataFrame or None
        Where a `share` of 5% or more of one `class` is `taken_for` another; the worst first.
    classes_ : ndarray of shape (classes,)
        The labels, sorted.
    coef_ : ndarray of shape (classes, genes)
        Of the multinomial classifier, on the values after `normalize`; 0 outside the panel.
    intercept_ : ndarray of shape (classes,)
        Of that classifier.

    Examples
    --------
    Counts of 50 genes, of which one is raised in each of three types of cell:

    >>> import numpy as np
    >>> import pandas as pd
    >>> import sparsewise as sw
    >>> types = np.array(["B", "NK", "T"]).repeat(100)
    >>> rates = np.ones((300, 50))
    >>> rates[types == "B", 0] = rates[types == "NK", 1] = rates[types == "T", 2] = 10
    >>> counts = pd.DataFrame(np.random.default_rng(0).poisson(rates)).add_prefix("gene")
    >>> panel = sw.MarkerPanel(size=3).fit(counts, types)
    >>> panel.selected_
    {'B': ['gene0'], 'NK': ['gene1'], 'T': ['gene2']}
    >>> panel.predict(counts[panel.panel_].head(2)).tolist()
    ['B', 'B']
    """

    def __init__(
        self,
        size: int = 25,
        *,
        include: Genes = None,
        exclude: Genes = None,
        positive: bool = False,
        min_per_class: int = 0,
        class_weight: ClassWeightLike = None,
        normalize: bool | None = None,
        cv: CVLike | None = 5,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
    ) -> None:
        self.size = size
        self.include: Any = include
        self.exclude = exclude
        self.positive = positive
        self.min_per_class = min_per_class
        self.class_weight = class_weight
        self.normalize = normalize
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: TableLike,
        y: TargetLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the genes, judge that choice in folds, and fit the classifier.

        Parameters
        ----------
        X : AnnData, sparse matrix, array or data frame of shape (cells, genes)
            Counts, or values that are already normalized.
        y : array of shape (cells,), or str
            Each cell's class. For an AnnData, this and the next two may name columns of `obs`.
        sample_weight : array of shape (cells,), optional
            How much each cell counts. Only the ratios matter.
        groups : array of shape (cells,), optional
            Cells with one label, such as a donor's, stay in one fold.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(X, *from_obs(X, y=y, sample_weight=sample_weight, groups=groups))
        if is_annotated(X) and self._normalization.centred:
            cure = "Give values that start at 0, such as those of raw.to_adata()."
            warnings.warn(f"{CENTRED} {cure}", stacklevel=2)
        return self

    def _fit(
        self, X: TableLike, y: TargetLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> list[Fold]:
        seed = as_seed(self.random_state)
        size = as_count(self.size, "size")
        normalize = as_flag(False if self.normalize is None else self.normalize, "normalize")
        check_jobs(self.n_jobs)
        gaps = None
        if isinstance(X, Encoded):  # by `analyze`
            gaps = X.gaps
            X = X.X
        stored_names = _stored_names(X)
        values = self._numbers(X, reset=True)[0]
        check_values(values, self._column_names)
        plain = as_weights(sample_weight, values.shape[0])
        codes, labels, weights = self._check_response(y, plain)
        wanted = self._constraints(size, len(labels), stored_names)
        groups = as_groups(groups, len(codes))
        scale = Normalization.of(values, normalize, log=self.normalize is None)
        values = as_real(scale.apply(_as_array(values)))
        data = Dataset(values, codes, weights, labels=labels, groups=groups, gaps=gaps)
        panel = choose_panel(data, wanted)
        if np.count_nonzero(panel.promised >= 0) < wanted.min_per_class * len(labels):
            raise ValueError(
                f"The genes that must be in leave too few of the {size} places to give each class "
                f"{wanted.min_per_class}. Ask for a larger panel, or fewer for each class."
            )
        bare = panel.promised[_is_low(panel)]
        if self.positive and len(bare):
            raise ValueError(
                f"Too few genes are high in {labels.tolist()[bare[0]]!r} to give it "
                f"{wanted.min_per_class}. Ask for fewer for each class, or allow low markers too."
            )
        folds = [] if self.cv is None else held_out(data, wanted, self.cv, seed, self.n_jobs)
        self._describe(panel, plain * (weights > 0), seed)
        self._scores, self._confusion = scores(folds, codes, plain) if folds else (None, None)
        ((coef, self.intercept_),) = refits(on_genes(data, panel.genes, seed), [size])
        self.classes_ = labels
        self._normalization = scale
        self.encoder_ = None
        self.coef_ = np.zeros((len(labels), values.shape[1]))
        self.coef_[:, panel.genes] = coef
        return folds

    def _describe(self, panel: Panel, weights: np.ndarray, seed: int) -> None:
        self._genes = panel.genes
        self._alternatives = panel.alternatives
        self._likeness = panel.likeness
        moments = panel.moments
        data = moments.data
        self._signs = np.maximum(moments.signs[panel.genes], 1 if self.positive else -1)
        self._signs = np.where(panel.promised >= 0, np.where(_is_low(panel), -1, 1), self._signs)
        self._owners = marked_classes(panel, self._signs, seed)
        self._means = moments.means[:, panel.genes]
        self._shares = np.bincount(data.y, weights)
        members = sparse.csr_array((weights / self._shares[data.y], (data.y, range(len(weights)))))
        detected = members @ (data.X[:, panel.genes] > 0)
        self._detection = np.minimum(dense_columns(detected, np.arange(len(panel.genes))), 1)
        too_few = np.bincount(data.y, weights > 0) < FEWEST_CELLS
        self._means[too_few] = self._detection[too_few] = np.nan

    def _constraints(self, size: int, n_classes: int, stored_names: list[str]) -> Constraints:
        names = names_or_positions(self._column_names, self.n_features_in_)
        include = _positions(self.include, names, "include")
        exclude = _positions(self.exclude, names, "exclude")
        if both := set(include) & set(exclude):
            raise ValueError(f"{names[min(both)]!r} is in both include and exclude; choose one.")
        unwanted = {names[j] for j in exclude}  # a name stands for every gene that has it
        twins = {j for j, name in enumerate(stored_names) if name in unwanted}
        exclude = list(twins.union(exclude).difference(include))
        count = len(names) - len(exclude)
        if size > count:
            raise ValueError(
                f"A panel of {size} needs as many genes, but there are only {count} feature(s) to "
                "choose from. Ask for fewer."
            )
        least = as_count(self.min_per_class, "min_per_class", low=0)
        if len(include) > size:
            raise ValueError(f"A panel of {size} cannot hold {len(include)} genes that must be in.")
        allowed = ~np.isin(np.arange(len(names)), exclude)
        if least * n_classes > size:
            raise ValueError(
                f"{least} for each of {n_classes} classes makes {least * n_classes} genes, more "
                f"than the panel's {size}. Ask for a larger panel, or fewer for each class."
            )
        return Constraints(
            size=size,
            include=include,
            allowed=allowed,
            positive=as_flag(self.positive, "positive"),
            min_per_class=least,
        )


def _is_low(panel: Panel) -> np.ndarray:
    """Which genes count towards a class's least number by being below average in it."""
    means = panel.moments.centred[panel.promised, panel.genes]
    return (panel.promised >= 0) & (means < 0) & (panel.moments.total[panel.genes] > 0)


def _stored_names(X: TableLike) -> list[str]:
    """Before any repeats are numbered."""
    if is_annotated(X):
        return gene_names(X)
    return list(map(str, as_pandas(X).columns)) if is_frame(X) else []


def _as_array(X: Matrix) -> Matrix:
    """For SciPy's matrix classes, `**` is a matrix power."""
    if not sparse.issparse(X):
        return X
    return sparse.csc_array(X) if X.format == "csc" else sparse.csr_array(X)


def _positions(given: Genes, names: list[str], role: str) -> list[int]:
    """Of genes given by name or by position, or as a mask."""
    if given is None:
        return []
    genes = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if len(genes) == len(names) and all(isinstance(gene, bool | np.bool_) for gene in genes):
        return np.flatnonzero(genes).tolist()
    known = {name: j for j, name in enumerate(names)}
    found = []
    for gene in genes:
        if str(gene) in known:
            found.append(known[str(gene)])
        elif (
            isinstance(gene, int | np.integer) and type(gene) is not bool and 0 <= gene < len(names)
        ):
            found.append(int(gene))
        else:
            found.append(find_column(names, str(gene), role))
    return list(dict.fromkeys(found))
