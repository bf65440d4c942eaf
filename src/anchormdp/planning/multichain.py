"""The average reward where the gain may differ between states.

Each end component is worth its own best gain, and becomes one state that may stop there. What is left is the
problem of where to end up. Of the policies that solve it, the best on the way is returned.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.core.driver import Answer, Run, Steps
from anchormdp.model.structure import Components, EndComponents
from anchormdp.planning.accuracy import Accuracy
from anchormdp.planning.bellman import Backup, Bellman, shaped
from anchormdp.planning.gains import Gains, component_gains
from anchormdp.planning.problem import Problem
from anchormdp.planning.quotient import merge_groups
from anchormdp.planning.stopping import Stopping

_PRICE_RISES = 3
_COARSE_BIAS = "Floating point cannot solve the bias's equation to within tol on this model. The bounds hold."


def multichain_steps(
    problem: Problem, ends: EndComponents, components: Components, run: Run, accuracy: Accuracy
) -> Steps:
    def sharp(lower: Floats, upper: Floats) -> bool:
        size = np.maximum(lower, -upper)
        least = size.min(where=size > 0, initial=np.inf)  # a larger gain may belong to a component that no one stays in
        return bool(
            (upper - lower <= np.maximum(accuracy.tol(least if least < np.inf else 0.0) / 64, 1e-13 * size)).all()
        )

    gains = component_gains(problem, ends, run.tick, sharp)
    routes = _Routes(problem, ends, components, gains, run)
    quotient, destinations = routes.quotient, routes.stopping
    estimates = destinations.estimates(quotient.paying(_best_guesses(gains)), lambda size: accuracy.tol(size) / 4)

    def answers() -> Iterator[Answer]:
        for attempt, (value, slack, solved, best) in enumerate(estimates):
            with destinations.upper_bound(quotient.paying(gains.upper), value, slack) as bound:
                pairs, bias, lower = routes.best(value, _regrets(solved, best), best.pairs, slack, 30.0**attempt)
                upper = bound()[quotient.label]
            gain, bias = value[quotient.label], bias - bias[0]
            notes = (
                (_COARSE_BIAS,) if abs(Bellman(problem).backup(bias).improved - bias - gain).max() > 4 * slack else ()
            )
            yield Answer(
                pairs=pairs, lower=lower, upper=upper, value=gain, bias=bias / problem.steps_per_time, notes=notes
            )

    return accuracy.narrowest(answers())


def _best_guesses(gains: Gains) -> Floats:
    """One number for each run of overlapping intervals, so that rounding does not rank equal gains."""
    order = np.argsort(gains.lower, kind="stable")
    lower, upper = gains.lower[order], gains.upper[order]
    first = np.r_[True, lower[1:] > upper[:-1]]
    guesses = np.empty(len(order))
    guesses[order] = ((lower + upper) / 2)[first][np.cumsum(first) - 1]
    return np.clip(guesses, 2 * gains.lower - gains.upper, 2 * gains.upper - gains.lower)


def _regrets(problem: Problem, best: Backup) -> Floats:
    """The gain that each pair gives up, where that is more than rounding."""
    residual = shaped(problem, best.vector).reward
    loss = np.repeat(residual[best.pairs], np.diff(problem.rows.state_ptr)) - residual
    return loss * (loss > best.span)


class _Routes:
    """The ways to the components that are worth staying in."""

    def __init__(self, problem: Problem, ends: EndComponents, components: Components, gains: Gains, run: Run) -> None:
        self._ends, self._order, self._gains, self._run = ends, components.order, gains, run
        self._problem = problem
        self.quotient = merge_groups(problem, ends.of, ~ends.inside, self._order)
        self.stopping = Stopping(self.quotient.problem, run.pulse, run.tick)

    def best(
        self, value: Floats, regret: Floats, start: Ints, slack: float, caution: float
    ) -> tuple[Ints, Floats, Floats]:
        """A policy of nearly the gain `value`, a bias in which it is greedy among all pairs, and its proven gain.

        `value`, `regret` and `start`, a policy that attains `value`, are numbered as in `self.quotient`.
        """
        quotient, stopping, gains, ends = self.quotient, self.stopping, self._gains, self._ends
        gain, final = value[quotient.label], value[quotient.groups] <= gains.upper + slack
        group = ends.of
        policy: Ints | None = start
        if not final.all():  # the way through a component that is left again matters, so it cannot stay merged
            by_pair = np.zeros(len(ends.inside) + 1)
            by_pair[quotient.source] = regret
            group = np.r_[np.where(final, np.cumsum(final) - 1, -1), -1][ends.of]
            kept = ~(ends.inside & np.repeat(group >= 0, np.diff(self._problem.rows.state_ptr)))
            quotient = merge_groups(self._problem, group, kept, self._order)
            stopping = Stopping(quotient.problem, self._run.pulse, self._run.tick)
            regret, policy = quotient.carried(by_pair), None
            value = np.zeros(quotient.problem.n_states)
            value[quotient.label] = gain
        inner = gains.bias * (group >= 0)
        reward = quotient.carried(shaped(self._problem, inner).reward) if inner.any() else quotient.problem.reward
        excess = reward - np.repeat(value, np.diff(quotient.problem.rows.state_ptr))
        excess[quotient.stops] = 0.0
        on_the_way = replace(quotient.problem, reward=excess, uncertainty=None)
        best, price = _best_on_the_way(stopping, on_the_way, regret, policy, slack, caution)
        choice, price = best.pairs.copy(), min(price, _least_price(on_the_way, best, regret, value, slack))
        pairs = np.where(group >= 0, gains.pairs, quotient.source[choice][quotient.label])
        choice[quotient.groups] = quotient.stops
        lower = stopping.lower_bound(quotient.paying(gains.lower[final]), choice, value, slack)
        return pairs, inner + (best.vector + price * value)[quotient.label], lower[quotient.label]


def _best_on_the_way(
    stopping: Stopping, problem: Problem, regret: Floats, policy: Ints | None, slack: float, caution: float
) -> tuple[Backup, float]:
    """Maximise the rewards on the way, less a price for gain given up: one so high that next to none is."""
    size = (
        1000 * abs(problem.reward[policy if policy is not None else problem.reward >= np.median(problem.reward)]).max()
    )
    for _ in range(_PRICE_RISES):
        price = caution * size / max(slack, 1e-300)
        priced = replace(problem, reward=problem.reward - price * regret)
        best = stopping.settle(priced, slack / 100, policy=policy, likely=regret < slack / 10)
        if best.size <= size or not regret[best.pairs].any():
            break
        size, policy = 2 * best.size, best.pairs
    return best, price


def _least_price(problem: Problem, best: Backup, regret: Floats, gain: Floats, slack: float) -> float:
    """The least price at which no pair that gives up gain is greedy. The bias charges it as a multiple of the gain."""
    advantage = shaped(problem, best.vector).reward
    visible = regret > 100 * EPS * abs(gain).max()  # a smaller loss would be rounded away, with the rest of the bias
    tempting = np.flatnonzero((advantage > max(slack / 10, 8 * EPS * best.size)) & visible)
    return 2 * (advantage[tempting] / regret[tempting]).max(initial=0.0)
