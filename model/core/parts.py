"""The swappable parts from which a model is built."""

from dataclasses import dataclass

from waimai.model.behaviour.acceptance import Acceptance
from waimai.model.economics.pay import BasePay
from waimai.model.quests.situations import Behaviour


@dataclass(frozen=True)
class ModelParts:
    """The plugins of one episode."""

    acceptance: Acceptance
    base_pay: BasePay
    behaviour: Behaviour | None = None
