"""What the readers, the layers and the flags must agree on. It imports nothing, so any of them can use it."""

MASKED = -1e9  # the bias of a pair of nodes without an edge
MASKED_BELOW = -1e4  # a bias this low means no edge

SCALINGS = ("auto", "none", "rows", "standard")
