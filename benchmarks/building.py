"""How fast models are built: from arrays, from functions, and again along a parameter sweep.

Run from the repository root: python benchmarks/building.py [POINTS]
"""

import sys
import tracemalloc

import numpy as np
from measuring import report, timed

import anchormdp as am
from anchormdp import gallery

SIDE = 500
RATES = [(first, second) for first in (1.2, 2.0) for second in (1.2, 2.0)]


def from_arrays(name, mdp):
    state, P, reward, vector = mdp.space.state, mdp.P.copy(), mdp.reward.copy(), np.ones(mdp.n_states)
    _, build = timed(lambda: am.MDP.from_pairs(state, P, reward), 5)
    _, copy = timed(lambda: (state.copy(), P.copy(), reward.copy()), 5)
    _, backup = timed(lambda: np.maximum.reduceat(reward + P @ vector, mdp.space.state_ptr[:-1]), 5)
    detail = f"{mdp.n_transitions:,} nonzeros in {1000 * build:.0f} ms"
    report(f"from_pairs, {name}: SciPy backups beyond one copy", (build - copy) / backup, 5, detail=detail)
    tracemalloc.start()
    am.MDP.from_pairs(state, P, reward)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    size = sum(array.nbytes for array in (*mdp.rows, mdp.reward, mdp.space.action))
    report(f"from_pairs, {name}: peak memory over the model's", peak / size, 1.5)


def tandem_events(arrival, side=SIDE):
    def events(state, rates):
        first, second = state
        yield arrival, (np.minimum(first + 1, side - 1), second), 0
        yield rates[0] * ((first > 0) & (second < side - 1)), (first - 1, second + 1), 0
        yield rates[1] * (second > 0), (first, second - 1), 0

    return events


def tandem(side, **options):
    def cost_rate(state, rates):
        return state[0] + 1.5 * state[1] + 2 * (rates[0] ** 2 + rates[1] ** 2)

    return am.MDP.from_rates(tandem_events(1.0, side), actions=RATES, cost_rate=cost_rate, **options)


def from_functions():
    for name, side, most, options in (
        ("vectorized, states listed", 920, 5, {"vectorized": True, "shape": (920, 920)}),
        ("vectorized, exploring", 920, 5, {"vectorized": True, "start": [(0, 0)]}),
        ("plain, exploring", 290, None, {"start": [(0, 0)]}),
    ):
        tandem(3, vectorized="vectorized" in options, start=[(0, 0)])  # compile first
        mdp, seconds = timed(lambda side=side, options=options: tandem(side, **options))
        report(f"from_rates, {name}: seconds", seconds, most, detail=f"{mdp.n_transitions:,} transitions")


def sweep(points):
    """The arrival rate from 0.9 to 1.1. The cold figure is scaled up from every tenth point."""
    am.solve(tandem(30, vectorized=True, shape=(30, 30)))  # compile first
    queue = tandem(SIDE, vectorized=True, shape=(SIDE, SIDE))
    best, replacing, warm, cold = None, 0.0, 0.0, []
    for point, arrival in enumerate(np.linspace(0.9, 1.1, points)):
        events = tandem_events(arrival)
        queue, seconds = timed(lambda queue=queue, events=events: queue.replace(events=events, vectorized=True))
        replacing += seconds
        best, seconds = timed(lambda queue=queue, best=best: am.solve(queue, start=best))
        warm += seconds
        if point % 10 == 0:
            again, seconds = timed(lambda queue=queue: am.solve(queue))
            assert (again.lower <= best.upper).all() and (best.lower <= again.upper).all()
            cold.append(seconds)
    name = f"{points}-point sweep of {queue.n_states:,} states"
    report(f"{name}: seconds replacing", replacing)
    report(f"{name}: seconds solving, warm", warm)
    report(f"{name}: seconds solving, cold", points * np.mean(cold), detail=f"scaled from {len(cold)} points")
    report(f"{name}: warm over cold", warm / (points * np.mean(cold)), 1)


if __name__ == "__main__":
    from_arrays("Garnet", gallery.garnet(250_000, 4, 20))
    from_arrays("inventory", gallery.lost_sales(4000, 20, max_order=99))
    from_arrays("grid", gallery.grid(1000))
    from_functions()
    sweep(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
