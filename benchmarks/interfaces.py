"""What a user waits for around a solve: starting up, a whole command, building, and explaining the answer.

python benchmarks/interfaces.py [commands] [large] [library] [decisions] [--cpu]

Words select tables. `--cpu` counts processor time, which a busy machine disturbs less.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import anchormdp as am

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
TABLE, SIMULATOR = EXAMPLES / "machine_replacement.csv", EXAMPLES / "stock_room.py"
MODELS = {
    "queue 101": lambda: am.gallery.service_rate(100),
    "queue 1e6": lambda: am.gallery.service_rate(10**6),
    "tandem 250k": lambda: am.gallery.tandem(499),
    "garnet 1e6": lambda: am.gallery.garnet(10**6, 4, 5),
}


FLEET = ("--column", "state=condition", "--column", "action=job", "--cost-range", "0", "5000")
SHOP = """
import numpy as np
import anchormdp as am

def day(stock, order, demand):
    left = np.maximum(stock + order - demand, 0)
    return left, {{"stock": left + 4 * (order > 0), "shortage": np.maximum(demand - stock - order, 0)}}

def reorder(stock, low, high):
    return high - stock if stock <= low else 0

system = am.System(
    day, outcomes=13, actions=13, states={shelf} + 1, available=lambda stock, order: stock + order <= {shelf},
    minimize=True, vectorized=True,
)
model = system.with_law(np.full(13, 1 / 13))
"""
WEIGHED = ("--objective", "stock", "--objective", "shortage=6")


def processor_time():
    return time.process_time() + os.times().children_user + os.times().children_system


def best_time(work, repeats):
    clock, seconds = processor_time if "--cpu" in sys.argv else time.perf_counter, []
    for _ in range(repeats):
        began = clock()
        work()
        seconds.append(clock() - began)
    return min(seconds)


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
    yield "simplify", partial(command, "simplify", TABLE, "--depth", "1"), 3, None
    yield "learn, 4,800 records", partial(command, "learn", EXAMPLES / "fleet_inspections.csv", *FLEET), 3, None
    for name, *arguments in shop_commands(folder, 12, EXAMPLES / "demand.csv"):
        yield name, partial(command, *arguments), 3, None


def shop_commands(folder, shelf, history):
    (shop := folder / f"shop{shelf}.py").write_text(SHOP.format(shelf=shelf))
    yield "solve a System", "solve", shop, *WEIGHED
    yield "solve under a limit", "solve", shop, "--objective", "stock", "--at-most", "shortage=0.5"
    yield "tradeoff", "tradeoff", shop, "shortage", "--objective", "stock"
    yield "simplify a System", "simplify", shop, *WEIGHED
    yield "tune", "tune", shop, "reorder", "low=0..7", "high=8..12", *WEIGHED
    yield "learn from a history", "learn", shop, "--history", history, "--outcome", "demand", *WEIGHED


def large_commands(folder):
    """On a model of a million states, a log and a history of a million rows, and a system of 10,000 states."""
    command, rng, size = partial(python, "-m", "anchormdp"), np.random.default_rng(0), 10**6
    model, best, log, history = (folder / name for name in ("queue.npz", "queue_best.npz", "log.csv", "history.csv"))
    am.save(MODELS["queue 1e6"](), model)
    pl.DataFrame({"demand": rng.binomial(12, 0.25, size)}).write_csv(history)
    state, action = rng.integers(100, size=size), rng.integers(3, size=size)
    following = (state + rng.integers(-1, 3, size) - action).clip(0, 99)
    pl.DataFrame({"state": state, "action": action, "next_state": following, "cost": state + action}).write_csv(log)
    for name, *arguments in (
        ("solve --output", "solve", model, "-o", best),
        ("solve --json", "solve", model, "--json"),
        ("solve --report", "solve", model, "--report", folder / "queue.html"),
        ("evaluate", "evaluate", model, best),
        ("solve --output, a table", "solve", model, "-o", folder / "queue.csv"),
        ("evaluate a table", "evaluate", model, folder / "queue.csv"),
        ("inspect", "inspect", model),
        ("verify", "verify", model, best),
        ("learn from records", "learn", log, "--cost-range", "0", "101"),
        *shop_commands(folder, 9999, history),
    ):
        yield name, partial(command, *arguments), 2, None


def explanations(mdp, folder):
    best = am.solve(mdp)
    return {
        "from_pairs": partial(am.MDP.from_pairs, mdp.space.state, mdp.P, mdp.reward),
        "solve": partial(am.solve, mdp),
        "evaluate": partial(am.evaluate, mdp, best),
        "summary": best.summary,
        "to_frame": best.to_frame,
        "to_grid": best.to_grid,
        "to_dict and json.dumps": lambda: json.dumps(best.to_dict()),
        "save as JSON": partial(am.save, best, folder / "best.json"),
        "inspect, without H": partial(am.inspect, mdp, span=False),
        "occupancy": partial(am.occupancy, mdp, best),
        "action_losses": partial(am.action_losses, mdp, best),
        "simulate 1e5 steps": partial(am.simulate, mdp, best, 10**5),
        "verify": partial(am.verify, mdp, best),
        "report": partial(am.report, best, folder / "report.html", model=mdp),
    }


def decisions(shelf):
    """The same work as `shop_commands`, without the start of a process."""
    shop = {}
    exec(SHOP.format(shelf=shelf), shop)
    model, weighed = shop["model"], {"objective": {"stock": 1, "shortage": 6}}
    history = np.random.default_rng(0).binomial(12, 0.25, 60 * shelf)
    return {
        "build a System": partial(exec, SHOP.format(shelf=shelf), {}),
        "solve, with its measures": lambda: dict(am.solve(model, **weighed).measures),
        "solve under a limit": partial(am.solve, model, objective="stock", at_most={"shortage": 0.5}),
        "tradeoff": partial(am.tradeoff, model, "stock", "shortage"),
        "simplify": partial(am.simplify, model, am.solve(model, **weighed)),
        "tune": partial(am.tune, model, shop["reorder"], low=range(8), high=range(8, 13), **weighed),
        "learn from a history": lambda: am.learn(shop["system"].with_history(history), **weighed),
    }


def print_commands(title, cases):
    """Return whether every target is met."""
    print(f"\n{title:28}{'seconds':>9}{'target':>8}")
    met = True
    for name, work, repeats, target in cases:
        taken = best_time(work, repeats)
        met &= target is None or taken < target
        verdict = "" if target is None else f"{target:8}  {'met' if taken < target else 'MISSED'}"
        print(f"{name:28}{taken:9.2f}{verdict}", flush=True)
    return met


def print_calls(title, columns):
    """`columns` yields each heading with its calls by name. Quick calls are repeated more."""
    times = {}
    for heading, calls in columns:
        for name, work in calls.items():
            taken = best_time(work, 2)
            times.setdefault(name, {})[heading] = taken if taken > 0.05 else best_time(work, 20)
    print(f"\n{title + ', in milliseconds':28}" + "".join(f"{heading:>14}" for heading in next(iter(times.values()))))
    for name, row in times.items():
        print(f"{name:28}" + "".join(f"{1000 * taken:14,.2f}" for taken in row.values()), flush=True)


def main(folder):
    chosen, met = set(sys.argv[1:]) - {"--cpu"} or {"commands", "large", "library", "decisions"}, True
    if "commands" in chosen:
        met = print_commands("Command, on a small file", commands(folder))
    if "large" in chosen:
        print_commands("Command, on a large file", large_commands(folder))
    if "library" in chosen:
        print_calls("Library", ((name, explanations(build(), folder)) for name, build in MODELS.items()))
    if "decisions" in chosen:
        print_calls("Decisions", ((f"{shelf + 1:,} states", decisions(shelf)) for shelf in (12, 9999)))
    return met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch)))
