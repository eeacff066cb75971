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
import warnings
from contextlib import chdir, suppress
from pathlib import Path

from release import actions, cases

import waimai


def write_json(path, content):
    Path(path).write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", "utf-8")


def make_plugins():
    for template in ("plain", "matcher", "network"):
        waimai.new("policy", template, template=template)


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


PARTS = {"tables": make_tables, "trainings": make_trainings}


def tidy(project):
    """Drop what is large and never read back, and the host name in TensorBoard's file names."""
    for picture in project.rglob("curves.png"):
        picture.unlink()
    for cache in list(project.rglob("__pycache__")):
        shutil.rmtree(cache)
    for events in list(project.rglob("events.out.tfevents.*")):
        events.rename(events.with_name("events.out.tfevents.0.host"))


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
        for part in arguments.parts:
            shutil.rmtree(arguments.out / part, ignore_errors=True)
        shutil.copytree(arguments.work, arguments.out, dirs_exist_ok=True)
    finally:
        shutil.rmtree(arguments.work)


if __name__ == "__main__":
    main()
