"""The parts that the commands `gat` and `dgi` share."""
