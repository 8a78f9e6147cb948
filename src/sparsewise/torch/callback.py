"""The regularizer inside Hugging Face's Trainer, whose loss a callback cannot change.

The LDD gradient is added just as the optimizer steps. By then the batches are accumulated, the
processes have averaged them, and the gradient scaler has found them finite.
"""

import torch
from torch import nn
from torch.optim import Optimizer
from torch.utils.hooks import RemovableHandle
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from sparsewise._checks import as_count
from sparsewise.torch.layers import Strengths
from sparsewise.torch.optimizers import groups_by_weight, unwrapped
from sparsewise.torch.regularizer import Nonoverlap
from sparsewise.torch.selection import Choice


class NonoverlapCallback(TrainerCallback):
    """Train with `Nonoverlap` in Hugging Face's `Trainer`.

    It keeps nothing in checkpoints. To resume, pass a callback with the same settings.

    Parameters
    ----------
    alpha : float, default=1e-5
        The strength of the L1 term, which makes zeros.
    ldd : float, default=1e-4
        Draws the units towards being orthogonal and of length 1.
    exclusive : float, default=0.0
        Makes the units compete for each input.
    every : int, default=1
        Work out the LDD gradient once in this many steps, and reuse it between.
    layers : list or dict, optional
        The modules or weights to regularize, and their own strengths, as for `Nonoverlap`.
    freeze_at : int, optional
        After this many steps, keep the zeros where they are and fine-tune the other weights.

    Attributes
    ----------
    regularizer : Nonoverlap
        Made when training begins. It has `summary()` and `masks()`.

    Examples
    --------
    >>> from sparsewise.torch import NonoverlapCallback
    >>> callback = NonoverlapCallback(alpha=1e-4, every=50, layers="*.mlp")
    >>> Trainer(model, args, train_dataset=texts, callbacks=[callback]).train()  # doctest: +SKIP
    >>> callback.regularizer.summary()  # doctest: +SKIP
    """

    def __init__(
        self,
        *,
        alpha: float = 1e-5,
        ldd: float = 1e-4,
        exclusive: float = 0.0,
        every: int = 1,
        layers: Choice = None,
        freeze_at: int | None = None,
    ) -> None:
        self._strengths = Strengths().updated({"alpha": alpha, "ldd": ldd, "exclusive": exclusive})
        self._every = as_count(every, "every")
        self._layers = layers
        self._freeze_at = None if freeze_at is None else as_count(freeze_at, "freeze_at")
        self._regularizer: Nonoverlap | None = None
        self._frozen = False
        self._hook: RemovableHandle | None = None

    @property
    def regularizer(self) -> Nonoverlap:
        """The `Nonoverlap` of the latest run."""
        if self._regularizer is None:
            raise AttributeError("There is no regularizer yet; call train() first.")
        return self._regularizer

    def on_train_begin(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        *,
        model: nn.Module,
        optimizer: Optimizer,
        **_: object,
    ) -> None:
        """Attach to the optimizer, which the `Trainer` has only now made."""
        self._detach()  # an interrupted run never reached its end
        self._regularizer = Nonoverlap(
            model, optimizer, **self._strengths._asdict(), every=self._every, layers=self._layers
        )
        self._frozen = False
        self._hook = unwrapped(optimizer).register_step_pre_hook(self._add_ldd_gradient)

    def on_step_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        """Freeze the support when it is time, or at once in a run that resumes after that."""
        if self._freeze_at and state.global_step >= self._freeze_at and not self._frozen:
            self.regularizer.freeze()
            self._frozen = True

    def on_optimizer_step(self, *_: object, **__: object) -> None:
        """Make the zeros, before the weights are evaluated or saved."""
        self.regularizer.step()

    def on_train_end(self, *_: object, **__: object) -> None:
        """Stop adding to the optimizer's gradients."""
        self._detach()

    def _detach(self) -> None:
        if self._hook is not None:
            self._hook.remove()

    @torch.enable_grad()
    def _add_ldd_gradient(self, optimizer: Optimizer, *_: object) -> None:
        # A fused optimizer may be handed gradients that are still scaled.
        scale = getattr(optimizer, "grad_scale", None)
        penalty = self.regularizer.penalty() * (1.0 if scale is None else scale)
        weights = [weight for weight in groups_by_weight(optimizer) if weight.requires_grad]
        # backward() would set off DistributedDataParallel's hooks a second time.
        gradients = torch.autograd.grad(penalty, weights, allow_unused=True)
        for weight, gradient in zip(weights, gradients, strict=True):
            if gradient is None:
                continue
            if weight.grad is None:
                weight.grad = torch.zeros_like(weight)
            weight.grad.add_(gradient)
