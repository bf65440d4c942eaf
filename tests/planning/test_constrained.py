"""Limits on measures: against an exact linear program, and on models whose answers are known."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from limited_models import KINDS, exact_best, random_case
from scipy.sparse import block_diag, csr_array

import anchormdp as am
from anchormdp.core.constraints import Limit
from anchormdp.planning.constrained.master import best_mixture


def random_limits(case, seed):
    """Return one or two limits: mostly within reach, some at its very edge, and some beyond it."""
    rng, limits = np.random.default_rng(seed), []
    for name in "bc"[: rng.integers(1, 3)]:
        least, most = exact_best(case, name, -1), exact_best(case, name, 1)
        if least is None:
            return []
        least = -5 if least == -np.inf else least
        span = 5 if most == np.inf else most - least
        share, side = rng.choice([0, -0.1, 0.25, 0.5, *rng.random(4)]), rng.choice(["at most", "at least"])
        limits.append(Limit(name, str(side), float(least + span * (share if side == "at most" else 1 - share))))
    return limits


def extra_actions(solution):
    return np.count_nonzero(solution.to_policy().pair_weights()) - solution.n_states


def check_against_the_program(case, limits):
    """Return how the solve ended, having checked in exact arithmetic whatever it claims."""
    sides = {side: {x.measure: x.amount for x in limits if x.side == side} for side in ("at most", "at least")}
    keywords = {"at_most": sides["at most"], "at_least": sides["at least"], "initial": case.initial.astype(float)}
    best = exact_best(case, "a", case.sign, limits)
    try:
        found = am.solve(case.mdp, objective="a", **keywords, **case.keywords)
    except am.NotConverged as short:
        found = short.solution
        assert "draws lots" in str(short)
    except am.ModelError as error:
        room = {name: 1e-8 * float(abs(amounts).max() or 1) for name, amounts in case.amounts.items()}
        inner = exact_best(
            case, "a", case.sign, [replace(x, amount=x.amount - x.sign * room[x.measure]) for x in limits]
        )
        assert best is None or "No policy keeps" not in str(error)
        assert inner is None or abs(best) == np.inf or "draws lots" in str(error)
        return "refused"
    policy, (lower, upper) = found.to_policy().pair_weights(), found.from_start
    if (own := exact_best(case, "a", 1, policy=policy)) is None:
        return "rests in a free loop, which the program does not allow"
    assert lower <= own <= upper and lower <= best <= upper
    for limit in found.limits:
        value = exact_best(case, limit.measure, 1, policy=policy)
        assert limit.lower <= value <= limit.upper and limit.kept_by(value, value)
    state = len(case.initial) // 2
    from_there = exact_best(case._replace(initial=np.eye(len(case.initial), dtype=int)[state]), "a", 1, policy=policy)
    assert from_there is None or found.lower[state] <= from_there <= found.upper[state]
    assert extra_actions(found) <= len(limits) or "regions" in " ".join(found.notes)
    assert am.verify(case.mdp, found)
    return found.status


@pytest.mark.parametrize("kind", KINDS)
def test_no_limit_is_broken_and_no_bound_is_false(kind):
    cases = [(random_case(seed, kind), seed) for seed in range(20)]
    ends = [check_against_the_program(case, limits) for case, seed in cases if (limits := random_limits(case, seed))]
    assert ends.count("converged") >= 8 and "refused" in ends


def test_the_master_problem_agrees_with_highs():
    from scipy.optimize import linprog

    rng = np.random.default_rng(0)
    for _ in range(40):
        columns, targets = rng.integers(0, 6, (rng.integers(1, 12), 4)).astype(float), rng.uniform(1, 4, 3)
        found = best_mixture(columns, np.zeros(len(columns), bool), targets, np.ones(4))
        theirs = linprog(-columns[:, 0], columns[:, 1:].T, targets, np.ones((1, len(columns))), [1])
        assert found.feasible == theirs.success
        if found.feasible:
            assert found.values[0] == pytest.approx(-theirs.fun)
            assert max(map(found.worth, columns)) + found.weights[1:] @ targets == pytest.approx(-theirs.fun)


@pytest.fixture
def shop():
    """One state. Going from "plenty" to "some" saves 6 of waste for a shortage, and on to "none" 1."""
    costs = {"waste": [8, 2, 0], "shortage": [0, 1, 3], "orders": [2, 1, 0]}
    return am.MDP.from_pairs([0] * 3, [[1]] * 3, cost=costs, states=["open"], action=["plenty", "some", "none"])


def test_each_limit_has_its_price(shop):
    best = am.solve(shop, objective="waste", at_most={"shortage": 0.25, "orders": 5})
    assert best.from_start[0] <= 6.5 <= best.from_start[1]
    assert [limit.price for limit in best.limits] == [pytest.approx(6), 0]
    assert best.to_policy().probabilities("open") == pytest.approx({"plenty": 0.75, "some": 0.25}, abs=1e-6)


def test_a_limit_that_does_not_bind_leaves_the_best_policy(shop):
    best = am.solve(shop, objective="waste", at_most={"shortage": 4}, discount=0.1)
    assert best.action("open") == "none" and best.pair_probabilities is None and best.limits[0].price == 0


def test_a_measure_may_be_held_from_both_sides_and_be_part_of_the_objective(shop):
    best = am.solve(shop, objective={"waste": 1, "shortage": 10}, at_least={"shortage": 0.5}, at_most={"shortage": 2})
    assert best.from_start[0] <= 10 <= best.from_start[1] and am.verify(shop, best)
    assert [limit.price for limit in best.limits] == [0, pytest.approx(4)]


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"at_least": {"shortage": 3.5}}, "shortage at least 3.5, from state 'open'. The most that can be had is 3\\."),
        (
            {"at_most": {"shortage": 1, "orders": 0.5}},
            "together with shortage at most 1.* least that can be had is 1\\.",
        ),
        ({"at_most": {"shortage": 2, "orders": 0.5}}, "very least that can be had.*Loosen it a little"),
        ({"at_most": {"shortage": 1}, "at_least": {"shortage": 1}}, "Leave some room"),
        ({"at_most": {"shortag": 1}}, "Did you mean 'shortage'"),
        ({"at_most": {"shortage": np.nan}}, "finite number"),
        ({"at_most": 0.1}, "Give a mapping"),
        ({"at_most": {"shortage": 1}, "horizon": 3}, "Leave out horizon"),
        ({"initial": "open"}, "from where limits hold"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_reason(shop, keywords, words):
    with pytest.raises(am.ModelError, match=words):
        am.solve(shop, objective="waste", **keywords)


def crossing_a_river():
    """A ferry takes 5 and is safe. Wading takes 1, and one in five drowns. Nobody starts on the ice."""
    P = [[0, 1, 0, 0], [0, 0.8, 0.2, 0], [0, 0.5, 0.5, 0], [0, 1, 0, 0], [0, 0, 1, 0]]
    return am.MDP.from_pairs(
        ["bank", "bank", "ice", "across", "drowned"],
        P,
        cost={"time": [5, 1, 1, 0, 0]},
        states=["bank", "across", "drowned", "ice"],
        terminal={"across": {"arrives": 1}, "drowned": {"drowns": 1}},
    )


@pytest.mark.parametrize(
    ("limit", "time"),
    [
        ({"at_most": {"drowns": 0.05}}, 4),
        ({"at_least": {"arrives": 0.9}}, 3),
        ({"at_most": {"drowns": 0}}, 5),
        ({"at_least": {"arrives": 1}}, 5),
        ({"at_most": {"drowns": 1e-9}}, 5 - 2e-8),
    ],
)
def test_the_chance_of_an_end_can_be_limited_even_to_nothing(limit, time):
    river = crossing_a_river()
    best = am.solve(river, objective="time", discount=1, **limit)
    assert best.lower[0] <= time <= best.upper[0] and am.verify(river, best)
    assert best.limits[0].kept_by(best.limits[0].lower, best.limits[0].upper)


def test_the_limits_hold_from_the_given_start_and_on_average_over_several():
    river, keywords = crossing_a_river(), {"objective": "time", "discount": 1, "at_most": {"drowns": 0.3}}
    with pytest.raises(am.ModelError, match=r"from state 'ice'\. The least that can be had is 0\.5"):
        am.solve(river, initial="ice", **keywords)
    best = am.solve(river, initial={"ice": 1, "bank": 1}, **keywords)
    assert best.from_start[0] <= 2 <= best.from_start[1] and "on average over 2 start states" in best.summary()


def test_a_total_that_only_the_limit_makes_finite():
    mine = am.MDP.from_pairs([0, 0, 1], [[1, 0], [0, 1], [0, 1]], reward={"ore": [3, 1, 0], "fuel": [2, 0, 0]})
    best = am.solve(mine, objective="ore", at_most={"fuel": 10}, discount=1)
    assert best.lower[0] <= 16 <= best.upper[0] and best.limits[0].price == pytest.approx(1.5)
    with pytest.raises(am.ModelError, match="infinite"):
        am.solve(mine, objective="ore", at_least={"fuel": 10}, discount=1)


def test_a_total_that_is_infinite_only_out_of_reach_does_not_matter():
    P, amounts = [[0, 1, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1]], {"pay": [1, 3, 0, 1], "risk": [0, 1, 0, 0]}
    mdp = am.MDP.from_pairs([0, 0, 1, 2], P, reward=amounts)
    best = am.solve(mdp, objective="pay", at_most={"risk": 0.5}, discount=1)
    assert best.lower[0] <= 2 <= best.upper[0] and best.upper[2] == np.inf and am.verify(mdp, best)
    assert "2.00000" in best.summary()


def two_towns(road_back):
    P = [[1, 0], [0, 1], [0, 1], [1, 0] if road_back else [0, 1]]
    return am.MDP.from_pairs([0, 0, 1, 1], P, reward={"pay": [1, 0, 3, 0], "smog": [0, 1, 1, 1]})


def test_time_is_shared_between_two_regions_by_crossing_rarely():
    best = am.solve(two_towns(True), objective="pay", at_most={"smog": 0.25})
    assert best.lower[0] <= 1.5 <= best.upper[0] and "over runs far longer" in best.notes[0]
    assert am.occupancy(two_towns(True), best) == pytest.approx([0.75, 0.25], abs=1e-4)


def test_it_is_said_when_only_drawing_lots_will_do():
    with pytest.raises(am.NotConverged, match="No stationary policy was found") as short:
        am.solve(two_towns(False), objective="pay", at_most={"smog": 0.25})
    stays = short.value.solution
    assert stays.lower[0] <= 1 and stays.upper[0] == pytest.approx(1.5) and stays.limits[0].upper <= 0.25
    with pytest.raises(am.ModelError, match="draws lots"):
        am.solve(two_towns(False), objective="pay", at_most={"smog": 0.5}, at_least={"smog": 0.25})


def test_in_continuous_time_a_limit_is_per_unit_of_time():
    def events(state, speed):
        return [(1.0, 1, 0)] if state == 0 else [(speed, 0, 0)]

    rates = {"down": lambda state, _: state, "wages": lambda state, speed: state * speed**2}
    machine = am.MDP.from_rates(events, states=2, actions=[1.0, 4.0], cost_rate=rates)
    best = am.solve(machine, objective="wages", at_most={"down": 0.35})
    assert best.lower[0] <= (0.5 + 3.2) / 2 <= best.upper[0] and am.verify(machine, best)


@pytest.mark.parametrize("discount", [None, 0.99])
def test_hundreds_of_tied_states_leave_one_random_choice_for_each_limit(discount):
    n, scale = 300, 1 / (1 - (discount or 0))
    onward = csr_array((np.ones(3 * n), (np.arange(3 * n), np.repeat(np.roll(np.arange(n), -1), 3))))
    costs = dict(zip("abc", np.tile(np.eye(3), n), strict=True))
    ring = am.MDP.from_pairs(np.repeat(np.arange(n), 3), onward, cost=costs)
    best = am.solve(ring, objective="a", at_most={"b": 0.3123 * scale, "c": 0.2517 * scale}, discount=discount)
    assert best.lower[0] - 1e-12 <= 0.436 * scale <= best.upper[0] and extra_actions(best) <= 2


def garnet(states):
    plain = am.gallery.garnet(states, 3, 3)
    costs = dict(zip("ab", np.random.default_rng(0).random((2, plain.n_pairs)), strict=True))
    return am.MDP.from_pairs(plain.space.state, plain.P, cost=costs)


def test_huge_values_that_the_start_cannot_reach_do_not_matter():
    near = garnet(20)
    costs = {name: np.r_[measure.reward, 1e13 * measure.reward] for name, measure in near.measures.items()}
    both = am.MDP.from_pairs(np.r_[near.space.state, 20 + near.space.state], block_diag([near.P, near.P]), cost=costs)
    alone, found = (am.solve(mdp, objective="a", at_most={"b": 4}, discount=0.9) for mdp in (near, both))
    assert found.from_start == pytest.approx(alone.from_start, rel=1e-4) and am.verify(both, found)


@pytest.mark.parametrize("discount", [None, 0.9])
def test_a_ruinous_state_that_the_policy_avoids_does_not_matter(discount):
    near, limit = garnet(20), {"b": 0.4 / (1 - (discount or 0))}
    costs = {name: np.r_[measure.reward, 0, 1e12] for name, measure in near.measures.items()}
    ruinous = am.MDP.from_pairs([*near.space.state, 0, 20], block_diag([near.P, np.ones((2, 1))]), cost=costs)
    alone, found = (am.solve(mdp, objective="a", at_most=limit, discount=discount) for mdp in (near, ruinous))
    assert found.from_start == pytest.approx(alone.from_start, rel=1e-4) and am.verify(ruinous, found)


def test_complete_factors_take_over_where_an_occupancy_does_not_settle(monkeypatch):
    def unsettled(*_):
        raise am.ModelError("did not settle")

    usual = am.solve(mdp := garnet(60), objective="a", at_most={"b": 0.35})
    monkeypatch.setattr("anchormdp.planning.constrained.occupation.stationary_distributions", unsettled)
    assert am.solve(mdp, objective="a", at_most={"b": 0.35}).from_start == pytest.approx(usual.from_start)


def test_an_early_stop_claims_only_what_is_proved():
    mdp, keywords = garnet(60), {"objective": "a", "at_most": {"b": 0.35}}
    optimum = am.solve(mdp, **keywords).value[0]
    first, later = (am.solve(mdp, max_iterations=n, **keywords) for n in (1, 3))
    assert first.status == later.status == "max_iterations"
    assert first.upper[0] == np.inf and "not proved to keep" in first.notes[0] and not am.verify(mdp, first)
    assert later.lower[0] <= optimum <= later.upper[0] < np.inf and am.verify(mdp, later)
    assert am.solve(mdp, max_seconds=1e-9, **keywords).status == "max_seconds"


def test_an_interrupt_returns_valid_bounds():
    def interrupt(progress):
        if progress.record.iteration == 3:
            raise KeyboardInterrupt

    with pytest.warns(UserWarning, match="Interrupted"):
        found = am.solve(mdp := garnet(60), objective="a", at_most={"b": 0.35}, progress=interrupt)
    assert found.status == "interrupted" and am.verify(mdp, found)


@pytest.mark.parametrize("discount", [None, 0.5])
def test_verify_refuses_each_false_claim(discount, tmp_path):
    mdp, amount = garnet(30), 0.35 / (1 - (discount or 0))
    am.save(am.solve(mdp, objective="a", at_most={"b": amount}, discount=discount), tmp_path / "best.npz")
    best = am.load_solution(tmp_path / "best.npz")
    assert am.verify(mdp, best) and best.limits[0].amount == amount

    def claiming(**changes):
        return replace(best, details={**best.details, "limits": [best.details["limits"][0] | changes]})

    assert "keeps b at most" in repr(am.verify(mdp, claiming(amount=0.99 * amount)))
    assert "the bound that the prices give" in repr(am.verify(mdp, claiming(amount=1.01 * amount)))
    assert "under the limits does not follow" in repr(am.verify(mdp, claiming(price=0.0)))
    dearer = mdp.replace(cost={"b": mdp.measures["b"].reward + 0.001})
    assert "the bounds on 'b' do not follow" in repr(am.verify(dearer, best))
    narrower = replace(best, details={**best.details, "from_start": [best.from_start[1]] * 2})
    assert "from the start does not follow" in repr(am.verify(mdp, narrower))


def test_the_summary_and_the_json_say_what_holds_from_where(shop):
    best = am.solve(shop, objective="waste", at_most={"shortage": 0.25})
    for words in (
        "from state 'open': 6.50000",
        "keeps the limits",
        "shortage at most 0.25  kept",
        "plenty (75%), some (25%)",
    ):
        assert words in best.summary()
    data = best.to_dict()
    assert data["initial"] == [["open", 1.0]] and data["limits"][0]["price"] == pytest.approx(6)
    with pytest.raises(am.ModelError, match="no action is optimal on its own"):
        am.optimal_actions(shop, best)


def test_a_tradeoff_follows_the_exact_curve():
    case = next(case for seed in range(20) if len((case := random_case(seed, "discounted")).state) > 10)
    curve = am.tradeoff(case.mdp, "a", "b", initial=case.initial.astype(float), **case.keywords)
    table = curve.to_frame()
    assert 3 <= len(curve) <= 10 and table["price"].round(9).is_sorted(descending=True) and table["converged"].all()
    for best, row in zip(curve, table.rows(named=True), strict=True):
        assert Fraction(row["lower"]) <= exact_best(case, "a", case.sign, best.limits) <= Fraction(row["upper"])
    assert curve[-1].value @ case.initial == pytest.approx(float(exact_best(case, "a", case.sign)))
    assert table["limit"][0] == pytest.approx(float(exact_best(case, "b", case.sign)), rel=0.01)


def test_a_tradeoff_keeps_other_limits_and_says_when_there_is_none(shop):
    curve = am.tradeoff(shop, "waste", "shortage", levels=[3, 0.5], at_least={"orders": 0.5})
    assert [round(row["value"], 4) for row in curve.to_dict()["levels"]] == [5, 1]
    assert "with orders at least 0.5" in repr(curve)
    with pytest.raises(am.ModelError, match=r"nothing to trade.*side='at least'"):
        am.tradeoff(shop, "waste", "orders")
