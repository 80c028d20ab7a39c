"""Times one contestant on one case, in the contestant's own process and environment.

    python -m benchmarks.timing MODULE FUNCTION INPUTS RESULT

`FUNCTION` takes the case's inputs, does all the set-up, and returns the work to time: a `Work`, or simply a
callable that does one epoch. The work must be finished when the call returns.
"""

import importlib
import json
import pickle
import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SECONDS = 1.5
MIN_CALLS = 3
SLOW_SECONDS = 9.0  # once this much is timed, fewer calls will do
LIBRARIES = ("tensorflow", "keras", "spektral", "torch", "torch_geometric", "dgl")

Call = Callable[[], object]


@dataclass(frozen=True)
class Work:
    call: Call
    epochs: int = 1  # done by each call
    warm_up: Call | None = None  # where a whole call is too slow to throw away


def measure(work: Work) -> dict[str, float]:
    first = _seconds(work.warm_up or work.call)
    times: list[float] = []
    while sum(times) < (SECONDS if len(times) >= MIN_CALLS else SLOW_SECONDS):
        times.append(_seconds(work.call))
    return {
        "ms": 1000 * statistics.median(times) / work.epochs,
        "calls": len(times),
        "warm_up_seconds": first,
        "peak_mb": peak_bytes() / 1e6,
    }


def peak_bytes() -> int:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux ru_maxrss starts from the parent's peak, while VmHWM starts afresh.
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def _seconds(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main(module: str, function: str, inputs_path: str, result_path: str) -> None:
    set_up = getattr(importlib.import_module(module), function)
    with Path(inputs_path).open("rb") as file:
        work = set_up(pickle.load(file))
    result = measure(Work(work) if callable(work) else work)
    versions = {name: sys.modules[name].__version__ for name in LIBRARIES if name in sys.modules}
    Path(result_path).write_text(json.dumps(result | {"versions": versions}))


if __name__ == "__main__":
    main(*sys.argv[1:])
