"""How the command uses the machine, when it has the process to itself.

The folds of a small table are mostly Python, which threads cannot share. A forked process starts in
milliseconds with the data and the kernels in place. A library must not fork its caller, so only the
command turns this on, and only on Linux is it safe.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Result = TypeVar("Result")

CAN_FORK = sys.platform == "linux"
WORTH_FORKING = 0.15  # seconds of work that is left

_is_own = ContextVar("is_own", default=False)
_inherited: list[Callable[[int], object]] = []  # in a forked process, its work


@contextmanager
def owning_process() -> Iterator[None]:
    token = _is_own.set(True)
    # Imports leave a million lasting objects, which the collector would visit again and again, and
    # once more at the exit.
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.freeze()
        _is_own.reset(token)


def own_cores() -> int:
    """All that OMP_NUM_THREADS and the memory allow; 1 in anyone else's process."""
    if not _is_own.get():
        return 1
    from joblib import cpu_count

    cores = cpu_count()
    if (allowed := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        cores = min(cores, int(allowed))
    if sys.platform != "win32":
        import resource

        # A fold may need as much again as this process has so far.
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak *= 1 if sys.platform == "darwin" else 1024
        cores = min(cores, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2 // peak)
    return max(cores, 1)


def may_fork() -> bool:
    return CAN_FORK and _is_own.get()


def forked(work: Callable[[int], Result], indices: Sequence[int], count: int) -> Iterator[Result]:
    """`work(index)` for each, in order, on so many processes. Only the results are pickled."""
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(min(count, len(indices)), context, _inherit, (work,))
    try:
        yield from pool.map(_call, indices)  # type: ignore[misc]
    except BrokenProcessPool:
        raise OSError(
            "A process that ran some folds was ended, perhaps for want of memory. Try --jobs 1."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _inherit(work: Callable[[int], object]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
    _inherited.append(work)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """If that is killed, nothing else would tell this process to stop waiting for work."""
    parent = os.getppid()
    while os.getppid() == parent:
        time.sleep(1.0)
    os._exit(1)


def _call(index: int) -> object:
    return _inherited[0](index)
