"""How far an optimizer moves a weight for each unit of a steady gradient.

The proximal step has to shrink at that same rate, or training ends at the minimum of a
different objective.
"""

import gc
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.optim import SGD, Adagrad, Adam, AdamW, NAdam, Optimizer, RAdam, RMSprop

from sparsewise.torch.divergence import precise

# An adaptive rate is all but infinite for an entry that has had no gradient yet, which would wipe
# out a unit that was merely silent in the first batch. The optimizer's own steps are about lr, so a
# limit of a few times that changes no stationary point.
LONGEST_SHRINK = 4


class Rate(NamedTuple):
    """A penalty of slope s shrinks an entry by `min(s * per_slope, limit)`."""

    per_slope: Tensor | float
    limit: Tensor | float | None = None


Group: TypeAlias = Mapping[str, Any]
State: TypeAlias = Mapping[str, Tensor]
RateRule: TypeAlias = Callable[[Group, State], Rate]


def unwrapped(optimizer: Optimizer) -> Optimizer:
    """The optimizer inside Accelerate's wrapper, which only decides when that one steps."""
    wrapper = getattr(sys.modules.get("accelerate.optimizer"), "AcceleratedOptimizer", None)
    while wrapper is not None and isinstance(optimizer, wrapper):
        optimizer = optimizer.optimizer
    return optimizer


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


def rate_rule(optimizer: Optimizer) -> RateRule:
    """The rule of an optimizer whose update is known, or of a subclass that keeps that update."""
    if isinstance(optimizer, Optimizer):
        for kind, rule in RATES.items():
            if inspect.unwrap(type(optimizer).step) is inspect.unwrap(kind.step):
                return rule
    *others, last = (kind.__name__ for kind in RATES)
    raise ValueError(
        f"The proximal step has to match the optimizer's update, and that of "
        f"{type(optimizer).__name__} is not known. Use torch.optim.{', '.join(others)} or {last}; "
        "if this object wraps one of those, and does not share its work between processes, "
        "pass the one inside."
    )


def check_group(group: Group, ldd: float) -> None:
    if group.get("momentum", 0) >= 1:
        raise ValueError("With a momentum of 1 or more no threshold matches the update; lower it.")
    if group.get("centered"):
        raise ValueError(
            "With centered=True, RMSprop's steps grow without limit under a steady gradient, and "
            "the L1 term leaves one at every nonzero weight. Pass centered=False."
        )
    if ldd and group["maximize"]:
        raise ValueError(
            "With maximize=True the optimizer would raise the LDD penalty. "
            "Minimize the negated objective instead, or pass ldd=0."
        )


def groups_by_weight(optimizer: Optimizer) -> dict[Tensor, dict[str, Any]]:
    """Looked up afresh, because groups can be added, and loading a state replaces them."""
    return {weight: group for group in optimizer.param_groups for weight in group["params"]}


def settings_of(group: Group) -> dict[str, Any]:
    """A copy that a scheduler cannot change."""
    return {k: v.clone() if isinstance(v, Tensor) else v for k, v in group.items()}


def _sgd(settings: Group, state: State) -> Rate:
    lr = settings["lr"]
    momentum = settings["momentum"]
    return Rate(lr * (1 - settings["dampening"]) / (1 - momentum) if momentum else lr)


def _adam(settings: Group, state: State) -> Rate:
    lr = settings["lr"]
    squares = state["max_exp_avg_sq" if settings.get("amsgrad") else "exp_avg_sq"]
    correction = torch.sqrt(1 - settings["betas"][1] ** _count(state))
    per_slope = _inverse_root(squares, settings["eps"] * correction)
    return Rate(per_slope.mul_(lr * correction), LONGEST_SHRINK * lr)


def _nadam(settings: Group, state: State) -> Rate:
    """Adam's rate, times the weights of the gradient and of its average, which tend to sum to 1."""
    beta = settings["betas"][0]
    count = _count(state)
    momentum, next_momentum = (
        beta * (1 - 0.5 * 0.96 ** (step * settings["momentum_decay"]))
        for step in (count, count + 1)
    )
    product = state["mu_product"]
    of_gradient = (1 - momentum) / (1 - product)
    of_average = next_momentum * (1 - beta**count) / (1 - product * next_momentum)
    rate = _adam(settings, state)
    return rate._replace(per_slope=rate.per_slope * (of_gradient + of_average))


def _radam(settings: Group, state: State) -> Rate:
    """SGD's rate for the first few steps, and then Adam's times a factor that rises to 1."""
    lr = settings["lr"]
    beta = settings["betas"][1]
    count = _count(state)
    correction = 1 - beta**count
    longest = 2 / (1 - beta) - 1
    length = longest - 2 * count * beta**count / correction
    squared = (length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length)
    adaptive = length > 5
    factor = torch.where(adaptive, torch.sqrt(squared * correction), 0.0)
    per_slope = _inverse_root(state["exp_avg_sq"], settings["eps"]).mul_(lr * factor)
    return Rate(per_slope.add_(lr * ~adaptive), LONGEST_SHRINK * lr)


def _rmsprop(settings: Group, state: State) -> Rate:
    stride = settings["lr"] / (1 - settings["momentum"])
    per_slope = _inverse_root(state["square_avg"], settings["eps"])
    return Rate(per_slope.mul_(stride), LONGEST_SHRINK * stride)


def _adagrad(settings: Group, state: State) -> Rate:
    lr = settings["lr"]
    decayed = lr / (1 + (_count(state) - 1) * settings["lr_decay"])
    return Rate(_inverse_root(state["sum"], settings["eps"]).mul_(decayed), LONGEST_SHRINK * lr)


def _count(state: State) -> Tensor:
    """The steps so far, left as a tensor since reading it could wait for a device.

    RAdam's formula cancels too many digits for float32. The count is 0 if a fused optimizer has
    skipped every step, and on Apple's GPUs it cannot be float64.
    """
    step = state["step"]
    return (step if step.is_mps else step.double()).clamp(min=1)


def _inverse_root(squares: Tensor, eps: Tensor | float) -> Tensor:
    return precise(squares).sqrt().add_(eps).reciprocal_()


RATES: dict[type[Optimizer], RateRule] = {
    SGD: _sgd,
    Adam: _adam,
    AdamW: _adam,
    NAdam: _nadam,
    RAdam: _radam,
    RMSprop: _rmsprop,
    Adagrad: _adagrad,
}
