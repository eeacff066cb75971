"""The benchmark's instances are not in the repository, so the page runs on small made-up ones."""

from pathlib import Path

from waimai.scenarios.data.grubhub import FILES

# At 100 m a minute, the courier picks both meals up at minute 9, and delivers them at minutes 18 and 24.
ROWS = {
    "restaurants.txt": ["r1 300 0"],
    "orders.txt": ["o1 750 0 0 r1 9", "o2 950 0 0 r1 9"],
    "couriers.txt": ["c1 0 0 0 60"],
    "instance_parameters.txt": ["100 4 4 40 90 10 15"],
}


def made_up_instances(request):
    for name in ("0o50t100s1p100", "0r50t100s1p100"):
        folder = Path("instances", name)
        folder.mkdir(parents=True)
        for file, header in FILES.items():
            lines = ["\t".join(header), *(row.replace(" ", "\t") for row in ROWS[file])]
            (folder / file).write_text("\n".join(lines) + "\n")
