"""The SimPy example, against the queue's own formula."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import anchormdp as am
from anchormdp.cli import app

EXAMPLE = Path(__file__).parents[2] / "examples" / "call_centre.py"
pytest.importorskip("simpy")


def cost_a_minute(limit):
    """Return the cost of admitting calls while fewer than `limit` are in the centre, from its birth and death chain."""
    calls = np.arange(limit + 1)
    shares = np.cumprod([1, *(2.7 / np.minimum(calls[1:], 3))])
    return (shares @ np.maximum(calls - 3, 0) + 3 * shares[-1]) / shares.sum()


def test_the_learned_policy_is_near_the_best_threshold():
    found = am.learn(runpy.run_path(str(EXAMPLE))["environment"], max_samples=30_000)
    limit = next(calls for calls in range(10) if found.action(calls) == "overflow")
    best = min(map(cost_a_minute, range(10)))
    assert found.lower[0] <= best <= cost_a_minute(limit) <= min(found.upper[0], 1.1 * best)
    assert found.value[0] == pytest.approx(best, rel=0.1)


def test_the_command_line_learns_reports_and_evaluates(tmp_path):
    def command(verb, *arguments):
        return CliRunner().invoke(app, list(map(str, [verb, EXAMPLE, *arguments, "--max-samples", 1000])))

    page, policy = tmp_path / "page.html", tmp_path / "policy.csv"
    learned = command("learn", "--baseline", "today", "--report", page, "--output", policy)
    assert learned.exit_code == 1 and "overflow" in page.read_text("utf-8")  # so few samples do not converge
    evaluated = command("evaluate", policy)
    assert evaluated.exit_code == 1 and "cost per unit of time" in evaluated.stdout
