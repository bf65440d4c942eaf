"""Running a user's Python file, and finding its lines in a traceback."""

import os
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

_PREFIX = "anchormdp_script_"


def run_script(path: Path, opened: set[str]) -> dict[str, Any]:
    """Return the names that the file defines, and add to `opened` the files that it reads through Python.

    It may import the files beside it, and its `__main__` block does not run.
    """
    import cloudpickle

    def note_read(event: str, arguments: tuple[Any, ...]) -> None:
        if running and event == "open" and not isinstance(arguments[0], int) and not arguments[2] & os.O_WRONLY:
            opened.add(os.path.abspath(os.fsdecode(arguments[0])))

    module = ModuleType(_PREFIX + path.stem.replace(".", "_"))
    module.__file__ = str(path)
    sys.modules.pop(module.__name__, None)  # so that the latest script comes last
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.resolve().parent))
    running = True
    sys.addaudithook(note_read)  # a hook cannot be removed, so it is switched off
    try:
        exec(compile(path.read_bytes(), module.__file__, "exec", dont_inherit=True), vars(module))
    finally:
        running = False
    cloudpickle.register_pickle_by_value(module)  # workers cannot import it
    return vars(module)


def place_in_script(error: BaseException) -> str | None:
    """Return the file and line of the user's own code that an error, or its cause, last passed through."""
    if error.__cause__ and (place := place_in_script(error.__cause__)):
        return place
    scripts = [module for name, module in sys.modules.copy().items() if name.startswith(_PREFIX)]
    # A worker process sends its traceback as text, and knows the function's name but not its file.
    text = "".join(traceback.format_exception(error, chain=False))
    for file, line, function in reversed(re.findall(r'File "(.+)", line (\d+)(?:, in (\w+))?', text)):
        for script in reversed(scripts):
            if file == script.__file__ or (file.startswith("<dynamic") and hasattr(script, function)):
                return f"{script.__file__}, line {line}"
    return None
