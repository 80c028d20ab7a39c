"""Mistakes that the user can mend."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class InputError(ValueError):
    """A message that names the cause and the remedy. The commands print it and exit with status 2."""


class TooLarge(InputError):
    """The input may be sound, but does not fit in memory."""


class WorkerLost(RuntimeError):
    """Another worker of a distributed run is gone. The commands print the message and exit with status 1."""


def require_memory(needed_bytes: float, what: str, remedy: str, limit: int | None = None) -> None:
    """Refuse a job that cannot fit before it allocates anything."""
    if needed_bytes > (limit := limit or memory_limit()):
        sizes = f"about {needed_bytes / 1e9:,.1f} GB, and this process may use {limit / 1e9:.1f} GB"
        raise TooLarge(f"{what} needs {sizes}. {remedy}")


def memory_limit() -> int:
    """The least of the machine's memory, the process's limits and the container's, in bytes."""
    return min([psutil.virtual_memory().total, *_process_limits(), *_container_limits()])


def _process_limits() -> list[int]:
    kinds = [getattr(psutil, name) for name in ("RLIMIT_AS", "RLIMIT_DATA") if hasattr(psutil, name)]
    return [soft for soft, _ in map(psutil.Process().rlimit, kinds) if soft > 0] if kinds else []


def _container_limits() -> Iterator[int]:
    """Those of the process's control groups and all above them, in version 2 or 1."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        group, file = Path(path.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                yield int((CGROUP_ROOT / controllers / folder / file).read_text())
