"""The average reward where the gain may differ between states.

Each end component is worth its own best gain, and becomes one state that may stop there. What is left is the
problem of where to end up. Of the policies that solve it, the best on the way is returned.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from anchormdp.core.arrays import EPS, Flags, Floats, Ints, read_only
from anchormdp.core.monitor import Monitor
from anchormdp.core.steps import Answer, Steps
from anchormdp.kernels import residuals
from anchormdp.kernels.row_transforms import less_by_state
from anchormdp.kernels.rows import per_pair
from anchormdp.kernels.threads import in_background
from anchormdp.model.structure import Components, EndComponents
from anchormdp.planning.accuracy import Accuracy, check_overflow
from anchormdp.planning.bellman import Backup, Bellman, over_residuals, residual_problem
from anchormdp.planning.certificates.multichain import staying_policy, stopping_problem
from anchormdp.planning.problem import Problem
from anchormdp.planning.quotient import Quotient, merge_groups
from anchormdp.planning.search import tuning
from anchormdp.planning.search.component_gains import Gains, component_gains, may_be_tiny
from anchormdp.planning.search.corrections import UpperBounds, bound_below
from anchormdp.planning.search.shortest_path import Estimate, ShortestPath

_COARSE_BIAS = "Floating point cannot solve the bias's equation to within tol on this model. The bounds hold."


def multichain_steps(
    problem: Problem, ends: EndComponents, components: Components, monitor: Monitor, accuracy: Accuracy
) -> Steps:
    """Return the steps that bound each state's gain, given the model's end components and strong components."""
    nonzero = cache(lambda: may_be_tiny(problem, ends, accuracy.limits, monitor.pulse))

    def sharp(lower: Floats, upper: Floats) -> bool:
        size = np.maximum(np.maximum(lower, -upper), 0.0)
        if accuracy.given is None and (vague := size < upper - lower).any() and (vague & nonzero()).any():
            return False
        # A large gain may belong to a component that no one stays in, or cancel against another.
        least = size.min(where=size > 0, initial=size.max())
        return bool((upper - lower <= np.maximum(accuracy.tol(np.minimum(size, least)) / 64, 1e-14 * size)).all())

    gains = component_gains(problem, ends, monitor.tick, monitor.pulse, sharp)
    check_overflow(float(gains.upper.max()), float(gains.lower.min()))
    routes = _Routes(problem, ends, components, gains, monitor)
    quotient, search = routes.quotient, routes.search
    estimates = search.estimates(stopping_problem(quotient, _best_guesses(gains)), lambda size: accuracy.tol(size) / 4)
    above = UpperBounds(stopping_problem(quotient, gains.upper), search.components)

    def answers() -> Iterator[Answer]:
        for attempt, estimate in enumerate(estimates):
            regret = _regrets(estimate.problem, estimate.best)
            with in_background(problem.dynamics.work, monitor.pulse, above.near, estimate) as bound:
                found = routes.best(estimate, regret, 30.0**attempt, bound)
            yield found
            if attempt:  # what pays best on the way may be to linger for so long that losses below rounding add up
                regret = np.full(len(regret), abs(estimate.value).max())
                regret[estimate.best.pairs] = 0.0
                yield routes.best(estimate, regret, 1.0, partial(above.near, estimate, monitor.pulse))

    return accuracy.narrowest(answers())


def _best_guesses(gains: Gains) -> Floats:
    """Return one number for each run of overlapping intervals, so that rounding does not rank equal gains."""
    order = np.argsort(gains.lower, kind="stable")
    lower, upper = gains.lower[order], gains.upper[order]
    first = np.concatenate(([True], lower[1:] > upper[:-1]))
    guesses = np.empty(len(order))
    guesses[order] = ((lower + upper) / 2)[first][first.cumsum() - 1]
    return guesses.clip(2 * gains.lower - gains.upper, 2 * gains.upper - gains.lower)


def _regrets(problem: Problem, best: Backup) -> Floats:
    """Return the gain that each pair gives up, where that is more than rounding."""
    loss = np.empty(len(problem.reward))
    over_residuals(residuals.regrets, problem, best.vector, best.pairs, best.span, loss)
    return loss


def _working_slack(estimate: Estimate) -> float:
    """Return the gain that a choice of route may give up: the least slack of a state whose gain is not zero."""
    least, most = estimate.slack.min(), estimate.slack.max()
    if least < most:
        least = estimate.slack.min(where=estimate.value != 0, initial=most)
    return float(max(least, EPS * min(abs(estimate.value).max(), 1.0)))  # a price on less would swamp all rewards


class _Routes:
    """The ways to the components that are worth staying in."""

    def __init__(
        self, problem: Problem, ends: EndComponents, components: Components, gains: Gains, monitor: Monitor
    ) -> None:
        self._ends, self._components, self._gains, self._monitor = ends, components, gains, monitor
        self._problem = problem
        self.quotient, self.search = self._merged(ends.of, ~ends.inside)

    def _merged(self, group: Ints, kept: Flags) -> tuple[Quotient, ShortestPath]:
        quotient, components = merge_groups(self._problem, group, kept, self._components)
        return quotient, ShortestPath(components, self._monitor.pulse, self._monitor.tick)

    def best(self, estimate: Estimate, regret: Floats, caution: float, upper: Callable[[], Floats]) -> Answer:
        """Return a policy of nearly the estimated gain, a bias in which it is greedy, and its proven gain.

        The estimate is of `self.quotient`, as are each pair's `regret` and the bound that `upper` waits for.
        """
        value, slacks, slack = estimate.value, estimate.slack, _working_slack(estimate)
        quotient, search, gains, ends = self.quotient, self.search, self._gains, self._ends
        gain, inner = value.take(quotient.label), gains.bias
        final = value[quotient.groups] <= gains.upper + np.maximum(slacks[quotient.groups], gains.upper - gains.lower)
        policy: Ints | None = estimate.best.pairs
        if not final.all():  # the way through a component that is left again matters, so it cannot stay merged
            by_pair, allowed = np.zeros(len(ends.inside) + 1), slacks[quotient.label]
            by_pair[quotient.source] = regret
            group = np.r_[np.where(final, np.cumsum(final) - 1, -1), -1][ends.of]
            kept = ~(ends.inside & per_pair(self._problem.rows, group >= 0))
            quotient, search = self._merged(group, kept)
            regret, policy = quotient.carried(by_pair), None
            value, slacks = np.zeros(quotient.problem.n_states), np.full(quotient.problem.n_states, slack)
            value[quotient.label], slacks[quotient.label] = gain, allowed
            inner = inner * (group >= 0)
        reward = (
            quotient.carried(residual_problem(self._problem, inner).reward) if inner.any() else quotient.problem.reward
        )
        excess = np.empty(len(reward))
        less_by_state(quotient.problem.rows.state_ptr, read_only(reward), value, excess)
        excess[quotient.stops] = 0.0
        on_the_way = quotient.problem.paying(excess)
        best, price = _best_on_the_way(search, on_the_way, regret, policy, slack, caution)
        choice, pairs = staying_policy(quotient, best.pairs, gains.pairs)
        below = stopping_problem(quotient, gains.lower[final]), choice, estimate._replace(value=value, slack=slacks)
        with in_background(self._problem.dynamics.work, self._monitor.pulse, bound_below, *below) as bound:
            price = min(price, _least_price(on_the_way, best, regret, value, slack))
            bias = (price * value + best.vector).take(quotient.label) + inner
            bias -= bias[0]
            miss = abs(Bellman(self._problem).backup(bias).improved - bias - gain).max()
            coarse = miss > 4 * slacks.max() and miss > 1e-12 * abs(self._problem.reward[pairs]).max()
            return Answer(
                pairs=pairs,
                value=gain,
                bias=bias / self._problem.steps_per_time,
                notes=(_COARSE_BIAS,) if coarse else (),
                lower=bound().take(quotient.label),
                upper=upper().take(self.quotient.label),
            )


def _best_on_the_way(
    search: ShortestPath, problem: Problem, regret: Floats, policy: Ints | None, slack: float, caution: float
) -> tuple[Backup, float]:
    """Maximise the rewards on the way, less a price for gain given up: one so high that next to none is."""
    reward = problem.reward
    size = 1000 * abs(reward[reward >= np.median(reward)] if policy is None else reward.take(policy)).max(initial=0.0)

    def underpriced(backup: Backup) -> bool:
        return backup.size > size and bool(regret[backup.pairs].any())

    for rises_left in reversed(range(tuning.PRICE_RISES)):
        price = caution * size / max(slack, 1e-300)
        priced = problem.paying(-price * regret + reward)
        give_up = underpriced if rises_left > 1 else lambda _: False
        best = search.settle(priced, slack / 100, give_up, policy, likely=regret < slack / 10)
        if not underpriced(best):
            break
        size, policy = 10 * best.size, best.pairs
    return best, price


def _least_price(problem: Problem, best: Backup, regret: Floats, gain: Floats, slack: float) -> float:
    """Return a price at which no pair that gives up gain is greedy. The bias charges it as a multiple of the gain."""
    visible = 100 * EPS * abs(gain).max()  # a smaller loss would be rounded away, with the rest of the bias
    tempting = max(slack / 10, 8 * EPS * best.size)
    return 2 * max(over_residuals(residuals.greatest_ratio, problem, best.vector, regret, (tempting, visible)))
