"""Carry warnings from worker processes back to the user, whose filters then apply."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any

Notes = list[tuple[str, type[Warning]]]

# `catch_warnings` acts on a whole process, so the threads of a worker share one use of it.
_lock, _catching = threading.Lock(), ExitStack()
_notes_by_thread: dict[int, Notes] = {}


def recording(work: Callable[..., Any], *task: Any) -> tuple[Any, Notes]:
    """`work(*task)`, and the warnings that it gave."""
    with _lock:
        if not _notes_by_thread:
            _start_catching()
        notes = _notes_by_thread[threading.get_ident()] = []
    try:
        return work(*task), notes
    finally:
        with _lock:
            del _notes_by_thread[threading.get_ident()]
            if not _notes_by_thread:
                _catching.close()


def _start_catching() -> None:
    _catching.enter_context(warnings.catch_warnings(action="always"))
    show = warnings.showwarning

    def note(message: Any, category: type[Warning], *where: Any, **options: Any) -> None:
        if (notes := _notes_by_thread.get(threading.get_ident())) is None:
            show(message, category, *where, **options)
        else:
            notes.append((str(message), category))

    warnings.showwarning = note


def replaying(records: Iterable[tuple[Any, Notes]]) -> Iterator[Any]:
    """Yield the results of `recording`, and then give their warnings here."""
    given: Notes = []
    for result, notes in records:
        given += notes
        yield result
    for message, category in given:
        warnings.warn(message, category, stacklevel=2)
