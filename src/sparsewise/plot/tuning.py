"""What cross-validation found."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from sparsewise._checks import ScoringLike
from sparsewise.plot import canvas
from sparsewise.plot.inputs import Estimator, fitted, refusal

Results = dict[str, np.ndarray]

MOST_FAMILIES = len(canvas.COLOURS)
ERROR = "prediction error"
OPENING = 4  # standard errors of the chosen score that are always in view


class Tuning(NamedTuple):
    """What a search found."""

    results: Results  # as in `cv_results_`
    best: int
    score_name: str = ERROR
    is_error: bool = True  # which the search negates, and the picture shows as it is
    max_overlap: float | None = None

    @property
    def sign(self) -> int:
        return -1 if self.is_error else 1


def cross_validation(cv_model: Estimator, /, ax: Axes | None = None) -> Axes:
    """Draw the held-out error against alpha, with a band of one standard error.

    Under a `scoring` for which higher is better, such as accuracy, it draws that score.

    A dotted line marks the chosen model, and the top counts nonzero coefficients. A nonoverlap
    model has a curve for each pair of `ldd` and `exclusive`, and an L1 model for each `l1_ratio`;
    the band and the counts belong to the chosen one, and only the ten best are drawn. Results far
    worse than that of the largest alpha run off the edge, so that they do not flatten the rest.
    With `prune=True`, each refit is a diamond at the alpha where the lasso has as many variables.

    Parameters
    ----------
    cv_model : estimator
        A fitted one of this library whose name ends in CV, alone or last in a pipeline.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on. `ax.figure.savefig(file)` saves the picture.

    Examples
    --------
    >>> import sparsewise as sw
    >>> X, y, coef = sw.datasets.make_sparse_regression(100, n_features=20, random_state=0)
    >>> ax = sw.plot.cross_validation(sw.L1RegressorCV(cv=3).fit(X, y))
    >>> ax.get_xlabel()
    'penalty (alpha)'
    """
    tuning = _tuning(cv_model, "cross_validation", "alpha", "an estimator whose name ends in CV")
    return draw_cross_validation(tuning, canvas.axes(ax))


def draw_cross_validation(tuning: Tuning, ax: Axes) -> Axes:
    """The picture of `cross_validation`."""
    results = tuning.results
    best = tuning.best
    alphas = results["alpha"]
    errors = results["sem_test_score"]
    scores = _finite_scores(results)
    shown = tuning.sign * scores
    is_refit = np.isfinite(results.get("threshold", np.full(len(alphas), np.nan)))
    families = _families(results, best)
    refits = families[0][1][is_refit[families[0][1]]]
    families = [(label, rows[~is_refit[rows]]) for label, rows in families]
    for k, (label, rows) in enumerate(families[:MOST_FAMILIES]):
        width, layer = (1, 2) if k else (1.8, 3)  # the chosen family is bolder, and on top
        ax.plot(
            alphas[rows],
            shown[rows],
            color=canvas.COLOURS[k] if k else canvas.INK,
            label=label,
            linewidth=width,
            zorder=layer,
        )
    rows = families[0][1]
    colour = canvas.INK
    band = shown[rows] - errors[rows], shown[rows] + errors[rows]
    band_label = "± 1 standard error" if np.any(errors > 0) else None
    ax.fill_between(alphas[rows], *band, color=colour, alpha=0.15, linewidth=0, label=band_label)
    if len(refits):
        ax.plot(
            alphas[refits], shown[refits], "D", c="0.15", mfc="none", ms=5, label="pruned refits"
        )
    ax.plot(alphas[best], shown[best], "D" if is_refit[best] else "o", color=colour, zorder=4)
    canvas.alpha_axis(ax, alphas)
    canvas.mark_chosen(ax, alphas[best])
    _frame_scores(ax, tuning, min(scores[rows[0]], scores[best]), np.nanmedian(scores[rows]))
    canvas.count_along_top(ax, alphas[rows], results["n_selected"][rows])
    return _with_legend(ax)


def tradeoff(cv_model: Estimator, /, ax: Axes | None = None) -> Axes:
    """Draw each candidate's held-out error or score against its overlap.

    The steps show the best score within each limit on overlap, which is what `max_overlap` gives
    under `rule="min"`. A star marks the chosen model, with its standard error. Candidates far
    worse than the steps run off the edge, and past ten pairs of `ldd` and `exclusive` the rest are
    grey.

    Parameters
    ----------
    cv_model : NonoverlapClassifierCV or NonoverlapRegressorCV
        Fitted, alone or as the last step of a pipeline.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on. `ax.figure.savefig(file)` saves the picture.

    Examples
    --------
    >>> import sparsewise as sw
    >>> X, y, coef = sw.datasets.make_nonoverlap_classes(200, n_classes=3, random_state=1)
    >>> model = sw.NonoverlapClassifierCV(alphas=[0.1, 0.03], ldds=[0], exclusives=[0, 0.1], cv=2)
    >>> ax = sw.plot.tradeoff(model.fit(X, y))
    >>> ax.get_xlabel()
    'share of variables in common'
    """
    wanted = "a NonoverlapClassifierCV or a NonoverlapRegressorCV"
    return draw_tradeoff(_tuning(cv_model, "tradeoff", "overlap", wanted), canvas.axes(ax))


def draw_tradeoff(tuning: Tuning, ax: Axes) -> Axes:
    """The picture of `tradeoff`."""
    results = tuning.results
    best = tuning.best
    shared = results["overlap"]
    scores = _finite_scores(results)
    shown = tuning.sign * scores
    for k, (label, rows) in enumerate(_families(results, best)):
        style = {"color": canvas.COLOURS[k], "label": label} if k < MOST_FAMILIES else {"c": "0.7"}
        ax.plot(shared[rows], shown[rows], "o", markersize=4, alpha=0.8, **style)
    order = np.lexsort((-scores, shared))
    frontier = np.fmax.accumulate(scores[order])
    steps = shared[order], tuning.sign * frontier
    ax.step(*steps, where="post", c="0.5", zorder=1, label="best within the limit")
    error = results["sem_test_score"][best]
    ax.errorbar(shared[best], shown[best], error, fmt="k*", ms=11, elinewidth=1, label="chosen")
    if tuning.max_overlap is not None:
        ax.axvline(tuning.max_overlap, color="0.2", linestyle="--", linewidth=1, label="your limit")
    ax.set_xlabel("share of variables in common")
    ax.set_xlim(left=-0.03 * ax.get_xlim()[1])
    _frame_scores(ax, tuning, np.fmin(frontier[0], scores[best]), np.nanquantile(scores, 0.7))
    return _with_legend(ax)


def _with_legend(ax: Axes) -> Axes:
    ax.legend(fontsize="small", framealpha=0.9, edgecolor="0.8", fancybox=False)
    return canvas.with_labels_in_view(ax)


def _tuning(thing: Estimator, function: str, column: str, wanted: str) -> Tuning:
    model = fitted(thing)[0]
    if column not in getattr(model, "cv_results_", ()):
        model = getattr(model, "estimator_", model)  # a StabilitySelector's
    if column not in getattr(model, "cv_results_", ()):
        raise refusal(function, wanted, model)
    name, is_error = _score_name(model.rule, model.scoring)
    limit = getattr(model, "max_overlap", None)
    return Tuning(
        model.cv_results_, model.best_index_, score_name=name, is_error=is_error, max_overlap=limit
    )


def _finite_scores(results: Results) -> np.ndarray:
    return np.ma.masked_invalid(results["mean_test_score"]).filled(np.nan)


def _families(results: Results, best: int) -> list[tuple[str | None, np.ndarray]]:
    """The candidates of each path down alpha: first the chosen one's, and then by best score."""
    if not (names := [name for name in ("ldd", "exclusive", "l1_ratio") if name in results]):
        return [(None, np.arange(len(results["alpha"])))]
    settings, family = np.unique([results[name] for name in names], axis=1, return_inverse=True)
    found = [
        (
            ", ".join(f"{name} {value:.2g}" for name, value in zip(names, values, strict=True)),
            np.flatnonzero(family == k),
        )
        for k, values in enumerate(settings.T)
    ]
    scores = np.nan_to_num(results["mean_test_score"], nan=-np.inf)
    return [*sorted(found, key=lambda entry: (best not in entry[1], -scores[entry[1]].max()))]


def _score_name(rule: str, scoring: ScoringLike) -> tuple[str, bool]:
    """And whether it is an error."""
    if rule == "ebic":
        return "extended BIC", True
    if scoring is None:
        return ERROR, True
    name = scoring if isinstance(scoring, str) else "score"
    return f"held-out {name.removeprefix('neg_').replace('_', ' ')}", name.startswith("neg_")


def _frame_scores(ax: Axes, tuning: Tuning, lowest: float, typical: float) -> None:
    """Label the scores. Show `typical`, and as far below `lowest` as the best is above it."""
    results = tuning.results
    sign = tuning.sign
    highest = np.nanmax(results["mean_test_score"])
    error = results["sem_test_score"]
    depth = max(highest - lowest, OPENING * error[tuning.best], 1.1 * (lowest - typical))
    if depth > 0 and lowest - depth > min(sign * np.array(ax.get_ylim())) and np.isfinite(depth):
        ends = lowest - depth, highest + max(depth / 8, 1.5 * error[tuning.best])
        ax.set_ylim(*sorted(sign * end for end in ends))
    ax.set_ylabel(f"{tuning.score_name}\n({'lower' if tuning.is_error else 'higher'} is better)")
    canvas.plain_numbers(ax.yaxis)
    ax.spines[["top", "right"]].set_visible(False)
