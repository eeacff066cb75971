"""Running jobs in other processes."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait
from typing import Any, TypeVar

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
    """Yield each job's number and `work(*job)` as they finish. `tick` is called about every second meanwhile.

    loky, because it can send a class defined in a notebook, and needs no `if __name__ == "__main__"` in a script.
    """
    if min(workers, len(jobs)) <= 1:
        yield from ((number, work(*job)) for number, job in enumerate(jobs))
        return
    pool = loky.ProcessPoolExecutor(
        min(workers, len(jobs)), initializer=_settle_in, initargs=(os.getpid(),), env=ONE_THREAD
    )
    try:
        waiting = {pool.submit(work, *job): number for number, job in enumerate(jobs)}
        while waiting:
            for future in wait(waiting, timeout=1, return_when=FIRST_COMPLETED).done:
                yield waiting.pop(future), future.result()
            if tick:
                tick()
    except BrokenExecutor as error:
        raise WaimaiError("A worker process died: out of memory, or a plugin crashed it. Try --workers 1.") from error
    finally:
        pool.shutdown(kill_workers=True)


def _settle_in(parent: int) -> None:
    """A worker leaves warnings to its parent, and does not outlive one that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    warnings.simplefilter("ignore")
    if os.getppid() == parent:  # On Windows a launcher may stand between.
        threading.Thread(target=watch, daemon=True).start()
