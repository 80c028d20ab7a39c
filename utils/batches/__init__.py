"""From a Graph to what a model takes: receptive fields, samples and batches of graphs."""
