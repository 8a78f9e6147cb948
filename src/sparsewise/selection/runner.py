"""The one loop over folds. It runs here, in threads or forks, or wherever joblib's backend says."""

import threading
import time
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

from sparsewise._process import WORTH_FORKING, forked, may_fork, own_cores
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
    results = Runner(work, folds, n_jobs).run_once()
    if _is_worker():
        return list(results)
    return list(progress_bar(results, label, total=len(folds)))


def _is_worker() -> bool:
    return getattr(_this_thread, "is_worker", False)


def _count(n_jobs: int | None) -> int:
    return max(effective_n_jobs(n_jobs), own_cores() if n_jobs is None else 1)


def check_jobs(n_jobs: object) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None, a count, or -1 for all cores, not {n_jobs!r}.")


def sharing_cores(n_jobs: int | None) -> AbstractContextManager[object]:
    """For the work between folds that run in threads: BLAS's own would spin on into their time."""
    in_threads = getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)
    if not in_threads or _is_worker() or _count(n_jobs) == 1:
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

    def run_once(self) -> Iterator[Any]:
        """As `run`, for work that keeps nothing between runs, and so may go to forked processes."""
        in_threads = getattr(self.backend, "uses_threads", False)
        if not (may_fork() and in_threads) or _is_worker() or self._workers == 1:
            return self.run()
        return replaying(self._forking())

    def _forking(self) -> Iterator[tuple[Any, Notes]]:
        """The first fold loads the kernels for all, and shows whether the rest are worth it."""
        work = partial(recording, _on_one_core, None, self.work)
        with threadpool_limits(1):
            start = time.perf_counter()
            yield work(0)
            rest = range(1, self.count)
            if len(rest) > 1 and len(rest) * (time.perf_counter() - start) > WORTH_FORKING:
                yield from forked(work, rest, self._workers)
            else:
                yield from map(work, rest)

    def run(self, *arguments: Sequence[Any]) -> Iterator[Any]:
        """Yield `work(train, test, ...)` for each fold in order, with its item of each argument."""
        tasks = list(zip(range(self.count), *arguments, strict=True))
        on_dask = type(self.backend).__name__ == "DaskDistributedBackend"
        if on_dask and not _inside_a_worker():
            yield from replaying(self._on_cluster(tasks))
        elif on_dask or _is_worker() or self._workers == 1:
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
        asked = _count(self.n_jobs)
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
