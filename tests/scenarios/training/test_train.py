"""What `train` does for any policy: finding its trainer, choosing the reward, and naming the folder."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from support import ROOT, A, B, E, write_street

import waimai
from waimai import WaimaiError, WaimaiWarning
from waimai.policies.rl.weights import read_tensors

EXAMPLE = f"{ROOT / 'examples' / 'trainable_policy.py'}:LinearValue"

pytestmark = pytest.mark.filterwarnings("ignore:No evaluation beat")

# A courier at B sets off with a meal for E, which is quoted at 9 minutes. Half a minute later they get a second order,
# from A to B. They turn at C, deliver it at minute 12, and reach E at minute 21. The quote charges the 12 minutes of
# hold-up to the offer that caused them, and the ledger to the order that was held up.
# An order brings 3, and 5 for each km, and a minute costs 0.25.
QUOTED = [3 + 5 * 3 - 0.25 * 9, 3 + 5 * 1 - 0.25 * (11.5 + 12)]
SETTLED = [3 + 5 * 3 - 0.25 * 21, 3 + 5 * 1 - 0.25 * 11.5]


def train_on_the_street(folder, policy, settings):
    """Train for that one episode, and return the checkpoint's tensors."""
    (folder / "couriers.csv").write_text(f"node\n{B}\n")
    settings = settings | {
        "couriers.file": folder / "couriers.csv",
        "rules.dispatch_every": 0.5,
        "reward": {"delay": 0.25, "pay": 0, "lost": 1000},
        "train.mixes": False,
        "train.evaluation_episodes": 1,
    }
    scenario = write_street(folder, [(0, B, E), (0.5, A, B)])
    waimai.train(scenario, policy, out="trained", episodes=1, settings=settings, device="cpu")
    return read_tensors(Path("trained/state.safetensors")).tensors


@pytest.mark.parametrize(("source", "rewards"), [(None, QUOTED), ("quoted", QUOTED), ("settled", SETTLED)])
def test_a_network_is_taught_the_reward_that_is_asked_for(tmp_path, source, rewards):
    settings = {"policy.value_scale": 2} | ({"train.reward": source} if source else {})
    state = train_on_the_street(tmp_path, waimai.new("policy", "small", template="network"), settings)
    stored_rewards = state["replay/10"]  # After the five tensors of the pairs, and the five of the next pairs.
    assert (2 * stored_rewards).tolist() == pytest.approx(rewards)


@pytest.mark.parametrize(("source", "rewards"), [(None, SETTLED), ("quoted", QUOTED), ("settled", SETTLED)])
def test_a_plugin_is_taught_the_reward_that_is_asked_for(tmp_path, source, rewards):
    state = train_on_the_street(tmp_path, EXAMPLE, {"train.reward": source} if source else {})
    # Its first two features are 1 and the order's km.
    assert state["xty"][:2].tolist() == pytest.approx([sum(rewards), 3 * rewards[0] + 1 * rewards[1]])


def test_a_trainer_that_learns_from_whole_runs_warns_of_train_reward():
    with pytest.warns(WaimaiWarning, match=r"train\.reward is unused"):
        waimai.train("tiny", "lookahead", episodes=0, settings={"minutes": 2, "train.reward": "settled"})


def test_the_default_folder_has_the_name_that_release_266640e_gave_it():
    """Otherwise `--resume` without `--out` would not find it."""
    trained = waimai.train("tiny", "lookahead", episodes=0, settings={"minutes": 2})
    assert trained["folder"] == "tiny-lookahead-seed0-3f042f"


def test_the_example_learns_what_an_order_brings():
    settings = {"couriers.acceptance": "always", "reward.delay": 0, "reward.pay": 0, "train.evaluation_episodes": 1}
    waimai.train("tiny", EXAMPLE, out="linear", episodes=4, settings=settings)
    coefficients = read_tensors(Path("linear/latest.safetensors")).tensors["coefficients"]
    assert coefficients[:4].tolist() == pytest.approx([3, 5, 0, 0], abs=0.2)  # The ridge shrinks them a little.


def test_the_trained_example_earns_more_on_unseen_seeds():
    waimai.train("tiny", EXAMPLE, out="linear", episodes=8)

    def total_reward(policy):
        return sum(waimai.run("tiny", policy, seed=seed).summary["reward"] for seed in range(6))

    assert total_reward("linear") > 1.05 * total_reward(EXAMPLE)


def test_the_example_resumes_exactly_and_its_folder_moves_with_it(cli):
    Path("project").mkdir()
    shutil.copy(ROOT / "examples" / "trainable_policy.py", "project")
    command = ["train", "tiny", "--policy", "project/trainable_policy.py:LinearValue"]
    command += ["--set", "policy.price=1.3", "--set", "minutes=10", "--set", "train.evaluate_every=4"]
    assert cli(*command, "--out", "project/whole", "--episodes", 8)[0] == 0
    assert cli(*command, "--out", "project/parts", "--episodes", 4)[0] == 0
    assert cli(*command, "--out", "project/parts", "--episodes", 8, "--resume")[0] == 0

    whole = read_tensors(Path("project/whole/state.safetensors")).tensors
    parts = read_tensors(Path("project/parts/state.safetensors")).tensors
    torch.testing.assert_close(parts, whole, atol=0, rtol=0)
    assert pd.read_csv("project/parts/curves.csv").dropna(subset="evaluation").episode.tolist() == [0, 4, 8]
    shutil.move("project", "moved")
    assert set(waimai.run("tiny", "moved/parts").offers.price) == {1.3}


def test_a_plugins_folder_can_be_trained_further():
    settings = {"minutes": 10, "train.evaluation_episodes": 1}
    first = waimai.train("tiny", EXAMPLE, out="first", episodes=4, settings=settings | {"policy.price": 1.3})
    second = waimai.train("tiny", "first", out="second", episodes=0, settings=settings)
    assert second["start"]["reward"] == first["best"]["reward"]
    assert json.loads(Path("second/settings.json").read_text())["keys"] == {"price": 1.3}
    assert set(waimai.run("tiny", "second").offers.price) == {1.3}


class RandomWalk(waimai.PolicyTrainer):
    def learn(self, episodes):
        self.policy.minute_cost += torch.rand(1)
        return [{} for _ in episodes]

    def get_weights(self):
        return {"minute_cost": self.policy.minute_cost}

    def get_state(self):
        return waimai.Checkpoint(self.get_weights(), {})

    def set_state(self, checkpoint):
        self.policy.minute_cost = checkpoint.tensors["minute_cost"]


class Matcher:
    trainer = RandomWalk

    def __init__(self, weights=None):
        self.minute_cost = torch.rand(1)

    def score(self, market, quotes, price):
        return quotes.reward(price) - self.minute_cost.item() * quotes.work_min


def test_a_matcher_whose_trainer_draws_random_numbers_resumes_exactly():
    settings = {"minutes": 5, "train.evaluation_episodes": 1}
    waimai.train("tiny", Matcher, out="whole", episodes=8, settings=settings)
    waimai.train("tiny", Matcher, out="parts", episodes=4, settings=settings)
    half_way = read_tensors(Path("parts/latest.safetensors")).tensors["minute_cost"]
    waimai.train("tiny", Matcher, out="parts", episodes=8, settings=settings, resume=True)
    whole = read_tensors(Path("whole/latest.safetensors")).tensors["minute_cost"]
    parts = read_tensors(Path("parts/latest.safetensors")).tensors["minute_cost"]
    assert half_way < parts == whole


class WithoutWeights(Matcher):
    def __init__(self):
        super().__init__()


class WithAnotherClassAsTrainer(Matcher):
    trainer = dict


class WithAnUnfinishedTrainer(Matcher):
    class trainer(waimai.PolicyTrainer):
        pass


class Controller:
    trainer = RandomWalk

    def steer(self, view):
        return waimai.Levers()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"policy": "myopic"},
            "nothing to train. Use --policy lookahead or value or value-planner or attention, or a torch",
        ),
        ({"policy": "surge"}, "nothing to train. Use --policy sac or ppo or dqn"),
        ({"policy": WithoutWeights}, "Give its constructor the argument `weights=None`"),
        ({"policy": WithAnotherClassAsTrainer}, "must be a subclass of waimai.PolicyTrainer"),
        ({"policy": WithAnUnfinishedTrainer}, "get_state"),
        ({"policy": Controller}, "trains only a dispatcher or a matcher"),
        ({"policy": EXAMPLE, "start_from": "nowhere"}, "no weights at nowhere"),
        (
            {"policy": "attention", "start_from": ROOT / "policies/dispatch/lookahead/weights.safetensors"},
            "of lookahead",
        ),
        ({"policy": "attention", "settings": {"train.reward": "paid"}}, "'quoted' or 'settled'"),
    ],
)
def test_what_cannot_be_trained_is_refused_before_any_folder_is_made(arguments, message):
    with pytest.raises(WaimaiError, match=message):
        waimai.train("tiny", out="out", **arguments)
    assert not Path("out").exists()
