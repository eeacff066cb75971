"""A real Dask scheduler and two worker processes, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import distributed
import osmnx
import pandas as pd
import pytest
from support import ROOT, A, C, D, E, assert_same_tables, street_graph, write_street

import waimai
from waimai import WaimaiError
from waimai.policies.rl.weights import read_tensors
from waimai.scenarios.execution import cluster

# The workers may open nothing in a test's own folder, as if it were on another machine.
NO_SHARED_DISK = """
import sys

def refuse(event, arguments):
    if event == "open" and str(arguments[0]).startswith({tests!r}):
        raise FileNotFoundError(arguments[0])

sys.addaudithook(refuse)
"""
PLUGIN = """
from weighing import SIGN

class Mine:
    def score(self, market, quotes, price):
        return 100 + SIGN * quotes.pickup_min
"""


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    home = tmp_path_factory.mktemp("cluster")
    (home / "guard.py").write_text(NO_SHARED_DISK.format(tests=str(home.parent / "test_")))
    file, processes = str(home / "scheduler.json"), []

    def start(role, *more, **env):
        command = [sys.executable, "-m", "dask", role, "--host", "127.0.0.1", "--scheduler-file", file, *more]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        processes.append(subprocess.Popen(command, cwd=home, env=os.environ | env, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for number in range(2):
            own = {"WAIMAI_MAPS": "", "WAIMAI_CACHE": str(home / f"cache{number}"), "OMP_NUM_THREADS": "1"}
            start(
                "worker",
                "--nthreads",
                "1",
                "--no-nanny",
                "--local-directory",
                ".",
                "--preload",
                "guard.py",
                **own,
            )
        with distributed.Client(scheduler_file=file, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def project(tmp_path, no_maps):
    """A named map in this machine's cache alone, a table, and a plugin that imports its neighbour."""
    scenario = write_street(tmp_path, [(0, A, C), (1, E, D), (4, C, A), (9, D, E)])
    osmnx.save_graphml(street_graph(), "cache/maps/street.graphml")
    scenario.write_text(
        scenario.read_text().replace('file = "street.graphml"', 'name = "street"').replace("count = 1", "count = 3")
    )
    Path("mine.py").write_text(PLUGIN)
    Path("weighing.py").write_text("SIGN = 1")
    yield scenario
    sys.modules.pop("weighing", None)


def test_a_comparison_is_the_local_one_and_workers_notice_new_code(dask, project):
    here, there = (waimai.compare(project, ["nearest", "mine.py:Mine"], seeds=3, cluster=at) for at in (None, dask[0]))
    pd.testing.assert_frame_equal(*(found.runs.drop(columns="simulate_seconds") for found in (here, there)))
    assert_same_tables(*(found.first_runs["mine.py:Mine"] for found in (here, there)))
    assert there.first_runs["nearest"].scenario == here.first_runs["nearest"].scenario
    Path("weighing.py").write_text("SIGN = -1")
    again = waimai.compare(project, ["nearest", "mine.py:Mine"], seeds=3, cluster=dask[0]).runs
    assert again.delivery_min[3:].tolist() == again.delivery_min[:3].tolist() != here.runs.delivery_min[3:].tolist()


def test_trainings_are_the_local_ones_and_their_weights_travel(dask):
    network = waimai.new("policy", "net", template="network")
    settings = {"minutes": 8, "train.evaluation_episodes": 1, "train.together": 2}
    for policy, more in ((network, {"train.warm_episodes": 2}), ("lookahead", {})):
        for out, at in (("here", None), ("there", dask[0])):
            shutil.rmtree(out, ignore_errors=True)
            waimai.train("tiny", policy, out=out, episodes=4, settings=settings | more, cluster=at)
        here, there = (read_tensors(Path(out, "latest.safetensors"))[0] for out in ("here", "there"))
        assert all(here[name].equal(there[name]) for name in here)
        runs = waimai.compare("tiny", ["here", "there"], seeds=2, settings={"minutes": 8}, cluster=dask[0]).runs
        assert runs.reward[0] == waimai.run("tiny", "here", settings={"minutes": 8}).summary["reward"]


def test_an_agent_from_a_file_trains_as_it_does_here(dask):
    shutil.copy(ROOT / "examples/learner.py", ".")
    settings = {"minutes": 3, "train.evaluation_episodes": 1, "train.together": 2}
    for out, at in (("here", None), ("there", dask[0])):
        waimai.train("tiny", "learner.py:Chooser", out=out, episodes=4, settings=settings, cluster=at)
    here, there = (read_tensors(Path(out, "latest.safetensors"))[0] for out in ("here", "there"))
    assert all(here[name].equal(there[name]) for name in here)


def test_a_study_is_the_local_one(dask):
    settings = {"minutes": 8, "choice.episodes": 3, "study.seeds": 2, "study.inference_seeds": 0}
    here, there = (
        waimai.study("tiny", out=out, quick=True, settings=settings, cluster=at)
        for out, at in (("here", None), ("there", dask[0]))
    )
    for name, table in here.tables.items():
        pd.testing.assert_frame_equal(table, there.tables[name])


def test_no_scheduler_is_one_clear_error(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unused, pytest.raises(WaimaiError, match="No Dask scheduler answers"):
        unused.bind(("127.0.0.1", 0))
        waimai.compare("tiny", ["nearest", "myopic"], cluster=f"tcp://127.0.0.1:{unused.getsockname()[1]}")


def test_a_sweep_is_the_local_one_though_a_worker_is_killed_midway(dask, project):
    """This comes last, as it leaves one worker."""
    address, workers = dask
    text = 'scenario = "street.toml"\npolicies = ["myopic", "mine.py:Mine"]\nseeds = 6\ngrid.couriers.count = [1, 2]'
    Path("grid.toml").write_text(text)

    def kill_one(done, total, _):
        if done == 6:
            workers[0].kill()

    here, there = waimai.sweep("grid.toml", out="here"), waimai.sweep("grid.toml", cluster=address, progress=kill_one)
    assert (workers[0].poll(), len(there.runs), len(there.failures)) == (-9, 24, 0)
    pd.testing.assert_frame_equal(*(found.runs.drop(columns="simulate_seconds") for found in (here, there)))
