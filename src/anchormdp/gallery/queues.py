"""Controlled queues with Poisson arrivals and exponential services.

By default each is uniformised to discrete time, and a step pays the rate of reward. The average per step is then
the average per unit of time of the same queue with `continuous=True`.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from itertools import product
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.checks import check_count, check_number
from anchormdp.core.labels import TupleLabels
from anchormdp.gallery.tabulation import branches, column, tabulate
from anchormdp.model.arguments import labels
from anchormdp.model.mdp import MDP


def admission(
    capacity: int = 20,
    arrival: float = 1.0,
    service: float = 1.0,
    *,
    reward: float = 10.0,
    holding: float = 1.0,
    continuous: bool = False,
) -> MDP:
    """Return the control of admission to an M/M/1 queue.

    Parameters
    ----------
    capacity
        The most customers present.
    arrival, service
        The rates of arrivals and of services.
    reward
        What an admitted customer pays.
    holding
        The cost of each customer present, per unit of time.
    continuous
        Whether time is continuous. Otherwise the queue is uniformised to steps, with the same average.

    Returns
    -------
    MDP
        The state is the number present, and the action is to "refuse" or "admit" the next arrival.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.solve(am.gallery.admission()).action(0)
    'admit'
    """
    capacity = check_count("capacity", capacity)
    arrival, service = check_number("arrival", arrival), check_number("service", service)
    length = column(capacity + 1)
    admitted = np.array([0.0, arrival])
    events = [(service, np.maximum(length - 1, 0)), (admitted, np.minimum(length + 1, capacity))]
    available = (length < capacity) | (admitted == 0)
    income = reward * admitted - holding * length
    return _queue(range(capacity + 1), ("refuse", "admit"), events, income, continuous, available=available)


def service_rate(
    capacity: int = 50,
    arrival: float = 1.0,
    rates: Sequence[float] = (0.5, 1.0, 1.5, 2.0),
    *,
    holding: float = 1.0,
    effort: float = 2.0,
    loss: float = 100.0,
    continuous: bool = False,
) -> MDP:
    """Return an M/M/1 queue whose server chooses its rate.

    Parameters
    ----------
    capacity
        The most customers present.
    arrival
        The rate of arrivals.
    rates
        The rates of service to choose from.
    holding
        The cost of each customer present, per unit of time.
    effort
        Serving at a rate costs `effort * rate**2` per unit of time.
    loss
        The cost of a customer who finds the queue full.
    continuous
        Whether time is continuous. Otherwise the queue is uniformised to steps, with the same average.

    Returns
    -------
    MDP
        The state is the number present, and the action the rate.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.solve(am.gallery.service_rate()).action(0)
    0.5
    """
    capacity, arrival = check_count("capacity", capacity), check_number("arrival", arrival)
    choices, length = _check_rates(rates), column(capacity + 1)
    rate = np.array(choices)
    events = [(rate, np.maximum(length - 1, 0)), (arrival, np.minimum(length + 1, capacity))]
    cost = holding * length + loss * arrival * (length == capacity) + effort * rate**2
    return _queue(range(capacity + 1), choices, events, cost, continuous, minimize=True)


def tandem(
    capacity: int = 10,
    arrival: float = 1.0,
    rates: Sequence[float] = (0.75, 1.25, 2.0),
    *,
    holding: tuple[float, float] = (1.0, 1.5),
    effort: float = 2.0,
    loss: float = 100.0,
    continuous: bool = False,
) -> MDP:
    """Return two `service_rate` queues in series. The first server stops while the second queue is full.

    Parameters
    ----------
    capacity
        The most customers in each queue.
    arrival
        The rate of arrivals.
    rates
        The rates of service to choose from.
    holding
        The cost of each customer present, per unit of time, in each queue.
    effort
        Serving at a rate costs `effort * rate**2` per unit of time.
    loss
        The cost of a customer who finds the first queue full.
    continuous
        Whether time is continuous. Otherwise the queue is uniformised to steps, with the same average.

    Returns
    -------
    MDP
        States are the (first, second) lengths, and actions are pairs of rates.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.gallery.tandem(capacity=3).n_states
    16
    """
    capacity, arrival = check_count("capacity", capacity), check_number("arrival", arrival)
    choices, side = tuple(product(_check_rates(rates), repeat=2)), capacity + 1
    rate, here = np.array(choices).reshape(-1, 2), column(side * side)
    first, second = np.divmod(here, side)
    events = [
        (rate[:, 0], np.where((first > 0) & (second < capacity), here - side + 1, here)),
        (rate[:, 1], here - (second > 0)),
        (arrival, np.where(first < capacity, here + side, here)),
    ]
    waiting = holding[0] * first + holding[1] * second + loss * arrival * (first == capacity)
    states = TupleLabels.product((side, side), ("first", "second"))
    return _queue(states, choices, events, waiting + effort * (rate**2).sum(axis=1), continuous, minimize=True)


def _queue(
    states: Sequence[Hashable],
    actions: Sequence[Hashable],
    events: list[tuple[Any, Any]],
    reward_rate: Floats,
    continuous: bool,
    **options: Any,
) -> MDP:
    """Return the model with these events, each a rate by action and a successor by state."""
    rates, successors = map(list, zip(*events, strict=True))
    if continuous:
        options.update(rates=True, reward=np.zeros(1), reward_rate=reward_rate)
    else:
        total = sum(rates)
        rates.insert(-1, np.max(total) - total)
        successors.insert(-1, column(len(states)))
        options.update(normalize=True, reward=reward_rate)
    return tabulate(states, actions, branches(*successors), branches(*rates), **options)


def _check_rates(rates: Sequence[float]) -> Sequence[Hashable]:
    return labels("rates", [check_number("A rate", x, "zero or more", lambda x: 0 <= x < math.inf) for x in rates])
