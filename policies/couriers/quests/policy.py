"""All that a trained courier is, and its file."""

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
from waimai.policies.couriers.quests.bank import Bank
from waimai.policies.couriers.quests.settings import FLAT_DQN
from waimai.policies.couriers.quests.values import Weights
from waimai.policies.rl.metadata import best_weights_path, read_weights


@dataclass(frozen=True, eq=False)
class OptionPolicy:
    """`automaton` is the rule as the courier has it. The `options` give a value to each option's actions, and the
    `choosers` to each of that rule's edges; or for `flat-dqn`, which has no options, to each state's actions."""

    method: str
    zones: list[str]
    batteries: bool
    quest: str
    """The digest of the true rule."""
    hidden: bool
    automaton: Automaton
    bank: Bank
    options: Weights
    choosers: Weights

    @property
    def is_flat(self) -> bool:
        return self.method == FLAT_DQN

    @property
    def induced(self) -> bool:
        return self.hidden and not self.is_flat

    @cached_property
    def open_edges(self) -> Bools:
        """[state, edge]: a meta-controller's mask. The last row is for a rule that has ended too soon."""
        rule = self.automaton
        rows = [[edge in promising for edge in rule.edges] for promising in (*map(rule.promising, rule.states), [])]
        return np.array(rows, bool)

    @cached_property
    def option_of_edge(self) -> list[int | None]:
        return [self.bank.find(edge.when) for edge in self.automaton.edges]

    def arrays(self) -> dict[str, Floats]:
        parts = {"options": self.options, "choosers": self.choosers}
        return {f"{part}/{name}": array for part, weights in parts.items() for name, array in weights.items()}

    def metadata(self) -> dict[str, Any]:
        return {
            "courier": self.method,
            "zones": self.zones,
            "batteries": self.batteries,
            "quest": self.quest,
            "hidden": self.hidden,
            "edges": [edge.written() for edge in self.automaton.edges],
            "bank": dict(zip(map(str, self.bank.conditions), self.bank.trained, strict=True)),
        }

    @classmethod
    def read(cls, weights: str | Path) -> Self:
        arrays, metadata = read_weights(best_weights_path(weights), "np")
        if "courier" not in metadata:
            raise WaimaiError(f"{weights} holds no courier. Give a folder of `waimai train --policy options`.")
        return cls.of(metadata, arrays)

    @classmethod
    def of(cls, metadata: dict[str, Any], arrays: Weights) -> Self:
        rule = read_rule(metadata["edges"], zones := metadata["zones"], batteries=metadata["batteries"])
        bank = Bank(
            rule.events, [Condition.parse(text, zones) for text in metadata["bank"]], list(metadata["bank"].values())
        )
        options, choosers = (
            {name.removeprefix(part): array for name, array in arrays.items() if name.startswith(part)}
            for part in ("options/", "choosers/")
        )
        return cls(
            metadata["courier"],
            zones,
            metadata["batteries"],
            metadata["quest"],
            metadata["hidden"],
            rule,
            bank,
            options,
            choosers,
        )
