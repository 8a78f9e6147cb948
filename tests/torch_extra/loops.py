"""Small problems and the training loop that the tests share."""

import pytest

torch = pytest.importorskip("torch")
from torch import nn, optim  # noqa: E402

from sparsewise.torch import Nonoverlap, baselines  # noqa: E402

__all__ = ["Nonoverlap", "baselines", "nn", "optim", "torch"]

OPTIMIZERS = {
    "sgd": lambda weights, **more: optim.SGD(weights, 0.1, **more),
    "momentum": lambda weights, **more: optim.SGD(weights, 0.03, 0.9, **more),
    "nesterov": lambda weights, **more: optim.SGD(weights, 0.03, 0.9, nesterov=True, **more),
    "adam": lambda weights, **more: optim.Adam(weights, 0.02, **more),
    "adamw": lambda weights, **more: optim.AdamW(weights, 0.02, weight_decay=0, **more),
}
ADAPTIVE = {
    "rmsprop": lambda weights: optim.RMSprop(weights, 0.03),
    "rmsprop with momentum": lambda weights: optim.RMSprop(weights, 0.01, momentum=0.8),
    "adagrad": lambda weights: optim.Adagrad(weights, 1.0),
    "decaying adagrad": lambda weights: optim.Adagrad(weights, 1.0, lr_decay=0.003),
    "nadam": lambda weights: optim.NAdam(weights, 0.1),
    "radam": lambda weights: optim.RAdam(weights, 0.3),
}
STRENGTHS = {"alpha": 0.02, "ldd": 0.01, "exclusive": 0.01}


def network(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(6, 9), nn.Tanh(), nn.Linear(9, 3))


def batch(dtype=torch.float32, device="cpu"):
    X = torch.randn(32, 6, generator=torch.Generator().manual_seed(1)).to(device, dtype)
    return X, X[:, :3] - X[:, 3:].relu()


def setup(kind="momentum", model=None, options=None, **settings):
    model = network() if model is None else model
    optimizer = (OPTIMIZERS | ADAPTIVE)[kind](model.parameters(), **options or {})
    return model, optimizer, Nonoverlap(model, optimizer, **STRENGTHS | settings)


def half_squares(model, X, Y):
    return (model(X) - Y).square().sum(dim=1).mean() / 2


def train(model, optimizer, reg, steps, data=None, scheduler=None):
    weight = next(model.parameters())
    data = data or batch(weight.dtype, weight.device)
    for _ in range(steps):
        optimizer.zero_grad()
        (half_squares(model, *data) + reg.penalty()).backward()
        optimizer.step()
        if scheduler:
            scheduler.step()
        reg.step()
    return flat(model)


def flat(model):
    return nn.utils.parameters_to_vector(model.parameters()).detach().clone()
