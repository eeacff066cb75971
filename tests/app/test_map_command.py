"""`waimai map`, and downloads from Nominatim and Overpass on loopback."""

import json
import threading
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote_plus

import osmnx
import pytest
import shapely
import urllib3
from support import PLACES, A, B, C, D, E, futian_replies, needs_data, street_graph

import waimai
from waimai import WaimaiError, WaimaiWarning
from waimai.model.roads import download
from waimai.model.roads.download import RATE_LIMIT_PAUSE_SECONDS

pytestmark = pytest.mark.usefixtures("no_maps")

BOX = [113.99, 22.49, 114.05, 22.51]
STREETS = json.dumps(
    {
        "elements": [{"type": "node", "id": node, "lon": x, "lat": y} for node, (x, y) in PLACES.items()]
        + [{"type": "way", "id": 1, "nodes": [A, B, C, D, E], "tags": {"highway": "primary"}}]
    }
).encode()
# urllib3 1 does not hold a reply to its stated length, so there the fault is found only in the JSON.
SHORT_REPLY = "empty, cut off or not JSON" if urllib3.__version__.startswith("1.") else "connection broke"


@pytest.fixture
def server(osm):
    osm.replies = [(200, STREETS)]
    return osm


@pytest.fixture
def pauses(server, monkeypatch):
    """The seconds of each pause that a download makes, none of which takes any time."""
    made = []
    monkeypatch.setattr(download, "time", SimpleNamespace(sleep=made.append))
    monkeypatch.setattr(download, "RATE_LIMIT_PAUSE_SECONDS", RATE_LIMIT_PAUSE_SECONDS)
    return made


def classes_left_out(server):
    """The road classes that the last query to Overpass leaves out."""
    query = unquote_plus(server.received[-1][1].decode())
    return set(query.split('["highway"!~"')[1].split('"')[0].split("|"))


@needs_data
def test_a_place_is_downloaded_once(server, cli):
    server.replies = futian_replies()
    place = "Futian District, Shenzhen, China"
    found = json.loads(cli("map", place, "--name", "futian", "--json")[1])
    assert 4000 < found["nodes"] < 4565 <= found["nodes"] + found["cut_nodes"]
    assert Path(found["picture"]).read_bytes().startswith(b"\x89PNG")
    assert waimai.check("study-peak", settings={"policy.name": "myopic"})["map"]["nodes"] == found["nodes"]
    assert server.asked == 2
    assert json.loads(cli("map", "--json")[1])[0]["source"] == place
    with pytest.raises(WaimaiError, match="was downloaded for 'Futian"):
        waimai.add_map("Luohu", "futian")


def test_a_box_or_an_area_is_downloaded(server, cli):
    assert "2 junctions" in cli("map", ",".join(map(str, BOX)), "--name", "town")[1]
    Path("zone.geojson").write_text(shapely.to_geojson(shapely.box(*BOX)))
    assert waimai.add_map("zone.geojson")["street_km"] == pytest.approx(8.2)
    assert [found["name"] for found in waimai.cached_maps()] == ["town", "zone"]
    assert waimai.check("tiny", settings={"map.name": "town"})["map"]["nodes"] == 2


@pytest.mark.filterwarnings("ignore:The download failed")
@pytest.mark.parametrize(
    ("reply", "why", "tries"),
    [
        ((504, b""), r"is busy \(504", 3),
        ((429, b""), r"is busy \(429", 3),
        ((403, b""), r"refused it \(403", 1),
        ((200, b'{"elements": []}'), "has no streets there", 1),
        ((200, b""), "empty, cut off or not JSON", 3),
        ((200, STREETS[:99]), "empty, cut off or not JSON", 3),
        ((200, STREETS[:99], len(STREETS)), SHORT_REPLY, 3),
        ((200, STREETS[:-1] + b', "remark": "runtime error: Query timed out"}'), "cut its answer short", 3),
    ],
)
def test_a_failed_download_says_why_and_keeps_nothing(server, reply, why, tries):
    server.replies = [reply]
    with pytest.raises(WaimaiError, match=why):
        waimai.add_map(BOX, "town")
    assert server.asked == tries
    assert not [path for path in Path().rglob("*") if path.is_file()]


def test_a_passing_fault_is_outlasted_and_a_lasting_one_spares_the_cache(server):
    server.replies = [(503, b""), (200, STREETS), (403, b"")]
    with pytest.warns(WaimaiWarning, match="busy.*Trying again"):
        file = Path(waimai.add_map(BOX, "town")["file"])
    before = file.read_bytes()
    with pytest.raises(WaimaiError, match="The cache is as it was"):
        waimai.add_map(BOX, "town", overwrite=True)
    assert file.read_bytes() == before


def test_the_network_for_ebikes_is_a_map_of_its_own(server, cli):
    for_cars = waimai.add_map(BOX, "town")
    assert {"cycleway", "service", "steps"} <= classes_left_out(server)

    settings = {"map.name": "town", "map.network": "ebike"}
    assert waimai.check("tiny", settings=settings)["map"]["name"] == "town-ebike"
    assert classes_left_out(server) & {"cycleway", "service", "path", "motor", "steps"} == {"motor", "steps"}
    assert "town-ebike" in cli("map", "town", "--network", "ebike")[1]
    assert waimai.add_map("town") == for_cars
    assert server.asked == 2

    waimai.add_map("town-ebike", overwrite=True)
    assert "cycleway" not in classes_left_out(server)
    with pytest.raises(WaimaiError, match="another map called town"):
        waimai.add_map(BOX, "town", network="ebike")
    waimai.add_map(BOX, "town", network="ebike", overwrite=True)
    assert waimai.check("tiny", settings=settings)["map"]["name"] == "town"
    with pytest.raises(WaimaiError, match="`network` says what to download"):
        waimai.check("tiny", settings={"map.network": "ebike"})


@pytest.mark.filterwarnings("ignore:Overpass has no slot")
@pytest.mark.parametrize(
    ("slots", "expected"),
    [
        ("Rate limit: 0\nCurrently running queries (pid, space limit, time limit, start time):\n", []),
        ("Rate limit: 2\n1 slots available now.\nSlot available after: 2025-03-06T08:00:09Z, in 9 seconds.\n", []),
        ("Rate limit: 1\nSlot available after: 2025-03-06T08:00:09Z, in 9 seconds.\n", [9]),
    ],
)
def test_a_download_waits_only_for_a_slot_that_is_announced(server, pauses, slots, expected):
    pages = [f"Connected as: 1\nCurrent time: now\nAnnounced endpoint: none\n{slots}".encode()]
    server.status = pages.pop  # Asking again, as OSMnx would for ever, fails.
    assert waimai.add_map(BOX, "town")["nodes"] == 2
    assert (pauses, len(server.received)) == (expected, 2)


@pytest.mark.filterwarnings("ignore:The download failed")
@pytest.mark.parametrize(("retry_after", "expected"), [("", 30), ("2", 30), ("45", 45), ("soon", 30)])
def test_a_rate_limit_is_waited_out_under_waimais_own_name(server, pauses, retry_after, expected):
    server.replies = [(429, b""), (200, STREETS)]
    server.reply_headers = {"Retry-After": retry_after} if retry_after else {}
    waimai.add_map(BOX, "town")
    assert pauses == [expected]
    assert {headers["User-Agent"].split("/")[0] for headers, _ in server.received} == {"waimai"}


def test_a_server_that_asks_for_a_long_pause_is_left_alone(server, pauses):
    server.replies, server.reply_headers = [(429, b"")], {"Retry-After": "3600"}
    with pytest.raises(WaimaiError, match="asks for a pause of 3600 s"):
        waimai.add_map(BOX, "town")
    assert (server.asked, pauses) == (1, [])


@pytest.mark.filterwarnings("ignore:The download failed")
def test_each_piece_of_a_large_place_has_its_own_tries(server, monkeypatch):
    monkeypatch.setattr(osmnx.settings, "max_query_area_size", 4e6)
    server.replies = [(429, b""), (200, STREETS)] * 50
    assert waimai.add_map(BOX, "town")["nodes"] == 2
    assert server.asked >= 8


def test_a_slow_status_page_does_not_stop_a_download(server, monkeypatch):
    monkeypatch.setattr(download, "STATUS_TIMEOUT_SECONDS", 0.01)
    downloaded = threading.Event()
    server.status = lambda: downloaded.wait(20) and b""
    found = waimai.check("tiny", settings={"map": {"bbox": BOX, "extent": BOX, "stand_in": True}})["map"]
    downloaded.set()
    assert (found["generated"], found["nodes"]) == (False, 2)


def test_a_damaged_download_is_fetched_again(server):
    file = Path(waimai.add_map(BOX, "town")["file"])
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.warns(WaimaiWarning, match="is damaged"):
        assert waimai.check("tiny", settings={"map.name": "town"})["map"]["nodes"] == 2


def test_an_unknown_place_and_no_network_are_told(server, monkeypatch):
    server.replies = [(200, b"[]")]
    with pytest.raises(WaimaiError, match="knows no place 'Nowhere'"):
        waimai.add_map("Nowhere")
    server.shutdown()
    server.server_close()
    with pytest.raises(WaimaiError, match=r"127\.0\.0\.1:\d+ cannot be reached"):
        waimai.add_map("Nowhere")
    monkeypatch.setenv("WAIMAI_OFFLINE", "1")
    with pytest.raises(WaimaiError, match="WAIMAI_OFFLINE forbids"):
        waimai.add_map("Nowhere")


def test_a_file_or_tables_are_taken_in_and_nothing_is_replaced_unasked(cli):
    osmnx.save_graphml(osmnx.project_graph(street_graph()), "My Town.graphml")
    assert 'name = "my-town"' in cli("map", "My Town.graphml")[1]
    assert waimai.add_map("My Town.graphml") == waimai.add_map("my-town")
    for name, table in zip(("nodes", "edges"), osmnx.graph_to_gdfs(street_graph().subgraph([A, B, C])), strict=True):
        table.to_csv(f"{name}.csv")
    with pytest.raises(WaimaiError, match="another map called my-town"):
        waimai.add_map("nodes.csv", "my-town", edges="edges.csv")
    assert waimai.add_map("nodes.csv", "my-town", edges="edges.csv", overwrite=True)["street_km"] == 4
    Path("bad.graphml").write_text("<graphml>")
    assert cli("map", "bad.graphml")[0] == 2
    with pytest.raises(WaimaiError, match="another map called my-town"):
        waimai.add_map("Paris, France", "my-town")
    assert [found["name"] for found in waimai.cached_maps()] == ["my-town"]
