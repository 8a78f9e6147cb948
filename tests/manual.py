"""The manual's examples: find them, run them, and compare what they print with what is shown.

A `python` block is run. So is an `sh` block of sparsewise commands, if an `output` block follows.
`python -m tests.manual PAGE...` rewrites the pages' `output` blocks, pictures and tables of flags.
"""

import io
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from math import isclose
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sparsewise import options
from sparsewise.cli import main
from tests.conftest import SHARED_DATA

EXAMPLE = re.compile(
    r"```(?P<language>python|sh)\n(?P<code>(?:(?!```).)*)```\n"
    r"(?:\n```output\n(?P<output>.*?)```\n)?"
    r"(?:\n!\[[^\]]*\]\((?P<picture>[^)]*)\))?",
    re.DOTALL,
)
NUMBER = re.compile(r"(?<![\w.])(\d+\.\d+(?:e[+-]?\d+)?|\d+e[+-]?\d+)")
OMISSION = "..."


def examples(text: str) -> list[re.Match]:
    found = EXAMPLE.finditer(text)
    return [one for one in found if one["language"] == "python" or one["output"] is not None]


def provide_data(text: str, find=SHARED_DATA.joinpath) -> None:
    """Write the file that a page asks its reader to fetch."""
    if "riboflavin.csv" in text:
        data = np.load(find("riboflavin.npz"))
        genes = pd.DataFrame(data["X"], columns=data["feature_names"])
        genes.assign(production=data["y"]).to_csv("riboflavin.csv", index=False)
    if "study.bed" in text:
        write_genotypes("study.bed")


def write_genotypes(file: str) -> None:
    """The trait follows the variants sid1 and sid2. One call in fifty is missing."""
    from bed_reader import to_bed

    rng = np.random.default_rng(0)
    calls = rng.binomial(2, 0.3, (256, 4096)).astype(float)
    trait = calls[:, 0] - calls[:, 1] + rng.normal(0, 0.3, len(calls))
    calls[rng.random(calls.shape) < 0.02] = np.nan
    to_bed(file, calls, properties={"pheno": trait.astype(str)})


def run(text: str) -> Iterator[tuple[re.Match, str]]:
    """Each example, with what it printed. Its figure is open until the next is asked for."""
    plt.switch_backend("agg")
    names: dict = {}
    for example in examples(text):
        with redirect_stdout(io.StringIO()) as printed:
            if example["language"] == "python":
                exec(example["code"], names)
            else:
                for line in example["code"].splitlines():
                    program, *arguments = shlex.split(line, comments=True)
                    assert (program, main(arguments)) == ("sparsewise", 0), line
        yield example, printed.getvalue()
        if example["picture"]:
            plt.close("all")
    plt.close("all")


def agrees(shown: str, printed: str) -> bool:
    """Word for word, but for spacing and rounding. A last line of `...` stands for the rest."""
    kept = shown.removesuffix(f"\n{OMISSION}\n")
    ours, theirs = (" ".join(NUMBER.split(text)).split() for text in (kept, printed))
    if kept != shown:
        theirs = theirs[: len(ours)]
    return len(ours) == len(theirs) and all(map(_same_word, ours, theirs))


def _same_word(shown: str, printed: str) -> bool:
    if not (NUMBER.fullmatch(shown) and NUMBER.fullmatch(printed)):
        return shown == printed
    digits, _, exponent = shown.partition("e")
    last_place = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
    return isclose(float(shown), float(printed), rel_tol=1e-3, abs_tol=1.5 * last_place)


def with_option_tables(text: str) -> str:
    """Under each mark such as `<!-- flags: model -->`, the table of that section's flags."""

    def table(match: re.Match) -> str:
        rows = [f"| {_usage(name)} | {_meaning(name)} |" for name in options.in_section(match[1])]
        lines = [f"<!-- flags: {match[1]} -->", "", "| Flag | Meaning |", "| --- | --- |", *rows]
        return "\n".join(lines) + "\n"

    return re.sub(r"<!-- flags: (\w+) -->\n(?:\n(?:\|.*\n)+)?", table, text)


def _usage(name: str) -> str:
    flag = options.flag(name)
    if options.DECLARED[name].form is options.Form.SWITCH:
        return f"`{flag}`, `{flag.replace('--', '--no-')}`"
    return f"`{flag} {options.metavar(name)}`" if options.metavar(name) else f"`{flag}`"


def _meaning(name: str) -> str:
    declared = options.DECLARED[name]
    meaning = declared.help.replace("(command.md#", "(#")
    if declared.form in (options.Form.TEXTS, options.Form.PAIRS):
        meaning += ". Repeatable"
    if declared.needs:
        meaning += f". Needs `{options.needed_by(name).replace(' or ', '` or `')}`"
    return meaning


def refresh(page: Path) -> None:
    text, edits = with_option_tables(page.read_text("utf-8")), []
    with TemporaryDirectory() as folder, chdir(folder):
        provide_data(text)
        for example, printed in run(text):
            if example["picture"] and plt.get_fignums():
                plt.savefig(page.parent / example["picture"], dpi=100, bbox_inches="tight")
            if (shown := example["output"]) is not None and not agrees(shown, printed):
                lines = [line.rstrip() for line in printed.splitlines()]
                if shown.endswith(f"\n{OMISSION}\n"):
                    lines[shown.count("\n") - 1 :] = [OMISSION]
                edits.append((example.span("output"), "\n".join([*lines, ""])))
    for (start, end), output in reversed(edits):
        text = text[:start] + output + text[end:]
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        refresh(Path(name).resolve())
