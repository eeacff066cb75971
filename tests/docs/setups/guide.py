"""What the guide takes for granted: a network that has the map, and an export of orders."""

from pathlib import Path

import numpy as np
import pytest
from support import DATA, futian_replies


def map_server(request):
    if not DATA.is_dir():
        pytest.skip("the maps and replies in ../shared/data are absent")
    request.getfixturevalue("no_maps")
    request.getfixturevalue("osm").replies = futian_replies()


def more_orders(request):
    """Add 200 orders, all near the one that the guide shows."""
    centre = [22.5431, 114.0579]
    ends = np.random.default_rng(0).normal([*centre, *centre], 0.003, (200, 4))
    with Path("orders.csv").open("a") as file:
        for index, coordinates in enumerate(ends.tolist()):
            places = ",".join(str(degrees) for degrees in coordinates)
            file.write(f"B{index},{places},2025-03-31 11:{index % 60:02}:00\n")
