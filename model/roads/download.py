"""Fetching streets from OpenStreetMap, through OSMnx."""

import os
import socket
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import osmnx
import requests
from osmnx._errors import InsufficientResponseError

from waimai.model.errors import warn

REACH_SECONDS = 4
PAUSES = (2.0, 15.0)  # Seconds before the second try, and before the third.
LONGEST_PAUSE = 120.0
MOST_DEGREES = 3.0
BUSY = (429, 500, 502, 503, 504)


class DownloadError(Exception):
    """The message says what went wrong, as a clause."""


class _Passing(DownloadError):
    """Another try may go better."""

    pause = 0.0


def download(where: str | Sequence[float] | Any) -> Any:
    """The drive network of a place, of a box as [west, south, east, north], or of a polygon."""
    nominatim = os.environ.get("WAIMAI_NOMINATIM_URL", osmnx.settings.nominatim_url)
    overpass = os.environ.get("WAIMAI_OVERPASS_URL", osmnx.settings.overpass_url)
    # With no network OSMnx would try DNS over HTTPS and then wait a minute, so knock first.
    for url in [nominatim] * isinstance(where, str) + [overpass]:
        try:
            requests.get(f"{url.rstrip('/')}/status", timeout=REACH_SECONDS, headers={"User-Agent": "waimai"})
        except requests.RequestException as error:
            raise DownloadError(f"{url} cannot be reached") from error

    hooks = {**osmnx.settings.requests_kwargs, "hooks": {"response": _insist_on_whole_answer}}
    urls = {"nominatim_url": nominatim, "overpass_url": overpass, "requests_kwargs": hooks}
    # A large place comes in pieces, and this cache spares a retry those that have come.
    with tempfile.TemporaryDirectory() as pieces, _settings(**urls, use_cache=True, cache_folder=pieces):
        for pause in PAUSES:
            try:
                return _fetch(where)
            except _Passing as error:
                warn(f"The download failed: {error}. Trying again in {(pause := max(pause, error.pause)):g} s.")
                time.sleep(pause)
        try:
            return _fetch(where)
        except _Passing as error:
            raise DownloadError(f"the download failed {len(PAUSES) + 1} times: {error}; try again later") from error


def _fetch(where: str | Sequence[float] | Any) -> Any:
    try:
        polygon: Any = _outline(where) if isinstance(where, str) else where
        if isinstance(where, list | tuple):
            polygon = osmnx.utils_geo.bbox_to_poly(tuple(where))
        west, south, east, north = polygon.bounds
        if max(east - west, north - south) > MOST_DEGREES:
            raise DownloadError(f"it is over {MOST_DEGREES:g} degrees across; name a city, or give a bbox")
        graph = osmnx.graph_from_polygon(polygon, network_type="drive", retain_all=True)
    except requests.Timeout as error:
        raise _Passing("the server did not answer in time") from error
    except requests.RequestException as error:
        raise _Passing("the connection broke before the answer was whole") from error
    except (ValueError, KeyError, TypeError) as error:
        if isinstance(error, InsufficientResponseError) or "no graph nodes" in str(error):
            raise DownloadError("OpenStreetMap has no streets there; check the place, or the bbox's order") from error
        raise DownloadError(f"the answer makes no map ({type(error).__name__}: {error})") from error
    if not graph.number_of_edges():
        raise DownloadError("OpenStreetMap has no streets there; widen the area")
    return graph


def _outline(place: str) -> Any:
    try:
        return osmnx.geocode_to_gdf(place).union_all()
    except InsufficientResponseError as error:
        raise DownloadError(f"OpenStreetMap knows no place {place!r}; check the spelling, or give a bbox") from error
    except TypeError as error:
        raise DownloadError(f"OpenStreetMap has no outline of {place!r}; name a district, or give a bbox") from error


def _insist_on_whole_answer(response: requests.Response, **_: object) -> None:
    """OSMnx retries a busy server for ever, and builds a graph from an answer that Overpass cut short."""
    server, path = response.url.split("/")[2], response.url.partition("?")[0]
    if path.endswith("/status") or response.is_redirect:
        return
    if response.status_code in BUSY:
        busy = _Passing(f"{server} is busy ({response.status_code} {response.reason})")
        asked = response.headers.get("Retry-After", "")
        busy.pause = min(float(asked), LONGEST_PAUSE) if asked.isdecimal() else 0.0
        raise busy
    if not response.ok:
        raise DownloadError(f"{server} refused it ({response.status_code} {response.reason})")
    try:
        answer = response.json()
    except ValueError:
        raise _Passing(f"{server} sent an answer that is empty, cut off or not JSON") from None
    if isinstance(answer, dict) and "error" in (remark := str(answer.get("remark", ""))):
        raise _Passing(f"{server} cut its answer short ({remark[:120]})")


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
