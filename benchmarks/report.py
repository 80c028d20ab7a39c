"""A suite's results, stored as JSON and shown as Markdown."""

import json
import os
import platform
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import psutil

from benchmarks.cases import Case, Suite
from benchmarks.contestants import CONTESTANTS, Result

Row = dict[str, Result]  # by contestant
MIXED_RUNS = "† The row's times come from different runs, so its ratio includes the machine's drift."


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = psutil.virtual_memory().total / 1e9
    return (
        f"{cores} cores of {model[1] if model else platform.machine()}, {memory:.0f} GB, {platform.system()}"
    )


def record(folder: Path, suite: Suite, case: Case, row: Row) -> str:
    """Put the row's results among the stored ones, and return the suite's whole report."""
    path = folder / f"{suite.name}.json"
    stored = json.loads(path.read_text()) if path.exists() else {}
    stored[case.name] = stored.get(case.name, {}) | row
    rows = {case: stored[case.name] for case in suite.cases if case.name in stored}
    text = markdown(suite, rows)
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({case.name: row for case, row in rows.items()}, indent=1) + "\n")
    path.with_suffix(".md").write_text(text, encoding="utf-8")
    return text


def markdown(suite: Suite, rows: dict[Case, Row]) -> str:
    results = [result for row in rows.values() for result in row.values()]
    machines = sorted({result["hardware"] for result in results})
    versions = sorted({" ".join(pair) for result in results for pair in result.get("versions", {}).items()})
    times = _table(rows, time_cell, {"Fastest peer ÷ ours": _ratios})
    parts = [
        f"# {suite.name.capitalize()}",
        suite.description,
        "Median milliseconds:",
        times,
        *([MIXED_RUNS] if "†" in times else []),
        "Peak resident memory of the process, in MB:",
        _table(rows, lambda result: result.get("failure") or f"{result['peak_mb']:,.0f}", {}),
        f"Command: `python -m benchmarks {suite.name}`. Hardware: {'; '.join(machines)}.",
        f"Libraries: {', '.join(versions)}.",
    ]
    return "\n\n".join(parts) + "\n"


def time_cell(result: Result) -> str:
    if "failure" in result:
        return result["failure"]
    turns = result.get("turns", [])
    spread = f" ({_number(min(turns))}–{_number(max(turns))})" if len(turns) > 1 else ""
    return _number(result["ms"]) + spread


def _number(ms: float) -> str:
    return f"{ms:,.0f}" if ms >= 100 else f"{ms:#.3g}"


def _ratios(row: Row) -> str:
    times = {name: row[name]["ms"] for name in CONTESTANTS if "ms" in row.get(name, {})}
    peers = [ms for name, ms in times.items() if CONTESTANTS[name].is_peer]
    ours = [ms for name, ms in times.items() if not CONTESTANTS[name].is_peer]
    if not peers or not ours:
        return ""
    mixed = len({row[name]["run"] for name in times}) > 1
    return ", ".join(f"{min(peers) / ms:.1f}×" for ms in ours) + (" †" if mixed else "")


def _table(
    rows: dict[Case, Row], cell: Callable[[Result], str], extra: dict[str, Callable[[Row], str]]
) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    names = [name for name in CONTESTANTS if any(name in row for row in rows.values())]
    titles = [*(CONTESTANTS[name].title for name in names), *extra]
    lines = [line(["Case", "Work", *titles]), line(["---", "---", *["---:"] * len(titles)])]
    for case, row in rows.items():
        cells = [cell(row[name]) if name in row else "" for name in names]
        cells += [column(row) for column in extra.values()]
        lines.append(line([f"`{case.name}`", case.description, *cells]))
    return "\n".join(lines)
