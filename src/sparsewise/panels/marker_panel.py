"""A fixed budget of genes that tell cell types apart."""

import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse

from sparsewise._checks import as_count, as_flag, as_seed
from sparsewise.data.annotated import from_obs, gene_names, is_annotated
from sparsewise.data.checks import as_groups, as_weights
from sparsewise.data.counts import CENTRED, Normalization, as_real, check_values
from sparsewise.data.dataset import Dataset
from sparsewise.data.frames import as_pandas, is_frame
from sparsewise.data.names import find_column, names_or_positions
from sparsewise.panels.base import FittedPanel
from sparsewise.panels.curve import Fold, held_out, scores
from sparsewise.panels.greedy import Constraints, Panel, choose_panel
from sparsewise.panels.markers import marked_classes
from sparsewise.panels.moments import dense_columns
from sparsewise.panels.refit import on_genes, refits
from sparsewise.selection.runner import check_jobs
from sparsewise.terms.encoding import Encoded


class MarkerPanel(FittedPanel):
    """Exactly `size` genes that tell the classes apart, and a classifier that needs only those.

    Each step adds the gene that best parts the pairs of classes that are still confused, allowing
    for the genes already chosen. A sparse X stays sparse. New cells are matched by the genes'
    names, and need only those of the panel.

    Parameters
    ----------
    size : int, default=25
    include, exclude : names or positions of genes, optional
        What must be in the panel, where it comes first; and what must not.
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
    classes_ : the labels, sorted.
    coef_, intercept_ : of the multinomial classifier, on the values after `normalize`.
    """

    def __init__(
        self,
        size: int = 25,
        *,
        include: Any = None,
        exclude: Any = None,
        positive: bool = False,
        min_per_class: int = 0,
        class_weight: Any = None,
        normalize: bool | None = None,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.size = size
        self.include = include
        self.exclude = exclude
        self.positive = positive
        self.min_per_class = min_per_class
        self.class_weight = class_weight
        self.normalize = normalize
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose from the columns of an AnnData, sparse matrix, array or data frame.

        Cells with one value of `groups`, such as a donor's, stay in one fold. For an AnnData, `y`
        and `groups` may name columns of `obs`.
        """
        self._fit(X, *from_obs(X, y=y, sample_weight=sample_weight, groups=groups))
        if is_annotated(X) and self._normalization.centred:
            cure = "Give values that start at 0, such as those of raw.to_adata()."
            warnings.warn(f"{CENTRED} {cure}", stacklevel=2)
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> list[Fold]:
        seed, size = as_seed(self.random_state), as_count(self.size, "size")
        normalize = as_flag(False if self.normalize is None else self.normalize, "normalize")
        check_jobs(self.n_jobs)
        X, gaps = X[:2] if isinstance(X, Encoded) else (X, None)
        stored_names, X = _stored_names(X), self._numbers(X, reset=True)[0]
        check_values(X, self._column_names)
        plain = as_weights(sample_weight, X.shape[0])
        codes, labels, weights = self._check_response(y, plain)
        wanted = self._constraints(size, len(labels), stored_names)
        groups = as_groups(groups, len(codes))
        scale = Normalization.of(X, normalize, log=self.normalize is None)
        X = as_real(scale.apply(_as_array(X)))
        data = Dataset(X, codes, weights, labels=labels, groups=groups, gaps=gaps)
        panel = choose_panel(data, wanted)
        if np.count_nonzero(panel.promised >= 0) < wanted.min_per_class * len(labels):
            raise ValueError(
                f"The genes that must be in leave too few of the {size} places to give each class "
                f"{wanted.min_per_class}. Ask for a larger panel, or fewer for each class."
            )
        if self.positive and len(bare := panel.promised[_is_low(panel)]):
            raise ValueError(
                f"Too few genes are high in {labels.tolist()[bare[0]]!r} to give it "
                f"{wanted.min_per_class}. Ask for fewer for each class, or allow low markers too."
            )
        folds = [] if self.cv is None else held_out(data, wanted, self.cv, seed, self.n_jobs)
        self._describe(panel, plain * (weights > 0), seed)
        self._scores, self._confusion = scores(folds, codes, plain) if folds else (None, None)
        ((coef, self.intercept_),) = refits(on_genes(data, panel.genes, seed), [size])
        self.classes_, self._normalization, self.encoder_ = labels, scale, None
        self.coef_ = np.zeros((len(labels), X.shape[1]))
        self.coef_[:, panel.genes] = coef
        return folds

    def _describe(self, panel: Panel, weights: np.ndarray, seed: int) -> None:
        self._genes, _, self._alternatives, self._likeness, moments = panel
        data = moments.data
        self._signs = np.maximum(moments.signs[panel.genes], 1 if self.positive else -1)
        self._signs = np.where(panel.promised >= 0, np.where(_is_low(panel), -1, 1), self._signs)
        self._owners = marked_classes(panel, self._signs, seed)
        self._means, self._shares = moments.means[:, panel.genes], np.bincount(data.y, weights)
        members = sparse.csr_array((weights / self._shares[data.y], (data.y, range(len(weights)))))
        detected = members @ (data.X[:, panel.genes] > 0)
        self._detection = np.minimum(dense_columns(detected, np.arange(len(panel.genes))), 1)

    def _constraints(self, size: int, n_classes: int, stored_names: list[str]) -> Constraints:
        names = names_or_positions(self._column_names, self.n_features_in_)
        include, exclude = (_positions(getattr(self, k), names, k) for k in ("include", "exclude"))
        if both := set(include) & set(exclude):
            raise ValueError(f"{names[min(both)]!r} is in both include and exclude; choose one.")
        unwanted = {names[j] for j in exclude}  # a name stands for every gene that has it
        twins = {j for j, name in enumerate(stored_names) if name in unwanted}
        exclude = list(twins.union(exclude).difference(include))
        if size > (count := len(names) - len(exclude)):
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
        return Constraints(size, include, allowed, as_flag(self.positive, "positive"), least)


def _is_low(panel: Panel) -> np.ndarray:
    """Which genes count towards a class's least number by being below average in it."""
    means = panel.moments.centred[panel.promised, panel.genes]
    return (panel.promised >= 0) & (means < 0) & (panel.moments.total[panel.genes] > 0)


def _stored_names(X: Any) -> list[str]:
    """Before any repeats are numbered."""
    if is_annotated(X):
        return gene_names(X)
    return list(map(str, as_pandas(X).columns)) if is_frame(X) else []


def _as_array(X: Any) -> Any:
    """For SciPy's matrix classes, `**` is a matrix power."""
    if not sparse.issparse(X):
        return X
    return sparse.csc_array(X) if X.format == "csc" else sparse.csr_array(X)


def _positions(given: Any, names: list[str], role: str) -> list[int]:
    """Of genes given by name or by position, or as a mask."""
    genes: list[Any] = [] if given is None else [given] if np.isscalar(given) else list(given)
    if len(genes) == len(names) and all(isinstance(gene, bool | np.bool_) for gene in genes):
        return np.flatnonzero(genes).tolist()
    known, found = {name: j for j, name in enumerate(names)}, []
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
