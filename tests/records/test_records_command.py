"""Records on the command line, and the example that ships with them."""

import json
import runpy
from pathlib import Path

from typer.testing import CliRunner

import anchormdp as am
from anchormdp.cli import app

EXAMPLES = Path(__file__).parents[2] / "examples"
RECORDS = str(EXAMPLES / "fleet_inspections.csv")
NAMED = ["--column", "state=condition", "--column", "action=job"]


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_the_fleet_example_runs(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / "fleet.py"), run_name="__main__")
    assert "approximate, not a bound" in capsys.readouterr().out and (tmp_path / "fleet.html").exists()


def test_learning_from_a_table_matches_the_library(tmp_path):
    page, policy = tmp_path / "page.html", tmp_path / "policy.csv"
    reading = [*NAMED, "--cost-range", 0, 5000]
    done = command("learn", RECORDS, *reading, "--baseline", "behaviour", "--report", page, "-o", policy, "--json")
    found = am.learn(am.Log(RECORDS, columns={"state": "condition", "action": "job"}, cost_range=(0, 5000)))
    assert done.exit_code == 0 and json.loads(done.stdout)["upper"] == found.upper.tolist()
    assert "How thin the records are" in page.read_text("utf-8")
    assert command("compare", RECORDS, "behaviour", policy, *reading).exit_code == 0
    assert command("evaluate", RECORDS, policy, *reading, "--tol", 1).exit_code == 1
    assert command("learn", EXAMPLES / "fleet.py").exit_code == 0


def test_a_table_without_a_range_asks_for_one(tmp_path):
    (path := tmp_path / "r.csv").write_text("state,action,next_state,cost\na,x,b,3\nb,x,a,7\n", "utf-8")
    done = command("learn", path)
    assert done.exit_code == 2 and "run from 3 to 7" in done.stderr and "--cost-range" in done.stderr
    assert "anchormdp learn" in command("solve", path).stderr
