"""The shifted coordinates of Chinese map services: GCJ-02 (Amap, Tencent) and BD-09 (Baidu)."""

import numpy as np

from waimai.model.arrays import Floats

NAMES = {"wgs84": "WGS-84", "gcj02": "GCJ-02 (Amap, Tencent)", "bd09": "BD-09 (Baidu)"}
# Krasovsky's ellipsoid, on which GCJ-02 turns its metres into degrees.
_RADIUS_M, _ECCENTRICITY_SQUARED = 6_378_245.0, 0.006693421622965943


def in_china(lon: Floats, lat: Floats) -> np.ndarray:
    """The box within which those services shift."""
    return (lon > 72) & (lon < 137.84) & (lat > 0.82) & (lat < 55.83)


def from_wgs84(lon: Floats, lat: Floats, datum: str) -> tuple[Floats, Floats]:
    if datum == "wgs84":
        return lon, lat
    point = _gcj02(lon + 1j * lat)
    if datum == "bd09":
        wave = np.pi * 3000 / 180
        turn = np.angle(point) + 3e-6 * np.cos(point.real * wave)
        point = (np.abs(point) + 2e-5 * np.sin(point.imag * wave)) * np.exp(1j * turn) + (0.0065 + 0.006j)
    return np.where(in_china(lon, lat), point.real, lon), np.where(in_china(lon, lat), point.imag, lat)


def to_wgs84(lon: Floats, lat: Floats, datum: str) -> tuple[Floats, Floats]:
    """The shift changes slowly with the place, so a few corrections undo it to within a millimetre."""
    guess = lon, lat
    for _ in range(6 * (datum != "wgs84")):
        shifted = from_wgs84(*guess, datum)
        guess = guess[0] + lon - shifted[0], guess[1] + lat - shifted[1]
    return guess


def _gcj02(point: np.ndarray) -> np.ndarray:
    x, y = point.real - 105, point.imag - 35

    def waves(at: Floats, *terms: tuple[float, float]) -> Floats:
        return 2 / 3 * np.sum([height * np.sin(np.pi * at / half_period) for height, half_period in terms], axis=0)

    both, root = waves(x, (20, 1 / 6), (20, 1 / 2)), np.sqrt(np.abs(x))
    east_m = 300 + x + 2 * y + 0.1 * (x * x + x * y + root) + both + waves(x, (20, 1), (40, 3), (150, 12), (300, 30))
    north_m = -100 + 2 * x + 3 * y + 0.2 * (y * y + root) + 0.1 * x * y + both
    north_m += waves(y, (20, 1), (40, 3), (160, 12), (320, 30))
    latitude = np.radians(point.imag)
    squeeze = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    east = east_m * np.sqrt(squeeze) / (_RADIUS_M * np.cos(latitude))
    north = north_m * squeeze**1.5 / (_RADIUS_M * (1 - _ECCENTRICITY_SQUARED))
    return point + np.degrees(east) + 1j * np.degrees(north)
