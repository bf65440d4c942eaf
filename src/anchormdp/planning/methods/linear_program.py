"""The linear program over occupancy measures, and its dual."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.steps import Stop
from anchormdp.kernels.operator import Vector
from anchormdp.kernels.rows import signed
from anchormdp.linalg.chain_solver import Blocks
from anchormdp.model.structure import owners
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.methods.policy_iteration import SeveralGains, improve_policies
from anchormdp.planning.policy_search import PolicySearch

_LARGEST_COST = 1e12  # in typical rewards; HiGHS reads far larger ones as infinite
_MULTICHAIN_STEPS = 20
_occupancies: WeakKeyDictionary[Bellman, Floats] = WeakKeyDictionary()  # from `iterate`, for `details`


@dataclass(frozen=True)
class LinearProgram:
    """Solve the primal and the dual with HiGHS, then complete the dual where the occupancy is zero.

    The dual is the solution's `value` and `bias`. Its `details` hold, per pair, the primal `occupancy` (which sums
    to 1) and the `occupancy_policy`; also the `duality_gap` and, for the average, `span`, which is H.
    """

    name: ClassVar[str] = "linear-program"

    def iterate(self, bellman: Bellman, start: Vector) -> Iterator[Backup]:
        _occupancies[bellman], dual = _primal_and_dual(bellman)
        yield (backup := bellman.backup(dual))
        # On states that the optimal policy leaves for good, the dual only bounds the bias.
        with suppress(SeveralGains):
            yield from improve_policies(bellman, backup)
        # Several end components may still share one gain. If they do not, the vectors only grow.
        search, narrowest = PolicySearch(bellman, Blocks(np.array([0, bellman.n_states]))), backup.span
        for _ in range(_MULTICHAIN_STEPS):
            backup = bellman.backup(search.step(backup, bellman.goal))
            if backup.span < narrowest:
                narrowest = backup.span
                yield backup
        raise Stop("stalled")

    def details(self, bellman: Bellman, backup: Backup) -> dict[str, Any]:
        download, occupancy = bellman.operator.download, _occupancies[bellman]
        vector, owner = download(backup.vector), owners(bellman.rows)
        visits = np.bincount(owner, occupancy, bellman.n_states)
        policy = np.divide(occupancy, visits[owner], out=np.zeros_like(occupancy), where=occupancy > 0)
        policy[download(backup.pairs)[visits == 0]] = 1.0
        dual = bellman.leak * float(vector.mean()) + backup.middle
        found = {
            "occupancy": occupancy,
            "occupancy_policy": policy,
            "duality_gap": (dual - float(occupancy @ bellman.reward)) / (bellman.leak or 1),
        }
        if bellman.leak == 0:
            bias = vector if bellman.origin is None else bellman.origin + vector
            found["span"] = float(np.ptp(bias)) / bellman.problem.steps_per_time
        return found


def _primal_and_dual(bellman: Bellman) -> tuple[Floats, Floats]:
    """Maximise r·μ subject to the balance of flow. Under discounting, flow starts from every state alike."""
    from scipy.optimize import linprog
    from scipy.sparse import csc_array, vstack

    state_ptr, indptr, indices, data = bellman.rows
    n_states, n_pairs, average = bellman.n_states, len(bellman.reward), bellman.leak == 0
    leaving = csc_array((np.ones(n_pairs), np.arange(n_pairs), signed(state_ptr)), shape=(n_pairs, n_states)).T
    arriving = csc_array((data, signed(indices), signed(indptr)), shape=(n_states, n_pairs))
    balance: Any = leaving - bellman.discount * arriving  # SciPy's type stubs admit no sparse constraints
    source = np.ones(n_states)
    if average:  # one state's balance follows from the others, so its row fixes the total, and its bias is zero
        balance, source = vstack([csc_array(np.ones((1, n_pairs))), balance[1:]]), np.eye(1, n_states)[0] * n_states
    sizes = abs(bellman.reward[bellman.reward != 0])
    scale = float(np.median(sizes)) if len(sizes) else 1.0
    cost = np.clip(-bellman.reward / scale, -_LARGEST_COST, _LARGEST_COST)
    result = linprog(
        cost, A_eq=balance, b_eq=source, method="highs-ipm", options={"time_limit": max(bellman.seconds_left(), 1e-3)}
    )
    bellman.pulse()
    if result.x is None or not result.success:
        raise Stop("stalled", f"HiGHS could not solve the linear program: {result.message} Use method='auto'.")
    occupancy, dual = np.maximum(result.x, 0.0), -scale * result.eqlin.marginals
    if average:
        dual[0] = 0.0
    return occupancy / occupancy.sum(), dual
