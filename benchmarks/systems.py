"""Large systems, from rules to answer: Zipkin's 32 optima, and a race with mdpax and DynaPlex on their own problems.

    python benchmarks/systems.py [--peers PYTHON] [WORD ...]

PYTHON is an interpreter that has mdpax and dynaplex. Each run is a fresh process, timed from after its imports, so it
includes whatever the library compiles. Every solver is asked for an interval, or a span, of 1e-4.
"""

import argparse
import json
import subprocess
import sys

ZIPKIN = {  # the published costs at lead times 1 to 4, by demand and penalty
    ("poisson", 4): (4.04, 4.40, 4.60, 4.73),
    ("poisson", 9): (5.44, 6.09, 6.53, 6.84),
    ("poisson", 19): (6.68, 7.66, 8.36, 8.89),
    ("poisson", 39): (7.84, 9.11, 10.04, 10.79),
    ("geometric", 4): (9.82, 10.24, 10.47, 10.61),
    ("geometric", 9): (14.51, 15.50, 16.14, 16.58),
    ("geometric", 19): (19.22, 20.89, 22.06, 22.95),
    ("geometric", 39): (23.87, 26.21, 27.96, 29.36),
}

TIMED = """
import json, time
{imports}
wall, cpu = time.perf_counter(), time.process_time()
{run}
print(json.dumps([float(answer), time.perf_counter() - wall, time.process_time() - cpu]))
"""
IMPORTS = {
    "anchormdp": "import scipy.stats; from anchormdp import solve, gallery",
    "mdpax": "import jax; jax.config.update('jax_enable_x64', True); from mdpax import problems, solvers",
    "DynaPlex": "import dynaplex; from dynaplex.models.lost_sales import LostSalesMDP, DiscreteDist",
}


def de_moor(lifetime, lead):
    """The answer is the order in the empty state: mdpax stops on the span, so its values lack a constant."""
    ours = f"gallery.ageing_stock({lifetime}, {lead}, issue='fifo')"
    settings = f"max_useful_life={lifetime}, lead_time={lead}, issue_policy='fifo'"
    theirs = f"problems.DeMoorSingleProductPerishable({settings})"
    return {
        "anchormdp": f"answer = solve({ours}, discount=0.99, tol=1e-4).policy[0]",
        "mdpax": f"answer = solvers.ValueIteration({theirs}, gamma=0.99, epsilon=1e-4, verbose=0).solve().policy[0, 0]",
    }


def hendrix(lifetime, demands, orders):
    theirs = (
        f"problems.HendrixTwoProductPerishable(max_useful_life={lifetime}, demand_poisson_mean_a={demands[0]}, "
        f"demand_poisson_mean_b={demands[1]}, max_order_quantity_a={orders[0]}, max_order_quantity_b={orders[1]})"
    )
    return {
        "anchormdp": f"answer = solve(gallery.two_perishables({lifetime}, {demands}, {orders}), tol=1e-4).value[0]",
        "mdpax": f"answer = solvers.RelativeValueIteration({theirs}, epsilon=1e-4, verbose=0).solve().info.gain",
    }


def lost_sales(lead, penalty):
    theirs = f"LostSalesMDP(p={penalty}.0, h=1.0, leadtime={lead}, demand_dist=DiscreteDist.poisson(5.0))"
    return {
        "anchormdp": f"answer = solve(gallery.lead_time({lead}, {penalty}), tol=1e-4).value[0]",
        "DynaPlex": f"answer = dynaplex.ExactSolver({theirs}, epsilon=1e-4).solve().cost",
    }


RACES = {
    "De Moor, life 3, lead 2": de_moor(3, 2),
    "De Moor, life 4, lead 2": de_moor(4, 2),
    "Hendrix, life 2": hendrix(2, (5.0, 5.0), (10, 10)),
    "Hendrix, life 2, orders 14 and 6": hendrix(2, (7.0, 3.0), (14, 6)),
    "lost sales, lead 4, penalty 39": lost_sales(4, 39),
    "lost sales, lead 5": lost_sales(5, 4),
    "lost sales, lead 6": lost_sales(6, 4),
}


def zipkin():
    import anchormdp as am

    for (demand, penalty), costs in ZIPKIN.items():
        models = (am.gallery.lead_time(lead, penalty, demand=demand) for lead in (1, 2, 3, 4))
        found = [am.solve(model, tol=1e-5).value[0] for model in models]
        cells = [f"{ours:.4f} ({theirs:.2f})" for ours, theirs in zip(found, costs, strict=True)]
        print(f"{demand:9} {penalty:2}", *cells, sep="  ", flush=True)


def race(name, peers):
    for library, run in RACES[name].items():
        if python := sys.executable if library == "anchormdp" else peers:
            program = TIMED.format(imports=IMPORTS[library], run=run)
            printed = subprocess.run([python, "-c", program], stdout=subprocess.PIPE, text=True, check=True).stdout
            answer, wall, cpu = json.loads(printed.splitlines()[-1])
            print(f"{name:33} {library:9} {answer:8.4f} {wall:7.2f} s {cpu:7.2f} s of CPU", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("words", nargs="*", help="run only the cases whose names hold one of these")
    given = parser.parse_args()
    for name in ("Zipkin", *RACES):
        if not given.words or any(word in name for word in given.words):
            zipkin() if name == "Zipkin" else race(name, given.peers)


if __name__ == "__main__":
    main()
