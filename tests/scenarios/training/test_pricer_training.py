"""Training a pricer alone."""

from pathlib import Path

import pytest
import torch

import waimai
from waimai import WaimaiError
from waimai.policies.rl.weights import read_tensors

pytestmark = pytest.mark.filterwarnings("ignore:No evaluation beat")

SETTINGS = {
    "minutes": 5,
    "policy.pricer": "learned",
    "train": {"evaluation_episodes": 1, "together": 1, "evaluate_every": 2, "batch": 256},
}
OWN_PARTS = """
import torch
from safetensors.torch import load_file
import waimai

class Linear(torch.nn.Linear):
    pass

class Raise(waimai.PolicyTrainer):
    def learn(self, episodes):
        rewards = self.play_copies([1], lambda model, pricer: model.ledger.reward())
        self.policy.level += 0.125
        return [{"reward": rewards[0]} for _ in episodes]
    def get_weights(self):
        return {"level": self.policy.level}
    def get_state(self):
        return waimai.Checkpoint(self.get_weights())
    def set_state(self, checkpoint):
        self.policy.level = checkpoint.tensors["level"]

class Level:
    trainer = Raise
    def __init__(self, weights=None):
        self.level = load_file(weights)["level"] if weights else torch.tensor(0.75)
    def price(self, market, quotes):
        return self.level.item()
"""


@pytest.fixture(autouse=True)
def _without_pictures(monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, **__: Path(path).touch())


def train(out, episodes, settings=(), policy="holding", **arguments):
    return waimai.train("tiny", policy, out=out, episodes=episodes, settings=SETTINGS | dict(settings), **arguments)


def prices(policy, **keys):
    return waimai.run("tiny", policy, settings={"minutes": 5, "policy": keys}).offers.price.tolist()


def test_a_training_resumes_exactly_and_its_folder_is_a_policy_and_a_pricers_weights():
    variants = {"train.pricer_variants": [{"privacy": {"cold_start": True}}, {"scenario": "tiny", "minutes": 3}]}
    train("whole", 4, variants)
    train("parts", 2, variants)
    train("parts", 4, variants, resume=True)
    whole, parts = (read_tensors(Path(folder, "latest.safetensors")).tensors for folder in ("whole", "parts"))
    assert all(torch.equal(whole[name], parts[name]) for name in whole)

    trained = prices("whole/latest.safetensors")
    assert trained == prices("holding", pricer="learned", pricer_weights="whole/latest.safetensors")
    assert trained != prices("holding", pricer="learned", pricer_weights="untrained")


def test_a_training_starts_from_untrained_weights_and_best_rule_is_stored_as_its_rule():
    train("fresh", 0, {"best_rule": {"name": "myopic", "minute_cost": 2.0, "markup": 1.1}}, policy="best-rule")
    assert prices("fresh") == prices("myopic", minute_cost=2.0, pricer="learned", pricer_weights="untrained")


def test_a_pricer_can_be_trained_from_several_seeds():
    result = train("seeds", 0, {"best_rule": {"name": "myopic"}}, seeds=2, test_episodes=1)
    assert len(result["trainings"]) == 2


def test_a_users_network_is_trained_and_found_again():
    Path("own.py").write_text(OWN_PARTS)
    train("own", 1, {"policy.pricer_network": "own.py:Linear"})
    assert set(read_tensors(Path("own/latest.safetensors")).tensors) == {"pricing/weight", "pricing/bias"}
    assert prices("own") == prices("holding", pricer="learned", pricer_weights="own")

    train("values", 0, {"policy.pricer_weights": "own"}, policy="value")
    assert prices("values") == prices("value", weights="values", pricer_weights="own")


def test_a_users_pricer_is_trained_by_its_own_trainer():
    Path("own.py").write_text(OWN_PARTS)
    train("level", 2, {"policy.pricer": "own.py:Level"})
    train("level", 3, {"policy.pricer": "own.py:Level"}, resume=True)
    assert set(prices("level/latest.safetensors")) == {1.125}
    best = set(prices("level"))
    assert set(prices("holding", pricer="own.py:Level", weights="level")) == best

    keys = {"pricer": "own.py:Level", "pricer_weights": "level/latest.safetensors"}
    assert set(prices("value", **keys)) == {1.125}
    train("values", 0, {f"policy.{key}": value for key, value in keys.items()}, policy="value")
    assert set(prices("values")) == {1.125}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policy.pricer": "personal"}, "policy.pricer=learned"),
        ({"train.warm_episodes": 2}, "no warm start"),
        ({"train.pricer_variants": [{"minuts": 3}]}, "train.pricer_variants: .*minuts"),
    ],
)
def test_what_cannot_be_trained_is_refused(settings, message):
    with pytest.raises(WaimaiError, match=message):
        train("out", 1, settings)
