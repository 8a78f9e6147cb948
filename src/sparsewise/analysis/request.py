"""What the user asked `fit` for, apart from the table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from sparsewise import losses


@dataclass(frozen=True)
class Request:
    task: str | None = None
    loss: str | None = None
    quantile: float | None = None
    max_overlap: float | None = None
    disjoint: bool = False
    stability: bool = False
    seed: int = 0
    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs == 0:
            raise ValueError("--jobs must be a count, or -1 for all cores.")
        if self.quantile is not None and self.loss != "quantile":
            raise ValueError("--quantile needs --loss quantile.")
        if self.task not in (None, self.known_task):
            raise ValueError(f"--loss {self.loss} is for {self.known_task}; change it or --task.")

    @property
    def known_task(self) -> str | None:
        if self.loss is None:
            return self.task
        return "classification" if losses._is_on_margin(self.loss) else "regression"

    @property
    def limits_overlap(self) -> bool:
        return self.disjoint or self.max_overlap is not None

    @property
    def n_jobs(self) -> int:
        return self.jobs or (1 if self.scheduler is None else -1)

    @property
    def settings(self) -> dict[str, Any]:
        return {"standardize": True, "rule": "1se", "n_jobs": self.n_jobs}

    @contextmanager
    def cluster(self) -> Iterator[None]:
        """Send parallel work to the scheduler, if one was named."""
        if self.scheduler is None:
            yield
            return
        require_dask("--scheduler")
        from sparsewise.analysis.cluster import working_on

        with working_on(self.scheduler):
            yield


def require_dask(feature: str) -> None:
    if find_spec("distributed") is None:
        raise ValueError(f"{feature} needs Dask. Install sparsewise with its extra: '.[dask]'.")
