"""Terminal amounts and dead ends, against exact fractions."""

from dataclasses import replace

import numpy as np
import pytest
from exact import ExactModel
from random_models import assert_brackets, awkward_model

import anchormdp as am


def with_terminal(mdp, terminal):
    return mdp.replace(terminal=terminal)


def attempt(verb, *arguments, **options):
    try:
        return verb(*arguments, **options)
    except am.NotConverged as error:
        return error.solution


def with_amounts(seed, discount=None, discount_rate=None, **shape):
    """A model with terminal amounts, and its exact twin in which they are ordinary rewards on the way to a sink."""
    mdp, exact, best = awkward_model(seed, timed=discount_rate is not None, **shape)
    rng, n = np.random.default_rng(seed), mdp.n_states
    amounts = {int(s): float(rng.normal() * 10.0 ** rng.integers(-3, 6)) for s in rng.choice(n, 1 + n // 3)}
    if shape.get("ending") and seed % 2:  # state 0 absorbs: make it a dead end
        exact.reward[0][0] = -1 if best is max else 1
        mdp = mdp.paying(replace(mdp.paid, reward=np.r_[exact.reward[0][0], mdp.reward[1:]]))
    sink = [0] * n + [1]
    P = [[sink] if s in amounts else [[*row, 0] for row in exact.P[s]] for s in range(n)]
    reward = [[amounts[s]] if s in amounts else exact.reward[s] for s in range(n)]
    duration = exact.duration and [*exact.duration, [1]]
    return with_terminal(mdp, amounts), ExactModel([*P, [sink]], [*reward, [0]], duration), best, amounts


def choices(solution, amounts):
    return [0 if s in amounts else a for s, a in enumerate(solution.policy.tolist())] + [0]


@pytest.mark.parametrize("criterion", [{"discount": d} for d in (0, 0.3, 0.99, 1 - 1e-9)] + [{"discount_rate": 0.1}])
def test_amounts_are_discounted_as_the_next_value(criterion):
    for seed in range(60):
        mdp, twin, best, amounts = with_amounts(seed, **criterion)
        found = attempt(am.solve, mdp, sojourn="exponential", **criterion)
        assert found.converged or criterion.get("discount") == 1 - 1e-9
        earned = twin.value(choices(found, amounts), **criterion)
        assert_brackets(found, twin.optimum(best, **criterion)[:-1], earned[:-1])
        assert all(found.lower[s] == found.value[s] == found.upper[s] == amount for s, amount in amounts.items())
        mixed = [np.random.default_rng(seed).dirichlet(np.ones(len(rows))).tolist() for rows in twin.P]
        found = attempt(am.evaluate, mdp, lambda s, w=mixed: dict(enumerate(w[s])), sojourn="exponential", **criterion)
        assert_brackets(found, twin.value(mixed, **criterion)[:-1])


def test_totals_with_amounts_and_dead_ends():
    solved = infinite = 0
    for seed in range(300):
        mdp, twin, best, amounts = with_amounts(seed, ending=True)
        by_state = list(zip(*(twin.value(policy, discount=1) for policy in twin.policies()), strict=True))[:-1]
        if {"undefined", "+inf" if best is max else "-inf"} & {value for values in by_state for value in values}:
            continue
        optimum = [best(float(v) if isinstance(v, str) else v for v in values) for values in by_state]
        try:
            found = am.solve(mdp, discount=1)
        except am.ModelError:
            assert all(s in amounts or value == 0 or np.isinf(float(value)) for s, value in enumerate(optimum))
            continue
        assert_brackets(found, optimum, twin.value(choices(found, amounts), discount=1)[:-1])
        dead = np.isinf(np.array(optimum, float))
        assert (found.lower[dead] == found.upper[dead]).all() and (np.isinf(found.value) == dead).all()
        mixed = [np.random.default_rng(seed).dirichlet(np.ones(len(rows))).tolist() for rows in twin.P]
        earned = twin.value(mixed, discount=1)[:-1]
        assert_brackets(attempt(am.evaluate, mdp, lambda s, w=mixed: dict(enumerate(w[s])), discount=1), earned)
        solved, infinite = solved + 1, infinite + dead.any()
    assert solved > 150 and infinite > 20


def corridor():
    """Two steps that cost 1 each lead to a state worth 50."""
    return with_terminal(am.MDP.from_pairs([0, 1, 2], np.eye(3)[[1, 2, 2]], [-1, -1, 0]), {2: 50})


@pytest.mark.parametrize(("horizon", "expected"), [(1, [2.5, 24, 50]), (2, [11, 24, 50]), (5, [11, 24, 50])])
def test_an_amount_counts_at_the_last_step_too(horizon, expected):
    found = am.solve(corridor(), horizon=horizon, discount=0.5, terminal=7)
    assert_brackets(found, expected)
    assert found.gap < 1e-10


def test_the_average_refuses_amounts():
    with pytest.raises(am.ModelError, match="discount=1"):
        am.solve(corridor())
    with pytest.raises(am.ModelError, match="discount=1"):
        am.evaluate(corridor(), lambda state: 0)


@pytest.mark.parametrize("criterion", [{"discount": 1}, {"discount": 0.5}, {"horizon": 2}])
def test_results_repeat_the_notes_of_the_model(criterion):
    assert "Rows were rescaled." in am.solve(replace(corridor(), notes=("Rows were rescaled.",)), **criterion).notes


def ford(**options):
    """From the bank, wade and risk the swamp, or take the ferry. From midstream one can only wade."""
    P = [[0, 0, 0.1, 0.9], [0, 0, 0, 1], [0.5, 0, 0.5, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    states = ["bank", "midstream", "swamp", "shore"]
    return am.MDP.from_pairs([0, 0, 1, 2, 3], P, cost=[1, 8, 1, 2, 0], states=states, **options)


@pytest.mark.parametrize("options", [{}, {"duration": [1, 2, 3, 4, 5]}])
def test_a_dead_end_that_can_be_avoided(options):
    found = am.solve(ford(**options), discount=1)
    assert found.converged and found.policy[0] == 1 and "2 states, such as 'midstream'" in found.notes[0]
    for bound in (found.lower, found.value, found.upper):
        assert bound == pytest.approx([8, np.inf, np.inf, 0])
    assert am.evaluate(ford(**options), [0, 0, 0, 0], discount=1).lower.tolist() == [np.inf] * 3 + [0]
    assert am.solve(ford(), discount=0.9, start=found).converged


def test_a_dead_end_that_nothing_avoids_is_refused():
    with pytest.raises(am.ModelError, match=r"infinite.*average"):
        am.solve(am.MDP.from_pairs([0, 1, 2], [[0, 0.5, 0.5], [0, 1, 0], [0, 0, 1]], cost=[1, 1, 0]), discount=1)


def test_a_long_slope_into_a_dead_end():
    """Each state may wait, or try for the end at the risk of slipping back. Only the last has a safe way."""

    def moves(state, action):
        if action == "wait" or state == 0:
            return [(1, state, 1)]
        return [(1, "end", 5)] if state == 3000 else [(0.5, state - 1, 1), (0.5, "end", 1)]

    states = [*range(3001), "end"]
    mdp = am.MDP.from_function(moves, actions=["wait", "try"], states=states, terminal=["end"], minimize=True)
    assert am.solve(mdp, discount=1).value.tolist() == [np.inf] * 3000 + [5, 0]


def test_a_chance_of_reaching_a_goal_is_never_above_one():
    P = np.random.default_rng(0).dirichlet(np.ones(30), 30)
    found = am.solve(with_terminal(am.MDP.from_pairs(np.arange(30), P, np.zeros(30)), {0: 1}), discount=1)
    assert found.converged and (found.upper == 1).all()


def test_where_a_run_must_end_a_free_loop_is_no_end():
    """State 0 may wait for free, go for free to the free loop at 1, or pay 4 to end."""
    free = with_terminal(am.MDP.from_pairs([0, 0, 0, 1, 2], np.eye(3)[[0, 1, 2, 1, 2]], cost=[0, 0, 4, 0, 0]), [2])
    mdp = replace(free, must_end=True)
    found, waiting = am.solve(mdp, discount=1), am.evaluate(mdp, lambda state: 0, discount=1)
    assert found.policy[0] == 2 and found.value == pytest.approx([4, np.inf, 0])
    assert waiting.lower.tolist() == [np.inf, np.inf, 0]
    assert am.verify(mdp, found) and am.verify(mdp, waiting)
    assert not am.verify(free, found) and not am.verify(mdp, am.solve(free, discount=1))


def storm_model(stormpy, path, P, cost):
    """Two actions in each state, and state 0 as the goal."""
    lines = ["@type: MDP", "@parameters", "", "@reward_models", "cost", "@nr_states", str(P.shape[1])]
    lines += ["@nr_choices", str(len(P)), "@model"]
    for pair, row in enumerate(P):
        if pair % 2 == 0:
            lines.append(f"state {pair // 2} [0]" + " init goal" * (pair == 0))
        lines += [f"\taction {pair % 2} [{cost[pair]}]", *(f"\t\t{to} : {row[to]}" for to in np.flatnonzero(row))]
    path.write_text("\n".join(lines) + "\n")
    return stormpy.build_model_from_drn(path)


def test_costs_and_chances_to_a_goal_agree_with_storm(tmp_path):
    stormpy, infinite = pytest.importorskip("stormpy"), 0
    for seed in range(40):
        rng, n = np.random.default_rng(seed), 12
        P, cost = np.zeros((2 * n, n)), rng.integers(0, 3, 2 * n).astype(float)
        for pair, row in enumerate(P):
            successors = [pair // 2] if pair // 2 < 3 else rng.choice(n, rng.integers(1, 3), replace=False)
            row[successors] = 1 / len(successors)
        model = storm_model(stormpy, tmp_path / "model.drn", P, cost)

        def storm(formula, model=model):
            result = stormpy.model_checking(model, stormpy.parse_properties(formula)[0])
            return [result.get_value(state) for state in range(model.nr_states)]

        state = np.repeat(np.arange(n), 2)
        reach = am.MDP.from_pairs(state, P, 0 * cost, terminal={0: 1})
        assert am.solve(reach, discount=1).value == pytest.approx(storm('Pmax=? [F "goal"]'), abs=1e-4)
        assert am.solve(reach, horizon=3).value == pytest.approx(storm('Pmax=? [F<=3 "goal"]'), abs=1e-12)
        expected = storm('Rmin=? [F "goal"]')
        if np.isfinite(expected[1:]).any():
            mdp = replace(am.MDP.from_pairs(state, P, cost=cost, terminal=[0]), must_end=True)
            found = am.solve(mdp, discount=1)
            assert found.value == pytest.approx(expected, rel=1e-3, abs=1e-6) and am.verify(mdp, found)
            infinite += np.isinf(expected[3:]).any()
    assert infinite > 5
