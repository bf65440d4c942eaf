"""SAVIA+ on known models, against a vectorised NumPy version that also draws multinomials; and `reproduce`.

Run from the repository root: python benchmarks/savia.py
"""

import math
import tempfile
from functools import partial
from itertools import count

import numpy as np
from measuring import best_time, report, timed

import anchormdp as am
from anchormdp.experiments import reproduce

DELTA = 0.05


def numpy_savia_plus(model, tol):
    """The samples drawn. Rows are padded to one length, so that a step is a single call of `multinomial`."""
    P, reward, rng, epsilon = model.P, model.reward.reshape(model.n_states, -1), np.random.default_rng(0), tol / 16
    lengths = np.diff(P.indptr)
    filled = np.arange(lengths.max())[::-1] < lengths[:, None]
    chances, successors = np.zeros(filled.shape), np.zeros(filled.shape, np.intp)
    chances[filled], successors[filled] = P.data, P.indices
    samples = 0
    for i in count():
        alpha = math.log(2 * reward.size * (2**i + 1) * 5 * (i + 2) * math.log(i + 2) ** 2 / DELTA)
        T, before = reward, 0.0
        for k in range(2**i + 1):
            Q = k / (k + 2) * T
            h = Q.max(axis=1)
            d, before = h - before, h
            m = max(math.ceil(alpha * 5 * (k + 2) * math.log(k + 2) ** 2 * (np.ptp(d) / epsilon) ** 2), 1)
            T = T + np.einsum("ij,ij->i", rng.multinomial(m, chances), d[successors]).reshape(T.shape) / m
            samples += m * reward.size
        if np.ptp(T - Q) <= 14 * epsilon:
            return samples


def savia_plus(model, tol):
    return am.learn(model, method="savia+", tol=tol, delta=DELTA, progress=False).samples


if __name__ == "__main__":
    for name, model in (("Garnet", am.gallery.garnet(10_000, 5, 5)), ("grid", am.gallery.grid(100))):
        ours, seconds = timed(partial(savia_plus, model, 0.05), 3)
        theirs, theirs_seconds = timed(partial(numpy_savia_plus, model, 0.05), 3)
        detail = f"{ours:.3g} samples in {seconds:.2f} s, against {theirs:.3g} in {theirs_seconds:.2f} s"
        report(f"10,000-state {name}: times NumPy's speed", theirs_seconds / seconds, least=2, detail=detail)
    samples, seconds = timed(partial(savia_plus, am.gallery.grid(), 0.005), 3)
    report(f"21 x 21 grid: seconds for {samples:.2g} samples", seconds, most=1)
    with tempfile.TemporaryDirectory() as folder:
        report("reproduce: seconds", best_time(partial(reproduce, folder), 1), most=180)
