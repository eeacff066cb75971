"""A mind being trained: its bank of options, its choosers, and what each remembers."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from waimai.model.config.quests.automaton import Automaton
from waimai.model.config.quests.events import Condition
from waimai.policies.couriers.quests.policy import OptionPolicy
from waimai.policies.couriers.quests.settings import OptionsConfig
from waimai.policies.couriers.quests.updates import Deep, Tabular, Values, update_choosers, update_options
from waimai.policies.couriers.quests.values import Cells
from waimai.policies.rl.buffers import ReplayBuffer
from waimai.policies.rl.weights import group_of, joined


class Learner:
    """`start` has the weights to begin with, or none."""

    def __init__(
        self, start: OptionPolicy, features: Sequence[str], actions: int, settings: OptionsConfig, device: torch.device
    ) -> None:
        self.start, self.features, self.actions, self.settings, self.device = start, features, actions, settings, device
        self.bank = start.bank.copy()
        self.options, self.steps = self._values(len(self.bank) * actions), ReplayBuffer(settings.replay)
        self.options.load(start.options)
        self.adopt(start.automaton)
        self.choosers.load(start.choosers)

    def adopt(self, automaton: Automaton) -> None:
        """The choosers begin anew, and the options are kept."""
        self.automaton, self.spans, is_flat = automaton, ReplayBuffer(self.settings.replay), self.start.is_flat
        outputs = len(automaton.states) * self.actions if is_flat else len(automaton.edges)
        self.choosers = self._values(outputs, coarse=not is_flat)
        self.stock(edge.when for edge in automaton.edges if not is_flat)

    def stock(self, conditions: Iterable[Condition]) -> None:
        for condition in conditions:
            if self.bank.find(condition) is not None:
                continue
            if (like := self.bank.most_similar(condition)) is not None:
                self.options.append(slice(like * self.actions, (like + 1) * self.actions))
            else:
                self.options = self._values(self.actions)
            self.bank.add(condition)

    def mind(self) -> OptionPolicy:
        options, choosers = self.options.arrays(), self.choosers.arrays()
        return replace(self.start, automaton=self.automaton, bank=self.bank.copy(), options=options, choosers=choosers)

    def remember(self, steps: list[np.ndarray], spans: list[np.ndarray]) -> None:
        for ring, columns in ((self.steps, steps), (self.spans, spans)):
            if columns:
                ring.add([torch.from_numpy(column).to(self.device) for column in columns])

    def learn(self, updates: int, pace: float, rng: np.random.Generator) -> dict[str, float]:
        """Meta-controllers have far fewer spans than the options have steps, and get a quarter of the updates."""
        settings, losses = self.settings, dict[str, list[Tensor]]()
        if len(self.steps):
            met_by = torch.from_numpy(self.bank.met_by()).float().to(self.device)
            batches = (self.steps.sample(settings.batch, rng) for _ in range(updates))
            losses["options"] = [update_options(self.options, batch, met_by, settings, pace) for batch in batches]
            self.bank.trained = [count + updates * settings.batch for count in self.bank.trained]
        if len(self.spans):
            batches = (
                self.spans.sample(settings.batch, rng)
                for _ in range(updates if self.start.is_flat else -(-updates // 4))
            )
            losses["choosers"] = [update_choosers(self.choosers, batch, settings, pace) for batch in batches]
        return {f"{name}_critic_loss": torch.stack(own).mean().item() for name, own in losses.items()}

    def state(self) -> dict[str, Tensor]:
        return joined({name: getattr(self, name).state() for name in ("options", "choosers", "steps", "spans")})

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for name in ("options", "choosers"):
            getattr(self, name).restore(group_of(tensors, name))
        for name in ("steps", "spans"):
            getattr(self, name).restore(group_of(tensors, name), self.device)

    def _values(self, outputs: int, *, coarse: bool = False) -> Values:
        if self.settings.form == "tabular":
            return Tabular(Cells(self.features, coarse=coarse), max(outputs, 1), self.settings, self.device)
        return Deep(len(self.features), max(outputs, 1), self.settings, self.device)
