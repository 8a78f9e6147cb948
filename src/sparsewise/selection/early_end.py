"""When a search may leave out the rest of its path.

Most of a path's time goes to its largest models, which are seldom the best. So a search first goes
as far as a model of some size, and on only if a better one may lie beyond.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from sparsewise.data.dataset import Dataset
from sparsewise.path.fits import Fits
from sparsewise.path.result import Path
from sparsewise.path.tasks import Task
from sparsewise.selection.alphas import unit_ratio
from sparsewise.selection.search import Results
from sparsewise.selection.shape_screen import derivatives

FIRST_SIZE = 250
GROWTH = 3  # from one size to the next, so that starting again wastes little
# The last model must be this many times as large as the best, and worse by so many standard errors.
OVERSHOOT = 2.0
CLEARLY = 2.0
MOST_JOINT = 4000  # columns, whose Gram matrix is then 128 MB


def trial_sizes(room: int, smallest: float) -> list[int]:
    """The numbers of penalized variables to stop at, one after another."""
    sizes = [min(FIRST_SIZE, room)]
    while 2 * sizes[-1] <= room:
        sizes.append(min(GROWTH * sizes[-1], room))
    return sizes if sizes[0] >= smallest else []


def may_end(task: Task, data: Dataset, norms: np.ndarray, fits: Fits, results: Results) -> bool:
    """Whether the end is well past the best model, and no reason is known to expect another."""
    best = int(results["mean_test_score"].argmax())
    falls = [row[best] - row[-1] for name, row in results.items() if name.startswith("split")]
    with np.errstate(all="ignore"):  # a score may be infinite
        is_worse = np.mean(falls) > CLEARLY * np.std(falls) / np.sqrt(len(falls) - 1)
    sizes = (fits.sizes - fits.sizes[0]) / len(fits.coefs)
    if not (is_worse and sizes[-1] >= OVERSHOOT * sizes[best]):
        return False
    # A column in small units enters late. Once a wide table's model is filling up, it is too late.
    n_rows, width = int(np.count_nonzero(data.weights)), len(norms)
    is_full = width >= n_rows and 5 * sizes[-1] > n_rows
    delay = unit_ratio(norms, task.options.factors, waits_for_all=not is_full)
    if fits.alphas[-1] >= delay * fits.alphas[best]:
        return False
    return width >= min(n_rows, MOST_JOINT) or not _all_do_better(task, data, fits, best)


def _all_do_better(task: Task, data: Dataset, fits: Fits, best: int) -> bool:
    """Columns that nearly cancel enter very late, but a regression on all columns finds them.

    It is of the best model's residuals, and is judged by generalized cross-validation.
    """
    (predictors,) = fits.pick(np.array([best])).predictors(data.X)
    gradients = derivatives(task.loss, data, predictors[:, :, 0])[0]
    design = task.options.design(data)
    n_rows = np.count_nonzero(data.weights)
    for gradient, coefs in zip(gradients, fits.coefs, strict=True):
        residuals = gradient / np.where(data.weights > 0, data.weights, 1.0)
        gram, pulls = design.normal_equations(residuals)
        gram[np.diag_indices(len(gram))] += 1e-10 * gram.diagonal() + (design.norms == 0)
        try:
            explained = pulls @ cho_solve(cho_factor(gram, overwrite_a=True), pulls)
        except LinAlgError:
            return True
        total = data.weights @ residuals**2
        free = n_rows - np.diff(coefs.indptr)[best]
        if (total - explained) * free**2 < total * (n_rows - np.count_nonzero(design.norms)) ** 2:
            return True
    return False


def as_ended_early(paths: list[Path]) -> list[Path]:
    """The limit was the search's own, and it is `alpha_min_ratio` that makes it go on."""
    return [
        replace(path, stop_reason="alpha_min_ratio") if path.stop_reason == "max_features" else path
        for path in paths
    ]
