import json
import re
from collections import namedtuple
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchormdp import ModelError, Solution
from anchormdp.core.criterion import Criterion
from anchormdp.core.labels import TupleLabels
from anchormdp.core.solution import Record
from anchormdp.core.space import Space
from anchormdp.presentation.formatting import at_most, confidence, interval

Shelf = namedtuple("Shelf", "fresh value")


def solution(states=("low", "high"), actions=("wait", "order"), **fields):
    n = len(states)
    space = Space(np.arange(0, 2 * n + 1, 2), np.tile([0, 1], n), states, actions)
    defaults = {
        "criterion": Criterion(),
        "policy": (np.arange(n) + 1) % 2,
        "value": np.full(n, 1.2345),
        "lower": np.full(n, 1.22999),
        "upper": np.full(n, 1.23901),
        "bias": np.arange(n, dtype=float),
    }
    return Solution(space=space, tol=0.01, status="converged", method="auto", iterations=3, **defaults | fields)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2))
def test_a_printed_interval_holds_the_true_one(ends):
    lower, upper = sorted(ends)
    shown_lower, shown_upper = map(Fraction, interval(lower, upper)[1:-1].split(", "))
    assert shown_lower <= Fraction(lower) and Fraction(upper) <= shown_upper
    slack = (Fraction(upper) - Fraction(lower)) / 5 + Fraction(max(abs(lower), abs(upper))) / 10**4
    assert shown_upper - shown_lower <= Fraction(upper) - Fraction(lower) + slack


def test_widths_round_up_and_confidence_is_not_rounded():
    assert [at_most(x) for x in (0.0101, 0.01, 0, np.inf)] == ["0.011", "0.01", "0", "inf"]
    assert [confidence(x) for x in (0.05, 0.1, 1e-9)] == ["95%", "90%", "99.9999999%"]


def test_the_summary_gives_the_interval_and_what_it_promises():
    text = repr(solution(delta=0.05, samples=12_000, criterion=Criterion(minimize=True), notes=("Clipped 3.",)))
    assert text.splitlines()[:2] == [
        "This policy costs at most 0.0091 per step more than the best possible.",
        "Long-run average cost per step: 1.2345 in [1.2299, 1.2391]",
    ]
    for expected in ("and the best possible. All this is true with probability 95%", "12,000 samples", "Clipped 3."):
        assert expected in text
    assert re.search(r"low +order", text)
    assert "best possible" not in repr(solution(evaluated=True))
    assert "per unit of time" in repr(solution(details={"timed": True}))


def test_values_that_differ_by_state_get_their_own_bounds():
    value = np.array([1.0, 2.0])
    text = repr(solution(value=value, lower=value - 0.00101, upper=value + 0.00101))
    assert "1.0000 to 2.0000" in text
    assert re.search(r"high +wait +2.0000 +1.9989 +2.0011", text)


def test_an_early_stop_is_plain_to_see():
    early = replace(solution(lower=np.full(2, -np.inf), upper=np.full(2, np.inf)), status="max_samples")
    assert "not bounded yet" in repr(early) and "NOT CONVERGED (stopped at max_samples)" in repr(early)


def test_unsupported_actions_are_marked():
    text = repr(solution(columns={"samples": np.array([5000, 3]), "supported": np.array([True, False])}))
    assert "wait *" in text and "order *" not in text and "5,000" in text


def test_labels_stay_text():
    marked = solution(states=("<script>x</script>", "\x1b[2J[bold]\n"), notes=("<b>",))
    assert "<script>" not in marked._repr_html_() and "&lt;b&gt;" in marked._repr_html_()
    assert "\\x1b[2J[bold]\\n" in repr(marked) and "\x1b" not in repr(marked)


def test_a_large_solution_has_a_short_summary():
    assert len(repr(solution(states=range(100_000))).splitlines()) < 30


def test_the_frame_has_labels_parts_and_columns():
    frame = solution(states=(Shelf(0, 7), Shelf(1, 8)), columns={"samples": np.array([5, 3])}).to_frame()
    assert frame.columns == ["state", "fresh", "state_value", "action", "value", "lower", "upper", "bias", "samples"]
    assert frame.row(1) == ("Shelf(fresh=1, value=8)", 1, 8, "wait", 1.2345, 1.22999, 1.23901, 1.0, 3)


@pytest.mark.parametrize("fields", [(), ("a",), ("a", "b")])
def test_labels_kept_as_an_array_read_like_any_tuples(fields):
    states = TupleLabels.product([2] * max(len(fields), 1), fields)
    assert solution(states=states).to_frame().equals(solution(states=tuple(states)).to_frame())
    assert solution(states=states).to_dict() == solution(states=tuple(states)).to_dict()


@pytest.mark.parametrize(
    ("states", "column"),
    [(("007", "1.10"), ["007", "1.10"]), ((1, "a"), ["1", "a"]), ((3, 5), [3, 5]), ((-1, 2**63), ["-1", str(2**63)])],
)
def test_the_frame_keeps_labels_apart(states, column):
    assert solution(states=states).to_frame()["state"].to_list() == column


def test_a_finite_horizon_has_a_row_per_step_and_state():
    frame = solution(criterion=Criterion(horizon=2), policy=np.array([[1, 0], [0, 0]]), bias=None).to_frame()
    assert frame.select("step", "state", "action", "value").rows() == [
        (0, "low", "order", 1.2345),
        (0, "high", "wait", 1.2345),
        (1, "low", "wait", None),
        (1, "high", "wait", None),
    ]


def test_the_dictionary_is_strict_json():
    early = solution(
        states=((0, np.int64(1)), (1, frozenset())),
        actions=((0, 0), (1, 1)),
        upper=np.array([2.0, np.inf]),
        history=(Record(1, 10**20, -np.inf, np.inf, np.inf),),
    )
    data = json.loads(json.dumps(early.to_dict(), allow_nan=False))
    assert (data["policy"], data["action"]) == ([1, 0], [[1, 1], [0, 0]])
    assert data["states"] == [[0, 1], [1, "frozenset()"]]
    assert (data["upper"], data["gap"]) == ([2.0, None], None)
    assert data["history"] == [{"iteration": 1, "samples": 10**20, "lower": None, "upper": None, "gap": None}]


def test_the_grid_sorts_its_axes_and_marks_cells_that_are_no_state():
    grid = solution(states=((2, "up"), (0, "up"), (0, "down"))).to_grid()
    assert grid.axes == {"state_0": [0, 2], "state_1": ["up", "down"]}
    assert grid.policy.tolist() == [[0, 1], [1, -1]]
    np.testing.assert_array_equal(grid.bias, [[1, 2], [0, np.nan]])


def test_a_grid_that_would_not_fit_is_refused():
    with pytest.raises(ModelError, match="to_frame"):
        solution(states=[(i, i, i) for i in range(1000)]).to_grid()
