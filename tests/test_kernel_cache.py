import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import numba
import pytest

SOURCE = "from sparsewise._jit import kernel\n@kernel\ndef value(): return 7\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Import and call a kernel as a new process would; return what Numba did for it."""
    (tmp_path / "installed.py").write_text(SOURCE)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def load():
        spec = spec_from_file_location("installed", tmp_path / "installed.py")
        monkeypatch.setitem(sys.modules, "installed", module := module_from_spec(spec))
        spec.loader.exec_module(module)
        assert module.value() == 7
        return module.value.stats

    return load


@pytest.fixture
def blocked(tmp_path):
    """A file where the package's cache would go, since modes do not bind root."""
    (tmp_path / "__pycache__").touch()
    return tmp_path / "__pycache__"


def test_a_read_only_install_caches_in_the_folder_that_is_named(load, blocked, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(blocked.parent / "named"))
    assert not load().cache_hits
    again = load()
    assert again.cache_hits
    assert Path(again.cache_path).parent.name == "named"


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache is moved by Linux's variable")
def test_a_read_only_install_caches_for_the_user_or_else_not_at_all(load, blocked, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(blocked.parent / "own"))
    assert not load().cache_hits
    assert load().cache_hits
    monkeypatch.setenv("XDG_CACHE_HOME", str(blocked))
    assert load().cache_path is None
