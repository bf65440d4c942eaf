"""An environment as the source of one run."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.monitor import Monitor
from anchormdp.learning.certificate.counts import transition_keys
from anchormdp.learning.certificate.declarations import Declarations
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.options import RunOptions
from anchormdp.learning.sampling.counts import pointers
from anchormdp.learning.sampling.digests import describe_pairs, digest
from anchormdp.learning.sources.declaring import maximised_range
from anchormdp.learning.sources.environment.crew import Crew
from anchormdp.learning.sources.environment.environment import Environment
from anchormdp.learning.sources.environment.walker import RESET_PAIR, Walker, blamed, check_room
from anchormdp.learning.sources.environment.walks import Seen, Walk, Walked, sums
from anchormdp.learning.sources.source import Arrays, Batch, SampleSource, samples_left

_LEAST_STEPS, _LEAST_SHARE = 100, 0.05  # of a batch, and of the steps so far: the way to a pair takes steps too
_MOST_STEPS = 2**19  # of a batch, which an interruption loses
_MOST_WALKS, _LEAST_WALK = 16, 2048  # in a batch, and the fewest steps of each where there are several
_REPLAYED = 200  # draws by which a resumed run knows its environment


class EnvironmentSource(SampleSource):
    """Takes a request as a wish: it walks towards those pairs, and returns all that it drew on the way.

    A batch is cut into walks by its size alone. Each begins with a reset under a seed of its own, so workers change
    nothing, and a run can go on from any batch. Only steps count as samples.
    """

    costly = True

    def __init__(self, given: Environment, criterion: Criterion, monitor: Monitor, options: RunOptions) -> None:
        if criterion.discount == 0:
            raise ModelError("An environment takes no discount of 0. For the first step alone, give horizon=1.")
        self.system = self._given = given
        self._sign, self._monitor, self._ends = criterion.sign, monitor, criterion.kind != "average"
        low, high = given.amount_range
        # A reset pays nothing. Under the average it happens once, and may as well pay what lies in the range.
        self._range = (min(low, 0.0), max(high, 0.0)) if self._ends else (low, high)
        self._reset = min(max(0.0, self._range[0]), self._range[1]), (given.duration_range or (0.0, 0.0))[1]
        self._found = given.fresh_states(ends=self._ends)
        self._first, self._changed = np.zeros((0, 4)), False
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
        shared = before, self._ends, self._reset, self._seen, wanted, count
        walks = [Walk(*shared, (steps + number) // count, seed) for number, seed in enumerate(seeds[-count:].tolist())]
        records = self._joined(self._crew.take(walks, self._monitor.pulse))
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
            "the range of rewards or costs": list(given.amount_range),
            "duration_range": given.duration_range and list(given.duration_range),
        }

    def mark(self, *, keep: bool = False) -> Callable[[], Arrays]:
        space = self.declared.space
        walked: dict[str, object] = {"seeds": self._seeds, "first": self._first}
        walked |= {"keys": self._seen.keys, "times": self._seen.times, "declared": space.n_states}

        def saved() -> Arrays:
            found = {"labels": self._found.saved(space.n_states), "digest": digest(describe_pairs(space, None, None))}
            return {f"walk.{name}": np.asarray(entry) for name, entry in (walked | found).items()}

        return saved

    def restore(self, saved: Arrays) -> None:
        self._found.restore(saved["walk.labels"], int(saved["walk.declared"]))
        self._seeds = saved["walk.seeds"]
        self._first, self._seen = saved["walk.first"], Seen(saved["walk.keys"], saved["walk.times"])
        self._changed = digest(describe_pairs(self._found.space, None, None)) != str(saved["walk.digest"])
        self._declare()

    def mismatch(self) -> str | None:
        if self._changed:
            return "the actions differ in the states that were found"
        walker = Walker(self._given, self.declared.space, ends=self._ends)
        with blamed():
            for number, (pair, *then) in enumerate(self._first.tolist()):
                if pair == RESET_PAIR:
                    now = [walker.reset(None if number else int(self._seeds[0])), *self._reset]
                else:
                    now = list(walker.step(int(pair))[:3])
                if now != then:
                    return "replayed steps differ. That is another environment, or one that ignores reset's seed"
        return None

    def close(self) -> None:
        self._crew.close()

    def _declare(self) -> None:
        space = self._found.space
        self.declared = Declarations(
            space=space,
            reward_range=maximised_range(self._range, self._sign),
            duration_range=self._given.duration_range,
            starts=self._given.initial,
            discovery=np.arange(space.n_pairs),
            instant_start=self._ends,
        )

    def _joined(self, walks: Sequence[Walked]) -> Floats:
        """Return the records of all the walks, with the new states and pairs numbered in the order of the walks."""
        space, joined = self.declared.space, []
        numbers: dict[Hashable, tuple[int, dict[Hashable, int]]] = {}  # of each new state, and of its pairs by action
        n_pairs, unseen = space.n_pairs, 1 + self._ends  # the start and the end are no states of the simulation
        for records, found in walks:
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
        """Return the records as counts, with the moments of the rewards and durations on each transition."""
        keys = transition_keys(records[:, 0], records[:, 1])
        _, first, place, times = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        pairs, lengths = np.unique(records[first, 0].astype(np.int64), return_counts=True)

        def centred(values: Floats) -> tuple[Floats, Floats]:
            mean = values[first] + sums(place, values - values[first][place]) / times
            return mean, values - mean[place]

        reward, off = centred(self._sign * records[:, 2] + 0.0)
        draws = Draws(pointers(lengths), records[first, 1].astype(np.int64), times, reward, sums(place, off**2))
        if self._given.duration_range is not None:
            duration, late = centred(records[:, 3])
            scatter, cross = sums(place, late**2), sums(place, late * off)
            draws = draws._replace(duration_mean=duration, duration_scatter=scatter, cross_scatter=cross)
        return Batch(pairs, draws)


def _fresh_seed(key: Ints, used: Ints) -> int:
    """Return a seed of 32 bits, the most that `numpy.random.seed` takes. A `used` one would repeat its draws."""
    rng = np.random.default_rng([*key.tolist(), len(used)])
    while (seed := int(rng.integers(2**32))) in used:
        pass
    return seed
