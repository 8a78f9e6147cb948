"""The step that makes true zeros: soft thresholding, in place."""

import torch
from torch import Tensor

from sparsewise.torch.divergence import precise
from sparsewise.torch.layers import Layer
from sparsewise.torch.optimizers import Rate


def shrink(layer: Layer, rate: Rate, sizes_before: Tensor | None) -> None:
    """Follow an optimizer's step. The exclusive term needs the magnitudes from before that step."""
    weight = precise(layer.weight)
    if sizes_before is None:
        _soft_threshold(weight, _threshold(layer.strengths.alpha, rate))
    else:
        _compete(layer, weight, rate, sizes_before)
    if weight is not layer.weight:
        layer.weight.copy_(weight)


def _threshold(slope: Tensor | float, rate: Rate) -> Tensor | float:
    threshold = slope * rate.per_slope
    if isinstance(threshold, Tensor) and rate.limit is not None:
        threshold.clamp_(max=rate.limit)
    return threshold


def _soft_threshold(weight: Tensor, threshold: Tensor | float) -> None:
    if isinstance(threshold, Tensor):
        weight.sub_(torch.minimum(weight.abs(), threshold).copysign_(weight))
    else:
        torch.ops.aten.softshrink.out(weight, threshold, out=weight)


def _compete(layer: Layer, weight: Tensor, rate: Rate, sizes_before: Tensor) -> None:
    """Threshold each entry by alpha, plus `exclusive` times its rivals for the same input.

    Rivals are measured before the optimizer's step: after it, entries that are about to return
    to zero would count, and move the stationary points. Each input's strongest unit goes last
    and sees what is left of its rivals, or a strong penalty would remove them all at once.
    """
    alpha, _, exclusive = layer.strengths
    units = layer.units(weight)
    before = layer.units(sizes_before)
    leader = before.max(dim=2, keepdim=True).indices
    leading = units.gather(2, leader)
    leader_rate = rate
    if isinstance(rate.per_slope, Tensor) and rate.per_slope.shape == weight.shape:
        per_slope = layer.units(rate.per_slope)
        rate = rate._replace(per_slope=per_slope)
        leader_rate = rate._replace(per_slope=per_slope.gather(2, leader))
    slopes = before.sub_(before.sum(dim=2, keepdim=True)).mul_(-exclusive).add_(alpha)
    _soft_threshold(units, _threshold(slopes, rate))
    rivals = units.scatter_(2, leader, 0).abs().sum(dim=2, keepdim=True)
    _soft_threshold(leading, _threshold(alpha + exclusive * rivals, leader_rate))
    units.scatter_(2, leader, leading)
