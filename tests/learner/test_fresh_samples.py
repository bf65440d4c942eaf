"""A chosen policy is never judged on the samples that chose it."""

import pytest
from sampling_aids import essence

import anchormdp as am

FIELD = {"a": [0, 0], "b": [1, 0], "c": [1, 1]}
PROBE_SIZE = 16


def recording():
    """Return a simulator, and a set of the first random number of each batch that is larger than a probe's."""
    seen = set()

    def step(state, action, rng, n):
        noise = rng.random(n)
        seen.update([noise[0]] if n > PROBE_SIZE else [])
        return (noise < 0.3 + 0.2 * action).astype(int)

    return am.Simulator(step, states=2, actions=2, reward=[0, 1], batched=True), seen


def compared(simulator, _=None):
    return am.compare(simulator, FIELD, tol=0.05, delta=0.15)["c"]


def evaluated(simulator, policy=FIELD["c"]):
    return am.evaluate(simulator, policy, tol=0.05, delta=0.15 / 3)


def over(horizon):
    return lambda simulator, _=None: am.evaluate(simulator, FIELD["c"], tol=0.2, horizon=horizon)


def proposed(simulator, policy=FIELD["c"]):
    return am.learn(simulator, method=lambda sampler, discount, rng: policy, tol=0.05)


@pytest.mark.parametrize(
    ("choose", "judge"),
    [
        (compared, evaluated),
        (compared, lambda simulator, winner: evaluated(simulator, winner.policy)),
        (compared, lambda simulator, _: am.compare(simulator, {"b": [1, 0], "c": [1, 1]}, tol=0.05, delta=0.1)),
        (evaluated, compared),
        (evaluated, evaluated),
        (lambda simulator: evaluated(simulator, evaluated(simulator)), evaluated),
        (evaluated, lambda simulator, winner: am.evaluate(simulator, winner.policy, tol=0.03, delta=0.15 / 3)),
        (proposed, proposed),
        (over(3), over(4)),
    ],
    ids=["winner", "its array", "shortlist", "screened", "again", "a third time", "tighter", "proposal", "horizon"],
)
def test_the_judge_draws_other_samples(choose, judge):
    simulator, seen = recording()
    winner, earlier = choose(simulator), set(seen)
    seen.clear()
    judge(simulator, winner)
    assert earlier and seen and earlier.isdisjoint(seen)


def test_the_same_call_repeats_and_a_resumed_one_keeps_its_streams():
    simulator, _ = recording()
    assert essence(compared(simulator)) == essence(compared(simulator))
    whole = evaluated(simulator)
    part = am.evaluate(simulator, FIELD["c"], tol=0.05, delta=0.15 / 3, max_iterations=3)
    assert not part.converged
    assert essence(am.evaluate(simulator, part, tol=0.05, resume=part)) == essence(whole)


def test_the_samples_of_a_comparison_do_not_go_on_to_judge_its_winner():
    simulator, _ = recording()
    winner = compared(simulator)
    with pytest.raises(am.ModelError, match="holds no learning run"):
        am.evaluate(simulator, winner, resume=winner)
