"""Where a chain spends its time in the long run, whatever its recurrent classes."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.kernels.components import Components, find_components, state_edges
from anchormdp.kernels.row_transforms import leaving_mass
from anchormdp.kernels.rows import Rows, as_rows, signed, to_csr
from anchormdp.linalg.chain_solver import ChainSolver
from anchormdp.linalg.equations import left_side
from anchormdp.linalg.exact import ExactSolver

_LEAK = 1e-200  # every step ends the run with this chance, so that visits stay finite. Elimination never subtracts
_ACCURACY = 1e-13  # the flow out of balance, as a share of all flow: some hundreds of roundings
_MOST_MOVES = 1e9  # to a hub. That flow times these moves bounds the error of the shares
_UNSETTLED = "The long-run occupancy did not settle: this policy's chain is large and very slow to mix."

# Heuristics. They decide time, and whether a very slow chain is refused.
_POWER_NONZEROS = 500  # a smaller chain is eliminated in less time than the power method takes to start
_DAMPING = 0.9  # of the power method: below 1, so that a periodic chain settles
_WINDOW, _LEAST_DECAY = 8, 0.2  # it goes on while so many steps shrink the imbalance so much: 160 steps at most
_SETUPS = 4  # the last factors drop only entries below 3e-6, which is all but exact
_MOST_PRODUCTS = 1.5e10  # of an exact elimination: enough for a plane mesh of a million states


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
        stopped = _StoppedChain(chain, hubs | ~recurrent)
        if stopped.stops_soon():
            visits = hubs + stopped.visits(-_net_outflow(chain, hubs.astype(float)))
        else:  # behind a barrier may lie the deeper well, which no residual would show
            visits = _visits_by_elimination(chain, components, recurrent)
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


def _visits_by_elimination(chain: Rows, components: Components, recurrent: Flags) -> Floats:
    """Return a multiple of each class's stationary law, with its digits however rare the moves between its parts."""
    from scipy.sparse import identity
    from scipy.sparse.linalg import spilu

    # SciPy offers a minimum-degree order only with factors, so ask for the cheapest.
    pattern = (2 * identity(len(recurrent)) - to_csr(chain)).tocsc()
    place = spilu(pattern, drop_tol=1, fill_factor=1, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0).perm_c
    order, solver = np.lexsort((place, components.of)), ExactSolver(_MOST_PRODUCTS, lambda: None)
    if not solver.factor(chain, components._replace(order=order.astype(components.order.dtype))):
        raise ModelError(_UNSETTLED)
    return solver.visits(recurrent / len(recurrent))


def visits_before(stops: Flags, chain: Rows, entering: Floats) -> Floats:
    """Return the expected visits to each state, by runs that enter as given and end at the first of `stops`."""
    return _StoppedChain(chain, stops).visits(entering)


class _StoppedChain(ChainSolver):
    """The equations of a chain whose runs end at `stops`, for its other states alone."""

    def __init__(self, chain: Rows, stops: Flags) -> None:
        super().__init__(1.0)
        self._chain, self._free, self._leaving = absorbing(chain, stops), ~stops, np.empty(len(stops))
        leaving_mass(self._chain, self._leaving)
        self.factor(self._chain, find_components(*state_edges(self._chain)), _LEAK)

    def apply(self, chain: Rows, leak: float, vector: Floats, transposed: bool = False) -> Floats:
        return self._free * super().apply(chain, leak, vector, transposed)

    def precondition(self, right: Floats, transposed: bool = False) -> Floats:
        return self._free * super().precondition(right, transposed)

    def stops_soon(self) -> bool:
        """Return whether runs from every state end within `_MOST_MOVES`, on average. A rough solve shows that."""
        scale = np.where(self._free, self._leaving, 0)
        moves, settled = self.converge(self._chain, _LEAK, scale, lambda _: scale[self._free].min() / 2, setups=2)
        return settled and moves.max() < _MOST_MOVES

    def visits(self, entering: Floats) -> Floats:
        """Return the expected visits to each state, by runs that enter as given."""
        entering = np.where(self._free, entering, 0)

        def tolerance(visits: Floats) -> float:
            return _ACCURACY * float(entering.sum() + (visits * self._leaving).sum())

        visits, settled = self.converge(
            self._chain, _LEAK, entering, tolerance, setups=_SETUPS, transposed=True, thorough=True
        )
        if not settled:
            raise ModelError(_UNSETTLED)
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
