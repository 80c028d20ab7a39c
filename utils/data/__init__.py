"""The `Graph` record, its splits and scaling, and data sets by name. Nothing here imports TensorFlow."""
