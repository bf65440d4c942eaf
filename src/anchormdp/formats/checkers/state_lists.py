"""What explicit files say of states: their labels, and the values of PRISM's variables."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence

import numpy as np
import polars as pl

from anchormdp.core.arrays import Ints
from anchormdp.core.labels import TupleLabels, named_tuple
from anchormdp.formats.checkers.lines import LINE, Lines
from anchormdp.formats.checkers.sections import COMMENT
from anchormdp.formats.reading import check_declared

_NUMBERED_LABEL = re.compile(r'(\d+)="([^"]+)"\s*')
_WORDS = {"true": True, "false": False}


def read_labels(section: Lines | None, n_states: int) -> dict[str, Ints]:
    """Return the states that bear each declared label."""
    if section is None:
        return {}
    names, lines = _declared(section)
    lines = lines.cut(state=LINE.str.extract(r"^([^\s:]*)"), labels=LINE.str.replace(r"^[^\s:]*\s*:?", ""))
    state = lines.integers("state", n_states)
    labels = {name: np.empty(0, np.int64) for name in names.values()}
    for word, rows in lines.words("labels", r"\S+").items():
        if word not in names:
            raise lines.fault(rows[0], f"the label {word[:40]!r} is not declared. Add it at the top of the labels.")
        labels[names[word]] = np.append(labels[names[word]], state[rows])
    return labels


def _declared(section: Lines) -> tuple[dict[str, str], Lines]:
    """Return the label that each word stands for, and the lines that follow. PRISM numbers labels; Storm names them."""
    if (end := section.frame["text"].index_of("#END")) is not None:
        words = " ".join(section[:end].where(~COMMENT).frame["text"]).split()
        return {word: word for word in words}, section[end:].where(~COMMENT)
    lines = section.where(~COMMENT)
    if _NUMBERED_LABEL.sub("", lines.text(0)):
        raise lines.fault(0, """the labels were expected, as in '0="init"', or between #DECLARATION and #END.""")
    return dict(_NUMBERED_LABEL.findall(lines.text(0))), lines[1:]


def read_variables(section: Lines | None, n_states: int) -> Sequence[Hashable]:
    """Return the values of PRISM's variables in each state, as named tuples."""
    if section is None:
        return range(n_states)
    fields = named_tuple("State", names := section.text(0).strip("()").split(","), names)._fields
    lines = section[1:].split(":", "state", "values").cut(values=pl.col("values").str.strip_chars("() "))
    check_declared("states", n_states, len(lines))
    values = lines.frame["values"]
    wrong = (values.str.count_matches(",", literal=True) != len(fields) - 1) | values.is_duplicated()
    misplaced = lines.integers("state", n_states) != np.arange(n_states)
    for row in np.flatnonzero(wrong.fill_null(True).to_numpy() | misplaced)[:1]:
        raise lines.fault(row, f"state {row} was expected, with its own values of {', '.join(names)}.")
    parts = values.str.splitn(",", len(fields)).struct.unnest()
    whole = parts.cast(pl.Int64, strict=False)
    if not any(column.has_nulls() for column in whole):
        return TupleLabels(whole.to_numpy(), fields)
    columns = [
        [_WORDS.get(word, word) for word in text] if numbers.has_nulls() else numbers.to_list()
        for text, numbers in zip(parts, whole, strict=True)
    ]
    return tuple(named_tuple("State", fields, row) for row in zip(*columns, strict=True))
