"""From a table's coordinates or node ids to junctions of the map."""

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.errors import warn
from waimai.model.roads.city import City
from waimai.scenarios.data import datums
from waimai.scenarios.data.sheet import Sheet

FEWEST_POINTS = 40  # To tell one datum from another.
CLEARLY_CLOSER = 0.65


def has_place(sheet: Sheet, prefix: str = "") -> bool:
    return any(prefix + axis in sheet for axis in ("lat", "lon", "node"))


def read_places(sheet: Sheet, city: City, datum: str, prefix: str = "", what: str = "place") -> Ints:
    """Coordinates win over node ids, which may be another map's, unless the scenario names the ids' column."""
    lat_field, lon_field, node_field = (prefix + axis for axis in ("lat", "lon", "node"))
    if node_field in sheet and (node_field in sheet.settings.columns or lat_field not in sheet):
        return _by_id(sheet, city, node_field)
    sheet.need(lat_field, lon_field, instead=f"; or give node ids as {node_field}")
    lat, lon = sheet.numbers(lat_field, grouped=False), sheet.numbers(lon_field, grouped=False)
    roads, most_km = city.roads, sheet.settings.snap_m / 1000

    def snapped(lon: Floats, lat: Floats, datum: str = datum) -> tuple[Ints, Floats]:
        return roads.snap(*datums.to_wgs84(np.nan_to_num(lon).clip(-180, 180), np.nan_to_num(lat).clip(-90, 90), datum))

    node, km = snapped(lon, lat)
    far = km > most_km
    swapped = (np.abs(lat) > 90) & (np.abs(lat) <= 180) & (np.abs(lon) <= 90)
    swapped[far] |= snapped(lat[far], lon[far])[1] <= most_km
    other = sheet.title(lon_field)
    sheet.refuse(
        swapped,
        lat_field,
        lambda row: f"with {lat[row]:g} here and {lon[row]:g} in {other}, are latitude and longitude swapped?",
    )
    for field, values, most in ((lat_field, lat, 90), (lon_field, lon, 180)):
        wild = np.abs(values) > most
        sheet.refuse(
            wild, field, f"{values[wild.argmax()]:.10g} is out of range. Give degrees, not metres or millionths"
        )

    points = np.unique(np.column_stack([lon, lat])[km < most_km + 1.5], axis=0)[:: len(lon) // 5000 + 1]
    advice = ""
    if len(points) >= FEWEST_POINTS and datums.in_china(*points.T).all() and not city.generated:
        off_m = {name: 1000 * np.median(snapped(points[:, 0], points[:, 1], name)[1]) for name in datums.NAMES}
        if off_m[best := min(off_m, key=off_m.__getitem__)] < CLEARLY_CLOSER * off_m[datum]:
            advice = f'{sheet.section}.coordinates = "{best}"'
            warn(
                f"{sheet.path}: the points lie closer to the streets as {datums.NAMES[best]} than as "
                f"{datums.NAMES[datum]}. If that is their source, set {advice}."
            )
    fix = f"Try {advice}" if advice else f"Check it and the map, or raise {sheet.section}.snap_m"
    sheet.refuse(
        far, lat_field, lambda row: f"the {what} is {1000 * km[row]:,.0f} m from the nearest junction. {fix}", "outside"
    )
    if city.area:
        beyond = ~city.area.holds(*datums.to_wgs84(lon, lat, datum))
        sheet.refuse(beyond, lat_field, f"the {what} is outside map.area. Check it, or widen the area", "outside")
    return node


def _by_id(sheet: Sheet, city: City, field: str) -> Ints:
    ids, roads = sheet.whole_numbers(field), city.roads
    known = np.isin(ids, roads.ids[city.served])
    sheet.refuse(
        ~known,
        field,
        lambda row: f"node {ids[row]} is not on the map, or is closed, cut off or outside map.area. Check the map",
        "outside",
    )
    return roads.rows(np.where(known, ids, roads.ids[0]))
