"""Watch the optimizer: what its last step did, and whether the training loop is complete."""

import warnings
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim import Optimizer

from sparsewise.torch.divergence import precise
from sparsewise.torch.layers import Layer
from sparsewise.torch.optimizers import check_group, groups_by_weight, settings_of

PATIENCE = 100  # a gradient scaler skips a few tens of steps in a row at most


class Move(NamedTuple):
    """One step of the optimizer."""

    settings: dict[Layer, dict[str, Any]]
    """For each layer that had a gradient, the settings of its group at the time."""
    sizes_before: dict[Layer, Tensor]
    overflow: Tensor | None
    """Nonzero if a fused optimizer skipped the step, which only the device knows."""
    penalized: bool


class Watch:
    def __init__(self, optimizer: Optimizer, layers: list[Layer]) -> None:
        self.move: Move | None = None
        self._layers = layers
        self._sizes: dict[Layer, Tensor] = {}
        self._penalized = False
        self._idle_calls = 0
        self._warned: set[str] = set()
        self._follower: weakref.WeakMethod | None = None
        self._hooks = [
            optimizer.register_step_pre_hook(self._before_step),
            optimizer.register_step_post_hook(self._after_step),
        ]

    def follow_with(self, method: Callable[[Move], None]) -> None:
        """Call this method as each step ends, without keeping its object alive."""
        self._follower = weakref.WeakMethod(method)

    def close(self) -> None:
        for hook in self._hooks:
            hook.remove()

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(message, stacklevel=2)

    def note_backward(self, _gradient: Tensor) -> None:
        self._check_followed()
        self._penalized = True

    def take(self) -> Move | None:
        """The step that awaits its proximal part; None if the gradient scaler skipped it."""
        move = self.move
        self.move = None
        self._idle_calls = 0 if move else self._idle_calls + 1
        if self._idle_calls == PATIENCE:
            self.warn_once(
                f"Nonoverlap.step() was called {PATIENCE} times with no step of its optimizer, and "
                "did nothing. If the optimizer was replaced, make a new Nonoverlap for it."
            )
        return move

    def _check_followed(self) -> None:
        if self.move is not None:
            effect = "that step was not counted" if self._follower else "no weight was set to zero"
            self.warn_once(
                f"Nonoverlap.step() did not follow the last optimizer.step(), so {effect}. "
                "Call it straight after each, or delete the regularizer if it is done."
            )

    @torch.compiler.disable
    def _before_step(self, *_: object) -> None:
        self._check_followed()
        competing = [layer for layer in self._layers if layer.strengths.exclusive]
        self._sizes = {layer: precise(layer.weight.detach()).abs() for layer in competing}

    @torch.compiler.disable
    def _after_step(self, optimizer: Optimizer, *_: object) -> None:
        groups = groups_by_weight(optimizer)
        settings = {}
        for layer in self._layers:
            if layer.weight in groups and layer.weight.grad is not None:
                check_group(groups[layer.weight], layer.strengths.ldd)
                settings[layer] = settings_of(groups[layer.weight])
        overflow = getattr(optimizer, "found_inf", None)
        self.move = Move(settings, self._sizes, overflow, self._penalized)
        self._sizes = {}
        self._penalized = False
        if self._follower and (method := self._follower()):
            method(self.move)
