"""The commands that run a method: solve, learn, evaluate and compare."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import anchormdp as am
from anchormdp.cli.delivery import Delivery, is_complete
from anchormdp.cli.failures import Outcome
from anchormdp.cli.limits import Limiting, limit_keywords
from anchormdp.cli.options import (
    POLICY_HELP,
    AsJson,
    File,
    Goal,
    MaxLoss,
    Observed,
    Planning,
    Reading,
    Recorded,
    Results,
    Resuming,
    Sampling,
    flag,
    given,
)
from anchormdp.cli.recognition import PLAN, is_checkpoint
from anchormdp.cli.sources import Source, objective_of
from anchormdp.core.errors import ModelError

if TYPE_CHECKING:
    from anchormdp.cli.sources import AnySource

_PLANNERS = (
    "auto, value-iteration, anchored, accelerated, momentum, safe-accelerated, safe-momentum, policy-iteration, "
    "modified-policy-iteration or linear-program."
)


def solve(
    file: File,
    goal: Goal,
    planning: Planning,
    limiting: Limiting,
    reading: Reading,
    results: Results,
    max_loss: MaxLoss = None,
    method: Annotated[str, Option(metavar="NAME", help=_PLANNERS)] = "auto",
) -> Outcome:
    """Find the best policy of a known model, with proven bounds."""
    delivery = Delivery(results, [file], kind=PLAN)
    source = Source(file, reading)
    model = source.model()
    keywords: dict[str, Any] = given(goal, planning) | limit_keywords(limiting, model) | {"max_loss": max_loss}
    return delivery.deliver(lambda: am.solve(model, method=method, **keywords), source, model, {}, goal.horizon)


def learn(
    file: File,
    goal: Goal,
    sampling: Sampling,
    resuming: Resuming,
    reading: Reading,
    recorded: Recorded,
    observed: Observed,
    results: Results,
    max_loss: MaxLoss = None,
    method: Annotated[str | None, Option(metavar="NAME", help="auto, savia, savia+ or perturbed.")] = None,
) -> Outcome:
    """Learn a certified policy from a simulator's samples, from records, or from a history of outcomes."""
    delivery = Delivery(results, [file, observed.history], resuming.checkpoint)
    source = Source(file, reading, recorded, observed)
    system = source.system("simulator", "model")
    with _run_settings(goal, sampling, reading) as settings:
        keywords: dict[str, Any] = settings | _earlier_run(resuming) | {"max_loss": max_loss, "method": method}
        return delivery.deliver(lambda: am.learn(system, **keywords), source, system, settings, goal.horizon)


def evaluate(
    file: File,
    policy: Annotated[str, Argument(metavar="POLICY", help=f"The rule to evaluate: {POLICY_HELP}")],
    goal: Goal,
    planning: Planning,
    sampling: Sampling,
    resuming: Resuming,
    reading: Reading,
    recorded: Recorded,
    observed: Observed,
    results: Results,
) -> Outcome:
    """Bound what a given policy earns, on a model, a simulator or records."""
    delivery = Delivery(results, [file, policy, observed.history], resuming.checkpoint)
    source = Source(file, reading, recorded, observed)
    system = _system_for(source, given(planning), given(sampling, resuming))
    rule = source.policy(policy, system, goal.horizon)
    with _run_settings(goal, sampling, reading) as settings:
        keywords = settings | given(planning) | _earlier_run(resuming)
        return delivery.deliver(lambda: am.evaluate(system, rule, **keywords), source, system, settings, goal.horizon)


def compare(
    file: File,
    policies: Annotated[list[str], Argument(metavar="POLICY...", help=f"Two or more rules, each {POLICY_HELP}")],
    goal: Goal,
    planning: Planning,
    sampling: Sampling,
    reading: Reading,
    recorded: Recorded,
    observed: Observed,
    as_json: AsJson = False,
) -> Outcome:
    """Bound what several policies earn, and their differences."""
    source = Source(file, reading, recorded, observed)
    system = _system_for(source, given(planning), given(sampling))
    rules: dict[Any, Any] = {name: source.policy(name, system, goal.horizon) for name in policies}
    with _run_settings(goal, sampling, reading) as settings:
        table = am.compare(system, rules, **given(planning), **settings)
    succeeded = table.converged or is_complete(table[table.baseline], settings)
    return Outcome(json.dumps(table.to_dict()) if as_json else repr(table), succeeded)


def _system_for(source: Source, planning: dict[str, Any], sampling: dict[str, Any]) -> "AnySource":
    """Return the model where there is one, unless an option asks for samples."""
    system = source.system("simulator", "model") if sampling else source.system("model", "simulator")
    known = isinstance(system, am.MDP)
    for name in sampling if known else planning:
        raise ModelError(f"{flag(name)} is for {'simulators' if known else 'models'}, and {source.path} has none.")
    return system


@contextmanager
def _run_settings(goal: Goal, sampling: Sampling, reading: Reading) -> Iterator[dict[str, Any]]:
    """Yield the library's keywords, with a cluster joined for as long as they are in use."""
    keywords = given(goal, sampling, Reading(minimize=reading.minimize))
    if reading.objective:
        keywords["objective"] = objective_of(reading.objective)
    if (address := keywords.pop("scheduler", None)) is None:
        yield keywords
    else:
        from anchormdp.learning.sampling.cluster import join

        with join(address) as executor:
            yield keywords | {"executor": executor}


def _earlier_run(resuming: Resuming) -> dict[str, Any]:
    """Return the library's keywords for going on from a checkpoint or a saved solution."""
    keywords = {name: path.expanduser() for name, path in given(resuming).items()}
    if (path := keywords.get("resume")) and not is_checkpoint(path):
        keywords["resume"] = am.load_solution(path)
    return keywords
