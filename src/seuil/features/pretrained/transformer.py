"""An encoder's transformer in ONNX Runtime: from tokens to their states. Importing this needs `[embeddings]`."""

from pathlib import PurePosixPath

import numpy as np
import onnx
import onnxruntime
from safetensors.numpy import load_file

from seuil.arrays import Array
from seuil.errors import SeuilError
from seuil.features.pretrained.bert_graph import Bert, is_bert
from seuil.features.pretrained.files import MOVED, EncoderFiles
from seuil.features.pretrained.quantisation import quantise

SAFETENSORS = "model.safetensors"
GRAPHS = ("onnx/model.onnx", "model.onnx")
_WHOLE_VECTOR = "sentence_embedding"  # the output of a graph that holds the pooling and the dense layers too
_INPUT_TYPES = {"tensor(int32)": np.int32, "tensor(bool)": np.bool_, "tensor(float)": np.float32}


def weights_file(files: EncoderFiles) -> str:
    """The file to run an encoder from: the safetensors of the BERT family, or else a published graph."""
    config = files.settings("config.json")
    if is_bert(config) and files.find(SAFETENSORS):
        return SAFETENSORS
    if graph := next(filter(files.find, GRAPHS), None):
        return graph
    if config.get("model_type") and not is_bert(config):
        raise SeuilError("encoder_needs_graph", name=files.source, kind=config["model_type"])
    raise SeuilError("no_encoder", name=files.source, variable=MOVED)


def companion_files(files: EncoderFiles, weights: str) -> list[str]:
    """The other files that a transformer is made of: its configuration, or the weights that lie beside its graph."""
    if weights == SAFETENSORS:
        return ["config.json"]
    for path in files.path(weights).parent.glob("model.onnx?*"):  # noted as inputs even if the graph is damaged
        files.find(str(PurePosixPath(weights).with_name(path.name)))
    graph = onnx.load(files.path(weights), format="protobuf", load_external_data=False)
    return [str(PurePosixPath(weights).parent / location) for location in _external_locations(graph)]


class Transformer:
    """It runs on one thread: our own threads have the cores, and no pool is left to break in a fork."""

    def __init__(self, files: EncoderFiles, weights: str, int8: bool) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._bert = None
        if weights == SAFETENSORS:
            self._bert = Bert(files.settings("config.json"), load_file(files.path(weights)))
            graph = self._bert.graph()
        else:
            graph = onnx.load(files.path(weights), format="protobuf", load_external_data=False)
        # ONNX Runtime would not follow the links that the hub's cache is made of, so it is handed the bytes.
        locations, folder = _external_locations(graph), PurePosixPath(weights).parent
        self._external = [np.memmap(files.path(str(folder / name)), np.uint8, "r") for name in locations]
        if locations:
            sizes = list(map(len, self._external))
            options.add_external_initializers_from_files_in_memory(locations, self._external, sizes)
        if int8:
            quantise(graph)
        self._session = onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
        self._types = {given.name: _INPUT_TYPES.get(given.type, np.int64) for given in self._session.get_inputs()}
        self._outputs = [output.name for output in self._session.get_outputs()]

    @property
    def is_whole(self) -> bool:
        """Whether it has an output that is the finished vector."""
        return _WHOLE_VECTOR in self._outputs

    def states(self, tokens: Array, whole: bool = False) -> Array:
        """Texts × tokens × units for texts of one length; or texts × units, if `whole` or if it pools by itself."""
        ones = np.ones_like(tokens)
        given = {
            "input_ids": tokens,
            "attention_mask": ones,
            "token_type_ids": np.zeros_like(tokens),
            "position_ids": ones.cumsum(axis=1) - 1,
        }
        inputs = {name: given[name].astype(kind) for name, kind in self._types.items() if name in given}
        if self._bert is not None:
            inputs |= self._bert.inputs(tokens.shape[1])
        (states,) = self._session.run([_WHOLE_VECTOR if whole else self._outputs[0]], inputs)
        return np.asarray(states, np.float32)


def _external_locations(graph: onnx.ModelProto) -> list[str]:
    entries = (entry for tensor in graph.graph.initializer for entry in tensor.external_data)
    return sorted({entry.value for entry in entries if entry.key == "location"})
