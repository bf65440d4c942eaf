"""From the names on a command line to models, simulators and policies."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import anchormdp as am
from anchormdp.cli.histories import check_history_options, with_history
from anchormdp.cli.options import Observed, Reading, Recorded, flag, given
from anchormdp.cli.records import read_data
from anchormdp.cli.scripts import run_script
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.wording import count

if TYPE_CHECKING:
    from anchormdp.core.policies import PolicyLike
    from anchormdp.core.policy_tables import PolicyTable
    from anchormdp.core.space import Space
    from anchormdp.model.system.observations import ObservedSystem

    AnySource = am.MDP | am.Simulator | am.Environment | am.Log | ObservedSystem


class Source:
    """What a FILE holds: a model, or the names that a Python file defines."""

    def __init__(
        self, path: Path, reading: Reading, recorded: Recorded | None = None, observed: Observed | None = None
    ) -> None:
        observed = observed or Observed()
        self.path, self._reading = path, reading
        self.files_read: set[str] = set()  # by the Python files that were run
        if given(observed):
            check_history_options(path, observed)
        if path.suffix.lower() != ".py":
            keywords = given(replace(reading, objective=None))
            if reading.terminal:
                keywords["terminal"] = _with_amounts("--terminal", reading.terminal, 0.0)
            self._names: dict[str, Any] = read_data(path, keywords, reading, recorded)
            return
        rest = replace(reading, objective=None, minimize=None, encoding=None, sheet=None)
        for name in given(replace(rest, decimal=None) if observed.history else rest, recorded or Recorded()):
            raise ModelError(f"{flag(name)} is for data files. In {path}, pass it to the call that makes the model.")
        self._names = run_script(path, self.files_read)
        if observed.history:  # which takes the place of any model or simulator
            self._names = {**self._names, "simulator": with_history(path, self._names, observed, reading)}
            self._names.pop("model", None)

    def model(self) -> am.MDP:
        found = self.system("model", "simulator")
        if not isinstance(found, am.MDP):
            kind = "log" if isinstance(found, am.Log) else "simulator"
            raise ModelError(
                f"{self.path} defines only a {kind}, and this needs a model. Try: anchormdp learn {self.path}"
            )
        return found

    def system(self, *names: str) -> AnySource:
        """Return the model or simulator under the first of these names that is defined."""
        from anchormdp.model.system.observations import ObservedSystem

        for name in names:
            if name not in self._names:
                continue
            found, minimize = self._names[name], self._reading.minimize
            if isinstance(found, am.MDP):
                if self._reading.objective:
                    found = found.with_objective(objective_of(self._reading.objective))
                return found if minimize is None else found.directed(found.all_amounts if minimize else ())
            if isinstance(found, am.Simulator | am.Environment | ObservedSystem):
                return found
            raise ModelError(f"In {self.path}, `{name}` is of type {type(found).__name__}, not MDP or Simulator.")
        for name in ("log", "environment"):  # common names, which may well hold something else
            if isinstance(found := self._names.get(name), am.Log | am.Environment):
                return found
        if isinstance(self._names.get("system"), am.System):
            raise ModelError(
                f"{self.path} defines a `system`, which has only rules. Learn from past outcomes with --history PATH "
                "--outcome COLUMN, or assign model = system.with_law(...)."
            )
        raise ModelError(
            f"{self.path} defines neither `model` nor `simulator`, and no `log` or `environment`. "
            "Assign one at its top level."
        )

    def function(self, name: str) -> Callable[..., Any] | None:
        """Return the function that this file defines under `name`, if it does."""
        return found if callable(found := self._names.get(name)) else None

    def policy(self, name: str, system: AnySource, horizon: int | None) -> PolicyLike:
        """Return the policy that this file defines under `name`, or else the one in the file of that name.

        A faulty one is reported here, and not after a long run.
        """
        written = self._find_policy(name, system)
        if not isinstance(system, am.MDP) and not system.listed:
            return written  # the run reads it on the states that it finds
        fitted = system.fitted(written) if isinstance(system, am.Simulator) else written
        policy = am.Policy.of(system, fitted, horizon=horizon)
        if policy.steps is not None and policy.steps != horizon:
            raise ModelError(
                f"{name} is a plan for {count(policy.steps, 'step')}. Use it with --horizon {policy.steps}."
            )
        return policy

    def _find_policy(self, name: str, system: AnySource) -> PolicyLike:
        path = Path(name)
        if name in self._names:
            return self._names[name]
        if name in ("behaviour", "behavior") and isinstance(system, am.Log):
            return system.behaviour
        if not path.exists():
            near = did_you_mean(name, (known for known in self._names if not known.startswith("_")))
            raise ModelError(f"There is no policy {name!r}: it is neither a file nor a name in {self.path}.{near}")
        if path.suffix.lower() != ".py":
            return self._read_policy(path, system.space if isinstance(system, am.MDP) or system.listed else None)
        names = self._names if path.samefile(self.path) else run_script(path, self.files_read)
        if "policy" not in names:
            raise ModelError(f"{path} does not define `policy`. Make it a function or a mapping from state to action.")
        return names["policy"]

    def _read_policy(self, path: Path, space: Space | None) -> PolicyLike:
        """Return the policy in a table or a saved solution, matched to the states if they are known."""
        from anchormdp.formats import load_policy
        from anchormdp.formats.reading import reading

        if space and path.suffix.lower() == ".npz" and (saved := am.load_solution(path)).space.same_as(space):
            return saved.to_policy()
        table = cast("PolicyTable", load_policy(path, None, **given(self._policy_reading(path))))
        with reading(path):
            return table if space is None else table.read(space)

    def _policy_reading(self, path: Path) -> Reading:
        """Return the options that also describe a policy table. One that --output wrote is UTF-8, whatever FILE is."""
        reading = self._reading
        sheet = None if self.path.suffix.lower() == ".xlsx" else reading.sheet
        with suppress(UnicodeError):
            path.read_text("utf-8")
            return Reading(sheet=sheet)
        return Reading(encoding=reading.encoding, sheet=sheet)


def objective_of(texts: list[str]) -> dict[str, float]:
    """Return the weights that --objective gives. A name alone has the weight 1."""
    weights = _with_amounts("--objective", texts, 1.0)
    return weights if isinstance(weights, dict) else dict.fromkeys(weights, 1.0)


def _with_amounts(option: str, texts: list[str], usual: float) -> list[str] | dict[str, float]:
    """Return an option's labels or, if any is written LABEL=AMOUNT, each one's amount, which is `usual` by default."""
    amounts: dict[str, float | None] = {}
    for text in texts:
        label, amount = text, None
        if "=" in text:
            with suppress(ValueError):  # then the sign is part of the label
                label, amount = text.rpartition("=")[0].strip(), float(text.rpartition("=")[2])
        if amounts.setdefault(label, amount) is not amount and amounts[label] != amount:
            raise ModelError(f"{option} gives {label!r} two different amounts. Give it one.")
    if all(amount is None for amount in amounts.values()):
        return list(amounts)
    return {label: usual if amount is None else amount for label, amount in amounts.items()}
