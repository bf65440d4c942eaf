import json
from dataclasses import replace

import numpy as np
import pytest
from sample_models import MACHINE, by_label

import anchormdp as am

DRN = """// A comment
@type: MDP
@value_type: rational
@parameters

@reward_models
time money\x20
@nr_states
2
@nr_choices
4
@model
state 0 [1, 10] "not init yet"
//[x=0]
\taction go [0, 1/2]
\t\t0 : 1/3
\t\t1 : 2/3
\taction go [0, 2]
\t\t1 : 1
state 1 [1, 0] done init
\taction __NOLABEL__ [0, 0]
\t\t1 : 1
\taction go%20back [0, -4]
\t\t0 : 1
"""
PRISM = {
    "m.tra": "# Transitions (MDP)\n3 3 4\n0 0 1 1/4 a\n0 0 2 0.75 a\n0 1 0 1\n1 0 0 1 b\n",
    "m.sta": "(x,on)\n0:(0,true)\n1:(-1,true)\n2:(0,false)\n",
    "m.lab": '0="deadlock" 1="init"\n1: 1\n2: 0\n',
    "m1.srew": '# Reward structure "time"\n3 1\n2 5\n',
    "m2.srew": "3 1\n0 1\n",
    "m2.trew": "3 3 2\n0 0 1 8\n1 0 0 3\n",
}
SAMPLES = {
    "drn/two_dice.drn": ["drn/two_dice.drn"],
    "drn/resource_gathering.drn": ["drn/resource_gathering.drn"],
    "drn/cs_nfail3_exact.drn": ["drn/cs_nfail3_exact.drn"],
    "umb/resource_gathering.umb": ["umb/resource_gathering.umb"],
    "storm_explicit/mdp_general.*": ["storm_explicit/mdp_general.tra"],
    "storm_explicit/leader4.*": ["storm_explicit/leader4.tra"],
    "prism/mdp_simple.tra + mdp_simple.srew/.trew": ["prism/mdp_simple.tra"],
} | {
    f"prism/robot.tra + robot{number}.srew/.trew": [
        "prism/robot.tra",
        "prism/robot.pexp",
        "prism/robot.prism.exact.pexp",
    ]
    for number in (1, 2, 3)
}
pytestmark = pytest.mark.filterwarnings("ignore:.*(no state labels|self-loop|no reward structure)")


def write_all(write, files):
    for name, text in files.items():
        path = write(text, name)
    return path.with_name("m.tra")


@pytest.mark.parametrize("sample", SAMPLES)
def test_public_samples_give_storms_values(shared, sample):
    expected = json.loads((shared / "formats/expected.json").read_text())[sample]
    for name in SAMPLES[sample]:
        for structure, values in expected["rewards"].items():
            choice = int(sample[-12]) if "robot" in name else None if structure in ("", "r") else structure
            mdp = am.load(shared / "formats" / name, reward=choice)
            assert [mdp.n_states, mdp.n_pairs, mdp.n_transitions] == [expected[key] for key in ("S", "rows", "nnz")]
            assert mdp.initial.tolist() == expected["initial"]
            for key, value in values.items():
                discount = None if key.startswith("lra") else 0.9
                solution = am.solve(mdp, discount=discount, minimize=key.endswith("min"), tol=1e-7)
                assert solution.value == pytest.approx(value, rel=1e-9, abs=1e-7), (name, structure, key)


def test_drn(write):
    mdp = am.load(write(DRN, "m.drn"), reward="money")
    assert by_label(mdp) == {
        (0, "go"): ({0: 1 / 3, 1: 2 / 3}, 10.5),
        (0, "go#1"): ({1: 1}, 12),
        (1, "#0"): ({1: 1}, 0),
        (1, "go back"): ({0: 1}, -4),
    }
    assert mdp.initial.tolist() == [1] and not mdp.minimize
    assert am.load(write(DRN.replace("\n", "\r\n"), "m.drn"), reward=1).reward.tolist() == [1] * 4
    for choice, message in ((None, "'time', 'money'.*no objective"), ("mony", "mean 'money'")):
        with pytest.raises(am.ModelError, match=message):
            am.solve(am.load(write(DRN, "m.drn"), reward=choice))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("MDP", "POMDP", "type is 'POMDP'"),
        ("MDP", "DTMC", r"State 0 has a second choice \(line 18\)"),
        ("MDP", "CTMC", "line 13.*rate is missing"),
        ("state 0", "state 0 !2", "line 13.*exit rate"),
        ("go%20back", "go back", "line 23.*first space"),
        ("go%20back ", "", "line 23.*NAME"),
        ("[0, -4]", "[0, -4] 3", "line 23.*NAME"),
        ("[1, 0] done", "done [1, 0]", "line 20.*rewards first"),
        ('init yet"', "init yet", "line 13.*close each quote"),
        ("@nr_choices", "@nr_choises", "line 10.*unknown"),
        ("@nr_choices\n4", "@nr_states\n2", "line 10.*twice"),
        ("rational", "double-interval", "intervals"),
        ("1/3", "$0", r"line 16.*is '\$0'"),
        ("@parameters\n", "@parameters\np q", "parameters"),
        ("@model", "@placeholders\n$0 : 1\n$0 : 2\n@model", "line 14.*new placeholder"),
        ("1/3", "[0.2, 0.4]", "line 16.*not an interval"),
        ("1 : 2/3", "2 : 2/3", "line 17.*target is '2'"),
        ("2/3", "1/2", r"action 'go' \(line 15\) sum to 0.83"),
        ("state 1", "state 0", "line 20.*state 1 was expected"),
        ("[0, 2]", "[2]", "line 18.*2 rewards"),
        ("@nr_choices\n4", "@nr_choices\n5", "declares 5 choices but holds 4"),
        ("\t\t0 : 1\n", "", "sum to 0"),
    ],
)
def test_faults_in_drn_are_named(write, old, new, message):
    with pytest.raises(am.ModelError, match=message):
        am.load(write(DRN.replace(old, new), "m.drn"), reward=1)


@pytest.mark.parametrize("transitions", [PRISM["m.tra"], "3 3 4\n0 1/4:1 0.75:2 a\n0 1:0\n1 1:0 b\n"])
def test_prism(write, transitions):
    path = write_all(write, PRISM | {"m.tra": transitions})
    with pytest.warns(UserWarning, match="self-loop"):
        mdp = am.load(path, reward=2)
    assert by_label(mdp) == {
        ((0, True), "a"): ({(-1, True): 0.25, (0, False): 0.75}, 3),
        ((0, True), "#1"): ({(0, True): 1}, 1),
        ((-1, True), "b"): ({(0, True): 1}, 3),
        ((0, False), "#0"): ({(0, False): 1}, 0),
    }
    assert mdp.initial.tolist() == [1] and mdp.states[2].on is False
    assert am.load(path, reward="time").reward.tolist() == [0, 0, 0, 5]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.tra", "3 3 4 2\n0 0 1 1 0\n", "Only MDPs"),
        ("m.tra", PRISM["m.tra"].replace("MDP", "CTMDP"), "type is 'CTMDP'"),
        ("m.tra", "# By hand\n" + PRISM["m.tra"].replace("MDP", "STPG"), "type is 'STPG'"),
        ("m.tra", "ma\n0 0 0 1\n", "type is 'ma'"),
        ("m.tra", PRISM["m.tra"].replace("0.75 a", "0.75 b"), "line 4.*one name"),
        ("m.tra", "3 3 4\n0 1/4:1 x 0.75:2 a\n0 1:0\n1 1:0 b\n", "line 2.*PROBABILITY:TARGET"),
        ("m.lab", '0="init"\n1: 0 1\n', "line 2 of m.lab.*'1' is not declared"),
        ("m.lab", '0="init"\n3: 0\n', "line 2 of m.lab.*state is '3'"),
        ("m.lab", "1 init\n", "line 1 of m.lab.*labels were expected"),
        ("m2.srew", "3 2\n0 1\n0 1\n", "line 3 of m2.srew.*twice"),
        ("m2.rew", "0 1\n", "m2.rew does not say"),
        ("m2.state.rew", "0 1\n", "come twice, in m2.s"),
        ("m.tra", "3 3 4\n0 0 1 1\n", "declares 4 transitions but holds 1"),
        ("m.tra", "3 3 4\n0 0 1 0.5\n0 0 2 0.5\n0 2 0 1\n1 0 0 1\n", "line 4.*choice of the state is missing"),
        ("m.sta", "(x)\n0:(0)\n1:(1)\n", "declares 3 states but holds 2"),
        ("m2.trew", "3 3 2\n0 0 1 8\n", "declares 2 rewards in m2.trew"),
        ("m2.trew", "3 3 1\n0 0 0 8\n", "line 2 of m2.trew.*not in the model"),
        ("m2.trew", "3 3 1\n0 2 0 8\n", "line 2 of m2.trew.*not in the model"),
        ("m2.srew", "4 1\n0 1\n", "not the model's"),
    ],
)
def test_faults_in_prism_files_are_named(write, name, text, message):
    with pytest.raises(am.ModelError, match=message):
        am.load(write_all(write, PRISM | {name: text}), reward=2)


def test_pexp(write):
    named = '# Reward structure "cost"\n'
    text = f"{PRISM['m.tra']}\n# Labels\n{PRISM['m.lab']}\n{named}# State rewards\n{PRISM['m2.srew']}\n"
    mdp = am.load(write(f"{text}{named}# Transition rewards\n{PRISM['m2.trew']}", "m.pexp"))
    assert mdp.reward.tolist() == [3, 1, 3, 0] and mdp.minimize and mdp.initial.tolist() == [1]
    with pytest.raises(am.ModelError, match="cut short"):
        am.load(write(text, "m.pexp"))


def test_storm_explicit(write):
    files = {
        "m.tra": "mdp\n1 0 0 1\n0 0 0 0.5 \n0\t0  1 0.5\n",
        "m.lab": "#DECLARATION\ninit initial\n#END\n0 initial\n1 init\n",
        "m.flip.state.rew": "1 2\n",
        "m.flip.trans.rew": "0 0 1 6\n",
        "m1.tra": "mdp\n0 0 0 1\n",
        "m1.srew": "0 9\n",
    }
    mdp = am.load(write_all(write, files))
    assert by_label(mdp) == {(0, 0): ({0: 0.5, 1: 0.5}, 3), (1, 0): ({0: 1}, 2)} and mdp.initial.tolist() == [1]
    with pytest.warns(UserWarning, match="no reward structure"):
        am.load(write(files["m.tra"], "bare.tra"))
    with pytest.raises(am.ModelError, match="State 1 has no available action"):
        am.load(write("mdp\n0 0 0 0.5\n0 0 1 0.5\n", "cut.tra"))


@pytest.mark.parametrize("suffix", [".drn", ".umb"])
def test_costs_and_action_names_come_back_and_losses_are_told(machine, tmp_path, suffix):
    path, names = tmp_path / f"m{suffix}", ("run [50%]", "réparer, vite", "replace")
    with pytest.warns(UserWarning, match="no state labels"):
        am.save(replace(machine, space=replace(machine.space, actions=names)), path)
    loaded = am.load(path)
    assert loaded.minimize and loaded.actions == names and loaded.initial is None
    assert loaded.reward.tolist() == [cost for _, cost in MACHINE.values()]
    with pytest.raises(am.ModelError, match="cannot hold durations"):
        am.save(replace(machine, duration=np.ones(4)), path)


@pytest.mark.parametrize("suffix", [".drn", ".umb"])
def test_storm_reads_what_is_written(tmp_path, suffix):
    stormpy = pytest.importorskip("stormpy")
    mdp = am.gallery.garnet(70, 2, 3)
    mdp = replace(mdp, initial=np.array([65]), space=replace(mdp.space, actions=("go left", (1, 2))))
    am.save(mdp, path := tmp_path / f"m{suffix}")
    model = getattr(stormpy, f"build_model_from_{suffix[1:]}")(str(path))
    assert list(model.initial_states) == [65] and list(model.nondeterministic_choice_indices) == list(range(0, 141, 2))
    assert [entry.value for entry in model.transition_matrix] == mdp.P.data.tolist()
    assert [entry.column for entry in model.transition_matrix] == mdp.P.indices.tolist()
    assert list(model.reward_models["reward"].state_action_rewards) == mdp.reward.tolist()


@pytest.mark.parametrize(("suffix", "exact"), [(".drn", False), (".drn", True), (".umb", False)])
def test_what_storm_writes_is_read(write, tmp_path, suffix, exact):
    stormpy = pytest.importorskip("stormpy")
    source = """mdp module m x: [0..1]; [a] x=0 -> 1/3:(x'=0) + 2/3:(x'=1); [] x=1 -> (x'=0); endmodule
    rewards x=1: 1/7; [a] true: 2; endrewards"""
    program = stormpy.parse_prism_program(str(write(source, "m.prism")))
    options = stormpy.BuilderOptions()
    options.set_build_all_reward_models(True)
    options.set_build_choice_labels(True)
    model = stormpy.build_model[stormpy.Rational if exact else float](program, options=options)
    getattr(stormpy.io, f"export_to_{suffix[1:]}")(model, str(tmp_path / f"m{suffix}"))
    mdp = am.load(tmp_path / f"m{suffix}")
    assert mdp.P.toarray() == pytest.approx(np.array([[1 / 3, 2 / 3], [1, 0]]), rel=1e-9)
    assert mdp.reward == pytest.approx([2, 1 / 7], rel=1e-9) and mdp.space.actions_of(0) == ["a"]
