"""The ways in which Storm's and PRISM's files are written, and folders that hold several exports."""

import gzip
import itertools
import lzma
import tarfile

import numpy as np
import pytest
from sample_models import by_label

import anchormdp as am

pytestmark = pytest.mark.filterwarnings("ignore:.*(no state labels|no reward structure)")
LOOP = "2 2 2\n0 0 1 1\n1 0 0 1\n"


def drn(names="r ", state="[1]", action="a [2]", chance="1", more=""):
    return (
        f"@type: MDP\n@parameters\n\n{more}@reward_models\n{names}\n@nr_states\n2\n@model\n"
        f"state 0 {state}\n\taction {action}\n\t\t1 : {chance}\nstate 1 init\n\taction b\n\t\t0 : 1\n"
    )


def rewards(kind, amount, name=None):
    heading = "# Reward structure" + (f' "{name}"' if name else "")
    body = f"2 1\n0 {amount}\n" if kind == "State" else f"2 2 1\n1 0 0 {amount}\n"
    return f"{heading}\n# {kind} rewards\n{body}"


def refused(path, message, **options):
    with pytest.raises(am.ModelError, match=message):
        am.load(path, **options)


def labels_of(mdp):
    return {name: states.tolist() for name, states in mdp.labels.items()}


@pytest.fixture
def folder(write):
    def folder(files, main="m.tra"):
        paths = [write(text, name) for name, text in ({"m.tra": LOOP} | files).items()]
        return paths[0].with_name(main)

    return folder


@pytest.mark.parametrize(
    "text",
    [
        drn(action="a[0] [2]"),
        drn(action="a[7]"),
        drn(action="a//b [2]"),
        drn(action="a // [9]"),
        drn(state='[1] "two  words" x[0] "// y" goal'),
        drn(" r ", "[5, 1]", "a [7, 2]"),
        drn("r  s ", "[5, 1, 3]", "a [7, 2, 4]"),
        drn("r", "[5, 1]", "a [7, 2]"),
        drn("", "[5, 1]", "a [7, 2]"),
        drn(state="[$1]", action="a [$x]", chance="$1", more="@placeholders\n$1 : 1\n$x : 0.25\n"),
    ],
)
def test_drn_is_read_as_storm_reads_it(write, text):
    stormpy = pytest.importorskip("stormpy")
    model = stormpy.build_model_from_drn(str(path := write(text, "m.drn")))
    assert model.reward_models
    for name, structure in model.reward_models.items():
        expected = np.zeros(2)
        expected += list(structure.state_rewards) if structure.has_state_rewards else 0
        expected += list(structure.state_action_rewards) if structure.has_state_action_rewards else 0
        mdp = am.load(path, reward=name)
        assert mdp.reward.tolist() == expected.tolist()
        assert labels_of(mdp) == {name: list(model.labeling.get_states(name)) for name in model.labeling.get_labels()}


def test_a_comment_in_drn_may_end_any_line(write):
    text = drn().replace("\n", ' // not "init" [8]\n')
    mdp = am.load(write(text, "m.drn"), reward="r")
    assert by_label(mdp) == {(0, "a"): ({1: 1}, 3), (1, "b"): ({0: 1}, 0)} and labels_of(mdp) == {"init": [1]}


def test_prisms_drn_has_empty_lists_where_there_are_no_rewards(write):
    assert am.load(write(drn("", "", "a []"), "m.drn")).reward.tolist() == [0, 0]


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("xz", lzma.compress)])
def test_compressed_text_is_read_within_the_limit(write, tmp_path, suffix, compress):
    plain, packed = write(drn(" r ", "[5, 1]", "a [7, 2]"), "m.drn"), tmp_path / f"m.drn.{suffix}"
    with tarfile.open(packed, f"w:{suffix}") as archive:
        archive.add(plain, "model.drn")
    assert am.load(packed, reward="r").reward.tolist() == [3, 0]
    packed.write_bytes(whole := compress(plain.read_bytes() + b"\n" * 10**5))
    assert am.load(packed, reward="r").reward.tolist() == [3, 0]
    refused(packed, "past the limit", max_bytes=10**4)
    packed.write_bytes(whole[:-9])
    refused(packed, "damaged")
    packed.write_bytes(compress(gzip.compress(plain.read_bytes())))
    refused(packed, "not plain text")

    for name, text in {"m.tra": LOOP, "m.lab": '0="init"\n1: 0\n', "m.srew": rewards("State", 4)}.items():
        (tmp_path / f"{name}.{suffix}").write_bytes(compress(text.encode()))
    mdp = am.load(tmp_path / f"m.tra.{suffix}")
    assert mdp.reward.tolist() == [4, 0] and mdp.initial.tolist() == [1]


@pytest.mark.parametrize("other", ["m.fast", "m7", "m.2", "m_b"])
def test_another_export_keeps_its_reward_files(folder, other):
    files = {f"{stem}{n}.srew": rewards("State", k * n, f"r{n}") for stem, k in (("m", 1), (other, 10)) for n in (1, 2)}
    files |= {f"{other}.tra": LOOP, f"{other}1.trew": rewards("Transition", 5, "r1")}
    assert am.load(folder(files), reward="r1").reward.tolist() == [1, 0]
    assert am.load(folder(files, f"{other}.tra"), reward=1).reward.tolist() == [10, 5]
    assert list(am.load(folder(files)).measures) == ["r1", "r2"]


def test_a_reward_file_that_two_exports_could_have_written_is_refused(folder):
    files = {"m1.srew": rewards("State", 1), "m2.srew": rewards("State", 2), "m2.tra": LOOP}
    for main in ("m.tra", "m2.tra"):
        refused(folder(files, main), r"m2.srew could belong to m.tra or to m2.tra")


@pytest.mark.parametrize(("state", "transition"), [("state.rew", "tra.rew"), ("sta.rew", "trans.rew")])
def test_storms_reward_files_under_each_name(folder, state, transition):
    files = {"m.tra": "MDP\n0 0 1 1\n1 0 0 1\n", f"m.{state}": "0 3\n", f"m.{transition}": "mdp\n1 0 0 8\n"}
    assert am.load(folder(files)).reward.tolist() == [3, 8]


def test_parts_with_different_names_are_different_structures(folder):
    files = {"m1.srew": rewards("State", 3, "time"), "m1.trew": rewards("Transition", 8, "fuel")}
    assert am.load(folder(files), reward="time").reward.tolist() == [3, 0]
    assert am.load(folder(files), reward="fuel").reward.tolist() == [0, 8]
    assert list(am.load(folder(files)).measures) == ["time", "fuel"]
    refused(folder(files), "fits several", reward=1)
    assert am.load(folder(files | {"m1.trew": "2 2 1\n1 0 0 8\n"}), reward="time").reward.tolist() == [3, 8]


def test_a_name_may_be_on_any_opening_comment(folder):
    mdp = am.load(
        folder({"m.srew": '# State rewards\n\n# States are numbered (from 0)\n# Reward structure "cost"\n2 1\n0 3\n'})
    )
    assert mdp.minimize and mdp.reward.tolist() == [3, 0]


def test_sections_come_in_any_order(write):
    sections = [rewards("State", 1, "a"), rewards("Transition", 2, "a"), rewards("State", 3), rewards("Transition", 4)]
    for order in itertools.permutations([*sections, '# Labels\n0="init" 1="none"\n1:0\n']):
        if order[0] in sections[:2]:
            path = write("".join(["# Transitions (MDP)\n", LOOP, *order]), "m.pexp")
            mdp = am.load(path, reward="a")
            assert mdp.reward.tolist() == [1, 2] and labels_of(mdp) == {"init": [1], "none": []}
            assert am.load(path, reward=2).reward.tolist() == [3, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"# Transitions (SMG)\n{LOOP}", "type is 'SMG'"),
        (f"# Transitions (CTMDP)\n{LOOP}", "type is 'CTMDP'"),
        (f"{LOOP}# Observations\n(x)\n", "line 4.*heading"),
        (f"{LOOP}# Transitions (MDP)\n{LOOP}", "line 4.*twice"),
        (LOOP + rewards("Transition", 1, "a") * 2, "structure 'a' come twice"),
    ],
)
def test_faults_in_pexp_are_named(write, text, message):
    refused(write(text, "m.pexp"), message)


@pytest.mark.parametrize("line", ["1:0 1", "1 : 1  0", "1:\t0 1"])
def test_spaces_in_prisms_labels_do_not_matter(folder, line):
    mdp = am.load(folder({"m.lab": f'# Labels\n0="init" 1="goal"\n{line}\n'}))
    assert labels_of(mdp) == {"init": [1], "goal": [1]} and mdp.initial.tolist() == [1]


def test_a_name_with_the_word_cost_is_minimised(write):
    for name in ("costs", "Cost", "COSTS", "total_cost", "repairCosts", "cost2"):
        assert am.load(write(drn(name), "m.drn")).minimize, name
        assert not am.load(write(drn(name), "m.drn"), minimize=False).minimize
    for name in ("time", "costumes", "accosted"):
        assert not am.load(write(drn(name), "m.drn")).minimize, name
    for name in ("cost_savings", "energycost", "COSTPERDAY"):
        refused(write(drn(name), "m.drn"), "Pass minimize=")
    assert not am.load(write(drn("cost_savings"), "m.drn"), minimize=False).minimize
