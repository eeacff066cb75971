"""Handing out jobs, and carrying on when a worker dies. Processes and a cluster differ only as `Workers`."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import loky

from waimai.model.errors import WaimaiError
from waimai.scenarios.execution.processes import Processes

Answer = TypeVar("Answer")
Files = Callable[[], dict[str, Path]]
"""What a job's workers must be sent if they share no disk, by the name under which they will look for it."""


class WorkersLost(WaimaiError):
    """No job is to blame, and none can go on."""


class Workers(Protocol):
    deaths: tuple[type[BaseException], ...]
    """What a future raises when its worker died."""

    def room(self) -> int:
        """How many jobs to have under way."""

    def submit(self, work: Callable[..., Any], arguments: tuple[Any, ...], files: Files) -> Future[Any]: ...

    def close(self) -> None: ...


def count_workers(asked: int | None) -> int:
    if asked is None and (usual := os.environ.get("WAIMAI_WORKERS")):
        if not usual.isdecimal():
            raise WaimaiError(f"WAIMAI_WORKERS is {usual!r}. Make it a number of processes, or unset it.")
        asked = int(usual)
    if asked is not None and asked < 1:
        raise WaimaiError(f"{asked} workers can run nothing. Ask for 1 or more.")
    return asked or loky.cpu_count()


class Pool:
    """Lasts for several batches of jobs. One local worker is this process itself, unless it must be kept `apart`."""

    def __init__(self, workers: int | None = None, cluster: str | None = None, *, apart: bool = False) -> None:
        self.asked, self.cluster, count = workers, cluster, count_workers(workers)
        self.workers: Workers | None = None
        if cluster:
            from waimai.scenarios.execution.cluster import Cluster

            self.workers = Cluster(cluster)
        elif count > 1 or apart:
            self.workers = Processes(count)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.workers:
            self.workers.close()

    def run(
        self, work: Callable[..., Answer], jobs: Sequence[tuple[Any, ...]], files: Files = dict
    ) -> Iterator[tuple[int, Answer]]:
        """Each job's number and `work(*job)`, as they finish. The caller may add jobs meanwhile."""
        if self.workers is None:
            yield from ((number, work(*job)) for number, job in enumerate(jobs))
            return
        for number, answer in self.attempt(work, jobs, files):
            if isinstance(answer, Exception):
                raise answer
            yield number, answer

    def attempt(
        self, work: Callable[..., Answer], jobs: Sequence[tuple[Any, ...]], files: Files = dict
    ) -> Iterator[tuple[int, Answer | Exception]]:
        """As `run`, but a job that fails gives its error. One whose worker died is tried again alone, as it may be
        another job's doing."""
        if (workers := self.workers) is None:
            raise TypeError("Only a pool that is `apart` can go on after a job that fails.")
        started, suspects, alone = 0, list[int](), None
        running: dict[Future[Any], int] = {}
        while running or suspects or started < len(jobs):
            if suspects and not running:
                alone = suspects.pop(0)
                running[workers.submit(work, jobs[alone], files)] = alone
            room = 0 if suspects or alone in running.values() else workers.room()
            while started < len(jobs) and len(running) < room:
                running[workers.submit(work, jobs[started], files)], started = started, started + 1
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                number, error = running.pop(future), future.exception()
                if isinstance(error, WorkersLost):
                    raise error
                if not isinstance(error, workers.deaths):
                    yield number, error if isinstance(error, Exception) else future.result()
                elif number == alone:
                    yield (
                        number,
                        WaimaiError(
                            "A worker process died: out of memory, or a plugin crashed it. Use fewer, or mend it."
                        ),
                    )
                else:
                    suspects.append(number)
