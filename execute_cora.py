"""GAT on Cora with dense attention: `gat train --dataset cora --dense`."""

import sys

from gat.cli import main

if __name__ == "__main__":
    main(["train", "--dense", *sys.argv[1:]], dataset="cora")
