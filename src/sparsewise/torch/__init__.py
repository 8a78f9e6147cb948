"""Sparse, nonoverlapping units for PyTorch models. Needs `pip install "sparsewise[torch]"`."""

from importlib.util import find_spec as _find_spec
from typing import TYPE_CHECKING

if _find_spec("torch") is None:
    raise ModuleNotFoundError(
        'sparsewise.torch needs PyTorch: pip install "sparsewise[torch]".', name="torch"
    )

from sparsewise.torch import baselines
from sparsewise.torch.regularizer import Nonoverlap

if TYPE_CHECKING:
    from sparsewise.torch.callback import NonoverlapCallback

__all__ = ["Nonoverlap", "baselines"]
if _find_spec("transformers") is not None:
    __all__ += ["NonoverlapCallback"]


def __getattr__(name: str) -> object:
    """The callback is loaded on first use, since it alone needs transformers."""
    if name != "NonoverlapCallback":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if _find_spec("transformers") is None:
        raise ModuleNotFoundError(
            'NonoverlapCallback needs transformers: pip install "transformers[torch]".',
            name="transformers",
        )
    from sparsewise.torch.callback import NonoverlapCallback

    return NonoverlapCallback
