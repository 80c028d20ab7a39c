"""The real training steps as StableHLO, to check and time on a device where only JAX is installed."""
