"""An error about a plugin or a setting sends the user to the right place."""

from pathlib import Path

import pytest
from support import assert_same_tables

import waimai
from waimai import WaimaiError

PLUGINS = """
class Empty:
    pass

class Act:
    def act(self, situations):
        return []

class Silent:
    def chance(self, rows):
        pass

class TooMany:
    def chance(self, rows):
        return [[0.5, 0.5]] * 2
"""
QUEST = {"quest.edges": [{"at": "start", "when": "delivered", "to": "goal"}]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policy.name": "mine.py:Empty"}, "docs/policies.md has"),
        ({"demand.response": "mine.py:Empty"}, "docs/model.md has"),
        ({"economics.x.component": "mine.py:Empty"}, "docs/economics.md has"),
        (QUEST | {"quest.behaviour": "mine.py:Empty"}, "docs/quests.md has"),
        ({"economics.x": "mine.py:Empty"}, r"Did you mean economics\.x\.component="),
        ({"best_rule": "holding"}, r"Did you mean best_rule\.name="),
        ({"policy.name": "mine.py:Act"}, r"Name it as quest\.behaviour\. It needs a quest"),
        ({"demand.response": "mine.py:Silent"}, r"Silent returned None from chance\(\)"),
        ({"couriers.acceptance": "mine.py:Silent"}, r"Silent returned None from chance\(\)"),
        ({"couriers.acceptance": "mine.py:TooMany"}, r"TooMany gave chances of shape \(2, 2\)"),
        ({"policy.name": ""}, r"policy\.name is empty"),
        ({"choice.weights": "gone.safetensors"}, r"Give a study.s choices\.safetensors"),
        ({"answers.weights": "gone.safetensors"}, r"Give a study.s answers\.safetensors"),
    ],
)
def test_the_message_names_the_fix(settings, message):
    Path("mine.py").write_text(PLUGINS)
    with pytest.raises(WaimaiError, match=message):
        waimai.run("tiny", settings={"minutes": 5} | settings)


def test_a_policy_with_nothing_to_train_is_told_of_policy_trainer():
    with pytest.raises(WaimaiError, match="PolicyTrainer as its `trainer = "):
        waimai.train("tiny", "myopic")


@pytest.mark.filterwarnings("ignore:.*trained on another map")
def test_an_empty_name_runs_the_network_of_its_weights():
    settings = {"minutes": 3, "policy.weights": "study"}
    assert_same_tables(waimai.run("tiny", "", settings=settings), waimai.run("tiny", "attention", settings=settings))
