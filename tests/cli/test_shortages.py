"""A full disk or too little memory gives one message and status 2."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

resource = pytest.importorskip("resource")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and /dev/full")


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def shell(line, **settings):
    line = line.replace("anchormdp", f"exec '{sys.executable}' -m anchormdp")
    return subprocess.run(line, shell=True, capture_output=True, text=True, timeout=120, **settings)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    "command",
    [f"solve long.py --rows 1 -o out.{suffix}" for suffix in ("csv", "xlsx", "parquet", "json", "npz")]
    + [f"convert long.py out.{suffix}" for suffix in ("csv", "xlsx", "parquet", "npz", "drn", "umb")]
    + ["solve long.py --rows 1 --report out.html"],
)
def test_a_write_without_room_leaves_the_earlier_file(run, command):
    Path("long.py").write_text("import anchormdp as am\nmodel = am.gallery.lost_sales(60)")
    assert run(command).status == 0
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with files_limited_to(2000):
        ran = run(command)
    message = ran.err.partition("Error: ")[2]
    assert ran.status == 2 and message.startswith("out.") and "too large" in message and message.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@linux_only
def test_a_full_standard_output_or_error_costs_no_file(run):
    ran = shell("anchormdp solve machine.csv -o a.csv > /dev/full")
    assert (ran.returncode, ran.stderr) == (2, "Error: Standard output: No space left on device.\n")
    assert shell("anchormdp solve absent.csv 2> /dev/full").returncode == 2
    assert Path("a.csv").exists()


@linux_only
@pytest.mark.parametrize("megabytes", [150, 700])
def test_too_little_memory_to_start(run, megabytes):
    ran = shell(f"ulimit -v {megabytes * 1000}; anchormdp solve machine.csv")
    assert ran.returncode == 2 and ran.stderr.count("\n") == 1 and "ulimit -v" in ran.stderr


def test_too_little_memory_for_the_model(run):
    Path("huge.py").write_text("import numpy as np\nmodel = np.ones(2**58)")
    ran = run("solve huge.py")
    assert ran.status == 2 and ran.err.startswith("Error: There is not enough memory.") and ran.err.count("\n") == 1


KERNEL = """
import resource, sys
from anchormdp.kernels.jit import kernel

@kernel
def answer():
    return {}

if len(sys.argv) > 1:
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))  # room for the cache's index, but not for the code
print(answer())
"""


def test_a_cache_without_room_costs_nothing_and_serves_no_old_code(tmp_path):
    script, settings = tmp_path / "script.py", {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}}
    for answer, limit in ((1, ""), (22, "full"), (22, "")):
        if not script.exists() or limit:
            script.write_text(KERNEL.format(answer))
        ran = shell(f"'{sys.executable}' '{script}' {limit}", **settings)
        assert (ran.stdout, ran.stderr) == (f"{answer}\n", "")
    assert list(tmp_path.rglob("*.nbc"))
