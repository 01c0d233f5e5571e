"""Loops in which the change is a known factor on some kernels or host time, to test `what-if --scale`."""

from __future__ import annotations

import time
from collections.abc import Iterator

import torch
from torch.profiler import record_function

from gpu_cases import Case, Step, registrar

CASES: dict[str, Case] = {}
case = registrar(CASES)


def spin(name: str, ms: float) -> None:
    """Occupies one thread of the GPU, so that streams do not slow each other."""
    with record_function(name):
        torch.cuda._sleep(int(ms * 2e6))


def think(name: str, ms: float) -> None:
    with record_function(name):
        until = time.perf_counter() + ms / 1000
        while time.perf_counter() < until:
            pass


def branches(side_ms: float, main_ms: float) -> Step:
    """Returns a step that forks onto a side stream and joins it again, four times."""
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()

    def step(_: int) -> None:
        for _ in range(4):
            spin("before", 1)
            side.wait_stream(main)
            with torch.cuda.stream(side):
                spin("side", side_ms)
            spin("main", main_ms)
            main.wait_stream(side)

    return step


@case(scale="op:^side$=0.25")
def side_stream(device: str, fixed: bool) -> Iterator[Step]:
    """The main stream becomes the longer branch, so only part of the saving is gained."""
    yield branches(side_ms=1 if fixed else 4, main_ms=2.5)


@case(scale="op:^main$=0.25")
def hidden_stream(device: str, fixed: bool) -> Iterator[Step]:
    """The wait for the side stream delays nothing until the main one is faster."""
    yield branches(side_ms=2.5, main_ms=1 if fixed else 4)


@case(scale="op:^layer$=0.25")
def host_takes_over(device: str, fixed: bool) -> Iterator[Step]:
    def step(_: int) -> None:
        for _ in range(10):
            think("python", 1)
            spin("layer", 0.5 if fixed else 2)

    yield step


@case(scale="host:^python$=0.25")
def gpu_takes_over(device: str, fixed: bool) -> Iterator[Step]:
    def step(_: int) -> None:
        for _ in range(10):
            think("python", 0.5 if fixed else 2)
            spin("layer", 1)
        torch.cuda.synchronize()

    yield step


@case(scale="op:^layer$=0.5")
def full_queue(device: str, fixed: bool) -> Iterator[Step]:
    """The host runs into the limit of the launch queue, and its launches wait."""

    def step(_: int) -> None:
        with record_function("layer"):
            for _ in range(600):
                torch.cuda._sleep(50_000 if fixed else 100_000)

    yield step
