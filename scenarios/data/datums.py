"""The shifted coordinates of Chinese map services: GCJ-02 (Amap, Tencent) and BD-09 (Baidu).

All coordinates are in degrees. The coefficients are those of the formulas in common use.
"""

import numpy as np

from waimai.model.arrays import Bools, Floats

NAMES = {"wgs84": "WGS-84", "gcj02": "GCJ-02 (Amap, Tencent)", "bd09": "BD-09 (Baidu)"}

# Krasovsky's ellipsoid, on which GCJ-02 turns its metres into degrees.
_RADIUS_M = 6_378_245.0
_ECCENTRICITY_SQUARED = 0.006693421622965943
_CORRECTIONS = 6  # The shift changes slowly with the place, so this many undo it to within a millimetre.


def in_china(lon: Floats, lat: Floats) -> Bools:
    """Which points lie in the box within which those services shift coordinates."""
    return (lon > 72) & (lon < 137.84) & (lat > 0.82) & (lat < 55.83)


def from_wgs84(lon: Floats, lat: Floats, datum: str) -> tuple[Floats, Floats]:
    """The longitude and latitude that true points have in a datum, which is one of `NAMES`."""
    if datum == "wgs84":
        return lon, lat
    shifted_lon, shifted_lat = _wgs84_to_gcj02(lon, lat)
    if datum == "bd09":
        shifted_lon, shifted_lat = _gcj02_to_bd09(shifted_lon, shifted_lat)
    is_shifted = in_china(lon, lat)
    return np.where(is_shifted, shifted_lon, lon), np.where(is_shifted, shifted_lat, lat)


def to_wgs84(lon: Floats, lat: Floats, datum: str) -> tuple[Floats, Floats]:
    """The true longitude and latitude of points that are given in a datum."""
    if datum == "wgs84":
        return lon, lat
    true_lon = lon
    true_lat = lat
    for _ in range(_CORRECTIONS):
        shifted_lon, shifted_lat = from_wgs84(true_lon, true_lat, datum)
        true_lon = true_lon + lon - shifted_lon
        true_lat = true_lat + lat - shifted_lat
    return true_lon, true_lat


def _wgs84_to_gcj02(lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
    x = lon - 105
    y = lat - 35
    root = np.sqrt(np.abs(x))
    short_waves = _waves(x, (20, 1 / 6), (20, 1 / 2))
    east_m = 300 + x + 2 * y + 0.1 * (x * x + x * y + root) + short_waves
    east_m += _waves(x, (20, 1), (40, 3), (150, 12), (300, 30))
    north_m = -100 + 2 * x + 3 * y + 0.2 * (y * y + root) + 0.1 * x * y + short_waves
    north_m += _waves(y, (20, 1), (40, 3), (160, 12), (320, 30))

    lat_radians = np.radians(lat)
    curvature_term = 1 - _ECCENTRICITY_SQUARED * np.sin(lat_radians) ** 2
    east_radians = east_m * np.sqrt(curvature_term) / (_RADIUS_M * np.cos(lat_radians))
    north_radians = north_m * curvature_term**1.5 / (_RADIUS_M * (1 - _ECCENTRICITY_SQUARED))
    return lon + np.degrees(east_radians), lat + np.degrees(north_radians)


def _waves(degrees: Floats, *terms: tuple[float, float]) -> Floats:
    """A sum of sines, each given by its height in metres and its half period in degrees."""
    return 2 / 3 * np.sum([height * np.sin(np.pi * degrees / half_period) for height, half_period in terms], axis=0)


def _gcj02_to_bd09(lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
    frequency = np.pi * 3000 / 180
    angle = np.arctan2(lat, lon) + 3e-6 * np.cos(lon * frequency)
    radius = np.hypot(lon, lat) + 2e-5 * np.sin(lat * frequency)
    return radius * np.cos(angle) + 0.0065, radius * np.sin(angle) + 0.006
