"""Every threshold that is there for speed, with its reason and the benchmark case that shows it.

None changes a result beyond rounding. `python -m benchmarks CASE` times a case.
"""

# Sparse products

# The widths of a layout's chunks. Wider ones are slower for each entry. (`layer-1m`, `hub`)
CHUNK_WIDTHS = (1, 2, 3, 4, 6, 8, 12, 16)
# Adding a further chunk to its row takes as long as gathering this many entries. (`power-law`)
SCATTER_COST = 14
# Each slot of a chunk makes the program longer to compile, which counts as this many rows. (`tiny`)
SLOT_COST = 500
# With more further chunks to a row, those of nearby columns run together, from the cache. (`dgi-pubmed`)
LONG_ROW_CHUNKS = 4
# XLA vectorises a loop over narrow rows only if they divide evenly among its threads. A multiple of this
# number of entries suits the usual numbers of cores. (`gat-pubmed`)
EVEN_SHARES = 96
# The values in a vector register. With no more to a slice, XLA vectorises across entries, which is three
# times slower. (`layer-1m`)
LANES = 16
# So heads up to this width lie side by side. Wider ones are bound by memory, and do better without the
# transposing. (`layer-1m` below, `gat-ppi` above)
NARROW_HEAD = 64

# Projections

# With a transposed left side XLA takes another library, which is slow for a kernel's gradient of up to this
# many rows and columns. (`layer-10k`)
SMALL_KERNEL = 64
# Attention sums its inputs before it projects them if a head is this many times as wide as they are, and
# this wide. (`gat-ppi`)
WIDENING, WIDE_HEAD = 4, 64
# A convolution projects first if its inputs are this many times as wide as its outputs. Else it sums first,
# since the features' sums need no gradient. (`dgi-medium` below, `reddit-size` above)
NARROWING = 2
# Features are multiplied as a sparse matrix below this density. (`dgi-pubmed`)
SPARSE_BELOW = 0.12
# A dropout mask for each head makes the dense product dearer. (`half-sparse`)
SPARSE_BELOW_WITH_MASKS = 0.3
# Without layouts, the sparse product stores a row for each entry. (scoring `dgi-pubmed`, of density 0.1)
SPARSE_BELOW_WITHOUT_LAYOUTS = 0.02

# Compiling

# From this many values on, a segment function is compiled. (`softmax-5m`)
WORTH_COMPILING = 1 << 20
# Compiling takes longer than thousands of small steps, so below these sizes a layer's inputs and a batch's
# are padded to a power of two. (`layer-10k`, `sampled-1m`)
SMALL_INPUT, SMALL_BATCH = 1 << 12, 1 << 13

# Batches

# `graph_dataset` pads a batch to the largest of its kind. Those this many times smaller than the largest of
# all start a new kind. Keras compiles once for each, and for a short last batch. (`fit` over PROTEINS)
DATASET_SIZE_RATIOS = (3, 9)
# With more entries in the average graph, steps are long enough to repay layouts and programs for more sizes.
# (`gat-ppi` above, `small-graphs` below)
LARGE_GRAPH_ENTRIES = 5000
# With fewer, a step takes not much longer than a call, so this many share one. (`small-graphs`)
SHORT_STEPS_PER_CALL = 16
# The senders' inputs or projections that layer-wise inference holds at once. (`benchmarks.commands`)
CHUNK_VALUES = 1 << 25


# With a table, a sample's first layer projects last. That takes full rows and few, wide heads. (`sampled-1m`)
def table_pays(heads: int, units: int, fanout: int, mean_degree: float) -> bool:
    return max(4, heads) <= fanout < min(32, mean_degree) and units >= 16


# Training

# With fewer values in an update, an epoch takes not much longer than a call, so this many share one.
# (`gat-cora`, `tiny`; `dgi-cora`, `dgi-tiny`)
SHORT_GAT_EPOCH, SHORT_DGI_EPOCH, SHORT_EPOCHS_PER_CALL = 5e7, 2e7, 25
# Of this many such calls, all but the last are validated beside the next one's updates. (`gat-cora`)
OVERLAPPED_CALLS = 4
# Splits of n nodes differ in size by a few parts in √n. They share a typical one's shapes, grown by the first
# of these many parts that suffices and by some rows, unless that gives this many times their edges.
# (`benchmarks.search`)
SPLIT_MARGINS, SPARE_ROWS, MOST_PADDING = (4, 12), 16, 2
# With fewer entries to spare, several splits take the whole graph, since one more program would take longer
# than all their epochs. (`chameleon_filtered` in `benchmarks.accuracy`)
SMALL_GRAPH_ENTRIES = 100_000
# Batches fragment the allocator's regions unless it first takes one this large. (memory of `gat-ppi`)
SCRATCH_BYTES = 1 << 30
# With more values, validation beside batches goes layer by layer, in bounded memory. (`benchmarks.commands`)
LAYERWISE_ABOVE_VALUES = 3e8
# With fewer on all edges, a layer's one pass takes less time than compiling it. (`benchmarks.commands`)
UNCOMPILED_BELOW_VALUES = 1e7
# Up to this many features in all, a probe's sparse product saves less than it takes to compile. (the same)
DENSE_PROBE_VALUES = 1_000_000
