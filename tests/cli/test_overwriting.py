"""A command replaces only an empty file or an earlier result of the same kind."""

import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from xlsxwriter import Workbook

import anchormdp as am

TABLES = [".csv", ".tsv", ".txt", ".xlsx", ".parquet"]


def assert_spared_unless_forced(run, line, name, reason="--force"):
    before = Path(name).read_bytes()
    refused = run(line)
    assert (refused.status, refused.out, Path(name).read_bytes()) == (2, "", before)
    assert reason in refused.err and name in refused.err and "Traceback" not in refused.err
    assert run(f"{line} --force").status == 0
    assert Path(name).read_bytes() != before


@pytest.mark.parametrize("suffix", [*TABLES, ".json", ".npz"])
def test_each_kind_of_solution_replaces_the_others(run, suffix):
    Path("grid.py").write_text(
        "import anchormdp as am\n"
        "model = am.MDP.from_function(lambda s, a: [(1, (a, s[0]), a)], actions=2, start=[(0, 0)])\n"
        "def either(state): return {0: 0.5, 1: 0.5}"
    )
    Path(f"out{suffix}").touch()
    lines = ["solve machine.csv", "solve machine.csv --horizon 3", "evaluate grid.py either", "learn coin.py --tol 0.3"]
    for line in ["solve grid.py --discount 0.9", *lines, "learn coin.py --max-samples 5"]:
        before = Path(f"out{suffix}").read_bytes()
        ran = run(f"{line} -o out{suffix} --report page.html")
        assert ran.status < 2 and Path(f"out{suffix}").read_bytes() != before, ran.err
    if suffix == ".npz":  # which holds the samples
        assert_spared_unless_forced(run, "solve machine.csv -o out.npz", "out.npz")
    else:
        assert run(f"solve machine.csv -o out{suffix}").status == 0


@pytest.mark.parametrize("suffix", [*TABLES, ".npz", ".drn", ".umb"])
def test_a_converted_model_replaces_a_converted_model_but_no_solution(run, suffix):
    assert [run(f"convert machine.csv other{suffix}").status for _ in range(2)] == [0, 0]
    if suffix not in (".drn", ".umb"):
        assert_spared_unless_forced(run, f"solve machine.csv -o other{suffix}", f"other{suffix}")
        assert_spared_unless_forced(run, f"convert machine.csv other{suffix}", f"other{suffix}")


@pytest.mark.parametrize(
    ("command", "name", "content"),
    [
        ("solve machine.csv -o", "today.csv", "state,action\nnew,run\n"),
        ("solve machine.csv -o", "noted.csv", "state,action,value,lower,upper,note\nnew,run,1.0,1.0,1.0,ask Jo\n"),
        ("solve machine.csv -o", "diary.txt", "Monday\n"),
        ("solve machine.csv -o", "settings.json", '{"criterion": "gini"}'),
        ("solve machine.csv -o", "broken.xlsx", "not a workbook"),
        ("solve machine.csv -o", "broken.parquet", "PAR1"),
        ("solve machine.csv --report", "index.html", "<!doctype html><html><body>Home</body></html>"),
        ("convert machine.csv", "typed.csv", "state,action,next_state,probability,cost\nup,wait,up,1,30\n"),
        ("convert machine.csv", "storm.drn", "// Exported by storm\n@type: MDP\n"),
    ],
)
def test_other_work_is_spared(run, command, name, content):
    Path(name).write_text(content)
    assert_spared_unless_forced(run, f"{command} {name}", name)


def test_other_archives_are_spared(run):
    np.savez("arrays.npz", header=np.arange(3))
    pl.DataFrame({"state": ["Ohio"], "action": ["visit"]}).write_parquet("trips.parquet")
    with Workbook("budget.xlsx") as book:
        policy = book.add_worksheet()
        policy.write_row(0, 0, ["state", "action", "value", "lower", "upper"])
        policy.write_row(1, 0, ["new", "run", 1, 1, 1])
        book.add_worksheet("Budget").write(0, 0, 12)
    for name in ("arrays.npz", "trips.parquet", "budget.xlsx"):
        assert_spared_unless_forced(run, f"solve machine.csv -o {name}", name)


def test_a_result_that_a_spreadsheet_program_saved_is_spared(run):
    run("solve machine.csv -o ours.xlsx")
    with zipfile.ZipFile("ours.xlsx") as ours, zipfile.ZipFile("saved.xlsx", "w") as saved:
        for name in ours.namelist():
            saved.writestr(name, ours.read(name).replace(b' fullCalcOnLoad="1"', b""))
    assert_spared_unless_forced(run, "solve machine.csv -o saved.xlsx", "saved.xlsx")


def test_a_checkpoint_is_spared(run):
    run("learn coin.py --tol 0.3 --checkpoint run.npz")
    assert_spared_unless_forced(run, "learn coin.py --tol 0.3 --resume run.npz -o run.npz", "run.npz", "a checkpoint")


def test_a_read_only_result_is_spared(run):
    run("solve machine.csv -o kept.csv")
    Path("kept.csv").chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        am.save(am.solve(am.load("machine.csv")), "kept.csv")
    assert_spared_unless_forced(run, "solve machine.csv --discount 0.5 -o kept.csv", "kept.csv", "read-only")


def test_an_earlier_result_that_the_script_reads_is_spared(run):
    run("convert machine.csv base.csv")
    Path("dearer.py").write_text(
        "import anchormdp as am\nbase = am.load('base.csv')\nmodel = base.replace(cost=2 * base.reward)"
    )
    assert_spared_unless_forced(run, "convert dearer.py base.csv", "base.csv", "is read by")
    run("solve machine.csv -o today.csv")
    Path("rule.py").write_text(
        "import csv\npolicy = {row[0]: row[1] for row in list(csv.reader(open('today.csv')))[1:]}"
    )
    assert_spared_unless_forced(run, "evaluate dearer.py rule.py -o today.csv", "today.csv", "is read by")


def test_force_does_not_overwrite_a_named_input(run):
    before = Path("machine.csv").read_bytes()
    assert run("solve machine.csv -o machine.csv --force").status == 2
    assert Path("machine.csv").read_bytes() == before


def test_the_check_comes_before_the_script_runs(run):
    Path("notes.csv").write_text("mine")
    ran = run("learn coin.py -o notes.csv")
    assert ran.status == 2 and "loading" not in ran.err


def test_reproduce_replaces_only_its_own_figures(run):
    line = "reproduce out --only anchoring"
    Path("out").mkdir()
    Path("out/anchoring.csv").write_text("boat,depth\nAda,4\n")
    assert_spared_unless_forced(run, line, "out/anchoring.csv")
    assert run(line).status == 0


def test_an_unfinished_plan_is_not_written(run):
    run("solve machine.csv --horizon 9 -o plan.csv")
    before = Path("plan.csv").read_bytes()
    ran = run("solve machine.csv --horizon 9 --max-iterations 4 -o plan.csv -o plan.npz --report plan.html")
    assert ran.status == 1 and "unfinished" in ran.err
    assert Path("plan.csv").read_bytes() == before and not Path("plan.npz").exists() and not Path("plan.html").exists()
