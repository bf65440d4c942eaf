"""The part of a report that shows how thin the records are."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

import numpy as np

from anchormdp.core.solution import Solution
from anchormdp.core.wording import count, printable
from anchormdp.presentation.records import most_needed
from anchormdp.presentation.summary import html_table

_FEW = 30  # records of an action, below which the page calls it thin
_MOST_STATES, _MOST_ACTIONS, _MOST_NEEDED = 40, 12, 8


def records_section(solution: Solution) -> Iterator[str]:
    """Yield HTML: the records of each action in each state, and those that would narrow the bounds most."""
    space, records = solution.space, solution.details["records"]
    going = ~space.terminal[space.state]
    chosen, thin = going & (solution.to_policy().pair_weights() > 0), going & (records < _FEW)
    yield "<h2>How thin the records are</h2>"
    yield (
        f"<p>The {count(int(records.sum()), 'record')} are spread over {count(int(going.sum()), 'choice')} of an "
        f"action in a state. Fewer than {_FEW} stand behind {thin.sum():,} of those, and behind "
        f"{(thin & chosen).sum():,} of the {chosen.sum():,} that this policy makes.</p>"
    )
    states = _busiest(space.state[going], records[going], _MOST_STATES)
    actions = _busiest(space.action[going], records[going], _MOST_ACTIONS)
    head = "".join(f"<th>{escape(printable(space.actions[action], 24))}</th>" for action in actions)
    rows = []
    for state in states:
        own = {int(space.action[pair]): pair for pair in range(*space.state_ptr[state : state + 2].tolist())}
        cells = (_cell(records[own[a]], chosen[own[a]]) if a in own else "<td></td>" for a in actions)
        rows.append(f"<tr><td>{escape(printable(space.states[state], 48))}</td>{''.join(cells)}</tr>")
    yield f'<div class="rows counts"><table><thead><tr><th>state</th>{head}</tr></thead>'
    yield f"<tbody>{''.join(rows)}</tbody></table></div>"
    whole = np.isin(space.state[going], states).all() and np.isin(space.action[going], actions).all()
    yield (
        f'<p class="aside">Records by state and action{"" if whole else ", for the commonest of each"}. The chosen '
        f"action is in bold, a count under {_FEW} is shaded, and an empty cell was never tried.</p>"
    )
    if len(needed := most_needed(solution, _MOST_NEEDED)):
        share, table = solution.details["gap_share"], [["state", "action", "records", "part of the interval's width"]]
        for pair in needed.tolist():
            table.append([*(printable(x, 48) for x in space.labels(pair)), f"{records[pair]:,}", f"{share[pair]:.0%}"])
        yield "<h3>Where further records would help most</h3>"
        yield f'<div class="rows">{html_table(table)}</div>'


def _busiest(numbers: np.ndarray, records: np.ndarray, most: int) -> list[int]:
    """Return the `most` numbers with the most records, in their own order."""
    distinct, places = np.unique(numbers, return_inverse=True)
    return np.sort(distinct[np.argsort(-np.bincount(places, records), kind="stable")[:most]]).tolist()


def _cell(records: int, chosen: bool) -> str:
    text = f"<b>{records:,}</b>" if chosen else f"{records:,}"
    return f'<td class="thin">{text}</td>' if records < _FEW else f"<td>{text}</td>"
