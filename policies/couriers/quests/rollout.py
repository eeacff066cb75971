"""Playing one episode of a quest, and keeping what a learner needs of it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from waimai.model.config.quests.automaton import GOAL, Example
from waimai.model.core.model import Model
from waimai.model.quests.followers import Followers
from waimai.policies.couriers.quests.behaviours import OptionBehaviour
from waimai.policies.couriers.quests.transitions import Columns, Trajectory, meta_transitions, option_transitions


class QuestRollout(NamedTuple):
    """What is kept of one episode.

    Attributes:
        follower_traces: Each follower's trace and outcome.
        other_traces: The same for the other couriers, if the rule is being induced.
        option_transitions: For the options to learn from, if transitions were asked for.
        meta_transitions: The same for the meta-controllers.
    """

    follower_traces: list[Example]
    other_traces: list[Example]
    option_transitions: Columns
    meta_transitions: Columns


def collect_rollout(
    model: Model, behaviour: OptionBehaviour, dead_end_penalty: float, *, with_transitions: bool
) -> QuestRollout:
    """Run a model until every follower's quest is over, which may be before its last round.

    Args:
        model: A model with a quest and a dispatch policy, which has not begun to run.
        behaviour: The behaviour that the model was built with.
        dead_end_penalty: What a meta-controller loses at a dead end.
        with_transitions: Whether the episode is to be learned from. An evaluation needs only the traces.
    """
    followers = model.hook(Followers)
    assert followers is not None
    progress = followers.progress
    working = followers.working.tolist()
    while model.running and followers.pursuing[working].any():
        model.step()

    ended_min = np.fmin(progress.ended_min, progress.deadline_min)
    trajectories = []
    for courier in working:
        follower = behaviour.followers.get(courier)
        trajectory = Trajectory(
            trace=tuple(progress.traces[courier]),
            outcome=progress.outcome(courier),
            ended_min=ended_min.item(courier),
            decisions=follower.decisions if follower and with_transitions else [],
        )
        trajectories.append(trajectory)

    policy = behaviour.policy
    other_traces = []
    if policy.induces_rule:
        others = np.setdiff1d(np.arange(len(model.fleet)), working).tolist()
        with_events = [courier for courier in others if progress.traces[courier]]
        other_traces = [(tuple(progress.traces[courier]), progress.outcome(courier)) for courier in with_events]

    round_min = model.config.rules.dispatch_every
    for_options = [] if policy.is_flat else option_transitions(trajectories, policy.automaton.events, round_min)
    return QuestRollout(
        follower_traces=[(trajectory.trace, trajectory.outcome) for trajectory in trajectories],
        other_traces=other_traces,
        option_transitions=for_options,
        meta_transitions=meta_transitions(trajectories, policy, round_min, dead_end_penalty),
    )


def completion_rate(rollouts: Iterable[QuestRollout]) -> float:
    """Return the share of followers who won the quest."""
    outcomes = []
    for rollout in rollouts:
        outcomes += [outcome for _, outcome in rollout.follower_traces]
    return outcomes.count(GOAL) / max(len(outcomes), 1)


def all_traces(rollouts: Iterable[QuestRollout]) -> list[Example]:
    """Return the trace and outcome of every courier, follower or not."""
    traces = []
    for rollout in rollouts:
        traces += rollout.follower_traces + rollout.other_traces
    return traces
