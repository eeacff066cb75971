"""A user's `DispatchAgent` and `AgentTrainer`."""

from collections import deque
from pathlib import Path

import numpy as np
import pytest
import torch
from support import ROOT
from torch import nn

import waimai
from waimai import WaimaiError
from waimai.policies.rl.weights import read_tensors

pytestmark = pytest.mark.filterwarnings("ignore:No evaluation beat")

SETTINGS = {"minutes": 2, "train.evaluation_episodes": 1, "train.together": 1}


@pytest.fixture(autouse=True)
def _without_pictures(monkeypatch):
    monkeypatch.setattr("waimai.policies.rl.curves.Curves.write", lambda *_: None)


class Hoarder(waimai.AgentTrainer):
    """Its updates depend on one of each thing that a checkpoint holds."""

    def setup(self):
        self.offset = nn.Parameter(torch.zeros(1, device=self.device))
        self.target = nn.Linear(10, 1).to(self.device)
        self.optimizer = torch.optim.Adam([*self.policy.parameters(), self.offset], lr=0.1)
        self.scheduler = torch.optim.lr_scheduler.ExponentialLR(self.optimizer, 0.5)
        self.replay = deque(maxlen=2)
        self.rng = np.random.default_rng(self.seed)
        self.totals = {0: (np.zeros(1), [1.0])}
        self._unsaved = object()

    def update(self, rollouts):
        self.replay.extend(rollouts)
        self.totals[0][0][:] += self.rng.random()
        pairs = torch.cat([rollout.pairs[rollout.offered] for rollout in self.replay])
        error = self.policy.layer(pairs) + self.offset - self.target(pairs).detach() * self.totals[0][0].item()
        self.optimizer.zero_grad()
        error.square().mean().backward()
        self.optimizer.step()
        self.scheduler.step()
        self.target.bias.data += 1
        self.policy.noise *= 2


class Linear(waimai.DispatchAgent):
    trainer = Hoarder
    orders = 5
    nearest = 4

    def __init__(self, price=0.5):
        super().__init__()
        self.price = price
        self.layer = nn.Linear(10, 1)

    def forward(self, pairs, mask):
        scores = self.layer(pairs).squeeze(-1).sigmoid()
        return torch.stack([scores, torch.full_like(scores, self.price)], dim=1)


def train(out="out", episodes=1, policy=Linear, settings=None, **arguments):
    return waimai.train("tiny", policy, out=out, episodes=episodes, settings=SETTINGS | (settings or {}), **arguments)


def test_the_example_learns_and_its_folder_plays_as_it_was_evaluated(monkeypatch):
    monkeypatch.setattr("waimai.policies.rl.trainer.BaseTrainer.evaluation_seeds", lambda _: [7])
    example = f"{ROOT / 'examples/learner.py'}:Chooser"
    trained = waimai.train("tiny", example, out="out", episodes=8, seed=1, settings={"minutes": 15})
    assert trained["best"]["reward"] > 1.05 * trained["start"]["reward"]
    assert waimai.run("tiny", "out", seed=7, settings={"minutes": 15}).summary["reward"] == trained["best"]["reward"]


def test_all_that_a_trainer_keeps_resumes_exactly():
    train("whole", episodes=3)
    train("parts", episodes=1)
    train("parts", episodes=3, resume=True)
    whole, parts = (read_tensors(Path(out, "state.safetensors")) for out in ("whole", "parts"))
    torch.testing.assert_close(parts.tensors, whole.tensors, atol=0, rtol=0)
    assert parts.metadata["attributes"] == whole.metadata["attributes"]
    assert parts.metadata["agent"] == whole.metadata["agent"]


def test_on_a_gpu_episodes_share_each_forward_pass_and_resume(gpu, monkeypatch):
    batch_sizes = []
    explore = Linear.explore

    def counted_explore(self, pairs, mask):
        batch_sizes.append(len(pairs))
        return explore(self, pairs, mask)

    monkeypatch.setattr(Linear, "explore", counted_explore)
    settings = {"train.together": 3}
    train("whole", episodes=6, settings=settings)
    assert batch_sizes[0] == 3
    assert gpu.count("to host") > 0
    train("parts", episodes=3, settings=settings)
    train("parts", episodes=6, settings=settings, resume=True)
    whole, parts = (read_tensors(Path(out, "state.safetensors")).tensors for out in ("whole", "parts"))
    torch.testing.assert_close(parts, whole, atol=0, rtol=0)


@pytest.mark.parametrize("source", ["settled", "quoted"])
def test_a_rollout_has_what_the_environment_gives_for_its_actions(monkeypatch, source):
    import gymnasium

    rollouts = []
    monkeypatch.setattr(Hoarder, "update", lambda _, played: rollouts.extend(played))
    settings = {"minutes": 3, "couriers.count": 4}
    train(settings=settings | {"train.reward": source, "policy.price": 0.0})
    [rollout] = rollouts

    env = gymnasium.make("waimai/Dispatch-v0", settings=settings, orders=5, nearest=4)
    observation, _ = env.reset(seed=rollout.summary["seed"])
    for step, action in enumerate(rollout.actions.numpy()):
        np.testing.assert_equal(observation, {"pairs": rollout.pairs[step].numpy(), "mask": rollout.mask[step].numpy()})
        observation, reward, _, _, info = env.step(action)
        assert rollout.rewards[step] == pytest.approx(reward)
    decisions = info["decisions"]
    assert rollout.summary == info["summary"]
    assert rollout.offered.nonzero().tolist() == decisions[["step", "order_slot", "courier_slot"]].to_numpy().tolist()
    assert rollout.offer_rewards[rollout.offered].tolist() == pytest.approx(decisions[f"{source}_reward"].tolist())
    assert rollout.accepted[rollout.offered].tolist() == decisions.accepted.tolist()
    assert rollout.couriers[rollout.offered].tolist() == decisions.courier.tolist()
    assert rollout.actions[:, 1].std() == pytest.approx(Linear.noise, rel=0.3)
    assert not rollout.actions[0, 1].equal(rollout.actions[1, 1])


@pytest.mark.parametrize(
    ("owner", "name", "value", "message"),
    [
        (Linear, "forward", lambda self, pairs, mask: mask, r"Linear.forward\(\) returned the shape \(1, 5, 4\)"),
        (Linear, "forward", waimai.DispatchAgent.forward, "Linear has no method forward"),
        (Linear, "explore", lambda self, pairs, mask: None, r"Linear.explore\(\) returned a NoneType"),
        (Linear, "noise", float("nan"), "Linear gave an action that is not finite"),
        (Linear, "nearest", 0, "Linear, nearest"),
        (Linear, "trainer", waimai.PolicyTrainer, "Make its trainer a subclass of waimai.AgentTrainer"),
        (Linear, "__init__", lambda self, weights=None: None, "which waimai loads itself"),
        (Hoarder, "update", lambda self, rollouts: 1.0, r"Hoarder.update\(\) returned a float"),
        (Hoarder, "setup", lambda self: setattr(self, "seen", {1}), "keeps a set in self.seen.*self._seen"),
        (Hoarder, "setup", lambda self: setattr(self, "own", [self.policy.layer.bias]), "a parameter outside"),
    ],
)
def test_a_mistake_is_named_with_its_fix(monkeypatch, owner, name, value, message):
    monkeypatch.setattr(owner, name, value)
    with pytest.raises(WaimaiError, match=message):
        train()


def test_an_agent_trainer_needs_an_agent():
    class Plain:
        trainer = Hoarder

    with pytest.raises(WaimaiError, match=r"trains only a subclass of waimai\.DispatchAgent"):
        train(policy=Plain)


def test_an_agent_warns_if_untrained_and_refuses_weights_that_do_not_fit():
    with pytest.warns(waimai.WaimaiWarning, match="Linear is untrained"):
        waimai.make_model("tiny", Linear)
    with pytest.raises(WaimaiError, match="do not fit Linear"):
        train(start_from=ROOT / "policies/dispatch/lookahead/weights.safetensors")
