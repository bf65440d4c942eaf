"""Limits and trade-offs on the command line."""

from pathlib import Path

import pytest

SHOP = """\
state,action,next_state,probability,cost: waste,cost: shortage
open,plenty,open,1,8,0
open,some,open,1,2,1
open,none,open,1,0,3
shut,wait,open,1,0,0
"""


@pytest.fixture
def shop(run):
    Path("shop.csv").write_text(SHOP)
    return lambda command, options: run(f"{command} shop.csv {options}")


def test_a_limited_solution_is_saved_verified_and_evaluated(shop):
    ran = shop("solve", "--objective waste --at-most shortage=0.25 --json -o best.npz -o policy.csv")
    assert ran.status == 0 and ran.json["from_start"] == pytest.approx([6.5, 6.5])
    assert "Confirmed" in shop("verify", "best.npz").out
    assert shop("evaluate", "policy.csv --objective shortage --json").json["value"][0] == pytest.approx(0.25)


def test_the_start_is_chosen_by_label(shop):
    ran = shop("solve", "--objective waste --at-most shortage=0.25 --discount 0.5 --initial shut --json")
    assert ran.json["initial"] == [["shut", 1.0]] and ran.json["from_start"] == pytest.approx([6.5, 6.5])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--at-most shortage", "NAME=AMOUNT"),
        ("--at-most shortage=1 --at-most shortage=2", "twice"),
        ("--at-least shortage=4", "The most that can be had is 3."),
        ("--at-most shortage=1 --initial shutt", "Did you mean 'shut'"),
        ("--initial shut", "--initial says"),
    ],
)
def test_bad_limits_are_explained(shop, options, words):
    ran = shop("solve", f"--objective waste {options}")
    assert ran.status != 0 and words in ran.err


def test_a_tradeoff_replaces_only_its_own_files(shop, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    for _ in range(2):
        ran = shop("tradeoff", "shortage --objective waste --level 0.5 --level 2 --json -o curve.csv -o curve.png")
        assert [level["value"] for level in ran.json["levels"]] == pytest.approx([5, 1])
    assert Path("curve.png").read_bytes().startswith(b"\x89PNG")
    ran = shop("tradeoff", "shortage --objective waste -o machine.csv")
    assert "would be overwritten" in ran.err and "limit" not in Path("machine.csv").read_text()
