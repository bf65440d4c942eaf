"""A depot inspects each truck once a month. When should one be serviced, and when rebuilt?

The records are synthetic. A truck's condition runs from 1, as new, to 5, broken down.
Run this file, or: anchormdp learn examples/fleet.py --baseline behaviour
"""

from pathlib import Path

import anchormdp as am

log = am.Log(
    Path(__file__).with_name("fleet_inspections.csv"),
    columns={"state": "condition", "action": "job"},
    states=range(1, 6),
    cost_range=(0, 5000),  # no month can cost more, by the workshop's contract
)


def handbook(condition):
    """The maker's advice."""
    return "rebuild" if condition >= 4 else "run"


if __name__ == "__main__":
    best = am.learn(log)
    print(best, end="\n\n")
    print(am.compare(log, {"today": log.behaviour, "handbook": handbook, "learned": best}))
    am.report(best, "fleet.html", model=log, baseline=log.behaviour, title="Servicing the fleet")
