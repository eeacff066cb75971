"""Downloading streets from OpenStreetMap, through OSMnx."""

import os
import socket
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias
from urllib.parse import urlsplit

import osmnx
import requests
import shapely
from osmnx._errors import InsufficientResponseError

from waimai.model.errors import warn

CONNECT_TIMEOUT_SECONDS = 4
PAUSES = (2.0, 15.0)  # Seconds before the second try, and before the third.
MAX_PAUSE_SECONDS = 120.0
MAX_SPAN_DEGREES = 3.0
BUSY_STATUSES = (429, 500, 502, 503, 504)

Region: TypeAlias = str | Sequence[float] | shapely.Geometry
"""The name of a place, a box as [west, south, east, north], or a polygon."""


class DownloadError(Exception):
    """A download failed. The message says why, as a clause that fits into a longer sentence."""


class _TransientError(DownloadError):
    """A failure after which another try may succeed. The server may have asked for a pause first."""

    def __init__(self, message: str, pause_seconds: float = 0.0) -> None:
        super().__init__(message)
        self.pause_seconds = pause_seconds


def download(region: Region) -> Any:
    """The car roads of a region, as an OSMnx graph.

    Raises:
        DownloadError: If there are none, or the servers cannot be reached or keep failing.
    """
    nominatim_url = os.environ.get("WAIMAI_NOMINATIM_URL", osmnx.settings.nominatim_url)
    overpass_url = os.environ.get("WAIMAI_OVERPASS_URL", osmnx.settings.overpass_url)
    if isinstance(region, str):
        _check_reachable(nominatim_url)
    _check_reachable(overpass_url)

    # A large place comes in pieces. With a cache, a second try asks only for those that are missing.
    with (
        tempfile.TemporaryDirectory() as pieces_folder,
        _osmnx_settings(
            nominatim_url=nominatim_url,
            overpass_url=overpass_url,
            requests_kwargs=osmnx.settings.requests_kwargs | {"hooks": {"response": _check_response}},
            use_cache=True,
            cache_folder=pieces_folder,
        ),
    ):
        return _fetch_with_retries(region)


def _check_reachable(url: str) -> None:
    """Fail fast. With no network, OSMnx would try DNS over HTTPS and then wait a minute."""
    try:
        requests.get(f"{url.rstrip('/')}/status", timeout=CONNECT_TIMEOUT_SECONDS, headers={"User-Agent": "waimai"})
    except requests.RequestException as error:
        raise DownloadError(f"{url} cannot be reached") from error


def _fetch_with_retries(region: Region) -> Any:
    for planned_seconds in PAUSES:
        try:
            return _fetch(region)
        except _TransientError as error:
            pause_seconds = max(planned_seconds, error.pause_seconds)
            warn(f"The download failed: {error}. Trying again in {pause_seconds:g} s.")
            time.sleep(pause_seconds)
    try:
        return _fetch(region)
    except _TransientError as error:
        raise DownloadError(f"the download failed {len(PAUSES) + 1} times: {error}; try again later") from error


def _fetch(region: Region) -> Any:
    try:
        polygon = _polygon_of(region)
        west, south, east, north = polygon.bounds
        if max(east - west, north - south) > MAX_SPAN_DEGREES:
            raise DownloadError(f"it is over {MAX_SPAN_DEGREES:g} degrees across; name a city, or give a bbox")
        graph = osmnx.graph_from_polygon(polygon, network_type="drive", retain_all=True)
    except requests.Timeout as error:
        raise _TransientError("the server did not answer in time") from error
    except requests.RequestException as error:
        raise _TransientError("the connection broke before the answer was whole") from error
    except (ValueError, KeyError, TypeError) as error:
        if isinstance(error, InsufficientResponseError) or "no graph nodes" in str(error):
            raise DownloadError("OpenStreetMap has no streets there; check the place, or the bbox's order") from error
        raise DownloadError(f"the answer makes no map ({type(error).__name__}: {error})") from error
    if not graph.number_of_edges():
        raise DownloadError("OpenStreetMap has no streets there; widen the area")
    return graph


def _polygon_of(region: Region) -> Any:
    if isinstance(region, list | tuple):
        west, south, east, north = region
        return osmnx.utils_geo.bbox_to_poly((west, south, east, north))
    if not isinstance(region, str):
        return region
    try:
        return osmnx.geocode_to_gdf(region).union_all()
    except InsufficientResponseError as error:
        raise DownloadError(f"OpenStreetMap knows no place {region!r}; check the spelling, or give a bbox") from error
    except TypeError as error:
        raise DownloadError(f"OpenStreetMap has no outline of {region!r}; name a district, or give a bbox") from error


def _check_response(response: requests.Response, **_: object) -> None:
    """Raise unless the answer is complete.

    Left to itself, OSMnx retries a busy server for ever, and builds a graph from an answer that Overpass cut short.
    """
    url = urlsplit(response.url)
    if url.path.endswith("/status") or response.is_redirect:
        return
    server = url.netloc
    status = f"{response.status_code} {response.reason}"
    if response.status_code in BUSY_STATUSES:
        retry_after = response.headers.get("Retry-After", "")
        pause_seconds = min(float(retry_after), MAX_PAUSE_SECONDS) if retry_after.isdecimal() else 0.0
        raise _TransientError(f"{server} is busy ({status})", pause_seconds)
    if not response.ok:
        raise DownloadError(f"{server} refused it ({status})")
    try:
        answer = response.json()
    except ValueError:
        raise _TransientError(f"{server} sent an answer that is empty, cut off or not JSON") from None
    remark = str(answer.get("remark", "")) if isinstance(answer, dict) else ""
    if "error" in remark:
        raise _TransientError(f"{server} cut its answer short ({remark[:120]})")


@contextmanager
def _osmnx_settings(**values: object) -> Iterator[None]:
    """Change OSMnx's settings for a block. Then put them back, and the DNS resolver that OSMnx patches too."""
    previous_values = {key: getattr(osmnx.settings, key) for key in values}
    previous_resolver = socket.getaddrinfo
    vars(osmnx.settings).update(values)
    try:
        yield
    finally:
        vars(osmnx.settings).update(previous_values)
        socket.getaddrinfo = previous_resolver
