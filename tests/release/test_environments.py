"""Under the same actions, each environment gives the release's observations and rewards."""

import pytest
from release import actions, cases
from release.actions import read_json
from release.same import EXAMPLES, assert_same

STEPS = read_json(EXAMPLES / "environments/steps.json")
SINGLES = 1e-6  # Observations are float32.


@pytest.mark.parametrize("name", cases.ENVIRONMENTS)
def test_a_gymnasium_id_plays_the_same_episode(name):
    assert_same(actions.play_environment(name), STEPS[name], SINGLES)


def test_parallel_zones_plays_the_same_episode():
    assert_same(actions.play_parallel_zones(), STEPS["ParallelZones"], SINGLES)
