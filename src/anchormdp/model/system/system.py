"""`System`: rules without randomness, and the one source of chance that drives them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import nullcontext, suppress
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from anchormdp.core.arrays import read_only
from anchormdp.core.checks import check_count
from anchormdp.core.errors import ModelError
from anchormdp.core.space import Labelled, Space
from anchormdp.core.wording import kind_of
from anchormdp.model.arguments import Actions, PairTest, Shape, States, labels
from anchormdp.model.domain import Domain, checked_actions
from anchormdp.model.dynamics import SparseDynamics
from anchormdp.model.mdp import MDP
from anchormdp.model.numbering import whole_parts
from anchormdp.model.system.calls import Caller
from anchormdp.model.system.compiled import is_compiled
from anchormdp.model.system.exploration import MOST_ENTRIES, Moves, check_same, explore, listed_space, moves_of
from anchormdp.model.system.factoring import factored
from anchormdp.model.system.laws import Laws, Outside, read_laws
from anchormdp.model.system.layout import Layout, lay_out
from anchormdp.model.system.observations import Column, Draws, History, Observed, OutcomeSampler
from anchormdp.model.system.reachable import reachable_states
from anchormdp.model.system.recomputed import from_blocks
from anchormdp.model.system.stages import Rule, Stages
from anchormdp.model.system.table import Table
from anchormdp.model.terminal import TerminalStates

_CHEAP_ROWS = 2_000_000  # transitions, up to which rows cost less than the methods that they allow gain


class System(Labelled):
    """Rules without randomness, driven by one source of chance, such as demand.

    Its states are found on first use, and are the same under every law.

    Parameters
    ----------
    rule
        `rule(state, action, outcome)` gives (next state, amount). Numba may have compiled it. For a large system, give
        it as `Stages`.
    outcomes
        Every outcome that can occur: their number, or their labels, which may be tuples.
    actions
        A number of actions, a list of labels, or a function from a state to either.
    start
        The start states. Without `states` or `shape`, the system has the states that any outcomes lead to from them.
    states
        All the states: their number, or their labels.
    shape
        All the states, as the tuples of whole numbers below these sizes. A mapping also names their parts.
    available
        `available(state, action)` says whether the action is offered there.
    terminal
        The states in which a run ends: a list, a test, or a mapping to what ending in each is worth.
    context
        `context(state)` gives a label, such as the weekday. Each context has its own law of outcomes.
    minimize
        Whether the amounts are costs.
    vectorized
        Whether each function takes an array of states, or a tuple of arrays, with one action and one outcome.
    max_states
        The most states to accept: by default a million, or ten million for vectorised or compiled rules.

    Examples
    --------
    >>> import anchormdp as am
    >>> def day(stock, order, demand):
    ...     left = max(stock - demand, 0)
    ...     return min(left + order, 4), left + 9 * max(demand - stock, 0)
    >>> shop = am.System(day, outcomes=3, actions=3, start=[0], minimize=True)
    >>> am.solve(shop.with_law([0.3, 0.4, 0.3])).action(0)
    2
    """

    def __init__(
        self,
        rule: Rule | Stages,
        *,
        outcomes: int | Iterable[Hashable],
        actions: Actions,
        start: States | None = None,
        states: int | Iterable[Hashable] | None = None,
        shape: Shape | None = None,
        available: PairTest | None = None,
        terminal: TerminalStates | None = None,
        context: Callable[[Any], Any] | None = None,
        minimize: bool = False,
        vectorized: bool = False,
        max_states: int | None = None,
    ) -> None:
        functions = [f for f in vars(rule).values() if f is not None] if isinstance(rule, Stages) else [rule]
        for name, function in {"The rule": functions[0], "available": available, "context": context}.items():
            if not (callable(function) or (function is None and name != "The rule")):
                raise ModelError(f"{name} is {kind_of(function)}. Give a function.")
        if isinstance(outcomes, Mapping | str) or hasattr(outcomes, "pmf"):
            raise ModelError("outcomes must list the outcomes, as range(26) does. Their law goes to with_law.")
        counted = isinstance(outcomes, Integral)
        self.outcomes = range(check_count("outcomes", outcomes)) if counted else labels("outcomes", outcomes)  # type: ignore[arg-type]
        if not self.outcomes:
            raise ModelError("outcomes is empty. List every outcome that can occur.")
        actions = checked_actions(actions, vectorized)
        arrays = vectorized or (all(map(is_compiled, functions)) and not callable(actions))
        self.minimize, self._domain = bool(minimize), Domain.of(start, states, shape, terminal, max_states, arrays)
        self._caller = Caller(
            rule=rule,
            outcomes=self.outcomes,
            actions=actions,
            available=available,
            terminal=self._domain.terminal,
            context=context,
            vectorized=vectorized,
            arrays=arrays and _fits_arrays(self._domain, vectorized),
        )

    def __repr__(self) -> str:
        return f"<System: {len(self.outcomes):,} outcomes; {'costs' if self.minimize else 'rewards'}>"

    @property
    def space(self) -> Space:  # type: ignore[override]
        """The states and their actions."""
        return self._explored[0].space

    @cached_property
    def table(self) -> Table:
        """The next state and the amount of every pair under every outcome, which learning reads."""
        layout, moves = self._explored
        space, size = layout.space, layout.space.n_pairs * len(self.outcomes)
        if size > MOST_ENTRIES:
            raise ModelError(
                f"The system has {space.n_pairs:,} pairs and {len(self.outcomes):,} outcomes, but learning holds at "
                f"most {MOST_ENTRIES:,} of their combinations. Declare fewer outcomes, or use with_law."
            )
        moves = moves or moves_of(self._caller, space, self._caller.numbering(space.states), 0, space.n_states)
        amounts = {name: read_only(paid) for name, paid in moves.paid.items() if name is not None or paid.any()}
        amounts = amounts or {None: np.zeros(moves.successor.shape)}
        return Table(**vars(layout), outcomes=self.outcomes, successor=read_only(moves.successor), amounts=amounts)

    def with_law(self, law: Laws, *, outside: Outside = "refuse") -> MDP:
        """Return the model in which the outcomes are independent draws from a known law.

        Parameters
        ----------
        law
            A discrete SciPy distribution, a mapping from outcomes to chances, or an array in the order of `outcomes`.
            A tuple of distributions makes the parts of an outcome independent. With `context=`, it may be a mapping or
            a function from each context to its law.
        outside
            What becomes of the chance of outcomes that are not declared. "refuse" raises an error if it is above 1e-6,
            and otherwise does as "rescale", which divides the declared chances by their sum. "nearest" counts each
            tail as the least or the greatest outcome. Results note any such chance above 1e-9.

        Returns
        -------
        MDP
            The model, on the system's own states. A large one stores no rows.

        Examples
        --------
        >>> import anchormdp as am
        >>> from scipy import stats
        >>> def day(state, order, demand):
        ...     return 0, 3 * min(order, demand) - order
        >>> kiosk = am.System(day, outcomes=9, actions=9, states=1)
        >>> am.solve(kiosk.with_law(stats.poisson(5), outside="nearest")).action(0)
        6
        """
        (layout, moves), caller = self._explored, self._caller
        chances, notes = read_laws(law, self.outcomes, layout.contexts, outside)
        if isinstance(caller.rule, Stages):
            products, paid = factored(caller, caller.rule, layout, chances, self._domain.limit)
            cheap = products.n_transitions <= _CHEAP_ROWS
            return layout.mdp(SparseDynamics(products.build_rows()) if cheap else products, paid, notes)
        if moves is not None or layout.space.n_pairs * len(self.outcomes) <= MOST_ENTRIES // 10:
            return self.table.model(chances, notes)
        return layout.mdp(*from_blocks(caller, layout, chances), notes)

    def with_history(self, outcomes: Observed, *, contexts: Column | None = None) -> History:
        """Return the system with its observed outcomes, for `learn`, `evaluate` and `compare`.

        Parameters
        ----------
        outcomes
            A list, an array or a column, in the order of time. Tuples may be the rows of an array or a data frame.
            With `context=`, it may be a mapping or a function from each context to its outcomes.
        contexts
            Otherwise, for a system with `context=`, the context in which each outcome came.

        Returns
        -------
        History

        Examples
        --------
        >>> import anchormdp as am
        >>> def day(state, order, demand):
        ...     return 0, 3 * min(order, demand) - order
        >>> kiosk = am.System(day, outcomes=9, actions=9, states=1)
        >>> am.learn(kiosk.with_history([4, 6, 5, 3, 6, 7, 4, 6])).action(0)
        6
        """
        return History.of(self.table, outcomes, contexts)

    def with_sampler(self, draw: Draws) -> OutcomeSampler:
        """Return the system with a function that draws its outcomes, for `learn`, `evaluate` and `compare`.

        Parameters
        ----------
        draw
            `draw(rng, n)` returns n independent outcomes. With `context=`, give `draw(context, rng, n)`, or a mapping
            or a function from each context to its own `draw(rng, n)`.

        Returns
        -------
        OutcomeSampler

        Examples
        --------
        >>> import anchormdp as am
        >>> def day(state, order, demand):
        ...     return 0, 3 * min(order, demand) - order
        >>> kiosk = am.System(day, outcomes=9, actions=9, states=1)
        >>> am.learn(kiosk.with_sampler(lambda rng, n: rng.binomial(8, 0.6, n)), max_loss=0.01).action(0)
        5
        """
        return OutcomeSampler.of(self.table, draw)

    @cached_property
    def _explored(self) -> tuple[Layout, Moves | None]:
        caller, domain = self._caller, self._domain
        if isinstance(stages := caller.rule, Stages):
            space, moves = listed_space(caller, domain.listed or reachable_states(caller, stages, domain)), None
            if stages.same_as is not None:
                check_same(caller, stages.same_as, space)
        else:
            space, moves = explore(caller, domain)
        return lay_out(self._caller, self._domain, space, self.minimize), moves


def _fits_arrays(domain: Domain, required: bool) -> bool:
    """Return whether the states are whole numbers, or equally long tuples of them. If `required`, they must be."""
    with nullcontext() if required else suppress(ModelError):
        whole_parts(domain.listed or domain.start)
        return True
    return False
