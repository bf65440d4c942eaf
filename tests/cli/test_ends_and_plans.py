"""--terminal, and plans by step as policies."""

from pathlib import Path

import pytest

# Walking costs 1 and arrives half the time. Jumping costs 1, and lands in the pit one time in five.
WALK = """\
state,action,next_state,probability,cost
home,walk,home,0.5,1
home,walk,goal,0.5,1
home,jump,goal,0.8,1
home,jump,pit,0.2,1
goal,walk,home,1,5
pit,walk,pit,1,1
"""
LABELLED = """\
@type: MDP
@parameters

@reward_models

@nr_states
3
@nr_choices
3
@model
state 0 init
\taction 0
\t\t1 : 0.25
\t\t2 : 0.75
state 1 done
\taction 0
\t\t1 : 1
state 2
\taction 0
\t\t2 : 1
"""


@pytest.mark.parametrize(
    ("ends", "action", "value"),
    [
        ("--terminal goal --terminal pit", "jump", 1),
        ("--terminal goal --terminal pit=100", "walk", 2),
        ("--terminal goal=-10 --terminal pit=-8", "jump", 1 - 8 - 1.6),
        ("--terminal goal", "walk", 2),  # the pit is a dead end, of infinite cost
    ],
)
def test_states_end_the_run_and_are_worth_their_amounts(run, ends, action, value):
    Path("walk.csv").write_text(WALK)
    for _ in range(2):
        found = run(
            f"solve walk.csv --discount 1 --reward cost {ends} --json -o policy.csv -o policy.xlsx --report page.html"
        ).json
    home = found["states"].index("home")
    assert found["action"][home] == action and found["lower"][home] <= value <= found["upper"][home]
    assert found["upper"][home] - found["lower"][home] < 1e-3


def test_a_file_s_label_gives_the_chance_of_reaching_it(run):
    Path("coin.drn").write_text(LABELLED)
    assert run("solve coin.drn --discount 1 --terminal done=1 --json").json["value"][0] == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("ends", "expected"), [("gaol", "'gaol'"), ("goal=1,5", "'goal=1,5'"), ("pit=1 --terminal pit=2", "two different")]
)
def test_a_faulty_end_is_refused(run, ends, expected):
    Path("walk.csv").write_text(WALK)
    ran = run(f"solve walk.csv --discount 1 --terminal {ends}")
    assert ran.status == 2 and expected in ran.err


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".json", ".npz"])
def test_a_plan_is_read_back_with_its_steps(run, suffix):
    best = run(f"solve machine.csv --horizon 12 -o plan{suffix} --json").json
    assert best["action"][0] != best["action"][-1]
    again = run(f"evaluate machine.csv plan{suffix} --horizon 12 --json").json
    assert again["action"] == best["action"] and again["value"] == pytest.approx(best["value"])
    saving = run(f"solve machine.csv --horizon 12 --baseline plan{suffix} --json").json["baseline"]["saving"]
    assert saving["lower"] <= 0 <= saving["upper"]
    for other in ("", "--horizon 5"):
        refused = run(f"solve machine.csv {other} --baseline plan{suffix} -o never.csv")
        assert refused.status == 2 and "--horizon 12" in refused.err and not Path("never.csv").exists()
