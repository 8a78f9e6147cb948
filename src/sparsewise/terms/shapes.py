"""The curves and pairs of a fitted model, whose coefficients mean something only together."""

from typing import TypeAlias

import numpy as np

from sparsewise.terms.base import Term
from sparsewise.terms.curves import Curve
from sparsewise.terms.encoding import Encoding
from sparsewise.terms.numbers import Numbers
from sparsewise.terms.pairs import Pair

Shape: TypeAlias = Curve | Pair


def has_shapes(encoding: Encoding) -> bool:
    return any(isinstance(term, Shape) for term in encoding.terms)


def linear_part(encoding: Encoding) -> Encoding:
    return Encoding(encoding.names, [t for t in encoding.terms if not isinstance(t, Shape)])


def shapes_of(encoding: Encoding, coef: np.ndarray) -> list[tuple[Shape, np.ndarray]]:
    """Each curve and pair that `coef` uses, with its part of the last axis."""
    if not has_shapes(encoding):
        return []
    places = {variable: k for k, variable in enumerate(encoding.variables)}
    found = [
        (term, coef[..., [places[variable] for variable in term.variables]])
        for term in encoding.terms
        if isinstance(term, Shape)
    ]
    return [(term, own) for term, own in found if own.any()]


def curve_records(encoding: Encoding, coef: np.ndarray) -> dict[str, dict[str, list]]:
    shapes = shapes_of(encoding, coef)
    return {term.name: term.record(own) for term, own in shapes if isinstance(term, Curve)}


def pair_records(encoding: Encoding, coef: np.ndarray) -> list[dict[str, list]]:
    return [term.record(own) for term, own in shapes_of(encoding, coef) if isinstance(term, Pair)]


def summed(encoding: Encoding, coef: np.ndarray) -> tuple[Encoding, np.ndarray]:
    """The same model, in which a shape is one variable for each response, with coefficient 1.

    Its corners then count as no variables of their own, and its spread is that of its effect. A
    column that has a curve loses its straight variable, which the model does not use.
    """
    if not has_shapes(encoding):
        return encoding, coef
    by_variable = dict(zip(encoding.variables, coef.T, strict=True))
    straight = set(encoding.names) - {curve.name for curve in encoding.terms_of(Curve)}
    terms: list[Term] = []
    for term in encoding.terms:
        if isinstance(term, Numbers):
            terms += filter(None, [term.select(straight)])
        elif isinstance(term, Shape):
            own = np.column_stack([by_variable[variable] for variable in term.variables])
            users = own.any(axis=1) if own.any() else np.arange(len(coef)) == 0
            terms.append(term.summed(own[users]))
            by_variable |= zip(terms[-1].variables, np.eye(len(coef))[users], strict=True)
        else:
            terms.append(term)
    shorter = Encoding(encoding.names, terms)
    return shorter, np.column_stack([by_variable[variable] for variable in shorter.variables])
