"""Storm's direct encoding: a header, then each state with its actions and their transitions."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote, unquote

import numpy as np
import polars as pl

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.forks import check_polars_usable
from anchormdp.formats.checkers.choices import Choices, check_type
from anchormdp.formats.checkers.export import Export
from anchormdp.formats.checkers.lines import LINE, Lines, scan
from anchormdp.formats.checkers.structures import Rewards, read_structures
from anchormdp.formats.reading import Options, check_declared, check_states, damaged
from anchormdp.kernels.rows import signed
from anchormdp.model.mdp import MDP

_NO_NAME = "__NOLABEL__"
_SAFE_IN_NAMES = "!#$&'()*+,:;<=>?@^`{|}"  # others are written as in a URL, since Storm ends a name at a space
_KEYS = ("type", "value_type", "parameters", "placeholders", "reward_models", "nr_states", "nr_choices")
_STATE = r"^state\s+(?<name>\S+)(?:\s+!(?<rate>\S+))?(?:\s+(?<rewards>\[[^\]]*\]))?\s*(?<labels>.*)$"
_LABEL = re.compile(r'"([^"]+)"|([^"\[][^"]*)')
_BEFORE_COMMENT = r'^((?:[^"]|"[^"]*")*?)\s+//.*$'


def read_model(path: Path, options: Options) -> MDP:
    header, body = _header(_without_comments(Lines.read(path, options)))
    model_type = check_type(_value(header, "type"))
    if _value(header, "parameters") or _value(header, "value_type") not in ("", "double", "rational", "parametric"):
        raise ModelError("It has parameters or intervals. Export the model again with doubles or rationals.")
    if "placeholders" in header:
        defined = header["placeholders"][1:].split(":", "name", "value").cut(name=pl.col("name").str.strip_chars())
        wrong = ~pl.col("name").str.starts_with("$") | ~pl.col("name").is_first_distinct()
        defined.refuse(wrong, "a new placeholder was expected, such as '$0 : 1/3'.")
        body = replace(body, constants=dict(zip(defined.frame["name"], defined.reals("value").tolist(), strict=True)))
    n_states = _count(header, "nr_states")
    check_states(n_states)
    states, actions, transitions, state, indptr = _outline(body)
    check_declared("states", n_states, len(states))
    if "nr_choices" in header:
        check_declared("choices", _count(header, "nr_choices"), len(actions))
    for row in np.flatnonzero(states.integers("name", n_states) != np.arange(n_states))[:1]:
        raise states.fault(row, f"state {row} was expected. List the states in order.")

    names, name = actions.names("name")
    choices = Choices(
        model_type=model_type,
        states=range(n_states),
        state=state,
        indptr=indptr,
        indices=transitions.integers("target", n_states),
        data=transitions.reals("probability"),
        names=["" if label == _NO_NAME else unquote(label) for label in names],
        name=name,
        labels=_labels(states),
        locate=actions.locate,
    )
    if model_type == "CTMC":
        choices.check_exit_rates(states.reals("rate"))
    else:
        states.refuse(
            states.frame["rate"].is_not_null(), f"there is an exit rate, but the type is {model_type}, not CTMC."
        )
    structures = _value(header, "reward_models").split()
    if (count := _list_length(states) or _list_length(actions)) > len(structures):
        structures = _with_unnamed(structures, count, header, scan(path, options))

    def read(place: int) -> Rewards:
        return Rewards(*(_rewards(lines, place, len(structures)) for lines in (states, actions)))

    return choices.model(read_structures(options, read, structures), options)


def write_model(mdp: MDP, file: BinaryIO, suffix: str) -> None:
    check_polars_usable()
    export, space = Export.of(mdp, suffix), mdp.space
    labels = np.full(mdp.n_states, "", object)
    for label, states in export.labels.items():
        if not re.fullmatch(r'[^"\r\n]+', label):
            raise ModelError(f"A {suffix} file cannot hold the label {label!r}. Save the model as .umb or .npz.")
        labels[states] += f" {label}" if label.isidentifier() else f' "{label}"'
    for name in (name for name in export.structures if name.split() != [name] or name.startswith(("@", "//"))):
        raise ModelError(f"A {suffix} file cannot hold the measure {name!r}. Save the model as .umb or .npz.")
    file.write(
        f"@type: MDP\n@value_type: double\n@parameters\n\n@reward_models\n{' '.join(export.structures)} \n"
        f"@nr_states\n{mdp.n_states}\n@nr_choices\n{mdp.n_pairs}\n@model\n".encode()
    )
    # Each transition's line is preceded by its action's line, and that by its state's, if it is their first.
    names = pl.Series([quote(name, _SAFE_IN_NAMES) or _NO_NAME for name in export.names])
    opens_state = np.diff(space.state, prepend=-1) > 0
    state_line = pl.format(f"state {{}} [{', '.join('0' * len(export.structures))}]{{}}\n", "state", "labels")
    rewards = pl.DataFrame(list(export.structures.values())).select(pl.concat_str(pl.all(), separator=", ")).to_series()
    pairs = {"state": space.state, "opens": opens_state, "reward": rewards}
    texts = {"name": names.gather(export.name), "labels": pl.Series(labels.tolist()).gather(space.state)}
    heads = pl.DataFrame(pairs | texts).select(
        pl.format("{}\taction {} [{}]\n", pl.when("opens").then(state_line).otherwise(pl.lit("")), "name", "reward")
    )
    head = np.full(mdp.n_transitions, mdp.n_pairs, np.int64)
    head[signed(mdp.rows.indptr)[:-1]] = np.arange(mdp.n_pairs)
    before = heads.to_series().extend_constant("", 1).gather(head)
    columns = {"head": before, "to": mdp.rows.indices, "p": mdp.rows.data}
    text = pl.LazyFrame(columns).select(pl.format("{}\t\t{} : {}", "head", "to", "p"))
    text.sink_csv(file, include_header=False, quote_style="never")


def _without_comments(lines: Lines) -> Lines:
    """Return the lines without what follows //, at a line's start or after a space outside quotes."""
    marked = lines.frame["text"].str.contains("//", literal=True)
    if lines.frame["text"].filter(marked).str.starts_with("//").all():
        return lines.where(~marked) if marked.any() else lines
    return lines.where(~LINE.str.starts_with("//")).cut(text=LINE.str.replace(_BEFORE_COMMENT, "${1}"))


def _header(lines: Lines) -> tuple[dict[str, Lines], Lines]:
    """Return the lines of each @key, its own first, and the lines after @model."""
    if len(lines) and not lines.text(0).startswith("@"):
        raise lines.fault(0, "the header of a DRN file was expected, such as '@type: MDP'.")
    if (end := lines.frame["text"].index_of("@model")) is None:
        raise damaged("it has no line '@model'")
    starts = [row for row, text in enumerate(lines.frame["text"][: end + 1]) if text.startswith("@")]
    header: dict[str, Lines] = {}
    for start, stop in pairwise(starts):
        key = lines.text(start)[1:].partition(":")[0].strip()
        if key not in _KEYS or key in header:
            raise lines.fault(start, f"the key is unknown or comes twice. A DRN file has @{', @'.join(_KEYS)}.")
        header[key] = lines[start:stop]
    return header, lines[end + 1 :]


def _value(header: dict[str, Lines], key: str) -> str:
    """Return the text after a key's colon and on the lines below it."""
    first, *rest = header[key].frame["text"] if key in header else [""]
    return " ".join([first.partition(":")[2], *rest]).strip()


def _count(header: dict[str, Lines], key: str) -> int:
    text = _value(header, key)
    if not text.isdecimal() or len(text) > 100:
        raise ModelError(f"Its @{key} is {text[:40]!r}. It must be a whole number.")
    return int(text)


def _outline(body: Lines) -> tuple[Lines, Lines, Lines, Ints, Ints]:
    """Return the lines of states, actions and transitions, each action's state, and the row pointers."""
    is_state, is_action = (body.frame["text"].str.starts_with(word) for word in ("state", "action"))
    state_rows, action_rows = (flags.arg_true().to_numpy().astype(np.int64) for flags in (is_state, is_action))
    if len(body) and not is_state[0]:
        raise body.fault(0, "the line 'state 0' was expected.")
    for row in state_rows[~np.append(is_action.to_numpy(), False)[state_rows + 1]][:1]:
        raise body.fault(row, "no action follows the state. If the file is whole, give the state one.")
    state = np.searchsorted(state_rows, action_rows) - 1
    transitions = body.where(~(is_state | is_action))
    indptr = np.append(action_rows - np.arange(len(action_rows)) - state - 1, len(transitions))
    states = body.where(is_state).cut(LINE.str.extract_groups(_STATE).struct.unnest())
    actions = body.where(is_action).split(" ", "keyword", "name", "rewards")
    listed = pl.col("rewards").str.starts_with("[") & pl.col("rewards").str.ends_with("]")
    actions.refuse(
        (pl.col("keyword") != "action") | pl.col("name").str.starts_with("[") | ~listed,
        "'action NAME [REWARDS]' was expected. A name ends at the first space, so write %20 for a space in it.",
    )
    spaced = transitions.split(" : ", "target", "probability")  # as the checkers write it, with nothing left to strip
    if spaced.frame["probability"].has_nulls():
        spaced = transitions.split(":", "target", "probability")
    return states, actions, spaced, state, indptr


def _labels(states: Lines) -> dict[str, Ints]:
    """Return the states that bear each label. A label with spaces is quoted."""
    labels: dict[str, Ints] = {}
    for word, rows in states.words("labels", r'"[^"]*"|\S+').items():
        if not (match := _LABEL.fullmatch(word)):
            raise states.fault(rows[0], f"{word[:40]!r} is no label. Put the rewards first, and close each quote.")
        label = match[1] or match[2]
        labels[label] = np.union1d(labels[label], rows) if label in labels else rows
    return labels


def _list_length(lines: Lines) -> int:
    """Return the number of rewards in the first list of these lines."""
    lists = lines.frame["rewards"]
    first = lists[lists.is_not_null().arg_max() or 0] or ""
    return first.count(",") + 1 if first.strip("[] ") else 0


def _with_unnamed(names: list[str], count: int, header: dict[str, Lines], raw: pl.LazyFrame) -> list[str]:
    """Return `count` names. Storm writes a space after each, so only the spaces show where one is empty."""
    if names:
        number = header["reward_models"].frame["number"][-1]
        line = raw.slice(number - 1, 1).collect()["text"][0]
        placed = re.split("[ \t]", line.rstrip("\r"))[:count]
        if [name for name in placed if name] != names:
            raise header["reward_models"].fault(0, f"the names that follow do not fit lists of {count} rewards.")
        names = placed
    names = names or [""]
    return names + [f"rew{place}" for place in range(len(names), count)]  # as Storm names those left over


def _rewards(lines: Lines, chosen: int, count: int) -> Floats:
    """Return one entry of each line's list in brackets; zero where a line has no list."""
    entries = pl.col("rewards").str.strip_prefix("[").str.strip_suffix("]").fill_null(",".join("0" * count))
    lines = lines.cut(reward=entries)
    lines.refuse(
        lines.frame["reward"].str.count_matches(",", literal=True) != count - 1,
        f"{count} rewards were expected in the brackets, one for each name in @reward_models.",
    )
    return lines.cut(reward=pl.col("reward").str.splitn(",", count).struct[chosen].str.strip_chars()).reals("reward")
