"""The average reward where the gain may differ between states.

Each end component is worth its own best gain, and becomes one state that may stop there. What is left is the
problem of where to end up. Of the policies that solve it, the best on the way is returned.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import EPS, Flags, Floats, Ints
from anchormdp.core.driver import Answer, Run, Steps, Stop
from anchormdp.kernels.operator import enclose_residuals
from anchormdp.model.structure import EndComponents, owners
from anchormdp.planning.accuracy import Accuracy, proven_size
from anchormdp.planning.bellman import Backup, shaped
from anchormdp.planning.gains import Gains, component_gains
from anchormdp.planning.problem import Problem
from anchormdp.planning.quotient import Quotient, merge_groups
from anchormdp.planning.stopping import Stopping

_PRICES = (1e8, 1e13, 1e18)  # of a unit of gain, in rewards on the way


def multichain_steps(problem: Problem, ends: EndComponents, run: Run, accuracy: Accuracy) -> Steps:
    def sharp(lower: Floats, upper: Floats) -> bool:
        return bool((upper - lower).max() <= accuracy.tol(proven_size(lower.max(), upper.min())) / 64)

    gains = component_gains(problem, ends, run, sharp)
    unpaid = replace(problem, reward=np.zeros(len(problem.reward)), uncertainty=None)
    quotient = merge_groups(unpaid, ends.of, ~ends.inside)
    destinations = Stopping(quotient.problem, run)
    estimated = quotient.paying(_best_guesses(gains))
    value = np.zeros(estimated.n_states)
    for attempt, price in enumerate(_PRICES):
        rest = shaped(estimated, value) if attempt else estimated
        backup = destinations.settle(rest)
        value = value + backup.vector
        slack = accuracy.tol(float(abs(value).max())) / 4
        upper = destinations.upper_bound(quotient.paying(gains.upper), value, slack)[quotient.label]
        gain, regret = value[quotient.label], _regrets(rest, backup, quotient, len(problem.reward))
        route = _Route(problem, ends, gains, gain, slack, run)
        pairs, bias = route.best(regret, price)
        lower = route.floor(pairs, slack)
        bias = (bias - bias[0]) / problem.steps_per_time
        yield accuracy.step(Answer(pairs=pairs, lower=lower, upper=upper, value=gain, bias=bias))
    raise Stop("precision")


def _best_guesses(gains: Gains) -> Floats:
    """One number for each run of overlapping intervals, so that rounding does not rank equal gains."""
    order = np.argsort(gains.lower, kind="stable")
    lower, upper = gains.lower[order], gains.upper[order]
    first = np.r_[True, lower[1:] > upper[:-1]]
    guesses = np.empty(len(order))
    guesses[order] = ((lower + upper) / 2)[first][np.cumsum(first) - 1]
    return np.clip(guesses, 2 * gains.lower - gains.upper, 2 * gains.upper - gains.lower)


def _regrets(problem: Problem, backup: Backup, quotient: Quotient, n_pairs: int) -> Floats:
    """The gain that each of the model's pairs gives up, where that is more than rounding."""
    residual, _ = enclose_residuals(problem.rows, problem.reward, 1.0, 0.0, backup.vector)
    loss = residual[backup.pairs][owners(problem.rows)] - residual
    loss[loss <= backup.span] = 0.0
    regret = np.zeros(n_pairs + 1)  # the last entry takes the pairs that stop
    regret[quotient.source] = loss
    return regret[:-1]


class _Route:
    """The way to the components that are worth staying in."""

    def __init__(
        self, problem: Problem, ends: EndComponents, gains: Gains, gain: Floats, slack: float, run: Run
    ) -> None:
        self._problem, self._gains, self._gain, self._slack, self._run = problem, gains, gain, slack, run
        members = np.flatnonzero(ends.of >= 0)
        self._final: Flags = np.zeros(ends.size, bool)
        self._final[ends.of[members]] = gain[members] <= gains.upper[ends.of[members]] + slack
        group = np.r_[np.where(self._final, np.cumsum(self._final) - 1, -1), -1][ends.of]
        self._staying, self._owner = group >= 0, owners(problem.rows)
        excess = shaped(problem, gains.bias).reward - gain[self._owner]
        kept = ~(ends.inside & self._staying[self._owner])
        self._quotient = merge_groups(replace(problem, reward=excess, uncertainty=None), group, kept)
        self._stopping = Stopping(self._quotient.problem, run)

    def best(self, regret: Floats, price: float) -> tuple[Ints, Floats]:
        """A policy, and a bias in which it is greedy among all pairs. Gain given up costs `price` a unit."""
        quotient = self._quotient
        regret = np.r_[regret, 0.0][quotient.source]
        backup = self._stopping.settle(
            replace(quotient.problem, reward=quotient.problem.reward - price * regret), self._slack / 100
        )
        self._choice = backup.pairs
        pairs = np.where(self._staying, self._gains.pairs, quotient.source[backup.pairs][quotient.label])
        # Adding a multiple of the gain to the bias puts the price into it. Use the least that will do.
        advantage, _ = enclose_residuals(quotient.problem.rows, quotient.problem.reward, 1.0, 0.0, backup.vector)
        tempting = (regret > 0) & (advantage > max(self._slack / 10, 8 * EPS * backup.size))
        needed = min(price, 2 * (advantage[tempting] / regret[tempting]).max(initial=0.0))
        return pairs, self._gains.bias + backup.vector[quotient.label] + needed * self._gain

    def floor(self, pairs: Ints, slack: float) -> Floats:
        """A proven lower bound on the gain of the policy that `best` returned."""
        quotient = self._quotient
        choice = self._choice.copy()
        choice[quotient.groups] = quotient.stops
        unpaid = replace(quotient, problem=replace(quotient.problem, reward=np.zeros(len(quotient.source))))
        estimate = np.zeros(quotient.problem.n_states)
        estimate[quotient.label] = self._gain
        return self._stopping.lower_bound(unpaid.paying(self._gains.lower[self._final]), choice, estimate, slack)[
            quotient.label
        ]
