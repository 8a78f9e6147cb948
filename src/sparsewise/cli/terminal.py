"""Write to the terminal."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from sparsewise._text import printable


def show(lines: Sequence[str]) -> None:
    click.echo("\n".join(map(printable, lines)))


def tell(message: str) -> None:
    click.echo(printable(" ".join(message.split("\n"))), err=True)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Explain the pause, once, if Numba has to compile."""
    from numba.core import event

    class Announcer(event.Listener):
        silent = False

        def on_start(self, _: event.Event) -> None:
            if not self.silent:
                self.silent = True
                tell(
                    "Compiling the solver for this machine. Later runs reuse it if it can be saved."
                )

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
