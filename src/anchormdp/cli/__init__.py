"""The command line: arguments in, text out. Modules here import NumPy only once a command runs."""

import atexit
import gc
from collections.abc import Sequence
from typing import Annotated

import typer

from anchormdp import __version__
from anchormdp.cli import limits, rules, runs, tools
from anchormdp.cli.failures import reported
from anchormdp.cli.options import with_groups

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _command in (
    *(runs.solve, runs.learn, runs.evaluate, runs.compare),
    *(limits.tradeoff, rules.simplify, rules.tune),
    *(tools.inspect, tools.verify, tools.convert, tools.reproduce),
):
    app.command()(with_groups(reported(_command)))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"anchormdp {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Certified policies for Markov decision processes, from a model or a simulator.

    Exit status: 0 converged, 1 not converged, 2 bad input.
    """


def main(arguments: Sequence[str] | None = None) -> None:
    atexit.register(gc.freeze)  # collecting Numba's objects at exit would take a fifth of a small command's time
    app(arguments, prog_name="anchormdp")
