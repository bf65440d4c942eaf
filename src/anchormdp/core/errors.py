"""The errors for bad input, and the hint at a mistyped name that their messages share."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

_MOST_COMPARED = 50_000
_SIGNED_NUMBER = r"(?:(?<!\w)-)?\d+(?:\.\d+)?"
_SYMBOL = r"[^\w\s,.'\"-]|-(?!\w)"  # such as < or +, but not punctuation between words
_WORD = re.compile(rf"{_SIGNED_NUMBER}|[^\W\d_]+|{_SYMBOL}")


class ModelError(ValueError):
    """Bad input. The message names the place, the value found and the remedy.

    Examples
    --------
    >>> import anchormdp as am
    >>> try:
    ...     am.solve(am.gallery.forest(), discount=1.5)
    ... except am.ModelError as error:
    ...     print(error)
    discount is 1.5. It must be ...
    """


class MissingExtra(ImportError):
    """An optional dependency is not installed."""


def is_near_miss(first: object, second: object) -> bool:
    """Return whether two different names look like one name typed in two ways.

    They do if they differ only in case, accents, spacing and punctuation, or by one slip in one word. Names that count
    things off, such as "s1" and "s2" or "lane A" and "lane B", do not.
    """
    return _distance(str(first), str(second)) <= 1 and first != second


def did_you_mean(word: object, known: Iterable[object]) -> str:
    """Return a sentence, with a leading space, that offers the nearest known name. It is empty if none is near."""
    others = (name for name in islice(known, _MOST_COMPARED) if repr(name) != repr(word))
    near = [(distance, name) for name in others if (distance := _distance(str(word), str(name))) <= 2]
    return f" Did you mean {min(near, key=lambda entry: entry[0])[1]!r}?" if near else ""


def _distance(first: str, second: str) -> int:
    """Return 0 for the same words, 1 for one slip in a word, 2 for a word that is cut short, and 3 for all else."""
    ours, theirs = _words(first), _words(second)
    if len(ours) != len(theirs):
        return 0 if _run_together(ours) == _run_together(theirs) else 3
    differing = [sorted(pair, key=len) for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
    if len(differing) != 1:
        return 3 if differing or not ours else 0
    short, long = differing[0]
    if not (short + long).isalpha():
        return 2 if short.lstrip("0") == long.lstrip("0") else 3
    if _one_slip(short, long):
        return 1
    return 2 if long.startswith(short) and 3 * len(short) >= 2 * len(long) >= 8 else 3


def _one_slip(short: str, long: str) -> bool:
    """Return whether one letter is missing, swapped with the next, or wrong, in a word long enough to show it."""
    if len(short) < 3:
        return False
    at = next((k for k, letter in enumerate(short) if letter != long[k]), len(short))
    if len(short) < len(long):
        return short[at:] == long[at + 1 :]
    swapped = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    rhyme = at == 0 and len(short) < 6  # such as "hold" and "fold"
    return swapped or (len(short) > 3 and not rhyme and short[at + 1 :] == long[at + 1 :])


def _run_together(words: Iterable[str]) -> str:
    return "".join(word if word.isalpha() else f" {word} " for word in words)


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    """Return the words, numbers and symbols of a name, without case, accents or invisible characters."""
    if not name.isascii():
        name = "".join(c for c in unicodedata.normalize("NFKD", name) if unicodedata.category(c) not in ("Mn", "Cf"))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z](?![A-Z]))", " ", name)  # "laneA" has two words
    return tuple(word.removesuffix(".0") for word in _WORD.findall(spaced.casefold().lstrip("#")))
