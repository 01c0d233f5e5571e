#!/usr/bin/env python3
"""Record a loop before and after each single-GPU finding's advice, and print predicted against measured gain.

It also records a CUDA graph's labels and event records. Each case runs in a process of its own, so
one that fails or hangs stops no other. Without a GPU, the cases that need one are skipped.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import torch

import gpu_cases
import gpu_graphs
import gpu_models
import gpu_nodes
import gpu_record
import gpu_streams
from product import Kinetrace

CASES = gpu_cases.CASES | gpu_streams.CASES | gpu_models.CASES
NAMES = [*CASES, *gpu_nodes.RECORDINGS, *gpu_graphs.RECORDINGS]
HEADING = f"{'case':20}{'step':>9}{'predicted':>11}{'measured':>10}{'error':>7}{'unprofiled':>12}"


def record_apart(name: str, args: argparse.Namespace, seconds: float) -> None:
    log = args.out / name / "log.txt"
    log.parent.mkdir()
    command = [sys.executable, __file__, str(args.out), "--device", args.device, "--record", name]
    with log.open("w") as output:
        child = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
    try:
        status = child.wait(seconds)
    except subprocess.TimeoutExpired:
        raise RuntimeError(f"stopped after {seconds:.0f} s") from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)  # and with it its loader's and compiler's workers
        child.wait()
    if status != 0:
        last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(f"exit status {status}: {last_line} (see {log})")


def compare(kinetrace: Kinetrace, case: gpu_cases.Case, folder: Path) -> str:
    code = case.code
    times = json.loads((folder / "times.json").read_text())
    before, after = (kinetrace.costs_ms(folder / f"{name}.json.gz") for name in ("before", "after"))
    measured, predicted = times["before_ms"] - times["after_ms"], before.get(code)
    if case.scale:
        predicted = kinetrace.total(folder / "before.json.gz", "--scale", case.scale)["gain_us"] / 1000
    text = f"{times['before_ms']:9.2f}"
    text += f"{predicted:11.2f}" if predicted else f"{'not found' if predicted is None else 'found':>11}"
    text += f"{measured:10.2f}"
    text += f"{predicted / measured - 1:+7.0%}" if predicted and measured > 0 else " " * 7
    if "plain_before_ms" in times:
        text += f"{times['plain_before_ms'] - times['plain_after_ms']:12.2f}"
    if code in after:
        text += "  still found after the fix"
    if others := [other for other in before if other != code]:
        text += f"  also: {', '.join(others)}"
    return text


def run_case(name: str, args: argparse.Namespace, seconds_left: float) -> str:
    if args.device == "cpu" and (name not in CASES or CASES[name].needs_gpu):
        return "skipped: needs a GPU"
    if name in gpu_graphs.RECORDINGS and not importlib.util.find_spec("torch.cuda.graph_annotations"):
        return "skipped: needs PyTorch 2.14"
    if name in gpu_models.CASES and not importlib.util.find_spec("transformers"):
        return "skipped: needs the package transformers"
    if seconds_left <= 0:
        raise RuntimeError("the time was up")
    record_apart(name, args, min(seconds_left, args.case_seconds))
    kinetrace, folder = Kinetrace(args.kinetrace), args.out / name
    if name in CASES:
        return compare(kinetrace, CASES[name], folder)
    if name in gpu_nodes.RECORDINGS:
        return gpu_nodes.RECORDINGS[name][1](kinetrace, folder)
    return gpu_graphs.JUDGES[name](kinetrace, folder)


def run_all(args: argparse.Namespace) -> int:
    deadline, failures = time.monotonic() + args.seconds, 0
    device = "no GPU" if args.device == "cpu" else torch.cuda.get_device_name()
    with (args.out / "results.txt").open("w") as results:

        def say(line: str) -> None:
            for file in (sys.stdout, results):
                print(line, file=file, flush=True)

        say(f"PyTorch {torch.__version__}, {device}. The step and its gains are in milliseconds.\n{HEADING}")
        for name in dict.fromkeys(args.case or NAMES):
            try:
                outcome = run_case(name, args, deadline - time.monotonic())
            except Exception as error:
                outcome, failures = f"failed: {error}", failures + 1
            say(f"{name:20}{outcome}".rstrip())
    return 1 if failures else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder, for the traces, logs and results")
    parser.add_argument("--kinetrace", default="kinetrace", help="the binary")
    parser.add_argument(
        "--device", choices=["cuda", "cpu"], default="cuda" if torch.cuda.is_available() else "cpu"
    )
    parser.add_argument("--case", action="append", choices=NAMES, help="run only this one (repeatable)")
    parser.add_argument("--seconds", type=float, default=1200, help="the limit for all cases together")
    parser.add_argument("--case-seconds", type=float, default=75, help="the limit for each")
    parser.add_argument("--record", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.record in CASES:
        gpu_record.record(CASES[args.record], args.device, args.out / args.record)
    elif args.record in gpu_nodes.RECORDINGS:
        gpu_nodes.RECORDINGS[args.record][0](args.out / args.record)
    elif args.record:
        gpu_graphs.record(args.record, args.out / args.record)
    elif args.out.exists() and any(args.out.iterdir()):
        parser.error(f"{args.out} is not empty")
    else:
        args.out.mkdir(parents=True, exist_ok=True)
        return run_all(args)
    return 0


if __name__ == "__main__":
    sys.exit(main())
