"""Training a quest's followers. All the followers of each episode feed one learner."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import torch
from torch import Tensor

from waimai.model.config.quests.automaton import Example
from waimai.model.config.quests.events import ARRIVED, HOME, ON_TIME, PICKED, STATION, Condition, Event
from waimai.model.errors import warn
from waimai.model.streams import stream
from waimai.policies.couriers.quests.behaviours import FollowerExploration
from waimai.policies.couriers.quests.learner import OptionLearner
from waimai.policies.couriers.quests.policy import OptionPolicy
from waimai.policies.couriers.quests.rollout import QuestRollout, all_traces, completion_rate
from waimai.policies.rl.devices import torch_seed
from waimai.policies.rl.loop import Row
from waimai.policies.rl.schedules import exploration_rate, linear_schedule
from waimai.policies.rl.seeds import SEED_LIMIT
from waimai.policies.rl.trainer import BaseTrainer, TrainingContext
from waimai.policies.rl.weights import Checkpoint

FINAL_EPSILON = 0.15
FINAL_RATE_FACTOR = 0.1
POLICY_KEY = "mind"  # What a checkpoint calls the policy's metadata.


CollectRollouts = Callable[[OptionPolicy, Sequence[int], FollowerExploration | None], list[QuestRollout]]
"""Plays a policy in an episode for each seed."""


class QuestTrainer(BaseTrainer):
    """Trains an `OptionPolicy`, and induces its rule if that is hidden.

    Args:
        context: The `[train]` table, seed, folder and device.
        initial_policy: The policy to start from.
        make_learner: Gives a learner that starts from a policy.
        collect_rollouts: Plays episodes.

    Attributes:
        traces: The outcome of every distinct trace so far, if the rule is being induced.
        counterexamples: The traces that the solver has been shown.
        revisions: How often the induced rule has changed.
        next_induction_episode: After a search that failed, no other is tried before this episode.
    """

    def __init__(
        self,
        context: TrainingContext,
        initial_policy: OptionPolicy,
        make_learner: Callable[[OptionPolicy], OptionLearner],
        collect_rollouts: CollectRollouts,
    ) -> None:
        super().__init__(context)
        self.make_learner = make_learner
        self.collect_rollouts = collect_rollouts
        self.induces_rule = initial_policy.induces_rule
        self.traces: dict[tuple[Event, ...], str] = {}
        self.counterexamples: list[Example] = []
        self.revisions = 0
        self.next_induction_episode = 0
        with torch_seed(self.seed):
            self.learner = make_learner(initial_policy)
            if self.induces_rule:
                self.learner.add_options(default_subgoals(initial_policy))

    @property
    def best(self) -> Row:
        """The best evaluation under the latest rule. An earlier rule has been proved wrong, however well it did."""
        evaluated = [row for row in self.rows if "evaluation" in row]
        return max(evaluated, key=lambda row: (row.get("rules", 0), row["evaluation"]))

    def learn(self, episodes: range) -> list[Row]:
        options = self.learner.settings
        progress = episodes[0] / self.total_episodes
        rng = stream(self.seed, "updates", episodes[0])
        torch.manual_seed(int(rng.integers(SEED_LIMIT)))  # A new rule brings new networks.

        exploration = FollowerExploration(
            epsilon=exploration_rate(progress, options.explore_share, FINAL_EPSILON),
            wander_share=options.wander_share if self.induces_rule else 0.0,
        )
        seeds = [self.episode_seed(episode) for episode in episodes]
        rollouts = self.collect_rollouts(self.learner.policy(), seeds, exploration)

        rule_changed = self.induces_rule and self._revise_rule(all_traces(rollouts))
        for rollout in rollouts:
            # Meta-transitions name the edges of the rule that they were played under.
            self.learner.store(rollout.option_transitions, [] if rule_changed else rollout.meta_transitions)
        rate_factor = linear_schedule(progress, FINAL_RATE_FACTOR)
        losses = self.learner.train(options.updates * len(rollouts), rate_factor, rng)

        row: Row = {"phase": "explore", "epsilon": exploration.epsilon} | losses
        if self.induces_rule:
            row["rules"] = self.revisions
            row["states"] = len(self.learner.automaton.states)
            row["options"] = len(self.learner.library)
        return [row | {"completed": completion_rate([rollout])} for rollout in rollouts]

    def evaluate(self) -> Row:
        rollouts = self.collect_rollouts(self.learner.policy(), self.evaluation_seeds(), None)
        return {"evaluation": completion_rate(rollouts)}

    def get_weights(self) -> Mapping[str, Tensor]:
        """Also brings `metadata` up to date, because the rule and the options change in training."""
        policy = self.learner.policy()
        self.metadata |= policy.metadata()
        return {name: torch.from_numpy(array) for name, array in policy.arrays().items()}

    def get_state(self) -> Checkpoint:
        events = self.learner.automaton.events
        metadata = {
            POLICY_KEY: self.learner.policy().metadata(),
            "rules": self.revisions,
            "retry_at": self.next_induction_episode,
            "traces": _encode_traces(self.traces.items(), events),
            "examples": _encode_traces(self.counterexamples, events),
        }
        return Checkpoint(self.learner.state_dict(), metadata)

    def set_state(self, checkpoint: Checkpoint) -> None:
        metadata = checkpoint.metadata
        with torch.random.fork_rng(devices=[]):
            self.learner = self.make_learner(OptionPolicy.from_stored(metadata[POLICY_KEY], {}))
        self.learner.load_state_dict(checkpoint.tensors)
        events = self.learner.automaton.events
        self.traces = dict(_decode_traces(metadata["traces"], events))
        self.counterexamples = _decode_traces(metadata["examples"], events)
        self.revisions = metadata["rules"]
        self.next_induction_episode = metadata["retry_at"]

    def _revise_rule(self, new_traces: list[Example]) -> bool:
        """Induce a new rule if any trace contradicts the present one. Return whether the rule has changed."""
        from waimai.policies.couriers.quests.induction import InductionError, induce  # It needs clingo, an extra.

        self.traces.update(new_traces)
        if self.episodes_done < self.next_induction_episode:
            return False
        try:
            automaton = induce(self.traces, self.learner.automaton, self.counterexamples, self.learner.settings)
        except InductionError as error:
            warn(f"{error} The courier goes on with a rule that some traces contradict.")
            self.next_induction_episode = self.episodes_done + self.settings.evaluate_every
            return False
        if automaton is self.learner.automaton:
            return False
        self.learner.set_automaton(automaton)
        self.revisions += 1
        return True


def default_subgoals(policy: OptionPolicy) -> list[Condition]:
    """Return what followers try before they know a rule: to collect or deliver in each zone, to go home, to swap."""
    subgoals = []
    for event in (PICKED, ON_TIME):
        subgoals.append(Condition(event))
        subgoals += [Condition(event | {zone}) for zone in policy.zones]
    subgoals.append(Condition(ARRIVED | HOME))
    if policy.batteries:
        subgoals.append(Condition(STATION))
    return subgoals


def _encode_traces(examples: Iterable[Example], events: Sequence[Event]) -> list[tuple[list[int], str]]:
    """A checkpoint stores each event as its index."""
    event_index = {event: index for index, event in enumerate(events)}
    encoded = []
    for trace, outcome in examples:
        indices = [event_index[event] for event in trace]
        encoded.append((indices, outcome))
    return encoded


def _decode_traces(encoded: Iterable[tuple[list[int], str]], events: Sequence[Event]) -> list[Example]:
    examples = []
    for indices, outcome in encoded:
        trace = tuple(events[index] for index in indices)
        examples.append((trace, outcome))
    return examples
