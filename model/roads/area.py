"""A service area, from GeoJSON."""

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


class Area:
    """All the polygons of a file together, in longitude and latitude."""

    def __init__(self, path: Path) -> None:
        text = read_text(path)
        try:
            content = json.loads(text)
            features = content.get("features") or [content]
            self._parts = [((one.get("properties") or {}).get("name"), _polygons(one)) for one in features]
        except (ValueError, TypeError, KeyError, AttributeError, shapely.errors.ShapelyError) as error:
            raise WaimaiError(f"{path} is not GeoJSON ({error}). Export the area as GeoJSON polygons.") from None
        self.path, self.shape = path, shapely.union_all([shapely.make_valid(polygon) for polygon in _polygons(content)])
        if not self.shape.area:
            raise WaimaiError(f"{path} holds no polygon. Draw the area as one or more, not as points or lines.")
        if np.abs(bounds := np.reshape(self.shape.bounds, (2, 2)))[:, 0].max() > 180 or np.abs(bounds[:, 1]).max() > 90:
            raise WaimaiError(
                f"{path} has points such as {bounds[0].tolist()}. GeoJSON's are [longitude, latitude] in degrees: "
                "swap them, or export it in EPSG:4326."
            )
        shapely.prepare(self.shape)

    def holds(self, lon: ArrayLike, lat: ArrayLike) -> Bools:
        return shapely.intersects_xy(self.shape, lon, lat)

    def parts(self) -> list[tuple[str, Callable[[ArrayLike, ArrayLike], Bools]]]:
        """Each feature that has polygons: its name or "", and its own `holds`."""
        shapes = ((name, shapely.union_all(shapely.make_valid(polygons))) for name, polygons in self._parts if polygons)
        return [("" if name is None else str(name), partial(shapely.intersects_xy, shape)) for name, shape in shapes]

    def with_margin(self) -> Any:
        squeeze = np.array([np.cos(np.radians(self.shape.centroid.y)), 1])
        wider = shapely.transform(self.shape, lambda points: points * squeeze).buffer(MARGIN_KM / KM_PER_DEGREE)
        return shapely.transform(wider, lambda points: points / squeeze)

    def is_near(self, lon: ArrayLike, lat: ArrayLike) -> Bools:
        shapely.prepare(wider := self.with_margin())
        return shapely.intersects_xy(wider, lon, lat)


def _polygons(content: Any) -> list[Any]:
    if content is None:
        return []
    if content["type"] in ("Polygon", "MultiPolygon"):
        return [shapely.force_2d(shapely.geometry.shape(content))]
    parts = content.get("features") or content.get("geometries") or [content.get("geometry")]
    return [polygon for part in parts for polygon in _polygons(part)]
