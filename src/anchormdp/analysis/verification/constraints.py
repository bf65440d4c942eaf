"""The inequalities that a bound must satisfy, one for each choice of action, with every step rounded up."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.model.mdp import MDP

Reals = NDArray[np.floating]  # doubles or long doubles: the errors below follow the type

_LONGEST_WAIT = 12_000  # past this, exp(-wait) is zero


@dataclass(frozen=True)
class Constraints:
    """A row for each pair that may be chosen or, for a random policy, for each state's mixture of pairs."""

    n_states: int
    state: Ints
    reward: Reals  # rounded up, and strictly so unless `free`
    free: Flags  # nothing is paid
    time: Reals
    lost: Reals  # the share of value that does not reach the successors: by discounting, or because the run ends
    precision: Reals  # bounds the relative error of a sum over the row
    lengths: Ints
    successor: Ints  # by transition, row after row
    chance: Reals  # by transition: its probability, discounted. A row's chances and its `lost` sum to 1

    @classmethod
    def of(
        cls, mdp: MDP, criterion: Criterion, sign: int, weights: Floats | None, real: type[np.floating]
    ) -> Constraints:
        """Return the choices of the policy with these `weights` by pair, or of all policies, for `sign` × rewards."""
        pairs = np.arange(mdp.n_pairs) if weights is None else np.flatnonzero(weights)
        P, state = mdp.P if weights is None else mdp.P[pairs], mdp.space.state[pairs]
        time = np.ones(len(pairs), real) if mdp.duration is None else mdp.duration[pairs].astype(real)
        kept, roundings = np.full_like(time, 1.0 if criterion.discount is None else criterion.discount), 32.0
        lost = 1 - kept
        if rate := criterion.discount_rate:
            wait, fixed = rate * time, criterion.sojourn == "fixed"
            kept[:] = np.exp(-wait) if fixed else 1 / (1 + wait)
            lost[:] = -np.expm1(-wait) if fixed else wait / (1 + wait)
            time, roundings = lost / rate, roundings + fixed * min(float(wait.max()), _LONGEST_WAIT)
        lump = mdp.reward[pairs].astype(real)
        if mdp.terminal_value is not None:  # an amount is paid once, and nothing follows it
            ends = mdp.terminal_value[state] != 0
            lump[ends], kept[ends], lost[ends] = mdp.terminal_value[state[ends]], 0, 1
        steady = np.zeros(len(pairs)) if mdp.reward_rate is None else mdp.reward_rate[pairs]

        first = np.arange(len(pairs)) if weights is None else np.flatnonzero(np.diff(state, prepend=-1))
        share, mixed = np.ones(1, real), len(first) < len(pairs)
        if weights is not None and mixed:
            share = weights[pairs].astype(real)
            share /= np.repeat(np.add.reduceat(share, first), np.diff(first, append=len(pairs)))

        def mean(by_pair: Reals) -> Reals:
            return np.add.reduceat(share * by_pair, first) if mixed else by_pair

        chance = P.data.astype(real)
        chance *= np.repeat(share * kept / np.add.reduceat(chance, P.indptr[:-1]), np.diff(P.indptr))
        lengths = np.diff(P.indptr[first], append=P.indptr[-1:])
        precision = np.finfo(real).eps * (2 * lengths.astype(real) + roundings)
        free = (lump == 0) & (steady == 0)
        free = np.logical_and.reduceat(free, first) if mixed else free
        error = precision * mean(abs(lump) + abs(steady) * time) + np.finfo(real).tiny * ~free
        reward = sign * mean(lump + steady * time) + error
        return cls(
            mdp.n_states, state[first], reward, free, mean(time), mean(lost), precision, lengths, P.indices, chance
        )

    def cast(self, vector: Reals) -> Reals:
        """Return a copy of `vector` in the type of these rows."""
        return vector.astype(self.chance.dtype)

    @cached_property
    def origin(self) -> Ints:
        """Each transition's state."""
        return np.repeat(self.state, self.lengths)

    @cached_property
    def starts(self) -> Ints:
        """Where each row's transitions start, and then their number."""
        return np.r_[0, np.cumsum(self.lengths)]

    def only(self, rows: Flags) -> Constraints:
        """Return these rows alone."""
        if rows.all():
            return self
        entries = np.repeat(rows, self.lengths)
        by_row = ("state", "reward", "free", "time", "lost", "precision", "lengths")
        kept = {name: getattr(self, name)[rows] for name in by_row}
        return replace(self, successor=self.successor[entries], chance=self.chance[entries], **kept)

    def merged(self, leader: Ints) -> Constraints:
        """Return the same rows with each state replaced by its `leader`."""
        return replace(self, state=leader[self.state], successor=leader[self.successor])

    def total(self, by_transition: Reals) -> Reals:
        """Return each row's sum."""
        return np.add.reduceat(by_transition, self.starts[:-1])

    def any(self, by_transition: Flags) -> Flags:
        """Return whether each row has a flagged transition."""
        return np.logical_or.reduceat(by_transition, self.starts[:-1])

    def excess(self, reward: Reals, vector: Reals) -> Reals:
        """Return `reward + Σ chance · vector[successor] − vector[state]` by row, strictly rounded up unless exactly 0.

        It sums differences of `vector`, so its error follows the row's own steps and no other state's size.
        """
        steps = vector.take(self.successor)
        steps -= np.repeat(vector[self.state], self.lengths)
        moves, drained = self.any(steps != 0), self.lost * vector[self.state]
        steps *= self.chance
        error = self.precision * (abs(reward) + abs(drained) + self.total(abs(steps)))
        underflow = np.finfo(steps.dtype).tiny * (1 + abs(vector).max())
        return reward + self.total(steps) - drained + error + underflow * (moves | (reward != 0) | (drained != 0))

    def end_components(self, allowed: Flags) -> tuple[Ints, Flags]:
        """Return each state's leader, and the `allowed` rows that a policy can take infinitely often.

        The states of a maximal end component share a leader, which is one of them. Any other state is its own.
        """
        inside = allowed & (self.lost == 0)
        stays = inside & ~self.any(self.successor != self.origin)
        inside &= ~stays
        while True:
            edges = np.repeat(inside, self.lengths)
            graph = coo_array((edges[edges], (self.origin[edges], self.successor[edges])), (self.n_states,) * 2)
            component = connected_components(graph, connection="strong")[1]
            leaving = inside & self.any(component[self.successor] != component[self.origin])
            if not leaving.any():
                return np.unique(component, return_index=True)[1][component], inside | stays
            inside = self.lasting(inside & ~leaving, np.zeros(self.n_states, bool))

    def lasting(self, rows: Flags, havens: Flags) -> Flags:
        """Return the most of `rows` such that each of their successors has one of them, or is among `havens`."""
        rows, left = rows.copy(), np.bincount(self.state[rows], minlength=self.n_states) + havens
        edges = np.repeat(rows, self.lengths), self.successor, self.starts
        entering = csr_array(edges, shape=(len(rows), self.n_states)).tocsc()
        stranded = np.flatnonzero(left == 0)
        while len(stranded):
            begin, counts = entering.indptr[stranded], entering.indptr[stranded + 1] - entering.indptr[stranded]
            found = entering.indices[np.repeat(begin - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())]
            found = np.unique(found[rows[found]])
            rows[found], losers = False, self.state[found]
            np.subtract.at(left, losers, 1)
            stranded = np.unique(losers[left[losers] == 0])
        return rows
