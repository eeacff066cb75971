"""Building, training and storing the part that makes couriers' choices."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from waimai.model.arrays import Floats, Ints
from waimai.model.core.fleet import Choice
from waimai.model.core.model import Model
from waimai.model.errors import WaimaiError, plugin_error
from waimai.model.market.market import Market
from waimai.model.streams import stream
from waimai.policies.couriers.annealed import Annealed
from waimai.policies.couriers.earnings import Encode, Thompson
from waimai.policies.couriers.settings import ChoiceConfig
from waimai.policies.couriers.workforce import Workforce, let_choose
from waimai.policies.dispatch.attention.network import AttentionNetwork
from waimai.policies.dispatch.neural.features import Frame, sides
from waimai.policies.dispatch.neural.loading import plan_network
from waimai.policies.dispatch.neural.pairs import COURIER_FIELDS
from waimai.policies.plugins import build, find_class
from waimai.policies.rl.devices import torch_threads
from waimai.policies.rl.metadata import FIRST_SEED
from waimai.policies.rl.weights import read_tensors, write_tensors

CHOOSERS = {"thompson": Thompson, "annealed": Annealed}
CHECKPOINT_EVERY = 10
BASELINE_EPISODES = 20  # The earnings model is held against each option's mean over so many past episodes.
ENCODERS = "encoders/"


@dataclass
class Choices:
    """A chooser, with its own copy of the platform's courier encoders, so that it can meet any other policy."""

    settings: ChoiceConfig
    chooser: Any
    encoders: dict[str, Tensor]
    metadata: dict[str, Any]

    @staticmethod
    def fresh(settings: ChoiceConfig, roster: Market, platform_weights: Path | None, seed: int) -> "Choices":
        encoders: dict[str, Tensor] = {}
        metadata: dict[str, Any] = {"name": settings.name, "rows": []}
        blueprint = platform_weights and plan_network("", None, {}, str(platform_weights))
        if blueprint and blueprint.network_class is AttentionNetwork and blueprint.weights and blueprint.frame:
            wanted = ("sharing_encoder", "withholding_encoder")
            encoders = {key: value for key, value in blueprint.weights.items() if key.startswith(wanted)}
            metadata |= {"encoder_keys": blueprint.keys, "frame": vars(blueprint.frame)}
        return Choices(settings, _build(settings, roster, encoders, metadata, seed), encoders, metadata)

    @staticmethod
    def load(settings: ChoiceConfig, roster: Market, path: Path) -> "Choices":
        tensors, metadata = read_tensors(path)
        if "rows" not in metadata or "name" not in metadata:
            raise WaimaiError(f"choice.weights: {path} holds no choices. Give a choices.safetensors from a study.")
        encoders = {key.removeprefix(ENCODERS): tensors.pop(key) for key in list(tensors) if key.startswith(ENCODERS)}
        chooser = _build(settings, roster, encoders, metadata, 0)
        if tensors:
            with plugin_error(f"Choice {settings.name}, given the weights of {metadata['name']},"):
                own = isinstance(chooser, Thompson)
                chooser.load_state(tensors if own else {key: value.numpy() for key, value in tensors.items()})
        return Choices(settings, chooser, encoders, metadata)

    def save(self, path: Path) -> None:
        with plugin_error(f"Choice {self.settings.name}, whose state() must be a dict of arrays of numbers,"):
            state = self.chooser.state() if hasattr(self.chooser, "learn") else {}
            state = {key: torch.as_tensor(value).clone() for key, value in state.items()}
        write_tensors(path, state | {ENCODERS + key: value for key, value in self.encoders.items()}, self.metadata)

    def make(self, model: Model) -> Workforce:
        regime = model.config.privacy.regime
        if self.metadata["rows"] and (learned_under := self.metadata.get("regime", regime)) not in (regime, "consent"):
            raise WaimaiError(
                f"choice.weights were learned under {learned_under}, and know nothing of an option that {regime} "
                f"allows. Use the study's {regime}.toml."
            )
        with torch_threads(1):
            return let_choose(model, self.chooser, self.settings)

    def train(
        self, make_episode: Callable[[int], Model], seed: int, path: Path
    ) -> Generator[tuple[int, Ints], Floats, None]:
        """Carry on from the episodes in `card["rows"]`, saving to `path` as it goes.

        The caller plays the episodes, wherever it likes: it gets each one's seed and choices, and sends the earnings.
        """
        rows, total = self.metadata["rows"], self.settings.episodes if hasattr(self.chooser, "learn") else 0
        for number in range(len(rows), total):
            rng = stream(seed, "choosing", number)
            yield from self._learn_from(make_episode(int(rng.integers(FIRST_SEED, 2**62))), rng)
            if len(rows) % CHECKPOINT_EVERY == 0:
                self.save(path)
        self.save(path)

    def _learn_from(self, model: Model, rng: np.random.Generator) -> Generator[tuple[int, Ints], Floats, None]:
        rows, workforce = self.metadata["rows"], self.make(model)
        self.metadata["regime"] = model.config.privacy.regime
        whim = rng.random(len(workforce)) < (self.settings.explore if rows else 1)
        tried = rng.choice(np.flatnonzero(workforce.allowed), len(workforce))
        model.choose(np.where(whim, tried, model.fleet.choice))
        earnings = yield model.config.seed, (choice := model.fleet.choice)
        with torch_threads(1), plugin_error(f"Choice {self.settings.name}"):
            rows.append({"episode": len(rows) + 1} | self._marks(workforce, choice, earnings))
            self.chooser.learn(workforce, choice, earnings, len(rows) / self.settings.episodes, rng)

    def _marks(self, workforce: Workforce, choice: Ints, earnings: Floats) -> dict[str, float]:
        """The shares and mean earnings, and how well those who worked were foretold, before learning from them."""
        names = [option.name.lower() for option in Choice]
        marks = {name: float(np.mean(choice == option)) for option, name in enumerate(names)}
        marks |= {f"{names[option]}_earnings": float(earnings[choice == option].mean()) for option in set(choice)}
        if isinstance(self.chooser, Thompson) and (worked := choice != Choice.STAY_HOME).any():
            truth = earnings[worked]
            error = self.chooser.expect(workforce)[0][worked, choice[worked]] - truth
            past = pd.DataFrame(
                self.metadata["rows"][-BASELINE_EPISODES:], columns=[f"{name}_earnings" for name in names]
            )
            blind = past.astype(float).mean().fillna(0).to_numpy()[choice[worked]] - truth
            marks |= {"mse": float(np.mean(error**2)), "mse_of_means": float(np.mean(blind**2))}
            if (paid := truth > 0.05 * truth.mean()).any():  # A share of nothing is undefined.
                marks["mape"] = float(np.mean(np.abs(error[paid] / truth[paid])))
        return marks


def _build(
    settings: ChoiceConfig, roster: Market, encoders: dict[str, Tensor], metadata: dict[str, Any], seed: int
) -> Any:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        chooser = build(find_class(settings.name, "choice", CHOOSERS), settings.options, "choice", "choose")
        if isinstance(chooser, Thompson):
            chooser.prepare(_encoder(encoders, metadata) if encoders else None, roster)
    if hasattr(chooser, "learn") and not (hasattr(chooser, "state") and hasattr(chooser, "load_state")):
        raise WaimaiError(f"Choice {settings.name} learns, so it needs state() and load_state(). See docs/study.md.")
    return chooser


def _encoder(weights: dict[str, Tensor], metadata: dict[str, Any]) -> Encode:
    network, frame = AttentionNetwork(**metadata["encoder_keys"]), Frame(**metadata["frame"])
    network.load_state_dict(weights, strict=False)

    @torch.no_grad()
    def encode(roster: Market) -> Tensor:
        """Each courier as the platform would see them if they shared, and if they withheld."""
        everyone = np.arange(len(roster.couriers))
        seen = sides(roster, frame, everyone, everyone[:0], torch.device("cpu"))
        hidden = seen.courier.clone()
        hidden[:, COURIER_FIELDS.index("withholds")] = 1
        both = network.sharing_encoder(seen.courier, seen.stops), network.withholding_encoder(hidden, seen.stops)
        return torch.cat([torch.nn.functional.layer_norm(part, part.shape[1:]) / 2 for part in both], dim=1)

    return encode
