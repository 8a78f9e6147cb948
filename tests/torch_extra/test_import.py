import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import sparsewise as sw


def test_without_pytorch_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install .sparsewise\[torch\]"):
        runpy.run_path(str(Path(sw.__file__).parent / "torch" / "__init__.py"))


def test_only_the_callback_needs_transformers():
    pytest.importorskip("torch")
    code = """
import sys
sys.modules["transformers"] = sys.modules["accelerate"] = None
from sparsewise.torch import *
print(Nonoverlap.__name__)
from sparsewise.torch import NonoverlapCallback
"""
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ran.stdout == "Nonoverlap\n"
    assert 'pip install "transformers[torch]"' in ran.stderr
