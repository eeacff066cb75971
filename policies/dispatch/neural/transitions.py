"""Experience: each courier's run of offers, as the transitions of a semi-Markov process."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from waimai.policies.dispatch.neural.pairs import COURIER_FIELDS, Pairs


class OfferTransitions(NamedTuple):
    """A row for each offer.

    Attributes:
        pairs: What the network saw of the offer.
        next_pairs: The same of that courier's next offer.
        reward: The offer's reward, in the critics' units.
        discount: γ to the power of the minutes until the next offer, or 0 after a courier's last.
    """

    pairs: Pairs
    next_pairs: Pairs
    reward: Tensor
    discount: Tensor

    def columns(self) -> list[Tensor]:
        """Return the tensors as one list, for a replay buffer."""
        return [*self.pairs, *self.next_pairs, self.reward, self.discount]

    @staticmethod
    def from_columns(columns: Sequence[Tensor]) -> "OfferTransitions":
        """The reverse of `columns`."""
        *pair_columns, reward, discount = columns
        width = len(Pairs._fields)
        return OfferTransitions(Pairs(*pair_columns[:width]), Pairs(*pair_columns[width:]), reward, discount)

    def take(self, rows: Tensor) -> "OfferTransitions":
        """Return the given rows."""
        return OfferTransitions.from_columns([column[rows] for column in self.columns()])

    def weights(self) -> Tensor:
        """Return row weights that sum to 1, and make the couriers who share and those who withhold count equally."""
        withholds = self.pairs.courier[:, COURIER_FIELDS.index("withholds")]
        shares = 1 - withholds
        weight = withholds / withholds.sum().clamp(min=1) + shares / shares.sum().clamp(min=1)
        return weight / weight.sum()
