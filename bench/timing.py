"""Time per call over rotating sets of inputs, with the outputs kept alive."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

RUNS = 5


def _lasts_long(function: Callable[..., Any], inputs: Sequence[Any]) -> bool:
    """Whether one call takes so long that the state of the cache is nothing beside it."""
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    function(*inputs)
    stop.record()
    stop.synchronize()
    return bool(start.elapsed_time(stop) > 5)


def on_gpu(function: Callable[..., Any], sets: Sequence[Sequence[Any]]) -> float:
    """Microseconds of device time, from replaying a graph of the calls."""
    function(*sets[0])
    if _lasts_long(function, sets[0]):
        sets = sets[:1]
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        graph.capture_begin()
        outputs = [function(*inputs) for inputs in sets]
        graph.capture_end()
        events = [torch.cuda.Event(enable_timing=True) for _ in range(RUNS + 1)]
        # The first replays keep the device busy while the host queues the timed ones.
        graph.replay()
        for event in events:
            graph.replay()
            event.record()
    torch.cuda.synchronize()
    return statistics.median(map(torch.cuda.Event.elapsed_time, events, events[1:])) * 1e3 / len(outputs)  # type: ignore[no-any-return]


def on_cpu(function: Callable[..., Any], sets: Sequence[Sequence[Any]]) -> float:
    """Microseconds on the clock, allocation of the results included."""
    function(*sets[0])
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        outputs = [function(*inputs) for inputs in sets]
        times.append((time.perf_counter() - start) * 1e6 / len(outputs))
        del outputs
    return statistics.median(times)
