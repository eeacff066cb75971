"""Workers on this machine."""

import os
import subprocess
import sys
import time
from concurrent.futures import Future

from waimai.scenarios.execution.pool import Pool

# The worker's `getppid` is as on Windows, and its standard output cannot encode what it prints.
PARENT = """
import os, time
from waimai.scenarios.execution.processes import Processes

def work():
    parent_id = os.getppid()
    os.getppid = lambda: parent_id
    print("\\u5916", flush=True)
    time.sleep(90)

Processes(1).submit(work, (), dict).result()
"""


def test_a_worker_that_grows_is_kept(new_workers):
    def keep(megabytes):
        os.kept = b"x" * megabytes * 10**6
        time.sleep(1.1 * bool(megabytes))  # loky looks at a worker's size once a second.
        return os.getpid()

    with Pool(1, apart=True) as pool:
        process_ids = {process_id for _, process_id in pool.run(keep, [(0,), (400,), (0,)])}
    assert len(process_ids) == 1


def test_the_workers_leave_a_core_for_work_of_this_process_until_it_ends(monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    started = []

    def submit(work, arguments, files):
        started.append(arguments)
        future = Future()
        future.set_result(None)
        return future

    with Pool(2) as pool:
        monkeypatch.setattr(pool.workers, "submit", submit)
        pool.own_work = Future()
        jobs = pool.run(print, [(number,) for number in range(4)])
        next(jobs)
        assert len(started) == 1
        pool.own_work.set_result(None)
        next(jobs)
        assert len(started) == 3


def test_a_worker_prints_any_text_and_ends_with_its_parent():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", PARENT], env=environment, **pipes) as parent:
        printed = parent.stdout.readline()
        parent.kill()
        parent.communicate(timeout=60)  # The pipe stays open for as long as the worker lives.
    assert printed.strip() == rb"\u5916"
