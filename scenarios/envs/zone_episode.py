"""One episode of zone control, played a control step at a time."""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats
from waimai.policies.zones.settings import GOALS
from waimai.policies.zones.steering import ControlledPolicy
from waimai.policies.zones.view import Levers
from waimai.scenarios.envs.goals import GoalMeter
from waimai.scenarios.loading.scenario import LoadedScenario


class StepOutcome(NamedTuple):
    """What a control step did, as [zone, goal], in money or orders divided by the orders of a usual step.

    Attributes:
        goals: The change in each of `GOALS`. More is better in each.
        baseline: The part of `goals` whose sum over a run does not depend on the levers.
    """

    goals: Floats
    baseline: Floats


class ZoneEpisode:
    """A run whose caller sets the levers.

    Attributes:
        model: The run's Mesa model.
        view: What a controller sees before the next step. After the last step it stays as it was.
    """

    def __init__(self, loaded: LoadedScenario, seed: int) -> None:
        task = loaded.zone_task
        self._context = task.context
        self._policy = ControlledPolicy(task.context, task.dispatcher.make())
        self.model = loaded.episode(seed, policy=self._policy)
        self._meter = GoalMeter(self.model, task.context.zones)
        nothing = np.zeros((len(task.context.zones), len(GOALS)))
        self._totals = StepOutcome(goals=nothing, baseline=nothing)
        self.view = self._policy.observe(self.model.observe())

    @property
    def done(self) -> bool:
        """Whether the run is over."""
        return not self.model.running

    def step(self, levers: Levers) -> StepOutcome:
        """Play the rounds of one control step. The last step lasts until all is delivered."""
        self._policy.begin_step(levers)
        self._play_round()
        while not self.done and not self._policy.step_is_due(self.model.minute):
            self._play_round()
        if not self.done:
            self.view = self._policy.observe(self.model.observe())

        before = self._totals
        unit = self._context.usual_orders
        self._totals = StepOutcome(goals=self._meter.goals() / unit, baseline=self._meter.baseline() / unit)
        return StepOutcome(goals=self._totals.goals - before.goals, baseline=self._totals.baseline - before.baseline)

    def _play_round(self) -> None:
        """A subclass extends this to look at every round."""
        self.model.step()
