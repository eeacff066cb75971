"""What a command imports. Each runs in a fresh process."""

import json
import os
import subprocess
import sys

import pytest
from support import A, E, street_model, write_street

import waimai
from waimai.policies.dispatch.pricers import PRICERS
from waimai.policies.plugins import first_line
from waimai.policies.registry import ENTRIES

COMMAND = """
import atexit, json, sys
from waimai.cli import main

atexit.register(lambda: print(json.dumps(list(sys.modules))))
main()
"""
WHOLE_MESA = """
from waimai.mesa_import import import_only_mesa_core

import_only_mesa_core()
import sys, mesa
assert "mesa.space" not in sys.modules
model = mesa.Model
{use}
assert mesa.Model is model and mesa.__path__ and mesa.space.NetworkGrid and "__getattr__" not in vars(mesa)
"""


def imported_by(*words):
    printed = subprocess.check_output([sys.executable, "-c", COMMAND, *words], text=True)
    return set(json.loads(printed.splitlines()[-1]))


@pytest.mark.parametrize("word", ["--help", "list"])
def test_help_and_list_import_nothing_of_the_engine(word):
    assert not imported_by(word) & {"torch", "numba", "mesa", "osmnx", "scipy", "pandas"}


def test_a_plain_run_imports_only_what_it_uses():
    imported = imported_by("run", "tiny", "--set", "minutes=2")
    assert "mesa.model" in imported
    assert not imported & {"networkx", "scipy.cluster", "waimai.scenarios.experiments.week"}
    assert not imported & {"loky", "numpy.f2py.f2py2e"}


def test_numpys_tools_come_when_they_are_used():
    put_off = "from waimai.numpy_import import put_off_numpy_tools; put_off_numpy_tools(); import scipy.special, numpy"
    use = "numpy.testing.assert_equal(1, 1); from numpy.f2py import get_include"
    subprocess.run([sys.executable, "-c", f"{put_off}; {use}"], check=True)


def test_a_run_needs_no_compiler_when_numba_is_turned_off_for_debugging(tmp_path):
    scenario = write_street(tmp_path, [(0, A, E)])
    command = [sys.executable, "-c", COMMAND, "run", str(scenario), "--policy", "myopic"]
    subprocess.run(command, check=True, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})


@pytest.mark.parametrize("use", ["assert 'batch_run' in dir(mesa)", "from mesa.datacollection import DataCollector"])
def test_the_rest_of_mesa_comes_when_it_is_used(use):
    subprocess.run([sys.executable, "-c", WHOLE_MESA.format(use=use)], check=True)


def test_the_list_describes_each_thing_as_it_describes_itself():
    listed = waimai.catalogue()
    assert listed["scenarios"] == {name: waimai.load_scenario(name).description for name in listed["scenarios"]}
    assert listed["pricers"] == {name: first_line(pricer) for name, pricer in PRICERS.items()}
    for name in ("random", "nearest", "myopic", "holding", "constant", "surge"):
        assert ENTRIES[name].description == first_line(ENTRIES[name].load_factory())


def test_a_first_run_has_its_map_prepared_by_another_process(tmp_path, monkeypatch):
    from waimai.scenarios.data.maps import files
    from waimai.scenarios.loading import first_run

    monkeypatch.setenv("WAIMAI_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(first_run, "has_been_compiled", lambda _: False)
    monkeypatch.setattr(first_run, "thread_count", lambda: 2)
    monkeypatch.setattr(files, "read_roads", lambda *_: pytest.fail("The map was read in this process."))
    started = []
    start = subprocess.Popen

    def recorded_start(*arguments, **options):
        started.append(start(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", recorded_start)
    assert len(street_model(tmp_path, [(0, A, E)]).city.roads.ids) == 5
    assert [process.returncode for process in started] == [0]
