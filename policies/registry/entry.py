"""What a policy declares about itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from waimai.model.config.input_files import InputFile
from waimai.policies.plugins import anchor, find_class

Lazy = str | Callable[..., Any]
"""A class or a function, or else its "module:name", which is imported only when it is used."""


class PolicyKind(StrEnum):
    """The part that a policy plays, and so the methods that it has.

    Attributes:
        DISPATCHER: Makes a round's offers in `dispatch`.
        MATCHER: Scores pairs in `score`, or plans whole offers in `propose`. A pricer says what they pay.
        NETWORK: A `torch.nn.Module` with `score` and `price`.
        PRICER: Says in `price` what a matcher's offers pay. It is no policy by itself.
        CONTROLLER: Sets each zone's levers in `steer`, above a dispatch policy.
        BEHAVIOUR: Decides in `act` for the couriers who follow a quest.
    """

    DISPATCHER = "dispatcher"
    MATCHER = "matcher"
    NETWORK = "network"
    PRICER = "pricer"
    CONTROLLER = "controller"
    BEHAVIOUR = "behaviour"


DISPATCH_KINDS = (PolicyKind.DISPATCHER, PolicyKind.MATCHER, PolicyKind.NETWORK)
"""The kinds that make a round's offers."""


@dataclass(frozen=True)
class PolicyEntry:
    """All that the rest of waimai needs to know of a policy.

    Attributes:
        name: The reference that the entry was found by.
        description: One line, for `waimai list`.
        kind: The part that the policy plays.
        factory: The class that is called with the policy's keys. It is None for a learning algorithm, such as `sac`,
            which has nothing to run until it is trained.
        settings: The pydantic model of the policy's settings, where they are not just the factory's arguments.
        trainer: What `waimai train` calls, or None if the policy learns nothing.
        files: The keys of the policy's table that name input files.
        loader: A function that stands in for the usual way of loading a policy of this kind. That of a dispatcher or a
            matcher is given the factory and its keys, and that of a behaviour the factory and the scenario. For that
            of a controller, see `ZoneTask`.
        shares_pricer: Whether a matcher keeps the pricer of a matcher that it replaces, and hands on its own.
        weights: The weights file, where the reference is one or is a training folder.
        metadata: What is stored with those weights.
    """

    name: str
    description: str
    kind: PolicyKind
    factory: Lazy | None = None
    settings: Lazy | None = None
    trainer: Lazy | None = None
    files: Mapping[str, InputFile] = field(default_factory=dict)
    loader: Lazy | None = None
    shares_pricer: bool = True
    weights: Path | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @property
    def needs_training(self) -> bool:
        """Whether it is a learning algorithm's bare name, which can be trained but not run."""
        return self.factory is None and self.weights is None and self.trainer is not None

    @property
    def is_fine_tuned(self) -> bool:
        """Whether a study trains it further for each regime. Any other policy serves all regimes as it is."""
        return self.kind is PolicyKind.NETWORK

    def with_trained_keys(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        """The factory's keys. A trained policy gets those that it was trained with, and its file as `weights`.

        `keys` are laid on top. Where only a part of the policy was trained, the metadata names that part's key.
        """
        if self.weights is None:
            return dict(keys)
        weights_key = self.metadata.get("weights_key", "weights")
        trained_keys = dict(self.metadata.get("keys", {}))
        if isinstance(trained_keys.get("pricer"), str):
            trained_keys["pricer"] = anchor(trained_keys["pricer"], self.weights.parent)
        return {**trained_keys, weights_key: str(self.weights), **keys}

    def load_factory(self) -> Any:
        """Import the factory. Returns None if there is none."""
        return _load(self.factory, "policy")

    def load_settings(self) -> Any:
        """Import the model that checks the policy's keys. Returns None if the factory's arguments do that."""
        return _load(self.settings, "settings")

    def load_trainer(self) -> Any:
        """Import the trainer. Returns None if there is none."""
        return _load(self.trainer, "trainer")

    def load_loader(self) -> Any:
        """Import the loader. Returns None if there is none."""
        return _load(self.loader, "loader")


def _load(target: Lazy | None, role: str) -> Any:
    return find_class(target, role, {}) if isinstance(target, str) else target
