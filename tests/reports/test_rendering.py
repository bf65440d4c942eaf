import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from html import escape

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import anchormdp as am
from anchormdp.reports.canvas import Canvas, Scale


def written(solution, path):
    am.report(solution, path)
    return path.read_text("utf-8")


def test_only_a_report_loads_matplotlib_and_it_picks_no_backend(tmp_path):
    code = """
import sys, runpy, contextlib
import anchormdp as am

best = am.solve(am.gallery.forest())
print(best, best.to_dict())
am.save(am.gallery.forest(), "model.npz")
for sys.argv[1:] in (["--help"], ["solve", "model.npz"]):
    with contextlib.suppress(SystemExit):
        runpy.run_module("anchormdp", run_name="__main__")
assert "matplotlib" not in sys.modules
am.report(best, "page.html")
assert "matplotlib" in sys.modules and "matplotlib.pyplot" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count("Converged") == 2 and "Usage" in done.stdout, done.stderr


def test_the_users_settings_are_neither_used_nor_changed_even_by_threads(tmp_path):
    best = am.solve(am.gallery.tandem(2), discount=0.9)
    expected = written(best, tmp_path / "plain.html")
    with matplotlib.rc_context({"text.usetex": True, "svg.image_inline": False, "axes.facecolor": "black"}):
        before = matplotlib.rcParams.copy()
        with ThreadPoolExecutor(3) as pool:
            pages = set(pool.map(lambda name: written(best, tmp_path / name), "abc"))
        assert matplotlib.rcParams.copy() == before
    assert pages == {expected}


@pytest.mark.filterwarnings("error")
def test_labels_reach_the_charts_as_text(tmp_path):
    states, actions = [("$x^$", "倉庫"), ("a --> <b>", "कर्म")], ["_$\\a$", '<g id="x">']
    mdp = am.MDP.from_pairs([0, 1], np.eye(2)[::-1], [0, 1], states=states, action=actions)
    drawn = re.findall(r"<text [^>]*>([^<]*)</text>", written(am.solve(mdp), tmp_path / "page.html"))
    assert {escape(label, quote=False) for label in (*states[0], *states[1], *actions)} <= set(drawn)


def test_thinning_keeps_a_line_s_spikes_and_blanks():
    heights = np.zeros(100_000)
    heights[[12_345, 77_777]], heights[40_000:50_000] = (9, -4), np.nan
    canvas = Canvas(Figure().add_subplot(), coarse=True)
    canvas.line(np.arange(100_000.0), heights)
    xs, ys = canvas.axes.lines[0].get_data()
    assert len(xs) < 1000 and (xs[np.nanargmax(ys)], xs[np.nanargmin(ys)]) == (12_345, 77_777) and np.isnan(ys).any()


def test_thinning_keeps_a_map_s_peak_share():
    shares = np.zeros((1001, 700))
    shares[503, 11] = 1
    canvas = Canvas(Figure().add_subplot(), coarse=True)
    canvas.heat_map(shares, Scale("share", kind="percent"))
    shown = canvas.axes.images[0].get_array()
    assert max(shown.shape) <= 160 and shown.max() == 1
