"""The linear program over occupancy measures, and its dual."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.steps import Stop
from anchormdp.kernels.operator import Vector
from anchormdp.kernels.rows import signed, to_csr
from anchormdp.linalg.chain_solver import GainBlocks
from anchormdp.model.structure import owners
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.methods.policy_iteration import improve_policies
from anchormdp.planning.planner import Context, GuidedPlanner, Proposals
from anchormdp.planning.search.damped_policy_iteration import DampedPolicyIteration

_LARGEST_COST = 1e12  # in typical rewards; HiGHS reads far larger ones as infinite
_MULTICHAIN_STEPS = 20
_occupancies: WeakKeyDictionary[Bellman, Floats] = WeakKeyDictionary()  # from `propose`, for `details`


@dataclass(frozen=True)
class LinearProgram(GuidedPlanner):
    """The linear program: HiGHS solves the primal and the dual, which is completed where the occupancy is zero.

    The dual is the solution's `value` and `bias`. Its `details` hold, per pair, the primal `occupancy` (which sums
    to 1) and the `occupancy_policy`; also the `duality_gap` and, for the average, `span`, which is H.

    Examples
    --------
    >>> import anchormdp as am
    >>> found = am.solve(am.gallery.forest(), method=am.methods.LinearProgram())
    >>> round(float(found.details["occupancy"].sum()), 9)
    1.0
    """

    name: ClassVar[str] = "linear-program"

    def propose(self, bellman: Bellman, start: Vector, context: Context) -> Proposals:
        if isinstance(solved := _primal_and_dual(bellman, context), Stop):
            return solved
        _occupancies[bellman], dual = solved
        yield (backup := bellman.backup(dual))
        # On states that the optimal policy leaves for good, the dual only bounds the bias.
        yield from improve_policies(bellman, backup, context, None)
        # Several end components may still share one gain. If they do not, the vectors only grow.
        search = DampedPolicyIteration(bellman, GainBlocks(np.array([0, bellman.n_states])), context.pulse)
        narrowest = backup.span
        for _ in range(_MULTICHAIN_STEPS):
            backup = bellman.backup(search.step(backup, context.goal))
            if backup.span < narrowest:
                narrowest = backup.span
                yield backup
        return Stop("stalled")

    def details(self, bellman: Bellman, backup: Backup) -> dict[str, Floats | float]:
        """Return the primal solution, and how it compares with the dual in `backup`."""
        download, occupancy = bellman.operator.download, _occupancies[bellman]
        vector, owner = download(backup.vector), owners(bellman.rows)
        visits = np.bincount(owner, occupancy, bellman.n_states)
        policy = np.divide(occupancy, visits[owner], out=np.zeros_like(occupancy), where=occupancy > 0)
        policy[download(backup.pairs)[visits == 0]] = 1.0
        dual = bellman.leak * float(vector.mean()) + backup.middle
        found: dict[str, Floats | float] = {
            "occupancy": occupancy,
            "occupancy_policy": policy,
            "duality_gap": (dual - float(occupancy @ bellman.reward)) / (bellman.leak or 1),
        }
        if bellman.leak == 0:
            bias = vector if bellman.origin is None else bellman.origin + vector
            found["span"] = float(np.ptp(bias)) / bellman.problem.steps_per_time
        return found


def _primal_and_dual(bellman: Bellman, context: Context) -> tuple[Floats, Floats] | Stop:
    """Maximise r·μ subject to the balance of flow. Under discounting, flow starts from every state alike."""
    from scipy.optimize import linprog
    from scipy.sparse import csc_array, vstack

    n_states, n_pairs, average = bellman.n_states, len(bellman.reward), bellman.leak == 0
    leaving = csc_array((np.ones(n_pairs), np.arange(n_pairs), signed(bellman.rows.state_ptr)), (n_pairs, n_states)).T
    arriving = to_csr(bellman.rows).T
    balance: Any = leaving - bellman.discount * arriving  # SciPy's type stubs admit no sparse constraints
    source = np.ones(n_states)
    if average:  # one state's balance follows from the others, so its row fixes the total, and its bias is zero
        balance, source = vstack([csc_array(np.ones((1, n_pairs))), balance[1:]]), np.eye(1, n_states)[0] * n_states
    sizes = abs(bellman.reward[bellman.reward != 0])
    scale = float(np.median(sizes)) if len(sizes) else 1.0
    cost = np.clip(-bellman.reward / scale, -_LARGEST_COST, _LARGEST_COST)
    result = linprog(
        cost, A_eq=balance, b_eq=source, method="highs-ipm", options={"time_limit": max(context.seconds_left(), 1e-3)}
    )
    context.pulse()
    if result.x is None or not result.success:
        return Stop("stalled", f"HiGHS could not solve the linear program: {result.message} Use method='auto'.")
    occupancy, dual = np.maximum(result.x, 0.0), -scale * result.eqlin.marginals
    if average:
        dual[0] = 0.0
    return occupancy / occupancy.sum(), dual
