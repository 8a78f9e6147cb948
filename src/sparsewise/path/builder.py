"""Collect a tracer's vertices into a `Path` in the units of X."""

import numpy as np
from scipy import sparse

from sparsewise._checks import Names, warn_not_optimal
from sparsewise.design import Design
from sparsewise.losses.catalogue import implementation
from sparsewise.path.options import Options
from sparsewise.path.refiner import Refiner
from sparsewise.path.result import Path
from sparsewise.solvers.vertices import ARRIVED, FULL, RUNNING, SEPARABLE, STALLED, Vertices


class PathBuilder:
    def __init__(self, design: Design, options: Options) -> None:
        has_intercept = implementation(options.loss).has_intercept
        self.mean = design.mean * options.flips if has_intercept else np.zeros_like(design.mean)
        self.scale = design.scale * options.flips
        self.options = options
        self.parts: list[tuple[np.ndarray, ...]] = []
        self.count = 0
        self.status = RUNNING
        self.optimal = True

    @property
    def proved(self) -> bool:
        return self.optimal and self.status != STALLED

    def add(self, block: Vertices) -> None:
        used = np.flatnonzero(block.coefs.any(axis=0))
        order = used[np.argsort(block.members[used])]
        members = block.members[order]
        coefs = block.coefs.take(order, axis=1)
        norms = self.options.penalty(members, coefs)
        coefs /= self.scale[members]
        stored = coefs != 0
        columns = np.broadcast_to(members.astype(np.int32), coefs.shape)[stored]
        intercepts = block.intercepts - coefs @ self.mean[members]
        crossings = block.crossings + np.array([self.count - 1, 0])
        vertices = block.alphas, norms, intercepts, block.gaps, block.optimal
        self.parts.append((*vertices, crossings, stored.sum(axis=1), columns, coefs[stored]))
        self.count += len(block.alphas)
        self.optimal &= bool(block.optimal.all())

    def finish(self, names: Names, *, on_grid: bool, refiner: Refiner | None = None) -> Path:
        """Join the parts, and warn of anything not proved. A `refiner` solves off the grid."""
        joined = map(np.concatenate, zip(*self.parts, strict=True))
        alphas, norms, intercepts, gaps, optimal, crossings, counts, columns, values = joined
        starts = np.concatenate([[0], np.cumsum(counts)])
        starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
        reason = {
            ARRIVED: "alpha_min_ratio" if alphas[-1] > 0 else "complete",
            FULL: "max_features",
            SEPARABLE: "separable",
        }.get(self.status, "stalled")
        _warn_of_failures(alphas, optimal, reason)
        return Path(
            alphas=alphas,
            coefs=sparse.csr_array((values, columns, starts), shape=(len(alphas), len(self.mean))),
            intercepts=intercepts,
            l1_norms=norms,
            gaps=gaps,
            exact=self.proved and not on_grid,
            stop_reason=reason,
            _crossings=crossings,
            loss=self.options.loss,
            feature_names=names,
            _refine=refiner,
        )


def _warn_of_failures(alphas: np.ndarray, optimal: np.ndarray, reason: str) -> None:
    cure = (
        "Double precision runs out at a tiny alpha if columns are nearly collinear or values "
        "differ hugely in size. Stop at a larger alpha, drop such columns or values, or set l2."
    )
    if not optimal.all():
        warn_not_optimal(
            f"{np.count_nonzero(~optimal)} of {len(alphas)} vertices fail the optimality "
            f"certificate, the first at alpha={alphas[optimal.argmin()]:.3g}. {cure}"
        )
    if reason == "stalled":
        warn_not_optimal(f"The path stalled, and ends at alpha={alphas[-1]:.3g}. {cure}")
