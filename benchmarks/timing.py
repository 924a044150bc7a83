"""The clocks that the benchmarks share."""

import statistics
import time
from collections.abc import Callable, Iterable
from itertools import tee

import torch


def timed[T](call: Callable[[], T]) -> tuple[T, float]:
    """What `call` returns, and how long it took."""
    began, result = time.perf_counter(), call()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return result, time.perf_counter() - began


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    """The median time of `call`."""
    return statistics.median(timed(call)[1] for _ in range(repeats))


def by_turns(calls: Iterable[Callable[[], object]], repeats: int = 1) -> list[float]:
    """The median time of each. Seven turns spread a busy spell of the machine over them all."""
    turns = [[seconds(call, repeats) for call in each] for each in tee(calls, 7)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]
