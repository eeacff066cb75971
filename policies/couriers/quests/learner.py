"""The trainable form of an `OptionPolicy`: its Q-functions and their replay buffers."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from waimai.model.config.quests.automaton import Automaton
from waimai.model.config.quests.events import Condition
from waimai.policies.couriers.quests.policy import META_GROUP, OPTIONS_GROUP, OptionPolicy
from waimai.policies.couriers.quests.q_functions import DeepQ, QFunction, TabularQ
from waimai.policies.couriers.quests.q_values import Discretizer
from waimai.policies.couriers.quests.settings import OptionsConfig
from waimai.policies.couriers.quests.transitions import Columns, MetaTransition, OptionTransition
from waimai.policies.couriers.quests.updates import update_meta_controllers, update_options
from waimai.policies.rl.buffers import ReplayBuffer
from waimai.policies.rl.weights import merge_groups, select_group

OPTION_UPDATES_PER_META_UPDATE = 4  # Meta-controllers have far fewer transitions to learn from.

# The groups of tensors under which a checkpoint stores the replay buffers.
OPTION_BUFFER_GROUP = "steps"
META_BUFFER_GROUP = "spans"


class OptionLearner:
    """Learns the options and the meta-controllers that all followers share.

    Args:
        initial_policy: The policy to start from. Where its weights are empty, they are drawn at random.
        features: The names of an observation's columns.
        action_count: How many actions a follower has.
        settings: The `[options]` table.
        device: Where the updates are computed.
    """

    def __init__(
        self,
        initial_policy: OptionPolicy,
        features: Sequence[str],
        action_count: int,
        settings: OptionsConfig,
        device: torch.device,
    ) -> None:
        self.initial_policy = initial_policy
        self.features = features
        self.action_count = action_count
        self.settings = settings
        self.device = device

        self.library = initial_policy.library.copy()
        self.option_buffer = ReplayBuffer(settings.replay)
        self.option_q = self._make_q_function(len(self.library) * action_count)
        self.option_q.set_weights(initial_policy.option_weights)
        self.set_automaton(initial_policy.automaton)
        self.meta_q.set_weights(initial_policy.meta_weights)

    def set_automaton(self, automaton: Automaton) -> None:
        """Go by a new rule. The meta-controllers start afresh, and the options are kept and added to."""
        self.automaton = automaton
        self.meta_buffer = ReplayBuffer(self.settings.replay)
        if self.initial_policy.is_flat:
            self.meta_q = self._make_q_function(len(automaton.states) * self.action_count)
        else:
            self.meta_q = self._make_q_function(len(automaton.edges), coarse=True)
            self.add_options(edge.when for edge in automaton.edges)

    def add_options(self, conditions: Iterable[Condition]) -> None:
        """Add an option for each condition that has none. It starts as a copy of the most similar option."""
        for condition in conditions:
            if self.library.find(condition) is not None:
                continue
            similar = self.library.most_similar(condition)
            if similar is None:
                self.option_q = self._make_q_function(self.action_count)
            else:
                first_output = similar * self.action_count
                self.option_q.append_outputs(slice(first_output, first_output + self.action_count))
            self.library.add(condition)

    def policy(self) -> OptionPolicy:
        """Return a copy of the policy as it stands."""
        return replace(
            self.initial_policy,
            automaton=self.automaton,
            library=self.library.copy(),
            option_weights=self.option_q.get_weights(),
            meta_weights=self.meta_q.get_weights(),
        )

    def store(self, option_transitions: Columns, meta_transitions: Columns) -> None:
        """Add transitions to the replay buffers."""
        for buffer, columns in ((self.option_buffer, option_transitions), (self.meta_buffer, meta_transitions)):
            if columns:
                buffer.add([torch.from_numpy(column).to(self.device) for column in columns])

    def train(self, updates: int, rate_factor: float, rng: np.random.Generator) -> dict[str, float]:
        """Make so many updates from the replay buffers, and return the mean losses under their names in the curves."""
        losses = {}
        if len(self.option_buffer):
            losses[f"{OPTIONS_GROUP}_critic_loss"] = self._train_options(updates, rate_factor, rng)
        if len(self.meta_buffer):
            losses[f"{META_GROUP}_critic_loss"] = self._train_meta_controllers(updates, rate_factor, rng)
        return losses

    def state_dict(self) -> dict[str, Tensor]:
        """Return the tensors that training needs to carry on."""
        return merge_groups(
            {
                OPTIONS_GROUP: self.option_q.state_dict(),
                META_GROUP: self.meta_q.state_dict(),
                OPTION_BUFFER_GROUP: self.option_buffer.state_dict(),
                META_BUFFER_GROUP: self.meta_buffer.state_dict(),
            }
        )

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        """Take up what `state_dict` returned. The learner must already have the same rule and options."""
        self.option_q.load_state_dict(select_group(state, OPTIONS_GROUP))
        self.meta_q.load_state_dict(select_group(state, META_GROUP))
        self.option_buffer.load_state_dict(select_group(state, OPTION_BUFFER_GROUP), self.device)
        self.meta_buffer.load_state_dict(select_group(state, META_BUFFER_GROUP), self.device)

    def _train_options(self, updates: int, rate_factor: float, rng: np.random.Generator) -> float:
        event_meets_option = torch.from_numpy(self.library.event_meets_option()).float().to(self.device)
        losses = []
        for _ in range(updates):
            batch = OptionTransition._make(self.option_buffer.sample(self.settings.batch, rng))
            losses.append(update_options(self.option_q, batch, event_meets_option, self.settings, rate_factor))
        sampled = updates * self.settings.batch
        self.library.transitions_learned = [count + sampled for count in self.library.transitions_learned]
        return torch.stack(losses).mean().item()

    def _train_meta_controllers(self, updates: int, rate_factor: float, rng: np.random.Generator) -> float:
        if not self.initial_policy.is_flat:
            updates = math.ceil(updates / OPTION_UPDATES_PER_META_UPDATE)
        losses = []
        for _ in range(updates):
            batch = MetaTransition._make(self.meta_buffer.sample(self.settings.batch, rng))
            losses.append(update_meta_controllers(self.meta_q, batch, self.settings, rate_factor))
        return torch.stack(losses).mean().item()

    def _make_q_function(self, output_count: int, *, coarse: bool = False) -> QFunction:
        output_count = max(output_count, 1)  # A rule that is yet to be induced has no edges.
        if self.settings.form == "tabular":
            return TabularQ(Discretizer(self.features, coarse=coarse), output_count, self.settings, self.device)
        return DeepQ(len(self.features), output_count, self.settings, self.device)
