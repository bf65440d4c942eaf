"""The manual's examples run. The blocks of one page share a process, in a folder with a copy of examples/."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
by_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def fenced(page, languages):
    """The page's lines, blank outside the blocks of these languages, so that line numbers stay true."""
    language = None
    for line in page.read_text("utf-8").splitlines():
        if line.startswith("```"):
            language = line[3:].strip() if language is None else None
        yield line if language in languages and not line.startswith("```") else ""


def commands(page):
    text = "\n".join(fenced(page, {"sh", "bash", "shell", "console"})).replace("\\\n", "")
    for line in re.findall(r"(?:^|\$ |&& |bin/)anchormdp ([^|>&\n]*)", text, re.MULTILINE):
        yield shlex.split(line, comments=True)


def can_run(arguments, folder):
    """Whether the command's file is there, and it needs neither a cluster, a GPU nor minutes."""
    return len(arguments) > 1 and (folder / arguments[1]).is_file() and not {"--scheduler", "cuda"} & set(arguments)


def run_python(folder, *arguments):
    environment = os.environ | {"MPLBACKEND": "agg"}
    return subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)


@by_page
def test_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "page.py").write_text("\n".join(fenced(page, {"python"})), "utf-8")
    done = run_python(tmp_path, "page.py")
    assert done.returncode == 0, done.stderr
    for arguments in commands(page):
        # Where a command cannot run here, --help still checks its name and options.
        done = run_python(
            tmp_path, "-m", "anchormdp", *arguments, *([] if can_run(arguments, tmp_path) else ["--help"])
        )
        limited = any(argument.startswith("--max-") for argument in arguments)
        assert done.returncode in ((0, 1) if limited else (0,)), f"{shlex.join(arguments)}\n{done.stderr}"


@by_page
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.S))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_has_every_public_name():
    import anchormdp

    text = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in anchormdp.__all__ if not re.search(rf"`{name}\b", text)] == []
