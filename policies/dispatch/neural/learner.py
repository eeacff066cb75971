"""Everything that changes while a network trains, and the updates that change it."""

import copy
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from waimai.model.errors import WaimaiError
from waimai.policies.dispatch.neural.imitation import Lesson, lessons_loss
from waimai.policies.dispatch.neural.policy import Actor
from waimai.policies.dispatch.neural.rollout import Episode, links
from waimai.policies.dispatch.neural.transitions import Transitions
from waimai.policies.dispatch.neural.updates import Priced, PriceObjective, advantages, critic_loss, follow
from waimai.policies.rl.buffers import ReplayBuffer
from waimai.policies.rl.optimizer import Optimizer
from waimai.policies.rl.settings import TrainingConfig
from waimai.policies.rl.weights import group_of, joined


class Learner:
    def __init__(self, actor: Actor, settings: TrainingConfig) -> None:
        self.actor, self.settings, self.network = actor, settings, actor.network
        if settings.freeze_encoders:
            if not (encoders := [module for name, module in self.network.named_children() if name.endswith("encoder")]):
                raise WaimaiError(
                    "train.freeze_encoders: no submodule's name ends in `encoder`. Rename one, or unset it."
                )
            for module in encoders:
                module.requires_grad_(False)
        # Moving the copy lays its LSTMs' weights out as cuDNN wants them.
        self.target = copy.deepcopy(self.network).to(actor.device).requires_grad_(False)
        free = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        self.steppers = {name: Optimizer(free, muon=name == "warm") for name in ("warm", "critic", "price")}
        self.replay = ReplayBuffer(settings.replay)
        ranges = actor.acting.price_range, actor.acting.deviation_range
        self.objective = PriceObjective(*ranges, settings.clip, settings.entropy, settings.kl_weight)

    @property
    def skipped(self) -> int:
        return sum(stepper.skipped for stepper in self.steppers.values())

    def imitate(self, lessons: Sequence[Lesson], rate: float, rng: np.random.Generator) -> dict[str, float]:
        losses = []
        for _ in range(self.settings.warm_passes):
            order = rng.permutation(len(lessons)).tolist()
            for first in range(0, len(order), self.settings.warm_rounds):
                batch = [lessons[at] for at in order[first : first + self.settings.warm_rounds]]
                loss = lessons_loss(self.actor, batch, self.settings.top_k)
                self.steppers["warm"].step(loss, rate)
                losses.append(loss.item())
        self.target.load_state_dict(self.network.state_dict())
        return {"imitation_loss": fmean(losses)} if losses else {}

    def learn_values(self, episode: Episode, rate: float, rng: np.random.Generator) -> dict[str, float]:
        settings, losses = self.settings, []
        if episode.plays:
            self.replay.add(episode.transitions(settings.discount, self.actor.acting.value_scale).flat())
        if not len(self.replay):
            return {}
        for _ in range(max(round(episode.minutes / settings.step_every_min), 1)):
            batch = Transitions.of(self.replay.take(self._sample(len(self.replay), rng)))
            loss = critic_loss(self.network, self.target, batch)
            self.steppers["critic"].step(loss, rate)
            follow(self.target, self.network, settings.target_step)
            losses.append(loss.detach())
        return {"critic_loss": torch.stack(losses).mean().item()}

    def learn_prices(self, episode: Episode, rate: float, rng: np.random.Generator) -> dict[str, float]:
        settings = self.settings
        if not episode.plays or not settings.price_steps:
            return {}
        transitions = episode.transitions(settings.discount, self.actor.acting.value_scale)
        following, minutes = links(episode.offers)
        advantage = advantages(self.network, transitions, following, (settings.discount * settings.trace) ** minutes)
        advantage = (advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-8)
        law = (torch.cat([getattr(play, name) for play in episode.plays]) for name in ("mean", "deviation", "drawn"))
        priced = Priced(transitions, next(law), next(law), next(law), advantage)

        self.objective.kl_weight, steps = settings.kl_weight, []
        for _ in range(settings.price_steps):
            batch = priced.take(self._sample(len(advantage), rng))
            steps.append(self.objective.step(self.network, self.steppers["price"], batch, rate, settings.most_kl))
        losses, kls = zip(*steps, strict=True)
        undone = sum(not kl <= settings.most_kl for kl in kls)
        return {
            "price_loss": fmean(losses),
            "kl": kls[-1],
            "undone": undone,
            "deviation": priced.deviation.mean().item(),
        }

    def _sample(self, count: int, rng: np.random.Generator) -> Tensor:
        rows = rng.choice(count, min(self.settings.batch, count), replace=False)
        return torch.from_numpy(rows).to(self.actor.device)

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Tensors and plain numbers from which `restore` carries on exactly."""
        groups = {"network": self.network.state_dict(), "target": self.target.state_dict()}
        groups |= {name: part.state() for name, part in ({"replay": self.replay} | self.steppers).items()}
        return joined(groups), {"skipped": {name: stepper.skipped for name, stepper in self.steppers.items()}}

    def restore(self, tensors: dict[str, Tensor], numbers: dict[str, Any]) -> None:
        self.network.load_state_dict(group_of(tensors, "network"))
        self.target.load_state_dict(group_of(tensors, "target"))
        self.replay.restore(group_of(tensors, "replay"), self.actor.device)
        for name, stepper in self.steppers.items():
            stepper.load_state_dict(group_of(tensors, name))
            stepper.skipped = numbers["skipped"][name]
