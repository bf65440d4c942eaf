"""From what the user passed to the `SampleSource` of one run. A new kind of source is added here."""

from __future__ import annotations

from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.monitor import Monitor
from anchormdp.learning.options import RunOptions
from anchormdp.learning.sources.model_source import ModelSource
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.learning.sources.simulator_source import SimulatorSource
from anchormdp.learning.sources.source import SampleSource
from anchormdp.model.mdp import MDP


def check_source(given: object) -> None:
    """Refuse what gives no samples."""
    if not isinstance(given, MDP | Simulator):
        hint = " Wrap a step function: Simulator(step, states=..., actions=..., reward=...)." * callable(given)
        raise ModelError(f"Samples come from a Simulator or an MDP, not from a {type(given).__name__}.{hint}")


def open_source(given: MDP | Simulator, criterion: Criterion, monitor: Monitor, options: RunOptions) -> SampleSource:
    """Return the source of a run under `criterion`, which the caller closes."""
    if isinstance(given, MDP):
        return ModelSource(given, criterion, monitor)
    return SimulatorSource(given.under(criterion), criterion, monitor, options)
