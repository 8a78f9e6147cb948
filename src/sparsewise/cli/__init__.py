"""The `sparsewise` command. Results go to standard output, everything else to standard error."""

import warnings
from collections.abc import Sequence
from functools import cache

import click

from sparsewise._process import owning_process
from sparsewise._version import __version__
from sparsewise.cli.compile import compile_solvers
from sparsewise.cli.demo import demo
from sparsewise.cli.fit import fit
from sparsewise.cli.predict import predict
from sparsewise.cli.score import score
from sparsewise.cli.terminal import tell
from sparsewise.cli.topics import topics
from sparsewise.spelling import in_command

USER_ERROR, INTERRUPTED = 2, 130


@click.group(
    commands=[fit, predict, score, topics, demo, compile_solvers],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="sparsewise")
def command() -> None:
    """Find which few variables explain an outcome, and which belong to which class."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. Without `arguments` it is the whole process."""
    if arguments is not None:
        return _run(arguments)
    with owning_process():
        return _run(None)


def _run(arguments: Sequence[str] | None) -> int:
    try:
        with warnings.catch_warnings(), in_command():
            tell_once = cache(tell)  # folds and subsamples repeat themselves
            warnings.showwarning = lambda message, *_, **__: tell_once(f"Warning: {message}")
            return command.main(arguments, "sparsewise", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.ClickException as error:
        tell(f"Error: {error.format_message()}")
    except (ValueError, OSError) as error:
        tell(f"Error: {error}")
    except MemoryError:
        tell("Error: The table needs more memory than is free. Use fewer rows or columns.")
    except click.Abort:
        return INTERRUPTED
    return USER_ERROR
