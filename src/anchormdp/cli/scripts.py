"""Running a user's Python file, and finding its lines in a traceback."""

import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

_PREFIX = "anchormdp_script_"


def run_script(path: Path) -> dict[str, Any]:
    """The names that the file defines. It may import the files beside it, and its `__main__` block does not run."""
    import cloudpickle

    module = ModuleType(_PREFIX + path.stem.replace(".", "_"))
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.resolve().parent))
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    cloudpickle.register_pickle_by_value(module)  # workers cannot import it
    return vars(module)


def place_in_script(error: BaseException) -> str | None:
    """The file and line of the user's own code that an error, or its cause, last passed through."""
    if error.__cause__ and (place := place_in_script(error.__cause__)):
        return place
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}" if error.filename else "The Python file"
    places = [
        f"{frame.f_code.co_filename}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith(_PREFIX)
    ]
    return places[-1] if places else None
