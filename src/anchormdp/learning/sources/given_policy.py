"""A policy that a run is to bound, read on the states that are known so far."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import nullcontext

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.comparison import naming
from anchormdp.core.errors import ModelError
from anchormdp.core.policies import Policy, PolicyLike
from anchormdp.core.policy_tables import PolicyTable, is_table
from anchormdp.core.space import Labelled, Space
from anchormdp.learning.errors import LearningFailed
from anchormdp.learning.sampling.system import SimulatedSystem
from anchormdp.learning.sources.environment.environment import Environment


class GivenPolicy:
    """A user's policy, in any form. It is read at once on `system`, and again whenever states have been found.

    A plan by step must have `horizon` steps. An error gives the policy's `name`, if it has one.
    """

    def __init__(
        self, system: Labelled | Space, policy: PolicyLike, horizon: int | None, name: Hashable | None = None
    ) -> None:
        if isinstance(system, SimulatedSystem | Environment):
            policy = system.fitted(policy)
        self._growing = isinstance(system, SimulatedSystem | Environment) and not system.listed
        if self._growing and is_table(policy):
            policy = PolicyTable.from_frame(policy)
        self._given, self._horizon, self._name = policy, horizon, name
        self._policy, self._weights = self._read(system)

    def on(self, space: Space) -> Policy:
        """Return the policy on `space`, which is the last one or has grown from it."""
        if space is not self._policy.space:
            try:
                policy, weights = self._read(space)
            except Exception as error:
                remedy = "Give a function with an action for every state that the policy can reach."
                raise LearningFailed(f"The policy cannot be read on the states found. {error} {remedy}") from error
            if not np.array_equal(weights[..., : self._weights.shape[-1]], self._weights):
                raise ModelError(
                    "The policy has changed its choice in some state. For a random one, return the probability of "
                    "each action, as a mapping."
                )
            self._policy, self._weights = policy, weights
        return self._policy

    def weights(self, space: Space) -> Floats:
        """Return the probability of each pair of `space`, with a row per step for a plan."""
        self.on(space)
        return self._weights

    def _read(self, system: Labelled | Space) -> tuple[Policy, Floats]:
        with nullcontext() if self._name is None else naming(self._name):
            given = self._given
            if self._growing and isinstance(given, PolicyTable):  # which may name states that are yet to be found
                given = given.within(system if isinstance(system, Space) else system.space)
            policy = Policy.of(system, given, horizon=self._horizon)
            if policy.steps is None:
                return policy, np.array(policy.pair_weights())
            if policy.steps != self._horizon:
                raise ModelError(
                    f"This is a policy per step, for {policy.steps:,} steps. Evaluate it with horizon={policy.steps}, "
                    "or give the rule of a single step."
                )
            return policy, np.array([policy.pair_weights(step) for step in range(policy.steps)])
