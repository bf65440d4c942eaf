import pytest

from anchormdp.core.errors import did_you_mean, is_near_miss

SLIPS = [
    ("Idle", "idle"),
    ("in stock", "in_stock"),
    ("in stock", "instock"),
    ("InStock", "in-stock"),
    ("in stok", "in stock"),
    ("idel", "idle"),
    ("repeir", "repair"),
    ("repairs", "repair"),
    ("usé", "use"),
    ("id\u200ble", "idle"),
    ("queu 12", "queue 12"),
    ("2.0", "2"),
    (2, "2"),
]
DISTINCT = [
    ("idle", "idle"),
    ("s1", "s2"),
    ("queue 12", "queue 21"),
    ("lane A", "lane B"),
    ("laneA", "laneB"),
    ("-1", "1"),
    ("1.5", "15"),
    ((1, 11), (11, 1)),
    ("<5", ">5"),
    ("A+", "A-"),
    ("increase", "decrease"),
    ("lock", "unlock"),
    ("east", "west"),
    ("hold", "fold"),
    ("hit", "hot"),
    ("grade II", "grade III"),
    ("_", "."),
]


@pytest.mark.parametrize(("first", "second"), SLIPS)
def test_a_slip_is_a_near_miss(first, second):
    assert is_near_miss(first, second) and is_near_miss(second, first)
    assert did_you_mean(first, ["other", second]) == f" Did you mean {second!r}?"


@pytest.mark.parametrize(("first", "second"), DISTINCT)
def test_names_that_are_meant_to_differ_are_not_offered(first, second):
    assert not is_near_miss(first, second) and not is_near_miss(second, first)
    assert did_you_mean(first, [second]) == ""


def test_the_nearest_name_is_offered():
    assert did_you_mean("Orders", ["order", "orders"]) == " Did you mean 'orders'?"
    assert did_you_mean("ordering", ["border", "orderi"]) == " Did you mean 'orderi'?"
    assert did_you_mean("07", ["6", "7"]) == " Did you mean '7'?"
