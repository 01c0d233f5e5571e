from __future__ import annotations

import html
from pathlib import Path

import pytest
from support import kernel, launch, library, steps, write

import kinetrace
from kinetrace import KinetraceWarning, Report, Table


def test_display_escapes_names() -> None:
    table = kinetrace.kernels(write("t.json", steps(name="gemm<b>&\x1b[2J")))["kernels"]
    odd = Table("<i>", [{"<u>": 1}])
    report = Report("kernels", {"kernels": table, "odd": odd}, [KinetraceWarning("code", "<s>\x07")], True)
    page = report._repr_html_()
    for escaped in ("gemm&lt;b&gt;&amp;\\x1b[2J", "&lt;i&gt;", "&lt;u&gt;", "&lt;s&gt;\\x07", "FAILED"):
        assert escaped in page
    assert "gemm<b>&\\x1b[2J" in repr(report)
    assert repr(report).replace("\n", "").isprintable()


def test_display_is_bounded() -> None:
    table = Table("t", [{"n": n, "name": None} for n in range(1000)])
    assert repr(table).splitlines()[:3] == ["t: 1,000 rows, the first 20 shown", "n   name", "0"]
    assert table._repr_html_().count("<tr>") == 1 + 20
    assert table[3:5]["n"] == [3, 4]
    assert repr(table[:0]) == "t: 0 rows\nn  name"


def test_a_wrong_table_name_lists_the_right_ones() -> None:
    with pytest.raises(KeyError, match="only files"):
        kinetrace.info(write("t.json", steps()))["file"]


def test_an_empty_table_has_its_columns() -> None:
    library("pandas")
    trace = write("t.json", steps())
    findings = kinetrace.summary(trace)["findings"][:0]
    assert findings["code"] == []
    assert list(findings.to_pandas()["code"]) == []

    events = kinetrace.validate(trace)["events"]
    assert len(events) == 0
    frame = events.to_pandas()
    assert list(frame.columns) == events.columns
    assert frame[frame["rule"].str.contains("causality")].empty
    assert (str(frame["index"].dtype), str(frame["start_us"].dtype)) == ("int64", "float64")

    nothing = kinetrace.query(trace, "select name, dur_ns from kernels where 0")
    assert list(nothing.to_pandas().columns) == ["name", "dur_ns"]
    with pytest.raises(KeyError, match="only name, dur_ns"):
        nothing["result"]["nome"]


def test_to_pandas_keeps_integers() -> None:
    library("pandas")
    rows = [
        {"ns": 2**62 + 1, "id": 2**64 - 1, "calls": 1, "total_us": 3, "name": "a"},
        {"ns": None, "id": None, "calls": 2, "total_us": None, "name": "b"},
    ]
    frame = Report("query", {"result": Table("result", rows)}, [], False).to_pandas()
    assert [str(dtype) for dtype in frame.dtypes[:4]] == ["Int64", "UInt64", "int64", "float64"]
    assert (int(frame["ns"][0]), int(frame["id"][0]), list(frame["name"])) == (
        2**62 + 1,
        2**64 - 1,
        ["a", "b"],
    )
    assert Table("t", []).to_pandas().empty


@pytest.mark.filterwarnings("ignore::kinetrace.KinetraceWarning")
def test_a_summary_leads_with_its_answer() -> None:
    report = kinetrace.demo()
    worst = report["findings"][0]
    for page, spelt in ((repr(report), str), (report._repr_html_(), html.escape)):
        lead = page[: page.index("time: ")]
        for text in ("Simulated data", "A step takes", worst["headline"], worst["evidence"], worst["advice"]):
            assert spelt(text) in lead


@pytest.mark.filterwarnings("ignore::kinetrace.KinetraceWarning")
def test_a_summary_says_when_its_figures_are_in_doubt() -> None:
    text = repr(kinetrace.summary(write("early.json", [launch(900, 1), kernel(100, 5, 1)])))
    assert "Trace checks failed" in text
    assert "the whole trace if there are no step markers" in text


@pytest.mark.filterwarnings("ignore::kinetrace.KinetraceWarning")
def test_a_summary_takes_the_jobs_flops_and_tokens(tmp_path: Path) -> None:
    kinetrace.demo(out=tmp_path / "job")
    (row,) = kinetrace.summary(tmp_path / "job", flops_per_step=1.2e14, tokens_per_step="4M")["steps"]
    seconds = row["mean_us"] / 1e6
    assert row["tokens_per_s"] == pytest.approx(4e6 / seconds)
    assert row["mfu_pct"] == pytest.approx(100 * 1.2e14 / (8 * 989.4e12 * seconds))


def test_display_keeps_sentences_whole_and_numbers_short() -> None:
    sentence = "late " * 20 + "because of its loader"
    row = {"detail": sentence, "share_pct": 200 / 3, "time_us": 1234567.001, "tiny": 1 / 30000}
    assert repr(Table("verdict", [row])).splitlines()[1:] == [
        "share_pct  time_us      tiny",
        "66.667     1234567.001  3.33e-05",
        f"    detail: {sentence}",
    ]
