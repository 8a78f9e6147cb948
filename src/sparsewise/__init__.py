"""Which few variables explain an outcome, and which belong to which class.

The names in `__all__` are the public interface. The modules behind them are not.
"""

import gc

import lazy_loader

from sparsewise._version import __version__ as __version__

# The names are listed in __init__.pyi, and loaded on first use: scikit-learn alone takes longer to
# import than most paths take to compute.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    """Importing makes many objects and no garbage, so collecting meanwhile only slows it."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return _load(name)
    finally:
        if collecting:
            gc.enable()
