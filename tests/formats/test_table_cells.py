"""Every character of a number, and every column that could change the answer, is understood or refused by name."""

import datetime
import re

import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from sample_models import HEADER, MACHINE, ROWS, TABLE, by_label

import anchormdp as am

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
NAMES = HEADER.split(",")


def loop(cost, separator=";", half="1/2"):
    """One state and two actions. The second costs `cost`, and `half` may show the decimal mark."""
    rows = [NAMES, ["a", "x", "a", half, "0"], ["a", "x", "a", half, "0"], ["a", "y", "a", "1", cost]]
    return "\n".join(separator.join(row) for row in rows)


def with_column(name, cell, table=TABLE):
    header, *lines = table.splitlines()
    return "\n".join([f"{header},{name}", *(f"{line},{cell}" for line in lines)])


@pytest.mark.parametrize(
    ("cell", "half", "value"),
    [
        ("750,-", "0,5", 750),
        ("7.500,-", "1/2", 7500),
        ("€ 7.500,–", "0,5", 7500),
        ("7'500.--", "0.5", 7500),
        ("-750,-", "0,5", -750),
        ("750-", "0,5", -750),
        ("7,5-", "0,5", -7.5),
        ("(7,50 €)", "0,5", -7.5),
        ("7.500", "0.5", 7.5),
        ("7,500", "0.5", 7500),
        ("7,500", "0,5", 7.5),
        ("7.500.000", "1/2", 7_500_000),
        ("7\u00a0500", "1/2", 7500),
        ("７５０\u200b", "1/2", 750),
        ("7,5E+3", "0,5", 7500),
    ],
)
def test_a_number_has_its_value(write, cell, half, value):
    assert am.load(write(loop(cell, half=half))).reward.tolist() == [0, value]


@pytest.mark.parametrize(
    "cell", ["10²", "2½", "2 1/2", "7 50", "7,50,000", "1/2/3", "5k", "(-5)", "-5-", "5%%", "$5$", "1e3%", "-", "7,5"]
)
def test_a_number_that_is_not_wholly_understood_is_refused(write, cell):
    with pytest.raises(am.ModelError, match=f"line 4, the cost is {re.escape(repr(cell))}"):
        am.load(write(loop(cell, half="0.5")))


@pytest.mark.parametrize("separator", ";\t|,")
@pytest.mark.parametrize("cell", ["7.500", "-12.000", '"7,500"', "$7.500", "7.500%"])
def test_a_mark_that_nothing_settles_is_asked_for(write, separator, cell):
    path = write("Version 0.5\n" + loop(cell, separator))
    with pytest.raises(am.ModelError, match=r"line 5.*decimal="):
        am.load(path)
    point, comma = (am.load(path, decimal=mark).reward[1] for mark in ".,")
    assert max(point / comma, comma / point) == pytest.approx(1000)


def test_the_mark_may_show_far_down_or_in_the_separator(write):
    start = HEADER.replace(",", "\t") + "\n" + "".join(f"a\t{k}\ta\t1\t2.500\n" for k in range(300))
    with pytest.raises(am.ModelError, match="decimal="):
        am.load(write(start))
    assert am.load(write(start + "a\t300\ta\t1\t0.5")).reward[0] == 2.5
    assert am.load(write(start + "a\t300\ta\t1\t1.000,5")).reward[0] == 2500
    assert am.load(write(f"{HEADER}\na,x,a,1,1.125")).reward[0] == 1.125


def test_two_currencies_are_refused(write):
    with pytest.raises(am.ModelError, match=r"amounts in \$ and €"):
        am.load(write(TABLE.replace("2500", "$2500").replace("40.25", "40.25 €")))


@pytest.mark.parametrize("name", ["notes", "id", "", "who"])
@pytest.mark.parametrize("number", ["2,500", "2,500,", "2,5", "$2,500.50", "2500,-"])
def test_a_number_that_spills_into_the_next_column_is_refused(write, name, number):
    with pytest.raises(am.ModelError, match=r"line 7, the cost .* is followed by .*quotes"):
        am.load(write(with_column(name, "").replace("2500,", number)))


@pytest.mark.parametrize(
    ("name", "cell"),
    [("price", 3), ("Fee", "$3"), ("toll", "3 EUR"), ("Gebühr", "-3.5"), ("weight", "1/2"), ("wait", "2:30"), ("", 3)],
)
def test_a_column_of_numbers_is_not_ignored(write, name, cell):
    path = write(with_column(name, cell))
    with pytest.raises(am.ModelError, match=name or "no name"):
        am.solve(am.load(path))
    assert by_label(am.load(path, reward="cost")) == MACHINE


@pytest.mark.parametrize("name", ["discount", "forbidden", "is_absorbing", "truncated", "Goal", "availble"])
def test_a_column_that_sounds_like_part_of_a_model_is_not_ignored(write, name):
    with pytest.raises(am.ModelError, match=f"'{name}' would be ignored"):
        am.load(write(with_column(name, "yes")), reward="cost")


@pytest.mark.parametrize(
    ("name", "cell"),
    [("ID", 7), ("#", 7), ("n_obs", 12), ("rowNumber", 3), ("date", "1/2/2024"), ("owner", "team 7"), ("fee", "")],
)
def test_bookkeeping_is_ignored(write, name, cell):
    assert by_label(am.load(write(with_column(name, cell)))) == MACHINE


def test_a_column_that_sets_some_rows_apart_is_not_ignored(write):
    text = with_column("last", "False")
    assert by_label(am.load(write(text))) == MACHINE
    with pytest.raises(am.ModelError, match="'last' would be ignored"):
        am.load(write(text.replace("2500,False", "2500,True")))


def test_a_spill_that_moves_the_next_number_along_is_refused(write):
    with pytest.raises(am.ModelError, match=r"line 2.*'-3' in the column 'notes'"):
        am.load(write("from,to,rate,cost,notes\na,b,0,5,-3\nb,a,1,1,"))


def test_frames_and_workbooks_keep_the_same_rule(tmp_path):
    frame = pd.DataFrame(ROWS, columns=NAMES)
    frame.to_csv(tmp_path / "indexed.csv")
    assert by_label(am.load(tmp_path / "indexed.csv")) == MACHINE
    frame = frame.assign(tax=2.5)
    frame.to_excel(tmp_path / "m.xlsx")
    frame.to_parquet(tmp_path / "m.parquet")
    for source in (frame, pl.DataFrame(frame.to_dict("list")), tmp_path / "m.xlsx", tmp_path / "m.parquet"):
        with pytest.raises(am.ModelError, match=r"'cost', 'tax'.*no objective"):
            am.solve(am.load(source))


@pytest.mark.parametrize("unit", ["(EUR)", "[k€]", "$", "(in thousands)", "(kWh)", "(hours)", "(€ per step)", "(s,a)"])
def test_a_unit_of_amounts_is_understood(write, unit):
    assert by_label(am.load(write(TABLE.replace("cost", f'"cost {unit}"')))) == MACHINE


@pytest.mark.parametrize("unit", ["weekly", "€/h", "p.a.", "EUR per day", "annual", "täglich", "month", "negated"])
@pytest.mark.parametrize("chosen", [None, "cost"])
def test_any_other_unit_is_refused(write, unit, chosen):
    with pytest.raises(am.ModelError, match=rf"Rename 'cost \({unit}\)'.*'cost_rate'"):
        am.load(write(TABLE.replace("cost", f"cost ({unit})")), reward=chosen)


def test_units_must_agree(write):
    def timed(names):
        return am.load(write(f"state,action,next_state,probability,{names}\na,x,a,1,6,2,3"))

    assert am.solve(timed("cost (€),cost rate (EUR/h),duration (hours)")).value == pytest.approx(4)
    assert am.solve(timed("cost,cost rate (daily),duration (d)")).value == pytest.approx(4)
    for names in ("cost,cost rate (per hour),duration (min)", "cost (k€),cost rate (€/h),duration"):
        with pytest.raises(am.ModelError, match="different units"):
            timed(names)
    with pytest.raises(am.ModelError, match=r"'rate \(%\)'"):
        am.load(write("state,action,next_state,rate (%),cost\na,x,a,5,1"))


def test_probabilities_in_percent(write):
    text = "state,action,next_state,probability (%),cost\na,x,a,{},4\na,x,b,{},8\nb,x,b,{},0"
    for cells in (("75", "25", "100"), ("75%", "25%", "100%")):
        assert am.load(write(text.format(*cells))).reward[0] == 5
    thirds = "".join(f"\n{s},x,{t},33.3,3" for s in "abc" for t in "abc")
    assert am.load(write(text.partition("\n")[0] + thirds)).reward[0] == 3


@pytest.mark.parametrize(
    "header",
    [
        "idstatefrom,idaction,idstateto,probability,cost",
        "s,a,sp,p,c",
        "src,act,dst,pr,cost",
        "s_t,action_id,s_t+1,chance,cost",
        "State (from),Action,State (to),P(s'|s),Cost",
    ],
)
def test_other_headers(write, header):
    assert by_label(am.load(write(TABLE.replace(HEADER, header)))) == MACHINE


@pytest.mark.parametrize(
    ("header", "advice"),
    [
        ("stat,action,next_state,probability,cost", "Rename 'stat'"),
        ("state,action,nxt_state,probability,cost", "Rename 'nxt_state'"),
        ("before,action,next_stat,probability,cost", "Add it"),
        ("old_state,action,state_after,probability,cost", "Add it"),
        ("state,actoin,next_state,probability,cost", "Did you mean 'action'"),
        ("state,move,next_state,rate,cost", "'move' would be ignored.*no column 'action'"),
        ("state,action,next_state,probability,-reward", "no column 'reward'"),
    ],
)
def test_advice_points_to_the_right_column_or_to_none(write, header, advice):
    with pytest.raises(am.ModelError, match=advice):
        am.load(write(TABLE.replace(HEADER, header)))


@pytest.mark.parametrize("library", [pl, pd])
def test_time_spans(library):
    def load(name="duration", **more):
        row = {"state": "a", "action": "x", "next_state": "a", "p": 1, "cost": 9, name: datetime.timedelta(minutes=90)}
        return am.load(library.DataFrame([row | more]))

    assert load().duration[0] == 5400 and load().notes == ("Time is counted in seconds.",)
    assert load("duration (h)").duration[0] == load(**{"cost rate (per hour)": 1}).duration[0] == 1.5
    with pytest.raises(am.ModelError, match="no unit"):
        load(cost_rate=1)
    with pytest.raises(am.ModelError, match="the cost is"):
        load(cost=datetime.timedelta(hours=1))


def with_formulas(path, writer, rows):
    if writer == "openpyxl":
        book = openpyxl.Workbook()
        sheet = book.create_sheet("Model")
        for row in rows:
            sheet.append(row)
        book.save(path)
    else:
        with xlsxwriter.Workbook(path) as book:
            book.add_worksheet("Cover").write("E2", "=1+1")
            sheet = book.add_worksheet("Model")
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
    return path


@pytest.mark.parametrize("writer", ["openpyxl", "xlsxwriter"])
def test_a_formula_without_a_result_is_refused(tmp_path, writer):
    path = tmp_path / "m.xlsx"
    for last in (("broken", "scrap", "new", 1, "=E7/2"), ("=A7", '="scrap"', "=C7", "=1", "=E7/2")):
        with pytest.raises(am.ModelError, match=r"row 8 of sheet 'Model', the formula .* never calculated"):
            am.load(with_formulas(path, writer, [NAMES, *ROWS, last]))
    with pytest.raises(am.ModelError, match="'tax' would be ignored"):
        am.load(with_formulas(path, writer, [[*NAMES, "tax"], *([*row, "=2*3"] for row in ROWS)]))
    aside = [["=TODAY()"], [*NAMES, "notes"], *([*row, "=2*3"] for row in ROWS)]
    assert by_label(am.load(with_formulas(path, writer, aside))) == MACHINE


def test_a_formula_with_a_result_is_read(tmp_path):
    for recalculates, result in ((True, 12), (False, 0)):
        with xlsxwriter.Workbook(tmp_path / "m.xlsx") as book:
            book.calc_on_load = recalculates  # a spreadsheet program that has calculated the file clears this
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, NAMES)
            sheet.write_row(1, 0, ["a", "x", "a", 1])
            sheet.write_formula(1, 4, f"=1*{result}", None, result)
        assert am.load(tmp_path / "m.xlsx").reward[0] == result


@pytest.mark.parametrize(
    "spelling", ["in  use", "in\u00a0use", "in\tuse", "in use\u200b", "\ufeffin use", "in u\u00adse", "in use\0"]
)
@pytest.mark.parametrize("place", ["new,run,{}", "{},repair"])
def test_spaces_and_invisible_characters_make_no_new_label(write, spelling, place):
    clean = TABLE.replace("worn", "in use")
    mdp = am.load(write(clean.replace(place.format("in use"), place.format(spelling))))
    assert by_label(mdp) == by_label(am.load(write(clean)))


def test_a_space_counts_only_as_a_break_between_words(write):
    mdp = am.load(write('from,to,p\n"(0, 1)","(0,1)",0.5\n"(0,1)",1 11,0.5\n1 11,11 1,1\n11 1,"( 0 , 1 )",1'))
    assert mdp.states == ("(0,1)", "1 11", "11 1")


@pytest.mark.parametrize("slip", ["wron", "Worn", "worn.", "wor n", "# worn"])
def test_a_stray_state_is_named_with_its_neighbour(write, slip):
    for row in (f"{slip},repair,new", f"{slip},repair,{slip}"):
        with pytest.warns(UserWarning, match=f"leads to '{slip}'.*'worn'"):
            am.load(write(TABLE.replace("worn,repair,new", row)))


def test_a_stray_action_is_named_with_its_neighbour(write):
    with pytest.warns(UserWarning, match="'repiar' is close to 'repair'") as caught:
        am.load(write(TABLE.replace("replace", "repiar")))
    assert len(caught) == 1 and caught[0].filename == __file__


def test_names_that_differ_on_purpose_get_no_warning(write):
    states = ["bay 1", "bay 2", "line A", "line B", "xxxxxx", "xxxxxo", "xxxxox"]
    rows = [f"{state},{action},xxxxxo,1,0" for state in states[:5] for action in ("increase", "decrease")]
    assert am.load(write("\n".join([HEADER, *rows, "xxxxxo,hold,xxxxox,1,0", "xxxxox,fold,xxxxxo,1,0"]))).n_states == 7


def three_rows(name, cells):
    rows = ["a,go,b,1,5", "b,go,c,1,7", "c,go,a,1,2"]
    return "\n".join([f"state,action,next_state,p,cost,{name}", *map(",".join, zip(rows, cells.split(), strict=True))])


@pytest.mark.parametrize(
    ("name", "cells"), [("ref", "1 2 3"), ("seq", "0 1 2"), ("", "1 2 3"), ("currency", "EUR EUR EUR")]
)
def test_row_numbers_and_one_currency_are_ignored(write, name, cells):
    assert am.load(write(three_rows(name, cells))).reward.tolist() == [5, 7, 2]


@pytest.mark.parametrize(
    ("name", "cells"),
    [("currency", "EUR USD EUR"), ("Unit", "EUR kEUR EUR"), ("fee", "1 2 3"), ("fee count", "4 4 9"), ("seq", "1 2 4")],
)
def test_mixed_units_and_amounts_do_not_pass_for_bookkeeping(write, name, cells):
    with pytest.raises(am.ModelError, match=f"'{name}'"):
        am.solve(am.load(write(three_rows(name, cells))))
