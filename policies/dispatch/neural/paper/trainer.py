"""Training a network by the paper's algorithm, in which critic episodes and pricing episodes take turns."""

import torch
from torch import nn

from waimai.model.streams import stream
from waimai.policies.dispatch.neural.actor import to_device
from waimai.policies.dispatch.neural.observations import Observer
from waimai.policies.dispatch.neural.paper.learner import PaperLearner
from waimai.policies.dispatch.neural.paper.rollout import Episode, explore
from waimai.policies.dispatch.neural.trainer import NetworkTrainer
from waimai.policies.dispatch.neural.worker import PlayAll
from waimai.policies.rl.devices import torch_threads
from waimai.policies.rl.loop import Row
from waimai.policies.rl.schedules import exponential_schedule
from waimai.policies.rl.trainer import TrainingContext

FEW_CORES = 2  # With so few, a core is worth more to a worker than to an update's second thread.


class PaperTrainer(NetworkTrainer):
    """Decides what each episode is for and at what rate it is learned from. `PaperLearner` makes the updates."""

    learner: PaperLearner

    def __init__(self, context: TrainingContext, network: nn.Module, observer: Observer, play: PlayAll) -> None:
        super().__init__(context, network, observer, play)
        self.learner = PaperLearner(network, observer.acting, self.settings)

    def reinforce(self, episodes: range) -> list[Row]:
        # Prices go first, while the network is still the one that drew them.
        update_order = sorted(episodes, key=lambda number: not self._is_pricing(number))
        all_threads = torch.get_num_threads()
        # On one thread, updates begin while the workers still play. The last has to wait for them anyway.
        early_threads = self.settings.threads or (1 if all_threads <= FEW_CORES else all_threads)
        rows = {}

        def learn(task: tuple[int, float], episode: Episode) -> None:
            number, _ = task
            with torch_threads(all_threads if number == update_order[-1] else early_threads):
                rows[number] = self._update(number, to_device(episode, self.device))

        with torch_threads(early_threads):
            self.play(explore, [(number, self._epsilon(number)) for number in update_order], learn=learn)
        return [rows[number] for number in episodes]

    def _update(self, number: int, episode: Episode) -> Row:
        """Learn from one episode, and return its row."""
        rng = stream(self.seed, "updates", number)
        if self._is_pricing(number):
            phase = "price"
            rate = self.settings.price_rate * self.rate_factor(number)
            losses = self.learner.learn_prices(episode, rate, rng)
        else:
            phase = "critic"
            rate = self.settings.rate * self.rate_factor(number)
            losses = self.learner.learn_values(episode, rate, rng)
        row = {"phase": phase, "epsilon": self._epsilon(number), "rate": rate, "reward": episode.reward} | losses
        if len(episode.offers.price):
            row["price"] = float(episode.offers.price.mean())
        return row

    def _is_pricing(self, number: int) -> bool:
        """Whether it is a pricing episode. One follows each run of `critic_episodes`."""
        since_warm_start = number - self.settings.warm_episodes
        return since_warm_start % (self.settings.critic_episodes + 1) == self.settings.critic_episodes

    def _epsilon(self, number: int) -> float:
        """The rate of exploration, which decays with each critic episode. Pricing episodes explore only prices."""
        settings = self.settings
        if self._is_pricing(number):
            return 0.0
        since_warm_start = number - settings.warm_episodes
        pricing_episodes_done = since_warm_start // (settings.critic_episodes + 1)
        critic_episodes_done = since_warm_start - pricing_episodes_done
        decayed = settings.epsilon * exponential_schedule(critic_episodes_done, settings.epsilon_decay)
        return max(decayed, min(settings.least_epsilon, settings.epsilon))
