"""Listing the maps that are at hand."""

from typing import Any

from waimai.model.roads import catalogue


def cached_maps() -> list[dict[str, Any]]:
    """List every map that `map.name` can find: in the cache, in WAIMAI_MAPS and in the project's folders.

    Returns:
        For each map, in order of name: its `name`, its `file`, that file's size in `bytes`, and the `source` that it
            was downloaded for, which is None if it was not downloaded.
    """
    files = catalogue.named_maps(catalogue.map_folders())
    return [
        {"name": name, "file": str(file), "bytes": file.stat().st_size, "source": catalogue.downloaded_for(file)}
        for name, file in sorted(files.items())
    ]
