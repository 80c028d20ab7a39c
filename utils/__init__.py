"""What `gat` and `dgi` both stand on."""

VERSION = "0.1.0"
