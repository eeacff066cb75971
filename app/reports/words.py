"""Numbers and times as people read them."""

import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from waimai.model.config.simulation import SimulationConfig


def number(value: float | None, style: str) -> str:
    """What is undefined is a dash, and what rounds to 0 has no minus."""
    return "-" if value is None or value != value else format(value, re.sub(r"^\+?", r"\g<0>z", style))


def clock(config: "SimulationConfig", minute: float) -> str:
    """The time of day at a minute of the run."""
    hours, minutes = divmod(int((minute - config.minute_of("0:00") + 1e-6) // 1), 60)
    return f"{hours % 24}:{minutes:02}"


def left_out(rows: dict[str, Any]) -> str:
    """What became of a table's rows."""
    reasons = {
        "invalid": "invalid",
        "outside": "off the map",
        "before_start": "before the start",
        "after_end": "after the end",
    }
    dropped = ", ".join(f"{rows[key]:,} {reason}" for key, reason in reasons.items() if rows.get(key))
    return f"{rows['rows']:,} rows" + (f"; left out: {dropped}" if dropped else ", all used")


def interval(mean: float | None, high: float | None, style: str) -> str:
    """With half the width of its interval, if it has one."""
    half = "" if mean is None or high is None else f" ± {number(high - mean, style.lstrip('+'))}"
    return number(mean, style) + half
