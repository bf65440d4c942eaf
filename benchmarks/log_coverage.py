"""How often results from logs are false, and how good their policies are.

    python benchmarks/log_coverage.py [SEEDS] [WORD]

For each kind of log it counts the false intervals, losses and differences, the share of approximate intervals that
hold the policy's value and its lead over the log's behaviour, and the warnings of an incomplete state, all of which are
false alarms here. The last column is the policy's mean loss over that of counting and solving.
"""

import sys
import warnings
from functools import partial

import numpy as np
from logs import at_random, chasing_luck, coin, depot, fleet, invoice, random_model, rare_fall, record

import anchormdp as am


def looks_good(sizes, totals):
    """Stop recording as soon as the rewards have run two standard errors above a half."""
    return sizes.sum() >= 200 and totals.sum() - sizes.sum() / 2 > np.sqrt(sizes.sum())


def with_rare_fall(seed):
    return rare_fall()


def as_recorded(rows):
    return rows


def by_inspection(rows):
    return rows.drop("next_state").sample(fraction=1, shuffle=True, seed=0)


def by_reward(rows):
    return rows.drop("unit", "time").sort("reward")


EQUAL, NEAR, WIDE = (partial(random_model, *shape) for shape in ((3, 6, 0), (4, 4, 0.15), (20, 3, 0.4)))
CASES = {  # name: (model of a seed, behaviour, units, steps, when to stop, the table's form, criterion)
    "fleet, 20 trucks, 2 years": (lambda _: fleet(), depot, 20, 24, None, by_inspection, {}),
    "fleet, 60 trucks, 5 years": (lambda _: fleet(), depot, 60, 60, None, by_inspection, {}),
    "fleet, horizon 12": (lambda _: fleet(), depot, 60, 60, None, by_inspection, {"horizon": 12}),
    "random actions, 20 states": (WIDE, at_random, 1, 1500, None, as_recorded, {}),
    "chasing luck, equal actions": (EQUAL, chasing_luck, 1, 2000, None, as_recorded, {}),
    "chasing luck, stopping when ahead": (EQUAL, chasing_luck, 1, 2000, looks_good, as_recorded, {}),
    "chasing luck, 25 units": (NEAR, chasing_luck, 25, 160, None, as_recorded, {}),
    "chasing luck, discount 0.9": (NEAR, chasing_luck, 1, 4000, None, as_recorded, {"discount": 0.9}),
    "chasing luck, sorted by reward": (NEAR, chasing_luck, 1, 4000, None, by_reward, {}),
    "a rare fall": (with_rare_fall, at_random, 1, 1500, None, as_recorded, {}),
}


def trial(case, seed):
    """Return what one log shows, in the order of the printed columns, and the two policies' losses."""
    make, behaviour, units, steps, stop, form, criterion = case
    model = make(seed)
    listed = make is with_rare_fall  # otherwise the bounds are for the system that never falls, if the log shows none
    sign, amounts = (-1, {"cost_range": (0, 8000)}) if model.minimize else (1, {"reward_range": (0, 1)})
    rows = record(model, behaviour, invoice if model.minimize else coin, units, steps, seed, stop)
    with warnings.catch_warnings(record=True) as alarms:
        warnings.simplefilter("always")
        log = am.Log(form(rows), states=model.states if listed else None, start=model.states[0], **amounts)
    found = am.learn(log, **criterion)
    change = am.compare(log, {"today": log.behaviour, "learned": found}, **criterion)

    def truth(policy):
        """Return the true value from the first state. In a state that the log never shows, take the first action."""
        rules = [am.Policy.of(log, policy).at(step) for step in range(criterion.get("horizon", 1))]
        plan = [
            {s: rule.probabilities(s) if s in log.states else model.actions[0] for s in model.states} for rule in rules
        ]
        return am.evaluate(model, plan if "horizon" in criterion else plan[0], **criterion).value[0]

    own, today, counted = truth(found), truth(log.behaviour), truth(am.solve(log.model(), **criterion))
    offered = {state: log.space.actions_of(number) for number, state in enumerate(log.states)}
    pairs = map(model.space.labels, range(model.n_pairs))
    tried = np.array([action in offered.get(state, [action]) for state, action in pairs])
    among_tried = am.MDP.from_pairs(model.space.state[tried], model.P[tried], sign * model.reward[tried])
    best, optimum = sign * am.solve(among_tried, **criterion).value[0], am.solve(model, **criterion).value[0]
    lead, approximate = change.difference("learned"), change["learned"].details
    slack = 1e-6 * abs(best)
    return (
        not (found.lower[0] - slack <= min(own, best) and max(own, best) <= found.upper[0] + slack),
        sign * (best - own) > found.loss + slack,
        not lead.lower[0] - slack <= own - today <= lead.upper[0] + slack,
        found.details["approximate_lower"] <= own <= found.details["approximate_upper"],
        approximate["approximate_difference_lower"] <= own - today <= approximate["approximate_difference_upper"],
        bool(alarms),
        sign * (optimum - own),
        sign * (optimum - counted),
    )


def main(seeds=200, word=""):
    print(f"{'log':36}false: interval  loss  lead   covered: value  lead  alarms  loss/counting   ({seeds} seeds)")
    for name, case in CASES.items():
        if word in name:
            *false, value, lead, alarms, ours, theirs = np.sum([trial(case, seed) for seed in range(int(seeds))], 0)
            covered = f"{value / int(seeds):17.0%}{lead / int(seeds):6.0%}"
            ratio = f"{ours / theirs:.2f}" if theirs > 1e-3 else "-"
            print(
                f"{name:36}{false[0]:15.0f}{false[1]:6.0f}{false[2]:6.0f}{covered}{alarms:8.0f}{ratio:>15}", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
