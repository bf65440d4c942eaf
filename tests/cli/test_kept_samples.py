"""A run that is cut short keeps its samples, and goes on from them to the result of an undisturbed one."""

import errno
import signal
from pathlib import Path

import pytest

import anchormdp as am

# MISHAP runs at the step's 3,000th call, and only while the file `armed` exists.
SCRIPT = """\
import os, signal
import anchormdp as am

calls = 0

def step(state, action, rng):
    global calls
    calls += 1
    if calls == 3000 and os.path.exists("armed"):
        os.remove("armed")
        MISHAP
    return int(rng.random() < 0.3 + 0.4 * action)

def bold(state):
    return 1

simulator = am.Simulator(step, states=2, actions=2, reward=lambda s, a: s)
"""
FAULT, TERMINATE = "return 1 / 0", "signal.raise_signal(signal.SIGTERM)"
LEARN, RESCUED = "learn shaky.py --tol 0.02", "anchormdp-samples-1.npz"


def arm(mishap):
    Path("shaky.py").write_text(SCRIPT.replace("MISHAP", mishap))
    Path("armed").touch()


def assert_goes_on(run, line, holder):
    resumed, whole = (run(f"{line} --json {more}").json for more in (f"--resume {holder}", ""))
    assert resumed == whole and whole["converged"]


@pytest.mark.parametrize(("mishap", "status"), [(FAULT, 2), (TERMINATE, 1), ("raise KeyboardInterrupt", 1)])
@pytest.mark.parametrize(
    ("options", "holder"), [("", RESCUED), ("-o all.npz", "all.npz"), ("--checkpoint run.npz", "run.npz")]
)
def test_the_message_names_the_file_that_holds_the_samples(run, mishap, status, options, holder):
    arm(mishap)
    ran = run(f"{LEARN} -o policy.csv --report page.html {options}")
    assert ran.status == status and f"--resume {holder}" in ran.err and "Traceback" not in ran.err
    assert {path.name for path in Path().glob("*.npz")} == {holder}
    assert Path("policy.csv").exists() and Path("page.html").exists()
    assert_goes_on(run, LEARN, holder)


def test_the_kept_bounds_are_valid_and_an_earlier_rescue_stays(run):
    for _ in range(2):
        arm(FAULT)
        assert "ZeroDivisionError" in run(LEARN).err
    for name in (RESCUED, "anchormdp-samples-2.npz"):
        kept = am.load_solution(name)
        assert kept.status == "failed" and 2000 < kept.samples <= 3000
        assert 0 < kept.lower[0] <= 0.7 <= kept.upper[0] < 1


def test_an_evaluation_goes_on_too(run):
    arm(FAULT)
    line = "evaluate shaky.py bold --tol 0.02"
    assert RESCUED in run(line).err
    assert_goes_on(run, line, RESCUED)


def test_a_simulator_that_fails_at_once_replaces_no_result(run):
    run("learn coin.py --tol 0.3 -o best.npz")
    Path("broken.py").write_text(SCRIPT.replace("MISHAP", FAULT).replace("calls += 1", "calls += None"))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run("learn broken.py -o best.npz").status == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_running_out_of_memory_keeps_the_samples(run, monkeypatch):
    from anchormdp.core.monitor import Monitor

    def pulse(self):
        if self.samples > 2000:
            raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(Monitor, "pulse", pulse)
        ran = run("learn coin.py --tol 0.02")
    assert ran.status == 2 and "Error: There is not enough memory." in ran.err and "Traceback" not in ran.err
    assert am.load_solution(RESCUED).samples > 2000


def test_a_failed_write_keeps_the_samples_elsewhere(run, monkeypatch):
    save = am.save

    def save_unless_full(solution, path):
        if path.name == "full.npz":
            raise OSError(errno.ENOSPC, "No space left on device", path.name)
        save(solution, path)

    monkeypatch.setattr(am, "save", save_unless_full)
    ran = run("learn coin.py --tol 0.1 -o full.npz")
    assert ran.status == 2 and "full.npz: No space" in ran.err and am.load_solution(RESCUED).converged


def test_a_signal_waits_for_the_files_and_the_old_handler_returns(run, monkeypatch):
    save, handler = am.save, signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(am, "save", lambda *given: (signal.raise_signal(signal.SIGTERM), save(*given)))
    assert run("solve machine.csv -o a.npz -o b.npz").status == 128 + signal.SIGTERM
    assert am.load_solution("a.npz").converged and am.load_solution("b.npz").converged
    assert signal.getsignal(signal.SIGTERM) == handler


def test_resuming_from_a_checkpoint_takes_its_settings_and_leaves_it_alone(run):
    run("learn coin.py --discount 0.5 --delta 0.01 --seed 4 --max-samples 500 --checkpoint run.npz")
    before = Path("run.npz").read_bytes()
    later = run("learn coin.py --tol 0.2 --resume run.npz --json").json
    assert (later["criterion"]["discount"], later["delta"], later["converged"]) == (0.5, 0.01, True)
    assert Path("run.npz").read_bytes() == before
    assert "absent.npz" in run("learn coin.py --resume absent.npz").err
