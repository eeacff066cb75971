"""Workers on this machine."""

import os
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from typing import Any

import loky

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Processes:
    """loky, because it can send a class defined in a notebook, and needs no `if __name__ == "__main__"` in a script."""

    deaths: tuple[type[BaseException], ...] = (BrokenExecutor,)

    def __init__(self, count: int) -> None:
        self.count = count
        self.executor: Any = None

    def room(self) -> int:
        return self.count

    def submit(self, work: Callable[..., Any], arguments: tuple[Any, ...], files: object) -> Future[Any]:
        if self.executor:
            try:
                return self.executor.submit(work, *arguments)
            except BrokenExecutor:
                self.close()
        self.executor = loky.ProcessPoolExecutor(
            self.count, initializer=_settle_in, initargs=(os.getpid(),), env=ONE_THREAD
        )
        return self.executor.submit(work, *arguments)

    def close(self) -> None:
        if self.executor:
            self.executor.shutdown(kill_workers=True)


def _settle_in(parent: int) -> None:
    """A worker leaves warnings to its parent, and does not outlive one that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    warnings.simplefilter("ignore")
    if os.getppid() == parent:  # On Windows a launcher may stand between.
        threading.Thread(target=watch, daemon=True).start()
