"""An independent check of a solution: plain NumPy and SciPy on the model's arrays, with none of the solvers' code.

Each bound is its own proof. An upper bound holds if no action can raise it in one step, and a lower bound holds if
the policy's action cannot lower it. The average criterion takes that step on the bias.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from anchormdp.analysis.measures import as_solved
from anchormdp.analysis.verification import proofs
from anchormdp.analysis.verification.bounds import prove_side
from anchormdp.analysis.verification.limits import limit_failures
from anchormdp.core.arrays import Flags, interval_widths
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.labels import same_labels
from anchormdp.core.policies import Policy
from anchormdp.core.solution import Solution, check_solution
from anchormdp.model.mdp import MDP

_UNDECIDED = (
    "This check cannot tell: the rounding of the stored vectors may add up to more than tol. "
    "The claims may yet be true."
)


@dataclass(frozen=True, repr=False)
class Verdict:
    """What `verify` found. It is true if the solution's claims follow from the model, to within its `tol`.

    Attributes
    ----------
    failures
        A sentence for each claim that was not confirmed.

    Examples
    --------
    >>> import anchormdp as am
    >>> verdict = am.verify(am.gallery.forest(fire=0.5), am.solve(am.gallery.forest()))
    >>> bool(verdict), len(verdict.failures) > 0
    (False, True)
    """

    failures: tuple[str, ...]

    def __bool__(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        if self:
            return "Confirmed: the policy and its bounds follow from the model."
        return "\n  ".join(["NOT CONFIRMED:", *self.failures])


def verify(mdp: MDP, solution: Solution) -> Verdict:
    """Check a solution's policy and bounds against the model, with none of the solvers' code.

    A bound that is confirmed is true to within `solution.tol`. Where rounding leaves that open, the verdict says so and
    does not confirm. Under limits it also checks each limited measure, and the bound that the prices give.

    Parameters
    ----------
    mdp
        The model.
    solution
        A result of `solve`, or of `evaluate` on a model.

    Returns
    -------
    Verdict
        True if every claim is confirmed.

    Examples
    --------
    >>> import anchormdp as am
    >>> forest = am.gallery.forest()
    >>> am.verify(forest, am.solve(forest))
    Confirmed: the policy and its bounds follow from the model.
    """
    check_solution(solution)
    if solution.delta is not None:
        raise ModelError("Bounds from samples have no proof to check. Compare them with evaluate(mdp, solution).")
    mdp = as_solved(mdp, solution)
    if not same_labels(solution.states, mdp.states):
        return Verdict(("The solution's states are not the model's.",))
    if not _has_value(mdp, solution.criterion):
        return Verdict((f"The model has no {solution.criterion}: its time or its terminal amounts do not fit.",))
    if not solution.has_policy:
        return Verdict(("The run ended before it had a plan.",))
    failures, undecided = list[str](), list[bool]()

    def require(holds: Flags, failure: str) -> None:
        failures.extend(f"In state {mdp.states[s]!r}, {failure}." for s in np.flatnonzero(~holds)[:1].tolist())

    with np.errstate(all="ignore"):
        lower, upper = solution.lower, solution.upper
        require((lower <= solution.value) & (solution.value <= upper), "the value lies outside its bounds")
        owed = solution.tol if solution.converged and not solution.limits else np.inf
        require(interval_widths(lower, upper) <= owed, "the interval is wider than tol")
        try:
            given = Policy.of(mdp, solution)
            for step in range(given.steps or 1):
                given.pair_weights(step)
        except ModelError as error:
            return Verdict((*failures, f"The policy takes an action that is not there. {error}"))
        for name, sign in (("upper", 1), ("lower", -1)):
            # A lower bound is an upper bound on the negated rewards. With costs, the two sides change places.
            optimistic = (sign < 0) == solution.criterion.minimize
            policy = None if optimistic and not (solution.evaluated or solution.limits) else given
            try:
                prove_side(mdp, solution, sign, policy, solution.initial)
            except proofs.Unproved as failed:
                whose = "" if optimistic else " for this policy"
                failures.append(f"In state {mdp.states[failed.state]!r}, the {name} bound does not follow{whose}.")
                undecided.append(failed.undecided)
        for failure, by_rounding in limit_failures(mdp, solution) if solution.limits else ():
            failures.append(failure)
            undecided.append(by_rounding)
    return Verdict((*failures, _UNDECIDED) if undecided and all(undecided) else tuple(failures))


def _has_value(mdp: MDP, criterion: Criterion) -> bool:
    """Return whether `criterion` is defined on the model."""
    if criterion.kind == "average":
        return mdp.terminal_value is None or not mdp.terminal_value.any()
    if mdp.duration is None:
        return criterion.discount_rate is None
    if criterion.discount_rate is None:
        return criterion.kind == "total"
    return not mdp.averaged and (criterion.sojourn != "fixed" if mdp.continuous else criterion.sojourn is not None)
