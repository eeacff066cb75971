"""Workers on a Dask cluster, which need share no disk with this process."""

import pickle
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle

from waimai.model.errors import WaimaiError, warn
from waimai.scenarios.execution.bundles import FileBundle
from waimai.scenarios.execution.workers import ListFiles, WorkersLost

try:
    import distributed
except ImportError:
    raise WaimaiError("A cluster needs Dask. Install it with: pip install 'waimai[cluster]'") from None

CONNECT_SECONDS = 10
PATIENT_SECONDS = 20
"""How long a cluster may be without workers before the user is told."""
JOBS_PER_WORKER = 2  # One is always in hand, so that no worker waits for the network.

_ONE_JOB_AT_A_TIME = threading.Lock()  # A run sets the garbage collector, torch and the import path for its process.


class Cluster:
    """`Workers` behind a Dask scheduler.

    Args:
        address: The scheduler's address, or the path of its JSON file.
    """

    deaths: tuple[type[BaseException], ...] = (distributed.KilledWorker,)

    def __init__(self, address: str) -> None:
        self.address = address
        self._client = _connect(address)
        self._executor = self._client.get_executor(pure=False)
        self._sent_bundles: dict[frozenset[tuple[str, Path]], Any] = {}
        self._worker_count = 0
        self._counted_at = 0.0
        self._warn_at = time.monotonic() + PATIENT_SECONDS

    def capacity(self) -> int:
        """Workers come and go, so they are counted again, at most once a second."""
        now = time.monotonic()
        if now > self._counted_at + 1:
            self._count_workers(now)
        return JOBS_PER_WORKER * max(self._worker_count, 1)

    def submit(self, work: Callable[..., Any], arguments: tuple[Any, ...], files: ListFiles) -> Future[Any]:
        """Start a job. Its files are sent once, and shared by all the jobs that list the same."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            job = cloudpickle.dumps((work, arguments))
            with self._explaining_errors():
                bundle = self._send_bundle(files())
                pickled_answer = self._executor.submit(_run_on_worker, version("waimai"), bundle, job)
        answer: Future[Any] = Future()
        pickled_answer.add_done_callback(partial(self._unpickle_into, answer))
        return answer

    def close(self) -> None:
        """Disconnect. The cluster goes on running."""
        self._client.close()

    def _count_workers(self, now: float) -> None:
        with self._explaining_errors():
            self._worker_count = len(self._client.nthreads())
        self._counted_at = now
        if self._worker_count:
            self._warn_at = now + PATIENT_SECONDS
        elif now > self._warn_at:
            self._warn_at = float("inf")
            warn(f"The cluster at {self.address} has no workers. Waiting for one; Ctrl-C gives up.")

    def _send_bundle(self, files: dict[str, Path]) -> Any:
        """It goes as a task, and not as scattered data, so the scheduler can make it again if its workers die."""
        listing = frozenset(files.items())
        if listing not in self._sent_bundles:
            bundle = FileBundle.read(files)
            self._sent_bundles[listing] = self._client.submit(_identity, bundle, key=f"waimai-files-{bundle.key}")
        return self._sent_bundles[listing]

    def _unpickle_into(self, answer: Future[Any], pickled_answer: Future[Any]) -> None:
        try:
            answer.set_result(pickle.loads(pickled_answer.result()))
        except CancelledError:
            answer.set_exception(self._scheduler_gone())
        except Exception as error:
            answer.set_exception(error)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """Dask raises errors of many types when its scheduler has gone."""
        if self._client.status != "running":
            raise self._scheduler_gone()
        try:
            yield
        except (FileNotFoundError, PermissionError) as error:
            raise WaimaiError(f"Cannot send {error.filename} to the workers: {error.strerror}. Put it back.") from error
        except Exception as error:
            raise self._scheduler_gone() from error

    def _scheduler_gone(self) -> WorkersLost:
        return WorkersLost(f"The scheduler at {self.address} has gone. Start it, and run the command again.")


def _connect(address: str) -> distributed.Client:
    is_file = address.endswith(".json")
    if is_file and not Path(address).is_file():
        raise WaimaiError(f"There is no scheduler file {address}. Start the scheduler first.")
    where: dict[str, Any] = {"scheduler_file": address} if is_file else {"address": address}
    try:
        return distributed.Client(**where, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WaimaiError(
            f"No Dask scheduler answers at {address} ({error}). Start one, and give its address as tcp://HOST:PORT."
        ) from None


def _identity(bundle: FileBundle) -> FileBundle:
    return bundle


def _run_on_worker(release: str, bundle: FileBundle, job: bytes) -> bytes:
    """The job and its answer travel pickled, since their classes may be among the bundle's modules."""
    if release != version("waimai"):
        raise WaimaiError(f"A worker has waimai {version('waimai')}, not {release}. Install the same on all.")
    folder = Path(distributed.get_worker().local_directory)
    with _ONE_JOB_AT_A_TIME, warnings.catch_warnings(action="ignore"), bundle.unpacked(folder):
        work, arguments = pickle.loads(job)
        return cloudpickle.dumps(work(*arguments))
