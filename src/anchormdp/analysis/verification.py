"""An independent check of a solution: plain NumPy and SciPy on the model's arrays, with none of the solvers' code.

Each bound is its own proof. An upper bound holds if no action can raise it in one step, and a lower bound holds if
the policy's action cannot lower it. The average criterion takes that step on the bias.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from anchormdp.core.errors import ModelError
from anchormdp.core.labels import same_labels
from anchormdp.core.solution import Solution, check_solution

if TYPE_CHECKING:
    from anchormdp.core.arrays import Flags, Floats, Ints
    from anchormdp.model.mdp import MDP

_ROUNDING = 16 * 2.0**-52


@dataclass(frozen=True, repr=False)
class Verdict:
    """True if the solution's claims follow from the model. `failures` says which do not."""

    failures: tuple[str, ...]

    def __bool__(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        if self:
            return "Confirmed: the policy and its bounds follow from the model."
        return "\n  ".join(["NOT CONFIRMED:", *self.failures])


def verify(mdp: MDP, solution: Solution) -> Verdict:
    """Check the policy and the bounds of a solution from `solve` or `evaluate`, up to the rounding of one step."""
    check_solution(solution)
    if solution.delta is not None:
        raise ModelError("Bounds from samples have no proof to check. Compare them with evaluate(mdp, solution).")
    space, lower, upper = mdp.space, solution.lower, solution.upper
    if not same_labels(solution.states, space.states):
        return Verdict(("The solution's states are not the model's.",))
    policy = solution.policy
    if not same_labels(solution.actions, space.actions):
        if "pair_probabilities" in solution.details:
            return Verdict(("The solution's actions are not the model's, or not in the same order.",))
        policy = _renumbered(solution, mdp)
    model, failures = _Model(mdp, solution), list[str]()
    taken = np.atleast_2d(policy)[:, model.state] == space.action  # by step and pair

    def require(holds: Flags, failure: str) -> None:
        failures.extend(f"In state {space.states[s]!r}, {failure}." for s in np.flatnonzero(~holds)[:1].tolist())

    require(np.logical_and.reduce(model.any(taken.T), axis=1), "the policy takes an action that is not there")
    require((lower <= solution.value) & (solution.value <= upper), "the value lies outside its bounds")
    require((upper - lower <= solution.tol) | (not solution.converged), "the interval is wider than tol")
    if model.weights is not None:
        taken = np.broadcast_to(model.weights > 0, taken.shape)
    rivals = taken if solution.evaluated else np.ones_like(taken)
    # A lower bound is an upper bound on the negated rewards. With costs, the two sides change places.
    for name, sign, bound in (("upper", 1, upper), ("lower", -1, lower)):
        optimistic = (sign < 0) == solution.criterion.minimize
        with np.errstate(invalid="ignore"):
            holds = model.proves(sign, sign * bound, rivals if optimistic else taken) | (sign * bound == np.inf)
        require(holds, f"the {name} bound does not follow" + ("" if optimistic else " for this policy"))
    if failures and model.coarse:
        failures.append("The stored vectors are so large that their rounding exceeds tol. The claims may yet be true.")
    return Verdict(tuple(failures))


def _renumbered(solution: Solution, mdp: MDP) -> Ints:
    """The policy in the model's numbers for the same labels; -1 where it has no such action."""
    numbers = {str(mdp.actions[number]): number for number in np.unique(mdp.space.action).tolist()}
    used, places = np.unique(solution.policy, return_inverse=True)
    return np.array([numbers.get(str(solution.actions[number]), -1) for number in used.tolist()])[places]


class _Model:
    """Per pair: what a decision pays, how long it takes, and the share of value that discounting takes over it."""

    def __init__(self, mdp: MDP, solution: Solution) -> None:
        criterion, self.solution, self.coarse = solution.criterion, solution, False
        self.P, self.first, self.state = mdp.P, mdp.space.state_ptr[:-1], mdp.space.state
        self.weights = solution.details.get("pair_probabilities")
        self.lengths = np.diff(self.P.indptr)
        self.origin = np.repeat(self.state, self.lengths)  # each transition's state
        self.moving = self.mean(self.P.indices != self.origin)
        self.time = np.ones(mdp.n_pairs) if mdp.duration is None else mdp.duration
        self.lost = np.full(mdp.n_pairs, 0.0 if criterion.discount is None else 1 - criterion.discount)
        if rate := criterion.discount_rate:
            wait = rate * self.time
            self.lost = -np.expm1(-wait) if criterion.sojourn == "fixed" else wait / (1 + wait)
            self.time = self.lost / rate
        self.reward = mdp.reward + (0 if mdp.reward_rate is None else mdp.reward_rate * self.time)

    def proves(self, sign: int, bound: Floats, allowed: Flags) -> Flags:
        """Where `bound` is shown to be above what any policy of `allowed` pairs gets from `sign` times the rewards."""
        solution, reward, kind = self.solution, sign * self.reward, self.solution.criterion.kind
        if kind == "finite":
            best = sign * solution.details.get("terminal", np.zeros(len(bound)))
            for pairs in allowed[::-1]:
                best = best + self.choice(self.excess(reward, best), pairs)
            return best <= bound
        pairs = allowed[0]
        holds = self.choice(self.excess(0 * reward if kind == "average" else reward, bound), pairs) <= 0
        if kind == "average":  # no step leads to a higher bound, and no circle earns more than its own
            bias = np.zeros(len(bound)) if solution.bias is None else sign * solution.bias
            # A multichain bias is solved only to a share of tol.
            margin = _ROUNDING * abs(bound).max() if np.ptp(bound) == 0 else solution.tol / 20
            excess = self.excess(reward - (bound[self.state] + margin) * self.time, bias)
            short = ~(self.choice(excess, pairs) <= 0)
            return holds & ~self.recurs(short[self.state] & ~(excess <= 0), pairs)
        if kind == "total":  # circling for free is worth zero, though no single step shows it
            free = pairs & (reward == 0)
            return holds & ~self.recurs((bound < 0)[self.state], free)
        return holds

    def excess(self, reward: Floats, vector: Floats) -> Floats:
        """How far one step of each pair lifts `vector`, less what rounding could explain."""
        size = abs(vector[np.isfinite(vector)]).max(initial=0)
        rounding = _ROUNDING * size * (self.lost + self.moving * (self.lengths + 2))
        self.coarse |= rounding.max() > self.solution.tol
        change = self.mean(vector[self.P.indices] - vector[self.origin])
        lift = reward - self.lost * vector[self.state] + (1 - self.lost) * change
        return lift - np.minimum(rounding + _ROUNDING * abs(reward), self.solution.tol)

    def recurs(self, suspects: Flags, allowed: Flags) -> Flags:
        """The states with a suspect pair that a policy of `allowed` pairs can take infinitely often."""
        while (suspects & allowed).any():
            if self.weights is not None:  # a policy that chooses at random cannot avoid any of its pairs
                allowed = allowed & ~self.any(~allowed & (self.weights > 0))[self.state]
            edges = np.repeat(allowed, self.lengths)
            graph = coo_array((edges[edges], (self.origin[edges], self.P.indices[edges])), (len(self.first),) * 2)
            component = connected_components(graph, connection="strong")[1]
            leaving = allowed & (self.mean(component[self.P.indices] != component[self.origin]) > 0)
            if not leaving.any():
                break
            allowed = allowed & ~leaving
        return self.any(suspects & allowed)

    def choice(self, by_pair: Floats, allowed: Flags) -> Floats:
        """Each state's greatest entry among `allowed` pairs; the mean, for a policy that chooses at random."""
        if self.weights is not None:
            return np.add.reduceat(self.weights * by_pair, self.first)
        return np.maximum.reduceat(np.where(allowed, by_pair, -np.inf), self.first)

    def mean(self, by_transition: Floats) -> Floats:
        return np.add.reduceat(self.P.data * by_transition, self.P.indptr[:-1])

    def any(self, by_pair: Flags) -> Flags:
        return np.logical_or.reduceat(by_pair, self.first)
