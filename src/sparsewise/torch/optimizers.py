"""How far an optimizer moves a weight for each unit of a steady gradient.

The proximal step has to shrink at that same rate, or training ends at the minimum of a
different objective.
"""

import gc
import inspect
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim import SGD, Adam, AdamW, Optimizer

from sparsewise.torch.divergence import precise

# Adam's rate is all but infinite for an entry that has had no gradient yet, which would wipe out
# a unit that was merely silent in the first batch. Adam's own steps are about lr, so a limit of a
# few times that changes no stationary point.
LONGEST_ADAM_SHRINK = 4


class Rate(NamedTuple):
    """A penalty of slope s shrinks an entry by `min(s * per_slope, limit)`."""

    per_slope: Tensor | float
    limit: Tensor | float | None = None


def whole_and_local(optimizer: Optimizer) -> tuple[Optimizer, Optimizer]:
    """The optimizer that lists every trained weight, and the one that moves this process's share.

    They are the same one, except with ZeroRedundancyOptimizer.
    """
    # Looked up and not imported, which takes seconds.
    zero = getattr(sys.modules.get("torch.distributed.optim"), "ZeroRedundancyOptimizer", None)
    if zero is None or not torch.distributed.is_initialized():
        return optimizer, optimizer
    if not isinstance(optimizer, zero):
        # The one inside would pass for an ordinary optimizer, and has no link to its owner.
        wrappers = (each for each in gc.get_objects() if issubclass(type(each), zero))
        owners = (each for each in wrappers if vars(each).get("optim") is optimizer)
        return next(owners, optimizer), optimizer
    if optimizer._overlap_with_ddp:
        raise ValueError(
            "With overlap_with_ddp=True, ZeroRedundancyOptimizer moves the weights during "
            "backward(), where no threshold can follow it. Pass overlap_with_ddp=False."
        )
    return optimizer, optimizer.optim


def check_optimizer(optimizer: Optimizer) -> None:
    """Accept the optimizers whose update is known, and subclasses that keep it."""
    known = [inspect.unwrap(kind.step) for kind in (SGD, Adam, AdamW)]
    if not isinstance(optimizer, Optimizer) or inspect.unwrap(type(optimizer).step) not in known:
        raise ValueError(
            f"The proximal step has to match the optimizer's update, and that of "
            f"{type(optimizer).__name__} is not known. Use torch.optim.SGD, Adam or AdamW; "
            "if this object wraps one of those, and does not share its work between processes, "
            "pass the one inside."
        )


def check_group(group: Mapping[str, Any], ldd: float) -> None:
    if group.get("momentum", 0) >= 1:
        raise ValueError("With a momentum of 1 or more no threshold matches SGD; lower it.")
    if ldd and group["maximize"]:
        raise ValueError(
            "With maximize=True the optimizer would raise the LDD penalty. "
            "Minimize the negated objective instead, or pass ldd=0."
        )


def groups_by_weight(optimizer: Optimizer) -> dict[Tensor, dict[str, Any]]:
    """Looked up afresh, because groups can be added, and loading a state replaces them."""
    return {weight: group for group in optimizer.param_groups for weight in group["params"]}


def settings_of(group: Mapping[str, Any]) -> dict[str, Any]:
    """A copy that a scheduler cannot change."""
    return {k: v.clone() if isinstance(v, Tensor) else v for k, v in group.items()}


def rate_of(settings: Mapping[str, Any], state: Mapping[str, Tensor]) -> Rate:
    lr = settings["lr"]
    if "betas" not in settings:
        momentum = settings["momentum"]
        return Rate(lr * (1 - settings["dampening"]) / (1 - momentum) if momentum else lr)
    squares = precise(state["max_exp_avg_sq" if settings["amsgrad"] else "exp_avg_sq"])
    # The count is 0 if a fused optimizer has skipped every step so far.
    count = state["step"].to(squares.dtype).clamp(min=1)
    correction = torch.sqrt(1 - settings["betas"][1] ** count)
    per_slope = squares.sqrt().add_(settings["eps"] * correction).reciprocal_()
    return Rate(per_slope.mul_(lr * correction), LONGEST_ADAM_SHRINK * lr)
