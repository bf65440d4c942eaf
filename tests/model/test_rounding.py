import numpy as np
import pytest

import anchormdp as am
from anchormdp import MDP, ModelError


def model(*rows, **options):
    """A chain with these rows, and as many further states that stay where they are as the longest needs."""
    P = np.eye(max(len(rows), *map(len, rows)))
    for state, row in enumerate(rows):
        P[state] = np.pad(row, (0, len(P) - len(row)))
    return MDP.from_pairs(range(len(P)), P, 1, **options)


@pytest.mark.parametrize("others", [[], [[0.333] * 3, [0.333] * 3, [0.4, 0.6]]])
@pytest.mark.parametrize(
    "row",
    [
        [0.949, 0.05],
        [0.874, 0.125],
        [0.7, 0.2, 0.099],
        [0.25, 0.25, 0.25, 0.249],
        [0.9899, 0.01],
        [0.999, 0.0009],
        [0.98, 0.01, 0.009],
        [0.901, 0.1],
        np.float32([0.799, 0.2]),
    ],
)
def test_a_lost_entry_is_not_rounding(row, others):
    with pytest.raises(ModelError, match=r"state 0.*rounding does not explain"):
        model(row, *others)


@pytest.mark.parametrize(
    "row", [[0.167, 0.167, 0.167, 0.5], [0.143] * 7, [0.12, 0.456, 0.423], [0.063, 0.938], [0.917, 0.0417, 0.0417]]
)
def test_what_the_digits_could_have_lost_is_rescaled_and_noted(row):
    mdp = model(row)
    assert mdp.P.toarray()[0] == pytest.approx(np.divide(row, sum(row)))
    assert len(mdp.notes) == 1
    assert f"1 row: state 0, action 0 summed to {sum(row):.12g}" in mdp.notes[0]


def test_short_entries_may_be_rounded_in_a_model_that_is_rounded_throughout():
    assert model([0.7, 0.2, 0.099], [0.123, 0.456, 0.421], [0.318, 0.207, 0.475]).notes


def test_the_note_counts_the_rows_and_lasts_as_long_as_they_do():
    mdp = model([0.5, 0.4], [1, 2], normalize=True)
    assert "2 rows" in mdp.notes[0]
    assert "state 1, action 0 summed to 3" in mdp.notes[0]
    assert mdp.replace(reward=2).notes == mdp.replace(terminal=[0]).notes == mdp.notes
    assert mdp.replace(P=np.eye(2)).notes == model([0.1] * 10).notes == ()
    assert mdp.notes[0] in am.solve(mdp, discount=0.5).notes


@pytest.mark.parametrize(
    ("pairs", "shares", "named"),
    [
        ([("idle", "order"), ("idle", "Order")], [0.7, 0.3], "'order' and 'Order' are the same action"),
        ([("idle", "order"), ("idel", "order")], [0.7, 0.3], "'idle' and 'idel' are the same state"),
        ([("idle", "order"), ("idle", "ordr"), ("idle", "ORDER")], [0.5, 0.3, 0.2], "are the same action"),
        ([("idle", "order"), ("idle", "Order")], [0.7, 0.1], "normalize"),
        ([("idle", "order"), ("idle", "wait")], [0.7, 0.3], "normalize"),
        ([("idle", "order"), ("idel", "wait")], [0.7, 0.3], "normalize"),
    ],
)
def test_a_typo_that_would_complete_the_row_is_named_in_place_of_normalize(pairs, shares, named):
    state, action = zip(*pairs, strict=True)
    states = list(dict.fromkeys(state))
    with pytest.raises(ModelError, match=named) as caught:
        MDP.from_pairs(state, np.outer(shares, np.eye(len(states))[0]), 0, action=action, states=states)
    assert ("normalize" in str(caught.value)) == (named == "normalize")
