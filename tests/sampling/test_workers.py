"""Neither the workers nor their accidents change the result."""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from sampling_aids import Rounds, Traveller, essence, solve_and_learn, stock, stock_room, stock_with_cost

import anchormdp as am
from anchormdp.learning.errors import SimulatorError

COSTS = {"cost_range": (0, 5)}


@pytest.fixture(scope="module")
def undisturbed():
    return essence(am.learn(stock_room(stock_with_cost, **COSTS), method=Rounds()))


class Unruly(ThreadPoolExecutor):
    """Finishes tasks in any order, and loses some, though never the same one twice."""

    def __init__(self):
        super().__init__(8)
        self.chance, self.lost = random.Random(0), set()

    def submit(self, function, token, blocks, *rest):
        def task(wait, lose):
            time.sleep(wait)
            outcome = function(token, blocks, *rest)
            if lose:
                raise ConnectionError("lost")
            return outcome

        name = blocks.pair[0], blocks.block[0]
        lose = self.chance.random() < 0.3 and name not in self.lost
        self.lost.add(name)
        return super().submit(task, self.chance.random() / 200, lose)


@pytest.mark.parametrize("executor", [lambda: ThreadPoolExecutor(2), lambda: ThreadPoolExecutor(8), Unruly])
def test_threads_give_the_same_result(executor, undisturbed):
    lock = threading.Lock()  # threads need no pickling
    simulator = stock_room(lambda *arguments: lock and stock_with_cost(*arguments), **COSTS)
    with executor() as threads:
        assert essence(am.learn(simulator, method=Rounds(), executor=threads)) == undisturbed


@pytest.mark.parametrize("workers", [2, 8])
def test_processes_give_the_same_result_and_get_the_simulator_once(workers, undisturbed, tmp_path):
    found = am.learn(stock_room(Traveller(tmp_path), **COSTS), method=Rounds(), workers=workers)
    assert essence(found) == undisturbed
    arrivals = (tmp_path / "arrivals").read_text().split()
    assert 0 < len(set(arrivals)) == len(arrivals) <= workers


def test_a_borrowed_pool_gets_the_simulator_once_and_is_left_open(undisturbed, tmp_path):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert (
            essence(am.learn(stock_room(Traveller(tmp_path), **COSTS), method=Rounds(), executor=pool)) == undisturbed
        )
        assert pool.submit(abs, -1).result() == 1
    assert len((tmp_path / "arrivals").read_text().split()) <= 2


def test_a_local_worker_that_dies_is_replaced(undisturbed, tmp_path):
    found = am.learn(stock_room(Traveller(tmp_path, die_after=5000), **COSTS), method=Rounds(), workers=2)
    assert (tmp_path / "died").exists()
    assert essence(found) == undisturbed


def test_an_executor_that_keeps_failing_costs_no_samples(undisturbed):
    class Failing(Executor):
        def submit(self, function, token, blocks, *rest):
            if blocks.block.max() > 20 and blocks.size.max() > 4:  # past the probe and the first rounds
                raise ConnectionError("gone")
            future = Future()
            future.set_result(function(token, blocks, *rest))
            return future

    simulator = stock_room(stock_with_cost, **COSTS)
    with pytest.raises(SimulatorError, match="4 tries ended in ConnectionError: gone") as caught:
        am.learn(simulator, method=Rounds(), executor=Failing())
    assert caught.value.solution.iterations > 0
    assert essence(am.learn(simulator, method=Rounds(), resume=caught.value.solution)) == undisturbed


def test_the_first_fault_in_order_is_reported_whoever_meets_it():
    class Local(Exception):
        def __init__(self, a, b):
            super().__init__(f"{a} {b}")

    def step(state, action, rng):
        if rng.random() < 2e-4:
            raise Local("rare", "fault")
        return stock(state, action, rng)

    errors = []
    for workers in (1, 2):
        with pytest.raises(SimulatorError, match="raised Local: rare fault") as caught:
            am.learn(stock_room(step), method=Rounds(), workers=workers)
        errors.append((str(caught.value), essence(caught.value.solution)))
    assert errors[0] == errors[1]
    assert ", in step" in str(caught.value.__cause__)


def test_a_simulator_that_cannot_travel_is_told_so():
    lock = threading.Lock()
    with pytest.raises(am.ModelError, match="cannot be sent to another process"):
        am.learn(stock_room(lambda *arguments: lock and 0), method=Rounds(), workers=2)


def test_a_task_that_turns_slow_hands_the_rest_back():
    calls = []

    def step(state, action, rng):
        calls.append(state)
        if len(calls) > 5000:
            time.sleep(0.001)
        return 0

    def stop_when_slow(progress):
        if len(calls) > 5000:
            raise KeyboardInterrupt

    with pytest.warns(UserWarning, match="Interrupted"):
        found = am.learn(stock_room(step), method=Rounds(1, 10_000), progress=stop_when_slow)
    assert found.samples == len(calls) < 5300


SCRIPT = """
import os, sys, time
import anchormdp as am
print("started", flush=True)
def step(state, action, rng):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)
am.learn(am.Simulator(step, states=2, actions=2, reward=0), workers=2)
"""


def test_a_script_needs_no_guard_and_its_workers_do_not_outlive_it():
    with subprocess.Popen([sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as script:
        lines = [script.stdout.readline() for _ in range(3)]
        os.kill(script.pid, signal.SIGKILL)
        assert script.communicate(timeout=60)[0] == b""  # the pipe closes only when the last worker has gone
    assert lines[0] == b"started\n"
    assert len({script.pid, *map(int, lines[1:])}) == 3


def test_solve_and_learn_are_safe_from_several_threads():
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(solve_and_learn, range(4))) == list(map(solve_and_learn, range(4)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_solve_and_learn_are_safe_in_children(start):
    expected = solve_and_learn(0)  # so that the parent's thread pool is running
    with multiprocessing.get_context(start).Pool(1) as pool:
        assert pool.apply_async(solve_and_learn, (0, 2)).get(timeout=300) == expected
