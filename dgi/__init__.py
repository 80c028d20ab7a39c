"""Deep Graph Infomax (Veličković et al. 2019). The public names are in `api.py`."""

from typing import TYPE_CHECKING

from utils.lazy import public_names, started_as_command

# Keras can load a saved model only once its classes are imported.
if TYPE_CHECKING or not started_as_command():
    from dgi.api import *  # noqa: F403

__getattr__, __dir__ = public_names(__name__)
