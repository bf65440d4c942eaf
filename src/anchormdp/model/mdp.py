"""`MDP`: the one type of model, with the signatures and documentation of its builders."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from numpy.typing import ArrayLike

from anchormdp.core.errors import ModelError
from anchormdp.core.wording import kind_of
from anchormdp.model import arrays, environments, functions, replacement
from anchormdp.model.arguments import (
    Actions,
    Amounts,
    ByMeasure,
    Matrices,
    Outcomes,
    PairFunction,
    PairTest,
    Shape,
    States,
)
from anchormdp.model.data import ModelData
from anchormdp.model.domain import Domain
from anchormdp.model.rules import Rules
from anchormdp.model.terminal import Terminal, TerminalStates

if TYPE_CHECKING:
    from gymnasium import Env


class MDP(ModelData):
    """A finite Markov decision process. It is immutable, and made by a `from_` builder or by `load`.

    A pair is a state with one of its actions. It pays `reward` when it is chosen. In a timed model it then lasts
    `duration` on average, and pays `reward_rate` per unit of that time.

    Wherever a builder takes an amount, it takes a mapping of named amounts too. These are the model's measures, and
    `objective=` picks one or weighs several.

    Attributes
    ----------
    states, actions
        The label of each state number and of each action number.
    n_states, n_pairs, n_transitions
        The model's size.
    P
        The transition probabilities, as a read-only sparse array of pairs by states.
    reward, duration, reward_rate
        By pair. The last two are None in discrete time. Among several measures, the amounts are the objective's.
    measures
        By name, each measure's own `reward`, `reward_rate` and `terminal_value`. Empty if the amounts have no names.
    objective
        The weight of each measure that counts, or None.
    minimize
        Whether the amounts are costs.
    initial
        The numbers of the start states, or None.
    terminal_value
        By state, what ending there is worth. None if no terminal state has an amount.
    must_end
        Whether, under the total cost, a run that never reaches a terminal state costs infinity.
    labels
        The numbers of the states that bear each of a model checker's labels.
    notes
        What every result on this model will say, such as that rows were rescaled.

    Examples
    --------
    >>> import anchormdp as am
    >>> mdp = am.MDP.from_arrays([[0.9, 0.1], [0.5, 0.5]], reward=[1, 0], states=["up", "down"])
    >>> mdp.states, mdp.n_pairs, mdp.n_transitions
    (('up', 'down'), 2, 4)
    """

    def __repr__(self) -> str:
        sizes = {"state": self.n_states, "pair": self.n_pairs, "transition": self.n_transitions}
        time = "continuous time" if self.continuous else "discrete time" if self.duration is None else "semi-Markov"
        counts = ", ".join(f"{size:,} {name}{'s' * (size != 1)}" for name, size in sizes.items())
        measures = f"\n  measures: {_abridged(list(self.measures))}" if self.measures else ""
        return (
            f"<MDP: {counts}; {time}; {'costs' if self.minimize else 'rewards'}\n"
            f"  states:  {_abridged(self.states)}\n"
            f"  actions: {_abridged(self.actions)}{measures}>"
        )

    @staticmethod
    def from_arrays(
        P: Matrices,
        reward: ByMeasure[Matrices] | None = None,
        *,
        cost: ByMeasure[Matrices] | None = None,
        layout: Literal["sas", "ass", "ssa"] | None = None,
        available: ArrayLike | None = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        terminal: TerminalStates | None = None,
        duration: Matrices | None = None,
        reward_rate: ByMeasure[ArrayLike] | None = None,
        cost_rate: ByMeasure[ArrayLike] | None = None,
        minimize: bool | None = None,
        normalize: bool = False,
    ) -> MDP:
        """Return the model with these arrays of probabilities and rewards.

        Parameters
        ----------
        P
            A dense or sparse array with three axes, or a list with a sparse matrix for each action. One square matrix
            is a Markov chain, in continuous time if it is a generator. An all-zero row marks an action as unavailable.
        reward, cost
            Indexed `[s, a]`, or `[s]`, or like `P`. A reward of -inf or a cost of +inf marks an action as unavailable.
        layout
            "sas" for `P[s, a, s']`, "ass" for `P[a, s, s']` or "ssa" for `P[s, s', a]`. It is needed only where there
            are as many actions as states.
        available
            Whether each action is offered in each state, indexed `[s, a]`.
        states, actions
            Labels. By default they are the numbers from 0.
        terminal
            The states in which a run ends: a list, a test, or a mapping to what ending in each is worth. Their rows are
            not read.
        duration
            The mean time that each pair takes, which makes the model semi-Markov.
        reward_rate, cost_rate
            What each pair pays per unit of that time.
        minimize
            Whether the amounts are costs. Giving them as costs implies it.
        normalize
            Whether to divide each row of probabilities by its sum.

        Returns
        -------
        MDP
            The checked model, with its own copy of the numbers.

        Examples
        --------
        >>> import anchormdp as am
        >>> P = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
        >>> mdp = am.MDP.from_arrays(P, [[0, 0], [1, 0]], layout="sas", actions=["stay", "move"])
        >>> am.solve(mdp).action(0)
        'move'
        """
        amounts = Amounts.of(reward, cost, reward_rate, cost_rate, minimize)
        arguments = arrays.Arguments(amounts, duration, states, actions, Terminal.of(terminal), normalize)
        return as_mdp(arrays.from_arrays(P, layout, available, arguments))

    @staticmethod
    def from_pairs(
        state: Iterable[Hashable],
        P: Matrices,
        reward: ByMeasure[Matrices] | None = None,
        *,
        cost: ByMeasure[Matrices] | None = None,
        action: Iterable[Hashable] | None = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        terminal: TerminalStates | None = None,
        duration: Matrices | None = None,
        reward_rate: ByMeasure[ArrayLike] | None = None,
        cost_rate: ByMeasure[ArrayLike] | None = None,
        minimize: bool | None = None,
        normalize: bool = False,
    ) -> MDP:
        """Return the model with a row of `P` for each state-action pair. Rows may come in any order.

        Parameters
        ----------
        state
            The number or label of each row's state.
        P
            A dense or sparse matrix of probabilities, pairs by states.
        reward, cost
            An entry for each row, or a matrix shaped like `P`.
        action
            The number or label of each row's action. By default each state's rows count from 0.
        states, actions
            Labels. By default they are the numbers from 0.
        terminal
            The states in which a run ends: a list, a test, or a mapping to what ending in each is worth.
        duration
            The mean time that each pair takes, which makes the model semi-Markov.
        reward_rate, cost_rate
            What each pair pays per unit of that time.
        minimize
            Whether the amounts are costs. Giving them as costs implies it.
        normalize
            Whether to divide each row of probabilities by its sum.

        Returns
        -------
        MDP
            The checked model, with its own copy of the numbers.

        Examples
        --------
        >>> import anchormdp as am
        >>> mdp = am.MDP.from_pairs([0, 0, 1], [[1, 0], [0, 1], [1, 0]], cost=[3, 1, 2], action=["wait", "go", "go"])
        >>> am.solve(mdp).action(0)
        'go'
        """
        amounts = Amounts.of(reward, cost, reward_rate, cost_rate, minimize)
        arguments = arrays.Arguments(amounts, duration, states, actions, Terminal.of(terminal), normalize)
        return as_mdp(arrays.from_pairs(state, P, action, arguments))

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
        reward_rate: ByMeasure[float | PairFunction] | None = None,
        cost_rate: ByMeasure[float | PairFunction] | None = None,
        vectorized: bool = False,
        normalize: bool = False,
        max_states: int | None = None,
        progress: bool | None = None,
    ) -> MDP:
        """Return the model whose transitions a function gives.

        Parameters
        ----------
        transitions
            `transitions(state, action)` gives (probability, next state, reward) triples.
        actions
            A number of actions, a list of labels, or a function from a state to either.
        start
            The start states. Without `states` or `shape`, the model has the states that can be reached from them.
        states
            All the states: their number, or their labels.
        shape
            All the states, as the tuples of whole numbers below these sizes. A mapping also names their parts.
        available
            `available(state, action)` says whether the action is offered there.
        terminal
            The states in which a run ends: a list, a test, or a mapping to what ending in each is worth.
        minimize
            Whether the amounts are costs. Giving them as costs implies it.
        duration, reward_rate, cost_rate
            For a semi-Markov model, each pair's mean time and what it pays per unit of that time. Each is a number, or
            a function of the state or of state and action.
        vectorized
            Whether each function takes an array of states, or a tuple of arrays, with one action.
        normalize
            Whether to divide each row of probabilities by its sum.
        max_states
            The most states to accept: by default a million, or ten million if vectorized.
        progress
            Whether to show the count of states found. By default it shows on a terminal or in a notebook.

        Returns
        -------
        MDP
            The checked model, with its own copy of the numbers.

        Examples
        --------
        >>> import anchormdp as am
        >>> def walk(place, step):
        ...     return [(0.8, max(place + step, 0), -1), (0.2, place, -1)]
        >>> mdp = am.MDP.from_function(walk, actions=[-1, 1], start=[0], terminal={4: 10})
        >>> print(f"{am.solve(mdp, discount=1).value[0]:.2f}")
        5.00
        """
        rules = Rules(transitions, False, actions, available, vectorized, normalize)
        domain = Domain.of(start, states, shape, terminal, max_states, vectorized)
        amounts = Amounts.of(None, None, reward_rate, cost_rate, minimize)
        return as_mdp(functions.from_rules(rules, domain, amounts, progress, duration))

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
        reward_rate: ByMeasure[float | PairFunction] | None = None,
        cost_rate: ByMeasure[float | PairFunction] | None = None,
        vectorized: bool = False,
        max_states: int | None = None,
        progress: bool | None = None,
    ) -> MDP:
        """Return the continuous-time model whose events a function gives.

        Parameters
        ----------
        events
            `events(state, action)` gives (rate, next state, lump sum) triples. A state may have none.
        actions
            A number of actions, a list of labels, or a function from a state to either.
        start
            The start states. Without `states` or `shape`, the model has the states that can be reached from them.
        states
            All the states: their number, or their labels.
        shape
            All the states, as the tuples of whole numbers below these sizes. A mapping also names their parts.
        available
            `available(state, action)` says whether the action is offered there.
        terminal
            The states in which a run ends: a list, a test, or a mapping to what ending in each is worth.
        minimize
            Whether the amounts are costs. Giving them as costs implies it.
        reward_rate, cost_rate
            What is paid per unit of time: a number, or a function of the state or of state and action.
        vectorized
            Whether each function takes an array of states, or a tuple of arrays, with one action.
        max_states
            The most states to accept: by default a million, or ten million if vectorized.
        progress
            Whether to show the count of states found. By default it shows on a terminal or in a notebook.

        Returns
        -------
        MDP
            The checked model, with its own copy of the numbers.

        Examples
        --------
        >>> import anchormdp as am
        >>> def queue(length, speed):
        ...     return [(1.0, min(length + 1, 9), 0), (speed, max(length - 1, 0), 0)]
        >>> mdp = am.MDP.from_rates(queue, actions=[1, 2], start=[0], cost_rate=lambda length, speed: length + speed)
        >>> mdp.n_states, mdp.minimize
        (10, True)
        """
        rules = Rules(events, True, actions, available, vectorized)
        domain = Domain.of(start, states, shape, terminal, max_states, vectorized)
        amounts = Amounts.of(None, None, reward_rate, cost_rate, minimize)
        return as_mdp(functions.from_rules(rules, domain, amounts, progress))

    @staticmethod
    def from_gymnasium(env: Env | str, *, restart: bool = False) -> MDP:
        """Return the model in the table `env.unwrapped.P` of a Gymnasium environment.

        A time limit is no part of the table. A wrapper that could change observations, actions or rewards is refused.

        Parameters
        ----------
        env
            The environment, or its id.
        restart
            Whether the end of an episode leads to the start of the next. Otherwise it leads to one more state, "end",
            which absorbs and pays nothing.

        Returns
        -------
        MDP
            The checked model, with its own copy of the numbers.

        Examples
        --------
        >>> import anchormdp as am
        >>> am.MDP.from_gymnasium("FrozenLake-v1").states[-1]
        'end'
        """
        return as_mdp(environments.from_gymnasium(env, restart))

    def replace(
        self,
        *,
        transitions: Outcomes | None = None,
        events: Outcomes | None = None,
        P: Matrices | None = None,
        rates: Matrices | None = None,
        reward: ByMeasure[ArrayLike | PairFunction] | None = None,
        cost: ByMeasure[ArrayLike | PairFunction] | None = None,
        reward_rate: ByMeasure[ArrayLike | PairFunction] | None = None,
        cost_rate: ByMeasure[ArrayLike | PairFunction] | None = None,
        duration: ArrayLike | PairFunction | None = None,
        terminal: TerminalStates | None = None,
        minimize: bool | None = None,
        vectorized: bool = False,
        normalize: bool = False,
    ) -> MDP:
        """Return a model on the same states and actions, with new values for what is given.

        Parameters
        ----------
        transitions, events
            A function, as for `from_function` or `from_rates`.
        P, rates
            A matrix shaped like `self.P`. Each pair's expected reward stays as it is.
        reward, cost, reward_rate, cost_rate, duration
            A number, a function, or an array by pair, by state, or by state and action. A mapping of them replaces
            or adds the measures that it names. Amounts without a name leave only the objective's, without names.
        terminal
            More terminal states, or new amounts for them. Terminal states stay terminal.
        minimize
            Whether the new model holds costs. Amounts that are kept change their sign to match.
        vectorized
            Whether each function takes an array of states, or a tuple of arrays, with one action.
        normalize
            Whether to divide each row of probabilities by its sum.

        Returns
        -------
        MDP
            The new model, which shares the arrays that did not change.

        Examples
        --------
        >>> import anchormdp as am
        >>> forest = am.gallery.forest()
        >>> forest.replace(reward=2 * forest.reward).reward.tolist()
        [0.0, 0.0, 0.0, 2.0, 8.0, 4.0]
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
    return MDP(**vars(data))


def _abridged(labels: Sequence[Hashable]) -> str:
    if len(labels) <= 5:
        return ", ".join(map(repr, labels))
    return f"{labels[0]!r}, {labels[1]!r}, {labels[2]!r}, ..., {labels[-1]!r}"


def check_model(verb: str, given: object, advice: str = "Pass an MDP first.") -> None:
    """Raise ModelError unless the first argument of a public function is a model."""
    if not isinstance(given, MDP):
        raise ModelError(f"{verb} needs an MDP, not {kind_of(given)}. {way_to_model(given) or advice}")


def way_to_model(given: object) -> str:
    """Return advice on how to get a model from a `Log` or a `System`, and otherwise nothing."""
    if hasattr(given, "with_law"):
        return "Call its with_law."
    if hasattr(given, "behaviour"):
        return "Pass log.model(), which takes the recorded frequencies for the truth."
    return ""


def are_costs(mdp: MDP, minimize: bool | None) -> bool:
    """Return whether to minimise: as the caller says, or else as the model does."""
    return mdp.minimize if minimize is None else bool(minimize)
