"""However a run is cut short, going on gives the undisturbed result."""

import errno
import json
import multiprocessing
import os
import random
import signal
import time

import numpy as np
import pytest
from sampling_aids import Counted, Rounds, essence, stock, stock_batch, stock_room, stock_with_cost

import anchormdp as am
from anchormdp.learning.methods.perturbed import Perturbed
from anchormdp.learning.resume import checkpoint

PROBE = 256  # draws that a plain simulator replays on resuming
pytestmark = pytest.mark.filterwarnings("ignore:Interrupted", "ignore:.*fork:DeprecationWarning")


@pytest.mark.parametrize("moment", [1, 300, 700, 4000, 6000, 7400, 20_000])
def test_ctrl_c_loses_at_most_one_block(moment):
    step = Counted(stock_with_cost, moment, KeyboardInterrupt())
    simulator = stock_room(step, cost_range=(0, 5))
    stopped = am.learn(simulator, method=Rounds())
    assert stopped.status == "interrupted"
    assert moment - 32 <= stopped.samples < moment
    resumed, calls = am.learn(simulator, method=Rounds(), resume=stopped), step.samples
    assert essence(resumed) == essence(am.learn(simulator, method=Rounds()))
    assert calls <= resumed.samples + 32 + 2 * PROBE


def test_runs_too_short_for_one_round_still_add_up(tmp_path):
    step = Counted(stock)
    simulator, statuses = stock_room(step), []
    while "finished" not in statuses:
        step.fail_at, step.error = step.samples + 2000, KeyboardInterrupt()
        found = am.learn(simulator, method=Rounds(2), checkpoint=tmp_path / "run.npz")
        statuses.append(found.status)
    assert 7 < len(statuses) < 11
    assert essence(found) == essence(am.learn(stock_room(), method=Rounds(2)))


def test_kept_blocks_never_change_what_a_different_request_gets():
    class Asks:
        name = "asks"

        def __init__(self, sizes):
            self.sizes = sizes

        def steps(self, task):
            self.draws = task.sampler.draw(np.arange(5), self.sizes)
            yield task.unbounded(task.sampler.space.state_ptr[:-1])

    step = Counted(stock_batch, 2048 + 1150, KeyboardInterrupt())
    simulator = stock_room(step, batched=True, block_size=100, actions=[2])
    stopped = am.learn(simulator, method=Asks([250, 250, 200, 250, 500]))
    resumed, fresh, before = Asks([250, 260, 330, 100, 500]), Asks([250, 260, 330, 100, 500]), step.samples
    found = am.learn(simulator, method=resumed, resume=stopped)
    assert step.samples - before - 1024 == 260 + 130 + 100 + 400 == found.samples - stopped.samples
    am.learn(simulator, method=fresh)
    assert all(map(np.array_equal, resumed.draws, fresh.draws))


def test_a_resumed_run_takes_its_settings_along_and_may_be_done_already(tmp_path):
    step = Counted(stock)
    simulator = stock_room(step)
    first = am.learn(simulator, tol=2.0, delta=0.01, discount=0.9, seed=5)
    am.save(first, tmp_path / "first.npz")
    before = step.samples
    same = am.learn(simulator, tol=2.0, resume=am.load_solution(tmp_path / "first.npz"))
    assert (essence(same), step.samples - before) == (essence(first), PROBE)
    tighter = am.learn(simulator, tol=0.7, resume=first, seed=6)
    assert (tighter.delta, tighter.criterion.discount, tighter.converged) == (0.01, 0.9, True)
    assert tighter.history[: first.iterations] == first.history
    assert step.samples - before == tighter.samples - first.samples + 2 * PROBE
    assert "keeps its seed, 5" in tighter.notes[0]


@pytest.mark.parametrize(
    ("declared", "settings", "reason"),
    [
        ({"states": 6}, {}, "states differ"),
        ({"actions": 2}, {}, "actions differ"),
        ({"reward": 1.0}, {}, "rewards or costs differ"),
        ({"successors": lambda s, a: range(5)}, {}, "successors differ"),
        ({"block_size": 10}, {}, "block_size was 32 and is now 10"),
        ({"step": lambda s, a, rng: max(min(s + a, 4) - int(rng.random() * 4.2), 0)}, {}, "replayed draws differ in"),
        ({}, {"delta": 0.1}, "delta was 0.05 and is now 0.1"),
        ({}, {"discount": 0.9}, "discount was None"),
        ({}, {"minimize": True}, "minimize was False"),
        ({}, {"seed": 1}, "seed was 0"),
        ({}, {"method": "auto"}, "method was 'rounds'"),
        ({}, {"method": Rounds(1, 301)}, "settings differ"),
    ],
)
def test_a_checkpoint_of_another_run_is_refused_and_left_alone(declared, settings, reason, tmp_path):
    path = tmp_path / "run.npz"
    am.learn(stock_room(), method=Rounds(1), checkpoint=path)
    saved = path.read_bytes()
    with pytest.raises(am.ModelError, match=f"run.npz is from another run: .*{reason}"):
        am.learn(stock_room(**declared), checkpoint=path, **{"method": Rounds(1)} | settings)
    assert path.read_bytes() == saved


def test_another_model_is_refused():
    first = am.learn(am.gallery.forest(fire=0.1), method=Rounds(1))
    with pytest.raises(am.ModelError, match="probabilities differ"):
        am.learn(am.gallery.forest(fire=0.1001), method=Rounds(1), resume=first)


def test_a_damaged_checkpoint_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "run.npz"
    am.learn(stock_room(), method=Rounds(1), checkpoint=path)
    good = path.read_bytes()
    flipped = good.replace(b'"samples": 7', b'"samples": 6')
    for content in (b"", good[:100], good[: len(good) // 2], good[:-1], flipped):
        path.write_bytes(content)
        with pytest.raises(am.ModelError, match="truncated or damaged"):
            am.learn(stock_room(), method=Rounds(1), checkpoint=path)
        assert path.read_bytes() == content


def test_the_format_is_plain_and_versioned(tmp_path):
    path = tmp_path / "run.npz"
    am.learn(stock_room(), method=Rounds(1), checkpoint=path)
    arrays = dict(np.load(path, allow_pickle=False))
    header = json.loads(arrays["run.header"].tobytes())
    assert (header["format"], header["version"]) == ("anchormdp-checkpoint", 2)
    later = np.frombuffer(json.dumps(header | {"version": 3}).encode(), np.uint8)
    for content, message in (
        (arrays | {"run.header": later}, "version 3"),
        (arrays | {"seen": np.array([print])}, "cannot be read"),
        ({"other": np.zeros(1)}, "no learning run"),
    ):
        np.savez(path, **content)
        with pytest.raises(am.ModelError, match=message):
            am.learn(stock_room(), method=Rounds(1), checkpoint=path)


def save_at_every_pulse(monkeypatch):
    monkeypatch.setattr(checkpoint, "_LONGEST_WAIT", 0)
    monkeypatch.setattr(checkpoint, "_WORK_PER_SAVE", 0)


def test_a_full_disk_leaves_the_last_good_checkpoint_and_the_samples(tmp_path, monkeypatch):
    path, good = tmp_path / "run.npz", []

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def fill_disk(progress):
        if progress.record.iteration == 2 and not good:
            good.append(path.read_bytes())
            patch.setattr(os, "fsync", full)

    with monkeypatch.context() as patch, pytest.raises(am.ModelError, match=r"run\.npz .*No space left") as caught:
        save_at_every_pulse(patch)
        am.learn(stock_room(), method=Rounds(), checkpoint=path, progress=fill_disk)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == good
    expected = essence(am.learn(stock_room(), method=Rounds()))
    assert essence(am.learn(stock_room(), method=Rounds(), resume=caught.value.solution)) == expected
    assert essence(am.learn(stock_room(), method=Rounds(), checkpoint=path)) == expected


def test_a_path_that_cannot_be_written_costs_no_samples(tmp_path):
    step = Counted(stock)
    with pytest.raises(OSError, match="cannot be written"):
        am.learn(stock_room(step), checkpoint=tmp_path / "missing" / "run.npz")
    assert step.samples == 0


def learn_until_killed(call, path, pulses, while_saving, ready):
    """Goes on for some pulses, and then tells the parent, either in full flight or with a save half done."""
    save_at_every_pulse(pytest.MonkeyPatch())
    seen = []

    def half_saved(descriptor):
        os.ftruncate(descriptor, 200)
        ready.release()
        time.sleep(600)

    def count(progress):
        seen.append(progress)
        if len(seen) == pulses:
            if while_saving:
                os.fsync = half_saved
            else:
                ready.release()

    call(checkpoint=path, progress=count)
    ready.release()


CALLS = {
    "auto": lambda **more: am.learn(stock_room(stock_with_cost, cost_range=(0, 5)), tol=0.05, **more),
    "savia+": lambda **more: am.learn(am.gallery.river_swim(), method="savia+", tol=0.1, **more),
    "savia": lambda **more: am.learn(
        stock_room(stock_batch, batched=True), method="savia", tol=20, max_iterations=15, **more
    ),
    "perturbed": lambda **more: am.learn(stock_room(), method=Perturbed(samples=20_000), discount=0.9, **more),
}


@pytest.mark.parametrize("method", CALLS)
def test_a_process_killed_at_random_moments_ends_with_the_undisturbed_result(method, tmp_path):
    call, path, chance = CALLS[method], tmp_path / "run.npz", random.Random(method)
    expected, forking, drafts, drawn = call(), multiprocessing.get_context("fork"), 0, []
    for attempt in range(6):
        ready = forking.Semaphore(0)
        child = forking.Process(target=learn_until_killed, args=(call, path, chance.randint(3, 12), attempt % 2, ready))
        child.start()
        started = ready.acquire(timeout=120)
        time.sleep(chance.random() / 200)
        os.kill(child.pid, signal.SIGKILL)
        child.join()
        assert started
        drafts += len(list(tmp_path.glob(".*.tmp")))
        drawn.append(checkpoint.read(path).drawn)
    assert drafts > 0
    assert drawn == sorted(drawn)
    assert drawn[0] < drawn[-1] <= expected.samples
    assert essence(call(checkpoint=path)) == essence(expected)
    assert list(tmp_path.iterdir()) == [path]
