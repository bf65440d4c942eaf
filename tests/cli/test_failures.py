from pathlib import Path

import pytest

import anchormdp as am


def assert_one_message(ran, *expected):
    message = ran.err.partition("Error: ")[2]
    assert (ran.status, ran.out) == (2, "")
    assert message.count("\n") == 1 and "Traceback" not in ran.err
    for text in expected:
        assert text in message


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("solve missing.csv", "missing.csv"),
        ("solve missing.py", "missing.py"),
        ("solve machine.csv --discount 2", "between 0 and 1"),
        ("solve machine.csv --discount-rate 0.1", "use --discount."),
        ("solve machine.csv --discount x", "--discount"),
        ("solve machine.csv --method anchord", "anchored"),
        ("solve machine.csv --discount 1 -o policy.csv", "infinite"),
        ("solve machine.csv -o policy.doc", ".xlsx"),
        ("solve machine.csv -o nowhere/policy.csv", "nowhere"),
        ("solve machine.csv -o machine.csv", "overwritten"),
        ("solve machine.csv -o a.csv -o ./a.csv", "two outputs"),
        ("solve machine.csv --report page.pdf", ".html"),
        ("solve machine.csv -o policy.csv --baseline absent", "no policy 'absent'"),
        ("convert machine.csv machine.csv", "overwritten"),
        ("convert machine.csv machine.json", ".drn"),
        ("solve coin.py", "anchormdp learn coin.py"),
        ("learn coin.py --normalize", "--normalize"),
        ("learn coin.py --checkpoint coin.py", "overwritten"),
        ("evaluate coin.py timd", "Did you mean 'timid'?"),
        ("evaluate coin.py coin.py", "does not define `policy`"),
        ("evaluate coin.py timid --device cpu", "--device"),
        ("evaluate machine.csv absent.csv --seed 1", "--seed"),
        ("verify machine.csv machine.csv", ".npz"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(run, line, expected):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert_one_message(run(line), expected)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_link_to_the_input_is_not_overwritten(run):
    Path("link.csv").symlink_to("machine.csv")
    assert_one_message(run("solve machine.csv -o link.csv"), "overwritten")


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("x = 1\ny = 1 / 0", "faulty.py, line 2: ZeroDivisionError"),
        ("x = 1\n\ndef (", "faulty.py, line 3: SyntaxError"),
        ("raise SystemExit(0)", "faulty.py, line 1: SystemExit"),
        ("raise ValueError('\\x1b[2J')", "\\x1b[2J"),
        ("import anchormdp as am\nam.MDP.from_pairs([0], [[0.5]], [1])", "faulty.py, line 2: "),
        ("model = 3", "`model` is of type int"),
        ("mdp = 3", "neither `model` nor `simulator`"),
    ],
)
def test_a_faulty_script_is_reported_with_its_line(run, script, expected):
    Path("faulty.py").write_text(script)
    assert_one_message(run("solve faulty.py"), expected)


@pytest.mark.parametrize("workers", ["", "--workers 2"])
def test_a_simulator_s_exception_is_reported_with_its_line_and_state(run, workers):
    Path("coin.py").write_text(Path("coin.py").read_text().replace("CHANCE[action]", "CHANCE[state]"))
    assert_one_message(run(f"learn coin.py {workers}"), "coin.py, line 8", "state 'lost'", "KeyError")


def test_a_script_imports_the_files_beside_it(run):
    Path("parts").mkdir()
    Path("parts/size_of_river.py").write_text("SIZE = 3")
    Path("parts/river.py").write_text(
        "import anchormdp as am, size_of_river\nmodel = am.gallery.river_swim(size_of_river.SIZE)"
    )
    assert run("solve parts/river.py --json").json["states"] == [0, 1, 2]


def test_a_remedy_is_an_option_unless_the_call_is_in_a_script(run):
    Path("short.csv").write_text("state,action,next_state,probability,cost\na,x,a,0.9,1")
    assert_one_message(run("solve short.csv"), "pass --normalize to")
    Path("wide.csv").write_text("state", "utf-16")
    assert_one_message(run("solve wide.csv"), "--encoding cp1252 or --encoding utf-16.")
    Path("short.py").write_text("import anchormdp as am\nmodel = am.load('short.csv')")
    assert_one_message(run("solve short.py"), "pass normalize=True to")


def test_a_failed_write_loses_neither_the_result_nor_the_other_files(run):
    label = "x" * 40_000  # too long for a workbook
    Path("long.csv").write_text(f"state,action,next_state,probability,cost\na,{label},a,1,7")
    ran = run("solve long.csv -o first.npz -o policy.xlsx -o last.npz")
    assert_one_message(ran, "longer than a cell")
    assert "cost per step: 7" in ran.err
    assert am.load_solution("first.npz").action("a") == am.load_solution("last.npz").action("a") == label
