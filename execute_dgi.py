"""Deep Graph Infomax on Cora: `dgi train --dataset cora`."""

import sys

from dgi.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]], dataset="cora")
