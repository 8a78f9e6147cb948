import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = {
    page.name: examples
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (examples := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run(page, tmp_path, monkeypatch):
    code = "\n".join(EXAMPLES[page])
    for extra in {"torch", "dask", "sksurv"} & set(re.findall(r"\w+", code)):
        pytest.importorskip(extra)
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    exec(code, {})
    plt.close("all")
