"""`simplify`: a small decision tree that earns nearly what the best policy does."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from anchormdp.analysis.rules import trees
from anchormdp.analysis.rules.availability import NearestAction
from anchormdp.analysis.rules.features import Features, decided_states, read_features
from anchormdp.analysis.rules.forms import TreeForm
from anchormdp.analysis.rules.goal import Goal
from anchormdp.analysis.rules.result import SimpleRule
from anchormdp.analysis.rules.scoring import Scorer
from anchormdp.analysis.rules.tree_search import Choices, TreeSearch
from anchormdp.analysis.starts import Start
from anchormdp.core.arrays import Floats, Ints, index_type
from anchormdp.core.checks import check_count, check_number
from anchormdp.core.constraints import Side, read_limits
from anchormdp.core.errors import ModelError
from anchormdp.core.policies import chosen_pairs
from anchormdp.core.solution import Solution, check_solution
from anchormdp.core.wording import count
from anchormdp.model.mdp import MDP, check_model
from anchormdp.model.measures import Objective
from anchormdp.presentation.progress import counter

_DEEPEST = 10  # a thousand leaves are no simple rule
_MOST_CHOICES = 256  # actions that a leaf may name: those that the optimum takes most


def simplify(
    mdp: MDP,
    solution: Solution,
    *,
    depth: int = 3,
    features: Features | None = None,
    objective: Objective | None = None,
    at_most: Mapping[str, float] | None = None,
    at_least: Mapping[str, float] | None = None,
    initial: Start = None,
    tol: float | None = None,
    effort: float = 1.0,
    progress: bool | None = None,
) -> SimpleRule:
    """Return a small decision tree, chosen for what it earns, with proof of the most that it loses.

    Each test asks whether a number is at most a threshold, or whether a label is one of a few. Each leaf names an
    action, and a state that lacks it takes the nearest one that it has. Trees are compared from the model's start
    states, or from all states alike if it names none. The search always gives the same tree, but may miss the best.

    Parameters
    ----------
    mdp : MDP
        The model.
    solution : Solution
        A result on this model. The rule is judged by its criterion, and keeps its objective and limits.
    depth : int, default 3
        The most tests on the way to an action, from 0 to 10.
    features : mapping, list or function, optional
        What the tree may test, in place of the parts of the state. Each is a function of the state, or the name of
        one of its parts. A mapping gives them names.
    objective : str or mapping, optional
        The measure to optimise, or weights by measure, in place of the solution's.
    at_most, at_least : mapping, optional
        Limits on measures, as for `solve`. The rule is proved to keep them. Either replaces the solution's limits of
        that side.
    initial : state, mapping or array, optional
        Where runs start, in place of the model's own start states.
    tol : float, optional
        The widest interval that will do for the rule's value and for the optimum.
    effort : float, default 1
        The length of the search, as a multiple of the default.
    progress : bool, optional
        Whether to show the count of rules tried. By default it shows on a terminal or in a notebook.

    Returns
    -------
    SimpleRule
        The tree, without the tests that earn nothing.

    Raises
    ------
    ModelError
        If an argument does not fit the model, or no tree was found that keeps the limits.

    Examples
    --------
    >>> import anchormdp as am
    >>> queue = am.gallery.admission(reward=12)
    >>> rule = am.simplify(queue, am.solve(queue), depth=2)
    >>> print(rule.text)
    if state <= 3:
        take admit
    else:
        take refuse
    >>> rule.loss < 1e-4
    True
    """
    check_model("simplify", mdp)
    check_solution(solution)
    depth, effort = check_count("depth", depth, least=0), check_number("effort", effort)
    if depth > _DEEPEST:
        raise ModelError(f"depth is {depth}. It must be at most {_DEEPEST}; for the whole policy, use the solution.")
    if (order := solution.space.match_states(mdp.states)).min() < 0:
        raise ModelError(f"The solution has no state {mdp.states[int(order.argmin())]!r}. Pass this model's own.")
    at_most, at_least = _own_limits(solution, "at most", at_most), _own_limits(solution, "at least", at_least)
    goal = Goal(
        mdp=mdp.with_objective(solution.objective if objective is None and mdp.measures else objective),
        criterion=solution.criterion,
        limits=read_limits(at_most, at_least, mdp.measures),
        initial=solution.initial[order] if initial is None and solution.initial is not None else initial,
        terminal=solution.details["terminal"][order] if "terminal" in solution.details else None,
        tol=tol,
        optimum_tol=solution.tol if solution.delta is None and objective is None else None,
    )
    space, labels = mdp.space, list(mdp.states)
    decided = decided_states(space, by_parts=features is None)
    tested = read_features([labels[state] for state in decided.tolist()], features)

    scorer, ranking, nearest = Scorer(goal), goal.ranking(), NearestAction(space)
    best = chosen_pairs(space, goal.optimum.to_policy().pair_weights())
    named = _leaf_actions(nearest, space.action[best][decided], scorer.shares(best)[decided])
    by_choice = np.empty((len(decided), len(named)), index_type(mdp.n_pairs))
    for choice, place in enumerate(nearest.places[named]):
        by_choice[:, choice] = nearest.pairs(place)[decided]
    search = TreeSearch(scorer, ranking, tested, Choices(decided, by_choice, best), depth)
    with counter("Simplifying", progress) as show:
        search.run(effort, lambda: show(f"{count(scorer.tried, 'rule')} tried"))
    remedy = "Allow more depth, other features or more effort, or loosen the limits."
    tree, proof = goal.best_proved(ranking, lambda tree: search.pairs(search.pruned(tree)), remedy)
    tree = search.pruned(tree)

    # A tree that names the actions taken reads better than a smaller one that leans on the nearest action.
    pairs = search.pairs(tree)
    right = space.action[pairs[decided], None] == nearest.numbers[named]
    lacking = decided[~right[np.arange(len(decided)), search.choices(tree)]]
    if len(lacking) and (plain := trees.exact_tree(tested, right, depth)) is not None:
        tree, lacking = plain, lacking[:0]
    notes = [f"The best of {count(scorer.tried, 'tree')} of depth {depth} or less that a search tried."]
    notes += nearest.notes(pairs, lacking)
    for state in np.setdiff1d(np.flatnonzero(np.diff(space.state_ptr) > 1), decided).tolist():
        notes.append("In state {!r}, which the tree does not cover, it takes {!r}.".format(*space.labels(best[state])))
    form = TreeForm(tree, [nearest.labels[choice] for choice in named.tolist()])
    size = {"depth": trees.height(tree), "leaves": (sum(1 for _ in trees.paths(tree)) + 1) // 2}
    return SimpleRule(
        **vars(proof),
        parameters=size,
        exhaustive=False,
        tried=scorer.tried,
        notes=tuple(notes),
        _form=form,
        _decided=decided,
    )


def _own_limits(solution: Solution, side: Side, given: Mapping[str, float] | None) -> Mapping[str, float]:
    """Return the limits of one side: those that are given, or else the solution's."""
    return {limit.measure: limit.amount for limit in solution.limits if limit.side == side} if given is None else given


def _leaf_actions(nearest: NearestAction, optimal: Ints, shares: Floats) -> Ints:
    """Return the places in `nearest.labels` of the actions that a leaf may name, with neighbours side by side."""
    use = np.bincount(np.searchsorted(nearest.numbers, optimal), shares, len(nearest.numbers))
    kept = np.argsort(-use, kind="stable")[:_MOST_CHOICES]
    return kept[np.lexsort(nearest.places[kept].T[::-1])]
