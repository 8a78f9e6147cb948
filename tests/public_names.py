"""The modules whose `__all__` is the public interface."""

from importlib.util import find_spec

MODULES = ["sparsewise", "sparsewise.losses", "sparsewise.plot", "sparsewise.datasets"]
if find_spec("torch"):
    MODULES += ["sparsewise.torch", "sparsewise.torch.baselines"]
