"""The `learned` acceptance: a value for refusing and one for accepting, trained by Q-learning on couriers' surplus."""

import copy
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from waimai.model.arrays import Floats
from waimai.model.behaviour.acceptance import Proposals
from waimai.model.core.model import Model
from waimai.model.errors import WaimaiError
from waimai.model.market.decisions import Move, Offer
from waimai.model.streams import stream
from waimai.policies.couriers.settings import AcceptanceConfig
from waimai.policies.dispatch.attention.network import Mlp
from waimai.policies.dispatch.neural.features import MINUTES
from waimai.policies.dispatch.neural.rollout import links
from waimai.policies.dispatch.neural.updates import follow, learning_rate
from waimai.policies.rl.devices import torch_threads
from waimai.policies.rl.metadata import FIRST_SEED
from waimai.policies.rl.optimizer import Optimizer
from waimai.policies.rl.weights import read_tensors, write_tensors

FIELDS, KM, BATCH, REMEMBERED_EPISODES = 14, 5.0, 512, 10
WHIM = 0.1  # In training, the chance of answering by a coin.
PROBED, PROBES = 0.3, (0.6, 1.3)  # In training, the share of prices that are multiplied at random, and by what.


class LearnedAnswers:
    def __init__(self, temperature: float, seed: int = 0) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.network = nn.Sequential(Mlp(FIELDS, 64), nn.Linear(64, 2))
        self.temperature = temperature
        self.seen: list[Tensor] | None = None
        """A list while it trains."""

    @staticmethod
    def load(settings: AcceptanceConfig) -> "LearnedAnswers":
        answers, (tensors, metadata) = LearnedAnswers(settings.temperature), read_tensors(Path(str(settings.weights)))
        if not metadata.get("answers"):
            raise WaimaiError(f"answers.weights: {settings.weights} holds no answers. Give an answers.safetensors.")
        answers.network.load_state_dict(tensors)
        return answers

    @torch.no_grad()
    def chance(self, proposals: Proposals) -> Floats:
        with torch_threads(1):
            values = self.network(features := _features(proposals))
        chance = (values / self.temperature).softmax(dim=1)[:, 1].numpy()
        if self.seen is None:
            return chance
        self.seen.append(features)
        return (1 - WHIM) * chance + WHIM / 2


def _features(seen: Proposals) -> Tensor:
    """The first is the offer's surplus, in minutes at the reference wage."""
    surplus = np.maximum(seen.work_min, 1e-3) * (seen.wage - seen.reservation)
    columns = (
        *(surplus, 5 * (seen.wage.clip(0, 2) - 1), 5 * (seen.reservation - 1), 5 * (seen.speed - 1), seen.load / 2),
        *(minutes / MINUTES for minutes in (seen.work_min, seen.pickup_min, seen.route_left_min)),
        seen.horizon_left_min.clip(0, 6 * MINUTES) / (6 * MINUTES),
        *(km / KM for km in (seen.x_km, seen.y_km, seen.dropoff_x_km, seen.dropoff_y_km, seen.direct_km)),
    )
    return torch.tensor(np.column_stack(columns), dtype=torch.float32)


def train_answers(
    make_episode: Callable[[int], Model], settings: AcceptanceConfig, seed: int, path: Path, note: Callable[[int], None]
) -> None:
    """All couriers share the network. Some prices are disturbed, or they would meet only the usual ones."""
    answers = LearnedAnswers(settings.temperature, seed)
    network, target, stepper = answers.network, copy.deepcopy(answers.network), Optimizer(answers.network.parameters())
    memory: list[tuple[Tensor, ...]] = []
    for number in range(settings.episodes):
        rng = stream(seed, "answering", number)
        model = make_episode(int(rng.integers(FIRST_SEED, 2**62)))
        seen: list[Tensor] = []
        model.acceptance, answers.seen = answers, seen
        while model.running:
            model.apply([_probed(decision, rng) for decision in model.decide()])
        if seen:
            features, (following, minutes) = torch.cat(seen), links(model.log.offers())
            discount = torch.tensor(settings.discount**minutes * (following >= 0), dtype=torch.float32)
            taken = torch.tensor(model.log.offers().accepted).long()
            memory = [*memory[1 - REMEMBERED_EPISODES :], (features, taken, features[following], discount)]
        columns = [torch.cat(parts) for parts in zip(*memory, strict=True)]
        for _ in range(settings.steps if memory else 0):
            rows = torch.from_numpy(rng.integers(len(columns[0]), size=BATCH))
            features, taken, after, discount = (column[rows] for column in columns)
            with torch.no_grad():  # Double Q-learning: one network picks the next answer, and the other values it.
                later = target(after).gather(1, network(after).argmax(dim=1, keepdim=True))[:, 0]
            loss = functional.mse_loss(
                network(features).gather(1, taken[:, None])[:, 0], taken * features[:, 0] + discount * later
            )
            stepper.step(loss, settings.rate * learning_rate("cosine", number, settings.episodes, 0.0, 1, 1))
            follow(target, network, 0.02)
        note(number + 1)
    write_tensors(path, network.state_dict(), {"answers": True})


def _probed(decision: Offer | Move, rng: np.random.Generator) -> Offer | Move:
    if isinstance(decision, Offer) and rng.random() < PROBED:
        return replace(decision, price=float(decision.price) * rng.uniform(*PROBES))
    return decision
