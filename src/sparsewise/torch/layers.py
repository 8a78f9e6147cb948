"""Find a model's weights, and see and measure each as blocks of units with the same inputs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sparsewise._checks import as_choice, as_number
from sparsewise.torch.divergence import precise
from sparsewise.torch.layouts import Layout, layouts_of

EMBEDDINGS = (nn.Embedding, nn.EmbeddingBag)
WRAPPERS = re.compile(r"(_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)\.")

CHUNK = 1024  # units compared at once, since an output layer can have 10^8 pairs


class Strengths(NamedTuple):
    alpha: float = 0.0
    ldd: float = 0.0
    exclusive: float = 0.0

    def updated(self, changes: Mapping[str, float], where: str = "") -> "Strengths":
        if not isinstance(changes, Mapping):
            raise ValueError(f"The strengths{where} must be a dict such as {{'alpha': 1e-4}}.")
        for name in changes:
            as_choice(name, f"A strength{where}", self._fields)
        return self._replace(**{k: as_number(v, k + where) for k, v in changes.items()})


@dataclass(eq=False)
class Layer:
    """One weight. Gates, groups, experts and the parts of attention are its separate blocks."""

    names: list[str]
    """Its own name, then those under which it is tied."""
    module: nn.Module
    weight: Tensor
    layout: Layout
    strengths: Strengths
    known: bool
    """Whether its module is of a kind that is known to hold units, or its layout is assumed."""
    embedding: bool
    """Whether it is an embedding's table, perhaps tied to a layer."""

    @property
    def name(self) -> str:
        return self.names[0]

    def check_whole(self) -> None:
        """Done at every use, since a model can be sharded after the regularizer is made."""
        if self.weight.ndim < 2:
            raise ValueError(
                f"{self.name} is a flat shard, as FSDP makes, so its units cannot be told apart, "
                "and `ldd`, `exclusive` and summary() need them. Pass ldd=0 and exclusive=0 for "
                "L1 alone, or use DistributedDataParallel with ZeroRedundancyOptimizer."
            )

    def units(self, like_weight: Tensor) -> Tensor:
        """A view shaped (matrices, parts, units, inputs...)."""
        self.check_whole()
        return self.layout.view(like_weight)

    def blocks(self, like_weight: Tensor) -> Tensor:
        """The same as (blocks, units, inputs), which may take a copy."""
        return self.units(like_weight).flatten(3).flatten(0, 1)


def find_layers(model: nn.Module, strengths: Strengths) -> list[Layer]:
    """Every matrix, those of known layers first, named as before the model was wrapped."""
    model = _unwrapped(model)
    names: dict[Tensor, list[str]] = {}
    for name, parameter in model.named_parameters(remove_duplicate=False):
        names.setdefault(parameter, []).append(_plain(name))
    tables = {module.weight for module in model.modules() if isinstance(module, EMBEDDINGS)}
    found: dict[Tensor, Layer] = {}

    def add(prefix: str, module: nn.Module, attribute: str, layout: Layout, known: bool) -> None:
        name = _plain(f"{prefix}.{attribute}")
        weight = getattr(module, attribute)
        ties = [other for other in names.get(weight, []) if other != name]
        layer = Layer(
            [name, *ties],
            module,
            weight,
            layout,
            strengths,
            known=known,
            embedding=weight in tables,
        )
        found.setdefault(weight, layer)

    for prefix, module in model.named_modules():
        for attribute, layout in layouts_of(module, _plain(f"{prefix}.").removesuffix(".")):
            add(prefix, module, attribute, layout, known=True)
    shapes = _shapes(model)
    for prefix, module in model.named_modules():
        for attribute, parameter in module.named_parameters(recurse=False):
            if parameter in tables or _is_matrix(module, attribute, shapes.get(parameter, ())):
                layout = Layout(None if parameter.ndim == 3 else 1)
                add(prefix, module, attribute, layout, known=False)
    return list(found.values())


def _shapes(model: nn.Module) -> dict[Tensor, tuple[int, ...]]:
    """Of the parameters that have one, as they were before FSDP flattened them."""
    shapes: dict[Tensor, tuple[int, ...]]
    shapes = {each: each.shape for each in model.parameters() if not nn.parameter.is_lazy(each)}
    for module in model.modules():
        flat: Any = getattr(module, "_flat_param", None)
        if originals := getattr(flat, "_params", None):
            shapes.update(zip(originals, flat._shapes, strict=True))
    return shapes


def _is_matrix(module: nn.Module, attribute: str, shape: tuple[int, ...]) -> bool:
    """Not a vector in any shape, nor a bias or a normalization's scale with several axes."""
    if isinstance(module, nn.LayerNorm | nn.RMSNorm):
        return False
    return "bias" not in attribute and sum(size > 1 for size in shape) > 1


def _unwrapped(model: nn.Module) -> nn.Module:
    model = getattr(model, "_orig_mod", model)
    parallel = isinstance(model, nn.parallel.DistributedDataParallel | nn.DataParallel)
    return _unwrapped(model.get_submodule("module")) if parallel else model


def _plain(name: str) -> str:
    return WRAPPERS.sub("", name).removeprefix(".")


def describe(layer: Layer) -> dict[str, float]:
    blocks = layer.blocks(precise(layer.weight.detach()))
    n_blocks, n_units, n_inputs = blocks.shape
    return {
        "blocks": n_blocks,
        "units": n_units,
        "inputs": n_inputs,
        "sparsity": int((blocks == 0).sum()) / blocks.numel(),
        "overlap": _overlap(blocks),
        "ldd": _undamped_divergence(blocks),
    }


def _overlap(blocks: Tensor) -> float:
    """The mean Jaccard index over pairs of units in the same block."""
    support = (blocks != 0).to(blocks.dtype)
    sizes = support.sum(dim=2)
    total = 0.0
    for start in range(0, support.shape[1], CHUNK):
        rows = slice(start, start + CHUNK)
        shared = support[:, rows] @ support[:, start:].mT
        either = sizes[:, rows, None] + sizes[:, None, start:] - shared
        total += float((shared / either.clamp(min=1)).triu(1).sum())
    return total / max(sizes.numel() * (sizes.shape[1] - 1) // 2, 1)


def _undamped_divergence(blocks: Tensor) -> float:
    if not blocks.isfinite().all():
        return float("nan")
    singular = torch.linalg.svdvals(blocks)
    if (singular[:, -1] <= 16 * torch.finfo(blocks.dtype).eps * singular[:, 0]).any():
        return float("inf")
    return float((singular**2 - 2 * singular.log() - 1).sum())
