"""The answer of `summary`, put into sentences from its tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

_FINDING_PARTS = {"evidence": "Evidence", "advice": "Next", "command": "More"}


def paragraphs(tables: Mapping[str, Sequence[Mapping[str, Any]]]) -> list[list[str]]:
    """Return the lines of the overview and of each finding; nothing for another command's tables."""
    if not tables.get("overview") or "findings" not in tables:
        return []
    findings = [
        [row["headline"], *(f"{label}: {row[part]}" for part, label in _FINDING_PARTS.items() if row[part])]
        for row in tables["findings"]
    ]
    none = [["No known problem costs a noticeable share of the step, as far as it could be analysed."]]
    return [list(_overview(tables["overview"][0])), *(findings or none)]


def _overview(row: Mapping[str, Any]) -> Iterator[str]:
    if row["simulated"]:
        yield "Simulated data, not a measurement."
    time = f"{row['step_us'] / 1000:,.3f} ms"
    if row["steps"] > 1:
        yield f"A step takes {time}, on average over {row['steps']:,} steps."
    else:
        yield f"The only step, or the whole trace if there are no step markers, takes {time}."
    passed = row["checks"] == "passed"
    yield "Trace checks passed." if passed else f"Trace checks {row['checks']}: see kinetrace.validate()."
    if row["host_not_judged"]:
        yield f"Host time was not analysed: {row['host_not_judged']}."
    if row["notes"]:
        yield row["notes"]
