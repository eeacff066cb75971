"""Using as many threads as pay. A row's result is the same whichever thread works it out."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import pairwise
from typing import Any

LEAST_ROWS = 1000  # For each thread. Fewer would not repay starting it.
MOST_THREADS = 8


def in_parts(work: Callable[[slice], None], row_count: int) -> None:
    """Call `work` with consecutive slices of the rows, side by side. It must spend its time in a `nogil` kernel."""
    part_count = threads_for(row_count)
    edges = [row_count * part // part_count for part in range(part_count + 1)]
    first, *others = (slice(start, stop) for start, stop in pairwise(edges))
    if not others:
        work(first)
        return
    with ThreadPoolExecutor(len(others)) as pool:
        calls = [pool.submit(work, part) for part in others]
        work(first)
        for call in calls:
            call.result()


def threads_for(row_count: int) -> int:
    """How many threads should share so many rows."""
    return max(1, min(thread_count(), row_count // LEAST_ROWS))


@cache
def thread_count() -> int:
    """One for each core, or else `OMP_NUM_THREADS`, which is 1 in waimai's workers."""
    import loky

    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() else min(loky.cpu_count(), MOST_THREADS)


def one_blas_thread() -> AbstractContextManager[object]:
    """For a small product of matrices. BLAS would start threads for it, which then spin for the rest of the round."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> Any:
    import threadpoolctl

    return threadpoolctl.ThreadpoolController()
