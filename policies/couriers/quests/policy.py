"""A trained follower's policy, and how it is stored in a weights file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from waimai.model.arrays import Bools, Floats
from waimai.model.config.quests.automaton import Automaton
from waimai.model.config.quests.events import Condition
from waimai.model.config.quests.settings import read_rule
from waimai.model.errors import WaimaiError
from waimai.policies.couriers.quests.library import OptionLibrary
from waimai.policies.couriers.quests.q_values import Weights
from waimai.policies.couriers.quests.settings import FLAT_DQN
from waimai.policies.rl.metadata import best_weights_path, read_weights

# The groups of tensors in stored files.
OPTIONS_GROUP = "options"
META_GROUP = "choosers"


@dataclass(frozen=True, eq=False)
class OptionPolicy:
    """Everything that a follower needs in order to act.

    Attributes:
        method: "options" or "flat-dqn".
        zones: The names of the zones that it was trained with.
        batteries: Whether it was trained with batteries.
        quest_digest: Identifies the true rule of the quest that it was trained for.
        hidden: Whether that rule was hidden from it.
        automaton: The rule as the follower knows it: the true one, or an induced one.
        library: Its options.
        option_weights: Give a Q-value to each action of each option. Empty weights mean untrained.
        meta_weights: The meta-controllers' weights, which give a Q-value to each edge of `automaton`. `flat-dqn` has
            no options, and these give a Q-value to each action in each state instead.
    """

    method: str
    zones: list[str]
    batteries: bool
    quest_digest: str
    hidden: bool
    automaton: Automaton
    library: OptionLibrary
    option_weights: Weights
    meta_weights: Weights

    @property
    def is_flat(self) -> bool:
        """Whether it picks actions directly, without options."""
        return self.method == FLAT_DQN

    @property
    def induces_rule(self) -> bool:
        """Whether `automaton` is worked out from traces. `flat-dqn` does without a rule that is hidden."""
        return self.hidden and not self.is_flat

    @cached_property
    def allowed_edges(self) -> Bools:
        """[state, edge]: the edges that a meta-controller may pick, which are those that still lead to the goal.

        An extra last row allows none. It is for a follower whose induced rule has ended while the true quest goes on.
        """
        automaton = self.automaton
        allowed = np.zeros((len(automaton.states) + 1, len(automaton.edges)), bool)
        for row, state in enumerate(automaton.states):
            promising = automaton.promising(state)
            allowed[row] = [edge in promising for edge in automaton.edges]
        return allowed

    @cached_property
    def option_of_edge(self) -> list[int | None]:
        """The option that pursues each edge's condition."""
        return [self.library.find(edge.when) for edge in self.automaton.edges]

    def arrays(self) -> dict[str, Floats]:
        """Return the weights under their names in a weights file."""
        arrays = {}
        for group, weights in ((OPTIONS_GROUP, self.option_weights), (META_GROUP, self.meta_weights)):
            for name, array in weights.items():
                arrays[f"{group}/{name}"] = array
        return arrays

    def metadata(self) -> dict[str, Any]:
        """Return all but the weights, as a weights file stores it."""
        conditions = [str(condition) for condition in self.library.conditions]
        return {
            "courier": self.method,
            "zones": self.zones,
            "batteries": self.batteries,
            "quest": self.quest_digest,
            "hidden": self.hidden,
            "edges": [edge.written() for edge in self.automaton.edges],
            "bank": dict(zip(conditions, self.library.transitions_learned, strict=True)),
        }

    @classmethod
    def read(cls, weights: str | Path) -> Self:
        """Read a weights file, or the best weights of a training folder."""
        arrays, metadata = read_weights(best_weights_path(weights), "np")
        if "courier" not in metadata:
            raise WaimaiError(f"{weights} holds no courier. Give a folder of `waimai train --policy options`.")
        return cls.from_stored(metadata, arrays)

    @classmethod
    def from_stored(cls, metadata: dict[str, Any], arrays: Weights) -> Self:
        """Rebuild a policy from what `metadata` and `arrays` returned."""
        zones = metadata["zones"]
        automaton = read_rule(metadata["edges"], zones, batteries=metadata["batteries"])
        conditions = [Condition.parse(text, zones) for text in metadata["bank"]]
        return cls(
            method=metadata["courier"],
            zones=zones,
            batteries=metadata["batteries"],
            quest_digest=metadata["quest"],
            hidden=metadata["hidden"],
            automaton=automaton,
            library=OptionLibrary(automaton.events, conditions, list(metadata["bank"].values())),
            option_weights=_select_group(arrays, OPTIONS_GROUP),
            meta_weights=_select_group(arrays, META_GROUP),
        )


def _select_group(arrays: Weights, group: str) -> Weights:
    prefix = f"{group}/"
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
