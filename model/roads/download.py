"""Fetching a place's streets from OpenStreetMap, through OSMnx."""

import gzip
import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import osmnx
import requests

from waimai.model.storage import whole

REACH_SECONDS = 4


class DownloadError(Exception):
    """The message says what went wrong, as a clause."""


def download(place: str, target: Path) -> None:
    """Save the drive network of `place` as gzipped GraphML."""
    nominatim = os.environ.get("WAIMAI_NOMINATIM_URL", osmnx.settings.nominatim_url)
    overpass = os.environ.get("WAIMAI_OVERPASS_URL", osmnx.settings.overpass_url)
    # With no network OSMnx would try DNS over HTTPS and then wait a minute, so knock first.
    for url in (nominatim, overpass):
        try:
            requests.get(f"{url.rstrip('/')}/status", timeout=REACH_SECONDS, headers={"User-Agent": "waimai"})
        except requests.RequestException as error:
            raise DownloadError(f"{url} cannot be reached") from error

    hooks = {**osmnx.settings.requests_kwargs, "hooks": {"response": _insist_on_whole_answer}}
    try:
        with _settings(nominatim_url=nominatim, overpass_url=overpass, use_cache=False, requests_kwargs=hooks):
            graph = osmnx.graph_from_place(place, network_type="drive")
    except (requests.RequestException, ValueError, TypeError) as error:
        raise DownloadError(f"the download failed ({error})") from error
    with tempfile.TemporaryDirectory() as folder, whole(target) as draft:
        osmnx.save_graphml(graph, plain := Path(folder) / "map.graphml")
        draft.write_bytes(gzip.compress(plain.read_bytes(), mtime=0))


def _insist_on_whole_answer(response: requests.Response, **_: object) -> None:
    """OSMnx retries a busy server for ever, and builds a graph from an answer that Overpass cut short."""
    response.raise_for_status()
    if b'"remark": "runtime' in response.content[-1000:]:
        raise ValueError("Overpass cut its answer short")


@contextmanager
def _settings(**values: object) -> Iterator[None]:
    """Leave OSMnx's settings, and the resolver that it patches, as the caller's program had them."""
    before, resolver = {key: getattr(osmnx.settings, key) for key in values}, socket.getaddrinfo
    vars(osmnx.settings).update(values)
    try:
        yield
    finally:
        vars(osmnx.settings).update(before)
        socket.getaddrinfo = resolver
