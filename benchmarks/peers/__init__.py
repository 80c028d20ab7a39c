"""The peers' side of the benchmarks. These modules run in the peers' own environments."""
