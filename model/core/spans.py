"""Spans of time: which orders and minutes are scored, and when each courier was online."""

from typing import TYPE_CHECKING

import numpy as np

from waimai.model.arrays import Bools, Floats
from waimai.model.core.fleet import Choice

if TYPE_CHECKING:
    from waimai.model.core.model import Model

Span = tuple[float, float]
"""A start and an end, in minutes on the run's clock. The end is not in it."""


def within(minute: Floats, span: Span) -> Bools:
    return (span[0] <= minute) & (minute < span[1])


def overlap(start_min: Floats, end_min: Floats, span: Span) -> Floats:
    """How many minutes of each interval lie within a span."""
    return np.maximum(np.minimum(end_min, span[1]) - np.maximum(start_min, span[0]), 0)


def scored_orders(model: "Model") -> Bools:
    """Whether each order was placed after the warm-up and before the cool-down."""
    return within(model.book.placed_min, model.config.scored_span)


def late_orders(model: "Model") -> Bools:
    """Whether each order has been delivered, and late."""
    return model.book.is_late(slice(None), model.book.delivered_min)


def online_spans(model: "Model") -> tuple[Floats, Floats]:
    """When each courier came on, and went off: at the end of the shift or of demand, or after the last delivery."""
    fleet = model.fleet
    start_min = fleet.shift_start_min
    end_min = np.minimum(fleet.shift_end_min, min(model.config.end_min, model.minute))
    if not model.config.rules.strict_shifts:
        end_min = np.maximum(end_min, fleet.last_trip_end_min)
    return start_min, np.where(fleet.choice == Choice.STAY_HOME, start_min, np.maximum(start_min, end_min))
