"""Apply the user's choice of layers and strengths, and refuse weights that cannot be served."""

import re
import warnings
from collections.abc import Container, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

from torch import Tensor, nn

from sparsewise.torch.layers import Layer

KINDS = "Linear, convolutional, recurrent, attention or expert layer"

Selector: TypeAlias = str | nn.Module | Tensor
Changes: TypeAlias = Mapping[str, float]  # strengths, and perhaps `transposed`
# A Mapping's keys are invariant, so `Selector` there would refuse a dict of str.
Choice: TypeAlias = Selector | Iterable[Selector] | Mapping[Any, Changes] | None


def select(layers: list[Layer], choice: Choice, trained: Container[Tensor]) -> list[Layer]:
    """The chosen layers in the model's order. A later entry's strengths override an earlier's.

    Embeddings and matrices of unknown kinds are chosen only by an entry that names them, or
    that takes in nothing else.
    """
    usual = [layer for layer in layers if layer.known and not layer.embedding]
    if not usual and choice is None:
        others = _listed(layer.name for layer in layers)
        advice = others and f" These are regularized only if `layers` names them: {others}."
        raise ValueError(f"The model has no {KINDS} to regularize.{advice}")
    chosen = set[Layer]()
    expected = set[Layer]()
    for selector, changes in _entries(choice):
        label = type(selector).__name__ if isinstance(selector, nn.Module | Tensor) else selector
        matches = [layer for layer in layers if _matches(selector, layer, layer.names)]
        if not matches:
            names = _listed(layer.name for layer in layers) or "none"
            raise ValueError(
                f"{label!r} in `layers` matches no weight of a {KINDS}. The model has {names}."
            )
        for layer in matches:
            _configure(layer, changes, f" of {label!r}")
        chosen.update(set(matches).intersection(usual) or matches)
        chosen.update(layer for layer in matches if _names(selector, layer))
        expected.update(layer for layer in matches if _matches(selector, layer, [layer.name]))
    if not chosen:
        raise ValueError("`layers` is empty; pass None to regularize every layer.")
    result = _checked([layer for layer in layers if layer in chosen])
    left_out = expected - chosen
    _warn_of([layer for layer in layers if layer in left_out and layer.weight in trained])
    return result


def _entries(choice: Choice) -> Iterable[tuple[Selector, Changes]]:
    if isinstance(choice, Mapping):
        return choice.items()
    if isinstance(choice, str | nn.Module | Tensor) or not isinstance(choice, Iterable):
        choice = ["*" if choice is None else choice]
    return [(selector, {}) for selector in choice]


def _matches(selector: Selector, layer: Layer, names: list[str]) -> bool:
    """Whether the selector takes in the weight, under one of these names."""
    if isinstance(selector, str):
        return any(fnmatchcase(n, p) for n in names for p in (selector, f"{selector}.*"))
    if isinstance(selector, nn.Module):
        tied = len(names) > 1 and layer.weight in set(selector.parameters())
        return tied or layer.module in set(selector.modules())
    return selector is layer.weight


def _names(selector: Selector, layer: Layer) -> bool:
    """Whether a selector that takes in the weight singles it out, or the embedding that it is."""
    if isinstance(selector, nn.Module):
        return layer.embedding and getattr(selector, "weight", None) is layer.weight
    if not isinstance(selector, str):
        return True
    # "*.weight" sweeps up every layer, where "*.wte.weight" and "*.w1" mean one kind.
    if selector.removesuffix("weight").removesuffix(".").endswith("*"):
        return False
    patterns = (selector, f"{selector}.weight") if layer.embedding else (selector,)
    return any(fnmatchcase(name, p) for name in layer.names for p in patterns)


def _configure(layer: Layer, changes: Changes, where: str) -> None:
    if isinstance(changes, Mapping) and "transposed" in changes:
        changes = dict(changes)
        transposed = changes.pop("transposed")
        if not isinstance(transposed, bool):
            raise ValueError(f"transposed{where} must be True or False, not {transposed!r}.")
        if layer.known:
            raise ValueError(f"The layout of {layer.name} is known; leave out transposed{where}.")
        layer.layout = layer.layout._replace(transposed=transposed)
    layer.strengths = layer.strengths.updated(changes, where)


def _listed(names: Iterable[str]) -> str:
    """Names that differ only in their numbers, as a deep model's do, make one pattern."""
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(re.sub(r"(?<![^.])\d+(?=\.)", "*", name), []).append(name)
    return ", ".join(", ".join(each) if len(each) < 4 else key for key, each in alike.items())


def _warn_of(left_out: list[Layer]) -> None:
    """An embedding is left alone in silence, unless a layer goes with it."""
    reasons = {
        "tied to an embedding": [x.name for x in left_out if x.known],
        "not in a known kind of layer": [x.name for x in left_out if not (x.known or x.embedding)],
    }
    if lists := [f"{_listed(names)} ({reason})" for reason, names in reasons.items() if names]:
        warnings.warn(
            f"These trained matrices are not regularized: {'; '.join(lists)}. To include one, "
            "name it, as in layers=['*', its_name]. To leave them out without this warning, give "
            "`layers` only the parts to regularize.",
            stacklevel=4,
        )


def _checked(layers: list[Layer]) -> list[Layer]:
    for layer in layers:
        if fault := _fault(layer):
            raise ValueError(f"{layer.name} {fault}, or choose other weights with `layers`.")
        if layer.strengths.ldd or layer.strengths.exclusive:
            layer.check_whole()
    if halves := [layer.name for layer in layers if layer.weight.element_size() < 4]:
        warnings.warn(
            f"{halves[0]} is stored in half precision, where a threshold far below a weight is "
            "lost to rounding. Keep the weights in float32, and use torch.autocast.",
            stacklevel=4,
        )
    return layers


def _fault(layer: Layer) -> str | None:
    weight = layer.weight
    if isinstance(weight, nn.UninitializedParameter):
        return "is lazy and has no shape yet. Run the model once first"
    if not isinstance(weight, nn.Parameter):
        if getattr(weight._base, "_is_flat_param", False):
            return "is a view of FSDP's flat parameter. Give FSDP use_orig_params=True"
        return "is pruned or parametrized, so zeros cannot be set in it. Make it a plain parameter"
    if type(weight) is not nn.Parameter or not weight.is_floating_point():
        return "is sharded, quantized or complex. Make it a plain real parameter"
    return None
