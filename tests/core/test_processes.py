"""Killed writers, forked children, and workers on a bare system."""

import os
import subprocess
import sys

import pytest

from anchormdp.core.files import atomic_write

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


def python(code, folder, **environment):
    settings = {"cwd": folder, "env": os.environ | environment, "capture_output": True, "text": True, "timeout": 120}
    return subprocess.run([sys.executable, "-c", code], **settings)


def test_the_next_write_removes_the_draft_of_a_killed_one(tmp_path):
    code = """
import os
from anchormdp.core.files import atomic_write
with atomic_write("a[1].csv") as file:
    os.kill(os.getpid(), 9)
"""
    python(code, tmp_path)
    assert len(list(tmp_path.iterdir())) == 1
    with atomic_write(tmp_path / "a[1].csv") as file:
        file.write(b"whole")
    assert [path.name for path in tmp_path.iterdir()] == ["a[1].csv"]


def test_the_draft_of_a_live_writer_is_left_alone(tmp_path):
    path = tmp_path / ("é" * 120)
    with atomic_write(path) as slow:
        slow.write(b"slow")
        with atomic_write(path) as quick:
            quick.write(b"quick")
        assert path.read_bytes() == b"quick"
    assert path.read_bytes() == b"slow" and list(tmp_path.iterdir()) == [path]


FORKING = """
import multiprocessing
{parent}

def attempt(call):
    import anchormdp as am
    river = am.gallery.river_swim(3)
    try:
        eval(call)
    except am.ModelError as error:
        return "refused" if "get_context('spawn')" in str(error) else str(error)
    return "done"

calls = [
    "am.save(river, 'r.npz'), am.solve(am.load('r.npz'))",
    "am.load('one.csv')",
    "am.save(river, 'r.parquet')",
    "am.save(river, 'r.drn')",
    "am.save(am.solve(river), 'best.csv')",
]
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map_async(attempt, calls).get(100))
"""


@pytest.mark.parametrize(
    ("parent", "tables"),
    [
        ("import polars, anchormdp.core.forks", "done"),
        ("import anchormdp as am; am.load('one.csv')", "refused"),
        ("import polars; polars.read_csv('one.csv')", "refused"),
    ],
)
def test_a_forked_child_uses_tables_or_names_the_remedy(tmp_path, parent, tables):
    (tmp_path / "one.csv").write_text("state,action,next_state,probability,reward\non,stay,on,1,4\n")
    ran = python(FORKING.format(parent=parent), tmp_path)
    assert ran.stdout.split() == ["done", *[tables] * 4], ran.stderr


def test_workers_end_without_psutil_or_pgrep_even_after_one_has_died(tmp_path):
    code = """
import os, sys
sys.modules["psutil"] = None
import anchormdp as am

def step(state, action, rng):
    if not os.path.exists("died"):
        open("died", "w").close()
        os._exit(1)
    return int(rng.integers(2))

print(am.learn(am.Simulator(step, states=2, actions=1, reward=[0, 1]), tol=0.2, workers=2).status)
"""
    ran = python(code, tmp_path, PATH="")
    assert (ran.stdout, ran.stderr) == ("converged\n", "")


def test_a_failed_write_that_a_library_ignores_replaces_nothing(tmp_path):
    code = """
import contextlib, resource
from anchormdp.core.files import atomic_write
resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
with atomic_write("a.csv") as file, contextlib.suppress(OSError):
    file.write(bytes(10**6))
"""
    (tmp_path / "a.csv").write_text("earlier")
    assert "too large: 'a.csv'" in python(code, tmp_path).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
