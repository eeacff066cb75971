"""Running jobs in other processes."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait
from typing import Any, Self, TypeVar

import loky

from waimai.model.errors import WaimaiError

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
Answer = TypeVar("Answer")


def count_workers(asked: int | None) -> int:
    if asked is not None and asked < 1:
        raise WaimaiError(f"{asked} workers can run nothing. Ask for 1 or more.")
    return asked or loky.cpu_count()


def run_jobs(
    work: Callable[..., Answer], jobs: Sequence[tuple[Any, ...]], workers: int, tick: Callable[[], None] | None = None
) -> Iterator[tuple[int, Answer]]:
    """Yield each job's number and `work(*job)` as they finish. `tick` is called about every second meanwhile."""
    with Pool(min(workers, len(jobs))) as pool:
        yield from pool.run(work, jobs, tick)


class Pool:
    """Workers that last for several batches of jobs. With one, the jobs run in this process.

    loky, because it can send a class defined in a notebook, and needs no `if __name__ == "__main__"` in a script.
    """

    def __init__(self, workers: int) -> None:
        self.executor = None
        if workers > 1:
            self.executor = loky.ProcessPoolExecutor(
                workers, initializer=_settle_in, initargs=(os.getpid(),), env=ONE_THREAD
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.executor:
            self.executor.shutdown(kill_workers=True)

    def run(
        self, work: Callable[..., Answer], jobs: Sequence[tuple[Any, ...]], tick: Callable[[], None] | None = None
    ) -> Iterator[tuple[int, Answer]]:
        if not self.executor:
            yield from ((number, work(*job)) for number, job in enumerate(jobs))
            return
        try:
            waiting = {self.executor.submit(work, *job): number for number, job in enumerate(jobs)}
            while waiting:
                for future in wait(waiting, timeout=1, return_when=FIRST_COMPLETED).done:
                    yield waiting.pop(future), future.result()
                if tick:
                    tick()
        except BrokenExecutor as error:
            raise WaimaiError(
                "A worker process died: out of memory, or a plugin crashed it. Try --workers 1."
            ) from error


def _settle_in(parent: int) -> None:
    """A worker leaves warnings to its parent, and does not outlive one that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    warnings.simplefilter("ignore")
    if os.getppid() == parent:  # On Windows a launcher may stand between.
        threading.Thread(target=watch, daemon=True).start()
