"""GAT on Cora: `gat train --dataset cora`."""

import sys

from gat.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]], dataset="cora")
