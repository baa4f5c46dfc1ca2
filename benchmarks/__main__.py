"""Time sparktree and its peers alternately on made-up tables, and print a Markdown table."""

import argparse
import json
import os
import platform
import sys
import traceback
import warnings
from dataclasses import asdict, replace
from fnmatch import fnmatch
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks.cases import CASES, Case, Row
from benchmarks.contenders import MASTER, Contender
from benchmarks.measuring import PROJECT, ROLES, Result
from benchmarks.tables import Table

REPEATS, SLOW_SECONDS, FEWEST_ROWS = 3, 20, 1_000
HEADINGS = ["Table", "Work", "Peer", "Ours, s (runs)", "Peer, s (runs)", "Faster by", "Target", "Met"]
HEADINGS += ["Held out: ours", "Held out: peer", "Peak MB: ours", "Peak MB: peer"]
LEGEND = (
    "Times are medians. Held out: accuracy, and loss as the Brier score or the squared error. "
    "Peak MB: resident memory of the Python driver / the largest Python worker / the JVM; "
    "in the shared session it includes what earlier runs left behind."
)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, epilog=f"Cases: {', '.join(CASES)}"
    )
    add = parser.add_argument
    add(
        "cases",
        nargs="*",
        default=["*"],
        metavar="CASE",
        help="names, or patterns such as 'shape-*'; default: all",
    )
    add(
        "--repeats", type=int, metavar="N", help=f"default: {REPEATS}, but 1 for a peer over {SLOW_SECONDS} s"
    )
    add(
        "--data", type=Path, default=PROJECT / "artifacts/tables", metavar="DIR", help="where tables are kept"
    )
    add("--json", type=Path, metavar="FILE", help="also write every measurement here")
    add("--only-ours", action="store_true", help="skip the peers")
    add("--scale", type=float, default=1, help="multiply the numbers of rows, for a quick trial")
    arguments = parser.parse_args()
    if arguments.scale <= 0 or (arguments.repeats is not None and arguments.repeats < 1):
        parser.error("--scale and --repeats must be above 0")
    chosen = {pattern: [name for name in CASES if fnmatch(name, pattern)] for pattern in arguments.cases}
    if unknown := [pattern for pattern, names in chosen.items() if not names]:
        parser.error(f"no case matches {unknown[0]!r}. The cases are: {', '.join(CASES)}")
    arguments.cases = list(dict.fromkeys(name for names in chosen.values() for name in names))
    return arguments


def _measure(case: Case, table: Table, repeats: int | None, only_ours: bool) -> dict[Contender, Result]:
    entered = [each for row in case.rows for each in (row.ours, row.peer) if each]
    results = {each: Result() for each in entered if each.is_ours or not only_ours}
    for contender in results:
        if contender.warms_up:
            contender.run(table.sample)
    for turn in range(repeats or REPEATS):
        for contender, result in results.items():
            if not turn or repeats or contender.is_ours or result.median <= SLOW_SECONDS:
                result.add(contender.run(replace(table, rows=table.rows // contender.shrink)))
    return results


def _is_met(row: Row, results: dict[Contender, Result]) -> bool | None:
    if row.peer is None:
        return row.target.is_met(results[row.ours])
    return row.target.is_met(results[row.ours], results[row.peer]) if row.peer in results else None


def _figures(result: Result | None) -> tuple[str, str, str]:
    if result is None:
        return "", "", ""
    return (
        f"{result.median:.2f} ({len(result.seconds)})",
        ", ".join(f"{name} {value:.4f}" for name, value in result.quality.items()),
        " / ".join(f"{result.peak_mb[role]:.0f}" if role in result.peak_mb else "-" for role in ROLES),
    )


def _print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells + [""] * (len(HEADINGS) - len(cells))) + " |", flush=True)


def _report(table: Table, row: Row, results: dict[Contender, Result]) -> dict:
    ours, peer, is_met = results[row.ours], results.get(row.peer), _is_met(row, results)
    times, held_out, memory = zip(_figures(ours), _figures(peer), strict=True)
    ratio, name = peer.median / ours.median if peer else None, row.peer.name if peer else ""
    title = f"`{table.name}` {table.rows:,}" if table.name else ""
    verdict = [
        f"{ratio:.2f}x" if peer else "",
        row.target.text,
        {True: "yes", False: "**no**", None: ""}[is_met],
    ]
    _print_row([title, row.work, name, *times, *verdict, *held_out, *memory])
    record = {"table": table.name, "rows": table.rows, "work": row.work, "ours": asdict(ours)}
    record["peer"] = peer and {"name": name} | asdict(peer)
    return record | {"ratio": ratio, "target": row.target.text, "met": is_met}


def main() -> int:
    """The status is 1 if a case could not run. A missed target only shows in the table."""
    arguments = _arguments()
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    warnings.simplefilter("ignore", FutureWarning)
    machine = (
        f"{platform.machine()}, {os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GB; "
        f"Python {platform.python_version()}, Spark {version('pyspark')} `{MASTER}`."
    )
    print(f"{machine} {LEGEND}\n")
    _print_row(HEADINGS)
    _print_row(["---"] * len(HEADINGS))
    records = []
    for name in arguments.cases:
        case = CASES[name]
        table = Table(
            arguments.data.resolve(), case.table, max(FEWEST_ROWS, round(case.n_rows * arguments.scale))
        )
        try:
            results = _measure(case, table, arguments.repeats, arguments.only_ours)
            records += [{"case": name} | _report(table, row, results) for row in case.rows]
        except Exception as error:  # an hour's run should outlive one missing peer
            traceback.print_exc()
            _print_row([name, f"**failed**: {type(error).__name__}"])
            records.append({"case": name, "error": repr(error)})
        if arguments.json:
            arguments.json.write_text(json.dumps({"machine": machine, "rows": records}, indent=1))
    return int(any("error" in record for record in records))


if __name__ == "__main__":
    sys.exit(main())
