"""Finding the map that a scenario asks for: a file, a name, a download or a generated city."""

import difflib
import hashlib
import json
import os
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from waimai.model.config.simulation import MapSettings
from waimai.model.errors import WaimaiError, warn
from waimai.model.roads.city import City, prepare_city
from waimai.model.roads.generated import generate_roads
from waimai.model.roads.network import Roads
from waimai.model.storage import atomic_write, cache_folder, file_hash

SUFFIXES = (".graphml", ".graphml.gz")


def map_folders(near: Path | None = None) -> list[Path]:
    """Where named maps are looked for, in order. `near` is the scenario's folder."""
    folders = [Path(folder).expanduser() for folder in os.environ.get("WAIMAI_MAPS", "").split(os.pathsep) if folder]
    for start in filter(None, (near, Path.cwd())):
        folders += _project_folders(start)
    return list(dict.fromkeys([*folders, cache_folder() / "maps"]))


def _project_folders(start: Path) -> list[Path]:
    project = next((file for up in (start, *start.parents) if (file := up / "pyproject.toml").is_file()), None)
    if project is None:
        return []
    try:
        listed = tomllib.loads(project.read_text("utf-8-sig")).get("tool", {}).get("waimai", {}).get("maps", [])
        return [(project.parent / folder).resolve() for folder in ([listed] if isinstance(listed, str) else listed)]
    except (ValueError, TypeError, AttributeError) as error:
        raise WaimaiError(f"{project}: cannot read [tool.waimai] maps ({error}). Make it a list of folders.") from error


def settle_map(
    settings: MapSettings, near: Path | None = None, *, again: bool = False, by_area: bool = False
) -> tuple[MapSettings, Path | None]:
    """The map that will really be used, and its file. A named map is downloaded, or stood in for, here.

    With `again` it is downloaded even if it is in the cache; and `by_area`, as the polygons of `area`.
    """
    for key in ("file", "nodes", "edges", "area"):
        if (file := getattr(settings, key)) and not Path(file).is_file():
            raise WaimaiError(f"map.{key}: there is no file {file}. Paths are relative to the scenario file.")
    if settings.generated or settings.file or settings.nodes:
        return settings, None if settings.generated else Path(str(settings.file or settings.nodes))

    source = f"area {file_hash(Path(str(settings.area)))[:12]}" if by_area else settings.place or settings.bbox
    name, folders = map_name(settings), map_folders(near)
    target = claim(name, lambda _: False, overwrite=True) if again else folders[-1] / f"{name}.graphml.gz"
    note = _note(path) if (path := find(name, folders)) else {}
    if path and not again:
        if source and note.get("source", source) != source:
            raise WaimaiError(f"{path} was downloaded for {note['source']!r}, not {source!r}. Choose another map.name.")
        if not note or note.get("hash") == file_hash(path):
            return settings, path
        warn(f"The cached map {path} is damaged, and has to be downloaded again.")
    if (why := _fetch(source := source or note.get("source"), settings.area if by_area else None, target)) is None:
        with atomic_write(target.with_suffix(".place")) as draft:
            draft.write_text(json.dumps({"source": source, "hash": file_hash(target)}), "utf-8")
        return settings, target

    if again:
        raise WaimaiError(f"Map {name!r} cannot be fetched anew, as {why}. The cache is as it was.")
    problem = f"Map {name!r} is not in {' or '.join(map(str, folders))}, and {why}."
    supply = f"put {name}.graphml or {name}.graphml.gz in a folder named by WAIMAI_MAPS, or set map.file"
    if not settings.stand_in:
        other = " With map.stand_in = true, a generated city would do." if settings.extent else ""
        known = [file.name.split(".graphml")[0] for folder in folders for file in folder.glob("*.graphml*")]
        other += "".join(
            f" Did you mean {close!r}?" for close in difflib.get_close_matches(name, known, 1, 0.75) if close != name
        )
        raise WaimaiError(f"{problem} To supply it, {supply}.{other}")
    warn(f"{problem} Going on with a GENERATED city of the same extent. For the real streets, {supply}.")
    unnamed = dict.fromkeys(("name", "place", "bbox"))
    return settings.model_copy(update=unnamed | {"stand_in": False, "generated": True}), None


def map_name(settings: MapSettings) -> str:
    return settings.name or plain_name(settings.place or f"box {settings.bbox}")


def plain_name(text: str) -> str:
    return re.sub(r"\W+", "-", re.sub(r"-(?=\d+\.)", "m", text.lower())).strip("-")[:100] or "map"


def claim(name: str, is_same: Callable[[Path], bool], *, overwrite: bool) -> Path:
    """Where a new map of this name goes. It must replace no other unasked, and no other may hide it."""
    target = cache_folder() / "maps" / f"{name}.graphml.gz"
    if (found := find(name, map_folders())) and found != target:
        raise WaimaiError(f"The name {name} already finds {found}. Choose another with --name.")
    if found and not overwrite and not is_same(found):
        raise WaimaiError(f"The cache has another map called {name}. Choose another --name, or pass --overwrite.")
    return target


def fetched_for(path: Path) -> str | list[float] | None:
    """The place, box or area that a cached map was downloaded for."""
    return _note(path).get("source")


def _note(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.with_suffix(".place").read_text("utf-8")))
    return {}


def find(name: str, folders: list[Path]) -> Path | None:
    return next((path for folder in folders for end in SUFFIXES if (path := folder / f"{name}{end}").is_file()), None)


def _fetch(source: str | list[float] | None, area: str | None, target: Path) -> str | None:
    """Download a map, or say why not."""
    if not source or (not area and re.fullmatch("area [0-9a-f]{12}", str(source))):
        return "there is no map.place to download"
    if os.environ.get("WAIMAI_OFFLINE", "").lower() not in ("", "0", "false", "no"):
        return "WAIMAI_OFFLINE forbids downloading it"
    from waimai.model.roads.area import Area
    from waimai.model.roads.download import DownloadError, download
    from waimai.model.roads.graphs import packed

    try:
        graph = download(Area(Path(area)).with_margin() if area else source)
    except DownloadError as error:
        return str(error)
    with atomic_write(target) as draft:
        draft.write_bytes(packed(graph))
    return None


def load_city(settings: MapSettings, path: Path | None, read_tables: Callable[[MapSettings], Roads] | None) -> City:
    """Load what `settle_map` found. A process keeps its last few cities."""
    try:
        parts = [file_hash(Path(file)) for file in (path, settings.edges) if file] + [settings.crs or ""]
        area_hash = file_hash(Path(settings.area)) if settings.area else ""
    except OSError as error:
        raise WaimaiError(f"Cannot read the map {error.filename}: {error.strerror}. Check its permissions.") from error
    source = " ".join(parts) if path else f"generated {settings.extent}{settings.junctions or ''}"
    source_hash = parts[0] if path and not settings.edges else hashlib.sha256(source.encode()).hexdigest()
    return _load_city(settings.model_dump_json(), path, source_hash, area_hash, read_tables)


@lru_cache(maxsize=4)
def _load_city(
    settings_json: str,
    path: Path | None,
    source_hash: str,
    area_hash: str,
    read_tables: Callable[[MapSettings], Roads] | None,
) -> City:
    settings = MapSettings.model_validate_json(settings_json)

    def read() -> Roads:
        if path is None:
            return generate_roads(settings.extent or (), settings.junctions)
        from waimai.model.roads.graphs import read_roads

        return read_tables(settings) if read_tables else read_roads(path)

    name = settings.name or (path.name.split(".")[0] if path else "generated")
    return prepare_city(name, (source_hash, area_hash), read, settings)
