"""The choice model: a chooser, built in or a user's, together with its file."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from waimai.model.core.fleet import Choice
from waimai.model.core.model import Model
from waimai.model.errors import WaimaiError, plugin_error
from waimai.model.market.market import Market
from waimai.model.streams import stream
from waimai.policies.couriers.choice.annealed import AnnealedThompsonSampling
from waimai.policies.couriers.choice.context import ChoiceContext, choice_context
from waimai.policies.couriers.choice.encoders import PlatformEncoders, copy_encoders
from waimai.policies.couriers.choice.thompson import ThompsonSampling
from waimai.policies.couriers.settings import ChoiceConfig
from waimai.policies.plugins import build, find_class
from waimai.policies.rl.devices import torch_seed, torch_threads
from waimai.policies.rl.weights import Checkpoint, merge_groups, read_tensors, select_group

CHOOSERS = {"thompson": ThompsonSampling, "annealed": AnnealedThompsonSampling}
ENCODERS_GROUP = "encoders"


class ChoiceModel:
    """Makes the couriers of an episode choose. Get one from `create` or `load`.

    A chooser has `choose(context, rng)`, which returns an alternative for each courier. One that learns also has
    `learn`, `state` and `load_state`, as `ThompsonSampling` does. A user's own exchanges its state as numpy arrays.

    Attributes:
        settings: The `[choice]` table.
        chooser: What `settings.name` names.
        encoder_weights: The copy of the platform's courier encoders. It may be empty.
        metadata: What the file holds besides tensors. `rows` is the log of the training, and `regime` the privacy
            regime that it ran under. A study finds its later stages by the file's hash, so the keys' order must stay.
    """

    def __init__(
        self,
        settings: ChoiceConfig,
        roster: Market,
        encoder_weights: dict[str, Tensor],
        metadata: dict[str, Any],
        seed: int,
    ) -> None:
        self.settings = settings
        self.encoder_weights = encoder_weights
        self.metadata = metadata
        with torch_seed(seed):
            self.chooser = build(find_class(settings.name, "choice", CHOOSERS), settings.options, "choice", "choose")
            if isinstance(self.chooser, ThompsonSampling):
                encode = PlatformEncoders(encoder_weights, metadata).encode if encoder_weights else None
                self.chooser.prepare(encode, roster)
        if self.learns and not (hasattr(self.chooser, "state") and hasattr(self.chooser, "load_state")):
            raise WaimaiError(
                f"Choice {settings.name} learns, so it needs state() and load_state(). See docs/study.md."
            )

    @classmethod
    def create(
        cls, settings: ChoiceConfig, roster: Market, platform_weights: Path | None = None, seed: int = 0
    ) -> Self:
        """Build an untrained one, which also finds any mistake in the settings.

        Args:
            settings: The `[choice]` table.
            roster: The fleet of any episode of the scenario.
            platform_weights: The dispatch policy's weights. If they are `attention`'s, its encoders are copied.
            seed: For the starting weights.
        """
        encoder_weights, encoder_metadata = copy_encoders(platform_weights)
        metadata = {"name": settings.name, "rows": []} | encoder_metadata
        return cls(settings, roster, encoder_weights, metadata, seed)

    @classmethod
    def load(cls, settings: ChoiceConfig, roster: Market, path: Path) -> Self:
        """Read a study's choices.safetensors. `roster` is the fleet of any episode of the scenario."""
        stored = read_tensors(path)
        if "rows" not in stored.metadata or "name" not in stored.metadata:
            raise WaimaiError(f"choice.weights: {path} holds no choices. Give a choices.safetensors from a study.")
        choice_model = cls(settings, roster, select_group(stored.tensors, ENCODERS_GROUP), stored.metadata, seed=0)
        choice_model.set_state(stored)
        return choice_model

    @property
    def learns(self) -> bool:
        """Whether the chooser has anything to train."""
        return hasattr(self.chooser, "learn")

    def choose(self, model: Model) -> ChoiceContext:
        """Make every courier's choice in a model that has not begun to run. Return what the chooser was shown."""
        self._check_regime(model.config.privacy.regime)
        context = choice_context(model, self.settings)
        name = f"Choice {type(self.chooser).__name__}"
        with torch_threads(1), plugin_error(name):
            choice = np.asarray(self.chooser.choose(context, stream(model.config.seed, "choice")))
        if choice.shape != (len(context),) or not np.isin(choice, list(Choice)).all():
            raise WaimaiError(f"{name} must return 0 (share), 1 (withhold) or 2 (stay home) for each courier.")
        model.choose(choice.astype(int))
        return context

    def get_state(self) -> Checkpoint:
        """Return the contents of the file."""
        with plugin_error(f"Choice {self.settings.name}, whose state() must be a dict of arrays of numbers,"):
            state = self.chooser.state() if self.learns else {}
            tensors = {name: torch.as_tensor(array) for name, array in state.items()}
        return Checkpoint(tensors | merge_groups({ENCODERS_GROUP: self.encoder_weights}), self.metadata)

    def set_state(self, stored: Checkpoint) -> None:
        """Give the chooser the state that a file holds. The file's encoders must be those that it was built with."""
        self.metadata = stored.metadata
        state = {name: tensor for name, tensor in stored.tensors.items() if not name.startswith(f"{ENCODERS_GROUP}/")}
        if not state:
            return
        with plugin_error(f"Choice {self.settings.name}, given the weights of {stored.metadata['name']},"):
            if isinstance(self.chooser, ThompsonSampling):
                self.chooser.load_state(state)
            else:
                self.chooser.load_state({name: tensor.numpy() for name, tensor in state.items()})

    def _check_regime(self, regime: str) -> None:
        """Under consent couriers try every alternative, so only what they learn there serves another regime."""
        learned_under = self.metadata.get("regime", regime)
        if self.metadata["rows"] and learned_under not in (regime, "consent"):
            raise WaimaiError(
                f"choice.weights were learned under {learned_under}, and know nothing of an option that {regime} "
                f"allows. Use the study's {regime}.toml."
            )
