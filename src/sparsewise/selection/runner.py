"""The one loop over folds. It runs here, in threads, or wherever joblib's backend says."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cached_property, partial
from numbers import Integral
from typing import Any

from joblib import cpu_count, effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController, threadpool_limits

from sparsewise._progress import progress_bar
from sparsewise.selection.folds import Folds

_this_thread = threading.local()

Notes = list[tuple[str, type[Warning]]]

# `catch_warnings` acts on a whole process, so the threads of a worker share one use of it.
_lock, _catching = threading.Lock(), ExitStack()
_notes_by_thread: dict[int, Notes] = {}


def run_folds(
    work: Callable[..., Any], folds: Folds, n_jobs: int | None, label: str = "folds"
) -> list[Any]:
    """`work(train, test)` for each fold. A bar shows on a terminal once the work proves long."""
    return list(progress_bar(Runner(work, folds, n_jobs).run(), label, total=len(folds)))


def check_jobs(n_jobs: object) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None, a count, or -1 for all cores, not {n_jobs!r}.")


def sharing_cores(n_jobs: int | None) -> AbstractContextManager[object]:
    """For the work between folds that run in threads: BLAS's own would spin on into their time."""
    in_threads = getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)
    if not in_threads or getattr(_this_thread, "is_worker", False) or effective_n_jobs(n_jobs) == 1:
        return nullcontext()
    return threadpool_limits(1, user_api="blas")


class Runner:
    """A cluster is sent `work` and the folds' data once for any number of runs.

    `work` may run in another process, so what it changes must be in what it returns.
    """

    def __init__(self, work: Callable[..., Any], folds: Folds, n_jobs: Any) -> None:
        check_jobs(n_jobs)
        self.work, self.count, self.n_jobs = partial(_on_fold, work, folds), len(folds), n_jobs
        self.backend = get_active_backend(prefer="threads")[0]

    def run(self, *arguments: Sequence[Any]) -> Iterator[Any]:
        """Yield `work(train, test, ...)` for each fold in order, with its item of each argument."""
        tasks = list(zip(range(self.count), *arguments, strict=True))
        on_dask = type(self.backend).__name__ == "DaskDistributedBackend"
        if on_dask and not _inside_a_worker():
            yield from replaying(self._on_cluster(tasks))
        elif on_dask or getattr(_this_thread, "is_worker", False) or self._workers == 1:
            yield from (self.work(*task) for task in tasks)
        elif getattr(self.backend, "uses_threads", False):
            # The kernels release the GIL, so threads need no copy of X.
            with (pools := ThreadpoolController()).limit(limits=1):
                yield from self._in_joblib(partial(_on_one_core, pools, self.work), tasks)
        else:
            yield from replaying(
                self._in_joblib(partial(recording, _on_one_core, None, self.work), tasks)
            )

    @property
    def _workers(self) -> int:
        asked = effective_n_jobs(self.n_jobs)
        return min(asked, cpu_count()) if getattr(self.backend, "uses_threads", False) else asked

    def _in_joblib(self, work: Callable[..., Any], tasks: Sequence[tuple]) -> Iterator[Any]:
        streams = self.backend.supports_return_generator
        parallel = Parallel(
            self._workers,
            prefer="threads",
            return_as="generator" if streams else "list",
        )
        return parallel(delayed(work)(*task) for task in tasks)

    def _on_cluster(self, tasks: Sequence[tuple]) -> Iterator[Any]:
        futures = [self._submit(recording, self._sent, *task) for task in tasks]
        try:
            yield from (future.result() for future in futures)
        finally:
            self.backend.client.cancel(futures)

    @cached_property
    def _sent(self) -> Any:
        # joblib would scatter the data, which is then lost with the worker that holds it.
        # As a task's result, the scheduler can make it again.
        import dask

        self.backend.effective_n_jobs(-1)  # raises if no worker turns up
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return self._submit(_unchanged, self.work)

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        options = self.backend.submit_kwargs | {"pure": False}
        return self.backend.client.submit(function, *arguments, **options)


def _on_fold(work: Callable[..., Any], folds: Folds, index: int, *arguments: Any) -> Any:
    return work(*folds.pair(index), *arguments)


def _on_one_core(pools: ThreadpoolController | None, work: Callable[..., Any], *task: Any) -> Any:
    """A search within a fold starts no threads, nor does BLAS, whose limit may be per thread."""
    if pools:
        pools.limit(limits=1)  # the caller's thread undoes this, where it is not the worker's own
    _this_thread.is_worker = True
    try:
        return work(*task)
    finally:
        _this_thread.is_worker = False


def _unchanged(work: Any) -> Any:
    return work


def _inside_a_worker() -> bool:
    """An outer search is then using the cluster, and the data is already here."""
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True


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
