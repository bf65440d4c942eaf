"""Optional dependencies."""

from importlib import import_module
from types import ModuleType

from anchormdp.core.errors import MissingExtra


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the extra that brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f'This needs {error.name}, which is not installed. In a clone of anchormdp, run: pip install ".[{extra}]"'
        ) from error
