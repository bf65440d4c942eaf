import csv

import pytest

import anchormdp as am
from anchormdp.experiments import FIGURES, reproduce
from anchormdp.learning.methods.savia import Savia, SaviaPlus
from anchormdp.planning.methods.value_iteration import ValueIteration

pytest.importorskip("matplotlib")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, told = tmp_path_factory.mktemp("figures") / "new", []
    written = reproduce(folder, seeds=1, methods=["value-iteration", "momentum"], progress=told.append)
    assert told == list(FIGURES) and sorted(written) == sorted(folder.iterdir())
    return folder


def rows(folder, name, **wanted):
    with open(folder / f"{name}.csv", encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


@pytest.mark.parametrize("name", FIGURES)
def test_each_figure_comes_with_its_data(folder, name):
    assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG") and len(rows(folder, name)) > 10


def test_more_samples_lower_the_plateau(folder):
    plateaus = [
        float(rows(folder, name, discount="0.999", samples_per_pair=samples, method="value-iteration")[-1]["error"])
        for name, samples in (("figure5", "10"), ("figure2", "1000"), ("figure5", "100000"), ("figure3", "exact"))
    ]
    assert plateaus == sorted(plateaus, reverse=True) and plateaus[-1] < 0.1 / 8
    assert {row["status"] for row in rows(folder, "figure3", method="momentum")} == {"diverged"}


def test_plain_iteration_circles_where_anchoring_converges(folder):
    anchored, plain, bound = (float(row["residual"]) for row in rows(folder, "anchoring", k="1000")[:3])
    assert anchored < bound < 0.01 and plain == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "method", "order"),
    [
        ("epsilon", "savia+", -2),
        ("epsilon", "perturbed", -2),
        ("epsilon", "auto", -2),
        ("span", "savia+", 2),
        ("span", "perturbed", 3),
        ("sampling", "naive", -3),
    ],
)
def test_slopes_are_those_of_the_theory_but_for_logarithms(folder, name, method, order):
    assert float(rows(folder, name, method=method)[-1]["slope"]) == pytest.approx(order, abs=0.55)


def test_methods_may_be_objects_and_may_fall_short(tmp_path):
    methods = [ValueIteration(), ValueIteration(0.5), SaviaPlus(q0=1.0), Savia(n=1)]
    reproduce(tmp_path, seeds=2, methods=methods, only=["figure4", "span"])
    assert {row["method"] for row in rows(tmp_path, "figure4", seed="1")} == {"value-iteration", "value-iteration (2)"}
    assert {(row["method"], row["converged"]) for row in rows(tmp_path, "span")} == {
        ("savia+", "True"),
        ("savia", "False"),
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"only": "figur2"}, "mean 'figure2'"), ({"methods": "savai+"}, r"mean 'savia\+'"), ({"seeds": 0}, "seeds is 0")],
)
def test_bad_choices_are_refused_before_anything_is_written(tmp_path, settings, message):
    with pytest.raises(am.ModelError, match=message):
        reproduce(tmp_path / "figures", **settings)
    assert not list(tmp_path.iterdir())
