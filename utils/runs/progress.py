"""Progress on standard error."""

import sys

from tqdm import tqdm

LOG_SECONDS = 60.0


def progress_bar(title: str, unit: str, done: int, quiet: bool, total: int | None = None) -> tqdm:
    """A terminal and a notebook redraw the bar in place. A log keeps every drawing, so it gets few."""
    live = sys.stderr.isatty() or "ipykernel" in sys.modules
    pace = {} if live else {"delay": LOG_SECONDS, "mininterval": LOG_SECONDS, "maxinterval": LOG_SECONDS}
    return tqdm(desc=title, unit=unit, initial=done, total=total, disable=quiet, leave=False, **pace)
