"""What a policy earns on every measure, from one solve of its chain. Scores guide a search: no bound rests on them."""

from __future__ import annotations

from hashlib import blake2b

import numpy as np

from anchormdp.analysis.occupancy import long_run_shares
from anchormdp.analysis.rules.goal import Goal
from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.kernels.operator import take_rows
from anchormdp.kernels.rows import Rows, as_rows, signed, to_csr
from anchormdp.linalg.chain_solver import ChainSolver, GainBlocks, hub_last
from anchormdp.linalg.stationary import visits_before
from anchormdp.model.structure import closed_components, reachable, strong_components

# Heuristics. They decide which rule is found, and at what cost.
_FOR_EVER = 1e12  # the steps that a run which never ends is charged for, under the total
_FAR_SIGHT = 1e-6  # the least leak with which advantages are computed
_SCORE_ERROR, _VALUE_ERROR = 1e-10, 1e-5  # residuals, as a share of the right-hand side
_SETUPS, _MOST_STALLS = 3, 4
_SMALL = 2000  # nonzeros: so small a chain is best eliminated, however fast it mixes
_CALL_WORK, _STATE_WORK, _NONZERO_WORK = 400.0, 2.0, 0.1  # of one solve, in units of about a microsecond


class Scorer:
    """Scores policies that take one pair in each state: first on the objective, then on each limited measure.

    Every score is from the goal's starts, and signed so that more is better.
    """

    def __init__(self, goal: Goal) -> None:
        self._goal, self._space = goal, goal.mdp.space
        self._problem, self._rewards, self._final = goal.problems()
        self._known: dict[bytes, Floats] = {}
        self._latest: tuple[bytes, Floats] = b"", np.empty(0)
        self._plain: ChainSolver | None = None  # the last solver, if it began without a preconditioner
        self._stalls = 0  # of those, how many more needed one than did not
        self.work = 0.0

    @property
    def tried(self) -> int:
        """The number of distinct policies scored."""
        return len(self._known)

    def scores(self, pairs: Ints) -> Floats:
        """Return the scores of the policy that takes these pairs."""
        if (key := _key(pairs)) not in self._known:
            self._score(pairs)
        return self._known[key]

    def shares(self, pairs: Ints) -> Floats:
        """Return how much each state counts under the policy. All those that it reaches count a little."""
        if self._latest[0] != _key(pairs):
            self._score(pairs)
        return self._latest[1]

    def advantages(self, pairs: Ints) -> Floats:
        """Return, by score and pair, roughly what is gained by taking the pair once before following the policy."""
        problem, state, horizon = self._problem, self._space.state, self._goal.criterion.horizon
        # A horizon is taken for an end at a random step, with the same mean.
        ending = _FAR_SIGHT * (problem.leak == 0) if horizon is None else (1 - problem.leak) / (horizon + 1)
        leak, chain = problem.leak + ending, problem.dynamics.chain(pairs).to_rows()
        solver = self._solver(chain, leak, GainBlocks(np.array([0, len(pairs)])))
        rewards = self._rewards + ending * self._final[:, state]
        if self._goal.criterion.kind == "total":  # a terminal state's amount is paid once
            rewards[:, pairs[self._space.terminal]] *= leak
        for reward in rewards:
            size = abs(reward[pairs]).max() or 1.0
            values, _ = solver.converge(chain, leak, reward[pairs] / size, lambda _: _VALUE_ERROR, setups=_SETUPS)
            reward += (1 - leak) * size * problem.dynamics.expectations(values)
            reward -= reward[pairs][state]
            self._count(chain)
        return np.nan_to_num(rewards)

    def _score(self, pairs: Ints) -> None:
        start, criterion = self._goal.start, self._goal.criterion
        chain = self._problem.dynamics.chain(pairs).to_rows()
        reached = np.flatnonzero(reachable(chain, start > 0))
        chain, start, extra = _restricted(chain, reached), start[reached], 0.0
        self._count(chain)
        try:
            if criterion.horizon is not None:
                visits, last = self._visits_by_horizon(chain, start, criterion.horizon)
                extra = (self._final[:, reached] * last).sum(axis=1)
            elif criterion.kind == "total":
                visits, extra = self._visits_in_all(chain, start, reached)
            else:
                visits = self._shares_of_time(chain, start) / (self._problem.leak or 1)
        except ModelError:  # the chain is too slow to settle, so this rule cannot be judged
            visits, extra = start, -np.inf
        key, shares = _key(pairs), np.zeros(len(pairs))
        self._known[key] = (self._rewards[:, pairs[reached]] * visits).sum(axis=1) + extra
        shares[reached] = visits / visits.sum() + _FAR_SIGHT / len(reached)
        self._latest = key, shares

    def _solver(self, chain: Rows, leak: float, blocks: GainBlocks | None = None) -> ChainSolver:
        """Return a solver for the chain. Large ones go without a preconditioner unless most come to need it."""
        if self._plain is not None:
            self._stalls += 1 if self._plain.preconditioner.setup_work else -1
        solver, self._plain = ChainSolver(1 - leak, blocks), None
        if self._eliminates(chain):
            solver.factor(chain, hub_last(chain), leak)
        else:
            self._plain = solver
        return solver

    def _eliminates(self, chain: Rows) -> bool:
        return len(chain.data) < _SMALL or self._stalls >= _MOST_STALLS

    def _shares_of_time(self, chain: Rows, start: Floats) -> Floats:
        """Return the discounted share of time in each state, or under the average the long-run share."""
        leak, guess = self._problem.leak, start
        if np.count_nonzero(closed_components(chain, strong_components(chain))) == 1:
            guess = np.full(len(start), 1 / len(start))  # with several classes, only the start weighs them rightly
        if leak == 0 and (guess is start or self._eliminates(chain)):
            return long_run_shares(chain, start)
        solver = self._solver(chain, rough := leak or 1 / _FOR_EVER)
        shares, settled = solver.converge(
            chain,
            rough,
            rough * start,
            lambda x: _SCORE_ERROR * abs(x.sum()),
            setups=_SETUPS,
            transposed=True,
            guess=guess,
        )
        if not (settled and shares.sum()) and rough < _FAR_SIGHT:
            return long_run_shares(chain, start)
        return np.maximum(shares / shares.sum(), 0)  # with a tiny leak, the solve leaves their scale open

    def _visits_by_horizon(self, chain: Rows, start: Floats, horizon: int) -> tuple[Floats, Floats]:
        """Return the discounted visits to each state before the horizon, and the discounted chance of ending there."""
        forward, visits, mass = to_csr(chain).T, np.zeros(len(start)), start
        for _ in range(horizon):
            visits += mass
            mass = self._problem.discount * (forward @ mass)
        self.work += horizon * (_CALL_WORK + _NONZERO_WORK * len(chain.data)) / 50
        return visits, mass

    def _visits_in_all(self, chain: Rows, start: Floats, reached: Ints) -> tuple[Floats, float]:
        """Return the visits to each state over a whole run, and the penalty for runs that must end and do not."""
        components = strong_components(chain)
        of = signed(components.of)
        closed = closed_components(chain, components)[of]
        visits = visits_before(closed, chain, start)
        arrivals = np.where(closed, start + to_csr(chain).T @ visits, 0)
        ended = self._space.terminal[reached]
        endless = np.where(ended, 0, _FOR_EVER * (np.bincount(of, arrivals) / np.bincount(of))[of])
        penalty = 0.0 if self._problem.may_end is None else endless.sum() * (abs(self._rewards).max() or 1.0)
        return visits + ended * arrivals + endless, -penalty

    def _count(self, chain: Rows) -> None:
        self.work += _CALL_WORK + _STATE_WORK * len(chain.indptr) + _NONZERO_WORK * len(chain.data)


def _key(pairs: Ints) -> bytes:
    return blake2b(pairs.astype(np.int64).tobytes(), digest_size=16).digest()


def _restricted(chain: Rows, states: Ints) -> Rows:
    """Return the chain on these states, which it never leaves."""
    if len(states) == len(chain.indptr) - 1:
        return chain
    rows, place = take_rows(chain, states), np.empty(len(chain.indptr) - 1, signed(chain.indices).dtype)
    place[states] = np.arange(len(states))
    return as_rows(rows.state_ptr, rows.indptr, place[signed(rows.indices)], rows.data)
