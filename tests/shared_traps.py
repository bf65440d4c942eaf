"""Small systems made to mislead a learner, with their true laws, and an exact judge of what it claims."""

import warnings
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from exact import ExactModel

import anchormdp as am


class Trap(NamedTuple):
    """`successor[s][a][k]` and `reward[s][a][k]` are the rules, and `law[context[s]][k]` the truth."""

    successor: np.ndarray
    reward: np.ndarray
    law: np.ndarray
    context: tuple | None = None
    ends: bool = False  # whether the last state is terminal

    def system(self, minimize=False):
        n_states, n_actions, n_outcomes = np.shape(self.successor)

        def rule(s, a, k):
            return int(self.successor[s][a][k]), float(self.reward[s][a][k]) * (-1 if minimize else 1)

        extras = {"terminal": [n_states - 1]} if self.ends else {}
        context = self.context and self.context.__getitem__
        return am.System(
            rule, outcomes=n_outcomes, actions=n_actions, states=n_states, context=context, minimize=minimize, **extras
        )

    def exact(self):
        n_states, n_actions, _ = np.shape(self.successor)
        P = [[[Fraction(0)] * n_states for _ in range(n_actions)] for _ in range(n_states)]
        reward = [[Fraction(0)] * n_actions for _ in range(n_states)]
        for s, a, k in np.ndindex(np.shape(self.successor)):
            law = list(map(Fraction, self.law[self.context[s] if self.context else 0]))
            ended = self.ends and s == n_states - 1
            P[s][a][s if ended else self.successor[s][a][k]] += law[k] / sum(law)
            reward[s][a] += 0 if ended else law[k] / sum(law) * Fraction(float(self.reward[s][a][k]))
        return ExactModel(P, reward)

    def history(self, rng, size):
        draws = [rng.choice(len(law), size, p=law) for law in self.law]
        return dict(enumerate(draws)) if self.context else draws[0]

    def sampler(self):
        draws = [lambda rng, n, law=law: rng.choice(len(law), n, p=law) for law in self.law]
        return dict(enumerate(draws)) if self.context else draws[0]


def random_trap(rng, contexts=1, ends=False, n_states=3):
    """Random rules, under laws with rare and impossible outcomes. With `ends`, the likely first outcome ends a run."""
    n_outcomes = int(rng.integers(2, 6))
    successor = rng.integers(n_states, size=(n_states, 2, n_outcomes))
    law = rng.dirichlet(np.full(n_outcomes, 0.7), contexts) * (rng.random((contexts, n_outcomes)) > 0.15)
    law[:, 0] += 0.2
    if ends:
        successor[:, :, 0] = n_states - 1
    context = tuple(s % contexts for s in range(n_states)) if contexts > 1 else None
    return Trap(successor, rng.integers(-9, 10, successor.shape), law / law.sum(1, keepdims=True), context, ends)


def _stock(law):
    """Up to two boxes in stock, and an order of none or two."""
    stock, order, demand = np.indices((3, 2, len(law)))
    shelf = np.minimum(stock + 2 * order, 2)
    left = np.maximum(shelf - demand, 0)
    return Trap(left, -left - 3 * np.maximum(demand - shelf, 0) - 1.5 * order, np.array([law]))


TRAPS = {
    # Most samples never show the outcome that makes the safe action worth its price.
    "rare disaster": Trap([[[0, 0], [0, 0]]], [[[0, -600], [-1, -1]]], np.array([[0.9975, 0.0025]])),
    "rare outcome in mid-order": Trap(
        [[[0, 0, 0], [0, 0, 0]]], [[[0, -600, 0], [-1, -1, -1]]], np.array([[0.5, 0.0025, 0.4975]])
    ),
    "rare trap": Trap(
        [[[0, 1], [0, 0]], [[1, 0], [1, 1]]], [[[1, 1], [0.7, 0.7]], [[0, 0], [0, 0]]], np.array([[0.995, 0.005]])
    ),
    "near tie": Trap([[[0, 0], [0, 0]]], [[[1, -1], [-1, 1]]], np.array([[0.47, 0.53]])),
    # The two actions differ only in a product of two chances, which a first-order bound would miss.
    "second order": Trap(
        [[[1, 2], [2, 1]], [[0, 0], [0, 0]], [[0, 0], [0, 0]]],
        [[[0, 0], [0, 0]], [[50, -50], [50, -50]], [[-50, 50], [-50, 50]]],
        np.array([[0.53, 0.47]]),
    ),
    "stock with a thin tail": _stock([0.45, 0.3, 0.2, 0.04, 0.008, 0.002]),
    "two laws near a tie": Trap(
        [[[0, 0], [1, 1]], [[0, 0], [1, 1]]],
        [[[0, 1], [0, 1]], [[0, 1], [0, 1]]],
        np.array([[0.5, 0.5], [0.46, 0.54]]),
        (0, 1),
    ),
}


def true_value(exact, policy, discount=None, horizon=None):
    """Of a solution's policy or of a list of actions; of the best policy if that is None."""
    if isinstance(policy, am.Solution):
        policy = np.minimum(policy.policy, 1).tolist()  # a terminal state's action is numbered after the others
    if horizon is None:
        return exact.optimum(discount=discount) if policy is None else exact.value(policy, discount=discount)
    plan = None if policy is None else np.broadcast_to(policy, (horizon, len(exact.P))).tolist()
    return exact.induction(horizon, [0] * len(exact.P), 1 if discount is None else discount, policy=plan)


def within(lower, values, upper):
    return all(float(low) <= value <= float(high) for low, value, high in zip(lower, values, upper, strict=True))


def false_claims(trap, source, limits=None, minimize=False, **criterion):
    """Which of learn's interval and loss, and of compare's differences, the exact values refute."""
    exact, sign = trap.exact(), -1 if minimize else 1
    rules = {action: lambda state, action=action: action for action in (0, 1)}
    with warnings.catch_warnings(action="ignore"):  # one history in a thousand seems to have a trend
        found = am.learn(source, **(limits or {}), **criterion)
        table = am.compare(source, rules, **(limits or {}), **criterion)
    best, own = true_value(exact, None, **criterion), true_value(exact, found, **criterion)
    first, second = (true_value(exact, [action] * len(best), **criterion) for action in rules)
    signed = [[sign * value for value in values] for values in (best, own, first, second)]
    claims = {
        "interval": all(within(found.lower, values, found.upper) for values in signed[:2]),
        "loss": max(b - o for b, o in zip(best, own, strict=True)) <= found.loss,
        "evaluation": all(within(table[k].lower, signed[2 + k], table[k].upper) for k in rules),
        "difference": within(table.difference(1).lower, np.subtract(signed[3], signed[2]), table.difference(1).upper),
    }
    return {name for name, holds in claims.items() if not holds}


def failures(name, seeds, delta, sampled=False, **criterion):
    """How many seeds give a false claim from learn, and how many from compare."""
    trap, learned, compared = TRAPS[name], 0, 0
    system = trap.system()
    for seed in seeds:
        if sampled:
            source, limits = system.with_sampler(trap.sampler()), {"seed": seed, "max_samples": 2000, "tol": 0.3}
        else:
            source, limits = system.with_history(trap.history(np.random.default_rng(seed), 400)), {}
        try:
            false = false_claims(trap, source, limits | {"delta": delta}, **criterion)
        except am.ModelError as error:  # bounds that cross are false too
            assert "No one law fits" in str(error)
            false = {"interval", "difference"}
        learned += bool(false & {"interval", "loss"})
        compared += bool(false & {"evaluation", "difference"})
    return learned, compared
