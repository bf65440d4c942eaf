"""A result's measures, each worked out when it is first asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Generic, TypeVar

from anchormdp.core.errors import did_you_mean

_Result = TypeVar("_Result")


class LazyMeasures(Mapping[str, _Result], Generic[_Result]):
    """A mapping from these names to `find(name)`, so that a run does not pay for the measures that nobody reads."""

    def __init__(self, names: Iterable[str], find: Callable[[str], _Result], origin: tuple[object, ...] = ()) -> None:
        self._names, self._find, self._found = tuple(names), find, dict[str, _Result]()
        self.origin = origin  # the objects that they are worked out from

    def __getitem__(self, name: str) -> _Result:
        if name not in self._names:
            raise KeyError(f"No measure is named {name!r}.{did_you_mean(name, self._names)}")
        if name not in self._found:
            self._found[name] = self._find(name)
        return self._found[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[type, tuple[dict[str, _Result]]]:
        return dict, (dict(self),)  # so that a pickled result does not carry its model or its evidence
