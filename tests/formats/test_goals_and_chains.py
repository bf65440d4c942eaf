"""Labels, `load(terminal=)` and Markov chains in the checkers' files, against Storm."""

from dataclasses import replace

import numpy as np
import pytest
from sample_models import by_label

import anchormdp as am

pytestmark = pytest.mark.filterwarnings("ignore:.*no state labels")

# Waiting is free, and so is the ditch: a run that does either for ever never arrives.
ERRAND = """mdp
module errand
  x: [0..5];
  [wait] x<2 -> (x'=1-x);
  [road] x<3 -> 0.75:(x'=x+1) + 0.25:(x'=0);
  [path] x=1 -> 0.9:(x'=4) + 0.1:(x'=5);
  [ferry] x=2 | x=3 -> 0.5:(x'=4) + 0.5:(x'=3);
  [home] x=4 -> (x'=0);
endmodule
label "goal" = x=4;
label "ditch" = x=5;
rewards "cost" [road] true: 2; [path] true: 1; x=3: 0.5; x=4: 9; endrewards
rewards "steps" true: 1; endrewards
"""
CHAIN = """{kind}
module line
  x: [0..3];
  [in] x<3 -> {up}:(x'=x+1) + {same}:(x'=x) + {down}:(x'=0);
  [out] x=3 -> {back}:(x'=1);
endmodule
label "full" = x=3;
rewards "cost" true: x; [in] true: 0.5; [out] true: 4; endrewards
"""
CHAINS = {
    "DTMC": CHAIN.format(kind="dtmc", up=0.5, same=0.125, down=0.375, back=1),
    "CTMC": CHAIN.format(kind="ctmc", up=3, same=0.25, down="x", back=7),
}
WALK = """@type: MDP
@reward_models
cost
@nr_states
4
@model
state 0 [1] init
\taction 0
\t\t1 : 0.25
\t\t2 : 0.75
\taction 1 [5]
\t\t1 : 1
state 1 [1] goal over
\taction 0
\t\t0 : 1
state 2 [1]
\taction 0
\t\t3 : 1
state 3 [1] pit over "the end"
\taction 0
\t\t3 : 1
"""


@pytest.fixture
def stormpy():
    return pytest.importorskip("stormpy")


@pytest.fixture
def exported(stormpy, write):
    """Builds a PRISM program in Storm, and gives the model and the file that Storm wrote."""

    def exported(source, suffix):
        path, options = write(source, "m.prism"), stormpy.BuilderOptions()
        options.set_build_all_reward_models(True)
        options.set_build_all_labels()
        options.set_build_choice_labels(True)
        model = stormpy.build_model[float](stormpy.parse_prism_program(path, prism_compatibility=True), options=options)
        getattr(stormpy.io, f"export_to_{suffix[1:]}")(model, str(path.with_suffix(suffix)))
        return model, path.with_suffix(suffix)

    return exported


@pytest.fixture
def agrees(stormpy):
    def agrees(solution, model, formula):
        result = stormpy.model_checking(model, stormpy.parse_properties(formula)[0])
        expected = [result.get_value(state) for state in range(model.nr_states)]
        assert solution.value.tolist() == pytest.approx(expected, rel=1e-4, abs=1e-5), formula

    return agrees


def check_goal(agrees, model, path, goal, structure):
    for minimize, best in ((False, "Pmax"), (True, "Pmin")):
        mdp = am.load(path, terminal={goal: 1}, minimize=minimize or None)
        agrees(am.solve(mdp, discount=1, tol=1e-7), model, f'{best}=? [F "{goal}"]')
        for steps in (1, 4, 30):
            agrees(am.solve(mdp, horizon=steps), model, f'{best}=? [F<={steps} "{goal}"]')
    mdp = am.load(path, terminal=goal, reward=structure, minimize=True)
    named = f'{{"{structure}"}}' if structure else ""
    agrees(am.solve(mdp, discount=1, tol=1e-7), model, f'R{named}min=? [F "{goal}"]')


@pytest.mark.parametrize("suffix", [".drn", ".umb"])
@pytest.mark.parametrize("structure", ["cost", "steps"])
def test_the_cost_and_the_chance_of_a_goal_are_storms(exported, agrees, suffix, structure):
    model, path = exported(ERRAND, suffix)
    check_goal(agrees, model, path, "goal", structure)
    labels = am.load(path, reward=structure).labels
    assert {name: states.tolist() for name, states in labels.items()} == {
        name: list(model.labeling.get_states(name)) for name in model.labeling.get_labels()
    }


def test_public_goals_are_storms(shared, stormpy, agrees):
    path = shared / "formats/drn/two_dice.drn"
    check_goal(agrees, stormpy.build_model_from_drn(path), path, "done", "coinflips")
    path = shared / "formats/umb/resource_gathering.umb"
    model = stormpy.build_model_from_umb(path)
    for goal in model.labeling.get_labels() - {"deadlock"}:
        check_goal(agrees, model, path, goal, "attacks")
    path = shared / "formats/storm_explicit/leader4.tra"
    rewards = path.with_suffix(".trans.rew")
    model = stormpy.build_model_from_explicit(path, path.with_suffix(".lab"), transition_rewards=rewards)
    check_goal(agrees, model, path, "elected", None)


@pytest.mark.parametrize("suffix", [".drn", ".umb"])
@pytest.mark.parametrize("kind", CHAINS)
def test_chains_give_storms_values(exported, agrees, kind, suffix):
    model, path = exported(CHAINS[kind], suffix)
    mdp = am.load(path)
    assert list(mdp.actions) == [0] and mdp.n_pairs == mdp.n_states and mdp.continuous == (kind == "CTMC")
    agrees(am.solve(mdp), model, "R=? [LRA]")
    agrees(am.solve(am.load(path, terminal="full"), discount=1), model, 'R=? [F "full"]')
    agrees(am.solve(am.load(path, terminal={"full": 1}), discount=1), model, 'P=? [F "full"]')


@pytest.mark.parametrize(
    ("transitions", "average"),
    [
        # State 0 pays 6, and its jump to state 1 pays 10. It has 2/3 of the steps; or 1/5 of the time and 0.8 jumps.
        ("dtmc\n0 0 0.5\n0 1 0.5\n1 0 1\n", 22 / 3),
        ("2 3\n0 0 0.5 a\n0 1 0.5 b\n1 0 1\n", 22 / 3),
        ("# Transitions (DTMC)\n2 3\n0 0.5:0 0.5:1\n1 1:0\n", 22 / 3),
        ("ctmc\n0 0 3\n0 1 4\n1 0 1\n", 9.2),
        ("# Transitions (CTMC)\n2 3\n0 0 3 a\n0 1 4 b\n1 0 1\n", 9.2),
        ("# Transitions (CTMC)\n2 2\n0 1 0.4\n1 0 0.1\n", 2),
    ],
)
def test_chains_in_explicit_files(write, transitions, average):
    counts = "" if transitions[0].isalpha() else "2 1\n"
    write(f"{counts}0 6\n", "m.srew")
    write(f"{counts}0 1 10\n", "m.trew")
    mdp = am.load(write(transitions, "m.tra"))
    assert list(mdp.actions) == [0] and am.solve(mdp).value == pytest.approx(average, abs=1e-5)


def test_a_chain_without_a_heading_is_never_read_as_rates_in_silence(write):
    write("2 1\n0 5\n", "m.srew")
    with pytest.warns(UserWarning, match="continuous time"):
        assert am.solve(am.load(write("2 2\n0 1 4\n1 0 1\n", "m.tra"))).value == pytest.approx(1, abs=1e-5)
    with pytest.raises(am.ModelError, match=r"line 2\) sum to 0.4.*\(CTMC\)"):
        am.load(write("2 2\n0 1 0.4\n1 0 0.1\n", "m.tra"))


def test_a_lost_rate_is_noticed(exported):
    _, path = exported(CHAINS["CTMC"], ".drn")
    path.write_text(path.read_text().replace("\t\t0 : 2\n", ""))
    with pytest.raises(am.ModelError, match=r"rates of state 2 .* sum to 3.25, but its exit rate is 5.25"):
        am.load(path)


@pytest.fixture(params=[".drn", ".umb", ".npz"])
def walk(request, write, tmp_path):
    am.save(am.load(write(WALK, "walk.drn")), tmp_path / f"m{request.param}")
    return tmp_path / f"m{request.param}"


@pytest.mark.parametrize(
    ("options", "value"),
    [
        ({"terminal": "goal"}, 6),
        ({"terminal": "over"}, 1.75),
        ({"terminal": ["goal", "the end"]}, 1.75),
        ({"terminal": ["goal", 2]}, 1),
        ({"terminal": ["1", "2"]}, 1),
        ({"terminal": lambda state: state > 0}, 1),
        ({"terminal": {"pit": 1, "goal": 0}}, 0.75),
        ({"terminal": {"over": 2, "goal": 2}}, 2),
        ({"terminal": {3: 1, 1: 0}, "minimize": True}, 0),
        ({"terminal": {"goal": 0, "pit": 4}, "reward": "cost"}, 4.75),
    ],
)
def test_each_form_of_terminal(walk, options, value):
    assert am.solve(am.load(walk, **options), discount=1).value[0] == pytest.approx(value, abs=1e-5)


@pytest.mark.parametrize(
    ("terminal", "message"),
    [
        ("gaol", "no label or state 'gaol'.*'pit'.*mean 'goal'"),
        ([4], "not a state"),
        ("4", "no label or state '4'"),
        ({"goal": 1, "over": 0}, "state 1 worth both.*'over'"),
        ({"goal": np.nan}, "finite"),
    ],
)
def test_a_bad_terminal_is_named(walk, terminal, message):
    with pytest.raises(am.ModelError, match=message):
        am.load(walk, terminal=terminal)


def test_terminal_names_prisms_states_and_deadlocks(write):
    write("(x,y)\n0:(0,0)\n1:(0,1)\n2:(1,1)\n", "m.sta")
    write('0="init" 1="deadlock" 2="never"\n0: 0\n', "m.lab")
    write("3 2\n0 1\n1 2\n", "m.srew")
    path = write("3 2 2\n0 0 1 1\n1 0 2 1\n", "m.tra")
    with pytest.warns(UserWarning, match="self-loop"):
        for terminal, value in (("deadlock", 3), ([(0, 1)], 1), ("(0,1)", 1), (lambda state: state.y, 1)):
            assert am.solve(am.load(path, terminal=terminal), discount=1).value[0] == pytest.approx(value)
        with pytest.warns(UserWarning, match="No state bears 'never'"):
            assert am.solve(am.load(path, terminal={"never": 1}), discount=1).value[0] == pytest.approx(0)


@pytest.mark.parametrize("suffix", [".drn", ".umb"])
def test_labels_and_ends_are_saved_or_the_save_is_refused(exported, stormpy, write, tmp_path, suffix):
    path = tmp_path / f"saved{suffix}"
    for mdp in (
        am.load(exported(ERRAND, ".drn")[1], terminal="goal", reward="cost"),
        am.load(write(WALK, "walk.drn"), terminal="over"),
    ):
        am.save(mdp, path)
        loaded, theirs = am.load(path), getattr(stormpy, f"build_model_from_{suffix[1:]}")(path).labeling
        loaded = loaded.with_objective(mdp.objective)
        assert by_label(loaded) == by_label(mdp) and set(loaded.labels) == set(mdp.labels)
        assert am.solve(loaded, discount=1).value == pytest.approx(am.solve(mdp, discount=1).value)
        for name, states in mdp.labels.items():
            assert loaded.labels[name].tolist() == list(theirs.get_states(name)) == states.tolist()
    with pytest.raises(am.ModelError, match="cannot hold what terminal states are worth"):
        am.save(am.load(write(WALK, "walk.drn"), terminal={"goal": 1}), path)
    with pytest.raises(am.ModelError, match="cannot hold the label"):
        am.save(replace(mdp, labels={'a "b"': np.array([0])}), tmp_path / "m.drn")
