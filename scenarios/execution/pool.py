"""Handing out jobs to workers, and carrying on when one of them dies."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from typing import Any, Self, TypeVar

import loky

from waimai.model.errors import WaimaiError
from waimai.scenarios.execution.processes import Processes
from waimai.scenarios.execution.workers import ListFiles, Workers, WorkersLost

Answer = TypeVar("Answer")

WORKER_DIED = "A worker process died: out of memory, or a plugin crashed it. Use fewer, or mend it."
MOST_WORKERS = 1024


def count_workers(asked: int | None) -> int:
    """The number of processes to use: `asked`, or else WAIMAI_WORKERS, or else one for each core."""
    from_environment = os.environ.get("WAIMAI_WORKERS")
    if asked is None and from_environment:
        if not from_environment.isdecimal():
            raise WaimaiError(f"WAIMAI_WORKERS is {from_environment!r}. Make it a number of processes, or unset it.")
        asked = int(from_environment)
    if asked is not None and asked < 1:
        raise WaimaiError(f"{asked} workers can run nothing. Ask for 1 or more.")
    if asked is not None and asked > MOST_WORKERS:
        raise WaimaiError(f"{asked:,} workers are too many for one machine. Ask for {MOST_WORKERS:,} or fewer.")
    return asked or loky.cpu_count()


class Pool:
    """Workers that last for several batches of jobs. Use it as a context manager.

    Args:
        workers: The number of local processes, as for `count_workers`. One alone is this process itself.
        cluster: The address of a Dask scheduler, whose workers are then used instead.
        apart: Whether even a single worker gets a process of its own, so that a job that crashes spares this one.

    Attributes:
        asked: The argument `workers`.
        cluster: The argument `cluster`.
        workers: What runs the jobs, or None if this process does.
        count: The number of local processes to use, as `count_workers` settles it.
        own_work: The last work that this process has begun beside the jobs. Until it ends, they leave it a core.
        exit_stack: Whatever is entered into it is closed with the pool.
    """

    def __init__(self, workers: int | None = None, cluster: str | None = None, *, apart: bool = False) -> None:
        self.asked = workers
        self.cluster = cluster
        self.workers: Workers | None = None
        self.count = count_workers(workers)
        self.own_work: Future[Any] | None = None
        self.exit_stack = ExitStack()
        if cluster:
            from waimai.scenarios.execution.cluster import Cluster  # Dask is an extra.

            self.workers = Cluster(cluster)
        elif self.count > 1 or apart:
            self.workers = Processes(self.count)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.exit_stack.close()
        if self.workers:
            self.workers.close()

    def run(
        self, work: Callable[..., Answer], jobs: Sequence[tuple[Any, ...]], files: ListFiles = dict
    ) -> Iterator[tuple[int, Answer]]:
        """Yield each job's index and `work(*job)`, as they finish. The first error is raised.

        Args:
            work: A function that can be pickled.
            jobs: Its arguments for each job. The caller may append more meanwhile.
            files: Lists the files that the jobs read.
        """
        if self.workers is None:
            for index, job in enumerate(jobs):
                yield index, work(*job)
            return
        for index, answer in self.attempt(work, jobs, files):
            if isinstance(answer, Exception):
                raise answer
            yield index, answer

    def attempt(
        self, work: Callable[..., Answer], jobs: Sequence[tuple[Any, ...]], files: ListFiles = dict
    ) -> Iterator[tuple[int, Answer | Exception]]:
        """As `run`, but a job that fails yields its error.

        A job whose worker died is tried again alone, since another job may have been the cause.
        """
        workers = self.workers
        if workers is None:
            raise TypeError("Only a pool that is `apart` can go on after a job that fails.")
        running: dict[Future[Any], int] = {}
        next_index = 0
        to_retry: list[int] = []
        retried = None  # The job that was last run alone.

        while running or to_retry or next_index < len(jobs):
            if to_retry and not running:
                retried = to_retry.pop(0)
                running[workers.submit(work, jobs[retried], files)] = retried
            is_retrying = to_retry or retried in running.values()
            own_work = self._own_work_under_way()
            capacity = 0 if is_retrying else workers.capacity()
            if own_work:
                capacity = min(capacity, max(loky.cpu_count() - 1, 1))
            while next_index < len(jobs) and len(running) < capacity:
                running[workers.submit(work, jobs[next_index], files)] = next_index
                next_index += 1

            done, _ = wait([*running, *own_work], timeout=1, return_when=FIRST_COMPLETED)
            for future in done.intersection(running):
                index = running.pop(future)
                error = future.exception()
                if isinstance(error, WorkersLost):
                    raise error
                if not isinstance(error, workers.deaths):
                    yield index, error if isinstance(error, Exception) else future.result()
                elif index == retried:
                    yield index, WaimaiError(WORKER_DIED)
                else:
                    to_retry.append(index)

    def _own_work_under_way(self) -> list[Future[Any]]:
        """`own_work`, unless it is over, or the workers are a cluster's and take no core from it."""
        return [self.own_work] if self.own_work and not self.own_work.done() and not self.cluster else []
