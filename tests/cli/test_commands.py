import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import anchormdp as am

NEGLECT = "state,action\nnew,run\ngood,run\nworn,run\nfailing,run\n"


def test_solve_prints_the_summary_or_the_same_as_json(run):
    best = am.solve(am.load("machine.csv"))
    assert run("solve machine.csv") == (0, f"{best!r}\n", "")
    assert run("solve machine.csv --json").json == best.to_dict()


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ("--discount 0.9 --tol 0.5 --method anchored", {"discount": 0.9, "tol": 0.5, "method": "anchored"}),
        ("--horizon 3 --maximize", {"horizon": 3, "minimize": False}),
    ],
)
def test_options_reach_the_library(run, options, keywords):
    assert run(f"solve machine.csv --json {options}").json == am.solve(am.load("machine.csv"), **keywords).to_dict()


def test_a_short_run_exits_with_1_and_valid_bounds(run):
    early = run("solve machine.csv --max-iterations 1 --json")
    assert (early.status, early.json["status"]) == (1, "max_iterations")
    impossible = run("solve machine.csv --tol 1e-30 --json")
    assert impossible.status == 1 and impossible.err.startswith("Not converged:")
    assert early.json["lower"][0] <= impossible.json["value"][0] <= early.json["upper"][0]


def test_outputs_serve_as_inputs(run):
    best = run("solve machine.csv -o policy.csv -o best.npz --json").json
    assert pl.read_csv("policy.csv")["action"].to_list() == best["action"]
    for policy in ("policy.csv", "best.npz"):
        assert run(f"evaluate machine.csv {policy} --json").json["value"] == pytest.approx(best["value"], rel=1e-5)
    assert run("convert machine.csv machine.npz").status == 0
    assert run("verify machine.npz best.npz").status == 0
    assert run("verify machine.npz best.npz --json").json == {"confirmed": True, "failures": []}
    Path("dearer.csv").write_text(Path("machine.csv").read_text().replace("6000", "6001"))
    assert run("verify dearer.csv best.npz").status == 1


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_policy_is_read_as_written_or_in_the_model_s_encoding(run, encoding):
    Path("m.csv").write_text("state;action;next;p;cost\né;prüfen;é;1;2\né;ruhen;é;1;5", encoding)
    Path("today.csv").write_text("state;action\né;ruhen", encoding)
    assert run(f"solve m.csv --encoding {encoding} -o best.csv").status == 0
    table = run(f"compare m.csv today.csv best.csv --encoding {encoding} --json").json
    assert table["policies"]["best.csv"]["difference"] == pytest.approx(-3)


def test_the_saving_over_a_baseline_is_the_difference_of_the_gains(run):
    Path("today.csv").write_text(NEGLECT)
    today = run("evaluate machine.csv today.csv --tol 1e-9 --json").json["value"][0]
    best = run("solve machine.csv --baseline today.csv --report page.html --json").json
    saving = best["baseline"]["saving"]
    assert saving["lower"] <= today - best["value"][0] <= saving["upper"] < saving["lower"] + 0.01
    assert "saves at least 474.0" in Path("page.html").read_text("utf-8")
    assert "saves at least 474.0" in run("solve machine.csv --baseline today.csv").out


def test_inspect(run):
    assert run("inspect machine.csv --json").json["kind"] == "communicating"
    assert "Bias span H" in run("inspect machine.csv").out
    assert "Bias span H" not in run("inspect machine.csv --no-span").out


def test_learn_keeps_a_script_s_prints_out_of_the_json(run):
    learned = run("learn coin.py --tol 0.1 --json")
    assert learned.status == 0 and learned.json["action"] == ["bet", "bet"]
    assert learned.json["lower"][0] <= 0.8 <= learned.json["upper"][0]
    assert "loading" in learned.err and "from compiled code" in learned.err


def test_a_script_s_functions_travel_to_workers(run):
    alone = run("learn coin.py --tol 0.1 --seed 3 --json").json
    assert run("learn coin.py --tol 0.1 --seed 3 --json --workers 2").json == alone


def test_learn_goes_on_from_a_solution_or_a_checkpoint(run):
    assert run("learn coin.py --max-samples 1e3 -o first.npz --checkpoint run.npz").status == 1
    for way in ("--resume first.npz", "--checkpoint run.npz"):
        later = run(f"learn coin.py --tol 0.1 {way} --json").json
        assert later["converged"] and later["samples"] > 1000


def test_rules_in_the_script_are_evaluated_and_compared(run):
    timid = run("evaluate coin.py timid --tol 0.1 --json").json
    assert timid["evaluated"] and timid["lower"][0] <= 0.3 <= timid["upper"][0]
    saving = run("learn coin.py --tol 0.1 --baseline timid --json").json["baseline"]["saving"]
    assert 0 < saving["lower"] <= 0.5 <= saving["upper"]
    table = run("compare coin.py timid bold --tol 0.1")
    assert table.status == 0 and "timid" in table.out and "bold" in table.out


def test_a_timed_script_is_told_per_unit_of_time(run):
    Path("rates.py").write_text("import anchormdp as am\nmodel = am.gallery.admission(3, continuous=True)")
    assert "per unit of time" in run("solve rates.py").out
    expected = am.solve(am.gallery.admission(3, continuous=True), discount_rate=0.1).value
    np.testing.assert_array_equal(run("solve rates.py --discount-rate 0.1 --json").json["value"], expected)


def test_a_script_s_functions_travel_to_a_dask_cluster(run):
    distributed = pytest.importorskip("distributed")
    alone = run("learn coin.py --tol 0.1 --json").json
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert run(f"learn coin.py --tol 0.1 --json --scheduler {cluster.scheduler_address}").json == alone


def test_reproduce_lists_what_it_wrote(run):
    done = run("reproduce out --only anchoring --seeds 1")
    assert done.status == 0 and sorted(done.out.split()) == sorted(map(str, Path("out").iterdir())) != []


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "anchormdp", "solve", "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "--discount" in done.stdout
    assert not {"numpy", "numba", "polars"} & set(done.stderr.split())
