"""The model."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike

from anchormdp.core.arrays import Flags, Floats, Ints, read_only
from anchormdp.core.errors import ModelError
from anchormdp.core.space import Labelled, Space
from anchormdp.kernels.rows import Rows, signed
from anchormdp.model.arguments import Amounts, StateSets
from anchormdp.model.choices import actions_alike
from anchormdp.model.rules import Rules
from anchormdp.model.terminal import Terminal, TerminalStates, with_terminal

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MDP(Labelled):
    """A finite Markov decision process: one sparse row per state-action pair. Make one with a `from_` builder.

    A pair pays `reward` when it is chosen. In a timed model it then lasts `duration` on average, and pays
    `reward_rate` per unit of that time. With `minimize`, all these amounts are costs.
    """

    space: Space
    rows: Rows
    reward: Floats
    minimize: bool = False
    duration: Floats | None = None
    reward_rate: Floats | None = None
    rate_parts: tuple[Floats, Floats] | None = None  # where known, the shares of `reward_rate`: steady, and lump sums
    averaged: bool = False  # durations differed by next state: their means serve every criterion but the discounted
    continuous: bool = False  # built from rates: durations are exponential
    initial: Ints | None = None  # the numbers of the start states, where known
    terminal_value: Floats | None = None  # by state: what ending there is worth, and 0 where the run goes on
    must_end: bool = False  # under the total cost, a run that never reaches a terminal state is worth infinity
    labels: Mapping[str, Ints] = field(default_factory=StateSets)  # the numbers of the states that bear each label
    notes: tuple[str, ...] = ()  # what every result on this model should say, such as that rows were rescaled

    @property
    def n_transitions(self) -> int:
        return len(self.rows.data)

    @property
    def P(self) -> csr_array:
        """The transition probabilities, pairs by states: a read-only view."""
        from scipy.sparse import csr_array

        arrays = (self.rows.data, signed(self.rows.indices), signed(self.rows.indptr))
        return csr_array(tuple(map(read_only, arrays)), shape=(self.n_pairs, self.n_states))

    def actions_alike(self, states: Ints) -> Flags:
        """Return, for each of these state numbers, whether all its actions have the same row, amounts and duration."""
        return actions_alike(self, states)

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
        P: Any,
        reward: Any = None,
        *,
        cost: Any = None,
        layout: Literal["sas", "ass", "ssa"] | None = None,
        available: ArrayLike | None = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        terminal: TerminalStates | None = None,
        duration: Any = None,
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
        from anchormdp.model.arrays import from_arrays

        amounts = Amounts.of(reward, cost, reward_rate, cost_rate, minimize)
        return from_arrays(P, amounts, layout, available, duration, states, actions, Terminal.of(terminal), normalize)

    @staticmethod
    def from_pairs(
        state: Any,
        P: Any,
        reward: Any = None,
        *,
        cost: Any = None,
        action: Any = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        terminal: TerminalStates | None = None,
        duration: Any = None,
        reward_rate: ArrayLike | None = None,
        cost_rate: ArrayLike | None = None,
        minimize: bool | None = None,
        normalize: bool = False,
    ) -> MDP:
        """A model in which row i of `P`, sparse or dense, is an action of `state[i]`. Rows may come in any order.

        `action[i]` is that action's number or label; by default each state's rows count from 0. `reward` or `cost`
        has an entry per row, or is shaped like `P`. The other arguments are those of `from_arrays`.
        """
        from anchormdp.model.arrays import from_pairs

        amounts = Amounts.of(reward, cost, reward_rate, cost_rate, minimize)
        return from_pairs(state, P, amounts, action, duration, states, actions, Terminal.of(terminal), normalize)

    @staticmethod
    def from_function(
        transitions: Callable[[Any, Any], Any],
        *,
        actions: Any,
        start: Any = None,
        states: Any = None,
        shape: Any = None,
        available: Callable[[Any, Any], Any] | None = None,
        terminal: TerminalStates | None = None,
        minimize: bool | None = None,
        duration: Any = None,
        reward_rate: Any = None,
        cost_rate: Any = None,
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
        from anchormdp.model.functions import from_rules

        return from_rules(
            Rules(
                outcomes=transitions, rates=False, actions=actions, available=available, terminal=Terminal.of(terminal)
            ),
            Amounts.of(None, None, reward_rate, cost_rate, minimize),
            (start, states, shape),
            vectorized,
            max_states,
            progress,
            duration,
            normalize,
        )

    @staticmethod
    def from_rates(
        events: Callable[[Any, Any], Any],
        *,
        actions: Any,
        start: Any = None,
        states: Any = None,
        shape: Any = None,
        available: Callable[[Any, Any], Any] | None = None,
        terminal: TerminalStates | None = None,
        minimize: bool | None = None,
        reward_rate: Any = None,
        cost_rate: Any = None,
        vectorized: bool = False,
        max_states: int | None = None,
        progress: bool | None = None,
    ) -> MDP:
        """A continuous-time model from `events(state, action)`, which gives (rate, next state, lump sum) triples.

        `reward_rate` or `cost_rate` is paid per unit of time. Lump sums are costs with `cost_rate` or `minimize`.
        A state may have no events. The other arguments are those of `from_function`.
        """
        from anchormdp.model.functions import from_rules

        rules = Rules(outcomes=events, rates=True, actions=actions, available=available, terminal=Terminal.of(terminal))
        amounts = Amounts.of(None, None, reward_rate, cost_rate, minimize)
        return from_rules(rules, amounts, (start, states, shape), vectorized, max_states, progress)

    @staticmethod
    def from_gymnasium(env: Any, *, restart: bool = False) -> MDP:
        """A model from the table `env.unwrapped.P` of an environment, or of its id.

        The end of an episode leads to one more state, "end", which absorbs and pays nothing. With `restart` it
        leads to the start of a new episode. A time limit is no part of the table, and a wrapper that could change
        observations, actions or rewards is refused.
        """
        from anchormdp.model.environments import from_gymnasium

        return from_gymnasium(env, restart)

    def replace(
        self,
        *,
        transitions: Callable[[Any, Any], Any] | None = None,
        events: Callable[[Any, Any], Any] | None = None,
        P: Any = None,
        rates: Any = None,
        reward: Any = None,
        cost: Any = None,
        reward_rate: Any = None,
        cost_rate: Any = None,
        duration: Any = None,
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
        from anchormdp.model.replacement import replaced

        if minimize is None and cost is None and cost_rate is None:
            if self.minimize and not (reward is None and reward_rate is None):
                raise ModelError("This model holds costs. Give cost= or cost_rate=, or say minimize=False.")
            minimize = self.minimize
        given = {"transitions": transitions, "events": events, "P": P, "rates": rates}
        moves = {name: value for name, value in given.items() if value is not None}
        amounts = Amounts.of(reward, cost, reward_rate, cost_rate, minimize)
        return with_terminal(replaced(self, moves, amounts, duration, vectorized, normalize), terminal)


def _abridged(labels: Sequence[Hashable]) -> str:
    if len(labels) <= 5:
        return ", ".join(map(repr, labels))
    return f"{labels[0]!r}, {labels[1]!r}, {labels[2]!r}, ..., {labels[-1]!r}"
