import datetime
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from sample_models import HEADER, MACHINE, ROWS, TABLE, by_label

import anchormdp as am

GERMAN = TABLE.replace(",", ";").replace(".", ",")
LINES = TABLE.splitlines()
NAMES = HEADER.split(",")
FORMS = {
    "clean": TABLE,
    "byte-order mark": "\ufeff" + TABLE,
    "Windows line ends": TABLE.replace("\n", "\r\n"),
    "old Mac line ends": TABLE.replace("\n", "\r"),
    "no last line end": TABLE.rstrip(),
    "semicolons": TABLE.replace(",", ";"),
    "tabs": TABLE.replace(",", "\t"),
    "decimal commas": GERMAN,
    "decimal commas and a point in the title": "Version 1.2\n" + GERMAN,
    "quoted decimal commas": "\n".join(",".join(f'"{c}"' for c in line.split(";")) for line in GERMAN.splitlines()),
    "title": 'sep=,\nThe 12" machine, by state\n\n' + TABLE,
    "empty rows": TABLE.replace("\nworn", "\n\n,,,,\n  \nworn") + "\n\n",
    "comments": TABLE.replace("\nworn", "\n# worn, as in, well, used, a, lot\nworn"),
    "header spelling": TABLE.replace(HEADER, " State ,ACTION,Next State,Prob.,Cost (€)"),
    "column order": "\n".join(",".join(line.split(",")[::-1]) for line in LINES),
    "row order": "\n".join(LINES[i] for i in (0, 4, 1, 6, 3, 5, 2)),
    "spaces": TABLE.replace(",", " , "),
    "spaces before quotes": "\n".join(", ".join(f'"{cell}"' for cell in line.split(",")) for line in LINES),
    "trailing separators": TABLE.replace("\n", ",\n").replace("cost,", "cost"),
    "a column of notes": TABLE.replace("\n", ",so\n").replace("cost,so", "cost,notes"),
    "notes of two lines": TABLE.replace("\n", ',"so,\nand so"\n').replace('cost,"so,\nand so"', "cost,notes"),
    "percentages and fractions": TABLE.replace("0.75", "75 %").replace("0.25,", "1/4,").replace("0.5,", "50%,"),
    "accountancy": TABLE.replace("1240.5", '"$1,240.50"').replace("-300", "(300)").replace("2500", '"2,500"'),
    "typography": GERMAN.replace("1240,5", "1\u202f240,5 €").replace("-300", "−300"),
    "a successor twice": TABLE.replace("new,0.75,1.5", "new,0.5,1.5\nnew,run,new,0.25,1.5"),
}
FAULTS = {
    "misspelt successor": (TABLE.replace("run,broken", "run,borken"), "line 5.*'borken' has no rows.*mean 'broken'"),
    "lines count past a title": (
        "Title\n\n" + TABLE.replace("repair", '"re\npair"').replace("2500", "x"),
        "line 10.*'x'",
    ),
    "empty cost": (TABLE.replace(",40.25", ","), "line 4, the cost is empty"),
    "empty action": (TABLE.replace("repair", " "), "line 6, the action is empty"),
    "not finite": (TABLE.replace("40.25", "nan"), "line 4, the cost is nan"),
    "division by zero": (TABLE.replace("0.75", "3/0"), "line 2.*'3/0'"),
    "negative": (TABLE.replace("0.75", "1.25").replace("0.25,", "-0.25,"), "line 3, the probability is -0.25"),
    "wrong sum": (TABLE.replace("worn,0.5", "worn,0.4"), r"'worn', action 'run' \(line 4\) sum to 0.9.*normalize"),
    "bare decimal comma": (TABLE.replace("40.25", "40,25"), "Line 4 has 6 cells"),
    "thousands or decimals": (GERMAN.replace("2500", "2.500"), r"line 7.*'2\.500'.*decimal="),
    "no evidence": ("state;action;next;prob;cost\na;b;a;1;1,250", "line 2.*'1,250'.*decimal="),
    "misspelt cost": (TABLE.replace("cost", "cots"), "no column 'reward' or 'cost'.*'cots'"),
    "misspelt duration": (TABLE.replace("\n", ",2\n").replace("cost,2", "cost,duraton"), "mean 'duration'"),
    "an unclear time": (TABLE.replace("\n", ",2\n").replace("cost,2", "cost,time"), "'time' would be.*duration"),
    "a named time": (TABLE.replace("\n", ",2\n").replace("cost,2", "cost,repair time (h)"), "'repair time.*duration"),
    "a unit of time": (TABLE.replace("\n", ",2\n").replace("cost,2", "cost,Days"), "'Days' would be.*duration"),
    "an unclosed quote": (f'{HEADER},note\na,x,a,1,5,"12 inch\na,y,a,1,1,\n', "quote on line 2 makes 'a,y"),
    "ditto marks": (f'{HEADER},note\na,x,a,1,5,"\na,y,a,1,1,"\na,z,a,1,9,\n', "quote on line 2 makes 'a,y"),
    "a cost per hour": (TABLE.replace("cost", "cost (per hour)"), r"Rename 'cost \(per hour\)'.*'cost_rate'"),
    "a column twice": (TABLE.replace("\n", ",2\n").replace("cost,2", "cost,Cost"), "'cost' and 'Cost' both"),
    "a rate without time": (TABLE.replace("cost", "cost rate"), "duration column"),
    "header only": (HEADER, "no rows"),
    "nothing": ("", "is empty"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_gives_the_clean_result(write, form):
    mdp = am.load(write(FORMS[form]))
    assert by_label(mdp) == MACHINE and mdp.minimize


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named(write, fault):
    text, message = FAULTS[fault]
    with pytest.raises(am.ModelError, match=f"model.csv: .*{message}"):
        am.load(write(text))


def test_options_settle_what_a_file_leaves_open(write):
    doubtful = write(GERMAN.replace("2500", "2.500"))
    assert by_label(am.load(doubtful, decimal=",")) == MACHINE
    assert not am.load(write(TABLE), minimize=False).minimize
    scaled = am.load(write(TABLE.replace("0.75", "3").replace("0.25,", "1,")), normalize=True)
    assert by_label(scaled) == MACHINE
    both = write(TABLE.replace("\n", ",2\n").replace("cost,2", "cost,margin"))
    assert set(am.load(both, reward="margin").reward) == {2} and not am.load(both, reward="margin").minimize
    assert by_label(am.load(both, reward="cost")) == MACHINE


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_an_encoding_is_given_and_never_guessed(write, encoding):
    path = write(TABLE.replace("worn", "usé"), encoding=encoding)
    with pytest.raises(am.ModelError, match=r"not utf-8 text.*encoding="):
        am.load(path)
    assert am.load(path, encoding=encoding).states == ("new", "usé", "broken")


def test_a_bad_byte_far_down_is_reported(write):
    with pytest.raises(am.ModelError, match="not utf-8 text"):
        am.load(write(TABLE + "new,run,new,0,0\n" * 5000 + "new,é,new,1,0\n", encoding="cp1252"))


def test_labels_stay_text(write):
    names = ("007", "7", "NA", "1.10", "1.1", "null", "#1", "true")
    mdp = am.load(write(HEADER + "".join(f"\n{a},{a},{b},1,0" for a, b in zip(names, names[::-1], strict=True))))
    assert mdp.states == mdp.actions == names
    assert mdp.P.indices.tolist() == list(range(8))[::-1]
    with pytest.raises(am.ModelError, match="'01' has no rows"):
        am.load(write(HEADER + "\n0,a,01,1,0\n1,a,0,1,0"))


def test_an_accent_matches_however_it_is_encoded(write):
    assert am.load(write(HEADER + "\nus\u00e9,a,use\u0301,1,0")).states == ("us\u00e9",)


def test_a_likely_slip_of_case_is_pointed_out(write):
    with pytest.warns(UserWarning, match="'Worn'"):
        am.load(write(TABLE.replace("worn,repair", "Worn,repair")))
    with pytest.warns(UserWarning, match="action 'Run'"):
        am.load(write("state,action,next_state,rate,cost\na,run,b,1,5\na,Run,a,1,1\nb,run,a,1,1"))


def test_numbered_states_and_actions_keep_their_numbers(write):
    mdp = am.load(write(HEADER + "\n2,3,0,1,5\n0,1,1,1,6\n1,0,2,1,7"))
    assert mdp.states == ("0", "1", "2")
    assert (mdp.space.action.tolist(), mdp.reward.tolist(), mdp.P.indices.tolist()) == ([1, 0, 3], [6, 7, 5], [1, 2, 0])


@pytest.mark.parametrize("third", ["0.333", "33.3%", "1/3"])
def test_rounded_probabilities_leave_rewards_alone(write, third):
    rows = [
        f"{s},go,{t},{third},{cost}"
        for s in "abc"
        for t, cost in zip("abc", (0.1,) * 3 if s < "c" else (3, 6, 9), strict=True)
    ]
    mdp = am.load(write("\n".join([HEADER, *rows])))
    assert mdp.reward[:2].tolist() == [0.1, 0.1] and mdp.reward[2] == pytest.approx(6, rel=1e-15)


def test_a_large_shuffled_table_matches_its_arrays(tmp_path):
    rng, n = np.random.default_rng(0), 6000
    state, action, successor = np.repeat(np.arange(n), 4), np.tile([0, 0, 1, 1], n), rng.integers(0, n, 4 * n)
    cost, order = rng.integers(0, 99, 4 * n), rng.permutation(4 * n)
    frame = pl.DataFrame([state, action, successor, np.full(4 * n, 0.5), cost], schema=NAMES)[order]
    frame.with_columns(pl.format("s{}", name).alias(name) for name in NAMES[:3:2]).write_csv(tmp_path / "big.csv")
    mdp = am.load(tmp_path / "big.csv")
    own = np.array([int(name[1:]) for name in mdp.states])
    pair = 2 * own[mdp.space.state] + mdp.space.action
    assert np.array_equal(mdp.reward, cost.reshape(-1, 2).mean(axis=1)[pair])
    assert np.array_equal(mdp.P @ own, successor.reshape(-1, 2).mean(axis=1)[pair])


def test_rates_with_lump_sums_and_a_cost_rate(write):
    text = "state,action,next_state,rate,cost,cost rate\nup,run,down,0.5,10,1\ndown,fix,up,2,3,20\n"
    assert am.solve(am.load(write(text)), tol=1e-9).value == pytest.approx(0.8 * (1 + 5) + 0.2 * (20 + 6))
    with pytest.raises(am.ModelError, match=r"line 4.* is 7.0, but on line 2"):
        am.load(write(text + "up,run,up,1,0,7\n"))


def test_durations(write):
    text = "state,action,next_state,probability,reward,duration,reward_rate\na,x,b,1,6,2,1\nb,x,a,1/2,0,3,0\n"
    mdp = am.load(write(text + "b,x,b,1/2,0,3,0"))
    assert am.solve(mdp, tol=1e-9).value == pytest.approx(float(Fraction(6 + 2, 2 + 2 * 3)))
    varied = am.load(path := write(text + "b,x,b,1/2,0,5,0"))
    am.save(varied, path.with_suffix(".npz"))
    for mdp in (varied, am.load(path.with_suffix(".npz")), varied.replace(reward_rate=[1, 0])):
        assert am.solve(mdp, tol=1e-9).value == pytest.approx(float(Fraction(6 + 2, 2 + 2 * 4)))
        with pytest.raises(am.ModelError, match="differ by next state"):
            am.solve(mdp, discount_rate=0.1, sojourn="fixed")


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "d-mmm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(place, 1, row)
    return path


def test_a_workbook_with_a_cover_a_title_and_mixed_cells(tmp_path):
    rows = [["Machine"], [], NAMES, ("new", "run", "new", "0,75", 1.5), [], *ROWS[1:]]
    assert by_label(am.load(workbook(tmp_path / "m.xlsx", Cover=[["Read me"]], Model=rows))) == MACHINE
    numbered = am.load(workbook(tmp_path / "n.xlsx", Model=[NAMES, (0, 2, "1", 1, 1.234), ("1", 2, 0, 1, "0,5")]))
    assert by_label(numbered) == {("0", "2"): ({"1": 1}, 1.234), ("1", "2"): ({"0": 1}, 0.5)}


def test_faults_in_a_workbook_are_named(tmp_path):
    path = workbook(tmp_path / "m.xlsx", A=[NAMES, *ROWS], B=[NAMES, ("a", "b", "a", datetime.date(2024, 1, 3), 0)])
    with pytest.raises(am.ModelError, match=r"'A', 'B'.*sheet="):
        am.load(path)
    assert by_label(am.load(path, sheet="A")) == MACHINE
    with pytest.raises(am.ModelError, match=r"row 2 of sheet 'B', the probability is the date"):
        am.load(path, sheet="B")


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame(ROWS, schema=NAMES, orient="row"),
        pl.LazyFrame(ROWS, schema=NAMES, orient="row").cast({"state": pl.Categorical, "probability": pl.Float32}),
        pd.DataFrame(ROWS, columns=NAMES),
        pd.DataFrame(ROWS, columns=NAMES).astype({"action": "category", "cost": object}).set_index(NAMES[:2]),
        pd.DataFrame([*ROWS, [None] * 5], columns=NAMES).convert_dtypes(),
    ],
)
def test_data_frames(frame):
    assert by_label(am.load(frame)) == MACHINE


def test_frames_keep_numbers_and_tuples_as_labels():
    numbered = am.load(pd.DataFrame([(1, 0, 0.0, 1, 2), (0, 0, 1.0, 1, 3)], columns=NAMES))
    assert numbered.states == range(2) and numbered.reward.tolist() == [3, 2]
    sparse = am.load(pd.DataFrame([(10, 0.5, -5, 1, 2), (-5, 0.5, 10, 1, 3)], columns=NAMES))
    assert by_label(sparse) == {(10, 0.5): ({-5: 1}, 2), (-5, 0.5): ({10: 1}, 3)}
    assert am.load(pd.DataFrame([((0, 1), "a", (0, 1), 1, 2)], columns=NAMES)).states == ((0, 1),)
    with pytest.raises(am.ModelError, match=r"row 0.*next state 2 has no rows"):
        am.load(pd.DataFrame([(0, 0, 2, 1, 2)], columns=NAMES))
    with pytest.raises(am.ModelError, match="not a dict"):
        am.load({})


def test_parquet_from_another_writer(tmp_path):
    for version in ("1.0", "2.0"):
        frame = pd.DataFrame(ROWS, columns=NAMES).assign(tags=[[1, 2]] * 6, checked=True)
        frame.to_parquet(tmp_path / "m.parquet", data_page_version=version, row_group_size=4)
        assert by_label(am.load(tmp_path / "m.parquet")) == MACHINE
