"""Where each kind of module keeps its units.

Hugging Face's modules are known by their attributes, so transformers is never imported.
"""

from collections.abc import Iterator
from typing import NamedTuple

from torch import Tensor, nn

CONVOLUTIONS = (
    nn.Conv1d,
    nn.Conv2d,
    nn.Conv3d,
    nn.ConvTranspose1d,
    nn.ConvTranspose2d,
    nn.ConvTranspose3d,
)
GATES = {nn.LSTM: 4, nn.LSTMCell: 4, nn.GRU: 3, nn.GRUCell: 3, nn.RNN: 1, nn.RNNCell: 1}
PROJECTIONS = {"gate_up_proj": 2, "gate_proj": 1, "up_proj": 1, "down_proj": 1}


class Layout(NamedTuple):
    """A weight is a stack of matrices, each of whose units fall into equal parts."""

    groups: int | None = 1
    """How many matrices the first axis is cut into. None if it counts them, as with experts."""
    transposed: bool = False
    """Whether inputs come before units."""
    parts: int = 1
    interleaved: bool = False

    def view(self, weight: Tensor) -> Tensor:
        """Shaped (matrices, parts, units, inputs...), whatever the memory format."""
        stack = weight if self.groups is None else weight.unflatten(0, (self.groups, -1))
        if self.transposed:
            stack = stack.transpose(1, 2)
        if self.interleaved:
            return stack.unflatten(1, (-1, self.parts)).transpose(1, 2)
        return stack.unflatten(1, (self.parts, -1))


def layouts_of(module: nn.Module, name: str) -> Iterator[tuple[str, Layout]]:
    """The attributes of this module alone that are known to hold units."""
    if isinstance(module, nn.Linear) or _is_router(module):
        yield "weight", Layout()
    elif isinstance(module, CONVOLUTIONS):
        yield "weight", Layout(module.groups, module.transposed)
    elif isinstance(module, nn.MultiheadAttention):
        if module.in_proj_weight is None:
            yield from ((f"{part}_proj_weight", Layout()) for part in "qkv")
        else:
            yield "in_proj_weight", Layout(3)
    elif isinstance(module, tuple(GATES)):
        gates = next(count for kind, count in GATES.items() if isinstance(module, kind))
        for attribute in getattr(module, "_flat_weights_names", ["weight_ih", "weight_hh"]):
            if attribute.startswith("weight"):
                yield attribute, Layout(1 if attribute.startswith("weight_hr") else gates)
    elif hasattr(module, "nf") and any(kind.__name__ == "Conv1D" for kind in type(module).mro()):
        yield "weight", Layout(transposed=True, parts=_attention_parts(module, name))
    else:
        yield from _experts(module)


def _shape(module: nn.Module, attribute: str) -> tuple[int, ...]:
    """Empty unless the attribute is a tensor that has a shape."""
    tensor = getattr(module, attribute, None)
    if not isinstance(tensor, Tensor) or nn.parameter.is_lazy(tensor):
        return ()
    return tuple(tensor.shape)


def _is_router(module: nn.Module) -> bool:
    """A linear map with a row for each expert, which transformers keeps as a bare parameter."""
    count = getattr(module, "num_experts", None)
    return count is not None and _shape(module, "weight")[:-1] == (count,)


def _attention_parts(module: nn.Module, name: str) -> int:
    """GPT-2's `c_attn` holds query, key and value, or the last two in cross-attention."""
    shape = _shape(module, "weight")
    if name.rpartition(".")[2] == "c_attn" and len(shape) == 2 and shape[1] % shape[0] == 0:
        return shape[1] // shape[0]
    return 1


def _experts(module: nn.Module) -> Iterator[tuple[str, Layout]]:
    """Stacked experts, if the module says which axis holds the units or their shapes prove it."""
    sizes = tuple(getattr(module, n, None) for n in ("num_experts", "output_size", "input_size"))
    if sizes[0] is not None and _shape(module, "weight") == sizes:
        yield "weight", Layout(None)
    transposed = getattr(module, "is_transposed", None)
    up = _shape(module, "gate_up_proj")
    down = _shape(module, "down_proj")
    if transposed is None and len(down) == 3:
        count, rows, columns = down
        if up in ((count, 2 * columns, rows), (count, columns, 2 * rows)):
            transposed = up[1] == columns
    if transposed is not None:
        interleaved = not getattr(module, "is_concatenated", True)
        for attribute, parts in PROJECTIONS.items():
            if len(_shape(module, attribute)) == 3:
                yield attribute, Layout(None, transposed, parts, interleaved)
