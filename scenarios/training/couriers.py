"""Setting up a courier's trainer, and judging what it kept on shifts that it has never met."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from waimai.model.config.quests.automaton import OUTCOMES, Automaton, Example
from waimai.model.errors import WaimaiError
from waimai.model.memory import rare_collection
from waimai.model.quests.situations import actions_of, features_of
from waimai.model.streams import stream
from waimai.policies.couriers.quests.bank import Bank
from waimai.policies.couriers.quests.experience import Shift, spans_of, steps_of
from waimai.policies.couriers.quests.learner import Learner
from waimai.policies.couriers.quests.policy import OptionPolicy
from waimai.policies.couriers.quests.pursuer import Exploring, Pursuer
from waimai.policies.couriers.quests.settings import FLAT_DQN, OPTIONS
from waimai.policies.couriers.quests.trainer import Played, QuestTrainer, completed
from waimai.policies.registry import is_trained
from waimai.policies.rl.trainer import BaseTrainer
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.loading.behaviours import need_quest, read_option_policy
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.training.dispatch import Coach, Weights
from waimai.scenarios.training.quest_rules import write_rule

ERRATIC = Exploring(epsilon=0.6, wander_share=0.3)  # For traces of every class.


class CourierCoach(Coach):
    def set_up(self, weights: Weights, folder: Path, device: torch.device) -> BaseTrainer:
        loaded, scenario = self.loaded, self.loaded.scenario
        need_quest(scenario, "Training a courier")
        loaded.hashes |= loaded.factory.hashes
        if not (followers := loaded.episode(scenario.seed).followers) or not len(followers.working):
            raise WaimaiError("Nobody at work follows the quest. Raise quest.followers or couriers.count.")
        start, self.runner = _first_mind(scenario, weights), TaskRunner(self.pool, [loaded])
        if start.induced:
            import waimai.policies.couriers.quests.induction  # noqa: F401  Without clingo, stop here.

        def make_learner(mind: OptionPolicy) -> Learner:
            return Learner(mind, features_of(scenario), len(actions_of(scenario)), scenario.options, device)

        own = start, make_learner, self.play, scenario.options, start.induced
        return QuestTrainer(scenario.train, scenario.seed, folder, {"version": version("waimai")}, device, *own)

    def play(self, mind: OptionPolicy, seeds: Sequence[int], exploring: Exploring | None) -> list[Played]:
        return self.runner.all(play_shifts, [(self.loaded, mind, seed, exploring) for seed in seeds])

    def conclude(self, trainer: BaseTrainer) -> dict[str, Any]:
        mind, scenario = OptionPolicy.read(trainer.folder), self.loaded.scenario
        count, few = (
            scenario.options.unseen_episodes,
            max(scenario.options.unseen_followers, 1 / scenario.couriers.count),
        )
        jobs = [(self.loaded, few, mind, seed) for seed in trainer.worlds("unseen", count)]
        unseen = self.runner.all(play_among, jobs)
        shifts = sum(len(day.traces) for day in unseen)
        found: dict[str, Any] = {"completed": completed(unseen), "unseen_shifts": shifts}
        write_rule(mind.automaton, trainer.folder)
        if mind.induced:
            days = unseen + self.play(mind, trainer.worlds("erratic", -(-count // 3)), ERRATIC)
            classes = _agreement(mind.automaton, [pair for day in days for pair in day.traces + day.others])
            found["induced"] = {"states": len(mind.automaton.states), "rules": trainer.best.get("rules", 0), **classes}
        return found


def play_among(loaded: LoadedScenario, followers: float, mind: OptionPolicy, seed: int) -> Played:
    return play_shifts(loaded.varied("quest", followers=followers), mind, seed, None)


def _agreement(automaton: Automaton, traces: list[Example]) -> dict[str, dict[str, float | None]]:
    agrees = {name: [automaton.classify(trace) == true for trace, true in traces if true == name] for name in OUTCOMES}
    return {
        name: {"traces": len(own), "agreement": sum(own) / len(own) if own else None} for name, own in agrees.items()
    }


def play_shifts(loaded: LoadedScenario, mind: OptionPolicy, seed: int, exploring: Exploring | None) -> Played:
    """It stops as soon as every follower's quest is over."""
    pursuer, scenario = Pursuer(mind, stream(seed, "pursuing"), exploring), loaded.scenario
    with rare_collection():
        model: Any = loaded.episode(seed, policy=loaded.factory.make(), behaviour=pursuer)
        quest, rows = model.quest, model.followers.working
        while model.running and model.followers.pursuing[rows].any():
            model.step()
    shifts = []
    for row, ended_min in zip(rows.tolist(), np.fmin(quest.ended_min, quest.deadline_min)[rows].tolist(), strict=True):
        turns = pursuer.followers[row].turns if exploring and row in pursuer.followers else []
        shifts.append(Shift(tuple(quest.traces[row]), quest.outcome(row), ended_min, turns))
    round_min = scenario.rules.dispatch_every
    steps = [] if mind.is_flat else steps_of(shifts, mind.automaton.events, round_min)
    spans = spans_of(shifts, mind, round_min, scenario.options.dead_end)
    rest = [row for row in range(len(model.fleet)) if mind.induced and quest.traces[row] and row not in rows]
    others = [(tuple(quest.traces[row]), quest.outcome(row)) for row in rest]
    return Played([(shift.trace, shift.outcome) for shift in shifts], others, steps, spans)


def _first_mind(scenario: Scenario, weights: Weights) -> OptionPolicy:
    """From another courier it takes the options; and the choosers too, if the rule is the same."""
    quest, name = scenario.quest, scenario.quest.behaviour
    source = read_option_policy(weights or name, scenario) if weights or is_trained(name) else None
    if (method := source.method if source and is_trained(name) else name) not in (OPTIONS, FLAT_DQN):
        raise WaimaiError(f"Behaviour {name} has nothing to train. Use --policy {OPTIONS} or {FLAT_DQN}.")
    rule = scenario.automaton
    if quest.hidden:
        worked_out = source.automaton if source and source.induced and source.quest == rule.digest() else None
        rule = worked_out or Automaton([], rule.events)
    known = list(quest.zones), bool(scenario.battery.range_km), scenario.automaton.digest(), quest.hidden
    fresh = OptionPolicy(method, *known, rule, Bank(rule.events), {}, {})
    if not source:
        return fresh
    same_rule = source.automaton.edges == rule.edges
    if source.method != method or (source.is_flat and not same_rule):
        raise WaimaiError(f"{weights or name} is {source.method}, trained for its own quest. Train {method} afresh.")
    return replace(fresh, bank=source.bank, options=source.options, choosers=source.choosers if same_rule else {})
