"""An environment as the source of one run."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.monitor import Monitor
from anchormdp.core.solution import Solution
from anchormdp.learning.certificate.declarations import Declarations
from anchormdp.learning.options import RunOptions
from anchormdp.learning.sampling.digests import describe_pairs, digest
from anchormdp.learning.sources.arguments import across_a_reset
from anchormdp.learning.sources.declaring import maximised_declarations
from anchormdp.learning.sources.environment.crew import Crew
from anchormdp.learning.sources.environment.environment import Environment
from anchormdp.learning.sources.environment.walker import RESET_PAIR, Walker, blamed, check_room
from anchormdp.learning.sources.environment.walks import Seen, Walk, Walked, sums
from anchormdp.learning.sources.measured import describe_ranges, noting_clips
from anchormdp.learning.sources.source import Arrays, Batch, SampleSource, samples_left
from anchormdp.learning.sources.tallies import maximised_batch, tallied

_LEAST_STEPS, _LEAST_SHARE = 100, 0.05  # of a batch, and of the steps so far: the way to a pair takes steps too
_MOST_STEPS = 2**19  # of a batch, which an interruption loses
_MOST_WALKS, _LEAST_WALK = 16, 2048  # in a batch, and the fewest steps of each where there are several
_REPLAYED = 200  # draws by which a resumed run knows its environment
_UNTIMED = (
    'The steps give info["duration"], but this average is per step. For one per unit of time, give duration_range=.'
)


class EnvironmentSource(SampleSource):
    """Takes a request as a wish: it walks towards those pairs, and returns all that it drew on the way.

    A batch is cut into walks by its size alone. Each begins with a reset under a seed of its own, so workers change
    nothing, and a run can go on from any batch. Only steps count as samples.
    """

    costly = steered = True

    def __init__(self, given: Environment, criterion: Criterion, monitor: Monitor, options: RunOptions) -> None:
        if criterion.discount == 0:
            raise ModelError("An environment takes no discount of 0. For the first step alone, give horizon=1.")
        self.system = self._given = given
        self._sign, self._monitor, self._ends = criterion.sign, monitor, criterion.kind != "average"
        self._recorded = given.with_free_resets() if self._ends else given  # whose ranges hold all the records
        self._found = given.fresh_states(ends=self._ends)
        self._first, self._changed = np.zeros((0, 2 + len(given.drawn_ranges))), False
        self._clipped, self._untimed = 0, False
        self._seeds: Ints = np.zeros(0, np.int64)  # of the walks so far
        self._seen, self._crew = Seen(np.zeros(0, np.int64), np.zeros(0)), Crew(given, options)
        self._declare()

    def draw(self, key: Ints, pairs: Ints, sizes: Ints) -> Batch:
        before, left = self.declared.space, samples_left(self._monitor)
        steps = max(int(sizes.sum()), _LEAST_STEPS, int(_LEAST_SHARE * self._monitor.samples))
        steps = min(steps, _MOST_STEPS, steps if left is None else left)
        wanted = sums(pairs, sizes * min(steps / sizes.sum(), 1), before.n_pairs)
        count = min(max(steps // _LEAST_WALK, 1), _MOST_WALKS)
        seeds = self._seeds
        for _ in range(count):
            seeds = np.append(seeds, _fresh_seed(key, seeds))
        shared = before, self._ends, self._seen, wanted, count
        walks = [Walk(*shared, (steps + number) // count, seed) for number, seed in enumerate(seeds[-count:].tolist())]
        walked = self._crew.take(walks, self._monitor.pulse)
        records = self._joined(walked)
        self._clipped += sum(walk.clipped for walk in walked)
        self._untimed |= any(walk.untimed for walk in walked)
        self._seen = self._seen.add(records)
        if not len(self._seeds):
            self._first = records[:_REPLAYED].copy()
        self._seeds = seeds
        self._monitor.count_samples(steps)
        if len(self._found) == before.n_states:
            return self._counted(records)
        self._found.declare()
        self._declare()
        return self._counted(records)._replace(places=np.arange(before.n_pairs))

    def mean(self, key: Ints, vector: Floats, size: int) -> Floats:
        raise AssertionError("only the default method learns from an environment")

    def describe(self) -> dict[str, object]:
        given = self._given
        return {
            "source": "an environment",
            "the environment": given.name,
            **describe_ranges(given),
            "min_probability": given.min_probability,
        }

    def mark(self, *, keep: bool = False) -> Callable[[], Arrays]:
        space = self.declared.space
        walked: dict[str, object] = {"seeds": self._seeds, "first": self._first, "clipped": self._clipped}
        walked |= {"keys": self._seen.keys, "times": self._seen.times, "declared": space.n_states}

        def saved() -> Arrays:
            found = {"labels": self._found.saved(space.n_states), "digest": digest(describe_pairs(space, None, None))}
            return {f"walk.{name}": np.asarray(entry) for name, entry in (walked | found).items()}

        return saved

    def restore(self, saved: Arrays) -> None:
        self._found.restore(saved["walk.labels"], int(saved["walk.declared"]))
        self._seeds, self._clipped = saved["walk.seeds"], int(saved["walk.clipped"])
        self._first, self._seen = saved["walk.first"], Seen(saved["walk.keys"], saved["walk.times"])
        self._changed = digest(describe_pairs(self._found.space, None, None)) != str(saved["walk.digest"])
        self._declare()

    def mismatch(self) -> str | None:
        if self._changed:
            return "the actions differ in the states that were found"
        walker = Walker(self._given, self.declared.space, ends=self._ends)
        with blamed():
            for number, (pair, successor) in enumerate(self._first[:, :2].astype(int).tolist()):
                seed = None if number else int(self._seeds[0])
                if (walker.reset(seed) if pair == RESET_PAIR else walker.step(pair)[0]) != successor:
                    break
        if np.array_equal(walker.collect(), self._first):
            return None
        return "replayed steps differ. That is another environment, or one that ignores reset's seed"

    def close(self) -> None:
        self._crew.close()

    def annotate(self, solution: Solution) -> Solution:
        if self._untimed and not self._ends:
            solution = replace(solution, notes=(*solution.notes, _UNTIMED))
        return noting_clips(solution, self._given, self._clipped)

    def _declare(self) -> None:
        space, least = self._found.space, self._given.min_probability

        def frame(own: Environment) -> Declarations:
            return Declarations(
                space=space,
                reward_range=own.reward_range,
                duration_range=own.duration_range,
                min_probability=least if self._ends else across_a_reset(least),
                starts=own.initial,
                discovery=np.arange(space.n_pairs),
                instant_start=self._ends,
                reward_error=own.reward_error,
            )

        self.declared = maximised_declarations(self._recorded, self._sign, frame)

    def _joined(self, walks: Sequence[Walked]) -> Floats:
        """Return the records of all the walks, with the new states and pairs numbered in the order of the walks."""
        space, joined = self.declared.space, []
        numbers: dict[Hashable, tuple[int, dict[Hashable, int]]] = {}  # of each new state, and of its pairs by action
        n_pairs, unseen = space.n_pairs, 1 + self._ends  # the start and the end are no states of the simulation
        for records, found, *_ in walks:
            states, pairs = list(range(space.n_states)), list(range(space.n_pairs))
            with blamed():
                for label, actions in found:
                    if label not in numbers:
                        check_room(self._given, len(self._found) - unseen, label)
                        own = {action: n_pairs + place for place, action in enumerate(self._found.add(label))}
                        numbers[label], n_pairs = (len(self._found) - 1, own), n_pairs + len(own)
                    states.append(numbers[label][0])
                    pairs += [numbers[label][1][action] for action in actions]
            pair, successor = records[:, :2].astype(np.int64).T
            joined.append(np.column_stack([np.take(pairs, pair), np.take(states, successor), records[:, 2:]]))
        return np.concatenate(joined)

    def _counted(self, records: Floats) -> Batch:
        pair, successor = records[:, :2].astype(np.int64).T
        (batch,) = tallied(self._recorded, pair, successor, list(records[:, 2:].T))
        return maximised_batch(batch, self._sign)


def _fresh_seed(key: Ints, used: Ints) -> int:
    """Return a seed of 32 bits, the most that `numpy.random.seed` takes. A `used` one would repeat its draws."""
    rng = np.random.default_rng([*key.tolist(), len(used)])
    while (seed := int(rng.integers(2**32))) in used:
        pass
    return seed
