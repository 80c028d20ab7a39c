"""From files and data frames to a `Graph`, one format a file. Nothing here imports TensorFlow."""
