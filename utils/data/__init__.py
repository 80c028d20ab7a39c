"""One `Graph` record and a reader per format. Nothing here imports TensorFlow."""
