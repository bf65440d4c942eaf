"""Running a user's Python file, and finding its lines in a traceback."""

import re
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
    exec(compile(path.read_bytes(), module.__file__, "exec", dont_inherit=True), vars(module))
    cloudpickle.register_pickle_by_value(module)  # workers cannot import it
    return vars(module)


def place_in_script(error: BaseException) -> str | None:
    """The file and line of the user's own code that an error, or its cause, last passed through."""
    if error.__cause__ and (place := place_in_script(error.__cause__)):
        return place
    scripts = [module for name, module in sys.modules.copy().items() if name.startswith(_PREFIX)]
    # A worker process sends its traceback as text, and knows the function's name but not its file.
    text = "".join(traceback.format_exception(error, chain=False))
    for file, line, function in reversed(re.findall(r'File "(.+)", line (\d+)(?:, in (\w+))?', text)):
        for script in scripts:
            if file == script.__file__ or (file.startswith("<dynamic") and hasattr(script, function)):
                return f"{script.__file__}, line {line}"
    return None
