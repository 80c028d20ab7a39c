"""Refuses a Keras backend other than TensorFlow, before Keras fails on it in some obscure way."""

import os
import sys

_backend = os.environ.get("KERAS_BACKEND") if "keras" not in sys.modules else None
if _backend in (None, "", "tensorflow"):
    import keras

    _backend = keras.config.backend()  # keras.json may set it too
if _backend != "tensorflow":
    raise ImportError(f"gat and dgi run on TensorFlow, not {_backend}. Set KERAS_BACKEND=tensorflow.")
