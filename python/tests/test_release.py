"""What users install, run outside the checkout."""

from __future__ import annotations

import base64
import csv
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest
from support import ROOT, output, program, steps, write

import kinetrace

VERSION = "v1.2.3-rc.1"
SKILL = "skills/kinetrace/SKILL.md"


@pytest.fixture(scope="module")
def dist(tmp_path_factory: pytest.TempPathFactory) -> Path:
    out = tmp_path_factory.mktemp("dist")
    output(
        program("go"),
        "run",
        "./tools/release",
        "-version",
        VERSION,
        "-platform",
        "host",
        "-out",
        out,
        cwd=ROOT,
    )
    return out


@contextmanager
def running(*command: Any, **options: Any) -> Iterator[tuple[IO[str], IO[str]]]:
    """Start a server, and yield its input and output."""
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options
    ) as child:
        assert child.stdin
        assert child.stdout
        try:
            yield child.stdin, child.stdout
        finally:
            child.terminate()


def ask_mcp(binary: Path | str, tool: str, arguments: dict[str, Any], options: dict[str, Any]) -> Any:
    """Return the tables of one call."""
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }
    with running(binary, "mcp", **options) as (requests, replies):
        for message in (
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}},
        ):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=requests, flush=True)
            if "id" in message:
                reply = json.loads(replies.readline())
    return reply["result"]["structuredContent"]["tables"]


def fetch_viewer_page(binary: Path | str, options: dict[str, Any]) -> str:
    with running(binary, "view", "job", "--no-open", **options) as (_, printed):
        browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
        with browser.open(printed.readline().strip(), timeout=60) as page:
            return page.read().decode()


def check_main_job(binary: Path | str, **options: Any) -> None:
    write("job/rank0.json", steps())
    assert "findings" in json.loads(output(binary, "summary", "job", "--format", "json", **options))["tables"]
    assert "simulated" in output(binary, "demo", **options).lower()
    assert "<script" in fetch_viewer_page(binary, options)
    predicted = json.loads(
        output(binary, "what-if", "job", "--scale=kernel:gemm=3", "--format=json", **options)
    )
    (total,) = predicted["tables"]["total"]
    assert total["predicted_us"] == pytest.approx(300, abs=10)  # one kernel after another
    assert ask_mcp(binary, "what_if", {"path": "job", "scale": ["kernel:gemm=3"]}, options)["total"] == [
        total
    ]


def test_the_wheel_works_in_a_fresh_environment(dist: Path) -> None:
    output(sys.executable, "-m", "venv", "--without-pip", "env")
    scripts, (wheel,) = Path("env/bin").absolute(), dist.glob("*.whl")
    output(sys.executable, "-m", "pip", "--python", scripts / "python", "install", "--no-index", wheel)
    check_main_job("kinetrace", env={"PATH": str(scripts)})
    code = (
        "import importlib.metadata, kinetrace;"
        "print(importlib.metadata.version('kinetrace'), kinetrace.version().split()[0],"
        " kinetrace.summary('job').command, kinetrace.kernels('job')['kernels'][0]['total_us'])"
    )
    printed = output(scripts / "python", "-c", code, env={"PATH": ""})
    assert printed.split() == ["1.2.3rc1", VERSION, "summary", "400"]


def test_the_wheel_works_from_a_target_folder(dist: Path) -> None:
    output(sys.executable, "-m", "pip", "install", "--no-index", "--target", "libs", *dist.glob("*.whl"))
    printed = output(sys.executable, "-m", "kinetrace", "version", env={"PYTHONPATH": "libs", "PATH": ""})
    assert printed.startswith(f"kinetrace {VERSION} (go")


def test_the_wheel_records_every_file(dist: Path) -> None:
    info = "kinetrace-1.2.3rc1.dist-info/"
    with zipfile.ZipFile(*dist.glob("kinetrace-1.2.3rc1-py3-none-*.whl")) as wheel:
        files = {name: wheel.read(name) for name in wheel.namelist()}
    wanted = [[info + "RECORD", "", ""]]
    recorded = list(csv.reader(files.pop(info + "RECORD").decode().splitlines()))
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        wanted.append([name, f"sha256={digest}", str(len(data))])
    assert sorted(recorded) == sorted(wanted)
    assert "kinetrace/py.typed" in files
    assert files[info + "licenses/LICENSE"] == (ROOT / "LICENSE").read_bytes()
    for owner in (b"Go: LICENSE", b"github.com/spf13/cobra v", b"github.com/modelcontextprotocol/go-sdk v"):
        assert owner in files[info + "licenses/THIRD_PARTY_LICENSES"]


def test_the_archive_and_the_checksums(dist: Path) -> None:
    sums = [f"{hashlib.sha256(f.read_bytes()).hexdigest()}  {f.name}" for f in dist.glob("kinetrace*")]
    assert sorted((dist / "SHA256SUMS").read_text().splitlines()) == sorted(sums)
    shutil.unpack_archive(
        *dist.glob("*.tar.gz"), "unpacked", **({"filter": "data"} if hasattr(tarfile, "data_filter") else {})
    )
    (folder,) = Path("unpacked").iterdir()
    assert "CGO_ENABLED=0" in output(program("go"), "version", "-m", folder / "kinetrace")
    assert output(folder / "kinetrace", "version").split()[1] == VERSION
    commands = {
        line.split()[0]
        for line in output(kinetrace.binary_path(), "__complete", "").splitlines()
        if "\t" in line
    }
    pages = {"kinetrace.1", *(f"kinetrace-{command}.1" for command in commands - {"help"})}
    assert set(os.listdir(folder / "man/man1")) == pages
    assert r"\fB\-\-strict\fR" in (folder / "man/man1/kinetrace-validate.1").read_text()
    assert (folder / SKILL).read_bytes() == (ROOT / SKILL).read_bytes()
    assert len(os.listdir(folder / "completions")) == 4
    output(program("bash"), "-n", folder / "completions/kinetrace")


def test_go_install_from_a_clone() -> None:
    output(program("git"), "clone", "--quiet", ROOT.as_uri(), "clone")
    # These settings are the release's, so that the two builds share their compiled packages.
    env = {**os.environ, "GOBIN": os.path.abspath("bin"), "CGO_ENABLED": "0", "GOFLAGS": "-trimpath"}
    output(program("go"), "install", "./cmd/kinetrace", cwd="clone", env=env)
    commit = output("git", "rev-parse", "--short=12", "HEAD", cwd="clone").strip()
    tags = output("git", "tag", "--points-at", "HEAD", cwd="clone").split()
    shutil.rmtree("clone")
    assert any(name in output("bin/kinetrace", "version") for name in (commit, *tags))
    check_main_job("bin/kinetrace")
