"""Where a chain spends its time in the long run, whatever its recurrent classes."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.kernels.components import Components, find_components, state_edges
from anchormdp.kernels.row_transforms import leaving_mass
from anchormdp.kernels.rows import Rows, as_rows, signed
from anchormdp.linalg.chain_solver import ChainSolver
from anchormdp.linalg.equations import left_side

_LEAK = 1e-200  # every step ends the run with this chance, so that visits stay finite. Elimination never subtracts
_ACCURACY = 1e-13  # the flow out of balance, as a share of all flow: some hundreds of roundings

# Heuristics. They decide time, and whether a very slow chain is refused.
_POWER_NONZEROS = 500  # a smaller chain is eliminated in less time than the power method takes to start
_DAMPING = 0.9  # of the power method: below 1, so that a periodic chain settles
_WINDOW, _LEAST_DECAY = 8, 0.2  # it goes on while so many steps shrink the imbalance so much: 160 steps at most
_SETUPS = 4  # the last factors drop only entries below 3e-6, which is all but exact


def stationary_distributions(chain: Rows, components: Components, recurrent: Flags, classes: Ints) -> Floats:
    """Return each recurrent state's stationary probability within its class. `classes` numbers those of the states."""
    if len(chain.data) > _POWER_NONZEROS and (found := _power_method(chain, recurrent, classes)) is not None:
        return found[recurrent]
    solver = ChainSolver(1.0)
    solver.factor(chain, components, _LEAK)
    visits = recurrent.astype(float)
    for _ in range(1 if solver.exact else 4):  # inverse iteration
        visits = solver.precondition(visits, transposed=True)
        visits[recurrent] /= np.bincount(classes, visits[recurrent])[classes]
    if not solver.exact:
        # Count the visits between two returns to a hub. The likeliest state keeps those counts small.
        order = np.lexsort((-visits[recurrent], classes))
        hubs = np.zeros(len(visits), bool)
        hubs[np.flatnonzero(recurrent)[order[np.diff(classes[order], prepend=-1) > 0]]] = True
        visits = hubs + visits_before(hubs | ~recurrent, chain, -_net_outflow(chain, hubs.astype(float)))
    return visits[recurrent] / np.bincount(classes, visits[recurrent])[classes]


def absorption_probabilities(chain: Rows, closed: Flags, start: Floats) -> Floats:
    """Return, for each `closed` state, the chance that it is the first of them that a run from `start` meets."""
    arrivals = np.where(closed, start - _net_outflow(chain, visits_before(closed, chain, start)), 0)
    if abs(arrivals.sum() - 1) > 1e-6:
        raise ModelError("From this start the policy takes too long to settle to compute where. Give another start.")
    return arrivals


def _power_method(chain: Rows, recurrent: Flags, classes: Ints) -> Floats | None:
    """Return the stationary distributions, or None unless the chain mixes so fast that this beats elimination."""
    spread, point, imbalance = np.zeros(len(recurrent)), np.zeros(len(recurrent)), [np.inf] * _WINDOW
    spread[recurrent] = 1 / np.bincount(classes)[classes]
    while imbalance[-1] > _ACCURACY / 10:
        flow = _net_outflow(chain, spread)
        spread -= _DAMPING * flow
        imbalance.append(abs(flow).sum())
        if imbalance[-1] > _LEAST_DECAY * imbalance[-1 - _WINDOW]:
            return None
    # Balanced flows could hide a weak link between two regions. Mass that starts at one state would not cross it.
    point[np.flatnonzero(recurrent)[np.unique(classes, return_index=True)[1]]] = 1
    for _ in range(2 * len(imbalance)):
        point -= _DAMPING * _net_outflow(chain, point)
        if abs(point - spread).sum() < 0.01 / len(point):
            return spread
    return None


class _StoppedSolver(ChainSolver):
    """The solver for the equations of the `free` states alone, in a chain whose other states absorb."""

    def __init__(self, free: Flags) -> None:
        super().__init__(1.0)
        self._free = free

    def apply(self, chain: Rows, leak: float, vector: Floats, transposed: bool = False) -> Floats:
        return self._free * super().apply(chain, leak, vector, transposed)

    def precondition(self, right: Floats, transposed: bool = False) -> Floats:
        return self._free * super().precondition(right, transposed)


def visits_before(stops: Flags, chain: Rows, entering: Floats) -> Floats:
    """Return the expected visits to each state, by runs that enter as given and end at the first of `stops`."""
    stopped, solver, leaving = absorbing(chain, stops), _StoppedSolver(~stops), np.empty(len(stops))
    entering = np.where(stops, 0, entering)
    leaving_mass(stopped, leaving)

    def tolerance(visits: Floats) -> float:
        return _ACCURACY * float(entering.sum() + (visits * leaving).sum())

    solver.factor(stopped, find_components(*state_edges(stopped)), _LEAK)
    visits, settled = solver.converge(
        stopped, _LEAK, entering, tolerance, setups=_SETUPS, transposed=True, thorough=True
    )
    if not settled:
        raise ModelError("The long-run occupancy did not settle: this policy's chain is large and very slow to mix.")
    return np.maximum(visits, 0)


def absorbing(chain: Rows, stops: Flags) -> Rows:
    """Return the chain in which `stops` absorb."""
    indptr = signed(chain.indptr)
    kept = np.repeat(~stops, np.diff(indptr))
    kept[indptr[:-1]] = True
    indptr, indices, data = np.r_[0, np.cumsum(kept)[indptr[1:] - 1]], chain.indices[kept], chain.data[kept]
    indices[indptr[:-1][stops]], data[indptr[:-1][stops]] = np.flatnonzero(stops), 1.0
    return as_rows(chain.state_ptr, indptr, indices, data)


def _net_outflow(chain: Rows, mass: Floats) -> Floats:
    """Return `mass - mass P`."""
    return left_side(chain, 1.0, 0.0, mass, transposed=True)
