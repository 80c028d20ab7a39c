"""Mistakes that the user can mend."""

import psutil


class InputError(ValueError):
    """A message that names the cause and the remedy. The commands print it and exit with status 2."""


def require_memory(needed_bytes: float, what: str, remedy: str) -> None:
    """Refuse a job that cannot fit before it allocates anything."""
    total = psutil.virtual_memory().total
    if needed_bytes > total:
        sizes = f"about {needed_bytes / 1e9:,.1f} GB, and this machine has {total / 1e9:.1f} GB"
        raise InputError(f"{what} needs {sizes}. {remedy}")


class WorkerLost(RuntimeError):
    """Another worker of a distributed run is gone. The commands print the message and exit with status 1."""
