"""Wall times."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

REPEAT_SECONDS, MAX_REPEATS = 1.5, 30


def time_call(function: Callable, *arguments: Any, **options: Any) -> tuple[float, Any]:
    started = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - started, result


def time_median(function: Callable, *arguments: Any) -> tuple[float, Any]:
    """The median of as many calls as start within 1.5 seconds."""
    runs: list[tuple[float, Any]] = []
    while len(runs) < MAX_REPEATS and sum(seconds for seconds, _ in runs) < REPEAT_SECONDS:
        runs.append(time_call(function, *arguments))
    return sorted(seconds for seconds, _ in runs)[len(runs) // 2], runs[-1][1]


def time_interleaved(functions: list[Callable], seconds: float, min_rounds: int = 3) -> list[float]:
    return run_interleaved([partial(time_call, function) for function in functions], seconds, min_rounds)


def run_interleaved(runs: list[Callable[[], tuple[float, Any]]], seconds: float, min_rounds: int = 3) -> list[float]:
    """The median of the seconds that each run reports. Interleaving exposes all to the same machine load."""
    rounds: list[list[float]] = []
    while len(rounds) < min_rounds or (len(rounds) < MAX_REPEATS and sum(map(sum, rounds)) < seconds):
        rounds.append([run()[0] for run in runs])
    return [median(times) for times in zip(*rounds, strict=True)]
