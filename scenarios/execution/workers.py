"""What a pool needs of its workers, be they processes on this machine or a Dask cluster."""

from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Protocol

from waimai.model.errors import WaimaiError

ListFiles = Callable[[], dict[str, Path]]
"""Gives the files to send to workers that share no disk with this process, by their names in the bundle."""


class WorkersLost(WaimaiError):
    """The workers are out of reach. No job is to blame, and none can go on."""


class Workers(Protocol):
    """Runs jobs outside this process."""

    deaths: tuple[type[BaseException], ...]
    """What a job's future raises when its worker has died."""

    def capacity(self) -> int:
        """How many jobs to have under way at a time."""

    def submit(self, work: Callable[..., Any], arguments: tuple[Any, ...], files: ListFiles) -> Future[Any]:
        """Start `work(*arguments)`, which reads `files`."""

    def close(self) -> None:
        """Give up the jobs that are under way, and release the workers."""
