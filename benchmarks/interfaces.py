"""What a user waits for around a solve: starting up, a whole command, and explaining the answer.

python benchmarks/interfaces.py
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from measuring import best_time

import anchormdp as am

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
TABLE, SIMULATOR = EXAMPLES / "machine_replacement.csv", EXAMPLES / "stock_room.py"
MODELS = {
    "queue 101": lambda: am.gallery.service_rate(100),
    "queue 1e6": lambda: am.gallery.service_rate(10**6),
    "tandem 250k": lambda: am.gallery.tandem(499),
    "garnet 1e6": lambda: am.gallery.garnet(10**6, 4, 5),
}


def python(*arguments, **environment):
    subprocess.run([sys.executable, *arguments], env=os.environ | environment, check=True, capture_output=True)


def commands(folder):
    """Name, work, repeats and target. Every command after the first ever runs finds its kernels compiled."""
    command = partial(python, "-m", "anchormdp", NUMBA_CACHE_DIR=str(folder / "cache"))
    yield "import anchormdp", partial(python, "-c", "import anchormdp"), 5, 0.3
    yield "--help", partial(command, "--help"), 5, 0.3
    yield "first ever solve", partial(command, "solve", TABLE), 1, 15
    first_learn = partial(command, "learn", SIMULATOR, NUMBA_CACHE_DIR=str(folder / "another"))
    yield "first ever learn", first_learn, 1, 15
    for name, *arguments in (
        ("solve", "solve", TABLE),
        ("solve --json --output", "solve", TABLE, "--json", "-o", folder / "policy.csv", "-o", folder / "best.npz"),
        (
            "solve --report --baseline",
            "solve",
            TABLE,
            "--report",
            folder / "a.html",
            "--baseline",
            folder / "policy.csv",
        ),
        ("evaluate", "evaluate", TABLE, folder / "policy.csv"),
        ("inspect", "inspect", TABLE),
        ("verify", "verify", TABLE, folder / "best.npz"),
        ("convert", "convert", TABLE, folder / "model.drn"),
    ):
        yield name, partial(command, *arguments), 4, 1


def explanations(mdp, folder):
    best = am.solve(mdp)
    return {
        "solve": partial(am.solve, mdp),
        "summary": best.summary,
        "to_frame": best.to_frame,
        "to_grid": best.to_grid,
        "JSON": lambda: json.dumps(best.to_dict()),
        "inspect, without H": partial(am.inspect, mdp, span=False),
        "occupancy": partial(am.occupancy, mdp, best),
        "action_losses": partial(am.action_losses, mdp, best),
        "simulate 1e5 steps": partial(am.simulate, mdp, best, 10**5),
        "verify": partial(am.verify, mdp, best),
        "report": partial(am.report, best, folder / "report.html", model=mdp),
    }


def main(folder):
    print(f"{'Command, on a small file':28}{'seconds':>9}{'target':>8}")
    met = True
    for name, work, repeats, target in commands(folder):
        taken = best_time(work, repeats)
        met &= taken < target
        print(f"{name:28}{taken:9.2f}{target:8}  {'met' if taken < target else 'MISSED'}", flush=True)
    columns = [
        {name: best_time(work, 2) for name, work in explanations(build(), folder).items()} for build in MODELS.values()
    ]
    print(f"\n{'Library, in milliseconds':28}" + "".join(f"{name:>13}" for name in MODELS))
    for name in columns[0]:
        print(f"{name:28}" + "".join(f"{1000 * column[name]:13,.1f}" for column in columns))
    return met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch)))
