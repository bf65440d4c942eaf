"""When a run may stop."""

from __future__ import annotations

from dataclasses import dataclass, replace

from anchormdp.core.checks import check_count, check_number


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The accuracy that the user asked for, and the effort that they allow. None leaves each to the defaults."""

    tol: float | None = None
    max_loss: float | None = None
    max_iterations: int | None = None
    max_samples: int | None = None
    max_seconds: float | None = None

    def __post_init__(self) -> None:
        for name, given in vars(self).items():
            if given is not None:
                check = check_count if name in ("max_iterations", "max_samples") else check_number
                object.__setattr__(self, name, check(name, given))

    def on_gap_alone(self) -> Limits:
        """Return the limits for a method whose only bound on the loss is the gap."""
        if self.max_loss is None:
            return self
        return replace(self, tol=min(self.max_loss, self.tol or self.max_loss), max_loss=None)
