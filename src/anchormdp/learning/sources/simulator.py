"""A system known only through a function that samples its next state."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numba.extending import is_jitted
from numpy.typing import ArrayLike

from anchormdp.core.arrays import read_only
from anchormdp.core.checks import check_count, check_number
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.wording import count
from anchormdp.kernels.rows import signed
from anchormdp.learning.sampling.counts import Counts
from anchormdp.learning.sampling.dispatch import Dispatcher, Request
from anchormdp.learning.sampling.probe import VISITS, probe
from anchormdp.learning.sampling.system import SimulatedSystem
from anchormdp.learning.sampling.workers import Workers
from anchormdp.learning.sources.arguments import (
    Successors,
    declared_range,
    declared_space,
    declared_successors,
    expected_amounts,
)
from anchormdp.learning.sources.gymnasium_step import EnvironmentStep
from anchormdp.learning.sources.model_step import ModelStep
from anchormdp.model.arguments import Actions, Amounts, PairFunction
from anchormdp.model.mdp import MDP

if TYPE_CHECKING:
    import gymnasium

_PLAIN_BLOCK, _COMPILED_BLOCK, _BATCHED_BLOCK, _LARGEST_BLOCK = 32, 1024, 2**15, 2**24
_LEAST_VISITS = 4  # by `check` to each pair of a batched step, each of two batches


class Checked(NamedTuple):
    """What `Simulator.check` tried."""

    pairs: int
    samples: int
    seconds: float

    def __repr__(self) -> str:
        return f"No fault in {count(self.samples, 'sample')} of {count(self.pairs, 'pair')} ({self.seconds:.2g} s)"


class Simulator(SimulatedSystem):
    """A function that draws the next state, with the states, actions and rewards that it is about.

    Give exactly one of `reward`, `cost`, `reward_range` and `cost_range`.

    Parameters
    ----------
    step : callable
        `step(state, action, rng)` returns the next state, or `(next state, amount)` if a range is declared. It
        speaks in labels, takes all its randomness from `rng`, and keeps nothing between calls: the state must hold
        all that the future depends on. It may be compiled with `numba.njit`.
    states : int or iterable
        Their number, or their labels.
    actions : int, iterable or callable
        Their number, their labels, or a function of the state that gives either.
    reward, cost : array_like or callable, optional
        The expected amounts, by state and action number or as a function of the labels. A reward of -inf, or a cost
        of +inf, marks an action that is not available.
    reward_range, cost_range : (float, float), optional
        The least and the most that a step can pay, where it returns random amounts.
    clip : bool
        Move an amount outside its range to the nearer end, and count it. Otherwise it is an error.
    successors : callable, optional
        `successors(state, action)` lists every possible next state, which saves samples.
    batched : bool
        `step(state, action, rng, n)` returns n next states, or `(n next states, n amounts)`. Tuple states may come
        as an (n, d) array.
    minimize : bool, optional
        The amounts given as rewards are costs.
    block_size : int, optional
        The most draws from one random stream, and so the largest n.

    Examples
    --------
    >>> import anchormdp as am
    >>> def step(stock, order, rng):
    ...     return max(min(stock + order, 5) - rng.poisson(1.5), 0)
    >>> am.Simulator(step, states=6, actions=4, reward=lambda stock, order: min(stock + order, 2) - 0.4 * order)
    <Simulator: 6 states, 24 pairs, plain, known rewards>
    """

    restarts_for_average = False  # whether `under` has made its episodes follow one another

    def __init__(
        self,
        step: Callable[..., object],
        *,
        states: int | Iterable[Hashable],
        actions: Actions,
        reward: ArrayLike | PairFunction | None = None,
        cost: ArrayLike | PairFunction | None = None,
        reward_range: tuple[float, float] | None = None,
        cost_range: tuple[float, float] | None = None,
        clip: bool = False,
        successors: Successors | None = None,
        batched: bool = False,
        minimize: bool | None = None,
        block_size: int | None = None,
    ) -> None:
        if not callable(step):
            raise ModelError(f"step is a {type(step).__name__}. It must be a function step(state, action, rng).")
        if sum(given is not None for given in (reward, cost, reward_range, cost_range)) != 1:
            raise ModelError(
                "Give exactly one of reward=, cost=, reward_range= and cost_range=: the expected amounts if the step "
                "returns the next state alone, or a range if it returns (next state, amount)."
            )
        known = reward is not None or cost is not None
        if clip and known:
            raise ModelError("clip=True is for random amounts. Give reward_range= or cost_range=, or leave it out.")
        rewards, costs = (reward, cost) if known else (reward_range, cost_range)
        amounts = Amounts.of(rewards, costs, None, None, minimize)
        self._set_step(step, batched, block_size)
        self.minimize, self.clip = amounts.minimize, bool(clip)
        self.space, self.reward, self.reward_range = declared_space(states, actions), None, None
        if known:
            self.space, expected = expected_amounts(self.space, amounts)
            self.reward = read_only(expected)
        else:
            self.reward_range = declared_range(f"{self.amount}_range", amounts.reward)
        self.support = None if successors is None else declared_successors(self.space, successors)

    def _set_step(self, step: Callable[..., object], batched: bool, block_size: int | None) -> None:
        self.step, self.batched = step, bool(batched)
        self.compiled = is_jitted(step) and not batched
        usual = _BATCHED_BLOCK if batched else _COMPILED_BLOCK if self.compiled else _PLAIN_BLOCK
        self.block_size = usual if block_size is None else check_count("block_size", block_size)
        check_number("block_size", self.block_size, f"at most {_LARGEST_BLOCK:,}", lambda x: x <= _LARGEST_BLOCK)

    @classmethod
    def from_model(cls, mdp: MDP, *, declare_successors: bool = False) -> Simulator:
        """Return a batched simulator of a known model, which hides its probabilities and makes every draw.

        Parameters
        ----------
        mdp : MDP
            A model without durations.
        declare_successors : bool
            Reveal which transitions are possible.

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
            raise ModelError(f"from_model takes an MDP, not a {type(mdp).__name__}.")
        refuse_timed(mdp)
        refuse_terminal_amounts(mdp)
        made = cls.__new__(cls)
        made._set_step(ModelStep(mdp), True, None)
        made.space, made.minimize, made.clip = mdp.space, mdp.minimize, False
        made.reward, made.reward_range, made.support = mdp.reward, None, None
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
        clip: bool = False,
        successors: Successors | None = None,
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
            With True an episode's end leads to the start of a new one, and with False to a further state, "end". By
            default episodes follow one another under the average, and end under other criteria. A time limit ends
            nothing.
        states, actions : optional
            As for `Simulator`. By default, the discrete spaces.
        set_state : callable, optional
            `set_state(env, state)` puts the unwrapped environment in a state, by default by setting its `s`. It may
            draw from `env.np_random`.
        get_state : callable, optional
            `get_state(env)` reads the next state, by default the observation.
        clip, successors, minimize, block_size : optional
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
        return cls(
            step,
            states=step.states(states),
            actions=step.actions(actions),
            reward_range=(low, high),
            clip=clip,
            successors=successors,
            minimize=minimize,
            block_size=block_size,
        )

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
        if not (isinstance(self.step, EnvironmentStep) and self.step.restart is None and criterion.kind == "average"):
            return self
        restarting = copy.copy(self)
        restarting.step, restarting.restarts_for_average = self.step.restarting(), True
        return restarting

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
        size, began = min(-(-check_count("samples", samples) // 2), self.block_size), time.perf_counter()
        visits = -(-int(samples) // (2 * size))
        if self.batched:
            visits = max(visits, _LEAST_VISITS, VISITS // self.n_pairs)
        dispatcher, drawn = Dispatcher(Workers(self)), []

        def draw(request: Request) -> Counts:
            counts = Counts.joined(list(dispatcher.draw(request)))
            drawn.append(counts.samples)
            return counts

        probe(self, draw, np.repeat(np.arange(self.n_pairs), visits), size)
        return Checked(self.n_pairs, sum(drawn), time.perf_counter() - began)

    def __repr__(self) -> str:
        kind = "batched" if self.batched else "compiled" if self.compiled else "plain"
        pays = f"known {self.amount}s" if self.reward_range is None else f"{self.amount}s in {self.reward_range}"
        return f"<Simulator: {count(self.n_states, 'state')}, {count(self.n_pairs, 'pair')}, {kind}, {pays}>"


def refuse_timed(mdp: MDP) -> None:
    if mdp.duration is not None:
        raise ModelError(
            "This model is in continuous time or has durations, and sampling is for steps of equal length. "
            "Use solve, which needs no samples."
        )


def refuse_terminal_amounts(mdp: MDP) -> None:
    """Refuse a model whose terminal states are worth something, which samples of its rewards would leave out."""
    if mdp.terminal_value is not None:
        raise ModelError(
            "This model's terminal states have amounts, and sampling counts only the rewards of steps. "
            "Use solve, or pay each amount on the step that leads to its state."
        )
