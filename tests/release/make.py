"""Make the stored examples with the release that is installed.

    cd tests && /path/to/release/bin/python -m release.make release/266640e [PART ...]

Saved scenarios record where they were saved, so the work is done in a neutral folder, which is removed afterwards.
The examples of a release are never made again with later code.
"""

import argparse
import gzip
import json
import os
import shutil
import tarfile
import warnings
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import pandas as pd
from release import actions, cases, surface

import waimai


def write_json(path, content):
    Path(path).write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", "utf-8")


def make_plugins():
    for template in ("plain", "matcher", "network"):
        waimai.new("policy", template, template=template)
    network = Path("network.py").read_text("utf-8")
    Path("smooth_network.py").write_text(network.replace("nn.LeakyReLU()", "nn.Tanh()"), "utf-8")
    for kind in ("scenario", "sweep"):
        waimai.new(kind, f"{kind}-template")


def make_tables():
    for name in cases.TABLES:
        folder = Path("tables", name)
        actions.run_variant(name, folder)
        (folder / "scenario.toml").unlink()
        for path in folder.glob("*.csv"):
            path.with_suffix(".csv.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
            path.unlink()


def make_trainings():
    for name, (_, _, stop) in cases.TRAININGS.items():
        folder = Path("trainings", name)
        with suppress(KeyboardInterrupt):
            actions.train(name, folder / "finished", progress=actions.stop_at(stop))
        shutil.copytree(folder / "finished", folder / "half-way")
        actions.train(name, folder / "finished", resume=True)
        files = sorted(path.name for path in (folder / "finished").iterdir())
        write_json(folder / "expected.json", {"files": files, "runs": actions.run_trained(name)})


def make_templates():
    Path("templates").mkdir()
    write_json("templates/runs.json", {name: actions.run_template(name) for name in cases.TEMPLATES})
    waimai.sweep("sweep-template.toml", out="swept").runs.to_csv("templates/sweep.csv", index=False)
    shutil.rmtree("swept")


def write_own_tables():
    """Made-up orders and couriers, with ids of their own."""
    rng = np.random.default_rng(0)

    def places(prefix, count):
        latitudes = rng.uniform(22.523, 22.542, count)
        longitudes = rng.uniform(114.043, 114.067, count)
        return {f"{prefix}lat": latitudes, f"{prefix}lon": longitudes}

    restaurants = pd.DataFrame({"restaurant_id": [f"R{number}" for number in range(5)], **places("p", 5)})
    orders = restaurants.iloc[rng.integers(5, size=40)].assign(**places("d", 40), minute=rng.uniform(0, 20, 40))
    orders.insert(0, "order_id", [f"{number:03}" for number in range(40)])
    orders.round(5).to_csv("results/orders.csv", index=False)
    couriers = pd.DataFrame({"courier_id": [f"骑手{number}" for number in range(20)], **places("", 20)})
    couriers.round(5).to_csv("results/couriers.csv", index=False)


def make_results():
    Path("results").mkdir()
    write_own_tables()
    Path("results/own.toml").write_text(cases.OWN_TABLES, "utf-8")
    printed = actions.command("run", "results/own.toml", "--out", "results/run", "--report", "--json")
    Path("results/printed.json").write_text(printed, "utf-8")
    waimai.report("results/run", "results/run.xlsx")
    waimai.audit("results/run", out="results/audit")
    actions.compare("results/comparison")
    actions.calibrate("results/calibration")


def make_sweeps():
    Path("sweeps").mkdir()
    Path("sweeps/fleet.toml").write_text(cases.SWEEP, "utf-8")
    with suppress(KeyboardInterrupt):
        waimai.sweep("sweeps/fleet.toml", out="sweeps/finished", progress=actions.stop_at(cases.SWEEP_STOPPED_AT))
    shutil.copytree("sweeps/finished", "sweeps/half-way")
    waimai.sweep("sweeps/fleet.toml", out="sweeps/finished")


def make_studies():
    for name, (_, _, stop) in cases.STUDIES.items():
        folder = Path("studies", name)
        with suppress(KeyboardInterrupt):
            actions.study(name, folder / "finished", progress=actions.stop_at(*stop))
        shutil.copytree(folder / "finished", folder / "half-way")
        actions.study(name, folder / "finished")
        write_json(folder / "runs.json", actions.run_regimes(folder / "finished"))


def make_preferences():
    expected = {"asked": actions.ask_judge("preferences/answered", 12)}
    actions.train_on_preferences("preferences/answered", "preferences/trained")
    shutil.copytree("preferences/answered", "preferences/continued")
    actions.import_answers("preferences/continued")
    expected["continued"] = actions.ask_judge("preferences/continued", 3)
    write_json("preferences/expected.json", expected)


def make_environments():
    Path("environments").mkdir()
    steps = {name: actions.play_environment(name) for name in cases.ENVIRONMENTS}
    write_json("environments/steps.json", steps | {"ParallelZones": actions.play_parallel_zones()})


def make_surface():
    Path("surface").mkdir()
    for name, describe in surface.PARTS.items():
        write_json(f"surface/{name}.json", describe())


PARTS = {
    "tables": make_tables,
    "trainings": make_trainings,
    "templates": make_templates,
    "results": make_results,
    "sweeps": make_sweeps,
    "studies": make_studies,
    "preferences": make_preferences,
    "environments": make_environments,
    "surface": make_surface,
}


def tidy(project):
    """Drop what is large and never read back, and the host name in TensorBoard's file names."""
    for pattern in ("curves.png", "report.html", ".lock"):
        for path in project.rglob(pattern):
            if path != project / "results/run/report.html":
                path.unlink()
    for cache in list(project.rglob("__pycache__")):
        shutil.rmtree(cache)
    for events in list(project.rglob("events.out.tfevents.*")):
        events.rename(events.with_name("events.out.tfevents.0.host"))


def pack(folder):
    """Replace a folder by an archive. Its finished and half-way folders repeat each other, so it shrinks well."""

    def anonymous(member):
        return member.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(f"{folder}.tar.xz", "w:xz") as archive:
        archive.add(folder, arcname=folder.name, filter=anonymous)
    shutil.rmtree(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=f"Of {', '.join(PARTS)}. By default all.")
    parser.add_argument("--work", type=Path, default=Path("/home/user/project"), help="It must not exist yet.")
    arguments = parser.parse_args()
    os.environ.update(WAIMAI_OFFLINE="1", WAIMAI_WORKERS="1")
    warnings.simplefilter("ignore", waimai.WaimaiWarning)
    arguments.work.mkdir(parents=True)
    try:
        with chdir(arguments.work):
            make_plugins()
            for part in arguments.parts:
                PARTS[part]()
        tidy(arguments.work)
        for folder in [*arguments.work.glob("studies/*"), *arguments.work.glob("trainings/*")]:
            pack(folder)
        for part in arguments.parts:
            shutil.rmtree(arguments.out / part, ignore_errors=True)
        shutil.copytree(arguments.work, arguments.out, dirs_exist_ok=True)
    finally:
        shutil.rmtree(arguments.work)


if __name__ == "__main__":
    main()
