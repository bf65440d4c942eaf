"""Storm's direct encoding: a header, then each state with its actions and their transitions."""

from __future__ import annotations

from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote, unquote

import numpy as np
import polars as pl

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.formats.checkers.choices import Choices, Export
from anchormdp.formats.checkers.lines import LINE, Lines
from anchormdp.formats.reading import Options, check_declared, check_states, damaged
from anchormdp.kernels.rows import signed
from anchormdp.model.mdp import MDP

_NO_NAME = "__NOLABEL__"
_SAFE_IN_NAMES = "!#$&'()*+,:;<=>?@^`{|}"  # others are written as in a URL, since Storm ends a name at a space
_HEADER_DEPTH = 1000


def read_model(path: Path, options: Options) -> MDP:
    lines = Lines.read(path).where(~LINE.str.starts_with("//"))
    header, body = _header(lines)
    n_states = _count(header, "nr_states")
    check_states(n_states)
    structures = header.get("reward_models", "").split()
    states, actions, transitions, state, indptr = _outline(body)
    check_declared("states", n_states, len(states))
    if "nr_choices" in header:
        check_declared("choices", _count(header, "nr_choices"), len(actions))
    for row in np.flatnonzero(states.integers("name", n_states) != np.arange(n_states))[:1]:
        raise states.fault(row, f"state {row} was expected. List the states in order.")

    names, name = actions.names("name")
    starts = states.frame["rest"].str.replace_all('"init"', "init").str.replace_all('"[^"]*"', "")
    choices = Choices(
        states=range(n_states),
        state=state,
        indptr=indptr,
        indices=transitions.integers("target", n_states),
        data=transitions.reals("probability"),
        names=["" if label == _NO_NAME else unquote(label) for label in names],
        name=name,
        initial=starts.str.contains(r"(^|[\s\]])init(\s|$)").arg_true().to_numpy(),
        locate=actions.locate,
    )
    if not structures and any(part.frame["rest"].str.starts_with("[").any() for part in (states, actions)):
        structures = [""]  # Storm writes a blank for a lone structure without a name
    chosen = options.choose_reward(structures)
    if chosen is None:
        return choices.model(np.zeros(len(actions)), None, options)
    reward = _rewards(states, chosen, len(structures))[state] + _rewards(actions, chosen, len(structures))
    return choices.model(reward, structures[chosen], options)


def write_model(mdp: MDP, file: BinaryIO, suffix: str) -> None:
    export, space = Export.of(mdp, suffix), mdp.space
    file.write(
        f"@type: MDP\n@value_type: double\n@parameters\n\n@reward_models\n{export.structure} \n"
        f"@nr_states\n{mdp.n_states}\n@nr_choices\n{mdp.n_pairs}\n@model\n".encode()
    )
    # Each transition's line is preceded by its action's line, and that by its state's, if it is their first.
    names = pl.Series([quote(name, _SAFE_IN_NAMES) or _NO_NAME for name in export.names])
    opens_state = np.diff(space.state, prepend=-1) > 0
    state_line = pl.format("state {} [0]{}\n", "state", pl.when("initial").then(pl.lit(" init")).otherwise(pl.lit("")))
    pairs = {"state": space.state, "initial": export.initial[space.state], "opens": opens_state, "reward": mdp.reward}
    heads = pl.DataFrame(pairs | {"name": names.gather(export.name)}).select(
        pl.format("{}\taction {} [{}]\n", pl.when("opens").then(state_line).otherwise(pl.lit("")), "name", "reward")
    )
    head = np.full(mdp.n_transitions, mdp.n_pairs, np.int64)
    head[signed(mdp.rows.indptr)[:-1]] = np.arange(mdp.n_pairs)
    columns = {
        "head": heads.to_series().extend_constant("", 1).gather(head),
        "to": mdp.rows.indices,
        "p": mdp.rows.data,
    }
    text = pl.LazyFrame(columns).select(pl.format("{}\t\t{} : {}", "head", "to", "p"))
    text.sink_csv(file, include_header=False, quote_style="never")


def _header(lines: Lines) -> tuple[dict[str, str], Lines]:
    """The text that follows each @key, and the lines after @model."""
    header: dict[str, str] = {}
    key = ""
    for row, text in enumerate(lines.frame["text"].head(_HEADER_DEPTH)):
        if text == "@model":
            if header.get("type", "").upper() != "MDP":
                raise ModelError(f"Its @type is {header.get('type')!r}. Only an MDP can be read.")
            if header.get("parameters") or "interval" in header.get("value_type", ""):
                raise ModelError("It has parameters or intervals. Export the model again with plain numbers.")
            return header, lines[row + 1 :]
        if text.startswith("@"):
            key, _, text = text[1:].partition(":")
        if not key or key == "placeholders":
            raise lines.fault(row, "the header of a DRN file with plain numbers was expected, such as '@type: MDP'.")
        header[key] = f"{header.get(key, '')} {text}".strip()
    raise damaged("it has no line '@model'")


def _count(header: dict[str, str], key: str) -> int:
    text = header.get(key, "")
    if not text.isdecimal() or len(text) > 100:
        raise ModelError(f"Its @{key} is {text[:40]!r}. It must be a whole number.")
    return int(text)


def _outline(body: Lines) -> tuple[Lines, Lines, Lines, Ints, Ints]:
    """The lines of states, actions and transitions, each action's state, and each action's range of transitions."""
    is_state, is_action = (body.frame["text"].str.starts_with(word) for word in ("state", "action"))
    state_rows, action_rows = (flags.arg_true().to_numpy().astype(np.int64) for flags in (is_state, is_action))
    if len(body) and not is_state[0]:
        raise body.fault(0, "the line 'state 0' was expected.")
    for row in state_rows[~np.append(is_action.to_numpy(), False)[state_rows + 1]][:1]:
        raise body.fault(row, "no action follows the state. If the file is whole, give the state one.")
    state = np.searchsorted(state_rows, action_rows) - 1
    transitions = body.where(~(is_state | is_action))
    indptr = np.append(action_rows - np.arange(len(action_rows)) - state - 1, len(transitions))
    states = body.where(is_state).split(" ", "keyword", "name", "rest")
    actions = body.where(is_action).split("[", "name", "rest")
    actions = actions.cut(name=pl.col("name").str.strip_prefix("action").str.strip_chars(), rest="[" + pl.col("rest"))
    transitions = transitions.split(":", "target", "probability")
    stripped = {field: pl.col(field).str.strip_chars() for field in ("target", "probability")}
    return states, actions, transitions.cut(**stripped), state, indptr


def _rewards(lines: Lines, chosen: int, count: int) -> Floats:
    """One entry of each line's list in brackets; zero where a line has no list."""
    rest = pl.col("rest")
    listed = rest.str.splitn("]", 2).struct[0].str.strip_prefix("[")
    lines = lines.cut(reward=pl.when(rest.str.starts_with("[")).then(listed).otherwise(pl.lit(",".join("0" * count))))
    for row in (lines.frame["reward"].str.count_matches(",", literal=True) != count - 1).arg_true()[:1]:
        raise lines.fault(row, f"{count} rewards were expected in the brackets, one for each name in @reward_models.")
    return lines.cut(reward=pl.col("reward").str.splitn(",", count).struct[chosen].str.strip_chars()).reals("reward")
