"""Simulated runs of a policy."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from anchormdp.analysis.measures import as_solved
from anchormdp.analysis.starts import Start, start_weights
from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.checks import check_count
from anchormdp.core.errors import ModelError
from anchormdp.core.forks import check_polars_usable
from anchormdp.core.policies import Policy, PolicyLike
from anchormdp.core.solution import Solution
from anchormdp.core.wording import kind_of
from anchormdp.kernels.walks import pick, walk
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.model.mdp import MDP, way_to_model
from anchormdp.model.measures import Measure
from anchormdp.presentation.columns import labels_at

_MOST_ROWS = 10**8


def simulate(
    source: MDP | Simulator, policy: PolicyLike, steps: int = 100, *, start: Start = None, runs: int = 1, seed: int = 0
) -> pl.DataFrame:
    """Return simulated runs of a policy.

    Parameters
    ----------
    source
        A model or a simulator.
    policy
        A policy in any form that `Policy.of` reads.
    steps
        The length of each run.
    start
        Where a run begins: a state, or weights as a mapping or an array. By default the model's own start states, or
        else its first state.
    runs
        The number of runs.
    seed
        The seed of the random numbers.

    Returns
    -------
    polars.DataFrame
        A row for each `run` and `step`, with `state`, `action`, `reward` or `cost`, and `next_state`. A model's amounts
        are each pair's expected ones. A timed model adds `time` and `duration`: exponential if it was built from rates,
        and otherwise the mean. A terminal state's amount counts in the step that arrives there, and is also given
        apart, as `terminal_amount`.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.simulate(am.gallery.forest(fire=0), lambda age: "wait", steps=4)["state"].to_list()
    [0, 1, 2, 2]
    """
    check_polars_usable()
    if not isinstance(source, MDP | Simulator):
        refusal = f"simulate takes an MDP or a Simulator first, and was given {kind_of(source)}."
        raise ModelError(f"{refusal} {way_to_model(source)}".strip())
    if isinstance(source, Simulator) and isinstance(policy, Solution):
        source = source.under(policy.criterion)  # which decides whether one episode follows another
    if isinstance(source, Simulator) and source.measures:
        source = source.with_objective(policy.objective if isinstance(policy, Solution) else None)
    steps, runs, space = check_count("steps", steps), check_count("runs", runs), source.space
    if steps * runs > _MOST_ROWS:
        raise ModelError(f"{runs:,} runs of {steps:,} steps pass the limit of {_MOST_ROWS:,} rows. Ask for fewer.")
    rng = np.random.default_rng(check_count("seed", seed, least=0))
    states, pairs = np.empty((steps + 1, runs), np.int64), np.empty((steps, runs), np.int64)
    drawn: list[float] = []
    states[0] = rng.choice(space.n_states, runs, p=start_weights(source, start))
    for first, last, weights in _stages(Policy.of(source, policy), steps):
        stage = weights, rng.random((last - first, runs, 2)), states[first : last + 1], pairs[first:last]
        if isinstance(source, MDP):
            _walk(source, *stage)
        else:
            drawn += _call_steps(source, rng, *stage)
    if isinstance(source, MDP):
        columns = _model_columns(source, policy, rng, states, pairs)
    else:
        amounts = np.reshape(drawn, pairs.shape) if source.reward is None else source.reward[pairs]
        columns = {"cost" if source.minimize else "reward": amounts}
        if (worth := getattr(source, "terminal_value", None)) is not None:
            columns["terminal_amount"] = _on_arrival(worth, space.terminal, states)
            amounts += columns["terminal_amount"]
    label = partial(labels_at, space.states)
    return pl.DataFrame(
        dict(zip(("run", "step"), np.divmod(np.arange(pairs.size), steps), strict=True))
        | {"state": label(states[:-1].T.ravel()), "action": labels_at(space.actions, space.action[pairs.T.ravel()])}
        | {name: column.T.ravel() for name, column in columns.items()}
        | {"next_state": label(states[1:].T.ravel())}
    )


def _walk(mdp: MDP, weights: Floats, chances: Floats, states: Ints, pairs: Ints) -> None:
    """Fill in the states and pairs of some steps. Of a model without rows, only a policy's own are built."""
    if mdp.dynamics.stores_rows or np.count_nonzero(weights) > mdp.n_states:
        walk(mdp.rows, weights, chances, states, pairs)
    else:
        chosen = np.flatnonzero(weights)
        walk(mdp.dynamics.chain(chosen).to_rows(), np.ones(len(chosen)), chances, states, pairs)
        pairs[:] = chosen[pairs]


def _model_columns(
    mdp: MDP, policy: PolicyLike, rng: np.random.Generator, states: Ints, pairs: Ints
) -> dict[str, Floats]:
    """Return, by step and run, what the objective pays, how long each step takes, and what each measure pays."""
    mdp = as_solved(mdp, policy) if isinstance(policy, Solution) and policy.objective else mdp
    timing, duration = {}, np.zeros(pairs.shape)
    if mdp.duration is not None:
        duration = mdp.duration[pairs] * (rng.exponential(size=pairs.shape) if mdp.continuous else 1)
        timing = {"time": np.vstack([np.zeros(pairs.shape[1]), duration[:-1].cumsum(axis=0)]), "duration": duration}

    def paid(measure: Measure) -> Floats:
        amounts = measure.reward[pairs] + (0 if measure.reward_rate is None else measure.reward_rate[pairs] * duration)
        worth = measure.terminal_value
        return amounts if worth is None else amounts + _on_arrival(worth, mdp.space.terminal, states)

    columns = timing
    if mdp.amounts is not None:
        columns = {"cost" if mdp.minimize else "reward": paid(mdp.amounts), **timing}
        if mdp.terminal_value is not None:
            columns["terminal_amount"] = _on_arrival(mdp.terminal_value, mdp.space.terminal, states)
    taken = {*columns, "run", "step", "state", "action", "next_state"}
    measures = mdp.measures.items() if len(mdp.measures) > 1 else ()
    return columns | {f"measure_{name}" if name in taken else name: paid(measure) for name, measure in measures}


def _on_arrival(worth: Floats, terminal: Flags, states: Ints) -> Floats:
    """Return the terminal amount of each step. A run that starts in a terminal state arrives at its first."""
    arrives = (np.arange(len(states) - 1) == 0)[:, None] | ~terminal[states[:-1]]
    return np.where(arrives, worth[states[1:]], 0.0)


def _stages(policy: Policy, steps: int) -> Iterator[tuple[int, int, Floats]]:
    """Yield ranges of steps, each with its probability of every pair."""
    if policy.steps is None:
        yield 0, steps, policy.pair_weights()
    elif steps > policy.steps:
        raise ModelError(f"steps is {steps}, but this policy's horizon is {policy.steps}. Ask for no more.")
    else:
        yield from ((step, step + 1, policy.pair_weights(step)) for step in range(steps))


def _call_steps(
    simulator: Simulator, rng: np.random.Generator, weights: Floats, chances: Floats, states: Ints, pairs: Ints
) -> Iterator[float]:
    """Fill `states` and `pairs` as `walk` does for a model, and yield each step's random amount."""
    starts = simulator.space.state_ptr.tolist()
    for step, run in np.ndindex(pairs.shape):
        state = int(states[step, run])
        pair = pairs[step, run] = pick(weights, starts[state], starts[state + 1], chances[step, run, 0])
        states[step + 1, run], amount = simulator.sample(pair, rng)
        yield amount
