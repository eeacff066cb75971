"""The warm start: learning a hand rule's score for every pair, and its prices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from waimai.model.core.model import Model
from waimai.policies.dispatch.matching import match
from waimai.policies.dispatch.neural.pairs import Pairs, Sides
from waimai.policies.dispatch.neural.policy import Actor, Round
from waimai.policies.dispatch.neural.updates import imitation_loss, price_law, top_k_agreement
from waimai.policies.dispatch.rule import Rule

MOST_COURIERS, MOST_ORDERS, MOST_PRICES = 192, 128, 16  # Of a round, in one step.
STARTING_DEVIATION = 0.02


@dataclass(frozen=True)
class Lesson:
    """A part of one round. `worth` is the rule's [courier, order] in the critics' units; `price` goes with `priced`."""

    sides: Sides
    worth: Tensor
    pairs: Pairs | None
    """Those with a finite `worth`, for a network that cannot score a table."""
    priced: Pairs
    price: Tensor


def gather_lessons(actor: Actor, model: Model, teacher: Rule, rng: np.random.Generator) -> list[Lesson]:
    """Let the rule play, and keep a random part of what it scored in each round."""
    lessons, model.policy = [], teacher
    while model.running:
        if (round_ := actor.look(model.observe())) and (lesson := _lesson(actor, round_, teacher, rng)):
            lessons.append(lesson)
        model.step()
    return lessons


def _lesson(actor: Actor, round_: Round, teacher: Rule, rng: np.random.Generator) -> Lesson | None:
    rows, columns = (
        np.sort(rng.permutation(len(side))[:most])
        for side, most in ((round_.courier_row, MOST_COURIERS), (round_.order_row, MOST_ORDERS))
    )
    candidate = _candidates(round_)[np.ix_(rows, columns)]
    if not candidate.any():
        return None
    row, column = candidate.nonzero()
    quotes = round_.quote(rows[row], columns[column])
    score, price = np.full((2, *candidate.shape), -np.inf, np.float32)
    score[candidate], price[candidate] = teacher.rate(round_.market, quotes)

    # Prices are learned where they will be needed: on pairs that could be matched, whatever their score.
    matched = match(np.where(np.isfinite(score), score - score[np.isfinite(score)].min(initial=0) + 1, 0))
    if not len(kept := np.sort(rng.permutation(len(matched[0]))[:MOST_PRICES])):
        return None
    cells = matched[0][kept], matched[1][kept]
    priced = actor.pairs(round_, round_.quote(rows[cells[0]], columns[cells[1]]))

    def tensor(values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(actor.device)

    seen, worth = round_.sides, ((score + round_.waiting[columns]) / actor.acting.value_scale).astype(np.float32)
    sides = Sides(*(part[tensor(index)] for part, index in zip(seen, (rows, rows, columns, columns), strict=True)))
    pairs = None if hasattr(actor.network, "critic_tables") else actor.pairs(round_, quotes)
    if pairs is not None:
        pairs = pairs.take(tensor(np.flatnonzero(np.isfinite(score[candidate]))))
    return Lesson(sides, tensor(worth), pairs, priced, tensor(price[cells]))


def _candidates(round_: Round) -> np.ndarray:
    candidate = np.full((len(round_.courier_row), len(round_.order_row)), round_.quotes is None)
    if round_.quotes is not None:
        candidate[round_.cells(round_.quotes)] = True
    return candidate


def lessons_loss(actor: Actor, lessons: Sequence[Lesson], top_k: int) -> Tensor:
    network, acting = actor.network, actor.acting
    if hasattr(network, "critic_tables"):
        tables = network.critic_tables([lesson.sides for lesson in lessons])
    else:
        tables = [lesson.worth.new_zeros(2, *lesson.worth.shape) for lesson in lessons]
        for table, lesson in zip(tables, lessons, strict=True):
            table[:, lesson.worth.isfinite()] = network.score(lesson.pairs).T
    losses = [imitation_loss(table, lesson.worth, top_k) for table, lesson in zip(tables, lessons, strict=True)]

    outputs = network.price(Pairs.join([lesson.priced for lesson in lessons]))
    mean, deviation = price_law(outputs, acting.price_range, acting.deviation_range)
    taught = torch.cat([lesson.price for lesson in lessons]).clamp(*acting.price_range)
    price_loss = functional.smooth_l1_loss(mean, taught, beta=0.02)
    price_loss += functional.smooth_l1_loss(deviation, torch.full_like(deviation, STARTING_DEVIATION), beta=0.02)
    return torch.stack(losses).mean() + price_loss


@torch.no_grad()
def agreement(actor: Actor, model: Model, make_teacher: Callable[[], Rule], top_k: int) -> dict[str, float | None]:
    """As the rule plays an episode: how often its best courier for an order is the network's, or in its top k."""
    teacher = model.policy = make_teacher()
    hits: dict[int, list[np.ndarray]] = {1: [], top_k: []}
    while model.running:
        if round_ := actor.look(model.observe()):
            candidate = _candidates(round_)
            taught = np.full(candidate.shape, -np.inf)
            taught[candidate] = teacher.rate(round_.market, round_.quote(*candidate.nonzero()))[0]
            (believed,) = actor.scores([round_])
            for k, found in hits.items():
                found.append(top_k_agreement(believed, taught, k))
        model.step()
    return {f"top_{k}_agreement": float(np.concatenate(found).mean()) if found else None for k, found in hits.items()}
