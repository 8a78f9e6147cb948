"""What a released manual showed keeps working. public_interface.txt has a line for each promise.

A line is a name, a flag, or a parameter with its position and default. Anything may be added to the
interface without a line here, and gets one when it is released. To change a default on purpose,
edit its line, and say so in the changelog.
"""

import inspect
from importlib import import_module
from pathlib import Path

import click
import pytest

from sparsewise.cli import command
from tests.public_names import MODULES

PROMISED = Path(__file__).with_name("public_interface.txt").read_text("utf-8").splitlines()


def parameters(function):
    every = inspect.signature(function).parameters.values()
    return [p for p in every if p.name != "self" and not p.name.startswith("_")]


def lines_of(name, function):
    """Every line that this signature honours. `*` is the position of a keyword."""
    for place, parameter in enumerate(parameters(function)):
        if parameter.kind == parameter.VAR_KEYWORD:
            yield f"{name}(**)"
            continue
        for position in ["*"] if parameter.kind == parameter.KEYWORD_ONLY else ["*", place]:
            yield f"{name}({position}: {parameter.name})"
            if parameter.default is not parameter.empty:
                yield f"{name}({position}: {parameter.name}={parameter.default!r})"


def broken(promised, name, function):
    """The promises that a signature does not keep, and any new argument that old calls lack."""
    about = {line for line in promised if line.startswith(f"{name}(")}
    problems = sorted(about - set(lines_of(name, function)))
    known = {line.partition(": ")[2].removesuffix(")").partition("=")[0] for line in about}
    for parameter in parameters(function):
        is_rest = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        if parameter.default is parameter.empty and not is_rest and parameter.name not in known:
            problems.append(f"{name} now needs {parameter.name}")
    return problems


def public_names():
    found = {}
    for module in map(import_module, MODULES):
        for short in module.__all__:
            name = f"{module.__name__.replace('sparsewise', 'sw')}.{short}"
            found[name] = value = getattr(module, short)
            if inspect.isclass(value):
                found |= {f"{name}.{key}": member for key, member in inspect.getmembers(value)}
    return found


def test_every_promised_name_takes_what_it_took():
    found = public_names()
    problems = []
    for name in PROMISED:
        lacks_torch = name.startswith("sw.torch") and "sparsewise.torch" not in MODULES
        if not name.startswith("sw.") or "(" in name or lacks_torch:
            continue
        if name not in found:
            problems.append(f"{name} is gone")
        elif callable(found[name]):
            problems += broken(PROMISED, name, found[name])
    assert problems == []


def test_every_promised_flag_is_taken():
    found = set()
    for name, subcommand in command.commands.items():
        for parameter in subcommand.params:
            is_argument = isinstance(parameter, click.Argument)
            for spelling in [parameter.name.upper()] if is_argument else parameter.opts:
                found.add(f"sparsewise {name} {spelling}")
    assert {line for line in PROMISED if line.startswith("sparsewise ")} - found == set()


@pytest.mark.parametrize(
    ("function", "problems"),
    [
        (lambda X, *, cv=5: None, []),
        (lambda X=None, cv=5, *, new=1: None, []),
        (lambda X, *, cv=10: None, ["f(*: cv=5)"]),
        (lambda X: None, ["f(*: cv=5)"]),
        (lambda *, X, cv=5: None, ["f(0: X)"]),
        (lambda X, y, *, cv=5: None, ["f now needs y"]),
    ],
)
def test_additions_keep_a_promise_and_changes_break_it(function, problems):
    assert broken(["f", "f(0: X)", "f(*: cv=5)"], "f", function) == problems
