"""An ONNX graph for an encoder of the BERT family, built from its safetensors weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from seuil.arrays import Array
from seuil.features.pretrained.conventions import first_position

RUNTIME_DOMAIN = "com.microsoft"  # of ONNX Runtime's own operators
# The graph's inputs beside the tokens. The table of words is most of a multilingual encoder, and is so never copied.
WORD_VECTORS, ATTENTION_BIAS = "word_vectors", "attention_bias"

_GELUS = {"gelu": "Gelu", "gelu_new": "FastGelu", "gelu_pytorch_tanh": "FastGelu"}
_FARTHEST_BUCKET = 128  # of MPNet's relative positions


@dataclass(frozen=True)
class _Layout:
    """What an architecture calls the weights of a layer."""

    layer: str = "encoder.layer.{}."
    projections: tuple[str, ...] = ("attention.self.query", "attention.self.key", "attention.self.value")
    attended: str = "attention.output.dense"
    attended_norm: str = "attention.output.LayerNorm"
    widening: str = "intermediate.dense"
    narrowing: str = "output.dense"
    output_norm: str = "output.LayerNorm"


_LAYOUTS = {
    **dict.fromkeys(("bert", "roberta", "xlm-roberta", "camembert"), _Layout()),
    "mpnet": _Layout(
        projections=("attention.attn.q", "attention.attn.k", "attention.attn.v"),
        attended="attention.attn.o",
        attended_norm="attention.LayerNorm",
    ),
    "distilbert": _Layout(
        "transformer.layer.{}.",
        ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        *("attention.out_lin", "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
    ),
}


def is_bert(config: Mapping[str, Any]) -> bool:
    """Whether a `config.json` describes an architecture that `Bert` builds."""
    return (
        config.get("model_type") in _LAYOUTS
        and config.get("position_embedding_type", "absolute") == "absolute"
        and _activation(config) in _GELUS
        and not config.get("is_decoder")
        and "auto_map" not in config  # which names code of the model's own
    )


class Bert:
    """A graph from `input_ids` to the last hidden states, for texts of one length, and the other inputs it needs."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Array]) -> None:
        self._config, self._weights = config, _plainly_named(weights)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._words = self._weights["embeddings.word_embeddings.weight"]
        self._buckets = self._weights.get("encoder.relative_attention_bias.weight")

    def graph(self) -> onnx.ModelProto:
        """Build it. The weights then belong to the graph, so this is called once."""
        states = self._embeddings()
        layout = _LAYOUTS[self._config["model_type"]]
        for number in range(self._config.get("num_hidden_layers") or self._config["n_layers"]):
            states = self._layer(states, layout.layer.format(number), layout)
        inputs = {
            "input_ids": (TensorProto.INT64, ["texts", "tokens"]),
            "position_ids": (TensorProto.INT64, ["texts", "tokens"]),
            WORD_VECTORS: (TensorProto.FLOAT, self._words.shape),
        }
        if self._buckets is not None:
            inputs[ATTENTION_BIAS] = (TensorProto.FLOAT, [1, "heads", "tokens", "tokens"])
        described = [helper.make_tensor_value_info(name, *about) for name, about in inputs.items()]
        output = helper.make_tensor_value_info(states, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "encoder", described, [output], self._constants)
        self._weights, self._nodes, self._constants = {}, [], []
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def inputs(self, tokens: int) -> dict[str, Array]:
        """What the graph needs for texts of so many tokens, beside these and their positions."""
        if self._buckets is None:
            return {WORD_VECTORS: self._words}
        bias = self._buckets[_relative_buckets(tokens, len(self._buckets))].transpose(2, 0, 1)
        return {WORD_VECTORS: self._words, ATTENTION_BIAS: np.ascontiguousarray(bias[None])}

    def _embeddings(self) -> str:
        positions = self._weights["embeddings.position_embeddings.weight"][first_position(dict(self._config)) :]
        if (kinds := self._weights.get("embeddings.token_type_embeddings.weight")) is not None:
            positions = positions + kinds[0]
        words = self._node("Gather", WORD_VECTORS, "input_ids")
        return self._norm_of_sum(words, self._node("Gather", positions, "position_ids"), "embeddings.LayerNorm")

    def _layer(self, states: str, prefix: str, layout: _Layout) -> str:
        heads = self._config.get("num_attention_heads") or self._config["n_heads"]
        projections = [self._linear(states, prefix + name) for name in layout.projections]
        bias = [] if self._buckets is None else ["", "", ATTENTION_BIAS]
        attended = self._node("MultiHeadAttention", *projections, *bias, domain=RUNTIME_DOMAIN, num_heads=heads)
        attended = self._linear(attended, prefix + layout.attended)
        states = self._norm_of_sum(attended, states, prefix + layout.attended_norm)
        wide = self._linear(states, prefix + layout.widening)
        wide = self._node(_GELUS[_activation(self._config)], wide, domain=RUNTIME_DOMAIN)
        return self._norm_of_sum(self._linear(wide, prefix + layout.narrowing), states, prefix + layout.output_norm)

    def _linear(self, states: str, name: str) -> str:
        product = self._node("MatMul", states, self._weights[f"{name}.weight"].T)
        return self._node("Add", product, self._weights[f"{name}.bias"])

    def _norm_of_sum(self, one: str, other: str, name: str) -> str:
        scale, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        epsilon = float(self._config.get("layer_norm_eps", 1e-12))
        return self._node("SkipLayerNormalization", one, other, scale, bias, domain=RUNTIME_DOMAIN, epsilon=epsilon)

    def _node(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        """Add an operator, and give the name of its output. Arrays among its inputs become constants."""
        output = f"value_{len(self._nodes)}"
        names = [given if isinstance(given, str) else f"{output}_{k}" for k, given in enumerate(inputs)]
        pairs = zip(inputs, names, strict=True)
        self._constants += [numpy_helper.from_array(given, name) for given, name in pairs if not isinstance(given, str)]
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output


def _activation(config: Mapping[str, Any]) -> str:
    return str(config.get("hidden_act") or config.get("activation") or "gelu")


def _plainly_named(weights: Mapping[str, Array]) -> dict[str, Array]:
    """Weights in single precision, without the prefix that a model with a head gives them, and by today's names."""
    words = "embeddings.word_embeddings.weight"
    prefix = next((name for name in weights if name.endswith(words)), words).removesuffix(words)
    return {
        name.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): np.asarray(own, np.float32)
        for name, own in weights.items()
    }


def _relative_buckets(tokens: int, buckets: int) -> Array:
    """Queries × keys: MPNet's class of their distance. Near ones are exact, far ones logarithmic; each way has half."""
    behind = np.arange(tokens)[:, None] - np.arange(tokens)
    distance, half, exact = np.abs(behind), buckets // 2, buckets // 4
    logarithmic = np.log2(np.maximum(distance, exact) / exact) / np.log2(_FARTHEST_BUCKET / exact) * (half - exact)
    far = np.minimum(exact + logarithmic.astype(np.int64), half - 1)
    return np.asarray(np.where(distance < exact, distance, far) + half * (behind < 0))
