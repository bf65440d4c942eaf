import pytest
from sample_models import TABLE

import anchormdp as am


@pytest.fixture
def write(tmp_path):
    """Writes text to a named file, with its line ends as they are, and gives the path."""

    def write(text, name="model.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.fixture
def machine(write):
    return am.load(write(TABLE, "machine.csv"))
