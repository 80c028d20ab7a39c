"""Fetch the papers' data sets into the user's cache, once."""

import logging
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from utils.errors import InputError

PLANETOID_URL = "https://github.com/kimiyoung/planetoid/raw/master/data/"
GRAPHSAGE_URL = "https://snap.stanford.edu/graphsage/"
CHECKSUM_FILE = Path(__file__).with_name("planetoid.sha256")
TIMEOUT_SECONDS = (5, 30)  # to connect, and between bytes
PAUSES_SECONDS = (1, 4)  # before each new try


def download_planetoid(files: list[str]) -> Path:
    checksums = {file: checksum for checksum, file in map(str.split, CHECKSUM_FILE.read_text().splitlines())}
    return _download(PLANETOID_URL, {file: checksums[file] for file in files})


def download_graphsage(file: str) -> Path:
    """No checksum is published for these archives, so the caller checks what is in them."""
    return _download(GRAPHSAGE_URL, {file: None}) / file


def _download(url: str, checksums: Mapping[str, str | None]) -> Path:
    """Return the cache folder with these files in it. A cut-off or altered download never gets there."""
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    cache = pooch.os_cache("gat-dgi")
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT_SECONDS)
    for file, checksum in checksums.items():
        for pause in (*PAUSES_SECONDS, None):
            try:
                pooch.retrieve(url + file, checksum, fname=file, path=cache, downloader=downloader)
                break
            except (OSError, ValueError) as error:
                refused = 400 <= getattr(getattr(error, "response", None), "status_code", 0) < 500
                if pause is not None and not refused:
                    time.sleep(pause)
                    continue
                cause = "its SHA-256 checksum is wrong" if type(error) is ValueError else type(error).__name__
                raise InputError(
                    f"Could not download {url}{file} ({cause}). Try again, or fetch {', '.join(checksums)} "
                    f"from {url} and put them in {cache}, or in a folder given by --data-dir or GAT_DGI_DATA."
                ) from error
    return cache
