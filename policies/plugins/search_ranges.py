"""The ranges in which `waimai tune` searches a class's keys, which the class declares as `search_ranges`."""

from collections.abc import Mapping
from typing import Literal

SearchRange = tuple[float, float] | tuple[float, float, Literal["log"]]
"""The lowest and the highest value. "log" is for a key whose order of magnitude is unknown, and it may start at 0."""

SearchRanges = Mapping[str, SearchRange]
"""The range of each key. A class may also have a classmethod `unused_keys(config, keys)`, which is given the scenario
and the policy's keys, and names the keys that can have no effect there."""
