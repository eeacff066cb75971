"""The ledger kind by kind."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.core.model import Model
from waimai.model.core.spans import late_orders as late_orders
from waimai.model.core.spans import online_spans as online_spans
from waimai.model.core.spans import scored_orders as scored_orders
from waimai.model.metrics.tables import ledger_table


class Entries(NamedTuple):
    minute: Floats
    courier: Ints
    order: Ints
    amount: Floats
    scored: Bools
    paid: Floats


def pay_by_the_minute(model: Model) -> dict[str, Floats]:
    model.bookkeeper.settle()
    zero = np.zeros(len(model.fleet))
    return {"wage": zero, "top_up": zero} | {str(m.kind): zero + m.pay for m in model.bookkeeper.per_minute_online}


def settle(model: Model) -> pd.DataFrame:
    return ledger_table(model.ledger)


def entries(model: Model) -> list[tuple[str, Entries]]:
    rows = model.ledger.entries()
    rows = rows[np.argsort(rows["sequence"], kind="stable")]
    return [
        (kind, Entries._make(rows[name][rows["kind"] == code] for name in Entries._fields))
        for code, kind in enumerate(model.ledger.kinds)
    ]
