"""Synthetic traces, and the outside things that some tests need."""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("KINETRACE_SHARED", ROOT.parent / "shared")).resolve()

Event = dict[str, Any]


def missing(reason: str) -> NoReturn:
    if os.environ.get("KINETRACE_REQUIRE_ALL") == "1":
        pytest.fail(reason)
    pytest.skip(reason)


def program(name: str) -> str:
    return shutil.which(name) or missing(f"needs {name} on the PATH")


def library(name: str) -> ModuleType:
    return importlib.import_module(name) if importlib.util.find_spec(name) else missing(f"needs {name}")


def shared(pattern: str) -> Path:
    """Find a file of the reference material. That cannot be installed, so a clone without it always skips."""
    if not SHARED.exists():
        reason = "needs the reference material (set KINETRACE_SHARED)"
        if path := os.environ.get("KINETRACE_SKIP_LOG"):
            with open(path, "a") as log:
                print(f"{os.environ['PYTEST_CURRENT_TEST'].rsplit(' ', 1)[0]}: {reason}", file=log)
        pytest.skip(reason)
    found = min(SHARED.glob(pattern), default=None)
    return found or missing(f"the reference material lacks {pattern}")


def script(number: str) -> ModuleType:
    """Import one of the scripts that kinetrace replaces, leaving no bytecode beside it."""
    path = shared(f"reference/{number}_*.py")
    module = sys.modules[path.stem] = ModuleType(path.stem)
    exec(compile(path.read_text(), path, "exec"), vars(module))
    return module


def output(*command: Any, **options: Any) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def span(cat: str, name: str, ts: float, dur: float, args: Event, tid: int = 1, pid: int = 100) -> Event:
    return {"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args}


def launch(ts: float, correlation: int, name: str = "cudaLaunchKernel") -> Event:
    return span("cuda_runtime", name, ts, 2, {"correlation": correlation, "External id": correlation})


def kernel(ts: float, dur: float, correlation: int, name: str = "k", node: int = 0, stream: int = 7) -> Event:
    args = {"device": 0, "stream": stream, "correlation": correlation, "External id": correlation}
    return span("kernel", name, ts, dur, {**args, "graph node id": node}, tid=stream, pid=0)


def steps(kernel_us: int = 100, name: str = "gemm") -> list[Event]:
    """Return four steps, each of one op with one kernel."""
    events = []
    for n in range(1, 5):
        start = n * (kernel_us + 20)
        events += [
            span("user_annotation", f"ProfilerStep#{n}", start, kernel_us + 20, {}),
            span("cpu_op", "aten::mm", start + 1, 6, {"External id": n, "Input Dims": [[2, 3], [3, 4]]}),
            launch(start + 2, n),
            kernel(start + 10, kernel_us, n, name),
        ]
    return events


def write(name: str, events: list[Event], **header: Any) -> str:
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps({**header, "traceEvents": events}))
    return name


def _topology(graph: int, *types: str) -> Event:
    """Return what get_graph_data() would for a chain of nodes."""
    nodes = [
        {"index": i, "node_type": kind, "tools_id": graph << 32 | i, "dependencies": [i - 1] if i else []}
        for i, kind in enumerate(types)
    ]
    return {"exec_graph_id": graph, "nodes": nodes}


class Graph:
    """A stand-in for torch.cuda.CUDAGraph, which needs a GPU."""

    def __init__(self, graph: int, *types: str) -> None:
        self.data = _topology(graph, *types)
        self._recorded_exec_ids: set[int] = set()

    def get_graph_data(self) -> Event:
        return self.data
