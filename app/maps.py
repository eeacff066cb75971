"""Getting a map into the cache, and telling what is there."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from waimai.model.config.simulation import MapSettings
from waimai.model.errors import WaimaiError, warn
from waimai.model.roads import maps
from waimai.model.roads.city import City
from waimai.model.roads.network import Roads, project
from waimai.model.storage import atomic_write, cache_folder
from waimai.reports.page import COLOURS, drawing
from waimai.reports.pictures import draw_streets
from waimai.scenarios.config.loader import bundled_names, load_scenario
from waimai.scenarios.loading.cities import city_from

FILES = (".graphml", ".gz", ".osm", ".xml", ".csv", ".tsv", ".txt", ".xlsx", ".parquet")
AREAS = (".geojson", ".json")
MUCH_CUT = 0.25


def add_map(
    source: str | Path | list[float],
    name: str | None = None,
    *,
    edges: str | Path | None = None,
    crs: str | None = None,
    area: str | Path | None = None,
    picture: str | Path | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Put a map in the cache under `name`, make it ready to ride, and return what was found.

    `source` is a place, a box as [west, south, east, north], a GeoJSON area to fetch, a map file, a table of nodes with
    its `edges`, or the name of a map or a bundled scenario. What is there already is not fetched again.
    """
    wanted = _wanted(source, edges, crs) | ({"area": area} if area else {})
    given = load_scenario(
        "tiny", {"map": wanted | ({"name": name} if name and "file" not in wanted and not edges else {})}
    ).map
    if given.file or given.nodes:
        settings, path = _copy_in(given, name, overwrite)
    elif given.generated:
        settings, path = given, None
    else:
        if source not in bundled_names() and (given.place or given.bbox or _is_area(source)):
            maps.claim(maps.map_name(given), lambda found: bool(maps.fetched_for(found)), overwrite=overwrite)
        settings, path = maps.settle_map(given, again=overwrite, by_area=_is_area(source))
    city = city_from(settings, path)
    if (share := city.cut_nodes / (city.cut_nodes + len(city.roads.ids))) > MUCH_CUT and not city.area:
        warn(f"{share:.0%} of the junctions were cut, as closed or not reachable both ways. See the picture.")
    drawn = Path(picture).expanduser() if picture else cache_folder() / "maps" / f"{city.name}.png"
    _draw(city, city.uncut or city.roads, drawn)
    roads = city.roads
    return city.describe() | {
        "file": path and str(path),
        "picture": str(drawn),
        "extent": [round(float(f(axis)), 5) for f in (np.min, np.max) for axis in (roads.lon, roads.lat)],
        "size_km": np.ptp(roads.xy_km, axis=0).round(1).tolist(),
        "street_km": round(float(roads.km.sum()), 1),
        "scale": "city" if city.router.city_scale else "district",
    }


def cached_maps() -> list[dict[str, Any]]:
    """Every map that a name finds, with its `file`, its `bytes`, and the `source` that it was fetched for."""
    found: dict[str, Path] = {}
    for folder in maps.map_folders():
        for suffix in maps.SUFFIXES:
            for file in sorted(folder.glob(f"[!.]*{suffix}")):
                found.setdefault(file.name.removesuffix(suffix), file)
    return [
        {"name": name, "file": str(file), "bytes": file.stat().st_size, "source": maps.fetched_for(file)}
        for name, file in sorted(found.items())
    ]


def _is_area(source: object) -> bool:
    return str(source).lower().endswith(AREAS)


def _wanted(source: str | Path | list[float], edges: str | Path | None, crs: str | None) -> dict[str, Any]:
    """The settings of a [map]."""
    text = ",".join(map(str, source)) if isinstance(source, list | tuple) else str(source).strip()
    for file in (text if text.lower().endswith(FILES + AREAS) else None, edges):
        if file and not Path(file).expanduser().is_file():
            raise WaimaiError(f"There is no file {file}. Check its name and folder.")
    if edges:
        return {"nodes": text, "edges": edges} | ({"crs": crs} if crs else {})
    if crs or text.lower().endswith(FILES[4:]):
        raise WaimaiError("A table of nodes needs its table of edges, and only they take a crs. Add --edges FILE.")
    if _is_area(text):
        return {"name": maps.plain_name(Path(text).stem), "area": text}
    if text.lower().endswith(FILES) or Path(text).is_file():
        return {"file": text}
    if text in bundled_names():
        return load_scenario(text).map.model_dump(exclude_none=True) | {"stand_in": False}
    try:
        return {"bbox": [float(part) for part in text.strip("[]()").split(",")]}
    except ValueError:
        return {"name": text} if text in [found["name"] for found in cached_maps()] else {"place": text}


def _copy_in(given: MapSettings, name: str | None, overwrite: bool) -> tuple[MapSettings, Path]:
    """The map is read and checked before the cache is touched."""
    name = name or maps.plain_name(Path(str(given.file or given.nodes)).name.split(".")[0])
    named = load_scenario("tiny", {"map": {"name": name} | ({"area": given.area} if given.area else {})}).map
    city_from(*maps.settle_map(given))
    if given.file:
        content = Path(given.file).read_bytes()
        content = content if content[:2] == b"\x1f\x8b" else gzip.compress(content, mtime=0)
    else:
        from waimai.model.roads.graphs import packed
        from waimai.scenarios.data.streets import read_graph

        content = packed(read_graph(given))
    target = maps.claim(name, lambda found: found.read_bytes() == content, overwrite=overwrite)
    with atomic_write(target) as draft:
        draft.write_bytes(content)
        target.with_suffix(".place").unlink(missing_ok=True)
    return named, target


def _draw(city: City, source: Roads, path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise WaimaiError(f"{path} is no name for a picture. End it with .png, .svg or .pdf.")
    roads = city.roads
    kept = np.isin(source.ids, roads.ids)
    xy_km, cut = (
        np.column_stack(project(source.lon, source.lat, roads.centre)),
        ~(kept[source.tail] & kept[source.head]),
    )
    with drawing(), atomic_write(path) as draft:
        axes = (figure := Figure(figsize=(10, 8), layout="constrained")).subplots()
        draw_streets(axes, city, f"{city.name}: {len(roads.ids):,} junctions; what was cut is orange", "#5b6670")
        ends = np.stack([xy_km[source.tail[cut]], xy_km[source.head[cut]]], axis=1)
        axes.add_collection(LineCollection(list(ends), colors=COLOURS[4], linewidths=0.7), autolim=False)
        for polygon in getattr(city.area.shape, "geoms", [city.area.shape]) if city.area else ():
            for ring in (polygon.exterior, *polygon.interiors) if polygon.area else ():
                axes.plot(*project(ring.xy[0], ring.xy[1], roads.centre), color=COLOURS[0], linewidth=1.2)
        figure.savefig(draft, dpi=150, bbox_inches="tight")
