"""The release's studies open, resume and play, and a study done anew gives the same figures."""

from pathlib import Path

import pandas as pd
import pytest
from release import actions, cases
from release.actions import read_json
from release.same import TORCH, assert_same, assert_same_files, assert_same_weights

import waimai

pytestmark = [
    pytest.mark.parametrize("name", cases.STUDIES),
    pytest.mark.usefixtures("undrawn"),
    pytest.mark.filterwarnings("ignore:.*is untrained"),
]

PATHS = ["policy"]  # A plugin is named by its full path.


def stage_names(folder, pattern):
    """Each stage's folder is named after a hash of its inputs, by which it is found again."""
    return {path.name for path in (folder / "stages").glob(pattern)}


def run_study(name, folder):
    """Returns the least count that was reported of each kind of work."""
    least = {}

    def note(done, _, remark):
        least.setdefault(remark, done)

    actions.study(name, folder, progress=note)
    return least


def test_a_finished_study_opens_and_its_scenarios_play_as_they_did(name, unpack):
    stored = unpack(f"studies/{name}")
    folder = Path("studies", name, "finished")
    page = waimai.report(folder).read_text("utf-8")
    for delivered in pd.read_csv(folder / "regimes.csv").query("figure == 'delivered'")["mean"]:
        assert f"<td>{delivered:,.1f}<" in page
    assert_same(actions.run_regimes(folder), read_json(stored / "runs.json"), TORCH, PATHS)


def test_a_finished_study_learns_nothing_again(name, unpack):
    stored = unpack(f"studies/{name}") / "finished"
    folder = Path("studies", name, "finished")
    reported = run_study(name, folder)
    assert not [remark for remark in reported if remark.startswith(("learning", "training"))]
    assert stage_names(folder, "*") == stage_names(stored, "*")
    assert_same_files(folder, stored, TORCH, PATHS)


def test_a_half_way_study_resumes_to_the_same_end(name, unpack):
    stored = unpack(f"studies/{name}") / "finished"
    folder = Path("studies", name, "half-way")
    reported = run_study(name, folder)
    assert not [remark for remark in reported if remark.startswith("training")]
    assert reported.get("learning to choose", 21) > 20  # Both regimes were saved after ten episodes.
    assert stage_names(folder, "choices-*") == stage_names(stored, "choices-*")
    assert_same_files(folder, stored, TORCH, PATHS)


def test_a_study_anew_gives_the_same_figures_and_weights(name, unpack):
    stored = unpack(f"studies/{name}") / "finished"
    folder = Path("studies", name, "anew")
    actions.study(name, folder)
    assert_same_files(folder, stored, TORCH, PATHS)
    for pattern in ("choices-no-regulation-*/*.safetensors", "answers-*/*.safetensors", "pretrain-*/best.safetensors"):
        pairs = zip((folder / "stages").glob(pattern), (stored / "stages").glob(pattern), strict=True)
        for weights, stored_weights in pairs:
            assert_same_weights(weights, stored_weights)
