"""Running the examples that start a server. Each listens on a free port of the loopback address."""

import inspect
import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import requests
from docs.pages import PageError

import waimai

LOOPBACK = "127.0.0.1"
TIMEOUT_S = 180
DOCUMENTED_SCHEDULER = "tcp://HOST:8786"


def serves_a_page(arguments: list[str]) -> bool:
    """Whether `waimai` with these arguments would serve until it is interrupted."""
    if arguments[0] == "prefer":
        return "--import" not in arguments and "--scripted" not in arguments
    return arguments[0] == "view"


def visit_page(arguments: list[str]) -> str:
    """Start `waimai view` or `waimai prefer`, fetch its page, and press Ctrl-C. Returns what it printed."""
    command = [sys.executable, "-m", "waimai", *arguments, "--host", LOOPBACK, "--port", "0", "--no-browser"]
    log = Path("server.log")
    with log.open("w") as stdout, subprocess.Popen(command, stdout=stdout) as server:
        try:
            address = _wait_for(server, log, rf"http://{LOOPBACK}:\d+(?=\D)")
            with requests.Session() as session:
                session.trust_env = False  # No proxy.
                response = session.get(address, timeout=TIMEOUT_S)
            if not response.ok or "<script" not in response.text:
                raise PageError(f"The server answered {response.status_code}: {response.text[:200]}")
            server.send_signal(signal.SIGINT)
            if server.wait(TIMEOUT_S) != 0:
                raise PageError(f"After Ctrl-C the server exited with status {server.returncode}.")
        finally:
            server.kill()
    return log.read_text().replace(address, f"http://{LOOPBACK}:{_documented_port(arguments)}")


def _documented_port(arguments: list[str]) -> str:
    if "--port" in arguments:
        return arguments[arguments.index("--port") + 1]
    function = getattr(waimai, arguments[0])
    return inspect.signature(function).parameters["port"].default


class LocalCluster:
    """The processes that a page's `dask scheduler` and `dask worker` lines start."""

    def __init__(self) -> None:
        self.address = None
        self._processes = []

    def start(self, arguments: list[str]) -> None:
        """Run `dask` with these arguments, and wait until it is ready."""
        command = [sys.executable, "-m", "dask", *arguments, "--host", LOOPBACK]
        command += ["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
        if arguments[0] == "scheduler":
            self._start_scheduler(command)
        else:
            self._start_worker(command)

    def stop(self) -> None:
        for process in reversed(self._processes):
            process.kill()
            process.wait()

    def _start_scheduler(self, command: list[str]) -> None:
        file = Path("scheduler.json")
        scheduler = subprocess.Popen([*command, "--port", "0", "--scheduler-file", file], stderr=subprocess.DEVNULL)
        self._processes.append(scheduler)
        self.address = json.loads(_wait_for(scheduler, file, r'"tcp://[^"]+"'))

    def _start_worker(self, command: list[str]) -> None:
        import distributed

        worker = subprocess.Popen([*command, "--nworkers", "1", "--no-nanny"], stderr=subprocess.DEVNULL)
        self._processes.append(worker)
        with distributed.Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=TIMEOUT_S)


def _wait_for(process: subprocess.Popen, file: Path, pattern: str) -> str:
    """The first match of `pattern` in a file that the process is to write."""
    deadline = time.monotonic() + TIMEOUT_S
    while process.poll() is None and time.monotonic() < deadline:
        match = re.search(pattern, file.read_text()) if file.exists() else None
        if match:
            return match[0]
        time.sleep(0.05)
    raise PageError(f"The server did not start (exit status {process.returncode}).")
