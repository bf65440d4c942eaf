"""Reading the keywords that several verbs share."""

from collections.abc import Callable
from typing import TypeAlias

from anchormdp.core.errors import ModelError
from anchormdp.core.monitor import Progress

ProgressOption: TypeAlias = bool | Callable[[Progress], object] | None

ON_A_MODEL = "a known model, whose policies are evaluated without sampling. Leave it out"
ON_SAMPLES = "a simulator, or to sampling a model. Leave it out, or use solve or evaluate on a model"


def refuse(reason: str, **keywords: object) -> None:
    """Raise ModelError if any of these keywords was given. `reason` is `ON_A_MODEL` or `ON_SAMPLES`."""
    for name, value in keywords.items():
        if value is not None:
            raise ModelError(f"{name}= does not apply to {reason}.")
