"""Every kind of predictor that a model file may hold. Opening a file loads these, and none of their learners."""

from seuil.models.blend import Blend
from seuil.models.network import Network
from seuil.models.tabular.embedding_network import EmbeddingNetwork
from seuil.models.tabular.forest import Forest
from seuil.models.tabular.table_model import TableModel

__all__ = ["Blend", "EmbeddingNetwork", "Forest", "Network", "TableModel"]
