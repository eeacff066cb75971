"""What the options and the meta-controllers learn from a batch of transitions.

Both use advantage learning (Bellemare and others, 2016): a share of an action's gap to the best action is taken off its
target. The best action stays the best, and stands out more. That matters here, because putting an offer off for one
round loses so little that noise would hide it.
"""

import torch
from torch import Tensor

from waimai.policies.couriers.quests.q_functions import QFunction
from waimai.policies.couriers.quests.settings import OptionsConfig
from waimai.policies.couriers.quests.transitions import MetaTransition, OptionTransition
from waimai.policies.rl.targets import td_target


def semi_markov_target(reward: Tensor, rounds: Tensor, next_value: Tensor, discount: float) -> Tensor:
    """Return the TD target of a transition that lasted several `rounds`, with its reward in the last of them."""
    return td_target(discount ** (rounds - 1) * reward, discount**rounds, next_value)


def update_options(
    q_function: QFunction,
    batch: OptionTransition,
    event_meets_option: Tensor,
    settings: OptionsConfig,
    rate_factor: float,
) -> Tensor:
    """Train every option on every transition, whichever option was running at the time.

    Args:
        q_function: The options' Q-function.
        batch: The transitions.
        event_meets_option: [event, option]: 1 where the event meets the option's condition, and otherwise 0.
        settings: The `[options]` table.
        rate_factor: A factor on the learning rate.

    Returns:
        The loss.
    """
    # From here on, tensors are [row, option], or [row, 1] where all options have the same.
    succeeded = batch.events.float() @ event_meets_option > 0
    hit_dead_end = batch.hit_dead_end[:, None]
    rounds = batch.rounds[:, None]

    reward = succeeded.float() - settings.dead_end * hit_dead_end
    share_carried = torch.where(succeeded, settings.carry, 1.0)
    next_value = q_function.next_value(batch.next_observation, batch.next_allowed) * share_carried
    action_gap = q_function.action_gap(batch.observation, batch.allowed, batch.action)
    targets = semi_markov_target(reward, rounds, next_value, settings.discount)
    targets -= settings.step_cost * rounds + settings.gap * action_gap

    # The end of a shift says nothing about an option that was still under way, so that target does not count.
    goes_on = batch.next_allowed.any(dim=1, keepdim=True)
    target_counts = succeeded | hit_dead_end | goes_on

    action_count = batch.allowed.shape[1]
    options = torch.arange(succeeded.shape[1], device=succeeded.device)
    outputs = options * action_count + batch.action[:, None]
    return q_function.fit(batch.observation, outputs, targets, target_counts.float(), rate_factor)


def update_meta_controllers(
    q_function: QFunction, batch: MetaTransition, settings: OptionsConfig, rate_factor: float
) -> Tensor:
    """Take one step of semi-Markov Q-learning, and return the loss. `flat-dqn` learns by this alone."""
    next_value = q_function.next_value(batch.next_observation, batch.next_allowed)
    targets = semi_markov_target(batch.reward[:, None], batch.rounds[:, None], next_value, settings.discount)
    targets -= settings.gap * q_function.action_gap(batch.observation, batch.allowed, batch.choice)
    return q_function.fit(batch.observation, batch.choice[:, None], targets, torch.ones_like(targets), rate_factor)
