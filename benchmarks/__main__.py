"""Time this package beside its peers, and write a table for each suite."""

import argparse
import pickle
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from benchmarks import report
from benchmarks.cases import SUITES, Case
from benchmarks.contestants import CONTESTANTS, Result
from benchmarks.environments import DEFAULT_FOLDER
from utils.errors import InputError


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"{suite.name}: {' '.join(case.name for case in suite.cases)}" for suite in SUITES)
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=listing,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="SUITE_OR_CASE", help="by default, all")
    parser.add_argument("--only", nargs="+", choices=CONTESTANTS, default=CONTESTANTS, help="time only these")
    parser.add_argument(
        "--peers", type=Path, default=DEFAULT_FOLDER, help="folder of the peers' environments"
    )
    parser.add_argument("--out", type=Path, default=Path("runs", "benchmarks"), help="results folder")
    arguments = parser.parse_args()
    known = {item.name for suite in SUITES for item in (suite, *suite.cases)}
    if unknown := set(arguments.names) - known:
        parser.error(f"There is no suite or case {', '.join(sorted(unknown))}. Choose from:\n{listing}")
    return arguments


def run_case(case: Case, names: list[str], peers: Path) -> report.Row:
    stamp = {"run": datetime.now(UTC).isoformat(timespec="seconds"), "hardware": report.hardware()}
    results: dict[str, list[Result]] = {name: [] for name in names}
    with tempfile.TemporaryDirectory() as folder:
        inputs = Path(folder, "inputs.pickle")
        try:
            with inputs.open("wb") as file:
                pickle.dump(case.inputs(), file, protocol=5)  # which loads arrays without a second copy
        except InputError as error:
            print(f"{case.name}: {error}", file=sys.stderr)
            return {name: {"failure": "no data"} | stamp for name in names}
        for name in names * case.turns:
            results[name].append(CONTESTANTS[name].run(case.work, inputs, peers))
            print(f"{case.name}, {name} (ms): {report.time_cell(results[name][-1])}", file=sys.stderr)
    return {name: _median(results[name]) | stamp for name in names}


def _median(results: list[Result]) -> Result:
    if failures := [result for result in results if "failure" in result]:
        return failures[0]
    ordered = sorted(results, key=lambda result: result["ms"])
    return ordered[len(ordered) // 2] | {"turns": [result["ms"] for result in results]}


def main() -> None:
    arguments = parse_arguments()
    for suite in SUITES:
        text = None
        for case in suite.cases:
            wanted = not arguments.names or suite.name in arguments.names or case.name in arguments.names
            names = [name for name in case.contestants if name in arguments.only]
            if wanted and names:
                text = report.record(arguments.out, suite, case, run_case(case, names, arguments.peers))
        if text:
            print(text, flush=True)


if __name__ == "__main__":
    main()
