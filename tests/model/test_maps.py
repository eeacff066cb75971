import gzip
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import networkx as nx
import numpy as np
import osmnx
import pytest
from support import DATA, PLACES, A, B, C, D, E, needs_data, street_graph, write_street

import waimai
from waimai import WaimaiError, WaimaiWarning
from waimai.model.roads import maps
from waimai.model.roads.density import Density
from waimai.model.roads.generated import generate_roads

SPEEDS = {"default": 15, "primary": 25, "trunk": 30}


def city_of(**map_settings):
    return waimai.make_model("tiny", settings={"map": map_settings}).city


@pytest.fixture
def no_maps(monkeypatch, tmp_path):
    monkeypatch.delenv("WAIMAI_MAPS")
    monkeypatch.setenv("WAIMAI_CACHE", str(tmp_path / "cache"))
    maps._load_city.cache_clear()


def assert_times_equal_networkx(city, graph, minutes):
    roads = city.roads
    for origin in np.random.default_rng(0).choice(len(roads.ids), 8):
        expected = nx.single_source_dijkstra_path_length(graph, roads.ids[origin], weight=minutes)
        found = city.router.minutes(origin, np.arange(len(roads.ids)))
        assert found == pytest.approx([expected[node] for node in roads.ids], abs=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_travel_times_equal_networkxs_on_random_graphs(seed):
    rng, graph = np.random.default_rng(seed), nx.MultiDiGraph(crs="epsg:4326")
    graph.add_nodes_from((n, {"x": 114 + rng.random() / 30, "y": 22 + rng.random() / 30}) for n in range(500, 540))
    for tail, head in rng.integers(500, 540, (150, 2)).tolist():  # Loops and parallel edges among them.
        graph.add_edge(
            tail, head, length=rng.uniform(50, 900), highway=str(rng.choice(["primary", "trunk", "service"]))
        )
    osmnx.save_graphml(graph, "random.graphml")
    city = city_of(file="random.graphml", speed_kmh=SPEEDS)
    assert set(city.roads.ids) == max(nx.strongly_connected_components(graph), key=len)
    assert city.cut_nodes == 40 - len(city.roads.ids)
    assert_times_equal_networkx(
        city, graph, lambda u, v, edges: min(0.06 * e["length"] / SPEEDS.get(e["highway"], 15) for e in edges.values())
    )


@needs_data
def test_travel_times_equal_networkxs_on_futian():
    graph = osmnx.load_graphml(DATA / "maps" / "futian.graphml.gz")
    graph.remove_edges_from([edge[:3] for edge in graph.edges(keys=True, data="highway") if "motorway" in str(edge[3])])
    city = waimai.make_model("study-peak", "myopic").city
    assert_times_equal_networkx(city, graph, lambda u, v, edges: min(e["length"] for e in edges.values()) * 0.003)


def test_plain_gzipped_projected_and_networkxs_graphml_are_one_map():
    nx.write_graphml(nx.Graph(street_graph()), "networkx.graphml")
    osmnx.save_graphml(street_graph(), "plain.graphml")
    osmnx.save_graphml(osmnx.project_graph(street_graph()), "projected.graphml")
    Path("packed.graphml.gz").write_bytes(gzip.compress(Path("plain.graphml").read_bytes()))
    for name in ("plain.graphml", "packed.graphml.gz", "projected.graphml", "networkx.graphml"):
        city = city_of(file=name)
        assert city.roads.lon == pytest.approx([x for x, _ in PLACES.values()], abs=1e-6)
        assert city.router.table[4].tolist() == [12, 9, 6, 3, 0]


def test_osm_xml_keeps_streets_and_their_directions():
    def way(number, nodes, **tags):
        parts = [f'<nd ref="{node}"/>' for node in nodes] + [f'<tag k="{k}" v="{v}"/>' for k, v in tags.items()]
        return f'<way id="{number}">{"".join(parts)}</way>'

    nodes = "".join(f'<node id="{node}" lon="{x}" lat="{y}"/>' for node, (x, y) in PLACES.items())
    ways = way(1, [A, B, C], highway="primary") + way(2, [C, D], highway="primary", oneway="yes")
    Path("town.osm").write_text(f'<osm version="0.6">{nodes}{ways}{way(3, [A, D, E], waterway="river")}</osm>')
    city = city_of(file="town.osm")
    assert city.roads.ids.tolist() == [A, C]
    assert city.roads.km == pytest.approx([2.055, 2.055], abs=0.001)


@pytest.mark.parametrize("content", [b"", b"plat,plon\n", b"<graphml><graph", gzip.compress(b"<graphml>" * 99)[:-9]])
def test_a_broken_map_is_named(content):
    Path("broken.graphml").write_bytes(content)
    with pytest.raises(WaimaiError, match=r"broken\.graphml is not a readable map.*Give GraphML"):
        city_of(file="broken.graphml")


@pytest.mark.usefixtures("no_maps")
def test_named_maps_are_looked_for_in_order(monkeypatch, tmp_path):
    Path("pyproject.toml").write_text('[tool.waimai]\nmaps = ["project"]\n')
    monkeypatch.setenv("WAIMAI_MAPS", str(tmp_path / "listed"))
    for size, folder in enumerate(("cache/maps", "project", "listed"), 2):
        osmnx.save_graphml(street_graph().subgraph([A, B, C, D][:size]).copy(), f"{folder}/town.graphml")
        assert len(city_of(name="town").roads.ids) == size


@pytest.mark.usefixtures("no_maps")
def test_without_its_map_a_bundled_scenario_goes_on_and_a_users_stops():
    with pytest.warns(WaimaiWarning, match="GENERATED city"):
        summary = waimai.run("study-offpeak", "nearest", settings={"minutes": 2}, out="out").summary
    assert summary["map"]["generated"]
    assert waimai.load_scenario("out").map.generated
    Path("mine.toml").write_text('extends = "study-offpeak"')
    with pytest.raises(WaimaiError, match=r"put futian\.graphml .* in a folder named by WAIMAI_MAPS"):
        waimai.run("mine.toml", "nearest")


@pytest.mark.usefixtures("no_maps")
def test_a_damaged_cache_is_made_anew(tmp_path):
    scenario = write_street(tmp_path, [(0, A, E)])
    before = waimai.run(scenario).orders
    maps._load_city.cache_clear()
    cached = list(Path("cache/routing").iterdir())
    assert len(cached) == 2
    for file in cached:
        file.write_bytes(file.read_bytes()[:140])
    assert waimai.run(scenario).orders.equals(before)


def test_a_newer_map_keeps_nearly_the_same_restaurants():
    old = generate_roads([114.0, 22.5, 114.06, 22.55]).rideable([])
    kept = np.random.default_rng(0).random(len(old.km)) > 0.01
    new = type(old)(old.ids[::-1], old.lon, old.lat, old.tail[kept], old.head[kept], old.km[kept], old.road_class[kept])
    sites = [
        {(roads.lon[node], roads.lat[node]) for node in Density(roads).sites(200, 2, 0)[0]}
        for roads in (old, new.rideable([]))
    ]
    assert len(sites[0] & sites[1]) > 0.9 * len(sites[0])


@contextmanager
def replaying(monkeypatch, overpass_status=200):
    """Nominatim and Overpass on loopback, with their recorded replies. Yields the paths asked for."""
    asked = []

    class Replay(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            asked.append(path := self.path.split("?")[0])
            if path.endswith("status"):
                status, body = (
                    200,
                    b"Connected as: 1\nCurrent time: now\nAnnounced endpoint: none\nRate limit: 2\n2 slots",
                )
            else:
                service, status = ("nominatim", 200) if "search" in path else ("overpass", overpass_status)
                body = gzip.decompress(next((DATA / "overpass").glob(f"futian-{service}*")).read_bytes())
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Replay) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("WAIMAI_OFFLINE", "0")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        for service in ("NOMINATIM", "OVERPASS"):
            monkeypatch.setenv(f"WAIMAI_{service}_URL", f"http://127.0.0.1:{server.server_port}")
        try:
            yield asked
        finally:
            server.shutdown()


FUTIAN = {"name": "futian", "place": "Futian District, Shenzhen, China"}


@needs_data
@pytest.mark.usefixtures("no_maps")
def test_a_place_is_downloaded_once(monkeypatch):
    with replaying(monkeypatch) as asked:
        city = city_of(**FUTIAN)
        assert len(city.roads.ids) + city.cut_nodes == 4565
        assert {"/search", "/interpreter"} <= set(asked)
        asked.clear()
        assert city_of(**FUTIAN).hash == city.hash
        assert not asked
        with pytest.raises(WaimaiError, match="was downloaded for 'Futian"):
            city_of(name="futian", place="Luohu")


@needs_data
@pytest.mark.usefixtures("no_maps")
def test_a_failed_download_says_why_and_keeps_nothing(monkeypatch):
    with replaying(monkeypatch, overpass_status=504) as asked:
        with pytest.raises(WaimaiError, match=r"the download failed \(504"):
            city_of(**FUTIAN)
        asked.clear()
        monkeypatch.setenv("WAIMAI_OFFLINE", "1")
        with pytest.raises(WaimaiError, match="WAIMAI_OFFLINE forbids"):
            city_of(**FUTIAN)
        assert not asked
    monkeypatch.setenv("WAIMAI_OFFLINE", "0")
    with pytest.raises(WaimaiError, match=r"127\.0\.0\.1:\d+ cannot be reached"):
        city_of(**FUTIAN)
    assert not list(Path().rglob("*futian*"))
