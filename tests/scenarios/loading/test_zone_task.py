"""Controllers are found and loaded as any other policy is."""

from pathlib import Path

import pytest

import waimai
from waimai import WaimaiError
from waimai.policies.rl.weights import write_tensors

TOWN = {"rules.moves": True, "control.count": 2, "control.dispatcher": {"name": "myopic", "price": 1}}
STORED_PRICE = """
import json
from dataclasses import dataclass

from safetensors import safe_open

import waimai

@dataclass
class StoredPrice:
    weights: str
    markup: float

    def steer(self, view):
        with safe_open(self.weights, "np") as file:
            stored = json.loads(file.metadata()["waimai"])
        return waimai.Levers(price=stored["price"] + self.markup)
"""


@pytest.mark.parametrize(
    ("policy", "settings"),
    [("mine.safetensors", {}), ("dqn", {"control.frozen": "mine.safetensors", "control.levers": ["hold"]})],
    ids=["as the policy", "frozen"],
)
def test_the_weights_of_a_users_own_controller_are_a_controller(policy, settings):
    Path("stored.py").write_text(STORED_PRICE)
    metadata = {"network": "stored.py:StoredPrice", "keys": {"markup": 0.25}, "price": 1.25}
    write_tensors(Path("mine.safetensors"), {}, metadata)
    if policy == "dqn":
        quick = {"control.shift_episodes": 0, "train.evaluation_episodes": 1}
        policy = waimai.train("tiny", "dqn", episodes=0, settings=TOWN | settings | quick)["folder"]
    assert set(waimai.run("tiny", policy, settings=TOWN).offers.price) == {1.5}


def test_a_dispatchers_weights_cannot_be_the_frozen_controller():
    write_tensors(Path("network.safetensors"), {}, {"network": "attention"})
    settings = TOWN | {"control.frozen": "network.safetensors", "control.levers": ["hold"]}
    with pytest.raises(WaimaiError, match=r"control\.frozen: .*network\.safetensors holds no controller"):
        waimai.ParallelZones("tiny", settings=settings)
