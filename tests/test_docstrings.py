"""Every public class and function has an example that runs alone, and prints what it shows."""

import doctest
from importlib import import_module

import matplotlib.pyplot as plt
import pytest

from tests.public_names import MODULES

PUBLIC = [
    pytest.param(value, id=f"{name}.{short}")
    for name in MODULES
    for short in import_module(name).__all__
    if callable(value := getattr(import_module(name), short))
]


@pytest.mark.parametrize("value", PUBLIC)
def test_the_examples_print_what_is_shown(value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    report = []
    for examples in doctest.DocTestFinder().find(value, globs={}):
        runner.run(examples, out=report.append)
    plt.close("all")
    assert not runner.failures, "".join(report)


def test_every_public_class_and_function_has_an_example():
    parser = doctest.DocTestParser()
    lacking = [case.id for case in PUBLIC if not parser.get_examples(case.values[0].__doc__ or "")]
    assert lacking == []
