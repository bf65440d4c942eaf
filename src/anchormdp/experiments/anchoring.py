"""Anchored iteration's residual against its bound, beside plain iteration."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.criterion import Criterion
from anchormdp.core.limits import Limits
from anchormdp.experiments.panels import Panel, Row
from anchormdp.gallery import grid
from anchormdp.model.mdp import MDP
from anchormdp.planning.bellman import Bellman
from anchormdp.planning.methods.anchored import anchored_iterates
from anchormdp.planning.problem import build_problem
from anchormdp.planning.solve import plan

_STEPS = 1000
_BOUND = "bound 4 sp(Q⁰ − Q*) / (k + 1)"


def anchoring() -> list[Panel]:
    return [_residuals("a cycle of period 5", _cycle(5)), _residuals("the 21 × 21 grid", grid())]


def _cycle(length: int) -> MDP:
    """Every action leads to the next state. In state 0 the second one pays 1."""
    state = np.repeat(np.arange(length), 2)
    return MDP.from_pairs(state, np.eye(length)[(state + 1) % length], np.eye(2 * length)[1])


def _residuals(title: str, model: MDP) -> Panel:
    bellman, start = Bellman(build_problem(model, Criterion())), np.zeros(model.n_pairs)

    def backed_up(Q: Floats) -> Floats:
        return bellman.pair_values(np.maximum.reduceat(Q, model.space.state_ptr[:-1]))

    def plain(Q: Floats) -> Iterator[Floats]:
        while True:
            yield Q
            Q = backed_up(Q)

    distance = np.ptp(start - bellman.pair_values(plan(model, Criterion(minimize=model.minimize), Limits()).bias))
    anchored = (Q for Q, _ in anchored_iterates(bellman, start))
    lines = {
        "anchored": [np.ptp(backed_up(Q) - Q) for Q in islice(anchored, _STEPS + 1)],
        "plain value iteration": [np.ptp(backed_up(Q) - Q) for Q in islice(plain(start), _STEPS + 1)],
        _BOUND: [4 * distance / (k + 1) for k in range(_STEPS + 1)],
    }
    rows: list[Row] = [
        {"model": title, "method": method, "k": k, "residual": float(line[k])}
        for method, line in lines.items()
        for k in range(1, _STEPS + 1)
    ]
    labels = "iteration $k$", r"$\|\mathcal{T}(Q^k) - Q^k\|_{\mathrm{sp}}$"
    return Panel(title=f"On {title}", rows=rows, x="k", y="residual", labels=labels, reference=_BOUND)
