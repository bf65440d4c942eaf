"""Under the average, joining a mixture's recurrent classes by rare crossings, so that one policy can visit all."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Flags, Floats
from anchormdp.core.policies import chosen_pairs
from anchormdp.model.structure import distances_to, steer, strong_components
from anchormdp.planning.constrained.occupation import ConstrainedProblem, Flow

_MOST_TIME = 0.01  # the share of time that may go on crossing, where that costs nothing


def with_crossings(problem: ConstrainedProblem, policy: Floats, flow: Flow, room: Floats) -> tuple[Flow, float] | None:
    """Return the flow with tours through the classes that share an end component, and the time from tour to tour.

    No value changes by more than its `room`. The result is None if no classes share one, or there is no room.
    """
    time = problem.time(flow.lasting)
    classes, change, rate = strong_components(problem.mdp.rows, policy > 0).of, np.zeros(len(policy)), 0.0
    for end in np.unique(problem.ends.of[time > 0]):
        inside = (problem.ends.of == end) & (time > 0)
        if len(numbers := np.unique(classes[inside])) > 1:
            tour = _tour(problem, policy, [classes == number for number in numbers])
            rate = max(rate, 1 / (length := problem.time(tour).sum()))
            change += tour * time[inside].sum() / length - flow.lasting * inside[problem.space.state]
    shift = Flow(np.zeros(len(policy)), change)
    harm = problem.values(shift) * np.append(-1.0, np.ones(len(room) - 1))
    share = float(np.min(room[harm > 0] / harm[harm > 0], initial=_MOST_TIME))
    return (flow.plus(share, shift), 1 / (share * rate)) if share * rate > 0 else None


def _tour(problem: ConstrainedProblem, policy: Floats, classes: list[Flags]) -> Floats:
    """Return how often each pair is taken on a round trip that leaves each class at its state nearest to the next."""
    rows, inside, state = problem.mdp.rows, problem.ends.inside, problem.space.state
    following, gates = classes[1:] + classes[:1], []
    for here, there in zip(classes, following, strict=True):
        nearest = np.flatnonzero(here)[distances_to(rows, there, inside)[here].argmin()]
        gates.append(np.arange(len(here)) == nearest)
    tour = np.zeros(len(policy))
    for here, there, gate, next_gate in zip(classes, following, gates, gates[1:] + gates[:1], strict=True):
        onward = problem.sure(steer(rows, there, inside, chosen_pairs(problem.space, policy)))
        leg = np.where(((here & ~gate) | there)[state], policy, onward)
        stops = next_gate | (problem.ends.of != problem.ends.of[gate.argmax()])
        tour += problem.flow_until(stops, leg, gate.astype(float))
    return tour
