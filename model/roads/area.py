"""A service area, read from GeoJSON."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike

from waimai.model.arrays import Bools
from waimai.model.errors import WaimaiError
from waimai.model.roads.network import KM_PER_DEGREE
from waimai.model.text import read_text

MARGIN_KM = 1.0  # Streets this far outside stay open, as a route may leave the area and come back.

PointTest = Callable[[ArrayLike, ArrayLike], Bools]
"""Takes longitudes and latitudes, and says which points lie in a shape."""


class Area:
    """All the polygons of a GeoJSON file together.

    Attributes:
        path: The file.
        shape: The union of its polygons, as a shapely geometry in longitude and latitude.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        text = read_text(path)
        try:
            content = json.loads(text)
            features = content.get("features") or [content]
            self._features = [(_name_of(feature), _polygons_in(feature)) for feature in features]
            self.shape = _union(_polygons_in(content))
        except (ValueError, TypeError, KeyError, AttributeError, shapely.errors.ShapelyError) as error:
            raise WaimaiError(f"{path} is not GeoJSON ({error}). Export the area as GeoJSON polygons.") from None
        self._check_shape()
        shapely.prepare(self.shape)

    def holds(self, lon: ArrayLike, lat: ArrayLike) -> Bools:
        """Which points lie in the area, or on its edge."""
        return shapely.intersects_xy(self.shape, lon, lat)

    def is_near(self, lon: ArrayLike, lat: ArrayLike) -> Bools:
        """Which points lie in the area, or within `MARGIN_KM` of it."""
        wider = self.with_margin()
        shapely.prepare(wider)
        return shapely.intersects_xy(wider, lon, lat)

    def parts(self) -> list[tuple[str, PointTest]]:
        """Each feature that has polygons: its name or "", and a function like `holds` for that feature alone."""
        return [
            (name, partial(shapely.intersects_xy, _union(polygons))) for name, polygons in self._features if polygons
        ]

    def with_margin(self) -> Any:
        """The area's shape, widened by `MARGIN_KM`."""
        # A degree of longitude is shorter than one of latitude, so the shape is widened with both scaled alike.
        scale = np.array([np.cos(np.radians(self.shape.centroid.y)), 1])
        scaled = shapely.transform(self.shape, lambda points: points * scale)
        wider = scaled.buffer(MARGIN_KM / KM_PER_DEGREE)
        return shapely.transform(wider, lambda points: points / scale)

    def _check_shape(self) -> None:
        if not self.shape.area:
            raise WaimaiError(f"{self.path} holds no polygon. Draw the area as one or more, not as points or lines.")
        west, south, east, north = self.shape.bounds
        if max(abs(west), abs(east)) > 180 or max(abs(south), abs(north)) > 90:
            raise WaimaiError(
                f"{self.path} has points such as {[west, south]}. GeoJSON's are [longitude, latitude] in degrees: "
                "swap them, or export it in EPSG:4326."
            )


def _name_of(feature: dict[str, Any]) -> str:
    name = (feature.get("properties") or {}).get("name")
    return "" if name is None else str(name)


def _polygons_in(content: Any) -> list[Any]:
    """The polygons of any GeoJSON object, at any depth."""
    if content is None:
        return []
    if content["type"] in ("Polygon", "MultiPolygon"):
        return [shapely.force_2d(shapely.geometry.shape(content))]
    polygons = []
    for member in content.get("features") or content.get("geometries") or [content.get("geometry")]:
        polygons += _polygons_in(member)
    return polygons


def _union(polygons: list[Any]) -> Any:
    return shapely.union_all([shapely.make_valid(polygon) for polygon in polygons])
