import io
import sys

import pytest

from anchormdp import ModelError
from anchormdp.core.monitor import Progress
from anchormdp.core.solution import Record
from anchormdp.presentation import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def moment(lower, upper, message=""):
    return Progress(Record(3, 12_000, lower, upper, upper - lower), 0.01, 4.0, 150.0, message)


def shown(monkeypatch, stream, option, moments, delay=0.0):
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_DELAY", delay)
    with progress.reporter(option) as callback:
        for each in moments if callback else ():
            callback(each)
    return stream.getvalue()


def test_a_terminal_sees_the_interval_the_samples_and_the_time_left(monkeypatch):
    *_, line, wiped, after = shown(monkeypatch, Terminal(), None, [moment(1.0, 1.5, "\x1b")]).split("\r")
    assert line.endswith("[1.00, 1.50]  12,000 samples  about 2 min left  \\x1b")
    assert (wiped, after) == (" " * len(line), "")


def test_redrawing_is_throttled(monkeypatch):
    monkeypatch.setattr(progress, "_REDRAW", 1000.0)
    assert shown(monkeypatch, Terminal(), None, [moment(1.0, 1.5)] * 100).count("samples") == 1


def test_quick_runs_pipes_and_false_are_silent(monkeypatch):
    assert shown(monkeypatch, Terminal(), None, [moment(1.0, 1.5)], delay=1000.0) == ""
    assert shown(monkeypatch, io.StringIO(), None, [moment(1.0, 1.5)]) == ""
    assert shown(monkeypatch, Terminal(), False, [moment(1.0, 1.5)]) == ""


def test_true_writes_whole_lines_to_a_log(monkeypatch):
    assert shown(monkeypatch, io.StringIO(), True, [moment(1.0, 1.5)]).endswith("left\n")


def test_a_function_is_used_as_it_is_and_anything_else_is_refused(monkeypatch):
    seen = []
    assert shown(monkeypatch, Terminal(), seen.append, [moment(0.0, 1.0)]) == ""
    assert seen == [moment(0.0, 1.0)]
    with pytest.raises(ModelError, match="progress"):
        shown(monkeypatch, Terminal(), "yes", [])


def test_a_counter_names_its_work(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "_DELAY", 0.0)
    with progress.counter("Exploring") as show:
        show("5 states")
    assert "\rExploring: 5 states" in sys.stderr.getvalue()
