"""Numbers and times as people read them."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from waimai.model.settings import World


def number(value: float | None, style: str) -> str:
    """What is undefined is a dash, and what rounds to 0 has no minus."""
    return "-" if value is None or value != value else format(value, re.sub(r"^\+?", r"\g<0>z", style))


def clock(world: "World", minute: float) -> str:
    """The time of day at a minute of the run."""
    hours, minutes = divmod(int((minute - world.minute_of("0:00") + 1e-6) // 1), 60)
    return f"{hours % 24}:{minutes:02}"
