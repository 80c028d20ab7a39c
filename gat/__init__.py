"""Graph Attention Networks (Veličković et al. 2018) and segment softmax. The public names are in `api.py`."""

from typing import TYPE_CHECKING

from utils.lazy import imported_for_command, public_names

# Keras can load a saved model only once its classes are imported.
if TYPE_CHECKING or not imported_for_command(__name__):
    from gat.api import *  # noqa: F403

__getattr__, __dir__ = public_names(__name__)
