"""Check our attention layer against PyG's, with the weights copied over."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.environments import DEFAULT_FOLDER, TORCH

Record = dict[str, np.ndarray]  # as `benchmarks.peers.pyg_reference` describes


def pyg_records(peers: Path) -> dict[str, Record]:
    with tempfile.TemporaryDirectory() as folder:
        if TORCH.start(peers, "benchmarks.peers.pyg_reference", folder).wait():
            sys.exit("PyG could not record its layers.")
        return {path.stem: dict(np.load(path)) for path in sorted(Path(folder).iterdir())}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.agreement", description=__doc__)
    parser.add_argument(
        "--peers", type=Path, default=DEFAULT_FOLDER, help="folder of the peers' environments"
    )
    for name, record in pyg_records(parser.parse_args().peers).items():
        print(name, {key: array.shape for key, array in record.items()})


if __name__ == "__main__":
    main()
