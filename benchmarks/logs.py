"""Systems with known models, and ways of running them that leave misleading records.

`python benchmarks/logs.py PATH` writes the records of examples/fleet_inspections.csv.
"""

import sys

import numpy as np
import polars as pl

import anchormdp as am

JOBS = ["run", "service", "rebuild"]


def truck_month(condition, job):
    """Return a month's (probability, next condition, mean cost). Condition 1 is as new, and 5 is broken down."""
    after = {"run": condition, "service": max(condition - 1, 1), "rebuild": 1}[job]
    cost = (150, 220, 420, 900, 2600)[after - 1] + {"run": 0, "service": 450, "rebuild": 2400}[job]
    return [(chance, min(after + wear, 5), cost) for chance, wear in ((0.72, 0), (0.22, 1), (0.05, 2), (0.01, 4))]


def fleet():
    return am.MDP.from_function(truck_month, states=range(1, 6), actions=JOBS, minimize=True)


def depot(state, sizes, totals, rng):
    """The depot's habit: it waits until a truck is in a poor way."""
    habit = ([0.97, 0.03, 0], [0.9, 0.1, 0], [0.78, 0.2, 0.02], [0.45, 0.3, 0.25], [0.05, 0.15, 0.8])[state]
    return int(np.searchsorted(np.cumsum(habit), rng.random()))


def at_random(state, sizes, totals, rng):
    return rng.integers(len(sizes))


def chasing_luck(state, sizes, totals, rng):
    """Try each action twice, and then mostly take the one that has paid best so far, in any unit."""
    if sizes.min() < 2:
        return int(sizes.argmin())
    return rng.integers(len(sizes)) if rng.random() < 0.03 else int((totals / sizes).argmax())


def random_model(states, actions, spread, seed):
    """Return a model with three successors a pair, whose mean rewards lie within `spread` of a half."""
    rng, P = np.random.default_rng(seed), np.zeros((states * actions, states))
    for pair, row in enumerate(P):
        onward = (pair // actions + 1) % states  # so that every policy comes back to every state
        np.add.at(row, [onward, *rng.choice(states, 2)], rng.dirichlet(np.full(3, 2.0)))
    return am.MDP.from_pairs(np.repeat(np.arange(states), actions), P, 0.5 + rng.uniform(-spread, spread, len(P)))


def rare_fall():
    """Return a model whose better-paying action seldom, and then for long, leads to a state that pays nothing."""
    P = [[1, 0], [0.998, 0.002], [0.004, 0.996], [0.004, 0.996]]
    return am.MDP.from_pairs([0, 0, 1, 1], P, [0.7, 0.8, 0, 0])


def coin(mean, rng):
    return float(rng.random() < mean)


def invoice(mean, rng):
    return round(mean * rng.uniform(0.4, 1.6))


def record(model, behaviour, pay, units, steps, seed, stop=None):
    """Return the transitions of so many units, which run side by side. They end early once `stop(sizes, totals)`."""
    rng, first, rows = np.random.default_rng(seed), model.space.state_ptr.tolist(), []
    sums, means = np.cumsum(model.P.toarray(), axis=1), model.reward.tolist()
    at, (sizes, totals) = [0] * units, np.zeros((2, model.n_pairs))
    for time in range(steps):
        for unit, state in enumerate(at):
            own = slice(first[state], first[state + 1])
            pair = first[state] + behaviour(state, sizes[own], totals[own], rng)
            amount, at[unit] = pay(means[pair], rng), int(sums[pair, :-1].searchsorted(rng.random(), "right"))
            sizes[pair], totals[pair] = sizes[pair] + 1, totals[pair] + amount
            rows.append((unit, time, *model.space.labels(pair), amount, model.states[at[unit]]))
        if stop and stop(sizes, totals):
            break
    amount = "cost" if model.minimize else "reward"
    return pl.DataFrame(rows, schema=["unit", "time", "state", "action", amount, "next_state"], orient="row")


if __name__ == "__main__":
    record(fleet(), depot, invoice, units=80, steps=60, seed=0).select(
        truck=pl.format("T{}", pl.col("unit") + 101),
        date=pl.date(2020 + pl.col("time") // 12, pl.col("time") % 12 + 1, 1),
        condition="state",
        job="action",
        cost="cost",
    ).write_csv(sys.argv[1])
