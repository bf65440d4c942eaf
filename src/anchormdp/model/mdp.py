"""`MDP`: the one type of model, with the signatures and documentation of its builders."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Literal

from numpy.typing import ArrayLike

from anchormdp.core.errors import ModelError
from anchormdp.model import arrays, environments, functions, replacement
from anchormdp.model.arguments import Actions, Amounts, Matrices, Outcomes, PairFunction, PairTest, Shape, States
from anchormdp.model.data import ModelData
from anchormdp.model.rules import Rules
from anchormdp.model.terminal import Terminal, TerminalStates

if TYPE_CHECKING:
    from gymnasium import Env


class MDP(ModelData):
    """x"""

    def __repr__(self) -> str:
        sizes = {"state": self.n_states, "pair": self.n_pairs, "transition": self.n_transitions}
        time = "continuous time" if self.continuous else "discrete time" if self.duration is None else "semi-Markov"
        counts = ", ".join(f"{size:,} {name}{'s' * (size != 1)}" for name, size in sizes.items())
        return (
            f"<MDP: {counts}; {time}; {'costs' if self.minimize else 'rewards'}\n"
            f"  states:  {_abridged(self.states)}\n"
            f"  actions: {_abridged(self.actions)}>"
        )

    @staticmethod
    def from_arrays(
        P: Matrices,
        reward: Matrices | None = None,
        *,
        cost: Matrices | None = None,
        layout: Literal["sas", "ass", "ssa"] | None = None,
        available: ArrayLike | None = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        terminal: TerminalStates | None = None,
        duration: Matrices | None = None,
        reward_rate: ArrayLike | None = None,
        cost_rate: ArrayLike | None = None,
        minimize: bool | None = None,
        normalize: bool = False,
    ) -> MDP:
        """A model from `P[s, a, s']` (layout "sas"), `P[a, s, s']` ("ass") or `P[s, s', a]` ("ssa").

        `layout` is needed only where there are as many actions as states. A list of sparse matrices has one for each
        action. One square matrix is a Markov chain, in continuous time if it is a generator.

        `reward` or `cost` is indexed `[s, a]`, or `[s]`, or like `P`. An action is unavailable where its row is all
        zero, its reward is -inf, its cost is +inf or `available[s, a]` is false. `states` and `actions` are labels.
        `terminal` is as for `from_function`, and the rows of its states are not read. `duration` makes the model
        semi-Markov, and `reward_rate` or `cost_rate` is then paid per unit of time. `normalize` divides each row by
        its sum.
        """
        amounts = Amounts.of(reward, cost, reward_rate, cost_rate, minimize)
        return as_mdp(arrays.from_arrays(P, amounts, layout, available, duration, states, actions, terminal, normalize))

    @staticmethod
    def from_pairs(
        state: Iterable[Hashable],
        P: Matrices,
        reward: Matrices | None = None,
        *,
        cost: Matrices | None = None,
        action: Iterable[Hashable] | None = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        terminal: TerminalStates | None = None,
        duration: Matrices | None = None,
        reward_rate: ArrayLike | None = None,
        cost_rate: ArrayLike | None = None,
        minimize: bool | None = None,
        normalize: bool = False,
    ) -> MDP:
        """A model in which row i of `P`, sparse or dense, is an action of `state[i]`. Rows may come in any order.

        `action[i]` is that action's number or label; by default each state's rows count from 0. `reward` or `cost`
        has an entry per row, or is shaped like `P`. The other arguments are those of `from_arrays`.
        """
        amounts = Amounts.of(reward, cost, reward_rate, cost_rate, minimize)
        return as_mdp(arrays.from_pairs(state, P, amounts, action, duration, states, actions, terminal, normalize))

    @staticmethod
    def from_function(
        transitions: Outcomes,
        *,
        actions: Actions,
        start: States | None = None,
        states: int | Iterable[Hashable] | None = None,
        shape: Shape | None = None,
        available: PairTest | None = None,
        terminal: TerminalStates | None = None,
        minimize: bool | None = None,
        duration: float | PairFunction | None = None,
        reward_rate: float | PairFunction | None = None,
        cost_rate: float | PairFunction | None = None,
        vectorized: bool = False,
        normalize: bool = False,
        max_states: int | None = None,
        progress: bool | None = None,
    ) -> MDP:
        """A model from `transitions(state, action)`, which gives (probability, next state, reward) triples.

        The states are those reached from the list `start`, those listed in `states`, or all the tuples below
        `shape`: at most `max_states`, by default a million, or ten million if vectorized. `actions` is a list or a
        function of the state, and `available(state, action)` may narrow it. `terminal` names the states in which
        the process ends: a list, a test, or a mapping to what ending in each is worth. With `minimize`, the amounts
        are costs. `duration`, `reward_rate` and `cost_rate` make a semi-Markov model: each is a number, or a function
        of the state or of state and action.

        With `vectorized`, each function gets an array of states, or a tuple of arrays, and one action.
        """
        rules = Rules(transitions, False, actions, available, Terminal.of(terminal), start, states, shape)
        amounts = Amounts.of(None, None, reward_rate, cost_rate, minimize)
        return as_mdp(functions.from_rules(rules, amounts, vectorized, max_states, progress, duration, normalize))

    @staticmethod
    def from_rates(
        events: Outcomes,
        *,
        actions: Actions,
        start: States | None = None,
        states: int | Iterable[Hashable] | None = None,
        shape: Shape | None = None,
        available: PairTest | None = None,
        terminal: TerminalStates | None = None,
        minimize: bool | None = None,
        reward_rate: float | PairFunction | None = None,
        cost_rate: float | PairFunction | None = None,
        vectorized: bool = False,
        max_states: int | None = None,
        progress: bool | None = None,
    ) -> MDP:
        """A continuous-time model from `events(state, action)`, which gives (rate, next state, lump sum) triples.

        `reward_rate` or `cost_rate` is paid per unit of time. Lump sums are costs with `cost_rate` or `minimize`.
        A state may have no events. The other arguments are those of `from_function`.
        """
        rules = Rules(events, True, actions, available, Terminal.of(terminal), start, states, shape)
        amounts = Amounts.of(None, None, reward_rate, cost_rate, minimize)
        return as_mdp(functions.from_rules(rules, amounts, vectorized, max_states, progress))

    @staticmethod
    def from_gymnasium(env: Env | str, *, restart: bool = False) -> MDP:
        """A model from the table `env.unwrapped.P` of an environment, or of its id.

        The end of an episode leads to one more state, "end", which absorbs and pays nothing. With `restart` it
        leads to the start of a new episode. A time limit is no part of the table, and a wrapper that could change
        observations, actions or rewards is refused.
        """
        return as_mdp(environments.from_gymnasium(env, restart))

    def replace(
        self,
        *,
        transitions: Outcomes | None = None,
        events: Outcomes | None = None,
        P: Matrices | None = None,
        rates: Matrices | None = None,
        reward: ArrayLike | PairFunction | None = None,
        cost: ArrayLike | PairFunction | None = None,
        reward_rate: ArrayLike | PairFunction | None = None,
        cost_rate: ArrayLike | PairFunction | None = None,
        duration: ArrayLike | PairFunction | None = None,
        terminal: TerminalStates | None = None,
        minimize: bool | None = None,
        vectorized: bool = False,
        normalize: bool = False,
    ) -> MDP:
        """A model on the same states and actions, with new values for what is given and the rest shared or kept.

        `transitions` and `events` are functions, as for the builders. `P` and `rates` are matrices shaped like
        `self.P`, and leave each pair's expected reward as it is. The amounts are numbers, functions, or arrays by
        pair, by state, or by state and action. Terminal states stay terminal; `terminal` names more, or gives them new
        amounts.
        """
        if minimize is None and cost is None and cost_rate is None:
            if self.minimize and not (reward is None and reward_rate is None):
                raise ModelError("This model holds costs. Give cost= or cost_rate=, or say minimize=False.")
            minimize = self.minimize
        given = {"transitions": transitions, "events": events, "P": P, "rates": rates}
        moves = {name: value for name, value in given.items() if value is not None}
        amounts = Amounts.of(reward, cost, reward_rate, cost_rate, minimize)
        changed = replacement.replaced(self, moves, amounts, duration, vectorized, normalize)
        return as_mdp(replacement.with_terminal(changed, Terminal.of(terminal).among(self.states)))


def as_mdp(data: ModelData) -> MDP:
    """Return the model that shares these arrays."""
    return MDP(**{field.name: getattr(data, field.name) for field in fields(ModelData)})


def _abridged(labels: Sequence[Hashable]) -> str:
    if len(labels) <= 5:
        return ", ".join(map(repr, labels))
    return f"{labels[0]!r}, {labels[1]!r}, {labels[2]!r}, ..., {labels[-1]!r}"
