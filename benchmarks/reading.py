"""How fast models load: against Polars' bare parse, against stormpy, and as the input grows tenfold.

Run from the repository root: python benchmarks/reading.py [TRANSITIONS]
"""

import importlib.util
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from measuring import report

import anchormdp as am

ACTIONS, SUCCESSORS = 4, 5
READERS = {
    "anchormdp": "import anchormdp as am; read = am.load",
    "polars.csv": "import polars as pl; read = pl.read_csv",
    "polars.parquet": "import polars as pl; read = pl.read_parquet",
    "stormpy.drn": "import stormpy; read = stormpy.build_model_from_drn",
    "stormpy.umb": "import stormpy; read = stormpy.build_model_from_umb",
}
# A fresh process reads a tiny file first, so that imports and compiled code count on neither side.
PROBE = """
import json, re, sys, time
def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
read(sys.argv[1])
before, seconds = peak(), []
for repeat in range(2):
    began = time.perf_counter()
    read(sys.argv[2])
    seconds.append(time.perf_counter() - began)
    memory = memory if repeat else peak() - before
print(json.dumps([min(seconds), memory]))
"""


def write_files(folder, transitions):
    folder.mkdir()
    mdp = am.gallery.garnet(transitions // (ACTIONS * SUCCESSORS), ACTIONS, SUCCESSORS)
    for suffix in ("csv", "parquet", "npz", "drn", "umb"):
        am.save(mdp, folder / f"numbered.{suffix}")
    named = pl.scan_parquet(folder / "numbered.parquet").with_columns(
        pl.format("s{}", "state").alias("state"),
        pl.format("a{}", "action").alias("action"),
        pl.format("s{}", "next_state").alias("next_state"),
    )
    named.sink_csv(folder / "named.csv")


def measure(reader, root, size, name):
    """The seconds and the peak bytes of one read."""
    command = [sys.executable, "-c", READERS[reader] + PROBE, root / "tiny" / name, root / size / name]
    return json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1])


def main(transitions):
    rivals = {
        "named.csv": ("polars.csv", 3),
        "numbered.csv": ("polars.csv", 3),
        "numbered.parquet": ("polars.parquet", 3),
    }
    if importlib.util.find_spec("stormpy"):
        rivals |= {"numbered.drn": ("stormpy.drn", 1), "numbered.umb": ("stormpy.umb", 1)}
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for size, count in (("tiny", 200), ("tenth", transitions // 10), ("whole", transitions)):
            write_files(root / size, count)
        print(f"{transitions:,} transitions")
        for name in sorted(path.name for path in (root / "whole").iterdir()):
            (seconds, memory), tenth = (measure("anchormdp", root, size, name) for size in ("whole", "tenth"))
            if name in rivals:
                rival, target = rivals[name]
                theirs, _ = measure(rival, root, "whole", name)
                report(
                    f"{name}: time / {rival.split('.')[0]}", seconds / theirs, target, detail=f"theirs {theirs:.2f} s"
                )
            report(f"{name}: time, whole / tenth", seconds / tenth[0], 15, detail=f"{seconds:.2f} s")
            report(f"{name}: memory, whole / tenth", memory / max(tenth[1], 1), 15, detail=f"{memory / 1e6:,.0f} MB")


if __name__ == "__main__":
    main(int(float(sys.argv[1])) if len(sys.argv) > 1 else 10_000_000)
