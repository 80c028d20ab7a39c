"""Times this package beside PyG, DGL and Spektral: `python -m benchmarks --help`."""
