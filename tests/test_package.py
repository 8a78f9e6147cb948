import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import sparsewise as sw
from sparsewise._text import aligned

ROOT = Path(__file__).parents[1]
CALLER = """
from sparsewise._jit import kernel
from callee import value

@kernel
def twice():
    return 2 * value()
"""


def python(code, **options):
    command = [sys.executable, "-B", "-c", code]
    return subprocess.run(command, capture_output=True, text=True, check=True, **options)


def test_every_public_name_exists():
    assert all(getattr(sw, name).__doc__ for name in sw.__all__)


def test_a_path_needs_no_heavy_import():
    code = "import sys, sparsewise as sw; sw.l1_path([[1.], [2.]], [1, 2]); print(*sys.modules)"
    loaded = set(python(code).stdout.split())
    assert not loaded & {"matplotlib", "pandas", "sklearn", "torch", "dask"}


@pytest.mark.parametrize("extra", ["dev", "anndata"])
def test_the_lock_holds_plain_versions_that_meet_the_requirements(extra):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    locked = {}
    for line in (ROOT / "constraints" / f"{extra}.txt").read_text().splitlines():
        pin = re.fullmatch(r"([a-z0-9-]+)==([\w.]+)( ; [^/@]+)?", line)
        assert pin, line
        locked.setdefault(pin[1], []).append(pin[2])
    for text in project["dependencies"] + project["optional-dependencies"][extra]:
        required = Requirement(text)
        versions = locked.get(canonicalize_name(required.name))
        assert versions, f"{text} is not locked; run make lock UPGRADE="
        assert all(version in required.specifier for version in versions), text


def test_wide_and_combining_letters_line_up():
    rows = [["東京", "1"], ["cafe\u0301", "22"], ["abcde", "３"]]
    assert aligned(rows) == ["  東京    1", "  cafe\u0301   22", "  abcde  ３"]


def test_compiling_is_announced_and_repeated_only_when_a_callee_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    code = (
        "import caller; from sparsewise.cli.terminal import announcing_compilation\n"
        "with announcing_compilation(): print(caller.twice())"
    )
    outcomes = []
    for value in (1, 1, 21):
        source = f"from sparsewise._jit import kernel\n@kernel\ndef value(): return {value}"
        (tmp_path / "callee.py").write_text(source)
        done = python(code, cwd=tmp_path, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
        outcomes.append((int(done.stdout), done.stderr.count("Compiling")))
    assert outcomes == [(2, 1), (2, 0), (42, 1)]
