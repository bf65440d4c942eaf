"""From what the user passed to the `SampleSource` of one run. A new kind of source is added here."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.monitor import Monitor
from anchormdp.core.wording import kind_of
from anchormdp.learning.options import RunOptions
from anchormdp.learning.sampling.digests import describe_pairs
from anchormdp.learning.sources.environment.environment import Environment
from anchormdp.learning.sources.environment.source import EnvironmentSource
from anchormdp.learning.sources.log.records import Records
from anchormdp.learning.sources.log.source import LogSource
from anchormdp.learning.sources.model_source import ModelSource
from anchormdp.learning.sources.outcomes.history import HistorySource
from anchormdp.learning.sources.outcomes.sampler import SamplerSource
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.learning.sources.simulator_source import SimulatorSource
from anchormdp.learning.sources.source import SampleSource
from anchormdp.model.mdp import MDP
from anchormdp.model.system.observations import History, ObservedSystem, OutcomeSampler
from anchormdp.model.system.system import System


def check_source(given: object) -> None:
    """Refuse what gives no samples."""
    if isinstance(given, System):
        raise ModelError("A System has only rules. Give it a source of chance: with_law, with_history or with_sampler.")
    if hasattr(given, "reset") and hasattr(given, "step"):
        raise ModelError("Declare what this simulation's steps can pay: Environment(env, reward_range=(least, most)).")
    if not isinstance(given, MDP | Simulator | Environment | Records | ObservedSystem):
        hint = " Wrap a step function: Simulator(step, states=..., actions=..., reward=...)." * callable(given)
        raise ModelError(f"Samples come from a Simulator, a Log or an MDP, not from {kind_of(given)}.{hint}")


def open_source(
    given: MDP | Simulator | Environment | Records | ObservedSystem,
    criterion: Criterion,
    monitor: Monitor,
    options: RunOptions,
    earlier: Iterable[Mapping[str, object]] = (),
) -> SampleSource:
    """Return the source of a run under `criterion`, which the caller closes. `earlier` describes the runs to resume."""
    if given.must_end and criterion.kind == "total" and criterion.minimize:
        raise ModelError("This model counts only the policies that are sure to end, which needs solve. Use that.")
    if isinstance(given, MDP):
        return ModelSource(given, criterion, monitor)
    if isinstance(given, Records):
        return LogSource(given, criterion, monitor, options)
    if isinstance(given, Environment):
        return EnvironmentSource(given, criterion, monitor, options)
    if isinstance(given, History):
        return HistorySource(given, criterion, monitor)
    if isinstance(given, OutcomeSampler):
        return SamplerSource(given, criterion, monitor)
    simulator = given.under(criterion)
    if simulator.added_end and (layouts := {run.get("actions") for run in earlier}):
        # A checkpoint of format 1 has samples of an episode's end, and goes on with the pairs that they belong to.
        own = describe_pairs(simulator.space, None, None)["actions"]
        simulator = simulator if own in layouts else simulator.with_end_sampled()
    return SimulatorSource(simulator, criterion, monitor, options)
