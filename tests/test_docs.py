import re
from pathlib import Path

import pytest

from sparsewise.analysis.held_out import SECONDS
from sparsewise.options import DECLARED, flag
from tests.manual import agrees, examples, provide_data, run, with_option_tables

ROOT = Path(__file__).resolve().parents[1]
EXTRAS = {"anndata", "bed_reader", "dask", "scanpy", "sksurv", "statsmodels", "torch"}
EXTRAS |= {"transformers"}
TEXTS = {
    page.name: page.read_text("utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.usefixtures("own_registries")
@pytest.mark.parametrize("page", [page for page, text in TEXTS.items() if examples(text)])
def test_the_examples_print_what_is_shown(page, tmp_path, monkeypatch, shared_file):
    found = examples(text := TEXTS[page])
    words = set(re.findall(r"\w+", "".join(example["code"] for example in found)))
    for extra in EXTRAS & words:
        pytest.importorskip(extra)
    shown = [example for example in found if example["output"] is not None]
    assert len(shown) == text.count("```output"), "an output block must follow its code directly"
    if shown:  # as a reader gets it, with the outer folds that the suite otherwise skips
        monkeypatch.setattr("sparsewise.analysis.held_out.SECONDS", SECONDS)
    monkeypatch.chdir(tmp_path)
    provide_data(text, shared_file)
    for example, printed in run(text):
        assert example["output"] is None or agrees(example["output"], printed), (
            f"{page} shows\n{example['output']}\nbut its code prints\n{printed}\n"
            "If that is right, `python -m tests.manual PAGE` updates the page."
        )


def test_the_tables_of_flags_are_those_of_the_declarations():
    assert all(f"`{flag(name)}" in TEXTS["command.md"] for name in DECLARED)
    assert with_option_tables(TEXTS["command.md"]) == TEXTS["command.md"], "run tests.manual"


@pytest.mark.parametrize(
    ("printed", "same"),
    [
        ("bmi   +5.61 on 442 rows,\np = 4.4e-14", True),
        ("bmi +5.64 on 442 rows, p = 4.3e-14", False),
        ("bmi -5.60 on 442 rows, p = 4.3e-14", False),
        ("bmi +5.60 on 443 rows, p = 4.3e-14", False),
        ("bmi +5.60 on 442 rows, p = 4.3e-13", False),
        ("age +5.60 on 442 rows, p = 4.3e-14", False),
        ("bmi +5.60 on 442 rows", False),
    ],
)
def test_output_may_differ_only_in_spacing_and_rounding(printed, same):
    shown = "bmi +5.60 on 442 rows, p = 4.3e-14\n"
    assert agrees(shown, printed) == same
    assert not agrees(shown, f"{printed} and more")
    assert agrees(f"{shown}...\n", f"{printed} and more") == same
