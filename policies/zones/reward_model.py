"""A reward learned from preferences: an ensemble of Bradley–Terry models (Christiano and others, 2017)."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from waimai.model.errors import WaimaiError
from waimai.policies.rl.devices import torch_threads
from waimai.policies.rl.optimizer import Optimizer
from waimai.policies.rl.weights import read_tensors, write_tensors
from waimai.policies.zones.settings import GOALS, REWARD_MODEL_FILE, reward_model_path

MEMBERS = 7
HIDDEN_UNITS = 8
INITIAL_STD = 0.3

GRADIENT_STEPS = 150
LEARNING_RATE = 0.08
ERROR_RATE = 0.1  # The share of the answers that the fit assumes to be mistakes.
LINEAR_PENALTY = 0.03
CORRECTION_PENALTY = 0.5  # Much larger, so that it takes many answers to make a reward nonlinear.


class RewardEnsemble(nn.Module):
    """Several models of a step's reward. Each is linear in the step's goals, plus a small network's correction.

    Attributes:
        centre: The goals' mean, which is taken off them first.
        scale: The goals' standard deviation, by which they are then divided.
        linear: [member, goal]: the linear weights.
        inner: [member, goal, unit]: the weights of the correction's hidden layer.
        bias: [member, unit]: that layer's biases.
        outer: [member, unit]: the weights of the correction's output.
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)

        def random_parameter(*shape: int) -> nn.Parameter:
            return nn.Parameter(INITIAL_STD * torch.randn(MEMBERS, *shape, generator=generator))

        self.linear = random_parameter(len(GOALS))
        self.inner = random_parameter(len(GOALS), HIDDEN_UNITS)
        self.bias = random_parameter(HIDDEN_UNITS)
        self.outer = random_parameter(HIDDEN_UNITS)
        self.register_buffer("centre", torch.zeros(len(GOALS)))
        self.register_buffer("scale", torch.ones(len(GOALS)))

    @torch.no_grad()
    def forward(self, goals: Tensor) -> Tensor:
        """The members' mean reward: from [..., goal] to [...]."""
        return self.member_rewards(goals.cpu()).mean(dim=-1).to(goals.device)

    def member_rewards(self, goals: Tensor) -> Tensor:
        """Each member's reward: from [..., goal] to [..., member]."""
        standardized = (goals - self.centre) / self.scale
        hidden = (torch.einsum("...g,mgu->...mu", standardized, self.inner) + self.bias).tanh()
        return standardized @ self.linear.T + (hidden * self.outer).sum(dim=-1)

    def preference(self, clip_goals: Tensor, pairs: Tensor) -> Tensor:
        """[pair, member]: the probability that the first clip of a pair is the better one.

        Args:
            clip_goals: [clip, step, goal].
            pairs: [pair, 2]: the numbers of two clips.
        """
        clip_returns = self.member_rewards(clip_goals).sum(dim=1)
        return (clip_returns[pairs[:, 0]] - clip_returns[pairs[:, 1]]).sigmoid()

    @torch.no_grad()
    def most_disputed(self, clip_goals: Tensor, pairs: Tensor) -> int:
        """The row of `pairs` on which the members' preferences vary most."""
        return int(self.preference(clip_goals, pairs).var(dim=1).argmax())

    def save(self, folder: Path, answer_counts: dict[str, int], step_min: float) -> None:
        """Write the model, with the number of answers of each source and the length of the steps that were judged."""
        metadata = {"reward": GOALS, "answers": answer_counts, "every_min": step_min}
        write_tensors(folder / REWARD_MODEL_FILE, self.state_dict(), metadata)

    @classmethod
    def load(cls, reward: Path) -> "RewardEnsemble":
        """Read what `save` wrote, given the folder or the file."""
        path = reward_model_path(reward)
        if not path.is_file():
            raise WaimaiError(f"control.reward: there is no {path}. Answer some pairs with `waimai prefer` first.")
        tensors, metadata = read_tensors(path)
        if "reward" not in metadata:
            raise WaimaiError(f"control.reward: {path} holds no reward. Give a folder written by `waimai prefer`.")
        ensemble = cls()
        ensemble.load_state_dict(tensors)
        return ensemble


def fit_reward_model(clip_goals: Tensor, pairs: Tensor, first_is_better: Tensor) -> RewardEnsemble:
    """Fit a new ensemble to all the answers at once. With no answers, its members stay as they were drawn.

    Args:
        clip_goals: [clip, step, goal].
        pairs: [answer, 2]: the numbers of the two clips that were compared.
        first_is_better: For each answer 1, 0, or a half for "equal".
    """
    ensemble = RewardEnsemble()
    step_goals = clip_goals.flatten(0, 1)
    ensemble.centre = step_goals.mean(dim=0)
    ensemble.scale = step_goals.std(dim=0, correction=0)
    ensemble.scale[ensemble.scale == 0] = 1
    if not len(pairs):
        return ensemble

    # A Bayesian bootstrap: each member weighs the answers by its own random draw.
    answer_weights = torch.from_numpy(np.random.default_rng(0).exponential(size=(len(pairs), MEMBERS)))
    optimizer = Optimizer(ensemble.parameters(), max_grad_norm=None, fused=False)
    with torch_threads(1), torch.enable_grad():
        for _ in range(GRADIENT_STEPS):
            preference = ensemble.preference(clip_goals, pairs)
            loss = _cross_entropy(preference, first_is_better[:, None], answer_weights)
            optimizer.step(_penalized(loss, ensemble), LEARNING_RATE)
    return ensemble


def _cross_entropy(preference: Tensor, label: Tensor, weights: Tensor) -> Tensor:
    """The weighted sum over answers and members, for a judge who errs at `ERROR_RATE`."""
    probability = ERROR_RATE + (1 - 2 * ERROR_RATE) * preference
    log_likelihood = label * probability.log() + (1 - label) * (1 - probability).log()
    return -(weights * log_likelihood).sum()


def _penalized(loss: Tensor, ensemble: RewardEnsemble) -> Tensor:
    correction_size = ensemble.outer.square().sum() + ensemble.inner.square().sum()
    linear_size = ensemble.linear.square().sum()
    return loss + LINEAR_PENALTY * linear_size + CORRECTION_PENALTY * correction_size
