import runpy
import sys
from importlib import import_module
from pathlib import Path

import pytest

import sparsewise as sw


def test_without_pytorch_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install .sparsewise\[torch\]"):
        runpy.run_path(str(Path(sw.__file__).parent / "torch" / "__init__.py"))


def test_only_the_callback_needs_transformers(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(sw, "torch", import_module("sparsewise.torch"))  # to be put back
    for name in [name for name in sys.modules if name.startswith("sparsewise.torch")]:
        monkeypatch.delitem(sys.modules, name)
    for name in ("transformers", "accelerate"):
        monkeypatch.setitem(sys.modules, name, None)
    fresh = import_module("sparsewise.torch")
    assert fresh.__all__ == ["Nonoverlap", "baselines"]
    with pytest.raises(ModuleNotFoundError, match=r"pip install .transformers\[torch\]"):
        fresh.NonoverlapCallback()
