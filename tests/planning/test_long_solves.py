"""A solve on workers, and one that goes on from a checkpoint, against the same solve undisturbed."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest

import anchormdp as am
from anchormdp.long_solves import shares
from anchormdp.model.system import exploration, rowless, system


def digits(found, skipped=()):
    arrays = found.policy, found.lower, found.upper, found.value if found.bias is None else found.bias
    history = [record for record in found.history if record.iteration not in skipped]
    return found.status, found.iterations, history, [array.tobytes() for array in arrays]


@pytest.fixture(scope="module")
def shop():
    model = am.gallery.lead_time(5)
    assert not model.dynamics.stores_rows
    return model


@pytest.fixture
def ruled(monkeypatch):
    """Build a model that calls its rules in every backup and every sweep."""
    for module in (system, exploration):
        monkeypatch.setattr(module, "MOST_ENTRIES", 0)
    monkeypatch.setattr(rowless, "MOST_TRANSITIONS", 0)

    def build(most=19):
        def day(stock, order, demand):
            return np.clip(stock + order - demand, 0, most), 0.3 * order + abs(stock - 2.0 * demand)

        rules = am.System(day, outcomes=4, actions=3, states=20, minimize=True, vectorized=True)
        model = rules.with_law([0.4, 0.3, 0.2, 0.1])
        assert not model.dynamics.stores_rows
        return model

    return build


class Counting(ThreadPoolExecutor):
    deliveries = backups = sweeps = 0

    def submit(self, function, *arguments):
        if function is shares.back_up:
            self.deliveries += arguments[-1] is not None
            self.backups += arguments[-2] is None
            self.sweeps += arguments[-2] is not None
        return super().submit(function, *arguments)


@pytest.mark.parametrize("asked", [{}, {"discount": 0.9}, {"discount": 0.5, "method": "value-iteration"}])
def test_workers_get_the_rules_once_and_give_the_same_digits(shop, asked):
    with Counting(3) as pool:
        assert digits(am.solve(shop, executor=pool, **asked)) == digits(am.solve(shop, **asked))
    assert pool.deliveries == 3 and pool.backups > 9 and not pool.sweeps and not shares._held


def test_sweeps_that_call_the_rules_are_spread_too(ruled):
    with Counting(3) as pool:
        assert digits(am.solve(ruled(), executor=pool)) == digits(am.solve(ruled()))
    assert pool.deliveries == 3 and pool.sweeps


def test_a_cluster_survives_a_killed_worker_and_its_checkpoint_a_killed_solve(shop, ruled, monkeypatch, tmp_path):
    small = ruled()
    monkeypatch.undo()  # the workers have the usual limits
    distributed = pytest.importorskip("distributed")
    whole, path = am.solve(shop), tmp_path / "shop.npz"
    script = f"""
import os, signal, anchormdp as am
from anchormdp.learning.resume import checkpoint
checkpoint._LEAST_WAIT = checkpoint._LONGEST_WAIT = checkpoint._WORK_PER_SAVE = 0
die = lambda progress: progress.record[0] == 3 and os.kill(os.getpid(), signal.SIGKILL)
am.solve(am.gallery.lead_time(5), checkpoint={str(path)!r}, progress=die)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=300).returncode == -signal.SIGKILL
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "local_directory": str(tmp_path)}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        cluster.get_client() as client,
    ):
        client.wait_for_workers(2, timeout=120)
        assert digits(am.solve(small, discount=0.3, executor=client)) == digits(am.solve(small, discount=0.3))
        victims, seen = [min(client.run(os.getpid).values())], []

        def kill(progress):
            seen.append(progress.record[0])
            if seen[-1] == 4 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        assert digits(am.solve(shop, executor=client, checkpoint=path, progress=kill)) == digits(whole)
    assert not victims and min(seen) >= 2 and whole.iterations > 5


@pytest.mark.parametrize("asked", [{}, {"discount": 0.99}])
def test_a_solve_goes_on_from_any_iteration_with_the_same_digits(shop, asked, tmp_path):
    whole, path = am.solve(shop, **asked), tmp_path / "run.npz"
    for stop in range(1, whole.iterations):
        assert am.solve(shop, checkpoint=path, max_iterations=stop, **asked).iterations == stop
    # Where an iteration widens the bounds, an unbroken run still has the narrower ones, whose vector is not saved.
    widening = {now.iteration for before, now in pairwise(whole.history) if now.gap == before.gap}
    assert len(widening) <= 1
    for _ in range(2):  # the second time, the file is that of a finished run
        seen = []
        resumed = am.solve(shop, checkpoint=path, progress=seen.append, **asked)
        assert digits(resumed, widening) == digits(whole, widening)
        assert len(seen) <= 2


def test_a_model_with_rows_goes_on_from_its_vector(tmp_path):
    asked = {"discount": 0.9, "method": "value-iteration", "checkpoint": tmp_path / "run.npz"}
    am.solve(am.gallery.forest(), max_iterations=2, **asked)
    seen = []
    found = am.solve(am.gallery.forest(), progress=seen.append, **asked)
    assert seen[0].record[0] == 2 and found.converged and found.value[0] == pytest.approx(26.244, abs=1e-4)


def test_no_other_file_is_overwritten(ruled, tmp_path):
    def swap(stay=0.5, pay=3):
        return am.MDP.from_pairs([0, 1], [[stay, 1 - stay], [1, 0]], [1, pay])

    def refused(reason, call, model, name, **asked):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(am.ModelError, match=reason):
            call(model, checkpoint=tmp_path / name, **asked)
        assert (tmp_path / name).read_bytes() == before

    am.save(am.solve(swap(), checkpoint=tmp_path / "run"), tmp_path / "solution.npz")
    am.solve(ruled(), checkpoint=tmp_path / "rules")
    am.learn(swap(), max_samples=100, checkpoint=tmp_path / "learning")
    (tmp_path / "notes").write_text("my notes")
    (tmp_path / "cut").write_bytes((tmp_path / "run").read_bytes()[:-30])
    refused("criterion was", am.solve, swap(), "run", discount=0.9)
    refused("criterion was", am.solve, swap(), "run", minimize=True)
    refused("rewards or costs differ", am.solve, swap(pay=4), "run")
    refused("probabilities differ", am.solve, swap(stay=0.25), "run")
    refused("probabilities differ", am.solve, ruled(most=18), "rules")
    refused("not of solve", am.solve, swap(), "learning")
    refused(None, am.learn, swap(), "run", max_samples=100)
    for name in ("solution.npz", "notes", "cut"):
        refused("left as it is", am.solve, swap(), name)


def test_a_bad_path_fails_at_once_and_a_later_failure_keeps_the_result(tmp_path):
    folder = tmp_path / "folder"
    with pytest.raises(OSError, match="cannot be written"):
        am.solve(am.gallery.forest(), checkpoint=folder / "run")
    folder.mkdir()
    with pytest.warns(UserWarning, match="cannot be written"):
        found = am.solve(am.gallery.forest(), checkpoint=folder / "run", progress=lambda _: shutil.rmtree(folder, True))
    assert found.converged


def test_what_cannot_be_served_is_refused(shop, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        for model, asked, reason in [
            (am.gallery.forest(), {"executor": pool}, "stores its rows"),
            (shop, {"executor": pool, "discount": 1}, "executor= is for the average"),
            (shop, {"executor": pool, "method": "policy-iteration"}, "only sweeps"),
            (shop, {"executor": 4}, "must be a concurrent"),
            (shop, {"checkpoint": tmp_path / "run", "horizon": 3}, "checkpoint= is for the average"),
            (shop, {"checkpoint": True}, "path of a file"),
        ]:
            with pytest.raises(am.ModelError, match=reason):
                am.solve(model, **asked)
