"""Workers on a Dask cluster, which need share no disk with this process."""

import hashlib
import os
import pickle
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle

from waimai.model.errors import WaimaiError, warn
from waimai.model.storage import atomic_write
from waimai.scenarios.execution import bundles
from waimai.scenarios.execution.pool import WorkersLost

try:
    import distributed
except ImportError:
    raise WaimaiError("A cluster needs Dask. Install it with: pip install 'waimai[cluster]'") from None

CONNECT_SECONDS, PATIENT_SECONDS = 10, 20
_ONE_JOB = threading.Lock()  # A run sets the collector, torch and the import path for its whole process.


@dataclass
class FileBundle:
    """Dask would look inside a plain dict for tasks."""

    key: str
    files: dict[str, bytes]


class Cluster:
    deaths: tuple[type[BaseException], ...] = (distributed.KilledWorker,)

    def __init__(self, address: str) -> None:
        """`address` is the scheduler's, or that of its JSON file."""
        where: dict[str, Any] = {"scheduler_file" if address.endswith(".json") else "address": address}
        if "scheduler_file" in where and not Path(address).is_file():
            raise WaimaiError(f"There is no scheduler file {address}. Start the scheduler first.")
        try:
            self.client = distributed.Client(**where, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise WaimaiError(
                f"No Dask scheduler answers at {address} ({error}). Start one, and give its address as tcp://HOST:PORT."
            ) from None
        self.address, self.executor = address, self.client.get_executor(pure=False)
        self.parcels: dict[frozenset[tuple[str, Path]], Any] = {}
        self.counted_at, self.served_at, self.count = 0.0, time.monotonic(), 0

    def room(self) -> int:
        if (now := time.monotonic()) > self.counted_at + 1:
            with self._talking():
                self.counted_at, self.count = now, len(self.client.nthreads())
            if self.count:
                self.served_at = now
            elif now > self.served_at + PATIENT_SECONDS:
                self.served_at = float("inf")
                warn(f"The cluster at {self.address} has no workers. Waiting for one; Ctrl-C gives up.")
        return 2 * max(self.count, 1)  # One in hand, so that no worker waits for the network.

    def submit(
        self, work: Callable[..., Any], arguments: tuple[Any, ...], files: Callable[[], dict[str, Path]]
    ) -> Future[Any]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            job = cloudpickle.dumps((work, arguments))
            with self._talking():
                sent = self.executor.submit(_on_worker, version("waimai"), self._parcel(files()), job)
        answer: Future[Any] = Future()
        sent.add_done_callback(lambda _: self._pass_on(sent, answer))
        return answer

    def close(self) -> None:
        self.client.close()

    def _parcel(self, files: dict[str, Path]) -> Any:
        """A task and not scattered data, so that the scheduler can make it again when its workers have died."""
        if (listed := frozenset(files.items())) not in self.parcels:
            content = {name: path.read_bytes() for name, path in sorted(files.items())}
            key = hashlib.sha256(pickle.dumps(content)).hexdigest()[:16]
            self.parcels[listed] = self.client.submit(_kept, FileBundle(key, content), key=f"waimai-files-{key}")
        return self.parcels[listed]

    def _pass_on(self, sent: Future[Any], answer: Future[Any]) -> None:
        try:
            answer.set_result(pickle.loads(sent.result()))
        except CancelledError:
            answer.set_exception(self._gone())
        except Exception as error:
            answer.set_exception(error)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        if self.client.status != "running":
            raise self._gone()
        try:
            yield
        except (FileNotFoundError, PermissionError) as error:
            raise WaimaiError(f"Cannot send {error.filename} to the workers: {error.strerror}. Put it back.") from error
        except Exception as error:
            raise self._gone() from error

    def _gone(self) -> WaimaiError:
        return WorkersLost(f"The scheduler at {self.address} has gone. Start it, and run the command again.")


def _kept(parcel: FileBundle) -> FileBundle:
    return parcel


def _on_worker(release: str, parcel: FileBundle, job: bytes) -> bytes:
    if release != version("waimai"):
        raise WaimaiError(f"A worker has waimai {version('waimai')}, not {release}. Install the same on all.")
    root = Path(distributed.get_worker().local_directory, f"waimai-{parcel.key}").resolve()
    with _ONE_JOB, warnings.catch_warnings(action="ignore"), _unpacked(parcel, root):
        try:
            work, arguments = pickle.loads(job)
            return cloudpickle.dumps(work(*arguments))
        except WaimaiError as error:
            raise WaimaiError(str(error).replace(str(root / bundles.DISK), "")) from None


@contextmanager
def _unpacked(parcel: FileBundle, root: Path) -> Iterator[None]:
    if not root.is_dir():
        with atomic_write(root) as draft:
            draft.mkdir()
            for name, content in parcel.files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)
    for name, module in list(sys.modules.items()):  # An earlier parcel may have held other code under the same names.
        file = Path(vars(module).get("__file__") or "") if hasattr(module, "__dict__") else Path()
        if str(file).startswith(str(root.parent / "waimai-")) and not file.is_relative_to(root):
            del sys.modules[name]
    maps = os.environ.get("WAIMAI_MAPS", "")
    os.environ["WAIMAI_MAPS"], token = str(root / bundles.MAPS), bundles.ROOT.set(root)
    sys.path.insert(0, modules := str(root / bundles.MODULES))
    try:
        yield
    finally:
        sys.path.remove(modules)
        bundles.ROOT.reset(token)
        os.environ["WAIMAI_MAPS"] = maps
