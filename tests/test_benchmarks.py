"""What the benchmarks share. Those that print a table of the docs are run by tests/docs."""

import runpy

import pytest
from support import ROOT

import waimai

time_run = runpy.run_path(str(ROOT / "benchmarks" / "timing.py"))["time_run"]


def test_a_timed_run_gives_its_summary_and_covers_the_whole_process():
    run = time_run(["tiny", "--policy=nearest"], {})
    assert run.summary["reward"] == pytest.approx(waimai.run("tiny", "nearest").summary["reward"])
    assert run.seconds > run.summary["seconds"]["simulate"]
    assert 50e6 < run.peak_bytes < 50e9  # A wrong unit would be out by a factor of 1,024.


def test_a_run_that_fails_is_not_timed():
    with pytest.raises(SystemExit, match="`waimai run tinny` failed"):
        time_run(["tinny"], {})
