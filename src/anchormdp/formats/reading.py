"""What every reader shares: the options, the limits on size, and the way that a bad file is reported."""

from __future__ import annotations

import codecs
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import ZipFile

from anchormdp.core.archive import check_members
from anchormdp.core.arrays import Ints
from anchormdp.core.checks import check_count
from anchormdp.core.errors import ModelError, did_you_mean

if TYPE_CHECKING:
    from anchormdp.model.terminal import TerminalStates

MAX_STATES = 2**31 - 1
_ALWAYS_UNPACKED = 2**29
_MOST_UNPACKED = 2**36
_MOST_EXPANSION = 200


@dataclass(frozen=True)
class Options:
    """The arguments of `load`."""

    reward: str | int | None = None
    minimize: bool | None = None
    normalize: bool = False
    encoding: str = "utf-8"
    decimal: str | None = None
    sheet: str | None = None
    max_bytes: int | None = None
    terminal: TerminalStates | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ModelError(f"decimal is {self.decimal!r}. It must be '.' or ','.")
        if self.max_bytes is not None:
            check_count("max_bytes", self.max_bytes)
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise ModelError(f"There is no encoding {self.encoding!r}. Usual are utf-8, cp1252 and utf-16.") from None

    def costs(self, in_file: bool) -> bool:
        """Return whether the amounts are costs: as the caller says, or else as the file does."""
        return in_file if self.minimize is None else bool(self.minimize)

    def choose_reward(self, names: Sequence[str], numbers: Sequence[str] = ()) -> int | None:
        """Return the place of the reward structure chosen by name or number (from 1), or None if none is."""
        numbers = numbers or [str(place + 1) for place in range(len(names))]
        shown = ", ".join(repr(name) if name else number for name, number in zip(names, numbers, strict=True))
        if self.reward is None:
            return None
        for known in (names, numbers):
            if known.count(str(self.reward)) > 1:
                raise ModelError(
                    f"reward={self.reward!r} fits several of the structures {shown}. Choose one otherwise."
                )
            if str(self.reward) in known:
                return known.index(str(self.reward))
        offer = f"It has {shown}.{did_you_mean(self.reward, names)}" if names else "It has none to choose from."
        raise ModelError(f"The model has no reward structure {self.reward!r}. {offer}")

    def check_unpacked(self, size: int, path: Path) -> None:
        """Refuse a compressed file that would unpack to `size` bytes, if that is past the limit."""
        packed = path.stat().st_size
        limit = self.max_bytes or max(min(_MOST_EXPANSION * packed, _MOST_UNPACKED), _ALWAYS_UNPACKED, packed)
        if size > limit:
            raise ModelError(
                f"Its {packed:,} bytes unpack to {size:,} or more, past the limit of {int(limit):,}. "
                "If you trust the file, raise the limit with max_bytes=."
            )


def check_states(declared: int) -> None:
    """Refuse a declared number of states that no model can have."""
    if not 1 <= declared <= MAX_STATES:
        raise ModelError(f"It declares {declared:,} states. A model has at least 1, and the limit is {MAX_STATES:,}.")


def check_declared(what: str, declared: int, found: int) -> None:
    """Refuse a file that holds fewer or more of something than its header says."""
    if declared != found:
        raise damaged(f"it declares {declared:,} {what} but holds {found:,}")


def check_range(name: str, numbers: Ints, stop: int) -> None:
    """Refuse an array unless it lists whole numbers from 0 up to `stop`, exclusive."""
    if numbers.ndim != 1 or numbers.dtype.kind not in "iu":
        raise damaged(f"{name!r} is not a list of whole numbers")
    for end in (int(numbers.min()), int(numbers.max())) if len(numbers) else ():
        if not 0 <= end < stop:
            raise damaged(f"{name!r} holds {end}, outside 0 to {stop - 1}")


def check_pointers(name: str, pointers: Ints, count: int, total: int) -> None:
    """Refuse an array unless it cuts `total` items into `count` consecutive ranges."""
    check_range(name, pointers, total + 1)
    if len(pointers) != count + 1 or pointers[0] != 0 or pointers[-1] != total or (pointers[1:] < pointers[:-1]).any():
        raise damaged(f"{name!r} does not rise from 0 to {total:,} in {count:,} steps")


def damaged(cause: object) -> ModelError:
    return ModelError(f"The file is damaged or cut short: {str(cause).rstrip('.')}. Write or copy it again.")


@contextmanager
def library_errors(*kinds: type[BaseException]) -> Iterator[None]:
    """Report these errors, which a parser raises on bad bytes, as a damaged file."""
    try:
        yield
    except (ModelError, MemoryError):
        raise
    except kinds as error:
        first_line = str(error).partition("\n")[0][:200] or type(error).__name__
        raise damaged(f"it lacks {first_line}" if isinstance(error, KeyError) else first_line) from error


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Put the file's name before any complaint about it. A file that cannot be opened raises OSError."""
    path.open("rb").close()
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error.__cause__
    except MemoryError:
        raise ModelError(f"{path}: There is not enough memory to read it. Use a machine with more.") from None


def unpacked_name(path: Path) -> Path:
    """Return the path without a final .gz or .xz."""
    return path.with_suffix("") if path.suffix.lower() in (".gz", ".xz") else path


@contextmanager
def open_zip(path: Path, options: Options) -> Iterator[ZipFile]:
    """Open an .npz file or a workbook, if its members are within the limit on size."""
    with library_errors(Exception), ZipFile(path) as archive:  # bad bytes raise a dozen unrelated types
        options.check_unpacked(sum(member.file_size for member in archive.infolist()), path)
        check_members(archive, path.stat().st_size)
        yield archive
