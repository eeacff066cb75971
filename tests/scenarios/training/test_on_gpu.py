"""Every trainer on the stand-in GPU, which fails on any mix of devices and counts copies and syncs."""

import json
from pathlib import Path

import pytest
from support import TINY_QUEST

import waimai
from waimai import WaimaiError, WaimaiWarning
from waimai.policies.registry import ENTRIES, PolicyKind
from waimai.policies.rl.weights import read_tensors

pytestmark = pytest.mark.filterwarnings("ignore:No evaluation beat", "ignore:attention was trained on another map")

BRIEF = {"minutes": 4, "train.evaluation_episodes": 1, "train.together": 2}
BY_KIND = {
    PolicyKind.CONTROLLER: {
        "rules.moves": True,
        "control": {"count": 2, "every_min": 2, "batch": 8, "updates": 1, "width": 8, "shift_episodes": 0},
    },
    PolicyKind.BEHAVIOUR: TINY_QUEST | {"options": {"updates": 2, "width": 8, "batch": 8, "unseen_episodes": 1}},
}
NETWORK = {"policy.width": 8, "train": {"warm_episodes": 2, "warm_passes": 1, "critic_episodes": 1, "price_steps": 2}}

# A trainer of the registry is tested whether it is listed here or not. List it to make it quick, and once more for
# each setting that takes other code: the name is the policy's, and after a space anything.
CASES = {name: {} for name, entry in ENTRIES.items() if entry.trainer} | {
    "attention": {"policy.width": 8, "train": {"baseline_episodes": 1, "steps": 2, "batch": 64, "epsilon": 0.01}},
    "attention by the paper's algorithm": NETWORK,
    "holding with the pricer learned": {"policy.pricer": "learned", "train.batch": 2048},
    "options tabular": {"options.form": "tabular"},
    "value-planner": {"train.batch": 8},
}
STAY_ON_THE_CPU = ("sac", "ppo")

FEW_PAIRS = {"couriers.count": 30, "demand.orders_per_hour": 300}
MANY_PAIRS = {"couriers.count": 120, "demand.orders_per_hour": 1200}

DROPOUT_POLICY = """
import torch
from safetensors.torch import load_file
from waimai import Checkpoint, Offer, PolicyTrainer


class Trainer(PolicyTrainer):
    def setup(self):
        self.network = self.policy.network.to(self.device)
        self.optimizer = torch.optim.Adam(self.network.parameters())

    def learn(self, episodes):
        for episode in episodes:
            rewards = torch.tensor(self.offer_rewards(self.play(self.episode_seed(episode))), device=self.device)
            values = self.network(torch.rand(len(rewards), 2, device=self.device))
            self.optimizer.zero_grad()
            (values[:, 0] - rewards).square().mean().backward()
            self.optimizer.step()
        return [{} for _ in episodes]

    def get_weights(self):
        return self.network.state_dict()

    def get_state(self):
        return Checkpoint(self.optimizer_state(self.optimizer))

    def set_state(self, checkpoint):
        self.load_optimizer_state(self.optimizer, checkpoint.tensors)


class Mine:
    trainer = Trainer

    def __init__(self, weights=None):
        self.network = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(2, 1))
        if weights:
            self.network.load_state_dict(load_file(weights))

    def dispatch(self, market):
        quotes = market.quotes()
        return [Offer(quotes.courier[0], [quotes.order[0]], 1.1)] if len(quotes) else []
"""


def train(case, out, world, **arguments):
    policy = case.split()[0]
    kind_settings = BY_KIND.get(ENTRIES[policy].kind, {})
    scenario = waimai.load_scenario("tiny", kind_settings | BRIEF | world)
    settings = CASES[case] | {"train.orders_per_hour": world["demand.orders_per_hour"]}
    return waimai.train(scenario, policy, out=out, settings=settings, **{"episodes": 2} | arguments)


def recorded_device(folder):
    return json.loads(Path(folder, "settings.json").read_text())["device"]


@pytest.mark.parametrize("case", [case for case in CASES if case not in STAY_ON_THE_CPU])
def test_a_trainer_stays_on_the_gpu_with_no_copy_or_sync_for_each_pair(gpu, case):
    train(case, "few", FEW_PAIRS)
    assert recorded_device("few") == "Stand-in GPU"
    for_few = gpu.transfers.copy()
    assert gpu.count("to host") > 0

    # Four times the couriers and the orders make sixteen times the pairs, in as many rounds.
    gpu.transfers.clear()
    train(case, "many", MANY_PAIRS)
    grown = gpu.transfers - for_few
    assert grown.total() <= 0.2 * for_few.total(), grown.most_common(5)

    assert train(case, "few", FEW_PAIRS, episodes=4, resume=True)["episodes"] >= 4


@pytest.mark.parametrize("case", STAY_ON_THE_CPU)
def test_stable_baselines3_stays_on_the_cpu(gpu, case):
    with pytest.warns(WaimaiWarning, match=f"{case} trains on the CPU"):
        train(case, "out", FEW_PAIRS, device="cuda")
    assert recorded_device("out") == "cpu"
    assert gpu.transfers.total() == 1  # The trial kernel's result.


def test_a_planted_mix_fails_a_training(gpu, monkeypatch):
    from waimai.policies.zones.transitions import ZoneTransitions

    monkeypatch.setattr(ZoneTransitions, "to", lambda self, device: self)
    with pytest.raises(WaimaiError, match="on the same device"):
        train("dqn", "out", FEW_PAIRS)


def test_a_users_trainer_resumes_exactly_with_the_gpus_random_numbers(gpu):
    Path("mine.py").write_text(DROPOUT_POLICY)
    waimai.train("tiny", "mine.py:Mine", out="whole", episodes=4, settings=BRIEF)
    waimai.train("tiny", "mine.py:Mine", out="parts", episodes=2, settings=BRIEF)
    waimai.train("tiny", "mine.py:Mine", out="parts", episodes=4, settings=BRIEF, resume=True)
    whole, parts = (read_tensors(Path(name, "latest.safetensors")).tensors for name in ("whole", "parts"))
    assert recorded_device("whole") == "Stand-in GPU"
    assert all(whole[name].equal(parts[name]) for name in whole)


def test_a_network_that_runs_on_the_gpu_makes_the_cpus_offers(gpu):
    on_cpu = waimai.run("tiny", "attention", settings={"minutes": 4})
    assert not gpu.calls
    on_gpu = waimai.run("tiny", "attention", settings={"minutes": 4, "policy.device": "auto"})
    assert gpu.count("to host") > 0
    assert on_gpu.offers.equals(on_cpu.offers)


def test_couriers_learn_their_answers_and_choices_beside_a_platform_on_the_gpu(gpu):
    settings = BRIEF | {
        "policy.device": "cuda",
        "couriers.acceptance": "learned",
        "answers.episodes": 2,
        "choice.episodes": 2,
        "study": {"regimes": ["consent", "ban"], "rounds": 1, "finetune_episodes": 2, "seeds": 2, "regret_seeds": 2},
    }
    waimai.study("tiny", "attention", out="out", settings=settings)
    assert {path.name.split("-")[0] for path in Path("out/stages").glob("*-*")} >= {"answers", "choices", "platform"}
    assert recorded_device(next(Path("out/stages").glob("platform-*"))) == "Stand-in GPU"


def test_a_controller_on_the_gpu_learns_from_a_preference_model(gpu):
    judged = BY_KIND[PolicyKind.CONTROLLER] | {"minutes": 65, "couriers.count": 5, "demand.orders_per_hour": 20}
    waimai.prefer("tiny", out="answers", scripted={"profit": 1}, count=2, runs=2, settings=judged)
    assert train("dqn", "out", FEW_PAIRS | {"control.reward": "answers"})["answers"] == {"scripted": 2}
    assert recorded_device("out") == "Stand-in GPU"
