"""The parts of temporal-difference (TD) learning: targets, the loss, and the update of a target network."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def double_q_value(online_q: Tensor, target_q: Tensor, allowed: Tensor | None = None) -> Tensor:
    """Value a next state by double Q-learning: the online network picks the action, and the target network values it.

    Args:
        online_q: The online network's values, with the actions on the last axis.
        target_q: The target network's values, in the same shape.
        allowed: Which actions may be picked. It is broadcast against the values. A state that allows none is worth 0.

    Returns:
        The values, without the last axis.
    """
    if allowed is not None:
        online_q = online_q.masked_fill(~allowed, -torch.inf)
    best_action = online_q.argmax(dim=-1, keepdim=True)
    value = target_q.gather(-1, best_action).squeeze(-1)
    return value if allowed is None else value * allowed.any(dim=-1)


def td_target(reward: Tensor, discount: Tensor | float, next_value: Tensor) -> Tensor:
    """Return the reward plus the discounted value of the next state. The discount is 0 after a last step."""
    return reward + discount * next_value


def lambda_returns(rewards: Tensor, values: Tensor, return_lambda: float, has_value: Tensor | None = None) -> Tensor:
    """Return the undiscounted λ-return from each round on, that round's own reward included.

    All tables are [round, courier], or have any other axes after the round. Nothing follows the last round.

    Args:
        rewards: What each courier was credited with in each round.
        values: The present estimate of what is returned: the round's own reward and all later ones.
        return_lambda: λ. With 0, a return is the round's reward plus the next estimate. With 1, it is the sum of the
            rewards to the end.
        has_value: Where there is an estimate. A return passes through other cells whole, adding their rewards, so λ
            applies once for each estimate. By default every cell has one.
    """
    estimate_weights = torch.full_like(rewards, 1 - return_lambda)
    if has_value is not None:
        estimate_weights = estimate_weights * has_value
    returns = torch.empty_like(rewards)
    following = rewards.new_zeros(rewards.shape[1:])
    for index in reversed(range(len(rewards))):
        returns[index] = rewards[index] + following
        following = torch.lerp(returns[index], values[index], estimate_weights[index])
    return returns


def td_loss(
    q_values: Tensor,
    actions: Tensor,
    targets: Tensor,
    *,
    weights: Tensor | None = None,
    huber_beta: float | None = None,
) -> Tensor:
    """Return the mean loss of the values of the actions that were taken.

    Args:
        q_values: The online network's values, with the actions on the last axis.
        actions: Indices into that axis, with as many axes as `q_values`.
        targets: What the values of `actions` should be. It is broadcast to their shape.
        weights: A factor on each action's loss.
        huber_beta: With this the loss is smooth L1, which is linear beyond an error of this size. Otherwise it is the
            squared error.
    """
    taken = q_values.gather(-1, actions)
    targets = targets.expand_as(taken)
    reduction = "mean" if weights is None else "none"
    if huber_beta is None:
        loss = functional.mse_loss(taken, targets, reduction=reduction)
    else:
        loss = functional.smooth_l1_loss(taken, targets, reduction=reduction, beta=huber_beta)
    return loss if weights is None else (loss * weights).mean()


@torch.no_grad()
def polyak_update(online: nn.Module, target: nn.Module, tau: float) -> None:
    """Move the target network's parameters a share `tau` of the way to the online network's, and copy its buffers."""
    torch._foreach_lerp_(list(target.parameters()), list(online.parameters()), tau)
    for target_buffer, online_buffer in zip(target.buffers(), online.buffers(), strict=True):
        target_buffer.copy_(online_buffer)
