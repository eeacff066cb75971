"""The release's preference answers can be added to and trained on, and asking anew gives the same reward."""

from pathlib import Path

import pytest
from release import actions
from release.actions import read_json
from release.same import EXAMPLES, TORCH, assert_same, assert_same_files, assert_same_weights

STORED = EXAMPLES / "preferences"
EXPECTED = read_json(STORED / "expected.json")


def assert_same_preferences(folder, stored):
    assert_same_files(folder, stored, TORCH)
    for file in ("clips.safetensors", "reward.safetensors"):
        assert_same_weights(Path(folder, file), stored / file)


def test_asking_anew_gives_the_same_clips_answers_and_reward():
    assert_same(actions.ask_judge("anew", 12), EXPECTED["asked"], TORCH)
    assert_same_preferences("anew", STORED / "answered")


def test_stored_answers_are_kept_when_more_are_added(bring):
    bring("preferences")
    actions.import_answers("preferences/answered")
    assert_same(actions.ask_judge("preferences/answered", 3), EXPECTED["continued"], TORCH)
    assert_same_preferences("preferences/answered", STORED / "continued")


@pytest.mark.usefixtures("undrawn")
@pytest.mark.filterwarnings("ignore:No evaluation beat")
def test_a_stored_reward_trains_the_same_controller(bring):
    bring("preferences")
    actions.train_on_preferences("preferences/answered", "anew")
    assert_same_files("anew", STORED / "trained", TORCH)
    assert_same_weights("anew/latest.safetensors", STORED / "trained/latest.safetensors")
