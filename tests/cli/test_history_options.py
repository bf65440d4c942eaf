"""--history, --outcome and --context."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
LEARN = "learn shop.py --history demand.csv --outcome demand"

PAIRS = """\
import anchormdp as am

def day(busy, order, wanted):
    return 1 - busy, 3 * min(order, sum(wanted)) - order

outcomes = [(a / 2, b) for a in range(4) for b in range(3)]
system = am.System(day, outcomes=outcomes, actions=4, states=2, context=["quiet", "busy"].__getitem__)
"""


@pytest.fixture(autouse=True)
def files(run):
    shutil.copy(EXAMPLES / "corner_shop.py", "shop.py")
    shutil.copy(EXAMPLES / "demand.csv", "demand.csv")
    Path("pairs.py").write_text(PAIRS)


def test_a_history_is_learned_from_with_its_saving_and_its_files(run):
    ran = run(f"{LEARN} --baseline fill_up --report page.html -o best.npz")
    assert ran.status == 0 and "saves at least" in ran.out and "NOT CONVERGED" not in ran.out, ran.err
    assert "come from the records" in Path("page.html").read_text("utf-8")
    assert run("compare shop.py fill_up best.npz --history demand.csv --outcome demand").status == 0
    assert run(f"{LEARN} --max-loss 0.001").status == 1


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "tsv"])
def test_other_tables_give_the_same_result(run, suffix):
    frame = pl.read_csv("demand.csv").rename({"demand": "Demand (boxes)"})
    write = {"xlsx": frame.write_excel, "parquet": frame.write_parquet}
    write.get(suffix, lambda path: frame.write_csv(path, separator="\t"))(f"other.{suffix}")
    assert run(f"learn shop.py --history other.{suffix} --outcome demand --json").json == run(f"{LEARN} --json").json


def test_tuples_and_contexts_come_from_columns_with_decimal_commas(run):
    kinds = np.random.default_rng(0).choice(["quiet", "busy"], 200)
    rows = [f"{kind} ;{'1,5;2' if kind == 'busy' else '0,0;1'}\n" for kind in kinds]
    Path("past.csv").write_text("Sales export\nDay;Milk;Tea\n" + "".join(rows) + ";;\n")
    ran = run("learn pairs.py --history past.csv --outcome milk --outcome tea --context day --json")
    assert (ran.json["action"], ran.json["samples"]) == ([1, 3], 200)


def test_a_python_file_may_define_a_sampler(run):
    with open("shop.py", "a") as file:
        file.write("simulator = system.with_sampler(lambda rng, n: rng.binomial(12, 0.25, n))\n")
    ran = run("learn shop.py --max-loss 0.05 --baseline fill_up")
    assert ran.status == 0 and "saves at least" in ran.out, ran.err


@pytest.mark.parametrize(
    ("cell", "message"), [("13", "Line 4 has 13,"), ("", "line 4, the outcome is empty"), ("many", "line 4")]
)
def test_a_faulty_cell_is_named_by_its_line(run, cell, message):
    Path("demand.csv").write_text(f"date,demand\nMon,3\n\nTue,{cell}\nWed,2\n")
    ran = run(LEARN)
    assert ran.status == 2 and message in ran.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("learn shop.py", "--history"),
        ("learn shop.py --history demand.csv", "--outcome"),
        ("learn shop.py --history demand.csv --outcome demnd", "Did you mean 'demand'"),
        ("learn shop.py --history shop.py --outcome demand", ".csv"),
        ("learn shop.py --history gone.csv --outcome demand", "gone.csv"),
        ("learn coin.py --history demand.csv --outcome demand", "am.System"),
        ("learn machine.csv --history demand.csv --outcome demand", "no Python file"),
        ("learn pairs.py --history demand.csv --outcome demand", "--context"),
        (f"{LEARN} --context date", "has no"),
        (f"{LEARN} -o demand.csv --force", "input of this command"),
    ],
)
def test_faulty_options_are_refused(run, line, message):
    ran = run(line)
    assert ran.status == 2 and message in ran.err
