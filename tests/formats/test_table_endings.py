"""Tables whose runs end, whose actions may be unavailable, or that have no actions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sample_models import MACHINE, TABLE, by_label

import anchormdp as am

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
CLIMB = "state,action,next_state,probability,reward\nfoot,ridge,top,0.8,-1\nfoot,ridge,fall,0.2,-1\nfoot,path,top,1,-9"


def value(mdp, state, discount=1):
    return am.solve(mdp, discount=discount, tol=1e-9).value[list(mdp.states).index(state)]


@pytest.mark.parametrize("name", ["done", "Terminal", "terminated"])
@pytest.mark.parametrize(("no", "yes"), [("0", "1"), ("False", "True"), ("", "x")])
@pytest.mark.parametrize("after", ["a", "", "out"])
def test_a_run_ends_on_the_marked_transition(write, name, no, yes, after):
    mdp = am.load(write(f"s,a,next,p,r,{name}\na,go,a,0.75,2,{no}\na,go,{after},0.25,10,{yes}"))
    assert mdp.states == ("a", "out" if after == "out" else "end")
    assert value(mdp, "a") == pytest.approx(4 / 0.25)
    assert value(mdp, "a", 0.8) == pytest.approx(4 / (1 - 0.8 * 0.75))


@pytest.mark.parametrize("library", [pl, pd])
def test_done_in_a_frame_of_numbers(library):
    columns = {"state": [0, 2], "action": [1, 0], "next_state": [2, 1], "p": [1, 1], "cost": [3, 4]}
    mdp = am.load(library.DataFrame(columns | {"done": [False, True]}))
    assert mdp.states == range(3) and am.solve(mdp, discount=1).value == pytest.approx([7, 0, 4])
    mdp = am.load(library.DataFrame(columns | {"next_state": [2, None], "done": [0, 1]}))
    assert mdp.states == (0, 2, "end") and value(mdp, 0) == pytest.approx(7)


def test_the_added_state_takes_no_other_name(write):
    mdp = am.load(write("s,a,next,rate,cost rate,done\nend,go,end,4,2,1"))
    assert mdp.states == ("end", "(end)") and value(mdp, "end") == pytest.approx(0.5)


def test_faults_about_ends_are_named(write):
    with pytest.raises(am.ModelError, match=r"line 2, the column 'done' has 'maybe'"):
        am.load(write("s,a,next,p,r,done\na,go,a,1,1,maybe"))
    with pytest.raises(am.ModelError, match=r"line 3, the next state 'b' has no rows.*terminal="):
        am.load(write("s,a,next,p,r,done\na,go,b,0.5,1,1\na,go,b,0.5,1,0"))
    with pytest.raises(am.ModelError, match="'fall' has no rows"):
        am.load(write(CLIMB), terminal=["top"])
    with pytest.raises(am.ModelError, match=r"'Fall'.*mean 'fall'"):
        am.load(write(CLIMB), terminal=["top", "Fall"])
    with pytest.raises(am.ModelError, match="true of no state"):
        am.load(write("s,next,p\n0,1,1\n1,1,1"), terminal=lambda state: state == 1)
    for rows in ("a,go,b,1,1,\nb,go,b,1,0,5", "a,go,b,1,1,\nb,,,,,5\nb,,,,,6", "a,go,a,1,1,\na,,,,,5"):
        with pytest.raises(am.ModelError, match="has a terminal value"):
            am.load(write("s,a,next,p,r,terminal value\n" + rows))


def test_terminal_as_a_list_a_test_or_a_mapping(write):
    path, worth = write(CLIMB), {"top": 20, "fall": -100}
    for terminal in (["top", "fall"], lambda state: state != "foot"):
        assert value(am.load(path, terminal=terminal), "foot") == pytest.approx(-1)
    assert value(am.load(path, terminal=worth, reward="reward"), "foot") == pytest.approx(11)
    with pytest.warns(UserWarning, match="Only the terminal amounts count.*reward='reward'"):
        mdp = am.load(path, terminal=worth)
    assert value(mdp, "foot") == pytest.approx(20) and "Only the terminal" in mdp.notes[0]


def test_terminal_amounts_beside_costs_are_not_taken_for_rewards(write):
    path, worth = write(CLIMB.replace("reward", "cost").replace("-", "")), {"top": 0, "fall": 100}
    with pytest.raises(am.ModelError, match=r"reward='cost'.*minimize="):
        am.load(path, terminal=worth)
    assert value(am.load(path, terminal=worth, reward="cost"), "foot") == pytest.approx(9)
    for options, expected in (({"terminal": worth, "minimize": True}, 0), ({"terminal": {"top": 1, "fall": 0}}, 1)):
        with pytest.warns(UserWarning, match="Only the terminal amounts"):
            assert value(am.load(path, **options), "foot") == pytest.approx(expected)


def test_terminal_matches_labels_by_their_text_and_overrules_rows(write):
    rows = {"from": [0, 0, 2], "to": [1, 2, 0], "p": [0.25, 0.75, 1]}
    text = write(pl.DataFrame(rows).write_csv())
    assert value(am.load(text, terminal={1: 1, 2: 0}), "0") == pytest.approx(0.25)
    assert value(am.load(pl.DataFrame(rows), terminal={"1": 1, "2": 0}), 0) == pytest.approx(0.25)


def test_a_done_transition_to_a_terminal_state_earns_its_amount(write):
    path = write("s,a,next,p,done\na,go,won,0.25,1\na,go,a,0.75,1\nwon,go,a,1,0")
    assert value(am.load(path, terminal={"won": 8}), "a") == pytest.approx(2)


def test_unavailable_actions_are_left_out(write):
    text = TABLE.replace("\n", ",yes\n").replace("cost,yes", "cost,available")
    assert by_label(am.load(write(text + "new,sell,gone,1,-9000,no\nworn,sell,,,n/a,no"))) == MACHINE
    for row, message in (("new,run,new,0,0,no", "another of its rows"), ("new,sell,new,1,0,", "'available' is empty")):
        with pytest.raises(am.ModelError, match=f"line 8.*{message}"):
            am.load(write(text + row))
    with pytest.raises(am.ModelError, match="'broken' has no available action"):
        am.load(write(text.replace("2500,yes", "2500,no")))


def test_a_table_without_actions_is_a_markov_chain(write):
    chain = am.load(write("from,to,probability,reward\nsun,sun,0.9,1\nsun,rain,0.1,1\nrain,sun,0.4,0\nrain,rain,0.6,0"))
    assert chain.actions == range(1) and am.solve(chain, tol=1e-9).value == pytest.approx(0.8)
    timed = am.load(write("from,to,rate,cost rate\nup,down,1,0\ndown,up,3,8"))
    assert timed.continuous and am.solve(timed, tol=1e-9).value == pytest.approx(2)
    assert am.load(write("from,to,p\na,a,1")).reward.tolist() == [0]


def ending_models():
    def moves(place, way):
        return [(0.5, "won", 1.5), (0.5, "mid" if place == "start" else "lost", 2.0 + way)]

    ends = {"actions": [0, 2], "states": ["start", "won", "mid", "lost"], "terminal": {"won": 7.125, "lost": -3}}
    yield am.MDP.from_function(moves, **ends)
    yield am.MDP.from_function(moves, **ends | {"terminal": ["won", "lost"]}, minimize=True, duration=2.0)
    yield am.MDP.from_rates(moves, **ends, cost_rate=4.0)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_a_model_with_terminal_states_comes_back(tmp_path, suffix):
    for mdp in ending_models():
        am.save(mdp, tmp_path / f"m{suffix}")
        loaded = am.load(tmp_path / f"m{suffix}")
        assert (loaded.states, loaded.minimize, loaded.continuous) == (mdp.states, mdp.minimize, mdp.continuous)
        assert list(map(str, loaded.actions)) == list(map(str, mdp.actions))
        assert np.array_equal(loaded.space.action, mdp.space.action) and (loaded.P != mdp.P).nnz == 0
        for name in ("terminal_value", "reward", "duration", "reward_rate"):
            np.testing.assert_equal(getattr(loaded, name), getattr(mdp, name), name)


def test_ends_that_a_table_cannot_hold_are_refused(tmp_path):
    mdp = next(ending_models())
    for change in ({"must_end": True}, {"amounts": replace(mdp.paid, terminal_value=np.ones(4))}):
        with pytest.raises(am.ModelError, match=r"Save it as \.npz"):
            am.save(replace(mdp, **change), tmp_path / "m.csv")
    assert not list(tmp_path.iterdir())
