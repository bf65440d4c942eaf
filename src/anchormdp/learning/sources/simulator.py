"""A system known only through a function that samples its next state."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from anchormdp.core.arrays import read_only
from anchormdp.core.checks import check_count
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.wording import count, kind_of
from anchormdp.kernels.rows import signed
from anchormdp.learning.sources.arguments import (
    Successors,
    across_a_reset,
    declared_durations,
    declared_min_probability,
    declared_range,
    declared_states,
)
from anchormdp.learning.sources.checking import Checked, check_every_pair
from anchormdp.learning.sources.declared_system import DeclaredSystem
from anchormdp.learning.sources.gymnasium_step import ENDED, EnvironmentStep
from anchormdp.learning.sources.model_step import ModelStep
from anchormdp.learning.sources.state_rules import StateRules
from anchormdp.model.arguments import Actions, Amounts, ByMeasure, PairFunction, States, state_list
from anchormdp.model.mdp import MDP
from anchormdp.model.terminal import TerminalStates

if TYPE_CHECKING:
    import gymnasium

MAX_STATES = 100_000  # that may be found


class Simulator(DeclaredSystem):
    """A function that draws the next state, with the states, actions and rewards that it is about.

    Give exactly one of `reward`, `cost`, `reward_range` and `cost_range`. Each may be a mapping of named measures, and
    with named ranges the step returns a mapping of amounts.

    Parameters
    ----------
    step : callable
        `step(state, action, rng)` returns the next state, or `(next state, amount)` if a range is declared. It
        speaks in labels, takes all its randomness from `rng`, and keeps nothing between calls: the state must hold
        all that the future depends on. It may be compiled with `numba.njit`.
    states : int or iterable, optional
        Their number, or their labels. Without it, the states are found from `start`.
    actions : int, iterable or callable
        Their number, their labels, or a function of the state that gives either.
    start : state or list of states, optional
        Where the system begins. Accuracy is owed from there, and not from every state.
    terminal : list, callable or mapping, optional
        The states that end a run, a test for them, or what each is worth. They are never sampled.
    reward, cost : array_like or callable, optional
        The expected amounts, by state and action number or as a function of the labels. A reward of -inf, or a cost
        of +inf, marks an action that is not available.
    reward_range, cost_range : (float, float), optional
        The least and the most that a step can pay, where it returns random amounts.
    duration_range : (float, float), optional
        The least and the most that a step can last. The step then returns its duration last, and the average is per
        unit of time.
    clip : bool
        Move an amount or a duration outside its range to the nearer end, and count it. Otherwise it is an error.
    successors : callable, optional
        `successors(state, action)` lists every possible next state, which saves samples.
    min_probability : float, optional
        No transition that is possible is less likely than this.
    batched : bool
        `step(state, action, rng, n)` returns n next states, or `(n next states, n amounts)`. Tuple states may come
        as an (n, d) array.
    minimize : bool, optional
        The amounts given as rewards are costs.
    block_size : int, optional
        The most draws from one random stream, and so the largest n.
    max_states : int
        The most states that may be found.

    Examples
    --------
    >>> import anchormdp as am
    >>> def step(stock, order, rng):
    ...     return max(min(stock + order, 5) - rng.poisson(1.5), 0)
    >>> am.Simulator(step, states=6, actions=4, reward=lambda stock, order: min(stock + order, 2) - 0.4 * order)
    <Simulator: 6 states, 24 pairs, plain, known rewards>
    """

    restarts_for_average = False  # whether `under` has made its episodes follow one another
    _declared: Callable[[], Simulator] | None = None  # makes an environment's simulator anew, with no terminal state

    def __init__(
        self,
        step: Callable[..., object],
        *,
        states: int | Iterable[Hashable] | None = None,
        actions: Actions,
        start: States | None = None,
        terminal: TerminalStates | None = None,
        reward: ByMeasure[ArrayLike | PairFunction] | None = None,
        cost: ByMeasure[ArrayLike | PairFunction] | None = None,
        reward_range: ByMeasure[tuple[float, float]] | None = None,
        cost_range: ByMeasure[tuple[float, float]] | None = None,
        duration_range: tuple[float, float] | None = None,
        clip: bool = False,
        successors: Successors | None = None,
        min_probability: float | None = None,
        batched: bool = False,
        minimize: bool | None = None,
        block_size: int | None = None,
        max_states: int = MAX_STATES,
    ) -> None:
        if not callable(step):
            raise ModelError(f"step is {kind_of(step)}. It must be a function step(state, action, rng).")
        if sum(given is not None for given in (reward, cost, reward_range, cost_range)) != 1:
            raise ModelError(
                "Give exactly one of reward=, cost=, reward_range= and cost_range=: the expected amounts if the step "
                "returns the next state alone, or a range if it returns (next state, amount)."
            )
        known = reward is not None or cost is not None
        if clip and known and duration_range is None:
            raise ModelError("clip=True is for random amounts. Give reward_range= or cost_range=, or leave it out.")
        rewards, costs = (reward, cost) if known else (reward_range, cost_range)
        amounts = Amounts.of(rewards, costs, None, None, minimize)
        self._set_step(step, batched, block_size)
        self.minimize, self.clip = amounts.minimize, bool(clip)
        self._set_ranges(None if known else amounts.reward)
        self.duration_range = None if duration_range is None else declared_durations(duration_range)
        self._set_pairs(
            states, start, StateRules(actions, amounts if known else None, terminal), successors, max_states
        )
        self.min_probability = declared_min_probability(min_probability)

    @classmethod
    def from_model(
        cls,
        mdp: MDP,
        *,
        declare_successors: bool = False,
        start: States | None = None,
        min_probability: float | None = None,
    ) -> Simulator:
        """Return a batched simulator of a known model, which hides its probabilities and makes every draw.

        Parameters
        ----------
        mdp : MDP
            A model without durations.
        declare_successors : bool
            Reveal which transitions are possible.
        start, min_probability : optional
            As for `Simulator`.

        Returns
        -------
        Simulator

        Examples
        --------
        >>> import anchormdp as am
        >>> am.Simulator.from_model(am.MDP.from_pairs([0, 1], [[0.5, 0.5], [1, 0]], [1, 0]))
        <Simulator: 2 states, 2 pairs, batched, known rewards>
        """
        if not isinstance(mdp, MDP):
            raise ModelError(f"from_model takes an MDP, not {kind_of(mdp)}.")
        refuse_timed(mdp)
        made = cls.__new__(cls)
        made._set_step(ModelStep(mdp), True, None)
        made.space, made.minimize, made.clip = mdp.space, mdp.minimize, False
        made.reward_range, made.support, made.must_end = None, None, mdp.must_end
        made._paid, made.measures, made.objective = mdp.all_amounts, tuple(mdp.measures), mdp.objective
        made.costs = mdp.costs
        made._weigh()
        made.min_probability = declared_min_probability(min_probability)
        made._set_starts(None if start is None else declared_states("start", state_list(start)))
        if declare_successors:
            ptr, successors = (read_only(signed(a).astype(np.int64)) for a in (mdp.rows.indptr, mdp.rows.indices))
            made.support = ptr, successors
        return made

    @classmethod
    def from_gymnasium(
        cls,
        env: str | gymnasium.Env[Any, Any],
        *,
        reward_range: tuple[float, float],
        restart: bool | None = None,
        states: int | Iterable[Hashable] | None = None,
        set_state: Callable[[Any, Any], object] | None = None,
        get_state: Callable[[Any], Hashable] | None = None,
        actions: Actions | None = None,
        start: States | None = None,
        clip: bool = False,
        successors: Successors | None = None,
        min_probability: float | None = None,
        minimize: bool | None = None,
        block_size: int | None = None,
    ) -> Simulator:
        """Return a simulator that steps copies of a Gymnasium environment. A wrapper that keeps state is refused.

        Parameters
        ----------
        env : gymnasium.Env or str
            The environment, or its name.
        reward_range : (float, float)
            The least and the most that a step can pay.
        restart : bool, optional
            With True an episode's end leads to the start of a new one, and with False to the terminal state "end". By
            default episodes follow one another under the average, and end under other criteria. A time limit ends
            nothing.
        states, actions : optional
            As for `Simulator`. By default, the discrete spaces.
        set_state : callable, optional
            `set_state(env, state)` puts the unwrapped environment in a state, by default by setting its `s`. It may
            draw from `env.np_random`.
        get_state : callable, optional
            `get_state(env)` reads the next state, by default the observation.
        min_probability : float, optional
            No next state, end of an episode or first state that is possible is less likely than this.
        start, clip, successors, minimize, block_size : optional
            As for `Simulator`.

        Returns
        -------
        Simulator

        Examples
        --------
        >>> import anchormdp as am
        >>> am.Simulator.from_gymnasium("FrozenLake-v1", reward_range=(0, 1)).n_states
        17
        """
        step = EnvironmentStep(env, restart, set_state, get_state)
        low, high = declared_range("reward_range", reward_range)
        if not restart:
            low, high = min(low, 0.0), max(high, 0.0)
        declared = partial(
            cls,
            step,
            states=step.states(states),
            actions=step.actions(actions),
            reward_range=(low, high),
            start=None if start is None else state_list(start),
            clip=clip,
            successors=successors,
            min_probability=min_probability,
            minimize=minimize,
            block_size=block_size,
        )
        made = declared(terminal=None if restart else [ENDED])
        made._declared, made.added_end = None if restart else declared, not restart
        if restart:
            made.min_probability = across_a_reset(made.min_probability)
        return made

    def under(self, criterion: Criterion) -> Simulator:
        """Return the simulator that `criterion` samples: this one, unless the criterion decides how episodes end.

        Parameters
        ----------
        criterion : Criterion
            That of a run, or of its solution.

        Returns
        -------
        Simulator
        """
        if not (self._declared and isinstance(self.step, EnvironmentStep) and self.step.restart is None):
            return self
        if criterion.kind != "average":
            return self
        restarting = self.with_end_sampled()
        restarting.step, restarting.restarts_for_average = self.step.restarting(), True
        restarting.min_probability = across_a_reset(restarting.min_probability)
        return restarting

    def with_end_sampled(self) -> Simulator:
        """Return the simulator in which an environment's "end" has actions, like any other state."""
        if self._declared is None:
            return self
        made = self._declared()
        made.added_end = True
        return made

    def check(self, samples: int = 32) -> Checked:
        """Draw about `samples` times from every pair, and again from the same streams. Raises the first fault.

        A batched step is called at least 8 times for each pair, since a shared draw shows only between batches.

        Parameters
        ----------
        samples : int
            For each pair. More find weaker faults.

        Returns
        -------
        Checked
            The pairs, samples and seconds that it took.

        Examples
        --------
        >>> import anchormdp as am
        >>> am.Simulator(lambda state, action, rng: rng.integers(2), states=2, actions=1, reward=[0, 1]).check().pairs
        2
        """
        return check_every_pair(self, self.fresh_states(), check_count("samples", samples))

    def __repr__(self) -> str:
        kind = "batched" if self.batched else "compiled" if self.compiled else "plain"
        size = f"{count(self.n_states, 'state')}, {count(self.n_pairs, 'pair')}"
        size = size if self.listed else f"states found from {count(self.n_states, 'start')}"
        return f"<Simulator: {size}, {kind}, {self._amounts_in_words()}>"


def refuse_timed(mdp: MDP) -> None:
    if mdp.duration is not None:
        raise ModelError(
            "This model is in continuous time or has durations, whose range it does not state. Use solve, which needs "
            "no samples, or write a Simulator with duration_range=."
        )
