"""Every public name has a typed signature, a docstring that covers it, and an example that runs."""

import dataclasses
import doctest
import inspect
import re

import pytest

import anchormdp as am
from anchormdp.analysis.inspection import Inspection
from anchormdp.analysis.verification import Verdict
from anchormdp.core.comparison import Comparison


def public_names():
    """Yield the name of each public function, class and method, the thing itself, and whether it needs an example."""
    names = {name: getattr(am, name) for name in am.__all__}
    names |= {result.__name__: result for result in (Comparison, Inspection, Verdict)}
    for module in [entry for entry in names.values() if inspect.ismodule(entry)]:
        names |= {f"{module.__name__.split('.')[-1]}.{name}": getattr(module, name) for name in module.__all__}
    for name, entry in names.items():
        if not inspect.ismodule(entry):
            yield name, entry, True
        for attribute in vars(entry) if inspect.isclass(entry) and not name.startswith("methods.") else ():
            if not attribute.startswith("_") and callable(method := getattr(entry, attribute)):
                yield f"{name}.{attribute}", method, attribute.startswith("from_")


PUBLIC = {name: (entry, needs_example) for name, entry, needs_example in public_names()}
by_name = pytest.mark.parametrize("name", PUBLIC)


def documented(entry):
    """Return the names that the docstring's sections Parameters and Attributes describe."""
    sections = re.findall(r"^(?:Parameters|Attributes)\n-+\n(.*?)(?=^\w+\n-+$|\Z)", inspect.getdoc(entry), re.M | re.S)
    heads = re.findall(r"^(\w[\w, ]*?)(?: :.*)?\n +\S", "".join(sections), re.M)
    return {name for head in heads for name in head.split(", ")}


def parameters(entry):
    """Return the parameters that a user passes. Results, errors and protocols are not made by users."""
    made_by_us = entry in (am.MDP, am.Solution, am.Policy, am.methods.Bellman, am.methods.Backup, am.methods.Planner)
    if made_by_us or entry in (Comparison, Inspection, Verdict, am.SimpleRule, am.ModelError, am.NotConverged):
        return []
    return [parameter for name, parameter in inspect.signature(entry).parameters.items() if name != "self"]


@by_name
def test_the_signature_is_full_and_typed(name):
    for parameter in parameters(PUBLIC[name][0]):
        named_by_user = (name, parameter.name) == ("tune", "values")  # the parameters of the user's own rule
        assert named_by_user or parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL), parameter
        assert parameter.annotation is not parameter.empty, parameter
        # Within brackets, Any may stand for the user's own type of label.
        assert not re.search(r"\bAny\b", str(parameter.annotation).partition("[")[0]), parameter


@by_name
def test_the_docstring_covers_the_signature(name):
    entry = PUBLIC[name][0]
    assert inspect.getdoc(entry)
    wanted = {parameter.name for parameter in parameters(entry)}
    assert wanted - documented(entry) == set()
    if inspect.isroutine(entry):
        assert documented(entry) - wanted == set()
        if wanted and str(inspect.signature(entry).return_annotation) != "None":
            assert re.search(r"^(Returns|Yields)\n-+$", inspect.getdoc(entry), re.M)
    elif dataclasses.is_dataclass(entry):
        fields = {field.name for field in dataclasses.fields(entry)}
        assert [name for name in documented(entry) - fields - wanted if not hasattr(entry, name)] == []


@by_name
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    entry, needs_example = PUBLIC[name]
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(entry) or "", {}, name, None, 0)
    assert test.examples or not needs_example
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(test, out=report.append).failed == 0, "".join(report)
