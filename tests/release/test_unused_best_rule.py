"""The release's folders still resume when the bundled scenario that they were made from gains a `[best_rule]`."""

import shutil
from pathlib import Path

import pytest
from release import actions, cases

import waimai
from waimai.scenarios.config import layers, loader

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture(autouse=True)
def _tiny_gains_a_best_rule(tmp_path, monkeypatch):
    bundled = shutil.copytree(layers.BUNDLED, tmp_path / "bundled")
    with (bundled / "tiny.toml").open("a", encoding="utf-8") as file:
        file.write('\n[best_rule]\nname = "holding"\nurgency = 0.1\n')
    monkeypatch.setattr(layers, "BUNDLED", bundled)
    monkeypatch.setattr(loader, "BUNDLED", bundled)
    assert waimai.load_scenario("tiny").best_rule == {"name": "holding", "urgency": 0.1}


def test_a_sweep_keeps_all_its_cells(bring):
    bring("sweeps")
    assert waimai.sweep("sweeps/fleet.toml", out="sweeps/finished").summary["kept"] == 8


def test_a_study_finds_its_stages(unpack):
    stored = unpack("studies/rule") / "finished"
    folder = Path("studies/rule/finished")
    actions.study("rule", folder)
    assert {path.name for path in folder.glob("stages/*")} == {path.name for path in stored.glob("stages/*")}


@pytest.mark.filterwarnings("ignore:No evaluation beat")
def test_a_training_resumes(unpack):
    unpack("trainings/lookahead")
    reported = []
    folder = Path("trainings/lookahead/half-way")
    actions.train("lookahead", folder, resume=True, progress=lambda done, *_: reported.append(done))
    assert min(reported) >= cases.TRAININGS["lookahead"][2]
