"""Records CUDA graphs on any PyTorch, each with a truth that does not come from kinetrace."""

from __future__ import annotations

import contextlib
import json
import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

import gpu_cupti
from product import Kinetrace

REPLAYS, GRAPHS, EVENTS, STREAMS = 4, 6, 8, 3


@contextlib.contextmanager
def profiled(path: Path) -> Iterator[None]:
    with torch.profiler.profile(record_shapes=True) as profile:
        yield
        torch.cuda.synchronize()
    profile.export_chrome_trace(str(path))


def record_capture(folder: Path) -> None:
    """Writes a transformer layer run eagerly, captured and replayed."""
    layer = torch.nn.TransformerEncoderLayer(512, 8, dropout=0, device="cuda", dtype=torch.bfloat16)
    x, graph = torch.randn(256, 8, 512, device="cuda", dtype=torch.bfloat16), torch.cuda.CUDAGraph()
    with torch.no_grad():
        layer(x)
        with profiled(folder / "eager.json.gz"):
            layer(x)
        with profiled(folder / "captured.json.gz"), torch.cuda.graph(graph):
            layer(x)
    with profiled(folder / "replayed.json.gz"):
        graph.replay()


def judge_capture(kinetrace: Kinetrace, folder: Path) -> str:
    def events_by_op(name: str, *flags: str) -> dict[str, int]:
        return {
            row["name"]: row["gpu_events"] for row in kinetrace.tables("ops", folder / name, *flags)["ops"]
        }

    eager = events_by_op("eager.json.gz")
    replayed = events_by_op("replayed.json.gz", "--capture", str(folder / "captured.json.gz"))
    same = sum(min(count, replayed.get(op, 0)) for op, count in eager.items())
    return f"{same} of the eager run's {sum(eager.values())} GPU events have the same op in the replay"


def random_graph(seed: int, events: list[torch.cuda.Event], memory: torch.Tensor) -> torch.cuda.CUDAGraph:
    """Captures the events in order, on streams that are busy for random times, so they fire out of order."""
    choose, graph = random.Random(seed), torch.cuda.CUDAGraph(keep_graph=True)
    with torch.cuda.graph(graph):
        main = torch.cuda.current_stream()
        streams = [main] if seed == 0 else [torch.cuda.Stream() for _ in range(STREAMS)]
        gpu_cupti.memset(memory[:1024])
        for stream in streams:
            stream.wait_stream(main)
        for event in events:
            with torch.cuda.stream(choose.choice(streams)):
                gpu_cupti.memset(memory[: 1 << choose.randrange(16, 30)])
                event.record()
        for stream in streams:
            main.wait_stream(stream)
    graph.instantiate()
    return graph


def record_events(folder: Path) -> None:
    """Each node has an event of its own, so a record's event id says which node made it."""
    memory = torch.empty(1 << 29, dtype=torch.uint8, device="cuda")
    with gpu_cupti.activities() as found:
        events = [torch.cuda.Event(enable_timing=True, external=True) for _ in range(EVENTS)]
        graphs = [random_graph(seed, events, memory) for seed in range(GRAPHS)]
        for graph in graphs * REPLAYS:
            graph.replay()
            torch.cuda.synchronize()
    described: list[dict[str, Any]] = [
        {
            "exec_graph_id": gpu_cupti.exec_id(graph),
            "nodes": [
                {"node_id": node, "node_type": kind}
                for node, kind in gpu_cupti.nodes(graph.raw_cuda_graph()).items()
            ],
        }
        for graph in graphs
    ]
    for name, rows in {"graphs": described, "records": found[gpu_cupti.CUDA_EVENT]}.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    trace = {"traceEvents": list(map(trace_event, found[gpu_cupti.MEMSET]))}
    (folder / "trace.json").write_text(json.dumps(trace))


def trace_event(memset: dict[str, int]) -> dict[str, Any]:
    """PyTorch's profiler cannot run beside our own use of CUPTI, so this writes what it would."""
    args = {key: memset[key] for key in ("device", "stream", "correlation")} | {
        "graph node id": memset["node"]
    }
    place = {"pid": memset["device"], "tid": memset["stream"]}
    time = {"ts": memset["start"] // 1000, "dur": (memset["end"] - memset["start"]) // 1000}
    return {"ph": "X", "cat": "gpu_memset", "name": "Memset (Device)", "args": args, **place, **time}


def judge_events(kinetrace: Kinetrace, folder: Path) -> str:
    """Events were made, and captured, in the order of their ids."""
    graphs, records = folder / "graphs.jsonl", folder / "records.jsonl"
    flags = ["--graphs", str(graphs), "--records", str(records)]
    rows = kinetrace.tables("graph-events", folder / "trace.json", *flags)["records"]
    launches = defaultdict(list)
    for row, record in zip(rows, map(json.loads, records.read_text().splitlines()), strict=True):
        launches[record["correlation_id"]].append((record["event_id"], row["node"], record["start_ns"]))
    right = shuffled = 0
    for launch in launches.values():
        _, nodes, times = map(list, zip(*sorted(launch), strict=True))
        right += None not in nodes and nodes == sorted(set(nodes))
        shuffled += times != sorted(times)
    return f"{right} of {len(launches)} replays have the right nodes; in {shuffled} they fired out of order"


RECORDINGS = {
    "graph_capture": (record_capture, judge_capture),
    "graph_event_order": (record_events, judge_events),
}
