"""The smaller and larger models that the report's slider shows, all of the analysis's own kind."""

from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import clone

from sparsewise._text import visible
from sparsewise.estimators.nonoverlap.classifier import NonoverlapClassifier
from sparsewise.path.fits import Fits
from sparsewise.report.findings import Findings
from sparsewise.report.slider import Label, Models, Slider, pack
from sparsewise.report.term_tables import figure_names, figures_legend, term_listing
from sparsewise.solvers.nonoverlap.problem import MultiResponseProblem
from sparsewise.solvers.nonoverlap.reassignment import can_reassign, reassign
from sparsewise.solvers.nonoverlap.solver import Solution
from sparsewise.tables.table import Table
from sparsewise.terms.shapes import has_shapes

SMALL_TABLE = 1e6  # in rows times coefficients
DEPTH, SMALL_DEPTH = 4, 20  # refits end at so many times less than the chosen alpha
EXTRA_REFITS = 16  # between the grid's models, for a small table
CLOSEST = 1.01  # the ratio of two alphas that no refit is tried between


class _Reassigned(NonoverlapClassifier):
    """With the tuned classifier's second pass, so that neighbours are like the chosen model."""

    def _set_fit(
        self, problem: MultiResponseProblem, solution: Solution, columns: np.ndarray | None
    ) -> Self:
        self._is_revised = can_reassign(solution, len(problem.solver.design.weights))
        if self._is_revised:
            solution = reassign(problem.solver, solution, self.tol)
        return super()._set_fit(problem, solution, columns)


def slider_for(findings: Findings, table: Table | None) -> Slider | None:
    """None if nothing beat chance, since a larger model would then only look like a finding."""
    if not findings.beats_null or not (findings.choice.paths or table is not None):
        return None
    encoding = findings.model.encoding
    if has_shapes(encoding):  # the other models have other corners
        return None
    models, width = _models(findings, table), len(encoding.owners)

    def label(position: int) -> Label:
        response, j = divmod(position, width)
        name, step, variable = findings.shown_labels[j], 1.0, encoding.variables[j]
        if (size := findings.level_sizes.get(variable)) is not None:
            name, step = findings.contrast(variable, name)
        return Label(response, name, float(findings.scales[j]), size, step)

    data, figures = pack(models, label), figure_names(findings)
    if all(term["rows"] is None for term in data["terms"]):
        del figures["rows"]
    own = findings.choice.intercept * findings.tuned.units
    if not (findings.words.has_intercept and np.array_equal(own, findings.model.intercept)):
        # The outcome has worked out its own, which the other models lack.
        data["intercepts"] = []
    data |= {
        "columns": list(figures.items()),
        "responses": list(map(visible, findings.responses)),
        "units": [findings.unit(k) for k in range(len(findings.responses))],
    }
    listing = term_listing(findings)
    header = [*listing.header[: listing.names], *figures.values()]
    legend = "Only the chosen model is scored, tested and printed. "
    if findings.choice.pruned:
        legend += "It was pruned and fitted again, while this is the plain lasso's. "
    if findings.choice.relaxed:
        legend += "It was fitted again under a lighter penalty, and the others were not. "
    legend += figures_legend(findings, refitted=findings.choice.reassigned)
    return Slider(listing._replace(header=header, rows=[], legend=legend), data)


def _models(findings: Findings, table: Table | None) -> Models:
    paths = findings.choice.paths
    if len(paths) == 1:
        fits = Fits(paths[0].alphas, [paths[0].coefs], paths[0].intercepts[None])
    elif paths:
        fits = Fits.along(paths, findings.choice.results["alpha"])
    else:
        assert table is not None
        fits = _refits(findings, table)
    units = np.array([findings.unit(k) for k in range(len(fits.coefs))])
    coefs = sparse.hstack(
        [coef * unit for coef, unit in zip(fits.coefs, units, strict=True)], "csr"
    )
    exact = len(paths) == 1 and bool(paths[0].exact)
    return _with_chosen(findings, Models(fits.alphas, coefs, fits.intercepts.T * units, 0, exact))


def _with_chosen(findings: Findings, models: Models) -> Models:
    """The model itself takes the place of its twin, or else goes between its neighbours."""
    alpha, model = findings.choice.result("alpha"), findings.model
    coef, intercept = model.coef, model.intercept
    if findings.choice.pruned:  # which is off the path, so the lasso of its size holds its place
        coef, constant = findings.choice.paths[0].at(alpha)
        intercept = np.atleast_1d(constant)
    own = sparse.csr_array(coef.reshape(1, -1))
    before = after = int(np.searchsorted(-models.alphas, -alpha))
    if len(twins := np.flatnonzero(models.alphas == alpha)):
        distances = [abs(models.coefs[[k]] - own).max() for k in twins]
        before = int(twins[np.argmin(distances)])
        after = before + 1
    return Models(
        np.concatenate([models.alphas[:before], [alpha], models.alphas[after:]]),
        sparse.vstack([models.coefs[:before], own, models.coefs[after:]], "csr"),
        np.vstack([models.intercepts[:before], intercept, models.intercepts[after:]]),
        before,
        models.exact,
    )


def _refits(findings: Findings, table: Table) -> Fits:
    """For a model with no path: down the grid that was searched, at its other chosen strengths."""
    choice, model = findings.choice, findings.model
    X = table.X if sparse.issparse(table.X) else model.encoding.encode(table.X).X
    y, plain = model.outcome.response(table), findings.tuned.plain
    if y.ndim > 1:
        y = y / findings.tuned.units
    assert plain is not None
    chosen = choice.result("alpha")
    found = {chosen: (sparse.csr_array(choice.coef), choice.intercept)}
    if choice.reassigned:
        plain = _Reassigned(**plain.get_params())

    def refit(alpha: float) -> None:
        fitted = clone(plain).set_params(alpha=alpha).fit(X, y, table.weights)
        if not choice.reassigned or fitted._is_revised:
            found[alpha] = sparse.csr_array(fitted.coef_), fitted.intercept_

    small = len(y) * choice.coef.size <= SMALL_TABLE
    grid = choice.results["alpha"][choice.own_grid].tolist()
    if chosen == min(grid):  # so that some models are larger
        grid += [chosen / 2, chosen / 4]
    for alpha in grid:
        if chosen != alpha >= chosen / (SMALL_DEPTH if small else DEPTH):
            refit(alpha)
    # Where the grid adds several terms at once, look between; near the chosen model first.
    for _ in range(EXTRA_REFITS if small else 0):
        middles = [
            np.sqrt(low * high)
            for low, high in pairwise(sorted(found))
            if found[low][0].nnz - found[high][0].nnz > 1 and high > CLOSEST * low
        ]
        if middles:
            refit(float(min(middles, key=lambda alpha: abs(np.log(alpha / chosen)))))
    alphas = sorted(found, reverse=True)
    return Fits.of(alphas, [found[alpha] for alpha in alphas])
