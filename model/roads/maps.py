"""Finding the map that a scenario asks for: a file, a name, a download or a generated city."""

import hashlib
import os
import re
import tomllib
from functools import lru_cache
from pathlib import Path

from waimai.model.errors import WaimaiError, warn
from waimai.model.roads.city import City, prepare_city
from waimai.model.roads.generated import generate_roads
from waimai.model.roads.network import Roads
from waimai.model.settings import MapSettings
from waimai.model.storage import cache_folder, file_hash, whole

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


def settle_map(settings: MapSettings, near: Path | None = None) -> tuple[MapSettings, Path | None]:
    """The map that will really be used, and its file. A named map is downloaded, or stood in for, here."""
    if settings.generated:
        return settings, None
    if settings.file:
        if not Path(settings.file).is_file():
            raise WaimaiError(f"map.file: there is no file {settings.file}. Paths are relative to the scenario file.")
        return settings, Path(settings.file)

    name = settings.name or re.sub(r"\W+", "-", str(settings.place).lower()).strip("-")
    folders = map_folders(near)
    for path in (folder / f"{name}{suffix}" for folder in folders for suffix in SUFFIXES):
        if path.is_file():
            _check_place(path, settings.place)
            return settings, path
    if (why := _fetch(settings.place, path := folders[-1] / f"{name}.graphml.gz")) is None:
        return settings, path

    problem = f"Map {name!r} is not in {' or '.join(map(str, folders))}, and {why}."
    supply = f"put {name}.graphml or {name}.graphml.gz in a folder named by WAIMAI_MAPS, or set map.file"
    if not settings.stand_in:
        other = " With map.stand_in = true, a generated city would do." if settings.extent else ""
        raise WaimaiError(f"{problem} To supply it, {supply}.{other}")
    warn(f"{problem} Going on with a GENERATED city of the same extent. For the real streets, {supply}.")
    return settings.model_copy(update={"name": None, "place": None, "stand_in": False, "generated": True}), None


def _fetch(place: str | None, target: Path) -> str | None:
    """Download a place, or say why not."""
    if not place:
        return "there is no map.place to download"
    if os.environ.get("WAIMAI_OFFLINE", "").lower() not in ("", "0", "false", "no"):
        return "WAIMAI_OFFLINE forbids downloading it"
    from waimai.model.roads.download import DownloadError, download

    try:
        download(place, target)
    except DownloadError as error:
        return str(error)
    with whole(target.with_suffix(".place")) as draft:
        draft.write_text(place, "utf-8")
    return None


def _check_place(path: Path, place: str | None) -> None:
    note = path.with_suffix(".place")
    if place and note.is_file() and (downloaded := note.read_text("utf-8")) != place:
        raise WaimaiError(f"{path} was downloaded for {downloaded!r}, not {place!r}. Choose another map.name.")


def load_city(settings: MapSettings, path: Path | None) -> City:
    """Load what `settle_map` found. A process keeps its last few cities."""
    try:
        source_hash = file_hash(path) if path else hashlib.sha256(f"generated {settings.extent}".encode()).hexdigest()
    except OSError as error:
        raise WaimaiError(f"Cannot read the map {path}: {error.strerror}. Check its permissions.") from error
    return _load_city(settings.model_dump_json(), path, source_hash)


@lru_cache(maxsize=4)
def _load_city(settings_json: str, path: Path | None, source_hash: str) -> City:
    settings = MapSettings.model_validate_json(settings_json)

    def read() -> Roads:
        if path is None:
            return generate_roads(settings.extent or ())
        from waimai.model.roads.graphs import read_roads

        return read_roads(path)

    name = settings.name or settings.place or (path.name.split(".")[0] if path else "generated")
    return prepare_city(name, source_hash, read, settings)
