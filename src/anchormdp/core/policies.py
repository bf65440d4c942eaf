"""`Policy`: what to do in each state, with its labels, probabilities and steps."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from anchormdp.core import policy_forms as forms
from anchormdp.core.arrays import Floats, Ints, read_only
from anchormdp.core.errors import ModelError
from anchormdp.core.policy_tables import PolicyTable, is_table
from anchormdp.core.space import START, Labelled, Space
from anchormdp.core.wording import count

if TYPE_CHECKING:
    import polars as pl


@runtime_checkable
class HoldsPolicy(Protocol):
    """A result with a policy in it, such as a `Solution`."""

    def to_policy(self) -> Policy: ...


PolicyLike = HoldsPolicy | PolicyTable | Mapping[Any, object] | Callable[[Any], object] | Sequence[object] | ArrayLike


@dataclass(frozen=True, eq=False, repr=False)
class Policy(Labelled):
    """An action, or a probability of each, for every state: the same at all times, or a plan by step.

    Make one with `Policy.of` or `Solution.to_policy`. It knows its labels, so it serves any model that has them,
    in whatever order.

    Attributes
    ----------
    space : Space
        The state-action pairs. `states` and `actions` give the label of each state and action number.
    numbers : ndarray of int
        The number of each state's likeliest action. A plan has a row per step.
    weights : ndarray or None
        For a random policy, the probability of each state-action pair. A plan has a row per step.

    Examples
    --------
    >>> import anchormdp as am
    >>> model = am.MDP.from_pairs([0, 0], [[1], [1]], [1, 2], states=["shop"], action=["wait", "sell"])
    >>> policy = am.Policy.of(model, {"shop": {"wait": 0.25, "sell": 0.75}})
    >>> policy.action("shop"), policy.probabilities("shop")
    ('sell', {'wait': 0.25, 'sell': 0.75})
    >>> plan = am.Policy.of(model, [policy, {"shop": "wait"}])
    >>> plan.steps, plan.action("shop", step=1)
    (2, 'wait')
    """

    space: Space
    numbers: Ints
    weights: Floats | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "numbers", read_only(self.numbers))
        if self.weights is not None:
            shape = (*self.numbers.shape[:-1], self.n_pairs)
            if np.shape(self.weights) not in (shape, shape[-1:]):
                raise ModelError(f"The policy's probabilities have shape {np.shape(self.weights)}, not {shape}.")
            object.__setattr__(self, "weights", np.broadcast_to(self.weights, shape))

    @classmethod
    def of(cls, system: Labelled | Space, policy: PolicyLike, *, horizon: int | None = None) -> Policy:
        """Return `policy`, given in any form, as a `Policy` over the states and actions of a model or a simulator.

        Parameters
        ----------
        system : MDP, Simulator or Space
            What the policy is checked against.
        policy : Policy, Solution, data frame, mapping, function, array or list
            States in which no choice matters may be left out.

            - A `Policy`, a `Solution` or a table is matched by label.
            - A mapping or a function gives, by label, an action or a mapping from actions to probabilities.
            - An array gives an action number by state, or a probability by state and action number.
            - A list of any of these is a plan by step.
        horizon : int, optional
            Whole numbers on two axes could be a plan or probabilities. With this many rows, they are a plan.

        Returns
        -------
        Policy
            In the numbering of `system`.
        """
        reader = forms.RuleReader(system)
        if isinstance(policy, HoldsPolicy):
            return policy.to_policy()._matched(reader)
        if is_table(policy):
            policy = PolicyTable.from_frame(policy)
        if isinstance(policy, PolicyTable):
            policy = policy.read(reader.space)
        if (plan := forms.steps_of(reader.space, policy, horizon)) is not None:
            return policy_from_weights(reader.space, _read_steps(system, plan), plan=True)
        return policy_from_weights(reader.space, [reader.read(policy)], plan=False)

    @property
    def steps(self) -> int | None:
        """The number of steps of a plan. None where the policy is the same at all times."""
        return len(self.numbers) if self.numbers.ndim == 2 else None

    @property
    def is_random(self) -> bool:
        """Whether the policy draws its actions at random."""
        return self.weights is not None

    def at(self, step: int) -> Policy:
        """Return the decision rule of one step.

        Parameters
        ----------
        step : int
            The step, counted from 0.

        Returns
        -------
        Policy
            The stationary policy that follows this rule at all times.
        """
        if self.steps is None:
            return self
        if not 0 <= step < self.steps:
            raise ModelError(f"step is {step}. The horizon has steps 0 to {self.steps - 1}.")
        return Policy(self.space, self.numbers[step], None if self.weights is None else self.weights[step])

    def action(self, state: Hashable, step: int = 0, *, fallback: Hashable | None = None) -> Hashable:
        """Return the action to take in a state.

        Parameters
        ----------
        state : hashable
            The state's label.
        step : int, default 0
            The step of a plan.
        fallback : hashable, optional
            The action for a state that the policy does not know, such as one that a run never saw. No bound covers it.

        Returns
        -------
        hashable
            The action's label; the likeliest, if the policy is random.
        """
        if self.space.find_state(state) is None:
            if fallback is not None:
                return fallback
            if self.states[0] == START:
                raise ModelError(f"The run never had to act in state {state!r}. Say what to do there with fallback=.")
        return self.actions[int(self.at(step).numbers[self.space.state_number(state)])]

    def probabilities(self, state: Hashable, step: int = 0) -> dict[Hashable, float]:
        """Return the probability of each action that the policy may take in a state.

        Parameters
        ----------
        state : hashable
            The state's label.
        step : int, default 0
            The step of a plan.

        Returns
        -------
        dict
            The positive probabilities, by action label.
        """
        weights, number = self.at(step).weights, self.space.state_number(state)
        if weights is None:
            return {self.action(state, step): 1.0}
        own = weights[self.space.state_ptr[number] : self.space.state_ptr[number + 1]].tolist()
        return {action: weight for action, weight in zip(self.space.actions_of(number), own, strict=True) if weight}

    def pair_weights(self, step: int = 0) -> Floats:
        """Return the probability with which each state-action pair is taken in its state.

        Parameters
        ----------
        step : int, default 0
            The step of a plan.

        Returns
        -------
        ndarray
            An entry for each pair of `space`.
        """
        rule, reader = self.at(step), forms.RuleReader(self.space)
        return reader.from_numbers(rule.numbers) if rule.weights is None else reader.completed(rule.weights.copy())

    def choices(self) -> tuple[Ints, Ints, Ints, Floats]:
        """Return the step, state number, action number and probability of each choice that the policy may make."""
        if self.weights is None:
            step, state = np.divmod(np.arange(self.numbers.size), self.n_states)
            return step, state, self.numbers.ravel(), np.ones(len(state))
        weights = np.atleast_2d(self.weights)
        step, pair = np.nonzero(weights)
        return step, self.space.state[pair], self.space.action[pair], weights[step, pair]

    def to_frame(self) -> pl.DataFrame:
        """Return the policy as a table.

        Returns
        -------
        polars.DataFrame
            `state` and `action`, with `step` for a plan and `probability` for a random policy.
        """
        from anchormdp.presentation.frames import policy_frame

        return policy_frame(self, {})

    def to_policy(self) -> Policy:
        """Return the policy itself."""
        return self

    def __repr__(self) -> str:
        steps = "" if self.steps is None else f", {count(self.steps, 'step')}"
        return f"<Policy: {count(self.n_states, 'state')}{steps}; {'random' if self.is_random else 'deterministic'}>"

    def _matched(self, reader: forms.RuleReader) -> Policy:
        """Return the same choices in the numbering of the reader's space."""
        if reader.space.same_as(self.space):
            return Policy(reader.space, self.numbers, self.weights)
        translate = reader.translator(self.space)
        rules = (translate(self.pair_weights(step)) for step in range(self.steps or 1))
        return policy_from_weights(reader.space, rules, plan=self.steps is not None)


def policy_from_weights(space: Space, rules: Iterable[Floats], *, plan: bool) -> Policy:
    """Return the policy with these probabilities by pair at each step. Only random steps are kept in that form."""
    numbers, random = [], {}
    for step, rule in enumerate(rules):
        if np.count_nonzero(rule) > space.n_states:
            random[step] = rule
        numbers.append(space.action[chosen_pairs(space, rule) if step in random else rule != 0])
    if not plan:
        return Policy(space, numbers[0], random.get(0))
    certain = forms.RuleReader(space).from_numbers
    weights = [random[t] if t in random else certain(row) for t, row in enumerate(numbers)] if random else None
    return Policy(space, np.array(numbers), None if weights is None else np.array(weights))


def pair_weights(system: Labelled | Space, policy: PolicyLike) -> Floats:
    """Return the probability with which a stationary policy takes each pair in its state.

    Pass the model and not only its space, so that the policy may leave out states whose actions are all alike.
    """
    if isinstance(policy, np.ndarray) and policy.ndim == 1 and policy.dtype.kind in "iu":  # the commonest, directly
        return forms.RuleReader(system).read(policy)
    found = Policy.of(system, policy)
    if found.steps is not None:
        raise ModelError(
            f"This is a policy per step, for {count(found.steps, 'step')}, and here one rule must serve at all "
            f"times. Evaluate it with horizon={found.steps}, or give the rule of a single step."
        )
    return found.pair_weights()


def chosen_pairs(space: Space, weights: Floats) -> Ints:
    """Return each state's likeliest pair; the first, where several tie."""
    likeliest = np.flatnonzero(weights == np.maximum.reduceat(weights, space.state_ptr[:-1])[space.state])
    return likeliest[np.searchsorted(likeliest, space.state_ptr[:-1])]


def _read_steps(system: Labelled | Space, plan: Iterable[PolicyLike]) -> Iterator[Floats]:
    """Yield the probabilities by pair of each step's rule. An error names its step."""
    for step, rule in enumerate(plan):
        try:
            yield pair_weights(system, rule)
        except ModelError as error:
            raise ModelError(f"Step {step} of the plan: {error}") from None
