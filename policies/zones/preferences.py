"""A reward from preferences: an ensemble of Bradley–Terry models (Christiano and others, 2017)."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from waimai.model.errors import WaimaiError
from waimai.policies.rl.devices import torch_threads
from waimai.policies.rl.weights import read_tensors, write_tensors
from waimai.policies.zones.settings import GOALS

MEMBERS, WIDTH, STEPS = 7, 8, 150
SLIP = 0.1  # The chance that is allowed for a wrong answer.
LINEAR_DECAY, BEND_DECAY = 0.03, 0.5  # A bend has to be borne out by many answers.
REWARD = "reward.safetensors"


class Ensemble(nn.Module):
    """Each member's reward for a step is linear in its goals, plus a small network's correction."""

    centre: Tensor
    scale: Tensor

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        generator, goals = torch.Generator().manual_seed(seed), len(GOALS)
        self.linear, self.inner, self.bias, self.outer = (
            nn.Parameter(0.3 * torch.randn(MEMBERS, *shape, generator=generator))
            for shape in ((goals,), (goals, WIDTH), (WIDTH,), (WIDTH,))
        )
        self.register_buffer("centre", torch.zeros(goals))
        self.register_buffer("scale", torch.ones(goals))

    def members(self, goals: Tensor) -> Tensor:
        """From [..., goal] to [..., member]."""
        plain = (goals - self.centre) / self.scale
        bend = (torch.einsum("...g,mgw->...mw", plain, self.inner) + self.bias).tanh()
        return plain @ self.linear.T + (bend * self.outer).sum(dim=-1)

    @torch.no_grad()
    def forward(self, goals: Tensor) -> Tensor:
        return self.members(goals.cpu()).mean(dim=-1).to(goals.device)

    def chance(self, clips: Tensor, pairs: Tensor) -> Tensor:
        """[pair, member]: that the first of a pair is better. `clips` is [clip, step, goal], and `pairs` its rows."""
        worth = self.members(clips).sum(dim=1)
        return (worth[pairs[:, 0]] - worth[pairs[:, 1]]).sigmoid()

    @torch.no_grad()
    def most_disputed(self, clips: Tensor, pairs: Tensor) -> int:
        return int(self.chance(clips, pairs).var(dim=1).argmax())

    def save(self, folder: Path, answers: dict[str, int], every_min: float) -> None:
        write_tensors(folder / REWARD, self.state_dict(), {"reward": GOALS, "answers": answers, "every_min": every_min})

    @staticmethod
    def load(folder: Path) -> "Ensemble":
        if not (path := folder / REWARD if folder.is_dir() else folder).is_file():
            raise WaimaiError(f"control.reward: there is no {path}. Answer some pairs with `waimai prefer` first.")
        tensors, metadata = read_tensors(path)
        if "reward" not in metadata:
            raise WaimaiError(f"control.reward: {path} holds no reward. Give a folder written by `waimai prefer`.")
        (ensemble := Ensemble()).load_state_dict(tensors)
        return ensemble


def fit(clips: Tensor, pairs: Tensor, first_better: Tensor) -> Ensemble:
    """`first_better` is 1, 0, or a half for "equal". Each member weighs the answers by its own random draw."""
    ensemble, steps = Ensemble(), clips.flatten(0, 1)
    ensemble.centre, ensemble.scale = steps.mean(dim=0), steps.std(dim=0, correction=0)
    ensemble.scale[ensemble.scale == 0] = 1
    weight = torch.from_numpy(np.random.default_rng(0).exponential(size=(len(pairs), MEMBERS)))
    optimiser, wanted = torch.optim.Adam(ensemble.parameters(), 0.08), first_better[:, None]
    with torch_threads(1), torch.enable_grad():
        for _ in range(STEPS * bool(len(pairs))):
            chance = SLIP + (1 - 2 * SLIP) * ensemble.chance(clips, pairs)
            loss = -(weight * (wanted * chance.log() + (1 - wanted) * (1 - chance).log())).sum()
            bend = ensemble.outer.square().sum() + ensemble.inner.square().sum()
            optimiser.zero_grad()
            (loss + LINEAR_DECAY * ensemble.linear.square().sum() + BEND_DECAY * bend).backward()
            optimiser.step()
    return ensemble
