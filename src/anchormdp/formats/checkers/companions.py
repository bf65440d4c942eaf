"""Finding the files that belong to a .tra file, in a folder that may hold other exports too."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from anchormdp.core.errors import ModelError
from anchormdp.formats.reading import unpacked_name

_KINDS = dict.fromkeys(("srew", "rews", "state.rew", "sta.rew"), "state")
_KINDS |= dict.fromkeys(("trew", "rewi", "trans.rew", "tra.rew"), "transition")
_REWARD_FILE = re.compile(rf"(.+?)\.({'|'.join(map(re.escape, _KINDS))}|rew)", re.IGNORECASE)
_TAG = re.compile(r"[0-9]*|\.[^.]+")


class RewardFile(NamedTuple):
    path: Path
    kind: str  # "state" or "transition"
    tag: str  # what its name adds to the model's: nothing, a number such as "2", or a name such as ".time"


class Folder:
    """The files beside a .tra file. One that is there both plain and compressed is read plain."""

    def __init__(self, path: Path) -> None:
        self.stem = unpacked_name(path).stem
        self.files = {unpacked_name(other).name: other for other in sorted(path.parent.iterdir(), reverse=True)}
        self.exports = {self.stem} | {name[:-4] for name in self.files if name.lower().endswith(".tra")}
        self.rewards = [match for name in self.files if (match := _REWARD_FILE.fullmatch(name))]

    def companion(self, suffix: str) -> Path | None:
        """Return the model's file with this suffix, if there is one."""
        return self.files.get(self.stem + suffix) or self.files.get(self.stem + suffix.upper())

    def reward_files(self) -> list[RewardFile]:
        """Return the model's own reward files, the numbered ones in order."""
        found = []
        for match in self.rewards:
            name, base, suffix = match[0], match[1], match[2].lower()
            if not base.startswith(self.stem) or self.stem not in (claimants := self._claimants(base)):
                continue
            for other in claimants[1:]:
                if self.stem in (claimants[0], other) and self._is_missed(other, base):
                    raise ModelError(
                        f"{name} could belong to {other}.tra or to {claimants[0]}.tra. Give each export its own folder."
                    )
            if claimants[0] != self.stem:
                continue
            if suffix not in _KINDS:
                raise ModelError(f"{name} does not say what it rewards. End its name in .state.rew or .trans.rew.")
            found.append(RewardFile(self.files[name], _KINDS[suffix], base.removeprefix(self.stem)))
        return sorted(found, key=lambda file: (int(file.tag) if file.tag.isdecimal() else 0, file.tag, file.kind))

    def _claimants(self, base: str) -> list[str]:
        """Return the exports that could have written a reward file of this name. The first, the longest, owns it."""
        prefixes = (base[:length] for length in range(len(base), 0, -1))
        return [stem for stem in prefixes if stem in self.exports and _TAG.fullmatch(base.removeprefix(stem))]

    def _is_missed(self, stem: str, base: str) -> bool:
        """Return whether an export's own numbered reward files leave a gap for `base`. PRISM numbers two or more."""
        own = (match[1] for match in self.rewards if self._claimants(match[1])[:1] == [stem])
        numbers = [int(tag) for other in own if (tag := other.removeprefix(stem)).isdecimal()]
        tag = base.removeprefix(stem)
        return bool(numbers) and tag.isdecimal() and int(tag) <= max(2, *numbers)
