"""Everything that changes while a network trains by the advantage algorithm, and the update that changes it."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from waimai.policies.dispatch.neural.actor import score_and_price
from waimai.policies.dispatch.neural.advantage.experience import Experience
from waimai.policies.dispatch.neural.advantage.networks import AcceptanceCurve, Baseline
from waimai.policies.dispatch.neural.advantage.samples import Samples, make_samples
from waimai.policies.dispatch.neural.demonstrations import Demonstration
from waimai.policies.dispatch.neural.imitation import imitate
from waimai.policies.dispatch.neural.updates import price_loss
from waimai.policies.rl.buffers import ReplayBuffer
from waimai.policies.rl.loop import Row
from waimai.policies.rl.optimizer import Optimizer
from waimai.policies.rl.settings import ActingConfig, TrainingConfig
from waimai.policies.rl.targets import polyak_update
from waimai.policies.rl.weights import Checkpoint, merge_groups, select_group

SMALL_NETWORKS_RATE_FACTOR = 3.0  # The baseline and the acceptance curve must keep ahead of what is learned from them.
PRICED_SHARE = 0.25  # Of a batch. Prices have exact targets, so they need fewer rows than the critics do.
PRICE_GRID = 41
LEAST_CHANCE = 0.1


class AdvantageLearner:
    """Fits the critics, the baseline, the acceptance curve and the price to samples from the replay buffer.

    Gradient steps change a copy of the network. The network that plays follows it as a moving average, which evens out
    the noise of single steps.

    Args:
        network: The network that plays.
        acting: How its outputs become offers.
        settings: The scenario's `[train]` table.
    """

    def __init__(self, network: nn.Module, acting: ActingConfig, settings: TrainingConfig) -> None:
        self.network = network
        self.acting = acting
        self.settings = settings
        self.device = next(network.parameters()).device
        # Moving the copy lays its LSTMs' weights out as cuDNN wants them.
        self.online: Any = copy.deepcopy(network).to(self.device).train()
        self.baseline = Baseline().to(self.device) if settings.baseline else None
        self.acceptance = AcceptanceCurve().to(self.device)
        self.small_networks = nn.ModuleList(filter(None, [self.acceptance, self.baseline]))
        trainable = [parameter for parameter in self.online.parameters() if parameter.requires_grad]
        self.optimizers = {
            "warm": Optimizer(trainable, muon=True),
            "critic": Optimizer(trainable),
            "small": Optimizer(self.small_networks.parameters()),
        }
        self.replay_buffer = ReplayBuffer(settings.replay)
        self._price_grid = torch.linspace(*acting.price_range, PRICE_GRID, device=self.device)

    @property
    def skipped(self) -> int:
        """How many steps were skipped for a gradient that was not finite."""
        return sum(optimizer.skipped for optimizer in self.optimizers.values())

    def imitate(self, demonstrations: Sequence[Demonstration], rate: float, rng: np.random.Generator) -> Row:
        """Learn from the teacher. Its demonstrations have no noise, so the network takes the result whole."""
        row = imitate(self.online, self.optimizers["warm"], demonstrations, self.acting, self.settings, rate, rng)
        self.network.load_state_dict(self.online.state_dict())
        return row

    def remember(self, experience: Experience, rng: np.random.Generator) -> None:
        """Add an episode to the replay buffer, with targets from the present estimates."""
        samples = make_samples(experience, self.baseline, self.settings.return_lambda, rng)
        self.replay_buffer.add(samples.columns())

    def update(self, rate: float, rng: np.random.Generator, *, keeps_network: bool = False) -> Row:
        """Take one episode's gradient steps, and return their mean losses.

        Args:
            rate: The learning rate.
            rng: Draws the batches.
            keeps_network: Fit only the baseline and the acceptance curve.
        """
        if not len(self.replay_buffer):
            return {}
        steps = []
        for _ in range(self.settings.steps):
            batch = Samples.from_columns(self.replay_buffer.sample(self.settings.batch, rng))
            steps.append(self._step(batch, rate, keeps_network))
        return {name: torch.stack([losses[name] for losses in steps]).mean().item() for name in steps[0]}

    def get_state(self) -> Checkpoint:
        """Return everything from which `set_state` carries on exactly."""
        parts = self._modules() | self.optimizers | {"replay": self.replay_buffer}
        tensors = merge_groups({name: part.state_dict() for name, part in parts.items()})
        skipped = {name: optimizer.skipped for name, optimizer in self.optimizers.items()}
        return Checkpoint(tensors, {"skipped": skipped})

    def set_state(self, checkpoint: Checkpoint) -> None:
        """Take up what `get_state` returned."""
        tensors = checkpoint.tensors
        for name, module in self._modules().items():
            module.load_state_dict(select_group(tensors, name))
        self.replay_buffer.load_state_dict(select_group(tensors, "replay"), self.device)
        for name, optimizer in self.optimizers.items():
            optimizer.load_state_dict(select_group(tensors, name))
            optimizer.skipped = checkpoint.metadata["skipped"][name]

    def _modules(self) -> dict[str, Any]:
        return {"network": self.network, "online": self.online, "small_networks": self.small_networks}

    def _step(self, batch: Samples, rate: float, keeps_network: bool) -> dict[str, Tensor]:
        """One gradient step for the small networks, and one for the network. Each takes the other as it is."""
        pairs = batch.pairs
        priced_count = max(round(PRICED_SHARE * len(batch.price)), 1)
        if keeps_network:
            with torch.no_grad():
                critics = self.online.score(pairs)
        else:
            critics, price_outputs = score_and_price(self.online, pairs, priced_count)
        logits = self.acceptance(pairs.courier, pairs.quote, batch.price[:, None])[:, 0]
        losses = {"acceptance_loss": functional.binary_cross_entropy_with_logits(logits, batch.accepted)}
        advantage = batch.target
        if self.baseline:
            value = self.baseline(pairs.courier, pairs.stops, pairs.summary)
            value_alone = self.baseline(batch.alone_courier, batch.alone_stops, batch.alone_summary)
            errors_alone = batch.has_alone * (value_alone - batch.alone_target)
            errors_offered = value + critics.detach().mean(dim=1) - batch.target
            losses["baseline_loss"] = errors_alone.square().mean() + errors_offered.square().mean()
            advantage = batch.target - value.detach()
        self.optimizers["small"].step(torch.stack(list(losses.values())).sum(), SMALL_NETWORKS_RATE_FACTOR * rate)

        if not keeps_network:
            losses["critic_loss"] = (critics - advantage[:, None]).square().mean()
            losses["price_loss"] = self._price_loss(price_outputs, batch)
            self.optimizers["critic"].step(losses["critic_loss"] + losses["price_loss"], rate)
            polyak_update(self.online, self.network, self.settings.target_step)
        return {name: loss.detach() for name, loss in losses.items()}

    def _price_loss(self, outputs: Tensor, batch: Samples) -> Tensor:
        """The loss of the network's `price` of the batch's first rows."""
        priced = Samples.from_columns([column[: len(outputs)] for column in batch.columns()])
        prices = best_prices(self.acceptance, priced, self._price_grid)
        return price_loss(outputs, prices, self.acting.price_range, self.acting.deviation_range)


@torch.no_grad()
def best_prices(acceptance: AcceptanceCurve, samples: Samples, grid: Tensor) -> Tensor:
    """Return for each offer the price of `grid` at which its chance of acceptance times its gain is greatest."""
    pairs = samples.pairs
    mean_price = samples.mean_price[:, None]
    prices = torch.cat([mean_price, grid.expand(len(mean_price), -1)], dim=1)
    chances = acceptance(pairs.courier, pairs.quote, prices).sigmoid()
    # The critics value an offer with its chance of refusal, so an accepted one is worth more than they say.
    gain_at_mean_price = samples.stake[:, None] / chances[:, :1].clamp(min=LEAST_CHANCE)
    gains = gain_at_mean_price - samples.price_cost[:, None] * (grid - mean_price)
    return grid[(chances[:, 1:] * gains).argmax(dim=1)]
