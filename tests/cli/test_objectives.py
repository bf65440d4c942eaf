"""Choosing among a file's measures."""

from pathlib import Path

import pytest

TABLE = "state,action,next_state,probability,cost: waste,cost: shortage\ns,few,s,1,1,3\ns,many,s,1,4,0\n"


def test_an_objective_names_or_weighs_measures(run):
    Path("bank.csv").write_text(TABLE)
    refused = run("solve bank.csv")
    assert refused.status == 2 and "--objective waste=1 --objective shortage=5" in refused.err
    assert run("solve bank.csv --objective waste --json").json["measures"]["shortage"]["value"] == pytest.approx([3])
    assert run("solve bank.csv --objective waste --objective shortage=2 --json").json["action"] == ["many"]
    assert run("solve bank.csv --objective waste --maximize --json").json["action"] == ["many"]
    for _ in range(2):  # the second run may replace what the first wrote
        assert "shortage" in run("solve bank.csv --objective waste -o best.npz -o best.csv").out
    assert run("verify bank.csv best.npz").status == 0
    assert run("evaluate bank.csv best.csv --objective shortage --json").json["value"] == pytest.approx([3])


def test_the_report_takes_units_and_shows_a_simple_rule(run):
    Path("bank.csv").write_text(TABLE)
    assert (
        run("simplify bank.csv --objective waste --report r.html --unit kg --unit shortage=t --period day").status == 0
    )
    assert all(part in Path("r.html").read_text("utf-8") for part in (" kg a day", " t a day", "A simple rule"))
    assert "Did you mean 'waste'" in run("solve bank.csv --objective waste --report r.html --unit wastes=kg").err
