"""What every tracer yields, and what it promises."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

RUNNING, ARRIVED, FULL, STALLED, SEPARABLE = range(5)


class Vertices(NamedTuple):
    """Consecutive vertices, in the units of Z."""

    members: np.ndarray
    alphas: np.ndarray
    coefs: np.ndarray  # (vertices, members)
    intercepts: np.ndarray
    gaps: np.ndarray
    optimal: np.ndarray
    # Rows of (vertex, sample): the sample crosses a knot where the segment to that vertex begins.
    crossings: np.ndarray = np.empty((0, 2), np.intp)

    def pick(self, vertices: slice | np.ndarray) -> "Vertices":
        """Some of the vertices, without the crossings."""
        return Vertices._make([self.members, *(v[vertices] for v in self[1:6]), self.crossings[:0]])


class Tracer(Protocol):
    status: int

    @property
    def alpha(self) -> float:
        """That of the last vertex."""

    def start(self) -> Vertices:
        """Fit the unpenalized variables, and find the alpha at which the first other one enters."""

    def follow(self, end: float, most: int) -> Iterator[Vertices]:
        """Yield the path down to `end`, or until more than `most` coefficients would be nonzero."""
