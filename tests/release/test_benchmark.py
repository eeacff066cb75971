"""benchmarks/against_release.py notices a difference from the release, and allows an addition."""

import json
import runpy
import shutil
from pathlib import Path

import pandas as pd
from release.actions import read_json
from release.same import EXAMPLES
from support import ROOT

RELEASED = EXAMPLES / "results/run"


def test_a_change_or_a_loss_is_named_and_an_addition_is_not():
    run_differences = runpy.run_path(str(ROOT / "benchmarks/against_release.py"))["run_differences"]
    folder = Path(shutil.copytree(RELEASED, "run"))
    assert run_differences(folder, RELEASED) == []

    offers = pd.read_csv(folder / "offers.csv")
    offers.loc[3, "pay"] *= 1 + 1e-7
    offers.drop(columns="wage").assign(new=1).to_csv(folder / "offers.csv", index=False)
    pd.read_csv(folder / "couriers.csv").iloc[1:].to_csv(folder / "couriers.csv", index=False)
    (folder / "stops.csv").unlink()
    summary = read_json(folder / "summary.json")
    summary |= {"new": 1, "seconds": {}, "reward": summary["reward"] + 1e-4}
    (folder / "summary.json").write_text(json.dumps(summary))
    assert sorted(run_differences(folder, RELEASED)) == [
        "couriers.csv has 19 rows, not 20",
        "offers.csv differs in pay",
        "offers.csv lacks wage",
        "stops.csv is missing",
        "summary.json differs in reward",
    ]
