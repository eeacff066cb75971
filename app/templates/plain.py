"""A dispatch policy. Try it:  waimai run tiny --policy NAME.py:Template"""

from waimai import Market, Offer


class Template:
    """Offers each order to the courier who adds least work for it, best pairs first."""

    def __init__(self, price: float = 1.1) -> None:
        self.price = price  # Keys come from the scenario's [policy] table, or --set policy.price=1.2.

    def dispatch(self, market: Market) -> list[Offer]:
        """This round's offers: at most one for each courier and for each order."""
        quotes = market.quotes(nearest=20)  # Columns, with a row for each pair of a courier and an order.
        couriers = quotes.courier.tolist()
        orders = quotes.order.tolist()
        least_work_first = quotes.work_min.argsort(kind="stable").tolist()

        offers = []
        used_couriers = set()
        used_orders = set()
        for row in least_work_first:
            if couriers[row] in used_couriers or orders[row] in used_orders:
                continue
            used_couriers.add(couriers[row])
            used_orders.add(orders[row])
            offers.append(Offer(courier=couriers[row], orders=[orders[row]], price=self.price))
        return offers
