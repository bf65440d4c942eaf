"""What is being optimised."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from anchormdp.core.checks import check_choice, check_count, check_number
from anchormdp.core.errors import ModelError

Sojourn: TypeAlias = Literal["exponential", "fixed"]


@dataclass(frozen=True)
class Criterion:
    """The long-run average, unless a discount, a discount rate or a horizon is given."""

    discount: float | None = None
    discount_rate: float | None = None
    horizon: int | None = None
    sojourn: Sojourn | None = None  # the law of semi-Markov durations, for discounting
    minimize: bool = False

    def __post_init__(self) -> None:
        if self.discount is not None:
            discount = check_number("discount", self.discount, "between 0 and 1", lambda x: 0 <= x <= 1)
            object.__setattr__(self, "discount", discount)
        if self.discount_rate is not None:
            object.__setattr__(self, "discount_rate", check_number("discount_rate", self.discount_rate))
            if self.discount is not None or self.horizon is not None:
                raise ModelError("discount_rate cannot be combined with discount or horizon. Give one of them.")
        if self.horizon is not None:
            object.__setattr__(self, "horizon", check_count("horizon", self.horizon))
        if self.sojourn is not None:
            check_choice("sojourn", self.sojourn, get_args(Sojourn))

    @property
    def kind(self) -> Literal["average", "discounted", "total", "finite"]:
        if self.horizon is not None:
            return "finite"
        if self.discount is None and self.discount_rate is None:
            return "average"
        return "total" if self.discount == 1 else "discounted"

    @property
    def sign(self) -> float:
        """Methods always maximise: they see the user's numbers times this."""
        return -1.0 if self.minimize else 1.0

    def __str__(self) -> str:
        amount = "cost" if self.minimize else "reward"
        discounting = f"rate {self.discount_rate}" if self.discount_rate else f"discount {self.discount}"
        if self.kind == "finite":
            remark = "" if self.discount in (None, 1) else f" ({discounting})"
            return f"total {amount} over {self.horizon} steps{remark}"
        if self.kind == "discounted":
            return f"discounted {amount} ({discounting})"
        return f"long-run average {amount}" if self.kind == "average" else f"total {amount}"
