"""Messages are written with the command's flags. In Python they are given with the keywords."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sparsewise.options import DECLARED, Form, flag

_IN_COMMAND = ContextVar("in_command", default=False)

FLAG = r"(?<![\w'\"-])--[a-z][a-z\d-]*[a-z\d]"
LITERAL = r"'[^']*'|\"[^\"]*\"|-?\d+(?:[.e+-]+\d+)*(?!\w)"
# A flag, what may be its value, and any further values under the same flag.
MENTION = re.compile(rf"({FLAG})(?: ({LITERAL}|\w+))?((?: \1 (?:{LITERAL}))*)")
# After a flag that has no list of choices, any other word is the rest of the sentence.
NAMED_VALUES = {
    "task": "regression classification survival labels ordinal proportion",
    "loss": "squared huber absolute quantile poisson gamma tweedie cox logistic hinge"
    " ordinal binomial",
    "decimal": "comma point",
    "layer": "raw",
}


@contextmanager
def in_command() -> Iterator[None]:
    """Within it, messages keep their flags."""
    token = _IN_COMMAND.set(True)
    try:
        yield
    finally:
        _IN_COMMAND.reset(token)


def spelled(message: str) -> str:
    """As its reader would type it: `--loss huber` in the command, and `loss='huber'` in Python."""
    return message if _IN_COMMAND.get() else MENTION.sub(_as_keyword, message)


@contextmanager
def spelling_errors() -> Iterator[None]:
    """For a public function that shares its messages with the command."""
    try:
        yield
    except ValueError as error:
        error.args = tuple(spelled(part) if isinstance(part, str) else part for part in error.args)
        raise


def _as_keyword(mention: re.Match[str]) -> str:
    given, word, more = mention.groups()
    rest = mention[0].removeprefix(given)
    if given == "--times":  # which only `predict` and `score` have
        return f"times={rest}"
    keywords = {flag(name): name for name in DECLARED}
    name = keywords.get(given) or keywords.get(given.replace("--no-", "--"))
    if name is None:
        return mention[0]
    option = DECLARED[name]
    if option.form in (Form.FLAG, Form.SWITCH):
        return f"{name}={given in keywords}{rest}"
    if word in ("it", "them"):  # as in "--drop it"
        return f"give {word} as {name}="
    if word in (*option.choices, *NAMED_VALUES.get(name, "").split()):
        return f"{name}={word!r}"
    if more:
        return f"{name}=[{', '.join([word, *more.split(f' {given} ')[1:]])}]"
    if word and re.fullmatch(LITERAL, word):
        return f"{name}={word}"
    return f"{name}={rest}"
