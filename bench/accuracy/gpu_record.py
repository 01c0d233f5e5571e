"""Times and records a Case before and after its fix."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from pathlib import Path

import torch

from gpu_cases import Case, Step

WARM_UP = 6


class Mark:
    """The moment at which a device gets this far. Making one adds no sync to the loop or its trace."""

    def __init__(self, device: str) -> None:
        self.host_ms, self.event = 1000 * time.perf_counter(), None
        if device != "cpu":
            self.event = torch.cuda.Event(enable_timing=True)
            self.event.record()

    def ms_since(self, start: Mark) -> float:
        if self.event is None or start.event is None:
            return self.host_ms - start.host_ms
        self.event.synchronize()
        return float(start.event.elapsed_time(self.event))


def run(step: Step, device: str, warm_up: int, steps: int, advance: Callable[[], None]) -> tuple[Mark, Mark]:
    for number in range(-warm_up, 0):
        step(number)
        advance()
    start = Mark(device)
    for number in range(steps):
        if number > 0:
            advance()
        step(number)
    return start, Mark(device)


def plain_ms(case: Case, device: str, fixed: bool) -> float:
    with case.loop(device, fixed) as step:
        start, end = run(step, device, WARM_UP, case.steps, lambda: None)
        return end.ms_since(start) / case.steps


def profiled_ms(case: Case, device: str, fixed: bool, trace: Path) -> float:
    warm_up, steps = (WARM_UP if fixed else 0, 1) if case.cold else (WARM_UP, case.steps)
    activities = [torch.profiler.ProfilerActivity.CPU]
    if device != "cpu":
        activities.append(torch.profiler.ProfilerActivity.CUDA)
    schedule = torch.profiler.schedule(wait=0, warmup=warm_up, active=steps, repeat=1)
    with case.loop(device, fixed) as step:
        with torch.profiler.profile(activities=activities, schedule=schedule, **case.profiler) as profile:
            start, end = run(step, device, warm_up, steps, profile.step)
        profile.export_chrome_trace(str(trace))
        return end.ms_since(start) / steps


def record(case: Case, device: str, folder: Path) -> None:
    """Writes before.json.gz, after.json.gz, and their steps' times in times.json."""
    device = "cpu" if case.on_cpu else device
    times: dict[str, float] = {}
    versions = {"before": False, "after": True}
    # Plain runs come first, as CUPTI can slow launches even after a profile has ended.
    if not case.cold:
        times |= {f"plain_{name}_ms": plain_ms(case, device, fixed) for name, fixed in versions.items()}
    for name, fixed in versions.items():
        times[f"{name}_ms"] = profiled_ms(case, device, fixed, folder / f"{name}.json.gz")
    (folder / "times.json").write_text(json.dumps(times))
