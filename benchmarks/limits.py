"""`solve` under limits, beside HiGHS and Storm: python benchmarks/limits.py [WORD ...]

Only the solve is timed, after a warm-up. HiGHS gets the linear program, and Storm a `multi(... [LRA])` query at its
default precision of 1e-4; ours is 1e-6 of the value, and proved. A peer runs in a process of its own, and is stopped
after LIMIT seconds, which then stand for its time.
"""

import sys
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from measuring import report, timed
from scipy.sparse import csr_array, vstack

import anchormdp as am
from anchormdp import gallery

GATHERING = Path(__file__).resolve().parents[2] / "shared" / "formats" / "drn" / "resource_gathering.drn"
LIMIT = 20.0


def queues(capacity):
    """Two queues in series: the least effort that keeps a mean of 6 jobs."""
    size, speeds = capacity + 1, np.array([(a, b) for a in (0.6, 1.1, 1.6) for b in (0.6, 1.1, 1.6)])
    state, rates = np.repeat(np.arange(size**2), len(speeds)), np.tile(speeds, (size**2, 1))
    first, second = np.divmod(state, size)
    arrived, passed = state + size * (first < capacity), state + (1 - size) * ((first > 0) & (second < capacity))
    chances = np.c_[np.ones(len(state)), rates, 3.3 - rates.sum(1)] / 4.3
    places = np.repeat(np.arange(len(state)), 4), np.c_[arrived, passed, state - (second > 0), state].ravel()
    costs = {"effort": (rates**2).sum(1), "jobs": 1.0 * (first + second)}
    return am.MDP.from_pairs(state, csr_array((chances.ravel(), places)), cost=costs), "effort", {"jobs": 6}


def garnet(states, limits):
    plain = gallery.garnet(states, 4, 5)
    costs = dict(zip("abc", np.random.default_rng(0).random((3, plain.n_pairs)), strict=True))
    return am.MDP.from_pairs(plain.space.state, plain.P, cost=costs), "a", dict.fromkeys("bc"[:limits], 0.4)


def gathering():
    """A benchmark of Storm's: the most gold at 0.05 gems a step. As costs, each is 1 less its amount."""
    mdp = am.load(GATHERING)
    costs = {name: 1 - mdp.measures[f"rew_{name}"].reward for name in ("gold", "gem")}
    return am.MDP.from_pairs(mdp.space.state, mdp.P, cost=costs), "gold", {"gem": 0.95}


CASES = {
    "queues 100": lambda: queues(9),
    "queues 900": lambda: queues(29),
    "queues 10,000": lambda: queues(99),
    "Garnet 200, one limit": lambda: garnet(200, 1),
    "Garnet 200, two limits": lambda: garnet(200, 2),
    "Garnet 10,000, one limit": lambda: garnet(10_000, 1),
    "Garnet 10,000, two limits": lambda: garnet(10_000, 2),
}
CASES |= {"resource gathering 94": gathering} if GATHERING.exists() else {}
LARGE = {"queues 90,000": lambda: queues(299), "Garnet 100,000, two limits": lambda: garnet(100_000, 2)}


def highs(mdp, objective, limits):
    from scipy.optimize import linprog

    leaving = csr_array((np.ones(mdp.n_pairs), (mdp.space.state, np.arange(mdp.n_pairs))))
    balance = vstack([np.ones((1, mdp.n_pairs)), leaving - mdp.P.T]), np.eye(1, mdp.n_states + 1)[0]
    costs = [mdp.measures[name].reward for name in (objective, *limits)]
    return lambda: linprog(costs[0], costs[1:], list(limits.values()), *balance).fun


def storm(mdp, objective, limits):
    from tempfile import TemporaryDirectory

    import stormpy

    with TemporaryDirectory() as folder:
        am.save(replace(mdp, initial=np.array([0]), minimize=False), f"{folder}/model.drn")
        model = stormpy.build_model_from_drn(f"{folder}/model.drn")
    bounds = ", ".join(f'R{{"{name}"}}<={amount} [LRA]' for name, amount in limits.items())
    query = stormpy.parse_property(f'multi(R{{"{objective}"}}min=? [LRA], {bounds})')
    return lambda: stormpy.model_checking(model, query).get_value(0)


def race(peer, case, pipe):
    peer(*garnet(20, 1))()
    run = peer(*CASES[case]())
    pipe.send("loaded")
    value, seconds = timed(run)
    pipe.send((value, seconds if seconds > 1 else min(seconds, timed(run, 2)[1])))


def peer_time(peer, case):
    """The peer's value and time; no value if it was stopped."""
    context = get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=race, args=(peer, case, theirs))
    process.start()
    theirs.close()
    ours.recv()
    result = ours.recv() if ours.poll(LIMIT) else (None, LIMIT)
    process.kill()
    process.join()
    return result


def main(words):
    for case, make in (CASES | LARGE).items():
        if words and not any(word in case for word in words):
            continue
        mdp, objective, limits = make()

        def solve(mdp=mdp, objective=objective, limits=limits):
            return am.solve(mdp, objective=objective, at_most=limits)

        best, seconds = timed(solve, 1 if case in LARGE else 3)
        priced = {objective: 1} | {limit.measure: limit.price for limit in best.limits}
        plain = timed(lambda mdp=mdp, priced=priced: am.solve(mdp, objective=priced), 2)[1]
        detail = f"{best.value[0]:.6f}; {best.iterations} columns; {seconds / plain:.0f} times one solve at its prices"
        report(f"{case}: seconds", seconds, detail=detail)
        for name, peer, least in (("HiGHS", highs, 10), ("Storm", storm, 2)) if case in CASES else ():
            value, theirs = peer_time(peer, case)
            detail = "stopped, so at least that" if value is None else f"{value:.6f} in {theirs:.3g} s"
            target = least if name == "Storm" or mdp.n_states >= 10_000 else None
            report(f"  times faster than {name}", theirs / seconds, least=target, detail=detail)


if __name__ == "__main__":
    main(sys.argv[1:])
