"""Occupation measures: how often a policy takes each pair. Every measure is linear in them. No bound rests on them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.constraints import Limit
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.kernels.components import Components
from anchormdp.kernels.rows import Rows, to_csr
from anchormdp.linalg.chain_solver import ChainSolver
from anchormdp.linalg.stationary import absorption_probabilities, stationary_distributions, visits_before
from anchormdp.model.mdp import MDP
from anchormdp.model.structure import EndComponents, closed_components, end_components, reachable, strong_components
from anchormdp.planning.problem import Problem, build_problem, one_decision

_IMBALANCE = 1e-13  # of the discounted flow, as a share of all of it
_SETUPS = 4
_KEPT_FLOWS = 8
_SHIFT, _INVERSE_STEPS = 1e-13, 5  # the shift keeps the last pivot above its rounding


class Flow(NamedTuple):
    """By pair, how often it is taken. These are the variables of the dual linear program."""

    passing: Floats  # the expected number of times, discounted, or else before the run is in a recurrent class
    lasting: Floats  # the times per unit of time in the long run; zero under a discount

    def plus(self, share: float, other: Flow) -> Flow:
        return Flow(self.passing + share * other.passing, self.lasting + share * other.lasting)


class ConstrainedProblem:
    """A model with its limits and its start. Its values are an objective to maximise, then measures to keep low."""

    def __init__(self, mdp: MDP, criterion: Criterion, limits: Sequence[Limit], initial: Floats) -> None:
        self.mdp, self.criterion, self.limits, self.initial = mdp, criterion, limits, initial
        self.space, self.ceilings = mdp.space, np.array([limit.sign * limit.amount for limit in limits])
        models = [mdp, *(mdp.with_objective(limit.measure) for limit in limits)]
        signs = np.array([criterion.sign, *(limit.sign for limit in limits)])[:, None]
        self.clock = one_decision(mdp, criterion)[3]  # each pair's duration, or what discounting takes over it
        self.amounts = signs * np.array([one_decision(model, criterion)[0] for model in models])
        self._on_ending = signs * np.array([_terminal_amounts(model) for model in models])
        self._metastable = False
        self._recent: dict[bytes, list[Floats]] = {}
        if criterion.kind == "discounted":  # a terminal state pays back what discounting takes
            self.amounts += self._on_ending * (1 - (criterion.discount or 0) if self.clock is None else self.clock)

    @cached_property
    def ends(self) -> EndComponents:
        return end_components(self.mdp.rows)

    def by_state(self, by_pair: Floats) -> Floats:
        return np.add.reduceat(by_pair, self.space.state_ptr[:-1])

    def sure(self, pairs: Ints) -> Floats:
        """Return the policy that takes these pairs, as a probability for each pair."""
        policy = np.zeros(self.space.n_pairs)
        policy[pairs] = 1.0
        return policy

    def time(self, decisions: Floats) -> Floats:
        """Return by state the time that these decisions take."""
        return self.by_state(decisions if self.clock is None else decisions * self.clock)

    def values(self, flow: Flow) -> Floats:
        """Return the objective and the limited measures of a flow."""
        if self.criterion.kind == "total":
            return self.amounts @ flow.passing + self._on_ending @ flow.lasting
        return self.amounts @ self.counted(flow)

    def counted(self, flow: Flow) -> Floats:
        """Return the part of a flow that the criterion adds up."""
        return flow.lasting if self.criterion.kind == "average" else flow.passing

    def is_infinite(self, flow: Flow) -> bool:
        """Return whether some total never stops growing."""
        return self.criterion.kind == "total" and bool(self.amounts[:, flow.lasting > 0].any())

    def sure_flow(self, pairs: Ints, *, routes: bool = True) -> Flow:
        """Return the flow of the policy that takes these pairs. The last few are kept, as a mixture is made of them."""
        key, policy = pairs.astype(np.int64).tobytes(), self.sure(pairs)
        if routes and self.criterion.kind == "average" and self.ends.size > 1:
            return self.flow(policy)
        if key not in self._recent:
            self._recent[key] = [part[pairs] for part in self.flow(policy, routes=False)]
            if len(self._recent) > _KEPT_FLOWS:
                del self._recent[next(iter(self._recent))]
        return Flow(*(policy * part[self.space.state] for part in self._recent[key]))

    def flow(self, policy: Floats, initial: Floats | None = None, *, routes: bool = True) -> Flow:
        """Return a policy's flow. Under the average it has `passing` only for `routes` between end components."""
        initial = self.initial if initial is None else initial
        chain, nothing = build_problem(self.mdp, self.criterion, policy), np.zeros(len(policy))
        if chain.leak:
            visits = _discounted_visits(chain, initial) * (1.0 if self.clock is None else chain.leak)
            return Flow(self._decisions(visits, policy), nothing)
        rows, components = chain.rows, strong_components(chain.rows)
        closed = closed_components(rows, components)[components.of]
        recurrent = closed & reachable(rows, initial > 0)
        classes, shares = np.unique(components.of[recurrent], return_inverse=True)[1], np.zeros(len(closed))
        shares[recurrent] = self._stationary(rows, components, recurrent, classes)
        if classes.max() > 0:
            shares[recurrent] *= np.bincount(classes, absorption_probabilities(rows, closed, initial)[recurrent])[
                classes
            ]
        on_the_way = self.criterion.kind == "total" or (routes and self.ends.size > 1)
        return Flow(
            self._before(closed, chain, policy, initial) if on_the_way else nothing, self._decisions(shares, policy)
        )

    def _stationary(self, rows: Rows, components: Components, recurrent: Flags, classes: Ints) -> Floats:
        """Return the stationary distributions, or rough ones once a chain has proved too large to settle.

        At a low price a policy may give up in far states. Its chain then has two wells, and rarely moves between them.
        """
        if not self._metastable:
            with suppress(ModelError):
                return stationary_distributions(rows, components, recurrent, classes)
        self._metastable = True
        return _by_inverse_iteration(rows, recurrent, classes)

    def flow_until(self, stops: Flags, policy: Floats, initial: Floats) -> Floats:
        """Return how often the policy takes each pair before it first comes to one of `stops`."""
        return self._before(stops, build_problem(self.mdp, self.criterion, policy), policy, initial)

    def _before(self, stops: Flags, chain: Problem, policy: Floats, initial: Floats) -> Floats:
        return self._decisions(visits_before(stops, chain.rows, initial) / chain.steps_per_time, policy)

    def _decisions(self, time: Floats, policy: Floats) -> Floats:
        """Return how often each pair is taken, given the time in each state."""
        return policy * (time if self.clock is None else time / self.time(policy))[self.space.state]


def _terminal_amounts(mdp: MDP) -> Floats:
    return np.zeros(mdp.n_pairs) if mdp.terminal_value is None else mdp.terminal_value[mdp.space.state]


def _by_inverse_iteration(rows: Rows, recurrent: Flags, classes: Ints) -> Floats:
    from scipy.sparse import identity
    from scipy.sparse.linalg import splu

    balance = (1 + _SHIFT) * identity(len(classes)) - to_csr(rows)[recurrent][:, recurrent]
    factors = splu(balance.T.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    shares = np.ones(len(classes))
    for _ in range(_INVERSE_STEPS):
        shares = abs(factors.solve(shares))
        shares /= np.bincount(classes, shares)[classes]
    return shares


def _discounted_visits(chain: Problem, initial: Floats) -> Floats:
    def enough(visits: Floats) -> float:
        return _IMBALANCE * max(1.0, 1e-2 * float(visits.sum()))  # rounding grows with the visits

    solver = ChainSolver(chain.discount)
    visits, _ = solver.converge(chain.rows, chain.leak, initial, enough, setups=_SETUPS, transposed=True)
    visits = np.maximum(visits, 0)
    return visits / (visits.sum() * chain.leak)
