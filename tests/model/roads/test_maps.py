import gzip
import hashlib
import json
import threading
from pathlib import Path

import networkx as nx
import numpy as np
import osmnx
import pytest
import shapely
from support import DATA, PLACES, A, B, C, D, E, needs_data, street_graph, write_street

import waimai
from waimai import WaimaiError, WaimaiWarning
from waimai.model.roads import maps
from waimai.model.roads.cache import cached_arrays
from waimai.model.roads.density import Density
from waimai.model.roads.generated import generate_roads

SPEEDS = {"default": 15, "primary": 25, "trunk": 30}


def city_of(**map_settings):
    return waimai.make_model("tiny", settings={"map": map_settings}).city


def assert_times_equal_networkx(city, graph, minutes):
    roads = city.roads
    for origin in np.random.default_rng(0).choice(len(roads.ids), 8):
        expected = nx.single_source_dijkstra_path_length(graph, roads.ids[origin], weight=minutes)
        found = city.router.minutes(origin, np.arange(len(roads.ids)))
        assert found == pytest.approx([expected[node] for node in roads.ids], abs=2e-3)


@pytest.mark.parametrize("scale", ["district", "city"])
@pytest.mark.parametrize("seed", range(3))
def test_travel_times_equal_networkxs_on_random_graphs(seed, scale):
    rng, graph = np.random.default_rng(seed), nx.MultiDiGraph(crs="epsg:4326")
    graph.add_nodes_from((n, {"x": 114 + rng.random() / 30, "y": 22 + rng.random() / 30}) for n in range(500, 540))
    for tail, head in rng.integers(500, 540, (150, 2)).tolist():  # Loops and parallel edges among them.
        graph.add_edge(
            tail, head, length=rng.uniform(50, 900), highway=str(rng.choice(["primary", "trunk", "service"]))
        )
    osmnx.save_graphml(graph, "random.graphml")
    city = city_of(file="random.graphml", speed_kmh=SPEEDS, scale=scale)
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
        assert city.router.minutes(np.arange(5), 4).tolist() == [12, 9, 6, 3, 0]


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


@pytest.mark.parametrize(
    "content", [b"", b"plat,plon\n", b"<graphml><graph", gzip.compress(b"<graphml>" * 99, mtime=0)[:-9]]
)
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


DAMAGE = {
    "cut short": lambda content: content[:140],
    "emptied": lambda content: b"",
    "a bit flipped in the header": lambda content: content[:20] + bytes([content[20] ^ 64]) + content[21:],
    "a bit flipped in the numbers": lambda content: content[:-1] + bytes([content[-1] ^ 64]),
}


@pytest.mark.usefixtures("no_maps")
@pytest.mark.parametrize("scale", ["district", "city"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_made_anew(tmp_path, damage, scale):
    scenario = write_street(tmp_path, [(0, A, E)])
    before = waimai.run(scenario, settings={"map.scale": scale}).orders
    maps._load_city.cache_clear()
    cached = {file: file.read_bytes() for file in Path("cache/routing").glob("*/*")}
    entries = list(Path("cache/routing").iterdir())
    assert len(entries) == 2  # The streets, and their travel times.
    for entry in entries:
        file = entry / "0.npy"
        file.write_bytes(DAMAGE[damage](cached[file]))
    assert waimai.run(scenario, settings={"map.scale": scale}).orders.equals(before)
    assert {file: file.read_bytes() for file in cached} == cached


@pytest.mark.usefixtures("no_maps")
def test_a_cache_that_release_266640e_wrote_opens_without_a_network():
    osmnx.save_graphml(street_graph(), "town.graphml")
    content = gzip.compress(Path("town.graphml").read_bytes())
    content_hash = hashlib.sha256(content).hexdigest()
    for folder in ("cache/maps", "cache/routing"):
        Path(folder).mkdir(parents=True)
    Path("cache/maps/town.graphml.gz").write_bytes(content)
    Path("cache/maps/town.graphml.place").write_text(json.dumps({"source": "Town, China", "hash": content_hash}))
    Path(f"cache/routing/3-{content_hash[:32]}.arrays").write_bytes(b"arrays in that release's own format")
    city = city_of(name="town", place="Town, China")
    assert city.router.minutes(np.arange(5), 4).tolist() == [12, 9, 6, 3, 0]
    assert waimai.cached_maps()[0]["source"] == "Town, China"


@pytest.mark.usefixtures("no_maps")
def test_two_runs_fill_one_cache():
    made, both_making = [], threading.Barrier(2)

    def make():
        both_making.wait(10)
        return [np.arange(1_000_000), np.array(["primary"]), np.empty((0, 4))]

    threads = [threading.Thread(target=lambda: made.append(cached_arrays("key", make))) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for arrays in (*made, cached_arrays("key", None)):
        assert (arrays[0].sum(), arrays[1].tolist(), arrays[2].shape) == (499_999_500_000, ["primary"], (0, 4))
    assert (len(made), len(list(Path("cache/routing").iterdir()))) == (2, 1)


def write_tables(edges):
    Path("nodes.csv").write_text(
        "id;lon;lat\n" + "".join(f"{n};{x};{y}\n" for n, (x, y) in PLACES.items()).replace(".", ",")
    )
    Path("edges.csv").write_text(edges)
    return {"nodes": "nodes.csv", "edges": "edges.csv"}


def test_tables_of_nodes_and_edges_are_a_map():
    rows = "".join(f"{node},{node + 1},1000\n" for node in (A, B, C, D))
    assert city_of(**write_tables("From,To,Length\n" + rows)).router.minutes(4, np.arange(5)).tolist() == [
        12,
        9,
        6,
        3,
        0,
    ]
    ring = f"u,v,length,oneway\n{A},{B},1000,yes\n{B},{C},1000,\n{C},{A},1000,True\n"
    assert city_of(**write_tables(ring)).router.minutes(1, np.arange(3)).tolist() == [6, 0, 3]
    with pytest.raises(WaimaiError, match="Give metres"):
        city_of(**write_tables(ring.replace("1000", "1.0")))
    with pytest.raises(WaimaiError, match=r"edges\.csv, line 5, column v: node 9 is not in nodes\.csv"):
        city_of(**write_tables(f"{ring}{A},9,5,no\n"))


def test_osmnxs_own_projected_tables_are_a_map():
    for name, table in zip(("nodes", "edges"), osmnx.graph_to_gdfs(osmnx.project_graph(street_graph())), strict=True):
        table.to_csv(f"{name}.csv")
    with pytest.raises(WaimaiError, match=r"not degrees\. Name their system as map\.crs"):
        city_of(nodes="nodes.csv", edges="edges.csv")
    roads = city_of(nodes="nodes.csv", edges="edges.csv", crs=table.crs.to_string()).roads
    assert roads.lon == pytest.approx([x for x, _ in PLACES.values()], abs=1e-6)
    assert roads.km.tolist() == [1] * 8


def test_a_service_area_holds_the_restaurants_homes_and_starts():
    area = shapely.box(114.04, 22.52, 114.05, 22.545)
    Path("area.geojson").write_text(json.dumps({"type": "Feature", "geometry": area.__geo_interface__}), "utf-16")
    model = waimai.make_model("tiny", settings={"map.area": "area.geojson"})
    roads, used = model.city.roads, np.r_[model.book.stop_node, model.fleet.node]
    assert roads.lon[used].max() <= 114.05 < roads.lon.max() < 114.06
    Path("area.geojson").write_text(shapely.to_geojson(shapely.box(22.52, 114.04, 22.545, 114.05)))
    with pytest.raises(WaimaiError, match=r"\[longitude, latitude\]"):
        city_of(area="area.geojson")


def test_an_area_with_an_infinite_coordinate_is_named():
    ring = [[114.04, 22.52], [np.inf, 22.52], [114.05, 22.545], [114.04, 22.545], [114.04, 22.52]]
    Path("area.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    with pytest.raises(WaimaiError, match=r"area\.geojson"):
        waimai.check("tiny", settings={"map.area": "area.geojson"})


def test_a_newer_map_keeps_nearly_the_same_restaurants():
    old = generate_roads([114.0, 22.5, 114.06, 22.55]).rideable([])
    kept = np.random.default_rng(0).random(len(old.km)) > 0.01
    new = type(old)(old.ids[::-1], old.lon, old.lat, old.tail[kept], old.head[kept], old.km[kept], old.road_class[kept])
    sites = [
        {(roads.lon[node], roads.lat[node]) for node in Density(roads).sites(200, 2, 0)[0]}
        for roads in (old, new.rideable([]))
    ]
    assert len(sites[0] & sites[1]) > 0.9 * len(sites[0])
