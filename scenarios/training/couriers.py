"""Training a quest's followers on a scenario, and judging the result on days that the training never met."""

import importlib
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from waimai.model.config.quests.automaton import OUTCOMES, Automaton, Example
from waimai.model.errors import WaimaiError
from waimai.model.memory import rare_collection
from waimai.model.quests.followers import Followers
from waimai.model.quests.situations import actions_of, features_of
from waimai.policies.couriers.quests.behaviours import FollowerExploration, OptionBehaviour
from waimai.policies.couriers.quests.learner import OptionLearner
from waimai.policies.couriers.quests.library import OptionLibrary
from waimai.policies.couriers.quests.policy import OptionPolicy
from waimai.policies.couriers.quests.rollout import QuestRollout, all_traces, collect_rollout, completion_rate
from waimai.policies.couriers.quests.trainer import QuestTrainer
from waimai.policies.registry import PolicyKind, find_entry
from waimai.policies.rl.trainer import BaseTrainer
from waimai.scenarios.config.loader import load_scenario
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.loading.behaviours import need_quest, read_option_policy
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.training.factory import TrainerFactory, Variation, Weights
from waimai.scenarios.training.quest_rules import write_rule
from waimai.scenarios.training.scores import play_scores

# Trained followers seldom lose, so an induced rule is also checked on days when followers act erratically.
ERRATIC = FollowerExploration(epsilon=0.6, wander_share=0.3)
UNSEEN_DAYS_PER_ERRATIC_DAY = 3


class CourierTrainerFactory(TrainerFactory):
    """Makes the trainer of the behaviours `options` and `flat-dqn`."""

    score_figure = "completed"

    def trained_name(self) -> str:
        return self.loaded.scenario.quest.behaviour

    def folder_words(self) -> list[str]:
        scenario = self.loaded.scenario
        words = [Path(scenario.quest.behaviour).stem, scenario.options.form]
        return [*words, "hidden"] if scenario.quest.hidden else words

    def default_weights(self) -> Weights:
        """`policy.weights` belong to the dispatcher, which is not being trained."""
        return None

    def prepare(self, start_from: Weights) -> None:
        loaded = self.loaded
        need_quest(loaded.scenario, "Training a courier")
        loaded.hashes |= loaded.factory.hashes
        followers = loaded.episode(loaded.scenario.seed).hook(Followers)
        if followers is None or not len(followers.working):
            raise WaimaiError("Nobody at work follows the quest. Raise quest.followers or couriers.count.")

    def make_trainer(self, weights: Weights, folder: Path, device: torch.device, pool: Pool) -> BaseTrainer:
        scenario = self.loaded.scenario
        policy = _initial_policy(scenario, weights)
        if policy.induces_rule:
            importlib.import_module("waimai.policies.couriers.quests.induction")  # Without clingo, stop here.
        self._runner = TaskRunner(pool, [self.loaded])
        make_learner = partial(
            OptionLearner,
            features=features_of(scenario),
            action_count=len(actions_of(scenario)),
            settings=scenario.options,
            device=device,
        )
        context = self.context(folder, {"version": version("waimai")}, device)
        return QuestTrainer(context, policy, make_learner, self._collect_rollouts)

    def variation(self) -> Variation:
        unseen_days = self.loaded.scenario.options.unseen_episodes
        followers = f"{self._unseen_follower_share():.1%} of the fleet follows the quest"
        return Variation(afterwards=f"fresh seeds, {unseen_days:,} in all, on which {followers}")

    def final_evaluation(self, trainer: BaseTrainer, pool: Pool) -> dict[str, Any]:
        """Play the best policy on unseen days, write its rule into the folder, and check an induced rule."""
        scenario = self.loaded.scenario
        policy = OptionPolicy.read(trainer.folder)
        unseen_days = scenario.options.unseen_episodes
        follower_share = self._unseen_follower_share()
        jobs = [(self.loaded, policy, seed, follower_share) for seed in trainer.fixed_seeds("unseen", unseen_days)]
        unseen = self._runner.all(_play_unseen_episode, jobs)
        evaluation: dict[str, Any] = {
            "completed": completion_rate(unseen),
            "unseen_shifts": sum(len(rollout.follower_traces) for rollout in unseen),
        }
        write_rule(policy.automaton, trainer.folder)

        if policy.induces_rule:
            erratic_days = math.ceil(unseen_days / UNSEEN_DAYS_PER_ERRATIC_DAY)
            erratic = self._collect_rollouts(policy, trainer.fixed_seeds("erratic", erratic_days), ERRATIC)
            evaluation["induced"] = {
                "states": len(policy.automaton.states),
                "rules": trainer.best.get("rules", 0),
                **_agreement_by_outcome(policy.automaton, all_traces(unseen + erratic)),
            }
        return evaluation

    def trained_scores(self, folder: Path, seeds: Sequence[int], pool: Pool) -> list[float]:
        scenario = load_scenario(self.loaded.scenario, {"quest.behaviour": folder})
        return play_scores(LoadedScenario(scenario), self.score_figure, seeds, pool)

    def baseline_name(self) -> str:
        return "accept-all"

    def _unseen_follower_share(self) -> float:
        scenario = self.loaded.scenario
        return max(scenario.options.unseen_followers, 1 / scenario.couriers.count)

    def _collect_rollouts(
        self, policy: OptionPolicy, seeds: Sequence[int], exploration: FollowerExploration | None
    ) -> list[QuestRollout]:
        return self._runner.all(_play_episode, [(self.loaded, policy, seed, exploration) for seed in seeds])


def _play_episode(
    loaded: LoadedScenario, policy: OptionPolicy, seed: int, exploration: FollowerExploration | None
) -> QuestRollout:
    behaviour = OptionBehaviour(policy, seed, exploration)
    dead_end_penalty = loaded.scenario.options.dead_end
    with rare_collection():
        model = loaded.episode(seed, policy=loaded.factory.make(), behaviour=behaviour)
        return collect_rollout(model, behaviour, dead_end_penalty, with_transitions=exploration is not None)


def _play_unseen_episode(
    loaded: LoadedScenario, policy: OptionPolicy, seed: int, follower_share: float
) -> QuestRollout:
    return _play_episode(loaded.varied("quest", followers=follower_share), policy, seed, None)


def _agreement_by_outcome(automaton: Automaton, traces: list[Example]) -> dict[str, dict[str, float | None]]:
    """For each true outcome, the number of its traces and the share of them that the automaton gets right."""
    agreement: dict[str, dict[str, float | None]] = {}
    for outcome in OUTCOMES:
        predicted = [automaton.classify(trace) for trace, true_outcome in traces if true_outcome == outcome]
        share_right = predicted.count(outcome) / len(predicted) if predicted else None
        agreement[outcome] = {"traces": len(predicted), "agreement": share_right}
    return agreement


def _initial_policy(scenario: Scenario, weights: Weights) -> OptionPolicy:
    """An untrained policy. From an earlier one it takes the options, and for the same rule the meta-controllers."""
    name = scenario.quest.behaviour
    entry = find_entry(name, expected=PolicyKind.BEHAVIOUR)
    source = weights or (name if entry.weights else None)
    earlier = read_option_policy(source, scenario) if source else None
    method = earlier.method if earlier and entry.weights else name

    automaton = _known_rule(scenario, earlier)
    untrained = OptionPolicy(
        method=method,
        zones=list(scenario.quest.zones),
        batteries=bool(scenario.battery.range_km),
        quest_digest=scenario.automaton.digest(),
        hidden=scenario.quest.hidden,
        automaton=automaton,
        library=OptionLibrary(automaton.events),
        option_weights={},
        meta_weights={},
    )
    if earlier is None:
        return untrained

    has_same_rule = earlier.automaton.edges == automaton.edges
    if earlier.method != method or (earlier.is_flat and not has_same_rule):
        raise WaimaiError(f"{source} is {earlier.method}, trained for its own quest. Train {method} afresh.")
    return replace(
        untrained,
        library=earlier.library,
        option_weights=earlier.option_weights,
        meta_weights=earlier.meta_weights if has_same_rule else {},
    )


def _known_rule(scenario: Scenario, earlier: OptionPolicy | None) -> Automaton:
    """The true rule. If that is hidden, the one that an earlier policy induced for this quest, or else an empty one."""
    true_rule = scenario.automaton
    if not scenario.quest.hidden:
        return true_rule
    if earlier and earlier.induces_rule and earlier.quest_digest == true_rule.digest():
        return earlier.automaton
    return Automaton([], true_rule.events)
