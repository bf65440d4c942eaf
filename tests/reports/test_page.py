import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import anchormdp as am
from anchormdp.reports.findings import saving_over

MARKUP = "<script>document.title='ran'</script>"


@pytest.fixture
def page(tmp_path):
    def write(solution, **options):
        am.report(solution, tmp_path / "page.html", **options)
        return (tmp_path / "page.html").read_text("utf-8")

    return write


def choice(**amounts):
    return am.MDP.from_pairs([0, 0], [[1], [1]], **amounts)


@pytest.mark.parametrize(
    ("amounts", "ours", "theirs", "verdict"),
    [
        ({"cost": [10, 7]}, 1, 0, "saves at least 2.999, or 29.9%"),
        ({"reward": [10, 12]}, 1, 0, "earns at least 1.999 more, or 19.9%"),
        ({"reward": [-1, 1]}, 1, 0, "earns at least 1.999 more."),
        ({"cost": [10, 7]}, 0, 1, "does worse, by at least 2.999"),
        ({"cost": [7, 7]}, 0, 1, "Neither is shown to be better"),
    ],
)
def test_the_saving_is_rounded_down_and_has_the_right_sign(page, amounts, ours, theirs, verdict):
    mdp = choice(**amounts)
    assert verdict in page(am.evaluate(mdp, [ours]), model=mdp, baseline=[theirs])


def test_the_baseline_is_judged_by_the_solution_s_own_criterion():
    mdp = am.MDP.from_pairs([0, 0, 1], [[1, 0], [0, 1], [0, 1]], [1, 0, 0])
    for criterion, expected in (({"discount": 0.5}, 2), ({"horizon": 2, "terminal": [10, 1]}, 11)):
        saving = saving_over([1, 0], am.solve(mdp, **criterion), mdp)
        assert saving.lower <= expected <= saving.upper < expected + 1e-4


def test_a_baseline_needs_the_model(page):
    with pytest.raises(am.ModelError, match="model="):
        page(am.solve(choice(cost=[1, 2])), baseline=[0])


MODELS = {
    "one state": (lambda: choice(reward=[0, 0]), {}),
    "long line": (lambda: am.gallery.service_rate(20_000), {}),
    "large plane": (lambda: am.gallery.tandem(150), {"discount": 0.9}),
    "four parts": (lambda: am.gallery.perishable(max_order=2), {}),
    "finite horizon": (am.gallery.lost_sales, {"horizon": 5}),
    "multichain": (lambda: am.MDP.from_pairs([0, 1], np.eye(2), [1, 2]), {}),
    "early stop": (am.gallery.river_swim, {"max_iterations": 1}),
    "no bounds": (am.gallery.river_swim, {"max_seconds": 1e-9}),
    "huge amounts": (lambda: am.MDP.from_pairs([0, 1], np.eye(2)[::-1], [1e290, -1e290]), {"discount": 0.9}),
    "tiny amounts": (lambda: am.MDP.from_pairs([0, 1], np.eye(2)[::-1], [1e-290, 0]), {"discount": 0.9}),
    "scattered": (
        lambda: am.MDP.from_pairs(range(500), np.eye(500), np.ones(500), states=[(i,) * 3 for i in range(500)]),
        {},
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", MODELS)
def test_any_solution_gives_a_small_self_contained_page(page, name):
    build, settings = MODELS[name]
    mdp = build()
    solution = am.solve(mdp, **settings)
    text = page(solution, model=mdp, baseline=mdp.space.action[mdp.space.state_ptr[:-1]])
    words = re.sub(r'href="data:image/png[^"]*"', "", text)
    assert len(text) < 500_000 and not re.search(r'\bnan\b|http|src=|href="[^#]|url\([^#]|<script', words)
    assert ("NOT CONVERGED" in text) == (not solution.converged)


def test_a_learned_policy_shows_its_odds_and_its_doubtful_actions(page):
    text = page(am.learn(am.gallery.tandem(2), max_samples=2000))
    assert "with probability 95%" in text and "too few samples" in text and "share of time" in text


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on PATH")
def test_in_a_browser_labels_stay_text_and_the_charts_are_laid_out(page, tmp_path):
    labels = [(MARKUP, '"><img src=x>'), ("</svg>", "b")]
    mdp = am.MDP.from_pairs([0, 1], np.eye(2)[::-1], [0, 1], states=labels, action=[MARKUP, "=1+1"])
    probe = """<script>document.body.dataset.seen = [
        document.querySelectorAll('script, img').length,
        [...document.querySelectorAll('figure > svg')].filter(chart => chart.clientHeight > 100).length,
        document.documentElement.scrollWidth <= innerWidth,
    ]</script>"""
    text = page(am.solve(mdp), model=mdp, baseline=am.solve(mdp), title=MARKUP)
    (tmp_path / "probed.html").write_text(text + probe, "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync dump-dom" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.check_output([*command, (tmp_path / "probed.html").as_uri()], text=True, timeout=120)
    scripts, charts, fits = re.search(r'data-seen="(.*?)"', dom)[1].split(",")
    assert (scripts, fits) == ("1", "true") and int(charts) == text.count("<figure>") >= 3
    assert "<title>&lt;script&gt;" in dom and "<td>=1+1</td>" in dom
