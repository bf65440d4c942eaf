"""simplify and tune on the command line."""

from pathlib import Path

import pytest

SHOP = """\
import anchormdp as am

model = am.gallery.lost_sales()

def reorder(stock, low, high):
    return high - stock if stock <= low else 0

def both(stock, levels):
    return reorder(stock, *levels)

def short(stock):
    return stock < 4
"""


@pytest.fixture(autouse=True)
def shop(run):
    Path("shop.py").write_text(SHOP)


def test_a_tree_is_printed_written_and_exported(run):
    ran = run("simplify machine.csv --depth 2 --effort 0.1 -o rule.csv --report rule.html")
    assert ran.status == 0 and ran.out.startswith("take overhaul") and "loses at most" in ran.out
    assert "no choice: run in state new; replace in state broken" in ran.out
    assert Path("rule.html").exists() and run("evaluate machine.csv rule.csv").status == 0
    names = {}
    exec(run("simplify machine.csv --depth 2 --effort 0.1 --python").out, names)
    assert (names["rule"]("new"), names["rule"]("broken")) == ("run", "replace")


def test_a_feature_is_a_function_of_the_file(run):
    assert run("simplify shop.py --feature short --effort 0.1 --json").json["rule"].startswith("if short is ")


@pytest.mark.parametrize(
    ("arguments", "parameters"),
    [
        ("reorder low=0..7 high=8..14", {"low": 3, "high": 14}),
        ("reorder low=0.5..3.5:1.5 high=9,14,19", {"low": 3.5, "high": 14}),
        ("both levels=0..7 levels=8..20:2", {"levels": [3, 14]}),
    ],
)
def test_values_are_read(run, arguments, parameters):
    found = run(f"tune shop.py {arguments} --json").json
    assert found["parameters"] == parameters and found["exhaustive"] and found["loss"] < 1e-4


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tune shop.py order low=1", "no function 'order'"),
        ("tune shop.py reorder low", "NAME=VALUES"),
        ("tune shop.py reorder low=1..x high=9", "LOW..HIGH"),
        ("tune shop.py reorder low=5..1 high=9", "no values"),
        ("tune shop.py reorder low=1", "high"),
        ("simplify shop.py --feature long", "no part 'long'"),
        ("simplify shop.py --json --python", "one of them"),
    ],
)
def test_bad_input_gets_one_message(run, line, message):
    ran = run(line)
    assert (ran.status, ran.out) == (2, "") and message in ran.err


def test_both_commands_keep_limits(run):
    Path("bank.py").write_text(
        "import anchormdp as am\n"
        "model = am.MDP.from_pairs([0, 0, 0], [[1]] * 3, cost={'waste': [0, 1, 4], 'shortage': [4, 1, 0]})\n"
        "def order(state, size): return size\n"
    )
    limits = "--objective waste --at-most shortage=2"
    assert run(f"simplify bank.py {limits} --json").json["rule"] == "take 1"
    assert "proved at most 2" in run(f"tune bank.py order size=0..2 {limits}").out
    refused = run(f"tune bank.py order size=0 {limits}")
    assert refused.status == 2 and "No rule tried" in refused.err
    assert run("simplify bank.py --objective waste --initial 0 --json").json["rule"] == "take 0"
