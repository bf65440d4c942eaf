"""Timing and reporting, shared by the benchmarks."""

import time


def timed(function, repeats=1):
    """The last result, and the least of the times."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - began)
    return result, min(seconds)


def best_time(function, repeats=3):
    return timed(function, repeats)[1]


def report(figure, value, most=None, least=None, detail=""):
    """One line: the figure, its target if it has one, and whether that is met."""
    verdict = ""
    if most is not None:
        verdict = f"at most {most:<4g} {'met' if value <= most else 'MISSED'}"
    elif least is not None:
        verdict = f"at least {least:<4g} {'met' if value >= least else 'MISSED'}"
    print(f"{figure:<62}{value:>9.3g}   {verdict:<22}{detail}", flush=True)
