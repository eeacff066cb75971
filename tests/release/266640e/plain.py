"""A dispatch policy. Try it:  waimai run tiny --policy plain.py:Plain"""

from waimai import Market, Offer


class Plain:
    """Offers each order to the courier who adds least work for it, best pairs first."""

    def __init__(self, price: float = 1.1) -> None:
        self.price = price  # Keys come from the scenario's [policy] table, or --set policy.price=1.2.

    def dispatch(self, market: Market) -> list[Offer]:
        quotes = market.quotes(nearest=20)  # Columns, with a row for each pair of a courier and an order.
        couriers, orders = quotes.courier.tolist(), quotes.order.tolist()
        offers, busy, taken = [], set(), set()
        for row in quotes.work_min.argsort(kind="stable").tolist():
            if couriers[row] not in busy and orders[row] not in taken:
                busy.add(couriers[row])
                taken.add(orders[row])
                offers.append(Offer(courier=couriers[row], orders=[orders[row]], price=self.price))
        return offers
