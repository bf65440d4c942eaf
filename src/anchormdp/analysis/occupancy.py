"""The long-run share of time in each state under a policy."""

from __future__ import annotations

import numpy as np

from anchormdp.analysis.inspection import reachable
from anchormdp.analysis.starts import Start, start_weights
from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.policies import PolicyLike, pair_weights
from anchormdp.kernels.flows import net_outflow
from anchormdp.kernels.row_transforms import leaving_mass
from anchormdp.kernels.rows import Rows, as_rows, signed
from anchormdp.linalg.chain_solver import ChainSolver
from anchormdp.model.mdp import MDP
from anchormdp.model.structure import Components, closed_components, strong_components
from anchormdp.planning.problem import build_problem

_LEAK = 1e-200  # every step ends the run with this chance, so that visits stay finite. Elimination never subtracts.
_ACCURACY = 1e-13  # of an iterative solve: the flow out of balance, as a share of all flow
_WORTH_SWEEPING = 50_000  # nonzeros
_DAMPING = 0.9  # below 1, so that a periodic chain settles
_ROUNDS = 12
_STEPS = 60


def occupancy(mdp: MDP, policy: PolicyLike, *, start: Start = None) -> Floats:
    """The long-run share of time in each state under `policy`, in the order of `mdp.states`.

    `start` matters where the policy has several recurrent classes. It is a state, or weights as a mapping or an
    array; by default the model's own start states, or else its first state.
    """
    if not isinstance(mdp, MDP):
        raise ModelError("occupancy needs a known model. A solution from learn has it in columns['occupancy'].")
    weights = start_weights(mdp, start)
    chain = build_problem(mdp, Criterion(), pair_weights(mdp, policy)).rows  # in equal steps, so visits measure time
    components = strong_components(chain)
    closed = closed_components(chain, components)[components.of]
    recurrent = closed & reachable(chain, weights > 0)
    classes = np.unique(components.of[recurrent], return_inverse=True)[1]
    shares = np.zeros(mdp.n_states)
    shares[recurrent] = _stationary(chain, components, recurrent, classes)
    if classes.max() > 0:
        shares[recurrent] *= np.bincount(classes, _arrivals(chain, closed, weights)[recurrent])[classes]
    return shares / shares.sum()


def _stationary(chain: Rows, components: Components, recurrent: Flags, classes: Ints) -> Floats:
    """For the recurrent states, the stationary distribution of their own class."""
    if len(chain.data) > _WORTH_SWEEPING and (swept := _by_sweeps(chain, recurrent, classes)) is not None:
        return swept[recurrent]
    solver = ChainSolver(1.0)
    solver.factor(chain, components, _LEAK)
    visits = recurrent.astype(float)
    for _ in range(1 if solver.exact else 4):
        visits = solver.substitute_transposed(visits)
        visits[recurrent] /= np.bincount(classes, visits[recurrent])[classes]
    if not solver.exact:
        # Count the visits between two returns to a hub. The likeliest state keeps those counts small.
        order = np.lexsort((-visits[recurrent], classes))
        hubs = np.zeros(len(visits), bool)
        hubs[np.flatnonzero(recurrent)[order[np.diff(classes[order], prepend=-1) > 0]]] = True
        visits = hubs + _visits_before(hubs | ~recurrent, chain, -_net_outflow(chain, hubs.astype(float)))
    return visits[recurrent] / np.bincount(classes, visits[recurrent])[classes]


def _by_sweeps(chain: Rows, recurrent: Flags, classes: Ints) -> Floats | None:
    """Let the mass flow, if the chain mixes so fast that this beats a factorisation."""
    spread, point, imbalance = np.zeros(len(recurrent)), np.zeros(len(recurrent)), [np.inf] * 8
    spread[recurrent] = 1 / np.bincount(classes)[classes]
    while imbalance[-1] > _ACCURACY / 10:
        flow = _net_outflow(chain, spread)
        spread -= _DAMPING * flow
        imbalance.append(abs(flow).sum())
        if imbalance[-1] > 0.2 * imbalance[-9]:
            return None
    # Balanced flows could hide a weak link between two regions. Mass that starts at one state would not cross it.
    point[np.flatnonzero(recurrent)[np.unique(classes, return_index=True)[1]]] = 1
    for _ in range(2 * len(imbalance)):
        point -= _DAMPING * _net_outflow(chain, point)
        if abs(point - spread).sum() < 0.01 / len(point):
            return spread
    return None


def _arrivals(chain: Rows, closed: Flags, weights: Floats) -> Floats:
    """For each recurrent state, the chance that it is the first one met."""
    arrivals = np.where(closed, weights - _net_outflow(chain, _visits_before(closed, chain, weights)), 0)
    if abs(arrivals.sum() - 1) > 1e-6:
        raise ModelError("From this start the policy takes too long to settle to compute where. Give another start.")
    return arrivals


def _visits_before(stops: Flags, chain: Rows, entering: Floats) -> Floats:
    """The expected visits to each state, by runs that enter as given and end at the first of `stops`."""
    from scipy.sparse.linalg import LinearOperator, bicgstab

    stopped, free = _stopped(chain, stops), ~stops
    solver, components, visits, n = ChainSolver(1.0), strong_components(stopped), np.zeros(len(stops)), len(stops)
    solver.factor(stopped, components, _LEAK)
    balance = LinearOperator((n, n), lambda mass: free * _net_outflow(stopped, mass), dtype=float)
    guess = LinearOperator((n, n), lambda flow: free * solver.substitute_transposed(flow), dtype=float)
    entering = missing = free * entering
    for attempt in range(_ROUNDS):
        if solver.exact:
            return guess @ entering
        scale = abs(missing).sum() or 1.0
        with np.errstate(all="ignore"):
            change = bicgstab(balance, missing / scale, rtol=1e-11, maxiter=_STEPS, M=guess)[0]
        visits += scale * np.nan_to_num(change, posinf=0, neginf=0)
        missing = entering - balance @ visits
        if abs(missing).sum() <= _ACCURACY * (entering.sum() + visits @ _leaving(stopped)):
            return np.maximum(visits, 0)
        if abs(missing).sum() > 1e-3 * scale and attempt < _ROUNDS // 2:
            solver.drop /= 5
            solver.factor(stopped, components, _LEAK)
    raise ModelError("The long-run occupancy did not settle: this policy's chain is both large and very slow to mix.")


def _stopped(chain: Rows, stops: Flags) -> Rows:
    """The chain in which `stops` absorb."""
    indptr = signed(chain.indptr)
    kept = np.repeat(~stops, np.diff(indptr))
    kept[indptr[:-1]] = True
    indptr, indices, data = np.r_[0, np.cumsum(kept)[indptr[1:] - 1]], chain.indices[kept], chain.data[kept]
    indices[indptr[:-1][stops]], data[indptr[:-1][stops]] = np.flatnonzero(stops), 1.0
    return as_rows(chain.state_ptr, indptr, indices, data)


def _leaving(chain: Rows) -> Floats:
    mass = np.empty(len(chain.indptr) - 1)
    leaving_mass(chain, mass)
    return mass


def _net_outflow(chain: Rows, mass: Floats) -> Floats:
    out = np.zeros(len(mass))
    net_outflow(chain, mass, out)
    return out
