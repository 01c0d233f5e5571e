"""Asks CUDA and CUPTI about graphs directly, which works before PyTorch 2.14 and driver 13.1."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, byref, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import torch

NODE_TYPES = {0: "kernel", 1: "memcpy", 2: "memset", 5: "empty", 6: "wait_event", 7: "event_record"}
MEMSET, RUNTIME, CUDA_EVENT, SYNCHRONIZATION = 2, 5, 36, 38
# The layouts of CUpti_ActivityMemset4 and CUpti_ActivityCudaEvent2 in CUDA 13.
LAYOUTS = {
    MEMSET: ("<16xQQI4xII16xQ", "start end device stream correlation node"),
    CUDA_EVENT: (
        "<4xI4xII4xI12xQQ",
        "correlation_id stream_id event_id device_id start_ns cuda_event_sync_id",
    ),
}


@cache
def library(name: str) -> ctypes.CDLL:
    """Returns the copy that PyTorch has loaded."""
    mapped = Path("/proc/self/maps").read_text().split()
    return ctypes.CDLL(next(word for word in mapped if f"/{name}.so" in word))


def call(function: str, *args: Any) -> None:
    if status := getattr(library("libcupti" if function.startswith("cupti") else "libcudart"), function)(
        *args
    ):
        raise RuntimeError(f"{function} returned {status}")


def result(kind: Any, function: str, *args: Any) -> int:
    value = kind()
    call(function, *args, byref(value))
    return int(value.value)


def nodes(graph: int) -> dict[int, str]:
    """Returns the type of each node, by the low half of its id."""
    count = c_size_t(result(c_size_t, "cudaGraphGetNodes", c_void_p(graph), None))
    handles = (c_void_p * count.value)()
    if count.value:
        call("cudaGraphGetNodes", c_void_p(graph), handles, byref(count))
    return {
        result(c_uint64, "cuptiGetGraphNodeId", node) & 0xFFFFFFFF: NODE_TYPES[
            result(c_int, "cudaGraphNodeGetType", node)
        ]
        for node in map(c_void_p, handles)
    }


def exec_id(graph: torch.cuda.CUDAGraph) -> int:
    return result(c_uint32, "cuptiGetGraphExecId", c_void_p(graph.raw_cuda_graph_exec()))


def memset(tensor: torch.Tensor) -> None:
    stream = c_void_p(torch.cuda.current_stream().cuda_stream)
    call("cudaMemsetAsync", c_void_p(tensor.data_ptr()), 0, c_size_t(tensor.nbytes), stream)


@contextmanager
def activities() -> Iterator[dict[int, list[dict[str, int]]]]:
    """Collects memsets and event records, by kind. PyTorch's profiler must not be running."""
    found: dict[int, list[dict[str, int]]] = {kind: [] for kind in LAYOUTS}
    buffers = []

    def lend(address: Any, size: Any, most_records: Any) -> None:
        buffers.append((c_uint64 * (1 << 17))())
        address[0], size[0], most_records[0] = ctypes.addressof(buffers[-1]), ctypes.sizeof(buffers[-1]), 0

    def read(_context: int, _stream: int, buffer: int, _size: int, used: int) -> None:
        record = c_void_p()
        while not library("libcupti").cuptiActivityGetNextRecord(
            c_void_p(buffer), c_size_t(used), byref(record)
        ):
            kind = c_int.from_address(record.value or 0).value
            if kind in LAYOUTS:
                layout, names = LAYOUTS[kind]
                values = struct.unpack(layout, ctypes.string_at(record, struct.calcsize(layout)))
                found[kind].append(dict(zip(names.split(), values, strict=True)))

    callbacks = (
        ctypes.CFUNCTYPE(None, POINTER(c_void_p), POINTER(c_size_t), POINTER(c_size_t))(lend),
        ctypes.CFUNCTYPE(None, c_void_p, c_uint32, c_void_p, c_size_t, c_size_t)(read),
    )
    call("cuptiActivityRegisterCallbacks", *callbacks)
    call("cuptiActivityEnableCudaEventDeviceTimestamps", 1)
    kinds = (MEMSET, RUNTIME, CUDA_EVENT, SYNCHRONIZATION)
    for kind in kinds:
        call("cuptiActivityEnable", kind)
    yield found
    torch.cuda.synchronize()
    call("cuptiActivityFlushAll", 1)
    for kind in kinds:
        call("cuptiActivityDisable", kind)
