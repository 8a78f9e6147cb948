"""What the grid solver minimizes, in the units of Z."""

from dataclasses import dataclass

from sparsewise.design import Design
from sparsewise.losses.smooth import ConvexLoss
from sparsewise.penalties.groups import GroupNorm, L1Norm


@dataclass(frozen=True)
class SmoothProblem:
    """`loss + alpha * norm(coef) + (alpha * ridge_ratio + l2) / 2 * |coef|^2`."""

    design: Design
    loss: ConvexLoss
    norm: L1Norm | GroupNorm
    l2: float
    positive: bool
    ridge_ratio: float = 0.0
    n_intercepts: int = (
        0  # columns at the end of the design that are free of the ridge and of any sign
    )

    @property
    def first_model_varies(self) -> bool:
        """Whether alpha acts, through the ridge, even before any penalized variable has entered."""
        free = self.design.norms * (self.norm.bounds == 0)
        return bool(self.ridge_ratio and free[: self.n_ridged].any())

    @property
    def n_ridged(self) -> int:
        return self.design.n_columns - self.n_intercepts
