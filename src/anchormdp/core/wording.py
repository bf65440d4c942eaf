"""Counts, durations and labels as messages write them."""

from collections.abc import Iterable


def count(number: int, noun: str) -> str:
    """Return a number with its noun, such as '1 state', '12,000 samples' or '1.8e+14 samples'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}" if number < 10**12 else f"{number:.3g} {noun}s"


def time_span(seconds: float) -> str:
    """Return a duration in the largest unit of which it holds at least two."""
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s"


def printable(label: object, longest: int | None = None) -> str:
    """Return a label as text with its control characters written out, so that a label cannot steer a terminal."""
    if isinstance(label, tuple) and hasattr(label, "_fields"):  # a named tuple reads better without its type
        label = ", ".join(f"{name}={part}" for name, part in zip(label._fields, label, strict=True))
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(label))
    return text if longest is None or len(text) <= longest else text[: longest - 3] + "..."


def kind_of(thing: object) -> str:
    """Return the name of a thing's type with its article, such as 'a list', 'an Environment' or 'an MDP'."""
    name = type(thing).__name__
    spelt_out = name[:2].isupper() or name == "ndarray"
    return f"{'an' if name[0].lower() in ('aefhilmnorsx' if spelt_out else 'aeio') else 'a'} {name}"


def listed(names: Iterable[object]) -> str:
    """Return names in quotes, with commas between them."""
    return ", ".join(map(repr, names))
