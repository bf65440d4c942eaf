"""Sweeps shared between threads give the digits of one thread, whatever the helpers do."""

import os
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pytest

import anchormdp as am
from anchormdp import gallery
from anchormdp.kernels import operator, relay, threads

GRID = gallery.grid(150)


def use_threads(monkeypatch, count):
    for module in (threads, operator):
        monkeypatch.setattr(module, "thread_count", lambda: count)


def swept():
    backups = operator.CpuOperator(GRID.rows, GRID.reward, 0.99)
    vector, out = np.random.default_rng(0).normal(size=(2, GRID.n_states))
    sweeper, seen = backups.fix(backups.backup(vector).pairs), []
    for count in range(200):
        seen.append(sweeper.sweep(vector, 1e-3 * count, 0.9, 0.1 * (count % 2), out))
        vector, out = out, (vector.copy() if count % 50 == 7 else vector)  # now and then, a new pair of vectors
    return seen, vector.tolist()


@pytest.mark.parametrize("helpers", ["absent", "present"])
def test_helpers_change_no_digit(helpers, monkeypatch):
    use_threads(monkeypatch, 1)
    expected, launched = swept(), []
    use_threads(monkeypatch, 4)
    with ThreadPoolExecutor(3) as pool:
        launch = pool.submit if helpers == "present" else lambda *_: Future()
        monkeypatch.setattr(relay, "launch", lambda *given: launched.append(1) or launch(*given))
        assert swept() == expected and launched


def test_solves_on_several_threads_at_once_agree(monkeypatch):
    use_threads(monkeypatch, 2)
    together = threading.Barrier(3)

    def solve(_):
        together.wait()
        return am.solve(GRID, discount=0.93).value.tolist()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(solve, range(3))) == 3 * [am.solve(GRID, discount=0.93).value.tolist()]


def test_a_thread_can_solve_after_the_main_one_has_ended():
    program = """
import threading, anchormdp as am
grid = am.gallery.grid(200)
expected = am.solve(grid, discount=0.9).value
def late():
    threading.main_thread().join()
    print((am.solve(grid, discount=0.9).value == expected).all())
threading.Thread(target=late).start()
"""
    environment = {**os.environ, "NUMBA_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).strip() == "True"
