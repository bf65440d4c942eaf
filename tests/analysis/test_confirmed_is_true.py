"""What `verify` confirms is true to within `tol`, by exact fractions; and it confirms what the solver proves."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from exact import ExactModel
from random_models import awkward_model

import anchormdp as am

SEEDS = range(60)
CRITERIA = {
    "average": ({}, {}),
    "timed average": ({"timed": True}, {}),
    "discounted": ({}, {"discount": 0.999}),
    "nearly undiscounted": ({}, {"discount": 1 - 1e-9}),
    "discounted in time": ({"timed": True}, {"discount_rate": 1e-4}),
    "total": ({"ending": True}, {"discount": 1}),
    "finite": ({}, {"horizon": 12}),
}


def attempt(verb, *arguments, **options):
    try:
        return verb(*arguments, **options)
    except am.NotConverged as error:
        return error.solution
    except am.ModelError:  # no finite total
        return None


def perturbed(mdp, exact, tol, rng):
    """The model with rewards that differ by a share of `tol`, or with one row changed, and its exact twin."""
    reward, P, pair = mdp.reward.copy(), mdp.P.toarray(), rng.integers(mdp.n_pairs)
    change = rng.choice([-1, 1]) * tol * 10 ** rng.uniform(-12, 1)
    if (kind := rng.integers(4)) == 0:
        reward += change * (reward != 0)
    elif kind == 1:
        P[pair, rng.integers(mdp.n_states)] += 10 ** rng.uniform(-16, -3)
    else:
        reward[pair] += change
    other = am.MDP.from_pairs(mdp.space.state, P, reward, duration=mdp.duration, minimize=mdp.minimize, normalize=True)
    cuts = mdp.space.state_ptr[1:-1]
    return other, ExactModel(np.split(other.P.toarray(), cuts), np.split(reward, cuts), exact.duration)


def truths(exact, best, solution, mixed, criterion):
    """The values that the solution's intervals claim to hold."""
    if horizon := criterion.get("horizon"):
        final = [0] * solution.n_states
        return [exact.induction(horizon, final, 1, best, policy) for policy in (None, solution.policy)]

    def value(policy):
        return [
            float(v.replace("undefined", "nan")) if isinstance(v, str) else v for v in exact.value(policy, **criterion)
        ]

    if mixed:
        return [value(mixed)]
    by_state = list(zip(*map(value, exact.policies()), strict=True))
    return [value(solution.policy.tolist()), [best(v) if all(x == x for x in v) else np.nan for v in by_state]]


def is_true(solution, vectors):
    def widened(bound, by):
        return Fraction(bound) + Fraction(by) if np.isfinite(bound) else bound

    return all(
        widened(lower, -solution.tol) <= truth <= widened(upper, solution.tol)
        for vector in vectors
        for lower, truth, upper in zip(solution.lower.tolist(), vector, solution.upper.tolist(), strict=True)
    )


@pytest.mark.parametrize("name", CRITERIA)
def test_on_perturbed_models(name):
    shape, criterion = CRITERIA[name]
    false = solved = 0
    for seed in SEEDS:
        (mdp, exact, best), rng = awkward_model(seed, **shape), np.random.default_rng(seed)
        if name == "total" and seed % 3 == 0:  # state 0 becomes a dead end
            mdp = mdp.paying(replace(mdp.paid, reward=np.r_[1.0 if mdp.minimize else -1.0, mdp.reward[1:]]))
        mixed = seed % 2 and name != "finite" and [rng.dirichlet(np.ones(len(rows))).tolist() for rows in exact.P]
        given = [{s: dict(enumerate(weights)) for s, weights in enumerate(mixed)}] if mixed else []
        found = attempt(am.evaluate if mixed else am.solve, mdp, *given, sojourn="exponential", **criterion)
        if found is None or not found.converged:
            continue
        assert am.verify(mdp, found), seed
        solved += 1
        for _ in range(4):
            other, twin = perturbed(mdp, exact, found.tol, rng)
            if not is_true(found, truths(twin, best, found, mixed, criterion)):
                false += 1
                assert not am.verify(other, found), seed
    assert false >= 5 and solved > 30


def pair_beside_a_pit(reward, ending=0.0):
    """Two states pass the turn for `reward` each, and end with a small chance. A third is huge and unrelated."""
    P = [[0, 1 - ending, 0, ending], [1 - ending, 0, 0, ending], [0, 0, 0, 1], [0, 0, 0, 1]]
    return am.MDP.from_pairs(range(4), P, [reward, reward, -1e11, 0])


@pytest.mark.parametrize(
    ("ending", "criterion"), [(0, {"discount": 0.9999}), (1e-4, {"discount": 1}), (0, {"horizon": 3000})]
)
def test_small_excesses_do_not_add_up_unseen(ending, criterion):
    found = am.solve(pair_beside_a_pit(2, ending), tol=5, **criterion)
    assert am.verify(pair_beside_a_pit(2, ending), found)
    for reward in (1.996, 2.004):
        verdict = am.verify(pair_beside_a_pit(reward, ending), found)
        assert not verdict and "cannot tell" not in repr(verdict)


@pytest.mark.parametrize("criterion", [{"discount": 1}, {"discount": 0.9}, {"horizon": 3, "terminal": 1}])
def test_terminal_amounts(criterion):
    walk = am.MDP.from_pairs([0, 0, 1, 2], [[0.5, 0.4, 0.1], [0, 0.5, 0.5], [0, 1, 0], [0, 0, 1]], [-1, 0, 0, 0])
    mdp = walk.replace(terminal={1: 10, 2: -10})
    for found in (am.solve(mdp, **criterion), am.evaluate(mdp, lambda state: {0: 0.3, 1: 0.7}, **criterion)):
        assert am.verify(mdp, found)
        for amounts in ({1: 10.01, 2: -10}, {1: 10, 2: 0}, [1, 2]):
            assert not am.verify(walk.replace(terminal=amounts), found)
    assert not am.verify(mdp, am.solve(walk.replace(terminal=[1, 2])))


def test_dead_ends():
    def model(back=-3.0, leak=0.0):
        """State 0 may risk the loop between 1 and 2, which gains 2 and then loses more, or pay to end in 3."""
        P = [[0, 0.5, 0, 0.5], [0, 0, 0, 1], [0, 0, 1, 0], [0, 1 - leak, 0, leak], [0, 0, 0, 1]]
        return am.MDP.from_pairs([0, 0, 1, 2, 3], P, [0, -5, 2, back, 0])

    found = am.solve(model(), discount=1)
    assert found.value.tolist() == [-5, -np.inf, -np.inf, 0]
    assert am.verify(model(), found) and am.verify(model(back=-2.001), found)
    for other in (model(back=-2), model(back=-1), model(leak=1e-30)):
        assert not am.verify(other, found)
    assert not am.verify(model(), replace(found, policy=np.zeros(4, int)))


def test_it_says_where_it_cannot_tell():
    mdp = am.MDP.from_pairs([0, 1], [[0, 1], [1, 0]], [1, 0])
    found = am.solve(mdp, discount=0.999)
    rounded = np.array([1, 0.999]) / (1 - 0.999**2)
    verdict = am.verify(mdp, replace(found, lower=rounded, value=rounded, upper=rounded, tol=1e-18))
    assert not verdict and "cannot tell" in repr(verdict)


def test_the_values_of_later_steps_are_checked():
    mdp = am.gallery.river_swim()
    plan = am.solve(mdp, horizon=5)
    values = plan.by_step.value + 0.01 * (np.arange(5) == 3)[:, None]
    assert not am.verify(mdp, replace(plan, details={**plan.details, "step_values": values}))


def test_a_huge_value_elsewhere_excuses_no_state():
    found = am.solve(pair_beside_a_pit(2), discount=0.9)
    assert am.verify(pair_beside_a_pit(2), found) and not am.verify(pair_beside_a_pit(2.01), found)


@pytest.mark.parametrize("name", ["total", "average", "discounted"])
def test_on_edited_bounds_and_policies(name):
    (shape, criterion), verdicts = CRITERIA[name], []
    for seed in SEEDS:
        (mdp, exact, best), rng = awkward_model(seed, **shape), np.random.default_rng(seed)
        if (found := attempt(am.solve, mdp, **criterion)) is None:
            continue
        edited = rng.random(mdp.n_states) < 0.4
        value = np.where(edited, rng.choice([np.inf, -np.inf, 0, *found.value]), found.value)
        lower, upper = np.where(edited, value, found.lower), np.where(edited, value, found.upper)
        policy = rng.integers(np.diff(mdp.space.state_ptr)) if seed % 2 else found.policy
        unknown = np.full(mdp.n_states, np.inf)
        for bounds in ({"lower": lower, "upper": unknown}, {"lower": -unknown, "upper": upper}):
            claim = replace(found, value=value, policy=policy, status="max_iterations", **bounds)
            verdicts.append(bool(am.verify(mdp, claim)))
            assert not verdicts[-1] or is_true(claim, truths(exact, best, claim, None, criterion)), seed
    assert 10 < sum(verdicts) < len(verdicts) - 10
