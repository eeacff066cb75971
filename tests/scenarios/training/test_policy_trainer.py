"""A user's `PolicyTrainer`: its mistakes, its optimizer, and a training that is interrupted."""

import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import waimai
from waimai import Checkpoint, WaimaiError
from waimai.policies.rl.weights import read_tensors

pytestmark = pytest.mark.filterwarnings("ignore:No evaluation beat")

SETTINGS = {"minutes": 2, "train.evaluation_episodes": 1, "train.together": 2, "train.evaluate_every": 2}


class Descent(waimai.PolicyTrainer):
    def setup(self):
        self.optimizer = torch.optim.Adam([self.policy.cost], lr=0.3)

    def learn(self, episodes):
        self.optimizer.zero_grad()
        (self.policy.cost - 1).square().backward()
        self.optimizer.step()
        return [{"tensor": torch.tensor(0.5), "numpy": np.float32(0.25)} for _ in episodes]

    def get_weights(self):
        return {"cost": self.policy.cost}

    def get_state(self):
        return Checkpoint(self.get_weights() | self.optimizer_state(self.optimizer))

    def set_state(self, checkpoint):
        self.policy.cost.data.copy_(checkpoint.tensors["cost"])
        self.load_optimizer_state(self.optimizer, checkpoint.tensors)


class Costed:
    trainer = Descent

    def __init__(self, weights=None):
        self.cost = torch.nn.Parameter(torch.tensor(0.0))

    def score(self, market, quotes, price):
        return quotes.reward(price) - self.cost.item() * quotes.work_min


def train(out, episodes=4, policy=Costed, **arguments):
    return waimai.train("tiny", policy, out=out, episodes=episodes, settings=SETTINGS, **arguments)


def test_an_optimizer_resumes_exactly_and_the_folder_says_which_policy():
    train("whole")
    train("parts", episodes=2)
    train("parts", policy=None, resume=True)
    whole = read_tensors(Path("whole/state.safetensors")).tensors
    assert whole["optimizer/0.step"] == 2
    torch.testing.assert_close(read_tensors(Path("parts/state.safetensors")).tensors, whole, atol=0, rtol=0)


def test_a_followers_folder_says_which_behaviour(monkeypatch):
    settings = {
        "minutes": 5,
        "quest.edges": [{"at": "start", "when": "delivered", "to": "goal"}],
        "train.evaluation_episodes": 1,
    }
    monkeypatch.setattr("waimai.scenarios.training.couriers.CourierTrainerFactory.final_evaluation", lambda *_: {})
    first = waimai.train("tiny", "flat-dqn", out="out", episodes=0, settings=settings, workers=1)
    again = waimai.train("tiny", out="out", episodes=0, settings=settings, workers=1, resume=True)
    assert again["start"] == first["start"]


def test_scalars_of_numpy_and_torch_are_logged_as_numbers():
    train("out", episodes=2)
    assert pd.read_csv("out/curves.csv")[["episode", "tensor", "numpy"]].iloc[-1].tolist() == [2, 0.5, 0.25]


def test_copies_play_as_the_policy_does_and_leave_it_alone(monkeypatch):
    def collect(model, policy):
        policy.cost.data += 1
        return model.ledger.reward(), policy.cost.item()

    def learn(self, episodes):
        self.policy.cost.data += 0.5
        assert self.play_copies([3, 4], collect) == [(self.play(seed).ledger.reward(), 1.5) for seed in (3, 4)]
        self.play_copies([3], lambda model, policy: lock)

    lock = threading.Lock()
    monkeypatch.setattr(Descent, "learn", learn)
    with pytest.raises(WaimaiError, match=r"play_copies\(\) cannot send"):
        train("out")


def rows_of(row):
    return lambda self, episodes: [row for _ in episodes]


@pytest.mark.parametrize(
    ("name", "method", "message"),
    [
        ("learn", rows_of({"episode": 0}), r"Descent.learn\(\) returned the key 'episode'"),
        ("learn", rows_of({"evaluation": 0}), "the key 'evaluation'"),
        ("learn", rows_of({"loss": torch.zeros(2)}), "'loss' as Tensor. Give one number"),
        ("learn", lambda self, episodes: [{}] * 3, "given 2 episodes, and returned a list of 3"),
        ("learn", lambda self, episodes: [{}], "given 2 episodes, and returned a list of 1"),
        ("learn", lambda self, episodes: {"reward": 1}, "must return a list with a dict for each episode"),
        ("evaluate", lambda self: 1.0, r"evaluate\(\) must return a dict with the number `evaluation`"),
        ("get_weights", lambda self: {"cost": np.zeros(1)}, r"get_weights\(\) gave 'cost' as ndarray.*as_tensor"),
        ("get_state", lambda self: {}, r"get_state\(\) returned a dict. Return waimai.Checkpoint"),
        ("get_state", lambda self: Checkpoint({"adam": self.optimizer.state_dict()}), "'adam'.*optimizer_state"),
        ("get_state", lambda self: Checkpoint({}, self.optimizer.state_dict()), "'state'.*JSON.*optimizer_state"),
        ("get_state", lambda self: Checkpoint({}, {"rows": 3}), "'rows' in its metadata"),
        ("step", lambda self, loss: None, "Descent defines step"),
    ],
)
def test_a_faulty_method_is_named_with_its_fix(monkeypatch, name, method, message):
    monkeypatch.setattr(Descent, name, method)
    with pytest.raises(WaimaiError, match=message):
        train("out")


@pytest.mark.parametrize("name", ["step", "best", "rows", "run", "settings", "seed"])
def test_an_inherited_attribute_cannot_be_assigned_to(monkeypatch, name):
    monkeypatch.setattr(Descent, "setup", lambda self: setattr(self, name, 0))
    with pytest.raises(WaimaiError, match=f"Descent sets self.{name}, which the training loop uses"):
        train("out")


def test_ctrl_c_says_how_to_carry_on(cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("waimai.policies.rl.loop.TrainingLoop.step", interrupt)
    status, _, error = cli(
        "train", "tiny", "--policy", "lookahead", "--set", "minutes=2", "--out", "cut", "--workers", 1
    )
    assert status == 130
    assert "cut. The same command with --resume carries on." in error
