"""Experience: couriers' runs of offers as semi-Markov transitions."""

from typing import NamedTuple

from torch import Tensor

from waimai.policies.dispatch.neural.pairs import COURIER_FIELDS, Pairs


class Transitions(NamedTuple):
    """A row an offer. `following` is the same courier's next offer, and `discount` is γ^minutes to it, or 0."""

    pairs: Pairs
    following: Pairs
    reward: Tensor
    discount: Tensor

    def flat(self) -> list[Tensor]:
        return [*self.pairs, *self.following, self.reward, self.discount]

    @staticmethod
    def of(flat: list[Tensor]) -> "Transitions":
        width = len(Pairs._fields)
        return Transitions(Pairs(*flat[:width]), Pairs(*flat[width : 2 * width]), *flat[2 * width :])

    def take(self, rows: Tensor) -> "Transitions":
        return Transitions.of([part[rows] for part in self.flat()])

    def weights(self) -> Tensor:
        """Sum to 1, and make sharing and withholding count equally."""
        withholds = self.pairs.courier[:, COURIER_FIELDS.index("withholds")]
        weight = withholds / withholds.sum().clamp(min=1) + (1 - withholds) / (1 - withholds).sum().clamp(min=1)
        return weight / weight.sum()
