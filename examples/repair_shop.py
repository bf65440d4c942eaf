"""A repair shop in continuous time. How many mechanics should work, given the number of jobs in the shop?

Run this file, or: anchormdp solve examples/repair_shop.py
"""

import anchormdp as am

ARRIVALS, REPAIRS = 4.0, 1.5  # jobs per hour; repairs per mechanic and hour
WAGE, WAITING, TURNED_AWAY = 40.0, 2.0, 300.0  # per mechanic and hour; per job and hour; per job
CAP = 30  # the real queue has no limit, but a model needs one


def mechanics(jobs):
    return range(min(jobs, 4) + 1)


def events(jobs, working):
    """(rate, next state, lump cost) for each thing that can happen next."""
    yield (ARRIVALS, jobs + 1, 0) if jobs < CAP else (ARRIVALS, jobs, TURNED_AWAY)
    yield REPAIRS * working, jobs - 1, 0


def hourly_cost(jobs, working):
    overtime = 0.5 * max(working - 2, 0)
    return WAITING * jobs + WAGE * (working + overtime)


model = am.MDP.from_rates(events, actions=mechanics, start=[0], cost_rate=hourly_cost)

if __name__ == "__main__":
    best = am.solve(model)
    print(best)
    # The bounds speak of the capped queue. They say much about the real one only if the cap is seldom reached.
    print(f"Share of time at the cap of {CAP} jobs: {am.occupancy(model, best)[CAP]:.2g}")
