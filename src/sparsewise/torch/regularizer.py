"""The regularizer that a training loop calls."""

import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from sparsewise._checks import as_count
from sparsewise.torch.divergence import Replay, divergence
from sparsewise.torch.layers import Layer, Strengths, describe, find_layers
from sparsewise.torch.optimizers import (
    check_group,
    groups_by_weight,
    rate_rule,
    unwrapped,
    whole_and_local,
)
from sparsewise.torch.proximal import shrink
from sparsewise.torch.selection import Choice, select
from sparsewise.torch.watch import Move, Watch

if TYPE_CHECKING:
    import pandas as pd


class Nonoverlap:
    """Give the units of each layer few inputs, and different ones, with true zeros.

    For each block W of units by inputs, with `G = W @ W.T` of order m, training minimizes

        loss + alpha |W|_1 + ldd (tr G - log det G - m) + exclusive sum_{i<j} |W_i| . |W_j|

    If a block has more units than inputs, `W.T @ W` takes the place of G. If G has an eigenvalue
    below about 0.001, that much is added to its diagonal, so that the gradient stays bounded. The
    `weight_decay` of SGD and Adam adds a ridge term, and that of AdamW belongs to no objective.

    Add `penalty()` to the loss, and call `step()` after each step of the optimizer.

    Parameters
    ----------
    model : torch.nn.Module
        Its Linear, convolutional, recurrent and MultiheadAttention weights, and Hugging Face's
        Conv1D and experts, are regularized for as long as the optimizer trains them. Each gate,
        group, expert, and query, key or value projection is a block. Embeddings are left alone,
        and a warning names any other trained matrix that is. The model may be compiled, or
        wrapped in DistributedDataParallel.
    optimizer : torch.optim.SGD, Adam, AdamW, NAdam, RAdam, RMSprop or Adagrad
        With any groups and schedule. It may be inside a ZeroRedundancyOptimizer, or prepared by
        Accelerate.
    alpha : float, default=1e-5
        The strength of the L1 term, which makes zeros.
    ldd : float, default=1e-4
        Draws the units towards being orthogonal and of length 1.
    exclusive : float, default=0.0
        Makes the units compete for each input.
    every : int, default=1
        Work out the LDD gradient once in this many steps, and reuse it between.
    layers : list or dict, optional
        The modules or weights to regularize, as objects, names or patterns such as `"*.conv1"`.
        A dict gives each its own strengths, later entries overriding earlier ones:
        `{"*": {}, "head": {"ldd": 0}}`. An embedding or a bare parameter is included only by an
        entry of its own. Its units are its rows, or with `{"transposed": True}` its columns.

    References
    ----------
    Xie et al. (2018), Nonoverlap-Promoting Variable Selection, ICML.

    Examples
    --------
    Two outputs, each of which needs one of four inputs:

    >>> import torch
    >>> from sparsewise.torch import Nonoverlap
    >>> _ = torch.manual_seed(0)
    >>> X, model = torch.randn(200, 4), torch.nn.Linear(4, 2)
    >>> optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
    >>> regularizer = Nonoverlap(model, optimizer, alpha=0.05)
    >>> for _ in range(50):
    ...     optimizer.zero_grad()
    ...     loss = torch.nn.functional.mse_loss(model(X), X[:, :2])
    ...     (loss + regularizer.penalty()).backward()
    ...     optimizer.step()
    ...     regularizer.step()
    >>> regularizer.masks()["weight"].int().tolist()
    [[1, 0, 0, 0], [0, 1, 0, 0]]
    """

    def __init__(
        self,
        model: nn.Module,
        optimizer: Optimizer,
        *,
        alpha: float = 1e-5,
        ldd: float = 1e-4,
        exclusive: float = 0.0,
        every: int = 1,
        layers: Choice = None,
    ) -> None:
        if not isinstance(model, nn.Module):
            raise ValueError(f"model must be a torch.nn.Module, not a {type(model).__name__}.")
        self._optimizer, self._local = whole_and_local(unwrapped(optimizer))
        self._rate = rate_rule(self._local)
        strengths = Strengths().updated({"alpha": alpha, "ldd": ldd, "exclusive": exclusive})
        self._every = as_count(every, "every")
        trained = {weight for weight in groups_by_weight(self._optimizer) if weight.requires_grad}
        self._layers = select(find_layers(model, strengths), layers, trained)
        self._check_groups()
        self._steps = 0
        self._held: dict[str, tuple[Tensor, Tensor]] = {}  # LDD values and gradients in reuse
        self._zeros: dict[str, Tensor] = {}  # empty unless the support is frozen
        self._watch = Watch(self._local, self._layers)
        if self._local is not self._optimizer:
            # Each process thresholds its share just before sending it to the others.
            self._watch.follow_with(self._threshold)
        weakref.finalize(self, self._watch.close)

    @torch.compiler.disable
    def penalty(self) -> Tensor:
        """The LDD term, to be added to the loss. The other two terms are applied by `step`.

        Returns
        -------
        Tensor
            A scalar, already multiplied by each layer's `ldd`.
        """
        groups = groups_by_weight(self._optimizer)
        total = torch.zeros((), device=self._layers[0].weight.device, requires_grad=True).clone()
        for layer in self._layers:
            if layer.strengths.ldd and layer.weight.requires_grad and layer.weight in groups:
                total = total + layer.strengths.ldd * self._divergence(layer).to(total.device)
        if total.requires_grad:
            total.register_hook(self._watch.note_backward)
        return total

    @torch.compiler.disable
    def step(self) -> None:
        """Shrink the weights that the optimizer has just moved, and set small ones to zero.

        It does nothing if the optimizer took no step, as when a gradient scaler skips one.
        """
        if (move := self._watch.take()) is None:
            return
        if self._local is self._optimizer:
            self._threshold(move)
        self._steps += 1
        if self._steps % self._every == 0:
            self._held = {}

    def freeze(self) -> None:
        """Fix the support, for fine-tuning: `step` keeps today's zeros, and shrinks nothing."""
        self._check_between_steps("freeze")
        self._zeros = {layer.name: layer.weight == 0 for layer in self._layers}

    def unfreeze(self) -> None:
        """Let the support change again."""
        self._zeros = {}

    def masks(self) -> dict[str, Tensor]:
        """Each weight's support, by its name, for `torch.nn.utils.prune.custom_from_mask`.

        A tied weight is listed under all its names, since each module has to be pruned.

        Returns
        -------
        dict of str to Tensor
            Of each weight's shape, and True where it is not zero.
        """
        self._check_between_steps("masks")
        return {name: layer.weight != 0 for layer in self._layers for name in layer.names}

    def summary(self) -> "pd.DataFrame":
        """A row for each weight, with its `blocks`, and the `units` and `inputs` of each block.

        `sparsity` is the share of zeros. `overlap` is the mean of `sparsewise.overlap` over the
        blocks. `ldd` is the sum of their divergences, infinite if one is singular.

        Returns
        -------
        pandas.DataFrame
            Indexed by the weights' names.
        """
        import pandas as pd

        rows = {layer.name: describe(layer) for layer in self._layers}
        return pd.DataFrame.from_dict(rows, orient="index")

    def state_dict(self) -> dict[str, Any]:
        """What a resumed run needs beside the model's and the optimizer's states.

        Returns
        -------
        dict
            The settings, the count of steps, any reused gradients and any frozen zeros.
        """
        self._check_between_steps("state_dict")
        return {
            "shapes": self._shapes(),
            "strengths": {layer.name: layer.strengths._asdict() for layer in self._layers},
            "every": self._every,
            "steps": self._steps,
            "held": dict(self._held),
            "zeros": dict(self._zeros),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Resume from `state_dict()`. As with an optimizer, the saved settings are restored too.

        Parameters
        ----------
        state : dict
            From a `Nonoverlap` of the same model and the same `layers`.
        """
        if "shapes" not in state:
            raise ValueError("This is not the result of Nonoverlap.state_dict(); pass that.")
        if differing := state["shapes"].items() ^ self._shapes().items():
            raise ValueError(
                f"The state was saved for other weights: {min(differing)[0]} differs. "
                "Use the same model and the same `layers`."
            )
        self._every = state["every"]
        self._steps = state["steps"]
        self._held = {}
        self._zeros = {}
        self._watch.move = None
        for layer in self._layers:
            name = layer.name
            device = layer.weight.device
            layer.strengths = Strengths(**state["strengths"][name])
            if name in state["held"]:
                value, gradient = state["held"][name]
                self._held[name] = value.to(device), gradient.to(device)
            if state["zeros"]:
                self._zeros[name] = state["zeros"][name].to(device)

    def __getstate__(self) -> NoReturn:
        # An optimizer's copy loses its hooks, so ours would never see a step.
        raise TypeError("A Nonoverlap cannot be pickled or copied; save its state_dict().")

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return {layer.name: tuple(layer.weight.shape) for layer in self._layers}

    def _divergence(self, layer: Layer) -> Tensor:
        if self._every == 1 or not torch.is_grad_enabled():
            return divergence(layer.blocks(layer.weight))
        if layer.name not in self._held:
            weight = layer.weight.detach().requires_grad_()
            value = divergence(layer.blocks(weight))
            self._held[layer.name] = value.detach(), torch.autograd.grad(value, weight)[0]
        return Replay.apply(layer.weight, *self._held[layer.name])

    def _threshold(self, move: Move) -> None:
        with torch.no_grad():
            for layer in move.settings:
                if self._zeros:
                    layer.weight.masked_fill_(self._zeros[layer.name].to(layer.weight.device), 0)
                else:
                    self._shrink(layer, move)

    def _shrink(self, layer: Layer, move: Move) -> None:
        alpha, ldd, exclusive = layer.strengths
        if ldd and layer.weight.requires_grad and not move.penalized:
            self._watch.warn_once(
                "Nonoverlap.penalty() was not part of this step's loss, so `ldd` had no effect. "
                "Add it to the loss before backward(), or pass ldd=0."
            )
        rate = self._rate(move.settings[layer], self._local.state.get(layer.weight, {}))
        # The LDD term's curvature is 4 at its minimum, so longer strides than this grow.
        stale = (self._every - 1) * ldd
        if not isinstance(rate.per_slope, Tensor) and stale * rate.per_slope > 0.5:
            self._watch.warn_once(
                f"At this learning rate, an LDD gradient reused for {self._every} steps overshoots "
                "and training may diverge. Lower `every` or `ldd`."
            )
        if move.overflow is not None:
            taken = move.overflow.to(layer.weight.device) == 0
            rate = rate._replace(per_slope=rate.per_slope * taken)
        if alpha or exclusive:
            shrink(layer, rate, move.sizes_before.get(layer))

    def _check_groups(self) -> None:
        groups = groups_by_weight(self._optimizer)
        trained = [layer for layer in self._layers if layer.weight in groups]
        if not trained:
            raise ValueError(
                "The optimizer holds none of the weights to regularize. "
                "Pass the one that was made from this model's parameters."
            )
        for layer in trained:
            check_group(groups[layer.weight], layer.strengths.ldd)

    def _check_between_steps(self, method: str) -> None:
        if self._watch.move is not None:
            raise RuntimeError(
                f"The optimizer's last step is not thresholded yet; call step() before {method}()."
            )
