from __future__ import annotations

import _thread
import inspect
import os
import pickle
import re
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

import pytest
from support import ROOT, kernel, launch, output, steps, write

import kinetrace
from kinetrace import _commands, _options

pytestmark = pytest.mark.filterwarnings("ignore::kinetrace.KinetraceWarning")


def keywords(function: Any) -> set[str]:
    names: set[str] = set()
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY:
            names.add(parameter.name)
        elif parameter.kind is parameter.VAR_KEYWORD:
            names.update(getattr(_options, parameter.annotation[len("Unpack[") : -1]).__annotations__)
    return {name.rstrip("_").replace("_", "-") for name in names}


def test_every_command_and_flag_has_its_function_and_keyword(binary: str) -> None:
    flags = {}
    for command in set(re.findall(r"^([a-z-]+)\t", output(binary, "__complete", ""), re.M)):
        listed = output(binary, command, "--help").partition("\nFlags:\n")[2]
        flags[command] = set(re.findall(r"^ +(?:-\w, )?--([\w-]+)", listed, re.M)) - {"help", "format"}
    del flags["help"], flags["completion"], flags["mcp"], flags["view"]
    functions = {
        name.replace("_", "-"): keywords(getattr(kinetrace, name))
        for name in dir(kinetrace)
        if getattr(getattr(kinetrace, name), "__module__", "") == _commands.__name__
    }
    assert functions == flags


def job() -> str:
    for rank in range(2):
        write(f"job/rank{rank}.json", steps(), distributedInfo={"rank": rank, "world_size": 2})
    return "job"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("summary", {}),
        ("report", {"output": "out.html", "base": "job"}),
        ("what_if", {"scale": {"class:gemm": 0.5, "host": "2@1"}, "output": "out"}),
        ("info", {}),
        ("validate", {"skip": ["nccl_metadata", "hidden_slices"], "max_skew_us": 0.5}),
        ("breakdown", {"jobs": 1}),
        ("critical_path", {}),
        ("ops", {"by": "shape"}),
        ("roofline", {"peak_tflops": {"bf16": 800, "fp32": 60.5}, "peak_gbps": 3000}),
        ("memory", {}),
        ("stragglers", {}),
        ("collectives", {}),
        ("annotate", {"no_annotations": True}),
        ("repair", {"output": Path("out")}),
        ("trim", {"output": "out", "from_": "0.1ms", "drop": ["cpu_op"]}),
        ("merge", {"output": "out.json", "no_align": True}),
        ("export", {"to": "folded", "output": "out.txt"}),
    ],
)
def test_function_runs_its_command(name: str, options: dict[str, Any]) -> None:
    report = getattr(kinetrace, name)(job(), **options)
    assert (report.command, report.failed) == (name.replace("_", "-"), False)
    assert (len(report) == 0) == (name == "report")  # its tables are in the page
    assert "output" not in options or Path(options["output"]).exists()


def test_options_reach_the_binary() -> None:
    def total(**options: Any) -> float:
        return kinetrace.kernels(job(), **options)["kernels"][0]["total_us"]

    assert total(rank=None) == 2 * 4 * 100
    assert total(rank=0) == 4 * 100
    assert total(rank=range(2), step=[2, 3]) == 2 * 2 * 100
    assert total(rank="1", step="2-4") == 3 * 100
    with pytest.raises(ValueError, match="selects nothing"):
        total(rank=[])
    report = kinetrace.kernels(Path("job").glob("*.json"), class_={"communication": "gemm"}, table="kernels")
    assert list(report) == ["kernels"]
    assert report["kernels"]["class"] == ["communication"]


def test_demo_leaves_its_traces() -> None:
    assert (
        kinetrace.demo(out="demo")["findings"]["code"] == kinetrace.summary("demo")["findings"]["code"] != []
    )


def test_map_and_reduce() -> None:
    kinetrace.map(job(), shard="0/2", work_dir="parts")
    with pytest.raises(kinetrace.KinetraceError, match="--partial"):
        kinetrace.reduce("parts")
    kinetrace.map("job", shard="1/2", work_dir="parts")
    assert kinetrace.reduce("parts", as_="stragglers") == kinetrace.stragglers("job")


def test_a_dry_run_returns_its_script() -> None:
    (script,) = kinetrace.summary(job(), slurm=True, dry_run=True, sbatch_arg=["--time=5"])["script"]
    assert script["text"].startswith("#!")


def test_leaf_ops_writes_its_file() -> None:
    kinetrace.leaf_ops(write("t.json", steps()), model_name="-m", ml_task="t", is_training=False)
    assert Path("t_ops.csv").read_text().splitlines()[1].count("False") == 1


def test_query() -> None:
    sql = "-- a comment first\nselect rank, sum(dur_ns) as ns from kernels group by rank"
    assert kinetrace.query(job(), sql)["result"] == [{"rank": 0, "ns": 400_000}, {"rank": 1, "ns": 400_000}]
    assert "dur_ns" in kinetrace.query(schema=True)["columns"]["column"]
    with pytest.raises(ValueError, match="paths and a query"):
        kinetrace.query(["a.json", "b.json"])


def test_a_failed_check_or_gate_is_a_result() -> None:
    report = kinetrace.validate(write("early.json", [launch(900, 1), kernel(100, 5, 1)]))
    assert report.failed
    assert report["findings"][0]["code"] == "before_launch"
    base, new = write("base.json", steps(100)), write("new.json", steps(200))
    assert kinetrace.diff(base, new, fail_above="5%").failed
    assert not kinetrace.diff(new, base, fail_above="5%").failed


def test_an_error_has_the_binarys_message() -> None:
    with pytest.raises(kinetrace.KinetraceError, match=r"^absent\.json: no such file"):
        kinetrace.info("absent.json")
    with pytest.raises(kinetrace.KinetraceError, match="unknown flag: --rnak"):
        kinetrace.kernels(job(), rnak=1)


def test_a_warning_points_at_the_caller() -> None:
    Path("cut.json").write_text(Path(write("t.json", steps())).read_text()[:-30])
    with pytest.warns(kinetrace.KinetraceWarning, match="cut.json") as caught:
        report = kinetrace.info("cut.json")
    assert caught[0].filename == __file__
    assert pickle.loads(pickle.dumps(report)).warnings[0].code == caught[0].message.code


@pytest.mark.parametrize("name", ["-", "--help", "-o=x.json", "a b; $(c) 'é'.json"])
def test_odd_paths_stay_data(name: str) -> None:
    kinetrace.repair(write("t.json", steps()), output=name)
    assert kinetrace.info(name)["files"]["kernels"] == [4]
    assert kinetrace.validate_trace(name) == (True, [])


def stand_in(monkeypatch: pytest.MonkeyPatch, program: str) -> None:
    Path("stand-in").write_text(f"#!/bin/sh\n{program}\n")
    Path("stand-in").chmod(0o755)
    monkeypatch.setenv("KINETRACE_BINARY", os.path.abspath("stand-in"))


@pytest.mark.parametrize(
    ("program", "message"),
    [("echo hello", "printed no tables"), ("echo '{\"schema\": 2}'", "schema 2"), ("exit 1", "status 1")],
)
def test_a_wrong_binary_is_named(monkeypatch: pytest.MonkeyPatch, program: str, message: str) -> None:
    stand_in(monkeypatch, program)
    with pytest.raises(kinetrace.KinetraceError, match=f"stand-in.* {message}"):
        kinetrace.info("t.json")


def test_a_missing_binary(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("KINETRACE_BINARY", "./absent")
    with pytest.raises(kinetrace.KinetraceError, match="cannot run"):
        kinetrace.version()
    monkeypatch.delenv("KINETRACE_BINARY")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(kinetrace.KinetraceError, match="found no kinetrace binary"):
        kinetrace.version()


def test_an_interrupted_command_may_clean_up(
    monkeypatch: pytest.MonkeyPatch, request: pytest.FixtureRequest
) -> None:
    wait = "for tick in $(seq 600); do echo; sleep 0.05; done"
    stand_in(monkeypatch, f"trap 'touch cleaned; exit' TERM; cat; touch started; {wait}")
    # A shell's background job inherits an ignored SIGINT, and Python then installs no handler.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    def interrupt() -> None:
        while not Path("started").exists():
            time.sleep(0.01)
        _thread.interrupt_main()

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        kinetrace.info("t.json")
    assert Path("cleaned").exists()


def test_import_needs_only_the_standard_library() -> None:
    printed = output(sys.executable, "-B", "-S", "-m", "kinetrace", "version", cwd=ROOT / "python")
    assert printed == f"kinetrace {kinetrace.version()}\n"
