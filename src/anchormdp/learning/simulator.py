"""A system known only through a function that samples its next state."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from anchormdp.core.space import Space, number_actions

if TYPE_CHECKING:
    from anchormdp.model.mdp import MDP


class Simulator:
    """`step(state, action, rng)` returns the next state; with `batched`, `step(state, action, rng, n)` returns n."""

    def __init__(
        self,
        step: Callable[..., Any],
        *,
        states: Any,
        actions: Any,
        reward: Any = None,
        cost: Any = None,
        reward_range: Any = None,
        cost_range: Any = None,
        successors: Any = None,
        batched: bool = False,
    ) -> None:
        labels = range(states) if isinstance(states, int) else tuple(states)
        common = range(actions) if isinstance(actions, int) else actions
        offered = [list(common(s) if callable(common) else common) for s in labels]
        distinct = list(dict.fromkeys(a for row in offered for a in row))
        numbers, names = number_actions(distinct)
        number = dict(zip(distinct, numbers, strict=True))
        action = np.array([n for row in offered for n in sorted(number[a] for a in row)])
        self.space = space = Space(np.cumsum([0, *map(len, offered)]), action, labels, names)
        self.step, self.batched = step, batched
        self.minimize = cost is not None or cost_range is not None
        amount = cost if reward is None else reward
        pairs = [space.labels(p) for p in range(space.n_pairs)]
        self.reward = None
        if amount is not None:
            self.reward = (
                np.array([amount(*p) for p in pairs], float)
                if callable(amount)
                else np.asarray(amount, float)[space.state, space.action]
            )
        self.reward_range = cost_range if reward_range is None else reward_range
        self.support = None
        if successors is not None:
            rows = [sorted({space.state_number(s) for s in successors(*p)}) for p in pairs]
            self.support = np.cumsum([0, *map(len, rows)]), np.concatenate(rows)

    @classmethod
    def from_model(cls, mdp: MDP) -> Simulator:
        """A batched simulator that hides the model's probabilities."""
        P, space = mdp.P, mdp.space
        pair_of = {space.labels(p): p for p in range(space.n_pairs)}

        def step(state: Any, action: Any, rng: np.random.Generator, n: int) -> Any:
            row = slice(*P.indptr[pair_of[state, action] :][:2])
            return [space.states[s] for s in rng.choice(P.indices[row], size=n, p=P.data[row])]

        def reward(state: Any, action: Any) -> float:
            return mdp.reward[pair_of[state, action]]

        made = cls(
            step,
            states=space.states,
            actions=lambda s: space.actions_of(space.state_number(s)),
            reward=reward,
            batched=True,
        )
        made.minimize = mdp.minimize
        return made
