"""Training a network by the advantage algorithm."""

from torch import nn

from waimai.model.streams import stream
from waimai.policies.dispatch.neural.advantage.experience import explore
from waimai.policies.dispatch.neural.advantage.learner import AdvantageLearner
from waimai.policies.dispatch.neural.observations import Observer
from waimai.policies.dispatch.neural.trainer import NetworkTrainer
from waimai.policies.dispatch.neural.worker import PlayAll
from waimai.policies.rl.devices import torch_seed
from waimai.policies.rl.loop import Row
from waimai.policies.rl.trainer import TrainingContext


class AdvantageTrainer(NetworkTrainer):
    """Adds each batch of episodes to the replay buffer, and then has `AdvantageLearner` update once for each."""

    learner: AdvantageLearner

    def __init__(self, context: TrainingContext, network: nn.Module, observer: Observer, play: PlayAll) -> None:
        super().__init__(context, network, observer, play)
        with torch_seed(self.seed):
            self.learner = AdvantageLearner(network, observer.acting, self.settings)

    def reinforce(self, episodes: range) -> list[Row]:
        settings = self.settings
        played = self.play(explore, episodes)
        rng = stream(self.seed, "updates", episodes.start)
        for episode in played:
            if episode.experience:
                self.learner.remember(episode.experience, rng)

        rows = []
        for number, episode in zip(episodes, played, strict=True):
            # The baseline starts at 0 even where the network is trained, and the critics would learn its errors.
            keeps_network = number - settings.warm_episodes < settings.baseline_episodes
            rate = settings.rate * (1.0 if keeps_network else self.rate_factor(number))
            losses = self.learner.update(rate, rng, keeps_network=keeps_network)
            phase = "baseline" if keeps_network else "advantage"
            rows.append({"phase": phase, "rate": rate} | episode.figures | losses)
        return rows
