"""Flags, made from the options' declarations."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click

from sparsewise.options import (
    DECLARED,
    DEFAULTS,
    READING,
    ROLES,
    Form,
    flag,
    in_section,
    metavar,
    needed_by,
)

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)

# `analyze` checks the values, so that the command and Python refuse the same things.
SETTINGS: dict[Form, dict[str, Any]] = {
    Form.FLAG: {"is_flag": True},
    Form.SWITCH: {},
    Form.COLUMN: {"multiple": True},  # or else click would keep the last of two, silently
    Form.TEXTS: {"multiple": True},
    Form.PAIRS: {"multiple": True},
    Form.COLUMN_PAIRS: {"multiple": True},
    Form.TEXT: {},
    Form.NUMBER: {"type": float},
    Form.SHARE: {"type": float},
    Form.COUNT: {"type": int},
    Form.SEED: {"type": click.IntRange(0, 2**32 - 1)},
    Form.INPUT: {"type": FILE},
    Form.OUTPUT: {"type": OUTPUT},
}

RENAMED_ROLES = [name for name, role in ROLES.items() if not role.of_target]
RENAMED = "If its name is not the one it had in fit."


def flags(names: Iterable[str]) -> Callable[[Command], Command]:
    """A decorator that gives a command these options."""

    def decorate(command: Command) -> Command:
        for name in reversed(list(names)):
            command = _as_flag(name)(command)
        return command

    return decorate


def _as_flag(name: str) -> Callable[[Command], Command]:
    declared, spelt = DECLARED[name], flag(name)
    settings, text = SETTINGS[declared.form], declared.plain_help
    if not settings.get("multiple"):
        settings = settings | {"default": DEFAULTS[name]}
    if declared.form is Form.SWITCH:
        spelt += "/" + spelt.replace("--", "--no-")
    if declared.form in (Form.TEXTS, Form.PAIRS, Form.COLUMN_PAIRS):
        text += " Repeatable."
    if declared.needs:
        text += f" Needs {needed_by(name)}."
    return click.option(spelt, name, metavar=metavar(name), help=text, **settings)


reading_options = flags(in_section(READING))


def renaming_options(command: Command) -> Command:
    for role in reversed(RENAMED_ROLES):
        command = click.option(flag(role), metavar="COLUMN", help=RENAMED)(command)
    return command
